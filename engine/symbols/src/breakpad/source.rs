//! What a Breakpad file knows of source files. It has no index by file, so a line's code takes one pass.

use std::{ops::Range, rc::Rc};

use wdbg_model::{Cancelled, Host};

use super::{Breakpad, body, text::Lines};
use crate::source::{FirstLine, Sources, has_name};

impl Sources for Breakpad {
    fn files_named(&self, name: &str) -> Vec<Rc<str>> {
        self.files(|path| has_name(path, name)).into_iter().map(|(_, path)| path).collect()
    }

    fn line_starts(&self, path: &str, line: u32, host: &dyn Host) -> Result<Vec<u32>, Cancelled> {
        let files = self.files(|it| it.eq_ignore_ascii_case(path));
        let mut first = FirstLine::from(line);
        let mut records = Lines::all(&self.file);
        while let Some(record) = records.next() {
            host.check_cancelled()?;
            body::for_each_run(record, |position, code| {
                if files.iter().any(|&(number, _)| number == position.file) {
                    first.offer(position.line, code);
                }
            });
        }
        Ok(self.joined_starts(first.runs))
    }
}

impl Breakpad {
    /// The `FILE` records, which come before all code.
    fn files(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<(u32, Rc<str>)> {
        let mut files = Vec::new();
        let mut records = Lines::all(&self.file);
        while let Some(mut record) = records.next() {
            match record.word() {
                b"FILE" => {
                    let (number, path) = (record.decimal(), record.rest());
                    files.extend(number.filter(|_| is_wanted(&path)).map(|number| (number, path.into())));
                }
                b"FUNC" | b"PUBLIC" | b"STACK" => break,
                _ => {}
            }
        }
        files
    }

    /// An inlined call cuts its line into pieces, so those that touch within a function count as one.
    fn joined_starts(&self, mut runs: Vec<Range<u32>>) -> Vec<u32> {
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, run| {
            let starts_function = self.index.functions.at(next.start).is_some_and(|it| it.start > run.start);
            let is_joined = next.start <= run.end && !starts_function;
            if is_joined {
                run.end = run.end.max(next.end);
            }
            is_joined
        });
        runs.iter().map(|run| run.start).collect()
    }
}
