//! Runs searches for modules' files, and tells the user what went wrong in them.

use std::cell::RefCell;

use wdbg_model::{Module, Notices, file_name};
use wdbg_symstore::{Attempt, Mode, Outcome, Search, Store, Wanted};

use super::options::{SymbolOptions, flag};

pub struct Finder {
    pub store: RefCell<Store>,
    pub notices: Notices,
    pub options: SymbolOptions,
}

impl Finder {
    /// A search for each file that has a name to search for.
    pub fn find(&self, wanted: impl Iterator<Item = Option<Wanted>>, mode: Mode) -> Vec<Option<Search>> {
        let mode =
            Mode { accepts_mismatch: mode.accepts_mismatch || self.options.has(flag::LOAD_ANYTHING), ..mode };
        let wanted: Vec<_> = wanted.collect();
        let mut searches =
            self.store.borrow().find(wanted.iter().flatten().cloned().collect(), mode).into_iter();
        wanted.iter().map(|wanted| wanted.as_ref().and_then(|_| searches.next())).collect()
    }

    /// `searches` are for one purpose. If none found a file, tells why each candidate was refused.
    pub fn explain(&self, module: &Module, searches: &[Search]) {
        let is_found =
            searches.iter().any(|search| search.found.as_ref().is_some_and(|it| !it.is_mismatched));
        let is_taken =
            |path: &String| searches.iter().filter_map(|it| it.found.as_ref()).any(|it| it.path == *path);
        for Attempt { place, outcome } in searches.iter().flat_map(|search| &search.attempts) {
            match outcome {
                _ if self.options.has(flag::DEBUG) => {
                    self.notices.trace(format!("SYMSRV:  {place} - {outcome}"))
                }
                Outcome::Refused(reason) if !is_found && !is_taken(place) => self
                    .notices
                    .add(format!("{place} is not used for {}: {reason}.", file_name(&module.path))),
                Outcome::Failed(cause) => self.notices.add(format!("Symbol trouble with {place}: {cause}.")),
                _ => {}
            }
        }
    }
}
