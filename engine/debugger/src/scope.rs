//! The thread, register context and frame that commands act on.

use std::ops::Range;

use wdbg_formats::windows::read_stack_bounds;
use wdbg_model::{Exception, ReadExt, Registers, Thread, Window};

use crate::{
    Session,
    error::{Error, Result},
};

/// How far to take a stack to reach when no thread owns it.
const UNOWNED_STACK_LIMIT: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Scope {
    pub thread: usize,
    /// Stands in for the thread's registers, after `.ecxr` or `.cxr`.
    pub context: Option<SetContext>,
    /// Counts inline frames too.
    pub frame: usize,
}

#[derive(Clone)]
pub struct SetContext {
    pub registers: Registers,
    pub is_exception: bool,
}

impl Scope {
    pub fn of_thread(thread: usize) -> Self {
        Scope { thread, ..Scope::default() }
    }

    pub fn set_context(&mut self, registers: Registers, is_exception: bool) {
        (self.context, self.frame) = (Some(SetContext { registers, is_exception }), 0);
    }
}

impl Session {
    pub(crate) fn thread(&self) -> Result<Thread> {
        Ok(self
            .target
            .threads()?
            .threads()
            .get(self.scope.thread)
            .ok_or("The dump's thread list is empty.")?
            .clone())
    }

    pub(crate) fn exception(&self) -> Result<Exception> {
        Ok(self.target.events()?.exception().ok_or("The dump's exception record is cut off.")?)
    }

    /// The index of the thread that raised the exception.
    pub(crate) fn event_thread(&self) -> Option<usize> {
        let id = self.exception().ok()?.thread_id;
        self.target.threads().ok()?.threads().iter().position(|thread| thread.id == id)
    }

    pub(crate) fn registers(&self) -> Result<Registers> {
        match &self.scope.context {
            Some(context) => Ok(context.registers.clone()),
            None => self.thread_registers(self.scope.thread),
        }
    }

    pub(crate) fn thread_registers(&self, thread: usize) -> Result<Registers> {
        match self.edited_registers.get(&thread) {
            Some(edited) => Ok(edited.clone()),
            None => Ok(self.target.threads()?.registers(thread)),
        }
    }

    /// The edit lasts as long as the session, or as the set context. The dump is not touched.
    pub(crate) fn set_registers(&mut self, registers: Registers) {
        match &mut self.scope.context {
            Some(context) => context.registers = registers,
            None => drop(self.edited_registers.insert(self.scope.thread, registers)),
        }
    }

    pub(crate) fn ip(&self) -> Result<u64> {
        self.registers()?.ip().ok_or_else(no_context)
    }

    /// Runs something in another scope, and then returns to this one.
    pub(crate) fn within<T>(&mut self, scope: Scope, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = run(self);
        self.scope = outer;
        result
    }

    /// The stack that a stack pointer is in. A set context may be another thread's, or a fiber's.
    pub(crate) fn stack_bounds(&self, sp: u64) -> Range<u64> {
        let Ok(memory) = self.memory() else { return sp..sp };
        let threads = self.target.threads().map(|threads| threads.threads()).unwrap_or_default();
        let bounds_of = |thread: &Thread| {
            let from_teb = || read_stack_bounds(self.arch(), &Window::new(memory, thread.teb, u64::MAX));
            let holds_sp = |bounds: &Range<u64>| bounds.contains(&sp);
            Some(thread.stack.clone()).filter(holds_sp).or_else(|| from_teb().filter(holds_sp))
        };
        let owned = threads.get(self.scope.thread).into_iter().chain(&*threads).find_map(bounds_of);
        owned.unwrap_or_else(|| {
            sp..sp.saturating_add(memory.bytes_up_to(sp, UNOWNED_STACK_LIMIT).len() as u64)
        })
    }
}

pub fn no_context() -> Error {
    "The instruction and stack pointers of this thread were not captured.".into()
}
