//! A frame's parameters and local variables.

mod placement;

use std::rc::Rc;

use wdbg_symbols::{Storage, Variable, VariableKind};

pub use self::placement::Placement;
use crate::{
    Session,
    error::Result,
    stack::StackFrame,
    values::{Place, Value},
};

#[derive(Clone)]
pub struct Local {
    pub name: Rc<str>,
    /// `this` is one.
    pub is_parameter: bool,
    pub value: Value,
    /// Where the value was found, if it was and in one place.
    pub storage: Option<Storage>,
}

impl Local {
    pub fn is_available(&self) -> bool {
        match &self.value.place {
            Place::Memory(_) => true,
            Place::Held(bytes) => bytes.iter().any(Option::is_some),
        }
    }
}

impl Session {
    /// Of two with one name, that of the inner scope comes first.
    pub(crate) fn locals(&self, frame: &StackFrame) -> Vec<Local> {
        let variables = self.variables_of(frame).unwrap_or_default();
        let placement = Placement::new(self, frame);
        let mut found = Vec::from_iter(variables.iter().map(|it| (it, placement.read(it))));
        // A global that is in no register now is in its own place, and must not be hidden.
        found.retain(|(variable, local)| variable.kind != VariableKind::Global || local.is_available());
        // MSVC drops the blocks of optimised code, so of namesakes in one scope the live one is the one meant.
        let mut last_seen = std::collections::HashMap::new();
        for index in 0..found.len() {
            let first =
                *last_seen.entry((found[index].0.depth, found[index].1.name.clone())).or_insert(index);
            if !found[first].1.is_available() && found[index].1.is_available() {
                found.swap(first, index);
            }
        }
        found.into_iter().map(|(_, local)| local).collect()
    }

    /// None if the thread has no stack to walk.
    pub(crate) fn current_locals(&self) -> Result<Vec<Local>> {
        let frame = self.current_frame().ok().flatten();
        self.host.check_cancelled()?;
        Ok(frame.map(|frame| self.locals(&frame)).unwrap_or_default())
    }

    /// `None` without private symbols for the frame's function.
    pub(crate) fn variables_of(&self, frame: &StackFrame) -> Option<Rc<[Variable]>> {
        self.variables_at(frame.physical.lookup_address(), frame.inline_depth)
    }

    pub(crate) fn variables_at(&self, address: u64, inline_depth: usize) -> Option<Rc<[Variable]>> {
        self.modules.query(address, |symbols, rva| symbols.variables_at(self.arch(), rva, inline_depth))
    }
}
