//! Address ranges: `START`, `START END`, `START Lcount`, `START L-count` and `START L?count`.

use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    expression::Expression,
};

/// A larger range is probably a slip, and needs `L?`.
const SIZE_GUARD: u64 = 256 << 20;

pub struct Range {
    start: Expression,
    limit: Limit,
}

enum Limit {
    None,
    End(Expression),
    Count { count: Expression, is_backwards: bool, is_guarded: bool },
}

#[derive(Clone, Copy)]
pub enum Extent {
    Default,
    Count(u64),
    /// The last address that is included.
    Through(u64),
}

impl Range {
    pub fn parse(args: &mut Args) -> Result<Self> {
        let start = Expression::parse_address(args)?;
        let limit = if args.eat("L") || args.eat("l") {
            args.quoted.replace_range(args.position() - 1..args.position(), "l");
            let (is_guarded, is_backwards) = (!args.eat("?"), args.eat("-"));
            Limit::Count { count: Expression::parse(args)?, is_backwards, is_guarded }
        } else {
            args.eat(",");
            args.optional(Expression::parse)?.map_or(Limit::None, Limit::End)
        };
        Ok(Range { start, limit })
    }

    /// For a command that has no default length.
    pub fn parse_bounded(args: &mut Args) -> Result<Self> {
        Some(Range::parse(args)?).filter(|range| !matches!(range.limit, Limit::None)).ok_or(Error::RANGE)
    }

    /// The start of a range of items of `size` bytes, and how many there are.
    pub fn items(&self, session: &Session, size: u64, default_count: u64) -> Result<(u64, u64)> {
        let (start, extent) = self.evaluate(session, size)?;
        let count = match extent {
            Extent::Default => default_count,
            Extent::Count(count) => count,
            Extent::Through(end) => (end - start) / size + 1,
        };
        Ok((start, count))
    }

    /// The start and the extent of a range of items of `size` bytes.
    pub fn evaluate(&self, session: &Session, size: u64) -> Result<(u64, Extent)> {
        let start = session.address(&self.start)?;
        match &self.limit {
            Limit::None => Ok((start, Extent::Default)),
            Limit::End(end) => {
                let end = session.address(end)?;
                let length = end.checked_sub(start).filter(|&length| length < SIZE_GUARD);
                length.map(|_| (start, Extent::Through(end))).ok_or(Error::RANGE)
            }
            Limit::Count { count, is_backwards, is_guarded } => {
                let count = session.evaluate(count)?;
                let length = count.checked_mul(size).filter(|&length| length <= SIZE_GUARD || !is_guarded);
                let back = length.ok_or(Error::RANGE)? * u64::from(*is_backwards);
                Ok((session.arch().truncate(start.wrapping_sub(back)), Extent::Count(count)))
            }
        }
    }
}
