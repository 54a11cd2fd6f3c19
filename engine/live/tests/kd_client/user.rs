//! Whoever waits for a connection.

use std::cell::RefCell;
use std::io;

use wdbg_model::{Host, HostFile};

#[derive(Default)]
pub struct User {
    pub shown: RefCell<Vec<String>>,
    /// How many messages of progress are put up with.
    pub patience: Option<usize>,
}

impl Host for User {
    fn open(&self, _: &str) -> io::Result<HostFile> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn is_cancelled(&self) -> bool {
        self.shown.borrow().len() >= self.patience.unwrap_or(120)
    }

    fn progress(&self, message: &str) {
        self.shown.borrow_mut().push(message.into());
    }
}
