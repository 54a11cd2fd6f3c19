//! `ub`. Instructions can only be decoded forward, so it looks for a start that leads to the address.

use wdbg_cpu::{Instruction, LONGEST_INSTRUCTION};

use super::{
    listing::{DEFAULT_COUNT, Listing},
    unassemble,
};
use crate::{
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    range::{Extent, Range},
};

const COUNT_LIMIT: u64 = 0x1_0000;
/// Decoding from a wrong place falls into step with the true instructions well within this many bytes.
pub const RUN_UP: u64 = 64;

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let range = args.optional(Range::parse)?;
    run(move |session, out| {
        let (end, count) =
            match range.as_ref().map(|range| unassemble::evaluate(range, session)).transpose()? {
                None => (unassemble::position(session)?, DEFAULT_COUNT),
                Some((end, Extent::Default)) => (end, DEFAULT_COUNT),
                Some((end, Extent::Count(count @ ..=COUNT_LIMIT))) => (end, count),
                Some((_, Extent::Count(_))) => {
                    return Err(format!("ub shows at most {COUNT_LIMIT:#x} instructions.").into());
                }
                Some((_, Extent::Through(_))) => return Err(Error::CaretPhrase("ub requires a length")),
            };
        session.positions.code = Some(end);
        if count == 0 {
            return Ok(());
        }
        let listing = Listing::new(session)?;
        let start = start_before(&listing, end, count)?;
        let mut start = start.ok_or(Error::CaretPhrase("Unable to find valid previous instruction for"))?;
        listing.show(out, &mut start, Extent::Count(count))
    })
}

/// Where the `count` instructions before `end` start.
pub fn start_before(listing: &Listing, end: u64, count: u64) -> Result<Option<u64>> {
    match start_in_step(listing, end, count)? {
        None => nearest_start(listing, end, count),
        start => Ok(start),
    }
}

/// Decodes from far enough back to be in step, and succeeds if an instruction then ends at `end`.
fn start_in_step(listing: &Listing, end: u64, count: u64) -> Result<Option<u64>> {
    let mut address = end.saturating_sub(count * LONGEST_INSTRUCTION as u64 + RUN_UP);
    let mut starts = Vec::new();
    while address < end {
        listing.session.host.check_cancelled()?;
        let length = listing.decode(address).map(|instruction| instruction.size());
        match length {
            Some(_) => starts.push(address),
            None => starts.clear(),
        }
        address = address.saturating_add(length.unwrap_or(1));
    }
    Ok(starts.iter().rev().nth(count as usize - 1).copied().filter(|_| address == end))
}

/// The nearest address from which just `count` valid instructions lead to `end`.
fn nearest_start(listing: &Listing, end: u64, count: u64) -> Result<Option<u64>> {
    // How many instructions lead to the end from each distance before it.
    let mut counts = vec![Some(0)];
    for distance in 1..=end.min(count * LONGEST_INSTRUCTION as u64) {
        listing.session.host.check_cancelled()?;
        let instruction = listing.decode(end - distance).filter(Instruction::is_valid);
        let here = instruction.and_then(|it| Some(counts[distance.checked_sub(it.size())? as usize]? + 1));
        if here == Some(count) {
            return Ok(Some(end - distance));
        }
        counts.push(here);
    }
    Ok(None)
}
