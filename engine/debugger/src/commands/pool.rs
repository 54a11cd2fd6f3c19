//! `!pool`, `!poolused` and `!poolfind`.

use std::cmp::Reverse;

use wdbg_model::{ReadExt, Service::*};

use super::{
    Run, run,
    table::{Command, Effect::*, row},
};
use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    expression::Expression,
    heap::{PAGE, State},
    output::Output,
    pool::{PoolChunk, PoolKind, Tag, Usage, Vicinity},
};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["!pool"], "!pool Address [Flags]",
        "Lists the pool chunks in the page of an address. Flag 1 adds their first bytes, and 2 shows only the one that holds the address.",
        "!pool @rcx 2", parse_page)
        .needs(&[Nt, Memory]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!poolused"], "!poolused [Flags [Tag]]",
        "Shows how much pool each tag holds. Flag 1 adds the counts of frees, 2 sorts by nonpaged bytes and 4 by paged bytes.",
        "!poolused 2", parse_usage)
        .needs(&[Nt, Memory]).effects(&[RevealsMemory, LoadsSymbols]),
    row(&["!poolfind"], "!poolfind Tag [PoolType]",
        "Lists the chunks that have a tag, in which * and ? are wildcards, in the nonpaged (0), paged (1) or special (2) pool.",
        "!poolfind Proc", parse_find)
        .needs(&[Nt, Memory]).effects(&[RevealsMemory, LoadsSymbols]),
];

const NO_SESSION_POOL: &str = "The session pool is not supported.";

enum Wanted {
    Pattern(Vec<u8>),
    Value(Tag),
}

impl Wanted {
    fn parse(args: &mut Args) -> Result<Self> {
        let text = args.word().ok_or(Error::SYNTAX)?;
        if let Some(value) = text.strip_prefix("0x").and_then(|it| u32::from_str_radix(it, 16).ok()) {
            return Ok(Wanted::Value(Tag::from_value(value.into())));
        }
        if text.is_empty() || !text.is_ascii() || text.replace('*', "").len() > 4 {
            return Err(Error::SYNTAX);
        }
        // A tag's trailing spaces are hard to type.
        Ok(Wanted::Pattern(if text.contains('*') { text.into() } else { format!("{text:4}").into() }))
    }

    fn matches(&self, tag: Option<Tag>) -> bool {
        tag.is_some_and(|tag| match self {
            Wanted::Pattern(pattern) => tag.matches(pattern),
            Wanted::Value(value) => tag == *value,
        })
    }

    fn text(&self) -> String {
        match self {
            Wanted::Pattern(pattern) => String::from_utf8_lossy(pattern).into(),
            Wanted::Value(tag) => tag.to_string(),
        }
    }
}

fn value(session: &Session, number: &Option<Expression>) -> Result<u64> {
    number.as_ref().map_or(Ok(0), |it| session.address(it))
}

fn parse_page(_: &'static str, args: &mut Args) -> Result<Run> {
    let (address, flags) = (Expression::parse(args)?, args.optional(Expression::parse)?);
    args.expect_end()?;
    run(move |session, out| show_page(session, out, session.address(&address)?, value(session, &flags)?))
}

fn parse_usage(_: &'static str, args: &mut Args) -> Result<Run> {
    // An expression would take a tag's `*` for a product.
    let (flags, wanted) = (args.optional(Expression::parse_operand)?, args.optional(Wanted::parse)?);
    args.expect_end()?;
    run(move |session, out| show_usage(session, out, value(session, &flags)?, wanted.as_ref()))
}

fn parse_find(_: &'static str, args: &mut Args) -> Result<Run> {
    let (wanted, pool) = (Wanted::parse(args)?, args.optional(Expression::parse)?);
    args.expect_end()?;
    run(move |session, out| show_found(session, out, &wanted, value(session, &pool)?))
}

fn show_page(session: &Session, out: &mut Output, address: u64, flags: u64) -> Result {
    let (with_contents, is_alone) = (flags & 1 != 0, flags & 2 != 0);
    let Vicinity { chunks, is_guess, reach } = session.pool_near(address)?;
    let (at, page) = (session.arch().format_plain(address), address & !(PAGE - 1));
    let region = match chunks.first().map_or(PoolKind::Unknown, |it| it.pool) {
        PoolKind::NonPaged => "Nonpaged pool",
        PoolKind::Paged => "Paged pool",
        PoolKind::SpecialNonPaged | PoolKind::SpecialPaged => "Special pool",
        PoolKind::Unknown => "Unknown",
    };
    out.line(format_args!("Pool page {at} region is {region}"))?;
    let is_in_page = |it: &PoolChunk| it.holds(page) || it.header.wrapping_sub(page) < PAGE;
    for chunk in chunks.iter().filter(|it| if is_alone { it.holds(address) } else { is_in_page(it) }) {
        show_chunk(session, out, chunk, if chunk.holds(address) { "*" } else { " " })?;
        if with_contents {
            show_contents(session, out, chunk)?;
        }
    }
    if !chunks.iter().any(|it| it.holds(address)) {
        let is_missing = session.readable().u8(address).is_none();
        let why = if is_missing { ", which is not in the dump" } else { "" };
        out.line(format_args!("No pool chunk was found at {at}{why}."))?;
    }
    if is_guess {
        out.line("This is a guess, from what looks like pool headers in the page. A freed chunk may show as allocated.")?;
    }
    if reach.is_complete() { Ok(()) } else { out.lines(&format!("{reach}\n")) }
}

fn show_chunk(session: &Session, out: &mut Output, chunk: &PoolChunk, mark: &str) -> Result {
    let PoolChunk { header, start, size, previous_size, state, .. } = *chunk;
    let tag = chunk.tag.unwrap_or(Tag([0; 4]));
    let command = if mark.is_empty() { format!("!pool {header:#x}") } else { format!("db {start:#x}") };
    out.text(mark).link(session.arch().format_plain(header), command);
    if header == start && chunk.tag.is_some() {
        return out.line(format_args!(" : large page allocation, tag is {tag}, size is {size:#x} bytes"));
    }
    let state = if state == State::Allocated { "(Allocated)" } else { "(Free)" };
    out.line(format_args!(" size: {size:4x} previous size: {previous_size:4x}  {state:11} {mark}{tag}"))
}

fn show_contents(session: &Session, out: &mut Output, chunk: &PoolChunk) -> Result {
    for offset in (0..chunk.capacity().min(0x20)).step_by(0x10) {
        let row = chunk.start.wrapping_add(offset);
        out.text("    ").text(session.arch().format_plain(row)).text(" ");
        for word in [0, 4, 8, 12].map(|it| session.readable().u32(row.wrapping_add(it))) {
            out.text(word.map_or(" ????????".into(), |it| format!(" {it:08x}")));
        }
        out.end()?;
    }
    out.end()
}

fn show_found(session: &Session, out: &mut Output, wanted: &Wanted, pool: u64) -> Result {
    let (name, kinds): (_, &[_]) = match pool {
        0 => ("NonPaged", &[PoolKind::NonPaged]),
        1 => ("Paged", &[PoolKind::Paged]),
        2 => ("Special", &[PoolKind::SpecialNonPaged, PoolKind::SpecialPaged]),
        4 => return Err(NO_SESSION_POOL.into()),
        _ => return Err(Error::RANGE),
    };
    out.line(format_args!("Searching {name} pool for Tag: {}", wanted.text()))?;
    out.end()?;
    let mut elsewhere = 0_u64;
    let reach = session.walk_pool(None, &mut |chunk| match wanted.matches(chunk.tag) {
        true if kinds.contains(&chunk.pool) => show_chunk(session, out, chunk, ""),
        is_match => {
            elsewhere += u64::from(is_match);
            Ok(())
        }
    })?;
    out.end()?;
    if elsewhere > 0 {
        out.line(format_args!("Matches in the other pools (0 nonpaged, 1 paged, 2 special): {elsewhere}."))?;
    }
    out.lines(&format!("{reach}\n"))
}

fn show_usage(session: &Session, out: &mut Output, flags: u64, wanted: Option<&Wanted>) -> Result {
    let (order, sorted_pool) = match flags & !1 {
        0 => ("Tag", None),
        2 => ("NonPaged Pool Consumed", Some(0)),
        4 => ("Paged Pool Consumed", Some(1)),
        8 | 10 | 12 => return Err(NO_SESSION_POOL.into()),
        _ => return Err(Error::RANGE),
    };
    let (census, is_verbose, source) = match session.counted_pool_usage()? {
        Ok(census) => (census, flags & 1 != 0, "These are the kernel's own counters.\n".into()),
        Err(why) => {
            let (census, reach) = session.walked_pool_usage()?;
            (
                census,
                false,
                format!("These come from a walk, since reading the kernel's counters {why}.\n{reach}\n"),
            )
        }
    };
    let mut rows = Vec::from_iter(census.into_iter().filter(|(tag, pools)| {
        wanted.is_none_or(|it| it.matches(*tag)) && (is_verbose || pools.iter().any(|it| it.allocations != 0))
    }));
    rows.sort_by_key(|(_, pools)| Reverse(sorted_pool.map(|it: usize| pools[it].bytes)));
    let counts = |it: &Usage| match is_verbose {
        true => format!(
            " {:9} {:9} {:9} {:12}",
            it.allocations.wrapping_add(it.frees),
            it.frees,
            it.allocations,
            it.bytes
        ),
        false => format!(" {:9} {:12}", it.allocations, it.bytes),
    };
    let columns =
        if is_verbose { "    Allocs     Frees      Diff         Used" } else { "    Allocs         Used" };
    out.lines(&format!("   Sorting by  {order}\n\n  Pool Used:\n"))?;
    out.line(format_args!("      {:>width$}{:>width$}", "NonPaged", "Paged", width = columns.len()))?;
    out.line(format_args!(" Tag  {columns}{columns}"))?;
    let mut totals = [Usage::default(); 2];
    for (tag, pools) in &rows {
        out.text(" ");
        match tag {
            Some(tag) => {
                let pool = u8::from(pools[1].bytes > pools[0].bytes);
                out.link(tag, format_args!("!poolfind {:#x} {pool}", u32::from_le_bytes(tag.0)))
            }
            None => out.text("...."),
        };
        out.line(format_args!(" {}{}", counts(&pools[0]), counts(&pools[1])))?;
        for (total, usage) in totals.iter_mut().zip(pools) {
            total.allocations = total.allocations.saturating_add(usage.allocations);
            total.frees = total.frees.saturating_add(usage.frees);
            total.bytes = total.bytes.saturating_add(usage.bytes);
        }
    }
    out.line(format_args!(" TOTAL{}{}", counts(&totals[0]), counts(&totals[1])))?;
    out.lines(&source)
}
