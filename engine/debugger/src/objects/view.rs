//! How any object is shown: a line of text, and children.

use std::rc::Rc;

use super::{Bag, Child, Format, Items, Label, Model, Object, listed, native};
use crate::{
    Session,
    error::{Error, Result},
    values::{Number, Type},
};

#[derive(Default)]
pub struct View {
    pub text: Option<String>,
    pub type_name: Option<String>,
    /// What its children come from, if it may have any.
    pub contents: Option<Rc<dyn Model>>,
    /// Where its bytes are, or what it points to.
    pub address: Option<u64>,
}

impl View {
    /// Its properties and then its items, after the first `skipped` items.
    pub fn children<'a>(&self, session: &'a Session, format: &Format, skipped: u64) -> Items<'a> {
        let properties = (skipped == 0).then(|| self.properties(session, format));
        Box::new(properties.into_iter().flatten().chain(self.items(session, format, skipped)))
    }

    pub fn properties<'a>(&self, session: &'a Session, format: &Format) -> Items<'a> {
        shown(session, format, self.contents.as_ref().map(|model| listed(model.properties(session), 0)))
    }

    pub fn items<'a>(&self, session: &'a Session, format: &Format, skipped: u64) -> Items<'a> {
        shown(session, format, self.contents.clone().and_then(|model| model.items(session, skipped)))
    }
}

/// Children in their parent's format. A failure is the last of them.
fn shown<'a>(session: &'a Session, format: &Format, children: Option<Items<'a>>) -> Items<'a> {
    let (format, mut has_failed) = (format.clone(), false);
    Box::new(children.into_iter().flatten().map_while(move |child| match child {
        _ if has_failed => None,
        Ok(child) => {
            let child = Child { format: child.format.within(&format), ..child };
            Some(session.host.check_cancelled().map(|()| child).map_err(Error::from))
        }
        Err(error) => {
            has_failed = true;
            Some(Object::or_failure(Err(error)).map(|failure| Child::new(Label::None, failure)))
        }
    }))
}

impl Session {
    /// Only a cancel fails this: any other trouble becomes its text.
    pub(crate) fn view(&self, object: &Object, format: &Format) -> Result<View> {
        let view = self.deeper(|| match object {
            Object::Native(value) => native::view(self, value, format),
            Object::Number(value) => {
                let text = native::scalar(value, value.number(self.readable())?, format, false);
                Ok(View { text: Some(text), ..View::default() })
            }
            Object::Text(text) | Object::Failure(text) => {
                Ok(View { text: Some(text.to_string()), ..View::default() })
            }
            Object::Model(model) => {
                Ok(View { text: model.summary(self)?, contents: Some(model.clone()), ..View::default() })
            }
        });
        match view {
            Err(Error::Message(message)) => {
                let type_name = if let Object::Native(value) = object {
                    Some(native::type_name(&value.ty))
                } else {
                    None
                };
                Ok(View { text: Some(message), type_name, ..View::default() })
            }
            view => view,
        }
    }

    /// What holds its properties and items.
    pub(crate) fn contents(&self, object: &Object) -> Result<Option<Rc<dyn Model>>> {
        Ok(match object {
            Object::Native(value) if matches!(value.ty, Type::Array(..)) => native::sequence(value, None),
            Object::Native(value) => native::contents(self, value, &Format::default())?,
            Object::Text(text) => {
                let length = text.encode_utf16().count() as u64;
                Some(Rc::new(Bag::of(move |_| Ok(vec![Child::named("Length", length)]))))
            }
            Object::Model(model) => Some(model.clone()),
            Object::Number(_) => None,
            Object::Failure(message) => return Err((&**message).into()),
        })
    }

    pub(crate) fn items_of(&self, object: &Object, skipped: u64) -> Result<Items<'_>> {
        let items = self
            .contents(object)?
            .and_then(|model| model.items(self, skipped))
            .ok_or("Object is not iterable")?;
        Ok(Box::new(items.map(|item| self.host.check_cancelled().map_err(Error::from).and(item))))
    }

    /// NatVis names an item `[size]`, and `.size` finds that too.
    pub(crate) fn property(&self, object: &Object, name: &str) -> Result<Option<Object>> {
        let properties =
            self.contents(object)?.map(|model| model.properties(self)).transpose()?.unwrap_or_default();
        let is_it = |child: &Child| child.label.name().is_some_and(|it| it.trim_matches(['[', ']']) == name);
        Ok(properties.into_iter().find(is_it).map(|child| child.object))
    }

    pub(crate) fn item(&self, object: &Object, key: &Object) -> Result<Object> {
        let model = self.contents(object)?.filter(|it| it.clone().items(self, 0).is_some());
        let model = model.ok_or("Object does not support indexing with []")?;
        let number = key.value().map(|_| self.number_of(key)).transpose()?.map(|it| it.integer() as u64);
        let (skipped, label) = (number.filter(|_| model.is_sequence()), self.key_label(key)?);
        for child in self.items_of(object, skipped.unwrap_or(0))? {
            let child = child?;
            let is_it = match key {
                _ if child.label.name().is_some_and(|name| label.name() == Some(name)) => true,
                // A module is found by its file's name.
                Object::Text(name) => self.view(&child.object, &child.format)?.text.is_some_and(|text| {
                    wdbg_model::file_name(&text).eq_ignore_ascii_case(name)
                        || wdbg_model::file_stem(&text).eq_ignore_ascii_case(name)
                }),
                _ => skipped.is_some() || child.label.number() == number,
            };
            if is_it {
                return Ok(child.object);
            }
        }
        Err("The collection has no such item".into())
    }

    pub(crate) fn number_of(&self, object: &Object) -> Result<Number> {
        match object {
            Object::Failure(message) => Err((&**message).into()),
            _ => {
                let value = object.value().filter(|it| it.ty.record().is_none() && it.ty != Type::Void);
                Ok(value.ok_or("The object is not a number")?.number(self.readable())?)
            }
        }
    }

    /// What it shows as, with no quotes or address.
    pub(crate) fn text_of(&self, object: &Object, format: &Format) -> Result<String> {
        let is_string = object.value().is_some_and(|it| native::string_unit(&it.ty, format).is_some());
        let format =
            Format { is_bare: format.is_bare || is_string, hides_address: is_string, ..format.clone() };
        let view = self.view(object, &format)?;
        Ok(view.text.or(view.type_name.map(|name| format!("[Type: {name}]"))).unwrap_or_default())
    }
}
