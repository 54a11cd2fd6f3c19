//! The data model: what `dx`, NatVis and the debug views compute with and show. It holds the target's typed values,
//! and objects that exist only in the debugger.

mod debugger;
mod folds;
mod format;
mod identity;
mod methods;
mod native;
mod queries;
mod recording;
mod view;

use std::{cell::RefCell, collections::BTreeMap, ops::Range, rc::Rc};

pub use debugger::register_groups;
pub use format::{Format, Specifier};
pub use native::type_name;
pub use recording::Wish;
pub use view::View;

use crate::{
    Session,
    error::{Error, Result},
    values::{Number, Primitive, Unreadable, Value},
};

#[derive(Clone)]
pub enum Object {
    Native(Value),
    /// A literal or a result. Its type is not shown.
    Number(Value),
    Text(Rc<str>),
    Model(Rc<dyn Model>),
    /// A child that could not be had. Its siblings may still be.
    Failure(Rc<str>),
}

/// An error ends the items.
pub type Items<'a> = Box<dyn Iterator<Item = Result<Child>> + 'a>;

/// A collection, and for each of its keys the arguments of `OrderBy` and whether it descends.
pub type Order<'a> = (&'a Object, Vec<(Vec<Object>, bool)>);

pub trait Model {
    /// What is shown on its own line.
    fn summary(&self, _session: &Session) -> Result<Option<String>> {
        Ok(None)
    }

    fn properties(&self, _session: &Session) -> Result<Vec<Child>> {
        Ok(Vec::new())
    }

    /// Those after the first `skipped`, read as they are taken. `None` unless it is a collection.
    fn items<'a>(self: Rc<Self>, _session: &'a Session, _skipped: u64) -> Option<Items<'a>> {
        None
    }

    /// Whether its items are numbered from zero in order, so that one can be skipped to.
    fn is_sequence(&self) -> bool {
        false
    }

    /// How many items it has, if that is known without going through them.
    fn count(&self, _session: &Session) -> Option<u64> {
        None
    }

    fn call(&self, _session: &Session, _arguments: &[Object]) -> Result<Object> {
        Err("Object is not callable".into())
    }

    /// The result of a method of its own, if it has one of that name.
    fn method(&self, _session: &Session, _name: &str, _arguments: &[Object]) -> Option<Result<Object>> {
        None
    }

    /// If it is sorted, how, so that `ThenBy` can add to that.
    fn order(&self) -> Option<Order<'_>> {
        None
    }

    /// The moment of a recording that it stands for.
    fn position(&self) -> Option<wdbg_model::Position> {
        None
    }

    /// How many queries, functions and objects of the user's it holds within each other.
    fn depth(&self) -> usize {
        0
    }
}

#[derive(Clone)]
pub struct Child {
    pub label: Label,
    pub object: Object,
    pub format: Format,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Label {
    /// That of a pointer's only child.
    None,
    Name(Rc<str>),
    Field {
        name: Rc<str>,
        offset: u64,
        bits: Option<Range<u8>>,
    },
    /// Shown in decimal.
    Index(u64),
    /// Shown in hexadecimal.
    Key(u64),
    /// Shown in hexadecimal. It is only a place in a list, so a query numbers its own afresh.
    Position(u64),
}

/// What `dx @$name = ...` has set.
pub type UserVariables = RefCell<BTreeMap<String, Object>>;

impl Session {
    pub(crate) fn set_user_variable(&self, name: &str, value: Object) -> Result {
        const LIMIT: usize = 10_000;
        let mut variables = self.user_variables.borrow_mut();
        if variables.len() == LIMIT && !variables.contains_key(name) {
            return Err(format!("There are {LIMIT} variables already").into());
        }
        variables.insert(name.into(), value);
        Ok(())
    }
}

/// An object whose children are worked out when they are asked for.
#[derive(Default)]
pub struct Bag {
    pub summary: Option<String>,
    properties: Option<Box<ChildSource>>,
    items: Option<Box<ChildSource>>,
    depth: usize,
}

type ChildSource = dyn Fn(&Session) -> Result<Vec<Child>>;

impl Bag {
    pub fn of(properties: impl Fn(&Session) -> Result<Vec<Child>> + 'static) -> Self {
        Bag::default().with(properties)
    }

    pub fn with(self, properties: impl Fn(&Session) -> Result<Vec<Child>> + 'static) -> Self {
        Bag { properties: Some(Box::new(properties)), ..self }
    }

    pub fn list(items: impl Fn(&Session) -> Result<Vec<Child>> + 'static) -> Self {
        Bag { items: Some(Box::new(items)), ..Bag::default() }
    }

    /// `depth` is that of [`depth_around`].
    pub fn at_depth(self, depth: usize) -> Self {
        Bag { depth, ..self }
    }

    pub fn called(self, summary: impl Into<String>) -> Self {
        Bag { summary: Some(summary.into()), ..self }
    }
}

impl Model for Bag {
    fn summary(&self, _: &Session) -> Result<Option<String>> {
        Ok(self.summary.clone())
    }

    fn properties(&self, session: &Session) -> Result<Vec<Child>> {
        self.properties.as_ref().map_or(Ok(Vec::new()), |properties| properties(session))
    }

    fn items<'a>(self: Rc<Self>, session: &'a Session, skipped: u64) -> Option<Items<'a>> {
        Some(listed(self.items.as_ref()?(session), skipped))
    }

    fn depth(&self) -> usize {
        self.depth
    }
}

/// The depth of something that holds these. It is bounded because they are dropped by recursion.
pub fn depth_around<'a>(held: impl IntoIterator<Item = &'a Object>) -> Result<usize> {
    const LIMIT: usize = 100;
    let depth = |object: &Object| if let Object::Model(model) = object { model.depth() + 1 } else { 0 };
    let deepest = held.into_iter().map(depth).max().unwrap_or(0);
    if deepest > LIMIT {
        return Err(format!("Objects and functions hold each other more than {LIMIT} deep").into());
    }
    Ok(deepest)
}

/// Items that are all at hand.
pub fn listed<'a>(children: Result<Vec<Child>>, skipped: u64) -> Items<'a> {
    match children {
        Ok(children) => Box::new(children.into_iter().skip(skipped.try_into().unwrap_or(usize::MAX)).map(Ok)),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

impl Child {
    pub fn new(label: Label, object: impl Into<Object>) -> Self {
        Child { label, object: object.into(), format: Format::default() }
    }

    pub fn named(name: &str, object: impl Into<Object>) -> Self {
        Child::new(Label::Name(name.into()), object)
    }
}

impl Label {
    /// WinDbg's name for the child that is its parent without a visualizer.
    pub const RAW_VIEW: &str = "[<Raw View>]";

    pub fn is_raw_view(&self) -> bool {
        self.name() == Some(Self::RAW_VIEW)
    }

    pub fn name(&self) -> Option<&str> {
        if let Label::Name(name) | Label::Field { name, .. } = self { Some(name) } else { None }
    }

    pub fn number(&self) -> Option<u64> {
        if let Label::Index(number) | Label::Key(number) | Label::Position(number) = self {
            Some(*number)
        } else {
            None
        }
    }

    /// Its name, if that is a plain word. A PDB or a NatVis file gave it, so nothing else may go into an expression.
    pub fn word(&self) -> Option<&str> {
        let is_word = |name: &&str| {
            name.starts_with(|c: char| !c.is_numeric())
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        self.name().map(|name| name.trim_matches(['[', ']'])).filter(is_word)
    }

    /// An expression for the child with this label.
    pub fn path_from(&self, parent: &str) -> Option<String> {
        if self.is_raw_view() {
            return Some(parent.into());
        }
        let is_simple = parent.chars().all(|c| c.is_alphanumeric() || "_$@!:.[]".contains(c));
        let parent = if is_simple { parent.to_owned() } else { format!("({parent})") };
        match self.number() {
            Some(number) => Some(format!("{parent}[{number}]")),
            None if *self == Label::None => Some(format!("*{parent}")),
            None => self.word().map(|word| format!("{parent}.{word}")),
        }
    }

    /// Without a field's offset.
    pub fn text(&self, format: &Format) -> String {
        match (self, format.radix) {
            (Label::Index(number), Some(16))
            | (Label::Key(number) | Label::Position(number), None | Some(16)) => {
                format!("[{number:#x}]")
            }
            (Label::Index(number) | Label::Key(number) | Label::Position(number), _) => format!("[{number}]"),
            _ => self.name().unwrap_or_default().into(),
        }
    }
}

impl Object {
    pub fn signed(value: i64) -> Self {
        Object::Number(Value::new(Primitive::INT64, Number::Integer(value.into())))
    }

    /// Its value, if it has a C++ type.
    pub fn value(&self) -> Option<&Value> {
        if let Object::Native(value) | Object::Number(value) = self { Some(value) } else { None }
    }

    pub fn position(&self) -> Option<wdbg_model::Position> {
        if let Object::Model(model) = self { model.position() } else { None }
    }

    /// Keeps a failure as a child, so that it ends nothing else.
    pub fn or_failure(result: Result<Object>) -> Result<Object> {
        match result {
            Err(Error::Message(message)) => Ok(Object::Failure(message.into())),
            result => result,
        }
    }
}

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Object::Native(value)
    }
}

impl From<u64> for Object {
    fn from(value: u64) -> Self {
        Object::Number(Value::unsigned(value))
    }
}

impl From<bool> for Object {
    fn from(holds: bool) -> Self {
        Object::Number(Value::new(Primitive::BOOL, u64::from(holds).into()))
    }
}

impl From<&str> for Object {
    fn from(text: &str) -> Self {
        Object::Text(text.into())
    }
}

impl From<Bag> for Object {
    fn from(bag: Bag) -> Self {
        Object::Model(Rc::new(bag))
    }
}

impl From<Unreadable> for Error {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable {
            Unreadable::Memory(address) => format!("Unable to read memory at Address {address:#x}").into(),
            Unreadable::Unavailable => "<value unavailable>".into(),
        }
    }
}
