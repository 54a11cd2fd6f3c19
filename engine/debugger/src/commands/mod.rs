//! The commands. Each is a row of the table, whose parser turns its arguments into something to run.

pub mod breakpoints;
pub mod code;
mod crash;
mod execution;
mod expressions;
mod hardware;
mod heap;
mod help;
mod ioctl;
mod kernel;
mod kernel_objects;
mod locks;
pub mod memory;
mod objects;
mod pool;
pub mod registers;
pub mod scripts;
mod session;
pub mod source;
mod stack;
mod symbols;
mod table;
mod target;
mod threads;
mod time_travel;
pub mod types;
pub mod variables;
mod windows;

pub use help::reference::reference_page;
pub use table::{Command, Effect, GROUPS, Group, commands};
pub use target::{
    machine::names as machine_names,
    system::{banner, greet_kernel, show_all as show_system},
};
use wdbg_cpu::{NamedRegister, RegisterKind};
use wdbg_model::{Arch, Service};

use crate::{Session, args::Args, error::Result, output::Output};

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
    physical: u64,
}

/// A register may touch its command, as in `ddesp`. Any other word that does is taken for a slip.
fn starts_with_register(text: &str) -> bool {
    let word = text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    // Many of ARM64's names are a letter and a digit, so only those that can hold an address count.
    [Arch::X86, Arch::X64].into_iter().any(|arch| NamedRegister::find(arch, word).is_some())
        || NamedRegister::find(Arch::Arm64, word)
            .is_some_and(|it| it.kind == RegisterKind::Whole && it.bits == 64)
}

impl Command {
    /// The command at the cursor, and which of its names was used. The longest name wins.
    pub(crate) fn take(args: &mut Args) -> Option<(&'static Command, &'static str)> {
        if let Some(found) = windows::take_qualified(args.skip_space()) {
            return Some(found);
        }
        let rest = args.rest();
        let named = commands().flat_map(|command| command.names.iter().map(move |&name| (command, name)));
        let fits = |&(command, name): &(&Command, &str)| {
            let Some((start, after)) = rest.split_at_checked(name.len()) else { return false };
            let is_in_a_word = name.ends_with(char::is_alphabetic) && after.starts_with(char::is_alphabetic);
            start.eq_ignore_ascii_case(name)
                && (command.letters_may_follow || !is_in_a_word || starts_with_register(after))
        };
        // Case matters only between names that differ in nothing else, such as `dw` and `dW`.
        let rank = |&(_, name): &(&Command, &str)| {
            (name.len(), rest[1..].starts_with(&name[1..]), !name.contains(char::is_uppercase))
        };
        named.filter(fits).max_by_key(rank).inspect(|(_, name)| args.advance(name.len()))
    }

    pub(crate) fn parse(&'static self, name: &'static str, args: &mut Args) -> Result<Run> {
        args.effects.extend(self.discreet_effects());
        let command = (self.parser)(name, args)?;
        // As in WinDbg, a command runs before what is left over is noticed. An edit must not.
        if self.effects.contains(&Effect::WritesMemory) {
            args.expect_end()?;
        }
        run(move |session, out| {
            // Those that run a target say themselves that it is gone, or start another.
            let mut needs =
                self.needs.iter().filter(|&&it| it != Service::Execution || !session.target.is_gone);
            needs.try_for_each(|&service| session.target.require(service))?;
            command(session, out)
        })
    }
}
