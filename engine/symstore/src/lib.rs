//! Finds the image and the PDB that belong to a module. A file is used only if its identity matches.

mod folders;

use std::rc::Rc;

pub use folders::parent;
use wdbg_formats::pe::MappedImage;
use wdbg_model::{File, Host, Module, PageCache, PdbReference, file_name};
use wdbg_symbols::Pdb;

use crate::folders::Folders;

/// Where to look.
#[derive(Clone, Debug, Default)]
pub struct SearchPaths {
    pub dump_folder: String,
    /// Folders, separated by `;`.
    pub symbols: String,
    pub images: String,
    /// Files that are never opened, because reading them once killed the engine.
    pub set_aside: Vec<String>,
}

pub struct Store {
    pub paths: SearchPaths,
    host: Rc<dyn Host>,
    cache: PageCache,
    folders: Folders,
}

pub struct Search<T> {
    pub found: Option<Found<T>>,
    pub refused: Vec<Refusal>,
}

pub struct Found<T> {
    pub path: String,
    pub file: T,
}

/// A file with the right name that cannot be used.
pub struct Refusal {
    pub path: String,
    pub reason: String,
}

impl Store {
    pub fn new(host: Rc<dyn Host>, cache: PageCache, paths: SearchPaths) -> Self {
        Store { paths, folders: Folders::new(host.clone()), host, cache }
    }

    pub fn find_image(&self, module: &Module) -> Search<MappedImage> {
        let paths = [&self.paths.images, &self.paths.symbols];
        self.search(paths, file_name(&module.path), &module.image.to_string(), |file| {
            let image = MappedImage::new(file, module.base).ok_or("it is not a PE image")?;
            let id = image.headers.id;
            if id != module.image {
                return Err(format!(
                    "it does not match: its timestamp and size are {id}, not {}",
                    module.image
                ));
            }
            // Different builds can share a timestamp and a size.
            match (image.headers.pdb(&image), &module.pdb) {
                (Some(found), Some(wanted)) if found.id != wanted.id => {
                    Err(format!("it does not match: it names PDB {}, not {}", found.id, wanted.id))
                }
                _ => Ok(image),
            }
        })
    }

    pub fn find_pdb(&self, module: &Module, wanted: &PdbReference) -> Search<Pdb> {
        let image_name = file_name(&module.path);
        let name = match file_name(&wanted.path) {
            "" => format!("{}.pdb", image_name.rsplit_once('.').map_or(image_name, |(stem, _)| stem)),
            name => name.to_owned(),
        };
        self.search([&self.paths.symbols, &self.paths.images], &name, &wanted.id.to_string(), |file| {
            let pdb = Pdb::open(file).map_err(|error| error.to_string())?;
            if pdb.id != wanted.id {
                return Err(format!("it does not match: its GUID and age are {}, not {}", pdb.id, wanted.id));
            }
            Ok(pdb)
        })
    }

    fn search<T>(
        &self,
        paths: [&String; 2],
        name: &str,
        key: &str,
        accept: impl Fn(File) -> Result<T, String>,
    ) -> Search<T> {
        let listed = paths.into_iter().flat_map(|path| folders::split(path));
        let folders = [self.paths.dump_folder.as_str()].into_iter().chain(listed);
        // Either loose in the folder, or as a symbol store files it.
        let layouts = [&[name][..], &[name, key, name]];
        let candidates =
            folders.flat_map(|folder| layouts.map(|parts| self.folders.find(folder, parts))).flatten();
        let mut refused: Vec<Refusal> = Vec::new();
        for path in candidates {
            if refused.iter().any(|refusal| refusal.path == path) {
                continue;
            }
            let opened = if self.paths.set_aside.contains(&path) {
                Err("reading it made the engine fail, so it is set aside".to_owned())
            } else {
                match self.host.open(&path) {
                    Err(error) if error.kind() == std::io::ErrorKind::IsADirectory => continue,
                    opened => opened.map_err(|error| format!("it cannot be read: {error}")),
                }
            };
            match opened.and_then(|file| accept(self.cache.add(file))) {
                Ok(file) => return Search { found: Some(Found { path, file }), refused },
                Err(reason) => refused.push(Refusal { path, reason }),
            }
        }
        Search { found: None, refused }
    }
}
