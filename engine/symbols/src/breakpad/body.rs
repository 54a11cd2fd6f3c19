//! The records that follow a `FUNC`: its source lines, and the calls inlined into it.

use std::ops::Range;

use wdbg_model::File;

use super::{
    index::Definition,
    text::{Fields, Lines},
};
use crate::MARKER_LINES;

pub struct Body {
    /// Of the `FUNC` record.
    pub offset: u64,
    /// Sorted by address. Where code was inlined, a row has the line of the innermost call.
    rows: Vec<Row>,
    calls: Vec<Call>,
}

#[derive(Clone, Copy)]
pub struct Position {
    pub file: u32,
    pub line: u32,
}

struct Row {
    code: Range<u32>,
    position: Position,
}

pub struct Call {
    depth: u32,
    made_at: Position,
    pub origin: u32,
    pub code: Vec<Range<u32>>,
}

/// The function itself or a call inlined into it, at one address.
pub struct Level<'a> {
    pub call: Option<&'a Call>,
    /// Its line, and where that line's run of code starts.
    pub line: Option<(Position, u32)>,
}

impl Body {
    pub fn read(file: &File, offset: u64) -> Self {
        let mut body = Body { offset, rows: Vec::new(), calls: Vec::new() };
        let mut lines = Lines::at(file, offset);
        let own = lines.next().and_then(|it| Definition::parse(it).map(|it| it.declaration.0.to_vec()));
        while let Some(mut line) = lines.next() {
            match { line }.word() {
                // A function whose code was reordered has a record for each run, and then the lines of all.
                b"FUNC"
                    if body.rows.is_empty()
                        && Definition::parse(line).map(|it| it.declaration.0) == own.as_deref() => {}
                b"FUNC" | b"PUBLIC" | b"STACK" => break,
                b"INLINE" => body.calls.extend(Call::parse(line)),
                _ => body.rows.extend(Row::parse(&mut line)),
            }
        }
        body.rows.sort_by_key(|row| row.code.start);
        body
    }

    /// The function, and then the calls at an address from the outermost in.
    pub fn levels(&self, rva: u32) -> Vec<Level<'_>> {
        let run_of = |call: &Call| call.code.iter().find(|run| run.contains(&rva)).map(|run| run.start);
        let mut calls: Vec<_> = self.calls.iter().filter_map(|call| Some((call, run_of(call)?))).collect();
        calls.sort_by_key(|(call, _)| call.depth);
        calls.dedup_by_key(|(call, _)| call.depth);
        // Each level is at the line where it makes the next call.
        let lines = calls.iter().map(|&(call, start)| Some((call.made_at, start))).chain([self.line(rva)]);
        let callers = [None].into_iter().chain(calls.iter().map(|&(call, _)| Some(call)));
        callers.zip(lines).map(|(call, line)| Level { call, line }).collect()
    }

    fn line(&self, rva: u32) -> Option<(Position, u32)> {
        let before = self.rows[..self.rows.partition_point(|row| row.code.start <= rva)].iter().rev();
        // Of lines that start together, WinDbg shows the first at that very address, and the last after it.
        let first_here = before.clone().take_while(|row| row.code.start == rva).last();
        let row = first_here.or_else(|| before.take(1).find(|row| row.code.contains(&rva)))?;
        Some((row.position, row.code.start))
    }
}

/// Visits the code that a record gives a line to: its own, or that of the call that was inlined there.
pub fn for_each_run(mut record: Fields, mut visit: impl FnMut(Position, Range<u32>)) {
    if { record }.word() == b"INLINE" {
        if let Some(Call { made_at, code, .. }) = Call::parse(record) {
            code.into_iter().for_each(|run| visit(made_at, run));
        }
    } else if let Some(row) = Row::parse(&mut record) {
        visit(row.position, row.code);
    }
}

impl Row {
    fn parse(fields: &mut Fields) -> Option<Self> {
        let (code, line, file) = (code(fields)?, fields.decimal()?, fields.decimal()?);
        (!MARKER_LINES.contains(&line)).then_some(Row { code, position: Position { file, line } })
    }
}

impl Call {
    fn parse(mut fields: Fields) -> Option<Self> {
        fields.word();
        let (depth, line, file, origin) =
            (fields.decimal()?, fields.decimal()?, fields.decimal()?, fields.decimal()?);
        let code = std::iter::from_fn(|| code(&mut fields)).collect();
        Some(Call { depth, made_at: Position { file, line }, origin, code })
    }
}

fn code(fields: &mut Fields) -> Option<Range<u32>> {
    let start = fields.hex()?;
    Some(start..start.checked_add(fields.hex()?)?)
}
