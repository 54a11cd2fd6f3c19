//! Which files are loaded, and which is the current one: `lsf`, `lsf-` and `lsc`.

use std::mem;

use wdbg_model::file_name;
use wdbg_symbols::SourceLine;
use wdbg_symstore::shared_parts;

use super::{SourceView, find::Wanted};
use crate::{
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    script::inert,
};

const FILE_LIMIT: usize = 64;
/// No error, so the rest of a line still runs.
pub const NO_CURRENT_FILE: &str = "No current source file";

pub struct SourceFile {
    /// On this machine.
    pub path: String,
    /// Its lines end in LF.
    pub text: String,
}

pub struct Current {
    pub file: SourceFile,
    /// Where `ls` goes on.
    pub next: i64,
    /// Where `lse` opens it.
    pub focus: u32,
}

impl SourceFile {
    pub fn new(path: String, bytes: &[u8]) -> Self {
        SourceFile { path, text: crate::files::decode(bytes) }
    }

    /// For a link.
    pub fn line(&self, line: u32) -> SourceLine {
        SourceLine { path: self.path.as_str().into(), line, start: 0 }
    }
}

impl SourceView {
    pub(super) fn select(&mut self, file: SourceFile, line: u32) -> &mut Current {
        self.current.insert(Current { file, next: line.into(), focus: line })
    }
}

pub fn take_name(args: &mut Args) -> Result<String> {
    Some(inert::restore(args.text().trim())).filter(|name| !name.is_empty()).ok_or(Error::SYNTAX)
}

pub fn load(_: &str, args: &mut Args) -> Result<Run> {
    let name = take_name(args)?;
    run(move |session, out| {
        let Some(file) = session.find_source(out, &Wanted::typed(&name))? else {
            out.line(format_args!("No source found for '{name}'"))?;
            return out.line(format_args!("Unable to load '{name}'"));
        };
        let view = &mut session.source;
        if !view.loaded.contains(&file.path) {
            if view.loaded.len() == FILE_LIMIT {
                return Err(
                    format!("{FILE_LIMIT} source files are loaded already. Unload one with lsf-.").into()
                );
            }
            view.loaded.push(file.path.clone());
            view.found.take();
        }
        let file = &view.select(file, 1).file;
        out.source(&file.path, &file.line(1)).end()
    })
}

pub fn unload(_: &str, args: &mut Args) -> Result<Run> {
    let name = take_name(args)?;
    run(move |session, out| {
        let typed = session.modules.store().local_path(&name);
        let is_named = |path: &String| shared_parts(path, &typed) == shared_parts(&typed, &typed).max(1);
        let view = &mut session.source;
        let (unloaded, kept): (Vec<_>, _) = mem::take(&mut view.loaded).into_iter().partition(is_named);
        view.loaded = kept;
        view.found.take();
        if view.current.take_if(|current| is_named(&current.file.path)).is_some() || !unloaded.is_empty() {
            out.line(format_args!("Unloaded '{name}'"))?;
        }
        Ok(())
    })
}

pub fn show_current(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        let Some(Current { file, next, .. }) = &session.source.current else {
            return out.line(NO_CURRENT_FILE);
        };
        let place = format_args!("{}({next})", file_name(&file.path));
        out.text("Current: ").source(place, &file.line((*next).max(1) as u32)).end()
    })
}
