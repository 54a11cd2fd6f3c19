//! The symbols whose names fit a pattern, for `x`, `bm` and completion.

use std::{
    collections::{BTreeSet, HashSet},
    rc::Rc,
};

use wdbg_symbols::{Entry, EntryKind, Filter, Part};

use super::{LoadedModule, ModuleSet};
use crate::{error::Result, wildcard::Pattern};

pub struct Match<'a> {
    pub module: &'a LoadedModule,
    /// Its `symbol.name` is without the module's, and `kind.is_code()` tells code from data.
    pub entry: Entry,
}

impl Match<'_> {
    pub fn address(&self) -> u64 {
        self.module.address(self.entry.symbol.start)
    }
}

/// A wildcard pattern in which leading underscores stand for any number of them.
pub struct NamePattern {
    pattern: Pattern,
    /// In lower case. It rules out most names far sooner than the pattern can.
    required_text: String,
}

impl NamePattern {
    pub fn new(text: &str) -> Self {
        let bare = text.trim_start_matches('_');
        let pattern = Pattern::new(&if bare.len() < text.len() { format!("_#{bare}") } else { bare.into() });
        let pieces =
            bare.split(['*', '?']).filter(|_| bare.is_ascii() && !bare.contains(['[', '#', '+', '\\']));
        let required_text = pieces.max_by_key(|piece| piece.len()).unwrap_or_default().to_ascii_lowercase();
        NamePattern { pattern, required_text }
    }

    fn matches(&self, name: &str) -> bool {
        name.to_ascii_lowercase().contains(&self.required_text) && self.pattern.matches(name)
    }
}

impl ModuleSet {
    /// The symbols that fit `module!name`, in WinDbg's order. Both parts may have wildcards.
    pub fn matching(&self, module: &str, name: &str) -> Result<Vec<Match<'_>>> {
        let (pattern, mut matches) = (NamePattern::new(name), Vec::new());
        for module in self.with_names_like(module) {
            module.for_each_match(&pattern, |found| {
                matches.push(found);
                Ok(())
            })?;
        }
        Ok(matches)
    }

    /// By address.
    pub fn with_names_like(&self, pattern: &str) -> Vec<&LoadedModule> {
        let pattern = Pattern::new(pattern);
        let mut modules = Vec::from_iter(self.loaded.iter().filter(|it| pattern.matches(&it.name)));
        modules.sort_by_key(|module| module.info.base);
        modules
    }
}

impl LoadedModule {
    /// Hands over each match as it is found.
    pub fn for_each_match<'a>(
        &'a self,
        pattern: &NamePattern,
        mut found: impl FnMut(Match<'a>) -> Result,
    ) -> Result {
        let host = &self.shared.host;
        let filter =
            Filter { is_wanted: &|name| pattern.matches(name), is_cancelled: &|| host.is_cancelled() };
        let entries = |part| self.symbols().into_iter().flat_map(move |it| it.symbols.list(part, filter));
        let mut described = HashSet::new();
        for entry in Part::ALL.into_iter().flat_map(entries) {
            match entry.kind {
                EntryKind::Variable(_) | EntryKind::Function(_) => drop(described.insert(entry.symbol.start)),
                EntryKind::PublicCode | EntryKind::PublicData if described.contains(&entry.symbol.start) => {
                    continue;
                }
                _ => {}
            }
            found(Match { module: self, entry })?;
        }
        Ok(host.check_cancelled()?)
    }

    /// At most `limit` names that start with `prefix` in any letter case, sorted. Nothing is downloaded.
    pub fn names_starting_with(&self, prefix: &str, limit: usize) -> Vec<Rc<str>> {
        let finder = &self.shared.images.finder;
        let was_allowed = finder.store.borrow().may_download.replace(false);
        let symbols = self.symbols().map(|file| &file.symbols);
        finder.store.borrow().may_download.set(was_allowed);
        // A command will search again, and then tell what it finds.
        if self.state_if_sought().is_some_and(|state| state.is_unfinished()) {
            finder.notices.take();
        }
        let filter = Filter {
            is_wanted: &|name| name.get(..prefix.len()).is_some_and(|it| it.eq_ignore_ascii_case(prefix)),
            is_cancelled: &|| self.shared.host.is_cancelled(),
        };
        let parts = [Part::Functions, Part::Variables, Part::Publics].into_iter();
        let mut entries = parts.filter_map(|part| Some(symbols?.list(part, filter))).flatten();
        let mut names = BTreeSet::new();
        while names.len() < limit
            && let Some(entry) = entries.next()
        {
            names.insert(entry.symbol.name);
        }
        Vec::from_iter(names)
    }
}
