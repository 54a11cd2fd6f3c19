//! Help while typing, for editors, which count offsets in UTF-16 code units where the engine counts bytes.

use std::ops::Range;

use wdbg_debugger::language::{self, Completions, Diagnostic, Hover};

pub fn diagnose(text: &str) -> Vec<Diagnostic> {
    let convert = |it: Diagnostic| Diagnostic { range: to_units(text, it.range), ..it };
    language::diagnose(text).into_iter().map(convert).collect()
}

pub fn hover(text: &str, cursor: usize) -> Option<Hover> {
    language::hover(text, to_bytes(text, cursor)).map(|it| Hover { range: to_units(text, it.range), ..it })
}

pub fn complete(text: &str, cursor: usize) -> Completions {
    complete_with(text, cursor, language::complete)
}

pub(crate) fn complete_with(
    text: &str,
    cursor: usize,
    complete: impl FnOnce(&str, usize) -> Completions,
) -> Completions {
    let found = complete(text, to_bytes(text, cursor));
    Completions { range: to_units(text, found.range), ..found }
}

/// An offset past the end means the end, and one within a character its start.
fn to_bytes(text: &str, offset: usize) -> usize {
    let mut units = 0;
    let is_past = |c: char| {
        units += c.len_utf16();
        units > offset
    };
    text.find(is_past).unwrap_or(text.len())
}

fn to_units(text: &str, bytes: Range<usize>) -> Range<usize> {
    let start = text[..bytes.start].encode_utf16().count();
    start..start + text[bytes].encode_utf16().count()
}
