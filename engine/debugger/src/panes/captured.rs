//! Finds the runs of readable memory among the holes, from the dump's index and without reading them.

use serde::Deserialize;
use ts_rs::TS;
use wdbg_model::Memory;

use super::rows::{Address, last_address};
use crate::{Session, error::Result};

/// Only a full dump has longer runs than this, and its holes are whole pages.
const SHORT_RUN: u64 = 64 << 10;
const PAGE_SIZE: u64 = 4096;

/// Asks for the nearest start of a run of readable memory, other than `from` itself.
#[derive(Debug, Deserialize, TS)]
pub struct FindMemoryParams {
    pub from: Address,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    Next,
    Previous,
}

pub fn find(session: &Session, params: &FindMemoryParams) -> Result<u64> {
    let (memory, from) = (session.readable(), params.from.0);
    let (hole, none) = match params.direction {
        Direction::Next => {
            (nearest_hole(session, from, u64::checked_add)?, "The dump has no other memory after this.")
        }
        Direction::Previous => {
            let hole =
                last_readable_below(memory, from).map(|it| nearest_hole(session, it, u64::checked_sub));
            (hole.transpose()?.map(|it| it.unwrap_or(0)), "The dump has no memory before this.")
        }
    };
    let start = hole.and_then(|hole| first_readable(memory, hole));
    Ok(start.filter(|&start| start <= last_address(session)).ok_or(none)?)
}

fn nearest_hole(session: &Session, from: u64, step: fn(u64, u64) -> Option<u64>) -> Result<Option<u64>> {
    let mut address = Some(from);
    while let Some(here) = address.filter(|&it| session.readable().next_readable(it) == Some(it)) {
        if here % PAGE_SIZE == from % PAGE_SIZE {
            session.host.check_cancelled()?;
        }
        address = step(here, if here.abs_diff(from) < SHORT_RUN { 1 } else { PAGE_SIZE });
    }
    Ok(address)
}

/// An image that has no file promises bytes at its base, and takes that back when it is asked there.
fn first_readable(memory: &dyn Memory, mut address: u64) -> Option<u64> {
    loop {
        match memory.next_readable(address)? {
            next if next <= address => return Some(address),
            next => address = next,
        }
    }
}

fn last_readable_below(memory: &dyn Memory, limit: u64) -> Option<u64> {
    let readable_from = |address| first_readable(memory, address).filter(|&it| it < limit);
    let (mut best, mut hole_from) = (readable_from(0)?, limit);
    while hole_from - best > 1 {
        let middle = best.midpoint(hole_from);
        match readable_from(middle) {
            Some(higher) => best = higher,
            None => hole_from = middle,
        }
    }
    Some(best)
}
