//! The modules and threads that a target has. Nothing is sought for them.

use wdbg_model::{Module, Thread};

use crate::{Session, output::printable, panes::ModuleRow, wildcard::Pattern};

pub struct Image {
    pub row: ModuleRow,
    pub info: Module,
}

impl Session {
    /// By address. In a `filter`, only `*` and `?` are wildcards.
    pub fn images(&self, filter: &str) -> Vec<Image> {
        let pattern = simple_pattern(filter);
        let matching = self
            .modules
            .loaded
            .iter()
            .filter(|it| pattern.matches(&it.name) || pattern.matches(it.file_name()));
        let mut images =
            Vec::from_iter(matching.map(|it| Image { row: self.module_row(it), info: shown(&it.info) }));
        images.sort_by_key(|it| it.info.base);
        images
    }

    /// Reads the list again, and gives the modules that have come and those that have gone.
    pub fn refresh_modules(&mut self) -> super::Result<[Vec<Module>; 2]> {
        Ok(self.reread_modules()?)
    }

    pub fn unloaded_images(&self, filter: &str) -> Vec<Module> {
        let pattern = simple_pattern(filter);
        let is_match =
            |path| [wdbg_model::file_name(path), wdbg_model::file_stem(path)].map(|it| pattern.matches(it));
        self.modules.unloaded.iter().filter(|it| is_match(&it.path).contains(&true)).map(shown).collect()
    }

    /// With their numbers in `~`.
    pub fn thread_records(&self) -> Vec<(usize, Thread)> {
        let threads = self.target.threads().map(|it| it.numbered()).unwrap_or_default();
        threads
            .into_iter()
            .map(|(index, it)| (index, Thread { name: it.name.as_ref().map(printable), ..it }))
            .collect()
    }

    /// Without the parts of servers' addresses that may be secret.
    pub fn shown_symbol_path(&self) -> String {
        wdbg_symstore::redact(&self.modules.store().symbol_path)
    }
}

fn shown(module: &Module) -> Module {
    Module { path: printable(&module.path), ..module.clone() }
}

fn simple_pattern(filter: &str) -> Pattern {
    let escaped = filter.chars().flat_map(|c| "[]#+\\".contains(c).then_some('\\').into_iter().chain([c]));
    Pattern::new(&String::from_iter(escaped))
}
