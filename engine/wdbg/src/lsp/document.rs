//! A script's text, and the protocol's positions in it, whose columns count UTF-16 code units.

use std::ops;

use tower_lsp_server::ls_types::{Position, Range};

pub struct Document {
    pub text: String,
    line_starts: Vec<usize>,
}

impl Document {
    pub fn new(text: String) -> Self {
        let ends = text.match_indices(['\r', '\n']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
        Document { line_starts: [0].into_iter().chain(ends.map(|(at, _)| at + 1)).collect(), text }
    }

    /// A position past the end of its line, or of the text, means that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(&start) = self.line_starts.get(position.line as usize) else { return self.text.len() };
        let mut column = 0;
        let is_reached = |c: char| {
            column += c.len_utf16();
            column > position.character as usize || matches!(c, '\r' | '\n')
        };
        self.text[start..].find(is_reached).map_or(self.text.len(), |length| start + length)
    }

    pub fn range(&self, offsets: ops::Range<usize>) -> Range {
        Range::new(self.position(offsets.start), self.position(offsets.end))
    }

    fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|&start| start <= offset) - 1;
        Position::new(line as u32, self.text[self.line_starts[line]..offset].encode_utf16().count() as u32)
    }
}
