//! The files of an editor on another machine. They are listed once, so that a search costs no round trips.

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap, HashSet},
    io::{self, ErrorKind},
    sync::Arc,
};

use base64::prelude::*;
use wdbg_debugger::EDITOR_PREFIX;
use wdbg_model::{HostFile, ReadAt};
use wdbg_protocol::sidecar::Question;

use super::link::Link;

pub struct Workspace {
    link: Arc<Link>,
    index: OnceCell<Index>,
}

#[derive(Default)]
struct Index {
    files: HashSet<String>,
    /// By folder, the names in it.
    folders: HashMap<String, BTreeSet<String>>,
}

struct Fetched(Vec<u8>);

/// The editor's own name for a file, if it is the editor's.
pub fn editors_path(path: &str) -> Option<String> {
    Some(path.strip_prefix(EDITOR_PREFIX)?.replace('\\', "/").trim_end_matches('/').to_owned())
}

impl Workspace {
    pub fn new(link: Arc<Link>) -> Self {
        Workspace { link, index: OnceCell::new() }
    }

    pub fn open(&self, path: String) -> io::Result<HostFile> {
        let index = self.index()?;
        if !index.files.contains(&path) {
            let is_folder = index.folders.contains_key(&path);
            return Err(if is_folder { ErrorKind::IsADirectory } else { ErrorKind::NotFound }.into());
        }
        let encoded: String = self.link.ask(Question::ReadFile { path }).map_err(io::Error::other)?;
        let bytes = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
        Ok(HostFile { size: bytes.len() as u64, reader: Box::new(Fetched(bytes)) })
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        self.index().ok().and_then(|it| it.folders.get(folder)).into_iter().flatten().cloned().collect()
    }

    fn index(&self) -> io::Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let mut index = Index::default();
        for file in self.link.ask::<Vec<String>>(Question::ListFiles {}).map_err(io::Error::other)? {
            let mut path = &*file;
            while let Some((folder, name)) = path.rsplit_once('/')
                && index.folders.entry(folder.into()).or_default().insert(name.into())
            {
                path = folder;
            }
            index.files.insert(file);
        }
        Ok(self.index.get_or_init(|| index))
    }
}

impl ReadAt for Fetched {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        self.0[..].read_at(offset, into)
    }
}
