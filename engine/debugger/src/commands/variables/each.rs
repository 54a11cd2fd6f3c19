//! `!for_each_local`.

use crate::{
    args::Args,
    commands::{Run, run, scripts::each::help},
    error::{Error, Result},
    script::{Block, inert},
};

pub fn parse(name: &str, args: &mut Args) -> Result<Run> {
    if args.eat("-?") {
        return help(name);
    }
    if args.switch().is_some() {
        return Err(Error::SYNTAX);
    }
    let block = Block::quoted_or_single(args)?;
    run(move |session, out| {
        if block.0.trim().is_empty() {
            return Block("dv".into()).run(session, out);
        }
        for local in session.current_locals()? {
            let alias = ("@#Local".to_owned(), inert::protect(&local.name));
            Error::carry_on(session.with_aliases([alias], |session| block.run(session, out)))?;
        }
        Ok(())
    })
}
