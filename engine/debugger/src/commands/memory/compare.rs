//! `c`.

use super::rows::{digits, read};
use crate::{
    args::Args,
    commands::{Run, run},
    error::Result,
    expression::Expression,
    range::Range,
};

const STEP: u64 = 1 << 16;

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let (range, other) = (Range::parse(args)?, Expression::parse_address(args)?);
    run(move |session, out| {
        let ((start, count), other) = (range.items(session, 1, 0)?, session.address(&other)?);
        let (arch, memory) = (session.arch(), session.memory()?);
        for done in (0..count).step_by(STEP as usize) {
            session.host.check_cancelled()?;
            let [left, right] =
                [start, other].map(|it| read(memory, it.wrapping_add(done), STEP.min(count - done) as usize));
            // A byte that cannot be read is not known to be the same.
            for ((left, right), offset) in
                left.into_iter().zip(right).zip(done..).filter(|((a, b), _)| a != b || a.is_none())
            {
                let [left, right] = [(start, left), (other, right)].map(|(at, byte)| {
                    format!("{}  {}", arch.format(at.wrapping_add(offset)), digits(byte.map(u64::from), 1))
                });
                out.line(format_args!("{left} - {right}"))?;
            }
        }
        Ok(())
    })
}
