//! `.push` and `.pop`.

use crate::{
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
};

/// An endless loop must not use up the memory.
const DEPTH_LIMIT: usize = 1024;

pub fn parse(name: &'static str, args: &mut Args) -> Result<Run> {
    let (mut has_temporaries, mut is_quiet) = (false, false);
    while let Some(switch) = args.switch() {
        match switch.as_str() {
            "r" => has_temporaries = true,
            "q" => is_quiet = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    run(move |session, out| {
        let variables = &mut session.variables;
        let done = match name {
            _ if !has_temporaries => return Ok(()),
            ".pop" => {
                *variables.temporaries.get_mut() =
                    variables.pushed.pop().ok_or(Error::Caret("No pseudo temp state to pop"))?;
                "Popped"
            }
            _ if variables.pushed.len() == DEPTH_LIMIT => {
                return Err(format!("At most {DEPTH_LIMIT} states can be pushed.").into());
            }
            _ => {
                variables.pushed.push(variables.temporaries.get_mut().clone());
                "Pushed"
            }
        };
        if is_quiet { Ok(()) } else { out.line(format_args!("{done} pseudo-register temporaries")) }
    })
}
