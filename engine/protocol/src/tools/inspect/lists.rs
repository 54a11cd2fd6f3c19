//! `modules` and `threads`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    inspect::{Image, Result},
    panes::SymbolStatus,
};
use wdbg_model::file_name;

use super::{
    query::{Query, refuse, within},
    shapes::Hex,
};

const DEFAULT_ROWS: usize = 64;
const ROW_LIMIT: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModuleArguments {
    /// A part of a name, or a pattern for all of it with * and ?. Letter case does not matter.
    filter: Option<String>,
    /// How many rows: 64 by default, and 2000 at most.
    limit: Option<usize>,
    /// First read a live kernel's list again, for drivers that came or went unseen. It fetches no symbols.
    refresh: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Modules {
    /// How many the process has.
    loaded: u32,
    /// How many `modules` would have without `limit`.
    matched: usize,
    unloaded_matched: usize,
    /// By address.
    modules: Vec<Module>,
    unloaded: Vec<File>,
}

#[derive(Serialize, JsonSchema)]
struct Module {
    /// What expressions call it.
    name: String,
    #[serde(flatten)]
    file: File,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    /// `deferred` (not sought yet), `none`, `export`, `breakpad` or `pdb`; for an ELF or Mach-O module, also
    /// `symtab` or `dwarf`.
    symbols: &'static str,
    /// The one that it was built with, whether or not that has been found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pdb: Option<Pdb>,
    /// The build id of an ELF module, or the UUID of a Mach-O one, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    build_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct File {
    image_name: String,
    start: Hex,
    end: Hex,
    size: u32,
    timestamp: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Pdb {
    pub guid: String,
    pub age: u32,
    /// Its folder on a symbol server.
    key: String,
    /// Whether the symbols in use are from another build.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unmatched: bool,
}

impl Query for ModuleArguments {
    type Answer = Modules;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Modules> {
        let limit = within("limit", self.limit.unwrap_or(DEFAULT_ROWS), ROW_LIMIT)?;
        if self.refresh == Some(true) {
            notes.push(match session.refresh_modules()?.map(|it| it.len()) {
                [0, 0] if !session.is_live() => {
                    "The list of modules has not changed, so there was nothing to refresh.".into()
                }
                [come, gone] => {
                    format!("The list was read again: {come} modules were added, and {gone} removed.")
                }
            });
        }
        let filter = self.filter.as_deref().unwrap_or_default().trim();
        let filter = if filter.contains(['*', '?']) { filter.into() } else { format!("*{filter}*") };
        let (loaded, unloaded) = (session.images(&filter), session.unloaded_images(&filter));
        let (matched, unloaded_matched) = (loaded.len(), unloaded.len());
        // The unloaded get what is left, and a quarter in any case.
        let unloaded_rows = unloaded_matched.min(limit.saturating_sub(matched).max(limit / 4));
        if matched + unloaded_matched > limit {
            notes.push(format!("Some are left out. Narrow `filter`, or raise `limit` up to {ROW_LIMIT}."));
        }
        Ok(Modules {
            loaded: session.summary().module_count,
            matched,
            unloaded_matched,
            modules: loaded.into_iter().take(limit - unloaded_rows).map(Module::from).collect(),
            unloaded: unloaded.iter().take(unloaded_rows).map(File::from).collect(),
        })
    }
}

impl From<Image> for Module {
    fn from(image: Image) -> Self {
        let is_without_pdb = image.info.format != wdbg_model::ImageFormat::Pe;
        Module {
            file: File::from(&image.info),
            pdb: Pdb::of(&image),
            build_id: image.info.build_id.as_ref().map(ToString::to_string),
            symbols: match image.row.symbols {
                SymbolStatus::Public if is_without_pdb => "symtab",
                SymbolStatus::Private | SymbolStatus::Mismatched if is_without_pdb => "dwarf",
                SymbolStatus::Deferred => "deferred",
                SymbolStatus::Missing => "none",
                SymbolStatus::Exports => "export",
                SymbolStatus::Breakpad => "breakpad",
                SymbolStatus::Public | SymbolStatus::Private | SymbolStatus::Mismatched => "pdb",
            },
            name: image.row.name,
            path: image.row.path,
            version: image.row.version,
        }
    }
}

impl From<&wdbg_model::Module> for File {
    fn from(module: &wdbg_model::Module) -> Self {
        File {
            image_name: file_name(&module.path).into(),
            start: Hex(module.base),
            end: Hex(module.range().end),
            size: module.image.size,
            timestamp: module.image.timestamp,
        }
    }
}

impl Pdb {
    pub fn of(image: &Image) -> Option<Self> {
        let id = image.info.pdb.as_ref()?.id;
        let unmatched = image.row.symbols == SymbolStatus::Mismatched;
        Some(Pdb { guid: format!("{:032X}", id.guid), age: id.age, key: id.to_string(), unmatched })
    }
}

impl fmt::Display for Modules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Modules loaded: {}. Matching: {}.", self.loaded, self.matched)?;
        for Module { name, file, symbols, pdb, .. } in &self.modules {
            let doubt = if pdb.as_ref().is_some_and(|it| it.unmatched) { ", from another build" } else { "" };
            writeln!(f, "{} {} {name} (symbols: {symbols}{doubt})", file.start, file.end)?;
        }
        self.unloaded
            .iter()
            .try_for_each(|it| writeln!(f, "{} {} {} (unloaded)", it.start, it.end, it.image_name))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ThreadArguments {
    /// The index of the first thread to give.
    start: Option<usize>,
    /// How many rows: 64 by default, and 2000 at most.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Threads {
    total: usize,
    /// The index of the selected one.
    current: usize,
    /// The index of the one that raised the dump's exception.
    exception_thread: Option<u32>,
    threads: Vec<Thread>,
}

#[derive(Serialize, JsonSchema)]
struct Thread {
    /// Its number in `~`.
    index: usize,
    id: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    teb: Hex,
    suspend_count: u32,
}

impl Query for ThreadArguments {
    type Answer = Threads;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Threads> {
        let limit = within("limit", self.limit.unwrap_or(DEFAULT_ROWS), ROW_LIMIT)?;
        let (records, start) = (session.thread_records(), self.start.unwrap_or(0));
        let total = records.len();
        if start >= total.max(1) {
            return refuse(format_args!("`start` must be less than {total}, the number of threads."));
        }
        if start + limit < total {
            notes.push(format!("There are more. Call again with `start` {}.", start + limit));
        }
        let threads = records.into_iter().skip(start).take(limit).map(|(index, it)| Thread {
            index,
            id: it.id,
            name: it.name.filter(|name| !name.is_empty()),
            teb: Hex(it.teb),
            suspend_count: it.suspend_count,
        });
        Ok(Threads {
            total,
            current: session.selection().thread,
            exception_thread: session.summary().exception.and_then(|it| it.thread),
            threads: threads.collect(),
        })
    }
}

impl fmt::Display for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Threads: {}. Selected: {}.", self.total, self.current)?;
        self.threads.iter().try_for_each(|Thread { index, id, name, teb, suspend_count }| {
            write!(f, "{index:4} Id: {id:#x} Suspend: {suspend_count} Teb: {teb}")?;
            name.iter().try_for_each(|name| write!(f, " \"{name}\""))?;
            writeln!(f, "{}", if self.exception_thread == Some(*index as u32) { " (exception)" } else { "" })
        })
    }
}
