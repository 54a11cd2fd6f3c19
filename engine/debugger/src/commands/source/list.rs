//! Listing source: `ls`, `lsa`, and what `l+` adds to the current instruction.

use std::mem;

use wdbg_symbols::SourceLine;

use super::{
    files::{Current, NO_CURRENT_FILE, SourceFile},
    find::{Wanted, not_found},
    options::{SHOWS_CODE, SHOWS_LINE},
};
use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    modules::Location,
    output::Output,
};

pub const LINE_LIMIT: i64 = 1000;

/// `[First] [, Count]`
struct Span {
    first: Option<Expression>,
    count: Option<Expression>,
}

impl Span {
    fn parse(args: &mut Args) -> Result<Self> {
        let has_first = !args.skip_space().rest().starts_with(',');
        let first = if has_first { args.optional(Expression::parse)? } else { None };
        Ok(Span { first, count: args.eat(",").then(|| Expression::parse(args)).transpose()? })
    }

    /// Line numbers are decimal, whatever the radix.
    fn evaluate(&self, session: &mut Session) -> Result<(Option<i64>, i64)> {
        let radix = mem::replace(&mut session.settings.radix, 10);
        let [first, count] = [&self.first, &self.count].map(|number| {
            number.as_ref().map(|it| session.evaluate(it).map(|it| i64::from(it as i32))).transpose()
        });
        session.settings.radix = radix;
        match (first?, count?) {
            (_, Some(..1)) => Err(Error::SYNTAX),
            (first, count) => Ok((first, count.unwrap_or(session.source.in_listings.total()))),
        }
    }
}

pub fn lines(_: &str, args: &mut Args) -> Result<Run> {
    let follows_instruction = args.eat(".");
    let span = Span::parse(args)?;
    run(move |session, out| {
        let (first, count) = span.evaluate(session)?;
        if follows_instruction && select_at(session, out, session.ip()?)?.is_none() {
            return Ok(());
        }
        let Some(current) = &mut session.source.current else { return out.line(NO_CURRENT_FILE) };
        let first = first.map_or(current.next, |first| if first < 0 { current.next + first } else { first });
        current.focus = first.max(1) as u32;
        list(out, current, first, count, None)
    })
}

pub fn around(_: &str, args: &mut Args) -> Result<Run> {
    // A period before an address asks for the usual search; any other is the current instruction.
    let after_period = args.skip_space().rest().strip_prefix(". ").map(str::trim_start);
    if after_period.is_some_and(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || "@$_`.".contains(c)))
    {
        args.advance(1);
    }
    let address = Expression::parse_address(args)?;
    let span = if args.eat(",") { Span::parse(args)? } else { Span { first: None, count: None } };
    run(move |session, out| {
        let address = session.address(&address)?;
        let (first, count) = span.evaluate(session)?;
        let first = first.unwrap_or(-session.source.in_listings.before);
        let Some(current) = select_at(session, out, address)? else { return Ok(()) };
        list(out, current, current.next + first, count, Some(current.focus))
    })
}

/// Makes an address's line the current one. WinDbg prints nothing if it cannot, so the reason is a notice.
pub fn select_at<'a>(
    session: &'a mut Session,
    out: &mut Output,
    address: u64,
) -> Result<Option<&'a mut Current>> {
    let modules = &session.modules;
    let inlined = modules.inlines(address).into_iter().find_map(|(_, inline)| inline.line);
    let Some(line) = inlined.or_else(|| modules.line(address)) else {
        let place = modules.locate(address);
        out.aside(LineKind::Notice, format_args!("*** The symbols have no source line for {place}."));
        return Ok(None);
    };
    let file = session.find_source(out, &Wanted::recorded(&line.path, modules.at(address)))?;
    if file.is_none() {
        out.aside(LineKind::Notice, format_args!("*** {}", not_found(&line.path)));
    }
    Ok(file.map(|file| session.source.select(file, line.line)))
}

/// Shows what `l+s` or `l+l` asks for above an instruction, for the frame of `inline` if there is one.
pub fn show_at_instruction(
    session: &Session,
    out: &mut Output,
    ip: u64,
    inline: Option<&Location>,
) -> Result {
    let (view, modules) = (&session.source, &session.modules);
    let Some(module) = modules.at(ip).filter(|_| view.options & (SHOWS_CODE | SHOWS_LINE) != 0) else {
        return Ok(());
    };
    let is_shown =
        |site: &Location| inline.is_some_and(|it| (&it.symbol, it.start) == (&site.symbol, site.start));
    let inlined =
        modules.inlines(ip).into_iter().find(|(site, _)| is_shown(site)).and_then(|(_, it)| it.line);
    let Some(source @ SourceLine { path, line, start }) = &inlined.or_else(|| modules.line(ip)) else {
        return Ok(());
    };
    if view.options & SHOWS_CODE != 0 {
        let Some(file) = session.find_source(out, &Wanted::recorded(path, Some(module)).in_passing())? else {
            return out.line(format_args!("No source found for '{path}'"));
        };
        let context = view.at_instruction;
        show(out, &file, i64::from(*line) - context.before, context.total(), Some(*line))?;
    } else if session.settings.lines {
        let offset = module.rva(ip).wrapping_sub(*start);
        out.source(format_args!("{path}({line})"), source);
        out.line(if offset == 0 { String::new() } else { format!("+{offset:#x}") })?;
    }
    Ok(())
}

fn list(out: &mut Output, current: &mut Current, first: i64, count: i64, marked: Option<u32>) -> Result {
    current.next = first + count.min(LINE_LIMIT);
    show(out, &current.file, first, count.min(LINE_LIMIT), marked)?;
    if count > LINE_LIMIT && current.file.text.lines().count() as i64 >= current.next {
        out.aside(
            LineKind::Notice,
            format_args!("*** A command lists at most {LINE_LIMIT} lines; ls goes on."),
        );
    }
    Ok(())
}

fn show(out: &mut Output, file: &SourceFile, first: i64, count: i64, marked: Option<u32>) -> Result {
    let numbered = (1..).zip(file.text.lines()).skip_while(|&(number, _)| i64::from(number) < first);
    for (number, text) in numbered.take_while(|&(number, _)| i64::from(number) < first + count) {
        if marked == Some(number) {
            let digits = number.to_string();
            out.text(format_args!(">{:1$}", "", 5usize.saturating_sub(digits.len())))
                .source(digits, &file.line(number));
        } else {
            out.text(format_args!(" {number:5}"));
        }
        out.line(format_args!(": {text}"))?;
    }
    Ok(())
}
