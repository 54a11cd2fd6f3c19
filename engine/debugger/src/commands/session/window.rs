//! Commands that concern the console or command window, and not the target.

use crate::{
    Action,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
};

pub fn echo(_: &str, args: &mut Args) -> Result<Run> {
    let text = args.text().to_owned();
    run(move |_, out| out.line(&text))
}

pub fn clear(_: &str, _: &mut Args) -> Result<Run> {
    run(|_, out| {
        out.act(Action::Clear);
        Ok(())
    })
}

pub fn quit(_: &str, _: &mut Args) -> Result<Run> {
    run(|_, _| Err(Error::Quit))
}
