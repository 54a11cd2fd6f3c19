//! The source search, for views that show a file themselves.

use super::find::{Wanted, not_found};
use crate::{Session, error::Result};

impl Session {
    /// Where this machine has a file that was compiled into the module at an address. It asks the user nothing.
    pub(crate) fn source_at_hand(&self, path: &str, address: u64) -> Result<Option<String>> {
        if let Some(known) = self.source.found.borrow().get(path) {
            return Ok(known.clone());
        }
        let (wanted, out) = (Wanted::recorded(path, self.modules.at(address)), &mut self.output());
        out.flush();
        let found = self.find_source(out, &wanted.in_passing())?;
        // Why a file is missing is told when someone asks for it.
        self.modules.finder().notices.take();
        Ok(found.map(|file| file.path))
    }

    /// The text of such a file, for which it may ask to download.
    pub(crate) fn source_by_any_means(&mut self, path: &str, address: u64) -> Result<String> {
        self.source.forget_refusals();
        let found =
            self.find_source(&mut self.output(), &Wanted::recorded(path, self.modules.at(address)))?;
        Ok(found.ok_or_else(|| not_found(path))?.text)
    }
}
