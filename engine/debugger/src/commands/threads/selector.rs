//! What follows `~` or `|` to choose threads or processes.

use nom::character::complete::{one_of, u64};
use wdbg_model::Thread;

use crate::{
    Effect, Session,
    args::Args,
    error::{Error, Result},
    expression::Expression,
};

pub const ILLEGAL_THREAD: Error = Error::Caret("Illegal thread error");

pub enum Selector {
    None,
    All,
    Current,
    Event,
    Index(u64),
    IndexOf(Expression),
    Id(Expression),
}

/// The threads that a selector stands for.
#[derive(Clone, Copy)]
pub enum Selection {
    /// Those that start later too.
    All,
    /// An index in the list of threads.
    One(usize),
}

impl Selector {
    pub fn parse(args: &mut Args) -> Result<Self> {
        Ok(if args.eat("*") {
            Selector::All
        } else if args.eat(".") {
            Selector::Current
        } else if args.eat("#") {
            Selector::Event
        } else if args.eat("~[") {
            Selector::Id(rest_of_brackets(args)?)
        } else if args.eat("[") {
            args.effects.insert(Effect::Evaluates);
            Selector::IndexOf(rest_of_brackets(args)?)
        } else {
            args.skip_space().take(u64).map_or(Selector::None, Selector::Index)
        })
    }

    /// The indices selected among things with these ids. `None` if there is no such one.
    pub fn select(
        &self,
        session: &Session,
        ids: &[u32],
        current: usize,
        event: usize,
    ) -> Result<Option<Vec<usize>>> {
        let index = match self {
            Selector::All => return Ok(Some((0..ids.len()).collect())),
            Selector::None | Selector::Current => Some(current),
            Selector::Event => Some(event),
            Selector::Index(index) => usize::try_from(*index).ok(),
            Selector::IndexOf(index) => usize::try_from(session.evaluate(index)?).ok(),
            Selector::Id(id) => {
                let wanted = session.evaluate(id)?;
                ids.iter().position(|&id| u64::from(id) == wanted)
            }
        };
        Ok(index.filter(|&index| index < ids.len()).map(|index| vec![index]))
    }

    pub fn threads(&self, session: &Session) -> Result<Selection> {
        let threads = session.target.threads()?.threads();
        let ids = Vec::from_iter(threads.iter().map(|thread| thread.id));
        let selected =
            self.select(session, &ids, session.scope.thread, session.event_thread().unwrap_or(0))?;
        match (self, selected.as_deref()) {
            (Selector::All, _) => Ok(Selection::All),
            (_, Some(&[index])) if !threads[index].is_vacancy => Ok(Selection::One(index)),
            (Selector::Index(index), _) if session.has_kernel() => {
                Err(format!("{index} is not a valid processor number").into())
            }
            _ => Err(ILLEGAL_THREAD),
        }
    }
}

impl Selection {
    pub fn among(self, threads: &[Thread]) -> impl Iterator<Item = usize> {
        let range = match self {
            Selection::All => 0..threads.len(),
            Selection::One(index) => index..threads.len().min(index + 1),
        };
        range.filter(|&index| !threads[index].is_vacancy)
    }
}

impl Session {
    /// What the selector before the running command chose, if it has one.
    pub(crate) fn take_selection(&mut self) -> Option<Selection> {
        self.set_up.selection.take()
    }

    pub(super) fn take_selection_or_current(&mut self) -> Selection {
        self.take_selection().unwrap_or(Selection::One(self.scope.thread))
    }
}

/// An expression and the `]` after it.
pub fn rest_of_brackets(args: &mut Args) -> Result<Expression> {
    let expression = Expression::parse(args)?;
    args.expect("]").map_err(|_| Error::At("Syntax error at", args.skip_space().position()))?;
    Ok(expression)
}

/// Whether the `s` that switches to the selection follows.
pub fn takes_switch(args: &mut Args) -> bool {
    args.skip_space().take(one_of("sS")).is_some()
}
