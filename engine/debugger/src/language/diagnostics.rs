//! The mistakes in a script that show without running it.

use std::ops::Range;

use serde::Serialize;
use ts_rs::TS;

use crate::{output::printable, script};

/// A file with more is hardly a script.
const LIMIT: usize = 200;
/// An editor checks the whole text after each change, and waits for it.
const SIZE_LIMIT: usize = 128 << 10;

#[derive(Debug, Serialize, TS)]
pub struct Diagnostic {
    pub range: Range<usize>,
    pub message: String,
}

pub fn diagnose(text: &str) -> Vec<Diagnostic> {
    if text.len() > SIZE_LIMIT {
        let message = format!("This script is not checked, as it is larger than {} KiB.", SIZE_LIMIT >> 10);
        return vec![Diagnostic { range: 0..0, message }];
    }
    let problems = script::check(text).into_iter().take(LIMIT);
    problems.map(|it| Diagnostic { range: it.range, message: printable(it.message) }).collect()
}
