//! Running a target, and its hardware.

use super::table::Command;

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
];
