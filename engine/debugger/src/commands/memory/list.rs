//! `dl`, and following links.

use std::collections::HashSet;

use wdbg_model::ReadExt;

use super::display::Display;
use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
};

const DEFAULT_LIMIT: u64 = 32;
const DEFAULT_SIZE: u64 = 4;
const SIZE_LIMIT: u64 = 0x1_0000;

/// The entries of a list. It ends at a null link, an unreadable one, or any entry seen before.
pub struct Links {
    next: u64,
    /// Of the link within an entry.
    offset: u64,
    seen: HashSet<u64>,
}

impl Links {
    pub fn new(first: u64, offset: u64) -> Self {
        Links { next: first, offset, seen: HashSet::from([0]) }
    }

    pub fn next(&mut self, session: &Session) -> Option<u64> {
        let entry = Some(self.next).filter(|&entry| self.seen.insert(entry))?;
        self.next = session.memory().ok()?.pointer(session.arch(), entry.checked_add(self.offset)?)?;
        Some(entry)
    }
}

pub fn parse(name: &str, args: &mut Args) -> Result<Run> {
    let is_backwards = name == "dlb";
    let (start, limit, size) = (
        args.optional(Expression::parse)?,
        args.optional(Expression::parse)?,
        args.optional(Expression::parse)?,
    );
    run(move |session, out| {
        let start = start.as_ref().map(|start| session.address(start)).transpose()?;
        let start = start.or(session.positions.memory).map_or_else(|| session.ip(), Ok)?;
        let value =
            |it: &Option<Expression>, default| it.as_ref().map_or(Ok(default), |it| session.evaluate(it));
        let (limit, size) = (value(&limit, DEFAULT_LIMIT)?, value(&size, DEFAULT_SIZE)?);
        if size > SIZE_LIMIT {
            return Err(Error::RANGE);
        }
        let mut links = Links::new(start, u64::from(is_backwards) * session.arch().pointer_size());
        for (_, entry) in (0..limit).zip(std::iter::from_fn(|| links.next(session))) {
            session.host.check_cancelled()?;
            Display::named("dp", session).0.show(session, out, session.memory()?, entry, size)?;
        }
        Ok(())
    })
}
