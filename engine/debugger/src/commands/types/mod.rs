//! Types and their layouts.

use super::table::Command;

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
];
