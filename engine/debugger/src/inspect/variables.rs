//! A frame's variables and registers as a tree, which is opened a node at a time.

use std::{collections::HashMap, rc::Rc};

use wdbg_model::ReadExt;

use super::{FrameId, Result};
use crate::{
    Session, error,
    objects::{Bag, Child, Format, Label, Object, View, register_groups},
    output::printable,
};

/// How many items come before a node for the rest, when the caller names no count.
const ITEMS_AT_ONCE: u64 = 500;
/// A caller cannot ask for more at once.
const PAGE_LIMIT: u64 = 100_000;
/// In bytes: about what fits beside a name.
const PREVIEW_LENGTH: usize = 80;

/// Names something that has children. It is never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub u32);

/// What has been handed out. To ask for the same thing again gives the same handle.
#[derive(Default)]
pub struct Handles {
    nodes: HashMap<Handle, Node>,
    by_origin: HashMap<Origin, Handle>,
    last: u32,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Group(FrameId, GroupKind),
    Expression(FrameId, String),
    Property(Handle, u64),
    Item(Handle, u64),
    Rest(Handle),
}

#[derive(Clone)]
pub(super) struct Node {
    pub frame: FrameId,
    pub child: Child,
    pub path: Path,
    /// The items that nodes before this one have shown.
    pub skipped: u64,
}

#[derive(Clone)]
pub(super) enum Path {
    /// Its children are found by their bare names.
    Frame,
    Expression(Rc<str>),
    None,
}

pub struct Group {
    pub kind: GroupKind,
    pub handle: Handle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GroupKind {
    Locals,
    Registers,
}

/// Which children are wanted, and how.
#[derive(Clone, Copy)]
pub struct Page {
    pub has_properties: bool,
    pub has_items: bool,
    pub start: u64,
    pub count: Option<u64>,
    pub is_hexadecimal: bool,
}

#[derive(Default)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub type_name: Option<String>,
    /// What yields it in its frame.
    pub expression: Option<String>,
    /// Where its bytes are, or what it points to.
    pub address: Option<u64>,
    /// The address and the size of its own bytes, if they are in memory.
    pub storage: Option<(u64, u64)>,
    pub children: Option<Handle>,
    /// Only of a collection that knows its size.
    pub counts: Option<Counts>,
}

pub struct Counts {
    pub properties: u64,
    pub items: u64,
}

impl Handles {
    /// Earlier handles then fail, rather than name something else.
    pub fn clear(&mut self) {
        *self = Handles { last: self.last, ..Handles::default() };
    }

    fn add(&mut self, origin: Origin, node: Node) -> Handle {
        let handle = *self.by_origin.entry(origin).or_insert_with(|| {
            self.last += 1;
            Handle(self.last)
        });
        self.nodes.insert(handle, node);
        handle
    }
}

impl Session {
    pub fn groups(&mut self, handles: &mut Handles, frame: FrameId) -> Result<[Group; 2]> {
        let found = self.in_frame(frame, |it| it.current_frame())?.ok_or("The stack has no such frame.")?;
        let physical = found.physical.clone();
        let locals = Bag::of(move |session| {
            Ok(session.locals(&found).into_iter().map(|it| Child::named(&it.name, it.value)).collect())
        });
        // The general registers are shown at once, and the other groups below them.
        let registers = Bag::of(move |session| {
            let mut groups = register_groups(&physical.registers);
            let general = session.contents(&groups.remove(0).object)?.map(|it| it.properties(session));
            Ok([general.transpose()?.unwrap_or_default(), groups].concat())
        });
        let groups =
            [(GroupKind::Locals, locals, Path::Frame), (GroupKind::Registers, registers, Path::None)];
        Ok(groups.map(|(kind, bag, path)| {
            let node = Node { frame, child: Child::new(Label::None, bag), path, skipped: 0 };
            Group { kind, handle: handles.add(Origin::Group(frame, kind), node) }
        }))
    }

    pub fn variables(&mut self, handles: &mut Handles, parent: Handle, page: Page) -> Result<Vec<Variable>> {
        let node = handles.nodes.get(&parent).ok_or("This value is out of date.")?.clone();
        Ok(self.in_frame(node.frame, |it| it.children(handles, parent, &node, page))?)
    }

    fn children(
        &self,
        handles: &mut Handles,
        parent: Handle,
        node: &Node,
        page: Page,
    ) -> error::Result<Vec<Variable>> {
        let format = &in_radix(&node.child.format, page.is_hexadecimal);
        let view = self.view(&node.child.object, format)?;
        let Some(model) = &view.contents else { return Ok(Vec::new()) };
        let properties = if node.skipped == 0 { model.properties(self).map_or(0, |it| it.len()) } else { 0 };
        let properties = properties as u64;

        // Positions count the properties and then the items.
        let start = page.start.saturating_add(if page.has_properties { 0 } else { properties });
        let end = match page.count {
            Some(count) => start.saturating_add(count.min(PAGE_LIMIT)),
            None => start.max(properties).saturating_add(ITEMS_AT_ONCE),
        };
        let end = if page.has_items { end } else { end.min(properties) };
        let item_at = |position: u64| node.skipped.saturating_add(position.saturating_sub(properties));
        let passed = if item_at(start) == 0 { start as usize } else { 0 };
        // The radix of the request must not stay with the children's handles.
        let mut children = view.children(self, &node.child.format, item_at(start)).skip(passed);

        let mut variables = Vec::<Variable>::new();
        for (position, child) in (start..end).zip(children.by_ref()) {
            let child = child?;
            let origin =
                if position < properties { Origin::Property } else { Origin::Item }(parent, position);
            let is_hidden = |name| variables.iter().any(|it| it.name == name);
            let path = match &node.path {
                Path::Frame if child.label.name().is_some_and(is_hidden) => Path::None,
                _ if matches!(child.object, Object::Failure(_)) => Path::None,
                path => path.of_child(&child.label),
            };
            let child = Node { frame: node.frame, child, path, skipped: 0 };
            variables.push(self.describe(handles, origin, child, page.is_hexadecimal)?);
        }
        if page.has_items && page.count.is_none() && children.next().is_some() {
            let rest = handles.add(Origin::Rest(parent), Node { skipped: item_at(end), ..node.clone() });
            variables.push(Variable { name: "[More]".into(), children: Some(rest), ..Variable::default() });
        }
        Ok(variables)
    }

    pub(super) fn describe(
        &self,
        handles: &mut Handles,
        origin: Origin,
        node: Node,
        is_hexadecimal: bool,
    ) -> error::Result<Variable> {
        let format = &in_radix(&node.child.format, is_hexadecimal);
        let view = self.view(&node.child.object, format)?;
        let counts = view.contents.as_ref().and_then(|model| {
            let items = model.count(self)?;
            Some(Counts { items, properties: model.properties(self).ok()?.len() as u64 })
        });
        let is_readable = |&address: &u64| self.readable().bytes(address, 1).is_some();
        let target = view.address.filter(|_| view.contents.is_some()).filter(is_readable);
        let value = match &view.text {
            // An address alone says little of what it leads to.
            Some(text) if target.is_some_and(|it| *text == format!("{it:#x}")) => {
                format!("{text} {}", self.preview(&view, format)?)
            }
            Some(text) => text.clone(),
            None if node.child.object.value().is_some() => self.preview(&view, format)?,
            None => String::new(),
        };
        let name = match (&node.child.label, &node.child.object) {
            (Label::None, Object::Failure(_)) => "[Error]".into(),
            (Label::None, _) => "*".into(),
            (label, _) => label.text(format),
        };
        Ok(Variable {
            name: printable(name),
            value: printable(value),
            type_name: view.type_name.map(printable),
            expression: if let Path::Expression(text) = &node.path { Some(text.to_string()) } else { None },
            address: view.address,
            storage: node.child.object.value().and_then(|it| Some((it.address()?, it.ty.size()))),
            children: view.contents.map(|_| handles.add(origin, node)),
            counts,
        })
    }

    /// The first members of a structure or array that has no text of its own.
    fn preview(&self, view: &View, format: &Format) -> error::Result<String> {
        let mut parts = Vec::<String>::new();
        for child in view.children(self, format, 0) {
            if parts.iter().map(|part| part.len() + 2).sum::<usize>() > PREVIEW_LENGTH {
                parts.push("...".into());
                break;
            }
            let Child { label, object, format } = child?;
            let text = self.view(&object, &Format { hides_address: true, ..format })?.text;
            let name = label.name().map(|name| format!("{name}=")).unwrap_or_default();
            parts.push(name + text.as_deref().unwrap_or("{...}"));
        }
        Ok(format!("{{{}}}", parts.join(", ")))
    }
}

impl Path {
    fn of_child(&self, label: &Label) -> Path {
        let text = match self {
            Path::None => None,
            Path::Frame => label.word().map(String::from),
            Path::Expression(parent) => label.path_from(parent),
        };
        text.map_or(Path::None, |text| Path::Expression(text.into()))
    }
}

/// A specifier of the value's own comes first.
fn in_radix(format: &Format, is_hexadecimal: bool) -> Format {
    Format { radix: format.radix.or(is_hexadecimal.then_some(16)), ..format.clone() }
}
