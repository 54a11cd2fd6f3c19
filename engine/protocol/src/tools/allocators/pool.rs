//! `pool_find_tag`, `pool_chunk`, `pool_census` and `pool_diagnostics`.

use std::{cmp::Reverse, fmt, num::NonZeroUsize, ops::ControlFlow};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    inspect::{self, PoolChunk, PoolKind, Result, Vicinity},
};

use super::shapes::{Backend, Neighbours, Report, State, Walk, name, note_cut, row_limit};
use crate::tools::inspect::{
    query::{Query, address, refuse},
    shapes::{Hex, digits},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindTag {
    /// Up to four characters, in which letter case matters, or a `raw_tag`.
    tag: String,
    /// True for the paged pool alone, and false for the nonpaged.
    paged: Option<bool>,
    /// How many rows: 64 by default, and 2000 at most. The totals count all matches.
    limit: Option<usize>,
    /// Ends the walk at this many matches.
    stop_after_matches: Option<NonZeroUsize>,
    /// Has no effect: each call walks afresh.
    #[serde(rename = "refresh")]
    _refresh: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChunkAt {
    /// Anywhere in the chunk: 0x and hexadecimal digits, or an expression.
    address: String,
    /// Has no effect: each call walks afresh.
    #[serde(rename = "refresh")]
    _refresh: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Census {
    /// How many tags: 64 by default, and 2000 at most.
    limit: Option<usize>,
    /// Has no effect: each call walks afresh.
    #[serde(rename = "refresh")]
    _refresh: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diagnostics {
    /// A part of a problem's text, in any letter case.
    filter: Option<String>,
    /// How many kinds of problem: 64 by default.
    limit: Option<usize>,
    /// Has no effect: each call walks afresh.
    #[serde(rename = "refresh")]
    _refresh: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tag {
    /// Null if it is not known. A dot stands for a byte that cannot be printed.
    tag: Option<String>,
    /// 0x and its four bytes, in the order of memory.
    raw_tag: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Chunk {
    /// What the driver was given.
    address: Hex,
    /// The same as `address` if it has no pool header.
    header_address: Hex,
    /// The room from `address` on.
    size: u64,
    state: State,
    #[serde(flatten)]
    tag: Tag,
    /// `nonpaged`, `paged`, `special_nonpaged`, `special_paged` or `unknown`.
    pool: &'static str,
    backend: Option<Backend>,
}

#[derive(Serialize, JsonSchema)]
pub struct Matches {
    #[serde(flatten)]
    tag: Tag,
    matches: usize,
    /// With pool headers.
    total_bytes: u64,
    chunks: Vec<Chunk>,
    walk: Walk,
}

#[derive(Serialize, JsonSchema)]
pub struct Holder {
    #[serde(flatten)]
    found: Neighbours<Chunk>,
    /// Whether the chunks come from pool headers alone.
    guessed: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Tags {
    distinct_tags: usize,
    tags: Vec<TagTotal>,
    walk: Walk,
}

#[derive(Serialize, JsonSchema)]
struct TagTotal {
    #[serde(flatten)]
    tag: Tag,
    allocations: u64,
    /// With pool headers.
    total_bytes: u64,
    nonpaged_bytes: u64,
    paged_bytes: u64,
}

fn parse_tag(text: &str) -> Result<inspect::Tag> {
    let raw =
        text.strip_prefix("0x").filter(|it| it.len() == 8).and_then(|it| u32::from_str_radix(it, 16).ok());
    let letters =
        format!("{text:4}").into_bytes().try_into().ok().filter(|_| text.is_ascii() && !text.is_empty());
    match raw.map(u32::to_be_bytes).or(letters) {
        Some(bytes) => Ok(inspect::Tag(bytes)),
        None => refuse("`tag` must be one to four ASCII characters, or 0x and eight hexadecimal digits."),
    }
}

impl Query for FindTag {
    type Answer = Matches;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Matches> {
        let (tag, limit) = (Some(parse_tag(&self.tag)?), row_limit(self.limit)?);
        let (mut chunks, mut matches, mut total_bytes) = (Vec::new(), 0, 0_u64);
        let reach = session.pool_chunks(|it| {
            let is_in_pool = self.paged.is_none_or(|paged| paged == it.pool.is_paged());
            if it.tag == tag && it.state == inspect::State::Allocated && is_in_pool {
                (matches, total_bytes) = (matches + 1, total_bytes.saturating_add(it.size));
                chunks.extend((matches <= limit).then(|| Chunk::from(it)));
            }
            let has_enough = self.stop_after_matches.is_some_and(|it| it.get() == matches);
            if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        note_cut(notes, chunks.len(), matches);
        Ok(Matches { tag: tag.into(), matches, total_bytes, chunks, walk: reach.into() })
    }
}

impl Query for ChunkAt {
    type Answer = Holder;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Holder> {
        let at = address(session, &self.address, usize::MAX)?;
        let Vicinity { chunks, is_guess, reach } = session.pool_vicinity(at)?;
        if is_guess {
            notes.push(
                "This is a guess, from what looks like pool headers. A freed chunk may show as allocated."
                    .into(),
            );
        }
        let holder = chunks.iter().find(|it| it.holds(at));
        let found = Neighbours {
            address: Hex(at),
            chunk: holder.map(Chunk::from),
            offset: holder.map(|it| at.wrapping_sub(it.start) as i64),
            previous: chunks.iter().rfind(|it| it.header < at && !it.holds(at)).map(Chunk::from),
            next: chunks.iter().find(|it| it.header > at).map(Chunk::from),
            walk: reach.into(),
        };
        Ok(Holder { found, guessed: is_guess })
    }
}

impl Query for Census {
    type Answer = Tags;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Tags> {
        let (limit, (census, reach)) = (row_limit(self.limit)?, session.pool_census()?);
        let mut tags = Vec::from_iter(census.into_iter().map(|(tag, [nonpaged, paged])| TagTotal {
            tag: tag.into(),
            allocations: nonpaged.allocations + paged.allocations,
            total_bytes: nonpaged.bytes.saturating_add(paged.bytes),
            nonpaged_bytes: nonpaged.bytes,
            paged_bytes: paged.bytes,
        }));
        let distinct_tags = tags.len();
        tags.sort_by_key(|it| Reverse(it.total_bytes));
        tags.truncate(limit);
        note_cut(notes, tags.len(), distinct_tags);
        Ok(Tags { distinct_tags, tags, walk: reach.into() })
    }
}

impl Query for Diagnostics {
    type Answer = Report;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Report> {
        let (limit, reach) = (row_limit(self.limit)?, session.pool_chunks(|_| ControlFlow::Continue(()))?);
        Ok(Report::new(reach, self.filter.as_deref(), limit, notes))
    }
}

impl From<Option<inspect::Tag>> for Tag {
    fn from(tag: Option<inspect::Tag>) -> Self {
        Tag { tag: tag.map(|it| it.to_string()), raw_tag: tag.map(|it| format!("0x{}", digits(&it.0))) }
    }
}

impl From<&PoolChunk> for Chunk {
    fn from(chunk: &PoolChunk) -> Self {
        Chunk {
            address: Hex(chunk.start),
            header_address: Hex(chunk.header),
            size: chunk.capacity(),
            state: chunk.state.into(),
            tag: chunk.tag.into(),
            pool: match chunk.pool {
                PoolKind::NonPaged => "nonpaged",
                PoolKind::Paged => "paged",
                PoolKind::SpecialNonPaged => "special_nonpaged",
                PoolKind::SpecialPaged => "special_paged",
                PoolKind::Unknown => "unknown",
            },
            backend: chunk.backend.map(Backend::from),
        }
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let printable = self.tag.as_deref().filter(|it| !it.contains('.'));
        f.write_str(printable.or(self.raw_tag.as_deref()).unwrap_or("(no tag)"))
    }
}

impl fmt::Display for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Chunk { address, size, state, tag, pool, backend, .. } = self;
        write!(f, "{address} {size:#x} bytes {tag} {} {pool} {}", name(state), name(backend))
    }
}

impl fmt::Display for Matches {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Tag {}: {} allocated, {:#x} bytes.", self.tag, self.matches, self.total_bytes)?;
        self.chunks.iter().try_for_each(|it| writeln!(f, "{it}"))?;
        f.write_str(&self.walk.text)
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.found.fmt(f)
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for TagTotal { tag, allocations, nonpaged_bytes, paged_bytes, .. } in &self.tags {
            writeln!(
                f,
                "{tag}: {allocations} allocated, {nonpaged_bytes:#x} bytes nonpaged, {paged_bytes:#x} paged"
            )?;
        }
        f.write_str(&self.walk.text)
    }
}
