//! `.asm`, and what the other commands remember.

use std::collections::BTreeSet;

use wdbg_cpu::Layout;

use super::search::Search;
use crate::{
    LineKind,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flag {
    Verbose,
    NoCodeBytes,
    IgnoreOutputWidth,
    SourceLine,
}

const FLAGS: [(&str, Flag); 4] = [
    ("verbose", Flag::Verbose),
    ("no_code_bytes", Flag::NoCodeBytes),
    ("ignore_output_width", Flag::IgnoreOutputWidth),
    ("source_line", Flag::SourceLine),
];

#[derive(Default)]
pub struct Options {
    flags: BTreeSet<Flag>,
    pub(super) search: Search,
    /// Where `up` carries on.
    pub(super) physical_position: u64,
}

impl Options {
    pub(super) fn layout(&self) -> Layout {
        Layout {
            hides_bytes: self.flags.contains(&Flag::NoCodeBytes),
            is_wide: self.flags.contains(&Flag::IgnoreOutputWidth),
        }
    }

    pub(super) fn numbers_lines(&self) -> bool {
        self.flags.contains(&Flag::SourceLine)
    }
}

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let turns_off = args.rest().starts_with('-') && args.eat("-");
    let word = |word: &str| if word.starts_with('/') { Err(Error::SYNTAX) } else { Ok(word.to_owned()) };
    let words = std::iter::from_fn(|| args.word().map(word)).collect::<Result<Vec<_>>>()?;
    run(move |session, out| {
        let flags = &mut session.code_options.flags;
        for word in &words {
            match FLAGS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
                Some((_, flag)) if turns_off => drop(flags.remove(flag)),
                Some((_, flag)) => drop(flags.insert(*flag)),
                None => out.aside(LineKind::Error, format_args!("Unknown assembly option '{word}'")),
            }
        }
        let names: Vec<_> = FLAGS.iter().filter(|(_, flag)| flags.contains(flag)).map(|it| it.0).collect();
        out.text("Assembly options: ").line(if names.is_empty() {
            "<default>".into()
        } else {
            names.join(" ")
        })
    })
}
