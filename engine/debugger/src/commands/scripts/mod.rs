//! Aliases, control flow and script files.

use super::table::Command;

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
];
