//! A frame's variables.

use super::table::Command;

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
];
