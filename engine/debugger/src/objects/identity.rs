use std::{cmp::Ordering, rc::Rc};

use super::{Format, Label, Object};
use crate::{
    Session,
    error::Result,
    values::{Class, Number},
};

/// What objects are told apart and ordered by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Integer(i128),
    Float(u64),
    Text(Rc<str>),
    Parts(Vec<Identity>),
}

impl Session {
    /// That of the item with this key. What is neither a whole number nor a string is known by its place.
    pub(super) fn key_label(&self, key: &Object) -> Result<Label> {
        let is_signed = key.value().is_some_and(|it| it.ty.class() == Some(Class::Signed));
        Ok(match self.identity(key)? {
            Identity::Integer(number @ ..0) => Label::Name(format!("[{number}]").into()),
            Identity::Integer(number) if is_signed => Label::Index(number as u64),
            Identity::Integer(number) => Label::Key(number as u64),
            Identity::Text(text) => Label::Name(format!("[\"{text}\"]").into()),
            _ => Label::Position(0),
        })
    }

    pub(crate) fn identity(&self, object: &Object) -> Result<Identity> {
        self.deeper(|| match object {
            Object::Text(text) => Ok(Identity::Text(text.clone())),
            _ if let Some(it) = object.position() => {
                Ok(Identity::Parts([it.sequence, it.steps].map(|part| Identity::Integer(part.into())).into()))
            }
            Object::Model(model) => match model.summary(self)? {
                Some(summary) => Ok(Identity::Text(summary.into())),
                None => model
                    .properties(self)?
                    .iter()
                    .map(|it| self.identity(&it.object))
                    .collect::<Result<_>>()
                    .map(Identity::Parts),
            },
            Object::Native(value) if value.ty.record().is_some() => {
                Ok(match self.view(object, &Format::default())?.text {
                    Some(text) => Identity::Text(text.trim_matches('"').into()),
                    None => Identity::Integer(value.address().unwrap_or(0).into()),
                })
            }
            _ => Ok(match self.number_of(object)? {
                Number::Integer(value) => Identity::Integer(value),
                Number::Float(value) if value.fract() == 0.0 => Identity::Integer(value as i128),
                Number::Float(value) => Identity::Float(value.to_bits()),
            }),
        })
    }
}

impl Identity {
    pub fn compare(&self, other: &Identity) -> Ordering {
        let number = |it: &Identity| match it {
            Identity::Integer(value) => Some(Number::Integer(*value)),
            Identity::Float(bits) => Some(Number::Float(f64::from_bits(*bits))),
            _ => None,
        };
        let rank = |it: &Identity| [number(it).is_some(), matches!(it, Identity::Text(_))].map(|is| !is);
        match (self, other, number(self).zip(number(other))) {
            (_, _, Some((a, b))) => a.compare(b).unwrap_or_else(|| a.float().total_cmp(&b.float())),
            (Identity::Text(a), Identity::Text(b), _) => a.cmp(b),
            (Identity::Parts(a), Identity::Parts(b), _) => a
                .iter()
                .zip(b)
                .map(|(a, b)| a.compare(b))
                .find(|it| it.is_ne())
                .unwrap_or(a.len().cmp(&b.len())),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}
