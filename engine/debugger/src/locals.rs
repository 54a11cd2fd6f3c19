//! A frame's parameters and local variables.

use std::rc::Rc;

use crate::{Session, error::Result, stack::StackFrame, values::Value};

#[derive(Clone)]
pub struct Local {
    pub name: Rc<str>,
    pub is_parameter: bool,
    pub value: Value,
}

impl Session {
    /// Of two with one name, that of the inner scope comes first.
    pub(crate) fn locals(&self, _frame: &StackFrame) -> Vec<Local> {
        Vec::new()
    }

    /// None if the thread has no stack to walk.
    pub(crate) fn current_locals(&self) -> Result<Vec<Local>> {
        let frame = self.current_frame().ok().flatten();
        self.host.check_cancelled()?;
        Ok(frame.map(|frame| self.locals(&frame)).unwrap_or_default())
    }
}
