//! How symbols are sought and matched: `.symopt` and `ss`.

use nom::character::complete::one_of;

use crate::{
    LineKind,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    modules::flag::*,
};

/// Lowest bit first, without `SYMOPT_`.
const NAMES: [&str; 32] = [
    "CASE_INSENSITIVE",
    "UNDNAME",
    "DEFERRED_LOADS",
    "NO_CPP",
    "LOAD_LINES",
    "OMAP_FIND_NEAREST",
    "LOAD_ANYTHING",
    "IGNORE_CVREC",
    "NO_UNQUALIFIED_LOADS",
    "FAIL_CRITICAL_ERRORS",
    "EXACT_SYMBOLS",
    "ALLOW_ABSOLUTE_SYMBOLS",
    "IGNORE_NT_SYMPATH",
    "INCLUDE_32BIT_MODULES",
    "PUBLICS_ONLY",
    "NO_PUBLICS",
    "AUTO_PUBLICS",
    "NO_IMAGE_SEARCH",
    "SECURE",
    "NO_PROMPTS",
    "OVERWRITE",
    "IGNORE_IMAGEDIR",
    "FLAT_DIRECTORY",
    "FAVOR_COMPRESSED",
    "ALLOW_ZERO_ADDRESS",
    "DISABLE_SYMSRV_AUTODETECT",
    "READONLY_CACHE",
    "SYMPATH_LAST",
    "DISABLE_FAST_SYMBOLS",
    "DISABLE_SYMSRV_TIMEOUT",
    "DISABLE_SRVSTAR_ON_STARTUP",
    "DEBUG",
];
const EFFECTIVE: u32 = CASE_INSENSITIVE
    | UNDNAME
    | LOAD_LINES
    | LOAD_ANYTHING
    | NO_UNQUALIFIED_LOADS
    | PUBLICS_ONLY
    | NO_PUBLICS
    | DEBUG;
/// Secure Mode is for kernel debugging, and must be chosen before there is a target.
const SECURE: u32 = 0x40000;

pub fn flags(_: &str, args: &mut Args) -> Result<Run> {
    let turns_on = args.eat("+") || !args.eat("-");
    let change = args.optional(Expression::parse)?;
    run(move |session, out| {
        let change = session.evaluate_if_given(&change)?.unwrap_or(0) as u32;
        if turns_on && change & SECURE != 0 {
            return Err("Invalid symbol options".into());
        }
        let options = session.modules.options();
        options.set(LOAD_LINES, session.settings.lines);
        let old = options.flags.get();
        options.set(change, turns_on);
        let new = options.flags.get();
        session.settings.lines = options.has(LOAD_LINES);
        options.set(LOAD_LINES, false);

        out.line(format_args!("Symbol options are {new:#X}:"))?;
        named(new).try_for_each(|(bit, name)| out.line(format_args!("  {bit:#010x} - SYMOPT_{name}")))?;
        for (_, name) in named((old ^ new) & !EFFECTIVE) {
            out.aside(LineKind::Notice, format_args!("*** SYMOPT_{name} has no effect in this debugger."));
        }
        Ok(())
    })
}

fn named(flags: u32) -> impl Iterator<Item = (u32, &'static str)> {
    (0..u32::BITS).map(|index| 1 << index).zip(NAMES).filter(move |(bit, _)| flags & bit != 0)
}

pub fn suffix(_: &str, args: &mut Args) -> Result<Run> {
    let wanted = args.optional(|args| match args.skip_space().take(one_of("aAwWnN")) {
        Some('a' | 'A') => Ok(Some('A')),
        Some('w' | 'W') => Ok(Some('W')),
        Some(_) => Ok(None),
        None => Err(Error::SYNTAX),
    })?;
    run(move |session, out| {
        let suffix = &session.modules.options().suffix;
        if let Some(wanted) = wanted {
            suffix.set(wanted);
            return Ok(());
        }
        out.line(match suffix.get() {
            Some('A') => "a - ascii",
            Some(_) => "w - wide",
            None => "n - no suffix",
        })
    })
}
