//! An object as an entry shows it.

use std::rc::Rc;

use super::{
    collection::Listed,
    schema::{Body, Formula, Guarded, Part, Piece, Shape},
    scope::Scope,
};
use crate::{
    Session,
    error::{Error, Result},
    objects::{Child, Format, Items, Label, Model, Object, listed},
    values::Value,
};

/// Of objects that are quoted in each other's lines.
const QUOTING_LIMIT: u32 = 16;

#[derive(Clone)]
pub struct Shown {
    pub scope: Scope,
    pub body: Rc<Body>,
    pub format: Format,
    /// The object itself, of which the scope may have only a base. A `Synthetic` has none.
    pub whole: Option<Value>,
}

impl Shown {
    pub fn sample_item(&self, session: &Session) -> Result<Option<Object>> {
        let scope = self.scope.at_index(0).dry();
        let sample = |part: &Guarded<Part>| {
            let Part::Collection(collection) = &part.inner else { return None };
            let formula = &collection.values.first()?.inner.formula;
            match collection.shape {
                Shape::Array { .. } => Some(scope.target(session, formula).map(Object::from)),
                Shape::Indexed => Some(scope.object(session, formula)),
                _ => None,
            }
        };
        let pointee =
            || Some(scope.target(session, &self.body.pointers.first()?.inner.formula).map(Object::from));
        self.body.expansion.iter().flatten().find_map(sample).or_else(pointee).transpose()
    }

    fn default_pointer(&self, session: &Session) -> Result<Option<&Formula>> {
        let pointer = self.scope.first(session, &self.body.pointers)?;
        Ok(pointer.filter(|it| it.is_default_expansion).map(|it| &it.formula))
    }

    /// The children of what an `ExpandedItem` names.
    fn expanded(&self, session: &Session, formula: &Formula) -> Result<Option<Rc<dyn Model>>> {
        let Child { object, mut format, .. } = self.scope.child(session, Label::None, formula)?;
        // The derived class of one of its own bases would be itself again.
        let place =
            |it: &Value| it.target(session.readable()).and_then(Result::ok).as_ref().unwrap_or(it).address();
        let own = self.scope.this.address().unwrap_or(0);
        let distance = object.value().and_then(place).and_then(|it| it.checked_sub(own));
        format.is_static |= distance.is_some_and(|it| it < self.scope.this.ty.size());
        Ok(session.view(&object, &format)?.contents)
    }

    /// What a part adds to its named children.
    fn named(&self, session: &Session, part: &Part) -> Result<Vec<Child>> {
        Ok(match part {
            Part::Item(name, formula) => {
                vec![self.scope.child(session, Label::Name(name.as_str().into()), formula)?]
            }
            Part::Synthetic(name, body) => {
                let synthetic = Shown { body: body.clone(), whole: None, ..self.clone() };
                vec![Child::named(name, Object::Model(Rc::new(synthetic)))]
            }
            Part::Expanded(formula) => self.expanded_properties(session, formula)?,
            Part::Collection(_) => Vec::new(),
        })
    }

    fn expanded_properties(&self, session: &Session, formula: &Formula) -> Result<Vec<Child>> {
        let mut children =
            self.expanded(session, formula)?.map_or(Ok(Vec::new()), |it| it.properties(session))?;
        children.retain(|it| !it.label.is_raw_view());
        Ok(children)
    }

    /// What its items come from, in order.
    fn collections(&self, session: &Session) -> Result<Vec<Rc<dyn Model>>> {
        let mut all: Vec<Rc<dyn Model>> = Vec::new();
        let Some(parts) = &self.body.expansion else {
            let pointee = self.default_pointer(session)?.map(|it| self.expanded(session, it)).transpose()?;
            return Ok(Vec::from_iter(pointee.flatten()));
        };
        for part in parts {
            match &part.inner {
                Part::Collection(collection) if self.scope.applies(session, part)? => {
                    let (scope, format) = (self.scope.clone(), self.format.clone());
                    all.push(Rc::new(Listed { scope, collection: collection.clone(), format }));
                }
                Part::Expanded(formula) if self.scope.applies(session, part)? => {
                    all.extend(self.expanded(session, formula)?)
                }
                _ => {}
            }
        }
        Ok(all)
    }

    fn items_after<'a>(&self, session: &'a Session, skipped: u64) -> Result<Option<Items<'a>>> {
        let mut all = self.collections(session)?;
        if all.len() == 1 {
            return Ok(all.remove(0).items(session, skipped));
        }
        let all = Vec::from_iter(all.into_iter().filter_map(|it| it.items(session, 0)));
        Ok((!all.is_empty()).then(|| Box::new(skipping(all.into_iter().flatten(), skipped)) as Items))
    }
}

impl Model for Shown {
    fn summary(&self, session: &Session) -> Result<Option<String>> {
        if session.visualizers.depth.get() >= QUOTING_LIMIT {
            return Ok(Some("...".into()));
        }
        let summary = session.metered(|| {
            let text = |template: &[Piece]| self.scope.text(session, template, &self.format);
            match self.scope.first(session, &self.body.displays)? {
                Some(template) => text(template).map(Some),
                None => {
                    self.default_pointer(session)?.map(|it| text(&[Piece::Formula(it.clone())])).transpose()
                }
            }
        });
        // An object whose line fails still has its raw view.
        if let Err(Error::Message(message)) = summary { Ok(Some(message)) } else { summary }
    }

    fn properties(&self, session: &Session) -> Result<Vec<Child>> {
        let raw = Format { is_raw: true, is_static: true, ..Format::default() };
        let whole = self.whole.clone().map(Object::from);
        let raw_view = whole.clone().filter(|_| !self.body.hides_raw_view);
        let mut children = Vec::from_iter(
            raw_view.map(|it| Child { format: raw.clone(), ..Child::named(Label::RAW_VIEW, it) }),
        );
        session.metered(|| {
            let Some(parts) = &self.body.expansion else {
                if let Some(pointer) = self.default_pointer(session)? {
                    children.extend(self.expanded_properties(session, pointer)?);
                    return Ok(children);
                }
                let members = whole.map(|it| session.view(&it, &raw)).transpose()?.and_then(|it| it.contents);
                return members.map_or(Ok(Vec::new()), |it| it.properties(session));
            };
            for part in parts.iter().filter(|it| !matches!(it.inner, Part::Collection(_))) {
                let applies = self.scope.applies(session, part);
                match (
                    applies.and_then(|it| if it { self.named(session, &part.inner) } else { Ok(Vec::new()) }),
                    &part.inner,
                ) {
                    (Err(Error::Message(message)), Part::Item(name, _) | Part::Synthetic(name, _)) => {
                        children.push(Child::named(name, Object::Failure(message.into())));
                    }
                    // Seeking the items meets the same failure, and shows it.
                    (Err(Error::Message(_)), _) => {}
                    (named, _) => children.extend(named?),
                }
            }
            Ok(children)
        })
    }

    fn items<'a>(self: Rc<Self>, session: &'a Session, skipped: u64) -> Option<Items<'a>> {
        session
            .metered(|| self.items_after(session, skipped))
            .unwrap_or_else(|error| Some(listed(Err(error), 0)))
    }

    fn is_sequence(&self) -> bool {
        let parts = self.body.expansion.iter().flatten();
        let mut sources = parts.filter(|it| matches!(it.inner, Part::Collection(_) | Part::Expanded(_)));
        let is_numbered =
            matches!(sources.next().map(|it| &it.inner), Some(Part::Collection(it)) if it.is_sequence());
        is_numbered && sources.next().is_none()
    }

    fn count(&self, session: &Session) -> Option<u64> {
        let count =
            || Ok(if let [only] = &self.collections(session)?[..] { only.count(session) } else { None });
        session.metered(count).ok()?
    }
}

/// Unlike `skip`, it lets a failure through.
pub fn skipping<T>(items: impl Iterator<Item = Result<T>>, count: u64) -> impl Iterator<Item = Result<T>> {
    items.zip(0..).filter(move |(item, index)| *index >= count || item.is_err()).map(|it| it.0)
}
