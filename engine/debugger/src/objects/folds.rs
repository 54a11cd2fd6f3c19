//! The methods of a collection that go through it at once, for one result.

use std::cmp::Ordering;

use super::{
    Child, Items, Object,
    identity::Identity,
    queries::{filtered, held, wrong_arguments},
};
use crate::{
    Session,
    error::{Error, Result},
    values::{Number, Primitive, Value},
};

const EMPTY: &str = "The collection has no such item";

pub struct Fold<'a> {
    pub session: &'a Session,
    pub source: &'a Object,
    pub arguments: &'a [Object],
}

impl<'a> Fold<'a> {
    /// `None` if there is no such method.
    pub fn run(&self, method: &str) -> Result<Option<Object>> {
        let (session, function) = (self.session, self.arguments.first());
        let object = |item: Option<Result<Child>>| Ok::<_, Error>(item.ok_or(EMPTY)??.object);
        let projected = || Ok::<_, Error>(self.all()?.map(move |it| session.project(function, &it?.object)));
        Ok(Some(match (method, self.arguments) {
            ("Count", [] | [_]) => match session.contents(self.source)?.and_then(|it| it.count(session)) {
                Some(count) if function.is_none() => count,
                _ => self.matching(false)?.try_fold(0, |count, item| item.map(|_| count + 1))?,
            }
            .into(),
            ("Any", [] | [_]) => self.matching(false)?.next().transpose()?.is_some().into(),
            ("All" | "AllNonError", [predicate]) => {
                let fails =
                    |it: &Child| lenient(session.holds(predicate, it).map(|holds| !holds), method != "All");
                filtered(self.all()?, fails).next().transpose()?.is_none().into()
            }
            ("First" | "FirstNonError", [] | [_]) => object(self.matching(method != "First")?.next())?,
            ("Last" | "LastNonError", [] | [_]) => {
                self.matching(method != "Last")?.try_fold(None, |_, it| it.map(Some))?.ok_or(EMPTY)?.object
            }
            ("Single", [] | [_]) => match &held(self.matching(false)?.take(2))?[..] {
                [only] => only.object.clone(),
                _ => return Err("The collection does not have exactly one such item".into()),
            },
            ("Contains", [wanted]) => {
                let wanted = session.identity(wanted)?;
                filtered(self.all()?, |it| Ok(session.identity(&it.object)? == wanted))
                    .next()
                    .transpose()?
                    .is_some()
                    .into()
            }
            ("SequenceEqual", [other]) => {
                let [own, other] = [self.source, other]
                    .map(|of| held(session.items_of(of, 0)?.map(|it| session.identity(&it?.object))));
                (own? == other?).into()
            }
            ("Min" | "Max", [] | [_]) => {
                let wanted = if method == "Min" { Ordering::Less } else { Ordering::Greater };
                let mut best: Option<(Identity, Object)> = None;
                for item in projected()? {
                    let item = item?;
                    let identity = session.identity(&item)?;
                    best = best.filter(|best| identity.compare(&best.0) != wanted).or(Some((identity, item)));
                }
                best.ok_or(EMPTY)?.1
            }
            ("Sum" | "Average", [] | [_]) => {
                let start = (Object::Number(Value::new(Primitive::INT64, 0.into())), 0.0);
                let (sum, count) = projected()?.try_fold(start, |(sum, count), it| {
                    Ok::<_, Error>((session.add(&sum, &it?)?, count + 1.0))
                })?;
                match method {
                    "Sum" => sum,
                    _ if count == 0.0 => return Err(EMPTY.into()),
                    _ => Object::Number(Value::new(
                        Primitive::DOUBLE,
                        Number::Float(session.number_of(&sum)?.float() / count),
                    )),
                }
            }
            ("Aggregate", [_] | [_, _] | [_, _, _]) => {
                let mut items = self.all()?;
                let (seed, step) = if let [seed, step, ..] = self.arguments {
                    (seed.clone(), step)
                } else {
                    (object(items.next())?, &self.arguments[0])
                };
                session.project(
                    self.arguments.get(2),
                    &items.try_fold(seed, |so_far, it| session.call(step, &[so_far, it?.object]))?,
                )?
            }
            (
                "Count" | "Any" | "All" | "First" | "Last" | "Single" | "Contains" | "Min" | "Max" | "Sum"
                | "Average" | "Aggregate",
                _,
            ) => {
                return Err(wrong_arguments(method));
            }
            _ => return Ok(None),
        }))
    }

    fn all(&self) -> Result<Items<'a>> {
        self.session.items_of(self.source, 0)
    }

    /// Those that the argument holds for, or all.
    fn matching(&self, skips_failures: bool) -> Result<Items<'a>> {
        let (session, predicate) = (self.session, self.arguments.first());
        Ok(filtered(self.all()?, move |it| match (&it.object, predicate) {
            (Object::Failure(_), _) if skips_failures => Ok(false),
            (_, Some(predicate)) => lenient(session.holds(predicate, it), skips_failures),
            _ => Ok(true),
        }))
    }
}

fn lenient(holds: Result<bool>, is_lenient: bool) -> Result<bool> {
    match holds {
        Err(Error::Message(_)) if is_lenient => Ok(false),
        holds => holds,
    }
}
