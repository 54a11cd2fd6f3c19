//! How much source is shown: `l+`, `l-` and `lsp`.

use nom::character::complete::{anychar, one_of};

use super::list::LINE_LIMIT;
use crate::{
    LineKind,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
};

pub const STEPS_BY_LINE: u32 = 1;
pub const SHOWS_LINE: u32 = 2;
pub const SHOWS_CODE: u32 = 4;
pub const SHOWS_ONLY_CODE: u32 = 8;

const OPTIONS: [(u32, char, &str); 4] = [
    (STEPS_BY_LINE, 't', "Step/trace by source line"),
    (SHOWS_LINE, 'l', "List source line at prompt"),
    (SHOWS_CODE, 's', "List source code at prompt"),
    (SHOWS_ONLY_CODE, 'o', "Only show source code at prompt"),
];

/// How many lines are shown around one, which itself counts as after.
#[derive(Clone, Copy)]
pub struct Context {
    pub before: i64,
    pub after: i64,
}

impl Context {
    pub fn total(self) -> i64 {
        self.before + self.after
    }
}

pub fn change(name: &str, args: &mut Args) -> Result<Run> {
    let turns_on = name == "l+";
    let bits = match args.optional(|args| Ok(args.skip_space().take(anychar)))?.flatten() {
        None => 0,
        Some('*') => u32::MAX,
        Some(letter) => OPTIONS.iter().find(|option| option.1 == letter).ok_or(Error::SYNTAX)?.0,
    };
    run(move |session, out| {
        let options = &mut session.source.options;
        *options = if turns_on { *options | bits } else { *options & !bits };
        if turns_on && !session.settings.lines {
            out.aside(LineKind::Notice, "  WARNING: Line information loading disabled");
        }
        out.line(format_args!("Source options are {options:x}:"))?;
        if *options == 0 {
            out.line("    None")?;
        }
        let mut set = OPTIONS.iter().filter(|option| *options & option.0 != 0);
        set.try_for_each(|(bit, letter, meaning)| out.line(format_args!("     {bit}/{letter} - {meaning}")))
    })
}

pub fn context(_: &str, args: &mut Args) -> Result<Run> {
    let is_for_all = args.skip_space().take(one_of("-/")).is_some();
    if is_for_all && !args.take(anychar).is_some_and(|letter| letter.eq_ignore_ascii_case(&'a')) {
        return Err(Error::SYNTAX);
    }
    let (first, second) = (args.optional(Expression::parse)?, args.optional(Expression::parse)?);
    run(move |session, out| {
        if let Some(first) = &first {
            let count = |count| match session.evaluate(count)? as i64 {
                count @ 0..=LINE_LIMIT => Ok(count),
                _ => Err(Error::RANGE),
            };
            let context = match (count(first)?, &second) {
                (before, Some(after)) => Context { before, after: count(after)? },
                (total, None) => Context { before: total / 2, after: total - total / 2 },
            };
            if context.total() > LINE_LIMIT {
                return Err(Error::RANGE);
            }
            session.source.at_instruction = context;
            if is_for_all {
                session.source.in_listings = context;
            }
        }
        let view = &session.source;
        if view.options & SHOWS_CODE == 0 {
            out.aside(LineKind::Notice, "WARNING: Source line display is disabled");
        }
        let Context { before, after } = view.at_instruction;
        out.line(format_args!("At the prompt, display {before} source lines before and {after} after"))?;
        if is_for_all {
            out.line(format_args!(
                "For lsa commands, display {} source lines before",
                view.in_listings.before
            ))?;
            out.line(format_args!(
                "For ls and lsa commands, display {} source lines",
                view.in_listings.total()
            ))?;
        }
        Ok(())
    })
}
