//! `?`, `??`, and the radix and syntax of expressions.

use nom::character::complete::u32;
use wdbg_model::Arch;

use crate::{
    args::Args,
    commands::{Run, help::reference, run},
    error::{Error, Result},
    expression::{Expression, Syntax},
    values,
};

const EVALUATORS: [(Syntax, &str, &str); 2] = [
    (Syntax::Masm, "MASM", "Microsoft Assembler expressions"),
    (Syntax::Cpp, "C++", "C++ source expressions"),
];

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let Some(expression) = args.optional(Expression::parse)? else {
        return run(|_, out| reference::overview(out));
    };
    run(move |session, out| {
        let value = session.evaluate(&expression)?;
        let (width, signed) = shown_as(session.arch(), value);
        out.line(format_args!("Evaluate expression: {signed} = {}", width.format(value)))
    })
}

/// The processor whose width a value is shown in, and its signed value at that width.
pub fn shown_as(arch: Arch, value: u64) -> (Arch, i64) {
    let fits_32_bits = u32::try_from(value).is_ok() || i32::try_from(value as i64).is_ok();
    if arch.pointer_size() == 4 && fits_32_bits {
        (Arch::X86, (value as i32).into())
    } else {
        (Arch::X64, value as i64)
    }
}

pub fn typed(_: &str, args: &mut Args) -> Result<Run> {
    let expression = Expression::parse_cpp(args)?;
    run(move |session, out| {
        let (value, number) = session.evaluate_typed(&expression)?;
        values::show(session, out, &value, number)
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

pub fn evaluator(_: &str, args: &mut Args) -> Result<Run> {
    let (mut lists, mut wanted) = (false, None);
    while let Some(switch) = args.switch() {
        match switch.as_str() {
            "q" => lists = true,
            "s" => {
                let name = args.word().unwrap_or_default();
                args.syntax =
                    EVALUATORS.iter().find(|it| it.1.eq_ignore_ascii_case(name)).ok_or(Error::SYNTAX)?.0;
                wanted = Some(args.syntax);
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    run(move |session, out| {
        session.settings.syntax = wanted.unwrap_or(session.settings.syntax);
        if lists {
            out.line("Available expression evaluators:")?;
            EVALUATORS.iter().try_for_each(|(_, name, title)| out.line(format_args!("{name} - {title}")))?;
            out.end()?;
        }
        let (_, name, title) = EVALUATORS[session.settings.syntax as usize];
        out.line(format_args!("Current expression evaluator: {name} - {title}"))
    })
}
