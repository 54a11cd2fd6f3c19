//! The items of a collection, read one at a time. Its size and its links may be anything.

use std::{collections::HashSet, iter, rc::Rc};

use super::{
    schema::{Collection, Formula, Shape, Step, Yield},
    scope::Scope,
    shown::skipping,
};
use crate::{
    Session,
    error::{Error, Result},
    objects::{Child, Format, Items, Label, Model, Object, listed},
    values::Value,
};

const RANK_LIMIT: i128 = 32;
/// So many items in a row that the dump lacks end a collection that is not an array.
const HOLE_LIMIT: u32 = 16;

pub struct Listed {
    pub scope: Scope,
    pub collection: Rc<Collection>,
    pub format: Format,
}

/// Gives the item with an index, which rises by one each time, or `None` at the end.
pub type Walk<'a> = Box<dyn FnMut(u64) -> Result<Option<Child>> + 'a>;

/// An array's first index and its length, in one direction.
type Dimension = (i128, u64);

impl Collection {
    pub fn is_sequence(&self) -> bool {
        match &self.shape {
            Shape::Array { rank, lower_bound, .. } => rank.is_none() && lower_bound.is_none(),
            Shape::Custom(it) => {
                !it.steps.iter().any(|it| matches!(it, Step::Yield(Yield { name: Some(_), .. })))
            }
            _ => self.values.iter().all(|it| it.inner.name.is_none()),
        }
    }
}

impl Model for Listed {
    fn items<'a>(self: Rc<Self>, session: &'a Session, skipped: u64) -> Option<Items<'a>> {
        Some(
            session
                .metered(|| self.items_after(session, skipped))
                .unwrap_or_else(|error| listed(Err(error), 0)),
        )
    }

    /// Links must be followed, since only they can show that the size is wrong.
    fn count(&self, session: &Session) -> Option<u64> {
        let is_direct = matches!(self.collection.shape, Shape::Array { rank: None, .. } | Shape::Indexed);
        is_direct.then(|| self.size(session, &self.scope.at_index(0)).ok()?)?
    }
}

impl Listed {
    fn items_after<'a>(self: Rc<Self>, session: &'a Session, skipped: u64) -> Result<Items<'a>> {
        let (this, size) = (self.clone(), |scope| self.size(session, scope));
        let (size, mut index, mut walk): (_, _, Walk) = match &self.collection.shape {
            Shape::Array { rank, lower_bound, is_backward } => {
                let dimensions = self.dimensions(session, rank.as_ref(), lower_bound.as_ref())?;
                let size = dimensions.iter().fold(1u64, |all, it| all.saturating_mul(it.1));
                (Some(size), skipped, this.array(session, dimensions, *is_backward))
            }
            Shape::Indexed => {
                let item = move |index| {
                    let item = this.value(session, &this.scope.at_index(index), Label::Key(index))?;
                    Ok(Some(item.ok_or(format!("No ValueNode applies to item {index}"))?))
                };
                (size(&self.scope)?.or(Some(0)), skipped, Box::new(item))
            }
            Shape::Linked { head, next } => {
                let size = size(&self.scope)?;
                (size, 0, this.chain(session, head.clone(), next.clone(), size.is_none()))
            }
            Shape::Tree { head, left, right } => {
                (size(&self.scope)?, 0, this.tree(session, [head, left, right].map(Rc::clone)))
            }
            Shape::Custom(program) => {
                let scope = program.start(session, &self.scope)?;
                let size = self.size(session, &scope)?;
                let done = program.skip(session, &scope, skipped.min(size.unwrap_or(u64::MAX)))?;
                (size, done, program.walk(session, scope, self.format.clone(), size.is_some()))
            }
        };
        let (mut has_ended, mut holes) = (false, 0);
        let mut next = move || {
            if size.is_some_and(|size| index >= size) {
                return Ok(None);
            }
            let item = walk(index)?;
            if let (None, Some(size)) = (&item, size) {
                return Err(corrupt(format!("it ends after {index} of its {size} items")));
            }
            holes =
                if item.as_ref().is_some_and(|it| is_missing(session, &it.object)) { holes + 1 } else { 0 };
            if holes > HOLE_LIMIT {
                return Err(format!(
                    "The items from {index} on are left out, after {HOLE_LIMIT} that cannot be read"
                )
                .into());
            }
            index += 1;
            Ok(item)
        };
        let items = iter::from_fn(move || {
            let item = (!has_ended).then(|| session.metered(&mut next).transpose())?;
            has_ended = !matches!(item, Some(Ok(_)));
            item
        });
        Ok(Box::new(skipping(items, skipped.saturating_sub(index))))
    }

    fn size(&self, session: &Session, scope: &Scope) -> Result<Option<u64>> {
        let Some(formula) = scope.first(session, &self.collection.sizes)? else { return Ok(None) };
        let size = scope.integer(session, formula)?;
        // A negative difference that was cast to `size_t` is no better.
        Ok(Some(
            i64::try_from(size)
                .ok()
                .and_then(|it| it.try_into().ok())
                .ok_or_else(|| corrupt(format!("its size is {}", size as i64)))?,
        ))
    }

    fn value(&self, session: &Session, scope: &Scope, label: Label) -> Result<Option<Child>> {
        scope
            .first(session, &self.collection.values)?
            .map(|it| it.child(session, scope, label, &self.format))
            .transpose()
    }

    fn dimensions(
        &self,
        session: &Session,
        rank: Option<&Formula>,
        lower_bound: Option<&Formula>,
    ) -> Result<Vec<Dimension>> {
        let rank = rank.map_or(Ok(1), |it| self.scope.integer(session, it))?;
        if !(1..=RANK_LIMIT).contains(&rank) {
            return Err(corrupt(format!("it has {rank} dimensions")));
        }
        let dimension = |scope: Scope| {
            let first = lower_bound.map_or(Ok(0), |it| scope.integer(session, it))?;
            Ok((first, self.size(session, &scope)?.unwrap_or(0)))
        };
        (0..rank as u64).map(|index| dimension(self.scope.at_index(index))).collect()
    }

    fn array(self: Rc<Self>, session: &Session, dimensions: Vec<Dimension>, is_backward: bool) -> Walk<'_> {
        let mut start = None;
        Box::new(move |index| {
            let (first, format): &(Value, Format) = match &mut start {
                Some(start) => start,
                None => {
                    let pointer = self.scope.first(session, &self.collection.values)?;
                    let pointer = &pointer.ok_or("No ValuePointer applies")?.formula;
                    let format =
                        Format { count: None, ..self.scope.child(session, Label::None, pointer)?.format };
                    start.insert((self.scope.target(session, pointer)?, format))
                }
            };
            session.spend()?;
            let item = first.part(index.wrapping_mul(first.ty.size()), first.ty.clone());
            let (address, object) = (item.address().unwrap_or(0), item.into());
            if first.ty.size() == 0 {
                return Err("The size of an item is not known".into());
            } else if is_missing(session, &object) {
                return Err(format!("Item {index} cannot be read at {address:#x}: the container is corrupt, or not in the dump").into());
            }
            Ok(Some(Child { label: place(index, &dimensions, is_backward), object, format: format.clone() }))
        })
    }

    /// A list that has no size may be a ring.
    fn chain(self: Rc<Self>, session: &Session, head: Formula, next: Formula, may_be_ring: bool) -> Walk<'_> {
        let (mut last, mut first, mut seen) = (None::<Scope>, None, HashSet::new());
        Box::new(move |index| {
            loop {
                let node = last
                    .as_ref()
                    .map_or_else(|| self.scope.node(session, &head), |it| it.node(session, &next))?;
                let Some(node) = node.filter(|it| !may_be_ring || it.this.address() != first) else {
                    return Ok(None);
                };
                first = first.or(node.this.address());
                visit(session, &node, &mut seen)?;
                if let item @ Some(_) = self.value(session, last.insert(node), Label::Key(index))? {
                    return Ok(item);
                }
            }
        })
    }

    /// A node that no `ValueNode` applies to is a leaf's stand-in.
    fn tree(self: Rc<Self>, session: &Session, [head, left, right]: [Formula; 3]) -> Walk<'_> {
        let (mut last, mut above, mut seen) = (None::<Scope>, Vec::new(), HashSet::new());
        Box::new(move |index| {
            let mut next = last
                .as_ref()
                .map_or_else(|| self.scope.node(session, &head), |it| it.node(session, &right))?;
            while let Some(node) = next {
                require_readable(session, &node)?;
                if node.first(session, &self.collection.values)?.is_none() {
                    break;
                }
                visit(session, &node, &mut seen)?;
                next = node.node(session, &left)?;
                above.push(node);
            }
            above.pop().map_or(Ok(None), |node| self.value(session, last.insert(node), Label::Key(index)))
        })
    }
}

impl Yield {
    pub fn child(&self, session: &Session, scope: &Scope, label: Label, format: &Format) -> Result<Child> {
        let name = self.name.as_ref().map(|it| scope.text(session, it, format)).transpose()?;
        scope.child(session, name.map_or(label, |it| Label::Name(it.into())), &self.formula)
    }
}

pub fn corrupt(what: String) -> Error {
    format!("The container is corrupt: {what}").into()
}

fn visit(session: &Session, node: &Scope, seen: &mut HashSet<u64>) -> Result {
    require_readable(session, node)?;
    let address = node.this.address().unwrap_or(0);
    if seen.insert(address) {
        Ok(())
    } else {
        Err(corrupt(format!("it has a cycle, at the node {address:#x}")))
    }
}

fn require_readable(session: &Session, node: &Scope) -> Result {
    if !is_missing(session, &node.this.clone().into()) {
        return Ok(());
    }
    let address = node.this.address().unwrap_or(0);
    Err(format!("The node {address:#x} cannot be read: the container is corrupt, or not in the dump").into())
}

fn is_missing(session: &Session, object: &Object) -> bool {
    object
        .value()
        .is_some_and(|it| it.address().is_some() && it.bytes_up_to(session.readable(), 1).is_empty())
}

/// The indices of the item that is so far into an array's memory.
fn place(mut index: u64, dimensions: &[Dimension], is_backward: bool) -> Label {
    let mut take = |&(first, length): &Dimension| {
        let own = index % length.max(1);
        index /= length.max(1);
        first + i128::from(own)
    };
    let mut indices: Vec<_> = if is_backward {
        dimensions.iter().map(take).collect()
    } else {
        dimensions.iter().rev().map(&mut take).collect()
    };
    if !is_backward {
        indices.reverse();
    }
    match indices[..] {
        [only] if only >= 0 => Label::Index(only as u64),
        _ => Label::Name(
            format!("[{}]", Vec::from_iter(indices.iter().map(i128::to_string)).join(", ")).into(),
        ),
    }
}
