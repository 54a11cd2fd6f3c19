//! The symbols whose names fit a pattern, for `x`, `bm` and completion.

use std::{
    collections::{BTreeSet, HashSet},
    rc::Rc,
};

use wdbg_symbols::{Entry, EntryKind, Filter, Part};

use super::{LoadedModule, ModuleSet, flag};
use crate::{error::Result, wildcard::Pattern};

pub struct Match<'a> {
    pub module: &'a LoadedModule,
    /// Its `symbol.name` is without the module's, and `kind.is_code()` tells code from data.
    pub entry: Entry,
    /// What its `symbol.start` counts from: the module, or a thread's block of variables.
    base: u64,
}

impl Match<'_> {
    /// `module!symbol`.
    pub fn name(&self) -> String {
        format!("{}!{}", self.module.name, self.entry.symbol.name)
    }

    pub fn address(&self) -> u64 {
        self.base.wrapping_add(self.entry.symbol.start.into())
    }
}

/// A wildcard pattern in which leading underscores stand for any number of them, and `__` for `::`.
pub struct NamePattern {
    pattern: Pattern,
    /// The runs of plain text. They rule out most names far sooner than the pattern can.
    pieces: Vec<String>,
    /// The same in lower case.
    folded_pieces: Vec<String>,
    has_double_underscore: bool,
}

impl NamePattern {
    pub fn new(text: &str) -> Self {
        let bare = text.trim_start_matches('_');
        let pattern = Pattern::new(&if bare.len() < text.len() { format!("_#{bare}") } else { bare.into() });
        let is_simple = bare.is_ascii() && !bare.contains(['[', '#', '+', '\\']);
        let pieces = Vec::from_iter(bare.split(['*', '?']).filter(|_| is_simple).map(str::to_owned));
        let folded_pieces = pieces.iter().map(|piece| piece.to_ascii_lowercase()).collect();
        NamePattern { pattern, pieces, folded_pieces, has_double_underscore: bare.contains("__") }
    }

    pub fn is_one_name(&self) -> bool {
        self.pieces.len() == 1
    }

    fn matches(&self, name: &str, ignores_case: bool) -> bool {
        let holds = |name: &str, pieces: &[String]| pieces.iter().all(|piece| name.contains(piece));
        let fits = |name: &str| {
            holds(&name.to_ascii_lowercase(), &self.folded_pieces)
                && (ignores_case || holds(name, &self.pieces))
                && self.pattern.matches(name)
        };
        fits(name) || self.has_double_underscore && fits(&name.replace("::", "__"))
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
        if let Some(kernel) = self.kernel_called(pattern).filter(|_| pattern.eq_ignore_ascii_case("nt")) {
            return vec![kernel];
        }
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
        let (host, options) = (&self.shared.host, &self.shared.images.finder.options);
        let Some(file) = self.symbols() else { return Ok(host.check_cancelled()?) };
        let filter = Filter {
            is_wanted: &|name| pattern.matches(name, options.has(flag::CASE_INSENSITIVE)),
            is_cancelled: &|| host.is_cancelled(),
            is_decorated: !options.has(flag::UNDNAME),
        };
        let parts = Part::ALL.into_iter().filter(|part| match part {
            Part::Variables | Part::Functions => !options.has(flag::PUBLICS_ONLY),
            Part::Publics => !options.has(flag::NO_PUBLICS),
            Part::Inlines => options.shows_inlines.get(),
        });
        let mut described = HashSet::new();
        for entry in parts.flat_map(|part| file.symbols.list(part, filter)) {
            match entry.kind {
                EntryKind::Variable(_) | EntryKind::Function(_) => drop(described.insert(entry.symbol.start)),
                EntryKind::PublicCode | EntryKind::PublicData if described.contains(&entry.symbol.start) => {
                    continue;
                }
                _ => {}
            }
            found(Match { module: self, entry, base: self.info.base })?;
        }
        Ok(host.check_cancelled()?)
    }

    /// The thread-local variables that fit, as they lie in one thread's block.
    pub fn thread_local_matches(&self, pattern: &NamePattern, block: u64) -> Vec<Match<'_>> {
        let options = &self.shared.images.finder.options;
        let filter = Filter {
            is_wanted: &|name| pattern.matches(name, options.has(flag::CASE_INSENSITIVE)),
            is_cancelled: &|| self.shared.host.is_cancelled(),
            is_decorated: false,
        };
        let file = self.symbols().filter(|_| !options.has(flag::PUBLICS_ONLY));
        let entries = file.into_iter().flat_map(|file| file.symbols.thread_locals(filter));
        entries.map(|entry| Match { module: self, entry, base: block }).collect()
    }

    /// What starts exactly at an address.
    pub fn matches_at(&self, address: u64) -> Result<Vec<Match<'_>>> {
        let host = &self.shared.host;
        let entries = self.symbols().map(|it| it.symbols.list_at(self.rva(address), &|| host.is_cancelled()));
        host.check_cancelled()?;
        Ok(entries
            .into_iter()
            .flatten()
            .map(|entry| Match { module: self, entry, base: self.info.base })
            .collect())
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
            is_decorated: false,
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
