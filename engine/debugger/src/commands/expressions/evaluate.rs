//! `?` and the radix.

use nom::character::complete::u32;
use wdbg_model::Arch;

use crate::{
    args::Args,
    commands::{Run, help::reference, run},
    error::{Error, Result},
    expression::Expression,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let Some(expression) = args.optional(Expression::parse)? else {
        return run(|_, out| reference::overview(out));
    };
    run(move |session, out| {
        let value = session.evaluate(&expression)?;
        let fits_32_bits = u32::try_from(value).is_ok() || i32::try_from(value as i64).is_ok();
        let (signed, digits) = match session.arch().pointer_size() == 4 && fits_32_bits {
            true => (i64::from(value as i32), Arch::X86.format(value)),
            false => (value as i64, Arch::X64.format(value)),
        };
        out.line(format_args!("Evaluate expression: {signed} = {digits}"))
    })
}

pub fn radix(_: &str, args: &mut Args) -> Result<Run> {
    let valid = |args: &mut Args| {
        args.skip_space().take(u32).filter(|it| [8, 10, 16].contains(it)).ok_or(Error::SYNTAX)
    };
    let radix = args.optional(valid)?;
    run(move |session, out| {
        session.settings.radix = radix.unwrap_or(session.settings.radix);
        out.line(format_args!("base is {}", session.settings.radix))
    })
}
