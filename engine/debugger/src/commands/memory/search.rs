//! `s`.

use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag, tag_no_case},
    character::complete::anychar,
};
use wdbg_model::ReadExt;

use super::{
    display::{Display, Form},
    edit::Values,
    rows::{ROW_BYTES, item_size},
    scan::Scan,
};
use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
    range::Range,
    strings::Encoding,
};

const DEFAULT_SAVED: u64 = 1024;
const DEFAULT_STRING_LENGTH: u64 = 3;

#[derive(Default)]
struct Flags {
    letters: String,
    saved_limit: Option<Expression>,
    string_length: Option<Expression>,
}

enum Wanted {
    /// With the letter of their type.
    Values(char, Values),
    Strings(Encoding),
    /// With the words that named the object.
    SameClass(Expression, String),
}

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let (mut flags, mut kind) = (Flags::default(), "b".to_owned());
    if args.eat("-") {
        flags = Flags::parse(args)?;
        let [b, w, d, q, a, u, v, sa, su] = ["b", "w", "d", "q", "a", "u", "v", "sa", "su"].map(tag_no_case);
        kind = args.take(alt((b, w, d, q, a, u, v, sa, su))).ok_or(Error::SYNTAX)?.to_ascii_lowercase();
    }
    let (range, letter) = (Range::parse_bounded(args)?, kind.chars().next_back().unwrap_or('b'));
    let (start, encoding) = (args.skip_space().position(), Encoding::of_letter(letter));
    let wanted = match kind.as_str() {
        "sa" | "su" => Wanted::Strings(encoding),
        _ if args.is_at_end() => return Err(Error::CaretPhrase("Search pattern missing from")),
        "v" => Wanted::SameClass(Expression::parse(args)?, args.since(start).into()),
        "a" | "u" => {
            let text = if args.is_at_quote() { args.string()? } else { args.text().trim_end().into() };
            if text.is_empty() {
                return Err(Error::Caret("Non-empty string required"));
            }
            Wanted::Values(letter, Values::Bytes(encoding.encode(&text)))
        }
        _ => Wanted::Values(letter, Values::parse(&kind, args)?),
    };
    run(move |session, out| {
        let mut saved = Vec::new();
        let result = search(session, out, &flags, &range, &wanted, &mut saved);
        if !flags.has('s') || result.is_err() && saved.is_empty() {
            return result;
        }
        session.memory_state.saved_hits = saved;
        result.and_then(|()| out.line(format_args!("Saved {} hits", session.memory_state.saved_hits.len())))
    })
}

impl Flags {
    fn parse(args: &mut Args) -> Result<Self> {
        let mut flags = Flags::default();
        if args.take(tag("[")).is_none() {
            return Ok(flags);
        }
        loop {
            match args.take(anychar.map(|c| c.to_ascii_lowercase())) {
                Some(']') if !(flags.has('s') && flags.has('r')) => return Ok(flags),
                Some('n') => flags.saved_limit = Some(Expression::parse_operand(args)?),
                Some('l') => flags.string_length = Some(Expression::parse_operand(args)?),
                Some(letter @ ('s' | 'r' | 'w' | '1')) => flags.letters.push(letter),
                _ => return Err(Error::SYNTAX),
            }
        }
    }

    fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }
}

fn search(
    session: &Session,
    out: &mut Output,
    flags: &Flags,
    range: &Range,
    wanted: &Wanted,
    saved: &mut Vec<u64>,
) -> Result {
    let (arch, memory) = (session.arch(), session.memory()?);
    let value = |it: &Option<Expression>, default| it.as_ref().map_or(Ok(default), |it| session.evaluate(it));
    let saved_limit = value(&flags.saved_limit, DEFAULT_SAVED)?;
    let (display, pattern) = match wanted {
        Wanted::Values(letter, values) => {
            let size = item_size(*letter, arch);
            let form = Form::Numbers { has_characters: size < 8 };
            (Display { form, size, width: ROW_BYTES / size }, Some(values.bytes(session, size)?))
        }
        Wanted::Strings(encoding) => {
            (Display::named(if encoding.unit() == 1 { "da" } else { "du" }, session).0, None)
        }
        Wanted::SameClass(object, name) => {
            let table = virtual_table(session, session.address(object)?)
                .ok_or_else(|| format!("Object '{name}' has no vtables"))?;
            (
                Display::named("dps", session).0,
                Some(table.to_le_bytes()[..arch.pointer_size() as usize].to_vec()),
            )
        }
    };
    let (start, count) = range.items(session, display.size, 0)?;
    let mut areas = Vec::from_iter(Some(start..start.saturating_add(count * display.size)));
    if flags.has('r') {
        let hits = &session.memory_state.saved_hits;
        out.line(format_args!("Searching {} hits", hits.len()))?;
        let length = pattern.as_ref().map_or(ROW_BYTES, |pattern| pattern.len() as u64);
        areas = hits.iter().map(|&hit| hit..hit.saturating_add(length)).collect();
    }
    let mut found = |address, length| {
        if flags.has('s') {
            Some(saved.len() as u64).filter(|&it| it < saved_limit).ok_or(Error::OVERFLOW)?;
            saved.push(address);
        }
        match flags.has('1') {
            true => {
                out.link(format_args!("0x{}", arch.format(address)), format_args!("db {address:#x}")).end()
            }
            false => display.show(session, out, memory, address, length).map(drop),
        }
    };
    for area in areas {
        let scan = Scan::new(session, area, display.size, flags.has('w'))?;
        match &pattern {
            Some(pattern) => scan.matches(pattern, |address| found(address, display.width))?,
            None => scan.strings(value(&flags.string_length, DEFAULT_STRING_LENGTH)?, &mut found)?,
        }
    }
    Ok(())
}

/// That of the object at an address, or of the one that the address holds a pointer to.
fn virtual_table(session: &Session, address: u64) -> Option<u64> {
    let follow = |&address: &u64| session.memory().ok()?.pointer(session.arch(), address);
    let is_table = |&address: &u64| {
        let place = session.modules.locate(address);
        place.start == address && place.symbol.is_some_and(|name| name.contains("`vftable'"))
    };
    std::iter::successors(follow(&address), follow).take(2).find(is_table)
}
