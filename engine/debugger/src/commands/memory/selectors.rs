//! `dg`.

use wdbg_model::Arch;

use crate::{
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    segments::Segment,
};

const DESCRIPTOR_SIZE: u64 = 8;
const COUNT_LIMIT: u64 = 256;

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let (first, last) = (Expression::parse(args)?, args.optional(Expression::parse)?);
    run(move |session, out| {
        let (first, arch) = (session.evaluate(&first)?, session.arch());
        let last = session.evaluate_if_given(&last)?.unwrap_or(first);
        if last > 0xffff || last.checked_sub(first).is_none_or(|span| span / DESCRIPTOR_SIZE >= COUNT_LIMIT) {
            return Err(Error::RANGE);
        }
        let dashes = arch.format(0).replace(|_| true, "-");
        out.line(format_args!("{:1$}P Si Gr Pr Lo", "", 18 + 2 * dashes.len()))?;
        out.text(if arch == Arch::X86 {
            "Sel    Base     Limit  "
        } else {
            "Sel        Base              Limit       "
        });
        out.line("   Type    l ze an es ng Flags")?;
        out.line(format_args!("---- {dashes} {dashes} ---------- - -- -- -- -- --------"))?;
        for selector in (first..=last).step_by(DESCRIPTOR_SIZE as usize) {
            out.text(format_args!("{selector:04X} "));
            let (base, limit, attributes) = match session.segment(selector)? {
                Some(Segment::Code) if arch == Arch::X64 => {
                    (0, u64::MAX, "Code RE Ac 3 Bg Pg P  Lo 00000efb")
                }
                Some(Segment::Code) => (0, u64::MAX, "Code RE Ac 3 Bg Pg P  Nl 00000cfb"),
                Some(Segment::Data) => (0, u64::MAX, "Data RW Ac 3 Bg Pg P  Nl 00000cf3"),
                Some(Segment::ThreadBlock(base)) => (base, 0xfff, "Data RW Ac 3 Bg By P  Nl 000004f3"),
                None => {
                    out.line("Unable to get descriptor")?;
                    continue;
                }
            };
            out.line(format_args!("{} {} {attributes}", arch.format(base), arch.format(limit)))?;
        }
        Ok(())
    })
}
