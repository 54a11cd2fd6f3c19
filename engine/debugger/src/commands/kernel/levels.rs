//! `.vtl`.

use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::Result,
    expression::Expression,
    output::Output,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let level = args.optional(Expression::parse)?;
    run(move |session, out| {
        if let Some(level) = session.evaluate_if_given(&level)? {
            session.switch_level(u8::try_from(level).map_err(|_| "A trust level is 0, 1 or 2.")?)?;
        }
        show(session, out)
    })
}

pub fn show(session: &Session, out: &mut Output) -> Result {
    let levels = session.target.trust_levels()?;
    let (current, enabled) = (levels.current(), levels.enabled());
    out.text(format_args!("This is VTL{current}, {}.", role(current)));
    for level in enabled.iter().filter(|&&it| it != current) {
        let command = format!(".vtl {level}");
        out.text(" ").link(&command, &command).text(format_args!(" switches to {}.", role(*level)));
    }
    out.line(match enabled.contains(&1) {
        true => "",
        false if levels.was_off(1) => " There is no VTL1, because VBS was off.",
        false => " No registers of VTL1 could be read.",
    })
}

fn role(level: u8) -> &'static str {
    match level {
        0 => "the normal kernel",
        1 => "the Secure Kernel",
        _ => "the paravisor",
    }
}
