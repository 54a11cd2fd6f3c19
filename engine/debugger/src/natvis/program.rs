//! Runs `CustomListItems`.

use std::collections::HashSet;

use super::{
    collection::{Walk, corrupt},
    schema::{Program, Step, Yield},
    scope::Scope,
};
use crate::{
    Session,
    error::Result,
    objects::{Format, Label, Object},
    values::{Primitive, Type, Value},
};

/// A counter keeps a run from ever repeating itself, so only its length can show that it has no end.
const ROUND_LIMIT: usize = 100_000;
/// A `Size` ends a run too, but may be false.
const SIZED_ROUND_LIMIT: usize = 2_000_000;
const STATE_LIMIT: usize = 100_000;

/// Where a run of some steps has got to.
#[derive(Default)]
struct Progress {
    next: usize,
    rounds: usize,
    /// Each loop's start, with the variables as they were there. To meet one again is to go on for ever.
    states: HashSet<(usize, Vec<i128>)>,
}

impl Program {
    /// A scope with its variables.
    pub fn start(&self, session: &Session, outer: &Scope) -> Result<Scope> {
        self.variables.iter().try_fold(outer.clone(), |scope, (name, formula)| {
            // Only a dry run sees both sides of `empty ? nullptr : first`.
            let ty = match scope.dry().object(session, formula)?.value().map(|it| it.ty.clone()) {
                Some(Type::Array(item, _)) => Some((*item).clone().pointer(session.arch().pointer_size())),
                ty => ty.filter(|it| it.record().is_none()),
            };
            let object = scope.object(session, formula)?;
            let converted = ty.map(|ty| session.convert(ty, &object, &scope)).transpose()?;
            Ok(scope.with(name, converted.map_or(object, Object::from)))
        })
    }

    /// Runs its `Skip`, if it has one, and returns how many items that passed.
    pub fn skip(&self, session: &Session, scope: &Scope, wanted: u64) -> Result<u64> {
        let Some((name, steps)) = self.skip.as_ref().filter(|_| wanted > 0) else { return Ok(0) };
        let count = Value::new(Primitive::UINT, wanted.min(u32::MAX.into()).into());
        scope.variables.borrow_mut().push((name.clone(), count.into()));
        Progress::default().next_item(session, scope, steps)?;
        let count = scope.variables.borrow_mut().pop();
        count.map_or(Ok(0), |it| Ok(wanted.min(scope.number(session, &it.1)? as u64)))
    }

    pub fn walk<'a>(&self, session: &'a Session, scope: Scope, format: Format, has_size: bool) -> Walk<'a> {
        let limit = if has_size { SIZED_ROUND_LIMIT } else { ROUND_LIMIT };
        let (steps, mut progress) = (self.steps.clone(), Progress::default());
        Box::new(move |index| {
            let item = progress.next_item(session, &scope, &steps)?;
            if item.is_some() && progress.rounds > limit {
                return Err(format!(
                    "The items from {index} on are left out, after {limit} rounds of a Loop: it may have no end"
                ).into());
            }
            item.map(|it| it.child(session, &scope, Label::Key(index), &format)).transpose()
        })
    }
}

impl Progress {
    fn next_item<'a>(
        &mut self,
        session: &Session,
        scope: &Scope,
        steps: &'a [Step],
    ) -> Result<Option<&'a Yield>> {
        while let Some(step) = steps.get(self.next) {
            self.next += 1;
            match step {
                Step::Run(formula) => drop(scope.object(session, formula)?),
                Step::Yield(item) => return Ok(Some(item)),
                Step::JumpUnless(condition, _) if scope.holds(session, condition)? => {}
                Step::Jump(target) | Step::JumpUnless(_, target) => self.next = *target,
                Step::Round => self.start_round(state(session, scope))?,
            }
        }
        Ok(None)
    }

    fn start_round(&mut self, state: Vec<i128>) -> Result {
        self.rounds += 1;
        if self.states.len() == STATE_LIMIT {
            self.states.clear();
        }
        if self.states.insert((self.next, state)) { Ok(()) } else { Err(corrupt("it has a cycle".into())) }
    }
}

fn state(session: &Session, scope: &Scope) -> Vec<i128> {
    let mark = |value: &Value| match value.address() {
        Some(address) => address.into(),
        None => {
            value.bytes_up_to(session.readable(), 16).iter().fold(0, |all, &byte| all << 8 | i128::from(byte))
        }
    };
    scope.variables.borrow().iter().filter_map(|it| it.1.value()).map(mark).collect()
}
