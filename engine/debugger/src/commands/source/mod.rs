//! Source files.

use super::table::Command;

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
];

#[derive(Default)]
pub struct SourceView {}
