//! The commands. Each is a row of the table, whose parser turns its arguments into something to run.

pub mod breakpoints;
pub mod code;
mod crash;
mod execution;
mod expressions;
mod help;
mod memory;
mod registers;
mod scripts;
mod session;
pub mod source;
mod stack;
mod symbols;
mod table;
mod target;
mod threads;

pub use help::reference::reference_page;
pub use table::{Command, Effect, GROUPS, Group, commands};
pub use target::system::banner;

use crate::{
    Action, LineKind, Outcome, Session,
    args::Args,
    error::{Error, Result},
    output::Output,
};

/// A parsed command. It can run many times, as for `~*k`.
pub type Run = Box<dyn Fn(&mut Session, &mut Output) -> Result>;

fn run(command: impl Fn(&mut Session, &mut Output) -> Result + 'static) -> Result<Run> {
    Ok(Box::new(command))
}

/// Where displays without an address carry on.
#[derive(Default)]
pub struct Positions {
    memory: Option<u64>,
    code: Option<u64>,
}

pub fn run_line(session: &mut Session, line: &str, out: &mut Output) -> Outcome {
    let prompt_width = session.prompt().len() + 1;
    let mut args = Args::new(line);
    let message = match run_chain(session, &mut args, out) {
        Ok(()) => return Outcome::Done,
        Err(Error::Quit) => {
            out.act(Action::Quit);
            return Outcome::Quit;
        }
        Err(Error::Cancelled) => {
            out.aside(LineKind::Notice, "*** The command was cancelled.");
            return Outcome::Cancelled;
        }
        Err(Error::Caret(what)) => {
            let indent = " ".repeat(prompt_width + line[..args.position()].chars().count() - 1);
            format!("{indent}^ {what} in '{}'", args.quoted)
        }
        Err(Error::At(what, position)) => {
            format!(
                "{what} '{}'",
                Some(&args.quoted[position..]).filter(|it| !it.is_empty()).unwrap_or("<EOL>")
            )
        }
        Err(Error::Message(message)) => message,
    };
    out.aside(LineKind::Error, message);
    Outcome::Done
}

pub fn run_chain(session: &mut Session, args: &mut Args, out: &mut Output) -> Result {
    let mut has_retried = false;
    loop {
        while args.eat(";") {}
        if args.is_at_end() {
            return Ok(());
        }
        let Some((command, name)) = Command::take(args) else { return Err(unknown(args, out)) };
        // Once a line, and not for the commands that report on what went wrong.
        if command.effects.contains(&Effect::LoadsSymbols) && !std::mem::replace(&mut has_retried, true) {
            session.modules.forget_unfinished();
        }
        command.parse(name, args)?(session, out)?;
        session.host.check_cancelled()?;
        if !args.is_at_end() {
            return Err(Error::Caret("Extra character error"));
        }
    }
}

fn unknown(args: &mut Args, out: &mut Output) -> Error {
    let word = args.word().unwrap_or_default();
    out.aside(
        LineKind::Notice,
        format_args!("*** There is no command '{word}' here. Type .help for the list."),
    );
    word.strip_prefix('!').map_or(Error::SYNTAX, |name| format!("No export {name} found").into())
}

impl Command {
    /// The command at the cursor, and which of its names was used. The longest name wins.
    pub(crate) fn take(args: &mut Args) -> Option<(&'static Command, &'static str)> {
        let rest = args.skip_space().rest();
        let named = commands().flat_map(|command| command.names.iter().map(move |&name| (command, name)));
        let fits = |&(command, name): &(&Command, &str)| {
            let Some((start, after)) = rest.split_at_checked(name.len()) else { return false };
            let is_in_a_word = name.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic);
            start.eq_ignore_ascii_case(name) && (command.letters_may_follow || !is_in_a_word)
        };
        // Case matters only between names that differ in nothing else, such as `dw` and `dW`.
        let rank = |&(_, name): &(&Command, &str)| {
            (name.len(), rest.starts_with(name), !name.contains(char::is_uppercase))
        };
        named.filter(fits).max_by_key(rank).inspect(|(_, name)| args.advance(name.len()))
    }

    pub(crate) fn parse(&'static self, name: &'static str, args: &mut Args) -> Result<Run> {
        let command = (self.parser)(name, args)?;
        run(move |session, out| {
            self.needs.iter().try_for_each(|&service| session.target.require(service))?;
            command(session, out)
        })
    }
}
