//! Running lines and the commands nested in them.

use crate::{Session, args::Args, commands, error::Result, output::Output};

/// Commands that another one runs. They stay text until then, because aliases may change meanwhile.
#[derive(Clone)]
pub struct Block(pub String);

impl Block {
    /// All up to the end of the line.
    pub fn rest_of_line(args: &mut Args) -> Self {
        let (start, rest) = (args.skip_space().position(), args.rest());
        args.advance(rest.len());
        args.nested.push(start..args.position());
        Block(rest.to_owned())
    }

    /// Commands in double quotes, if they come next.
    pub fn quoted(args: &mut Args) -> Result<Option<Self>> {
        let start = args.skip_space().position();
        let Some(text) = args.escaped_text()? else { return Ok(None) };
        if !args.since(start).contains('\\') {
            args.nested.push(start + 1..args.position() - 1);
        }
        Ok(Some(Block(text)))
    }

    pub fn run(&self, session: &mut Session, out: &mut Output) -> Result {
        commands::run_chain(session, &mut Args::new(&self.0), out)
    }
}
