//! Selecting a frame, and the settings that stacks are shown with.

use crate::{
    LineKind,
    args::Args,
    commands::{
        Run,
        code::unassemble,
        registers::values::show_values,
        run,
        stack::walk::{Layout, show_frame},
    },
    error::{Error, Result},
    expression::Expression,
    scope::SetContext,
    stack::FRAME_LIMIT,
};

pub fn select(_: &str, args: &mut Args) -> Result<Run> {
    let (mut shows_registers, mut sets_context) = (false, false);
    while let Some(switch) = args.switch() {
        match switch.as_str() {
            "r" => shows_registers = true,
            "c" => (shows_registers, sets_context) = (true, true),
            _ => return Err(Error::SYNTAX),
        }
    }
    let number = args.optional(Expression::parse)?;
    run(move |session, out| {
        let number =
            number.as_ref().map_or(Ok(session.scope.frame as u64), |number| session.evaluate(number))?;
        let first = session.scope.first_frame();
        if number < first as u64 {
            return Err(format!("Frame {number:#x} is before current base frame {first:#x}").into());
        }
        let frame = match session.frame(number.min(FRAME_LIMIT as u64) as usize)? {
            Some(frame) => frame,
            None => {
                out.aside(
                    LineKind::Error,
                    format_args!("Cannot find frame {number:#x}, previous scope unchanged"),
                );
                let Some(current) = session.current_frame()? else { return Ok(()) };
                current
            }
        };
        session.scope.frame = frame.number;
        if frame.is_guessed {
            out.aside(
                LineKind::Notice,
                "WARNING: This frame was guessed, so it and its registers may be wrong.",
            );
        }
        out.text(format_args!("{:02x} ", frame.number));
        show_frame(session, out, &frame, Layout { lines: session.settings.lines, ..Layout::default() })?;
        let registers = &frame.physical.registers;
        if sets_context {
            // The calls inlined at the same place come along, under their own numbers.
            let walk = session.stack(session.registers()?, frame.number + 1 - first)?;
            let together = walk.iter().rev().take_while(|it| it.physical.registers == *registers);
            let first_frame = together.last().map_or(frame.number, |it| it.number);
            session.scope.context =
                Some(SetContext { registers: registers.clone(), is_exception: false, first_frame });
        }
        if shows_registers {
            show_values(out, registers, session.settings.register_mask)?;
            unassemble::show_within(session, out, registers, frame.inline.map(|_| frame.site))?;
        }
        Ok(())
    })
}

pub fn default_count(_: &str, args: &mut Args) -> Result<Run> {
    let count = args.optional(Expression::parse)?;
    run(move |session, out| {
        if let Some(count) = &count {
            let count =
                usize::try_from(session.evaluate(count)?).ok().filter(|it| (1..=FRAME_LIMIT).contains(it));
            session.settings.frame_count = count.ok_or(Error::RANGE)?;
        }
        out.line(format_args!("Default stack trace depth is 0n{} frames", session.settings.frame_count))
    })
}

pub fn lines(_: &str, args: &mut Args) -> Result<Run> {
    let wanted = match args.switch().as_deref() {
        Some("e") => Some(true),
        Some("d") => Some(false),
        Some("t") | None => None,
        Some(_) => return Err(Error::SYNTAX),
    };
    run(move |session, out| {
        session.settings.lines = wanted.unwrap_or(!session.settings.lines);
        let not = if session.settings.lines { "" } else { "not " };
        out.line(format_args!("Line number information will {not}be loaded"))
    })
}
