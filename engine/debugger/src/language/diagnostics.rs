//! The mistakes in a script that show without running it.

use std::ops::Range;

use serde::Serialize;
use ts_rs::TS;

use crate::{Command, args::Args};

/// A file with more is hardly a script.
const LIMIT: usize = 200;

#[derive(Debug, Serialize, TS)]
pub struct Diagnostic {
    pub range: Range<usize>,
    pub message: String,
}

pub fn diagnose(text: &str) -> Vec<Diagnostic> {
    let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
    let unknown = lines.filter(|line| !line.is_empty() && Command::take(&mut Args::new(line)).is_none());
    let report = |line: &str| {
        let start = line.as_ptr().addr() - text.as_ptr().addr();
        Diagnostic { range: start..start + line.len(), message: "There is no such command.".into() }
    };
    unknown.take(LIMIT).map(report).collect()
}
