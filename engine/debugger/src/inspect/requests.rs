//! Serving a program, whose arguments are text and must never become further commands.

use wdbg_model::{Notice, ReadExt};

use super::Result;
use crate::{
    Command, Session, Transcript,
    args::Args,
    error::{self, Error},
    expression::{Expression, Syntax},
    output::printable,
};

impl Session {
    /// Starts a request as a command starts, with another chance for the searches that were cut short.
    pub fn retry_searches(&mut self) {
        self.modules.forget_unfinished();
        self.text_made.set(0);
    }

    /// Those that looking has brought up, which the front end then does not get.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warn_if_changed();
        let warnings = self.modules.finder().notices.take().into_iter().filter_map(|notice| match notice {
            Notice::Warning(text) => Some(printable(text)),
            Notice::Trace(_) => None,
        });
        let mut seen = std::collections::HashSet::new();
        warnings.filter(|it| seen.insert(it.clone())).collect()
    }

    pub fn check_cancelled(&self) -> Result<()> {
        Ok(self.host.check_cancelled().map_err(Error::from)?)
    }

    /// What `?` would show in MASM.
    pub fn masm_value(&self, expression: &str) -> Result<u64> {
        Ok(Args::apart(expression.trim(), Syntax::Masm, |args| {
            let expression = Expression::parse(args)?;
            expect_nothing_more(args)?;
            self.evaluate(&expression)
        })?)
    }

    /// The value of one MASM expression, which may not assign.
    pub fn address_of(&mut self, expression: &str) -> Result<u64> {
        let (last_value, temporaries) =
            (self.variables.last_expression.get(), self.variables.temporaries.borrow().clone());
        let address = self.without_writes(|session| {
            Args::apart(expression.trim(), Syntax::Masm, |args| {
                let expression = Expression::parse_address(args)?;
                expect_nothing_more(args)?;
                session.address(&expression)
            })
        });
        self.variables.last_expression.set(last_value);
        self.variables.temporaries.replace(temporaries);
        Ok(address.ok_or("An address cannot assign.")??)
    }

    /// An unsigned number of up to 8 bytes, or `None` in a hole.
    pub fn read_number(&self, address: u64, size: u64) -> Result<Option<u64>> {
        let number = self.readable().uint(address, size);
        // A search for an image that was cancelled looks like a hole.
        self.check_cancelled().map(|()| number)
    }

    /// Runs one command from each line, with no alias replaced. None runs unless all of them parse.
    pub fn transcript_of_each(&mut self, lines: &[String], limit: usize) -> Result<Transcript> {
        let parse = |line| {
            Args::apart(line, self.settings.syntax, |args| {
                let (command, name) = Command::take(args).ok_or(Error::SYNTAX)?;
                let run = command.parse(name, args)?;
                expect_nothing_more(args).map(|()| run)
            })
        };
        let commands = lines.iter().map(|line| parse(line)).collect::<error::Result<Vec<_>>>()?;
        Ok(self.transcript_of(limit, |session, out| {
            commands.iter().zip(lines).try_for_each(|(run, line)| {
                run(session, out)
                    .map_err(|error| error.message(&Args::new(line)).map_or(error, Error::Message))
            })
        }))
    }
}

pub(crate) fn expect_nothing_more(args: &Args) -> error::Result {
    match args.rest().trim() {
        "" => Ok(()),
        extra => Err(format!("'{extra}' is left over, and nothing may follow here.").into()),
    }
}
