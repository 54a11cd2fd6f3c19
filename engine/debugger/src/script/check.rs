//! Finds the mistakes in a script without running it.

use std::{collections::HashSet, ops::Range};

use super::{aliases::is_boundary, interpreter::no_such_command};
use crate::{Command, args::Args, error::Error, expression::Syntax};

/// Deeper blocks are left unchecked.
const DEPTH_LIMIT: usize = 64;

#[derive(Debug, PartialEq, Eq)]
pub struct Problem {
    pub range: Range<usize>,
    pub message: String,
}

struct Checker<'a> {
    /// The script with a semicolon for each line end, so offsets are the same in both.
    joined: &'a str,
    aliases: HashSet<&'a str>,
    syntax: Syntax,
    is_quiet: bool,
    /// Whether the last command takes the lines after it.
    asks: bool,
    problems: Vec<Problem>,
}

/// A command that holds an alias is not judged, since its text is not known yet.
pub fn check(script: &str) -> Vec<Problem> {
    let joined = script.replace(['\r', '\n'], ";").replace('\u{feff}', "   ");
    let mut checker = Checker {
        joined: &joined,
        aliases: HashSet::new(),
        syntax: Syntax::Masm,
        is_quiet: false,
        asks: false,
        problems: Vec::new(),
    };
    let mut end = 0;
    for range in statements(script) {
        let gap = &script[std::mem::replace(&mut end, range.end)..range.start];
        checker.asks &= gap.matches('\n').count().max(gap.matches('\r').count()) < 2;
        if !checker.asks {
            checker.commands(range, 0);
        }
    }
    checker.problems
}

/// The script's lines, those of one control-flow command taken together.
fn statements(script: &str) -> Vec<Range<usize>> {
    let (mut statements, mut start, mut open_braces) = (Vec::<Range<usize>>::new(), 0, 0);
    for line in script.split_inclusive(['\r', '\n']) {
        let (text, range) = (
            line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'),
            start..start + line.trim_end().len(),
        );
        start += line.len();
        let carries_on =
            open_braces > 0 || text.starts_with(['{', '(']) || text.to_ascii_lowercase().starts_with(".els");
        match statements.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if carries_on => last.end = range.end,
            _ => statements.push(range),
        }
        if open_braces > 0 || !(text.starts_with('*') || text.starts_with("$$ ")) {
            open_braces = (open_braces + text.matches('{').count()).saturating_sub(text.matches('}').count());
        }
    }
    statements
}

impl<'a> Checker<'a> {
    /// As when it runs, a mistake ends its line or block.
    fn commands(&mut self, range: Range<usize>, depth: usize) {
        let mut args = Args::new(&self.joined[range.clone()]);
        while depth < DEPTH_LIMIT && !args.skip_separators().is_at_end() {
            let start = args.position();
            (args.syntax, args.is_quiet) = (self.syntax, self.is_quiet);
            let result = match Command::take(&mut args) {
                Some((command, name)) => command.parse(name, &mut args).and_then(|_| args.expect_end()),
                None => Err(no_such_command(args.word().unwrap_or_default()).into()),
            };
            (self.syntax, self.is_quiet, self.asks) =
                (args.syntax, args.is_quiet || args.since(start).starts_with("sq"), args.asks);
            self.aliases.extend(args.defined.drain(..));
            for inner in std::mem::take(&mut args.nested) {
                self.commands(range.start + inner.start..range.start + inner.end, depth + 1);
            }
            if let Err(error) = result {
                return self.note(error, &args, start, range.start);
            }
        }
    }

    fn note(&mut self, error: Error, args: &Args, start: usize, offset: usize) {
        let rest = args.rest().split(';').next().unwrap_or_default().trim_end();
        let (read, end) = (args.since(start), args.position() + rest.len());
        let command = &self.joined[offset + start..offset + end];
        let is_alias = |word| self.aliases.contains(word);
        if ["${", "$u", "$arg", "@#"].iter().any(|mark| command.contains(mark))
            || command.split(is_boundary).any(is_alias)
        {
            return;
        }
        let last_word = start + read.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let (from, message) = match error {
            Error::At(what, at) => (
                at,
                what.rsplit_once(' ')
                    .filter(|it| ["at", "from", "in"].contains(&it.1))
                    .map_or(what, |it| it.0)
                    .into(),
            ),
            Error::Caret(what) | Error::CaretPhrase(what) => {
                (last_word, what.trim_end_matches(" from").trim_end_matches(" in").into())
            }
            Error::Message(message) => (start, message),
            _ => return,
        };
        self.problems
            .push(Problem { range: offset + if from < end { from } else { start }..offset + end, message });
    }
}
