//! From a source line to its code.

use std::{collections::HashSet, rc::Rc};

use wdbg_model::file_name;
use wdbg_symstore::shared_parts;

use super::LoadedModule;
use crate::{
    Session,
    error::{Error, Result},
};

impl Session {
    /// The addresses that `[[Module!]File][:Line]` may mean, in rising order. Like WinDbg, this finds none
    /// without the colon, and takes a line without code for the next that has some.
    pub(crate) fn line_addresses(&self, text: &str) -> Result<Vec<u64>> {
        let Some((place, line)) = text.rsplit_once(':').filter(|(_, line)| !line.starts_with(['\\', '/']))
        else {
            return Ok(Vec::new());
        };
        let line = line_number(line).ok_or(Error::SYNTAX)?;
        let files = match place.split_once('!') {
            Some((module, path)) => best_files(self.modules.named(module).into_iter(), path),
            None if place.is_empty() => {
                let ip = self.ip()?;
                Vec::from_iter(self.modules.at(ip).zip(self.modules.line(ip).map(|line| line.path)))
            }
            None => self.recorded_files(place),
        };
        for (module, path) in files {
            let starts = module.symbols().map(|file| file.symbols.line_starts(&path, line, &*self.host));
            if let Some(starts) = starts.transpose()?.filter(|starts| !starts.is_empty()) {
                return Ok(starts.into_iter().map(|rva| module.address(rva)).collect());
            }
        }
        Ok(Vec::new())
    }

    /// The files that a path may mean, in the modules whose symbols are loaded.
    pub(crate) fn files_with_symbols(&self, path: &str) -> Vec<(&LoadedModule, Rc<str>)> {
        best_files(self.modules.loaded.iter().filter(|module| module.has_debug_file()), path)
    }

    /// The files that a path may mean: in the current module, the program, or one whose symbols are loaded.
    pub(crate) fn recorded_files(&self, path: &str) -> Vec<(&LoadedModule, Rc<str>)> {
        let current = self.ip().ok().and_then(|ip| self.modules.at(ip));
        let others = self.modules.loaded.iter().filter(|module| module.has_debug_file());
        let mut seen = HashSet::new();
        let modules = current.into_iter().chain(self.modules.program()).chain(others);
        best_files(modules.filter(|module| seen.insert(module.index)), path)
    }
}

/// Of the modules' files with a path's name, those that share the most folders with it.
fn best_files<'a>(
    modules: impl Iterator<Item = &'a LoadedModule>,
    path: &str,
) -> Vec<(&'a LoadedModule, Rc<str>)> {
    let mut files = Vec::new();
    for module in modules {
        let named = module.symbols().map(|file| file.symbols.files_named(file_name(path)));
        files.extend(named.into_iter().flatten().map(|recorded| (module, recorded)));
    }
    let most = files.iter().map(|(_, recorded)| shared_parts(recorded, path)).max();
    files.retain(|(_, recorded)| Some(shared_parts(recorded, path)) == most);
    files
}

impl LoadedModule {
    /// The files of this module that a path may mean.
    pub fn recorded_files(&self, path: &str) -> Vec<(&LoadedModule, Rc<str>)> {
        best_files([self].into_iter(), path)
    }
}

/// As in C, whatever the radix. A `+` may follow, which asks for what is done anyway.
fn line_number(text: &str) -> Option<u32> {
    let text = text.trim().trim_end_matches('+').to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None if text.is_empty() => Some(0),
        None => u32::from_str_radix(&text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}
