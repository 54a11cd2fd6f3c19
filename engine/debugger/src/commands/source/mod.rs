//! Source files.

use super::table::Command;

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
];

#[derive(Default)]
pub struct SourceView {}

impl SourceView {
    pub fn new(_: &crate::Options, _: &dyn crate::Frontend) -> Self {
        SourceView {}
    }
}
