//! How commands name breakpoints: `3`, `[@$t0]`, `1-4`, `*` and `"app!open*"`.

use std::collections::BTreeSet;

use nom::character::complete::u32;

use super::breakpoint::Breakpoint;
use crate::{
    Session,
    args::Args,
    commands::{execution::switches, threads::selector::rest_of_brackets},
    error::{Error, Result},
    expression::Expression,
    wildcard::Pattern,
};

pub enum Id {
    /// Decimal, whatever the radix.
    Number(u32),
    Expression(Expression),
}

enum Item {
    All,
    Range(Id, Option<Id>),
    Named(Pattern),
}

pub struct IdList(Vec<Item>);

impl Id {
    /// One that starts right at the cursor, as in `bp3`.
    pub fn parse_touching(args: &mut Args) -> Result<Option<Self>> {
        if args.rest().starts_with('[') {
            args.advance(1);
            Ok(Some(Id::Expression(rest_of_brackets(args)?)))
        } else if args.rest().starts_with(|c: char| c.is_ascii_digit()) {
            Ok(Some(Id::Number(args.take(u32).ok_or_else(|| switches::unexpected(args))?)))
        } else {
            Ok(None)
        }
    }

    pub fn parse(args: &mut Args) -> Result<Self> {
        Id::parse_touching(args.skip_space())?.ok_or_else(|| switches::unexpected(args))
    }

    pub fn value(&self, session: &Session) -> Result<u32> {
        match self {
            Id::Number(id) => Ok(*id),
            Id::Expression(id) => session.evaluate(id)?.try_into().map_err(|_| Error::RANGE),
        }
    }
}

impl IdList {
    pub fn all() -> Self {
        IdList(vec![Item::All])
    }

    pub fn parse(args: &mut Args) -> Result<Self> {
        let mut items = Vec::new();
        while items.is_empty() || args.eat(",") || !args.is_at_end() {
            items.push(if args.eat("*") {
                Item::All
            } else if let Some(pattern) = args.quoted_text() {
                Item::Named(Pattern::new(pattern))
            } else {
                Item::Range(Id::parse(args)?, args.eat("-").then(|| Id::parse(args)).transpose()?)
            });
        }
        Ok(IdList(items))
    }

    /// The ids in it that are in use.
    pub fn select(&self, session: &Session) -> Result<BTreeSet<u32>> {
        let (breakpoints, mut ids) = (&session.set_up.breakpoints, BTreeSet::new());
        for item in &self.0 {
            match item {
                Item::All => ids.extend(breakpoints.all().map(|(id, _)| id)),
                Item::Range(first, last) => {
                    let range = first.value(session)?..=last.as_ref().unwrap_or(first).value(session)?;
                    if range.is_empty() {
                        return Err(Error::RANGE);
                    }
                    ids.extend(breakpoints.between(range).map(|(id, _)| id));
                }
                Item::Named(pattern) => {
                    for (id, breakpoint) in breakpoints.all() {
                        session.host.check_cancelled()?;
                        ids.extend(
                            names(session, breakpoint).any(|name| pattern.matches(&name)).then_some(id),
                        );
                    }
                }
            }
        }
        Ok(ids)
    }
}

/// What the user called its place, and what the symbols do.
fn names(session: &Session, breakpoint: &Breakpoint) -> impl Iterator<Item = String> {
    let typed =
        breakpoint.reference.as_ref().map(|it| it.trim_start_matches("@!").trim_matches('"').to_owned());
    let location = breakpoint.address.and_then(|address| session.modules.locate(address).known());
    typed.into_iter().chain(location.map(|location| location.to_string()))
}
