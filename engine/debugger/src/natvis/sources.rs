//! Which NatVis files are in use. None is sought or read before an object is shown.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use wdbg_model::{file_name, file_stem};
use wdbg_symbols::types::TypeSource;

use super::{read, schema::Document};
use crate::{
    Session,
    error::{Error, Result},
    files,
    modules::LoadedModule,
    values::Type,
};

const EXTENSION: &str = ".natvis";
const BUILT_IN: &str = "built-in";
/// Of the files and folders of a workspace that are looked at, and of the NatVis files that are taken from it.
const WALK_LIMIT: usize = 20_000;
const WORKSPACE_FILE_LIMIT: usize = 100;
/// Of those that are shown for one file.
const PROBLEM_LIMIT: usize = 10;

pub struct File {
    pub path: String,
    /// The file name of the one whose PDB holds it.
    pub module: Option<Rc<str>>,
    pub origin: Origin,
    pub document: Document,
    /// The only types that it is for.
    types: Option<Weak<dyn TypeSource>>,
}

/// In order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Loaded,
    Workspace,
    Embedded,
    BuiltIn,
}

#[derive(Default)]
pub struct Sources {
    /// In order of precedence.
    files: RefCell<Vec<Rc<File>>>,
    has_begun: Cell<bool>,
    /// The PDBs whose files have been taken.
    asked: RefCell<Vec<Weak<dyn TypeSource>>>,
}

impl Session {
    /// Those that apply to a type, or else all that are in use.
    pub(super) fn natvis_files(&self, ty: Option<&Type>) -> Vec<Rc<File>> {
        self.take_default_files();
        if let Some(module) = ty.and_then(|it| self.module_of(it)) {
            self.take_embedded_files(module);
        }
        let source = ty.and_then(Type::named).map(|it| &it.source);
        let mut files = self.visualizers.sources.files.borrow().clone();
        let is_for = |types: &Weak<_>| types.strong_count() > 0 && source.is_none_or(|it| it.ptr_eq(types));
        files.retain(|it| it.types.as_ref().is_none_or(is_for));
        files
    }

    /// With those of every PDB that is loaded.
    pub(crate) fn all_natvis_files(&self) -> Vec<Rc<File>> {
        self.modules
            .loaded
            .iter()
            .filter(|it| it.has_debug_file())
            .for_each(|it| self.take_embedded_files(it));
        self.natvis_files(None)
    }

    /// A file, or those in a module's PDB.
    pub(crate) fn load_natvis(&self, name: &str) -> Result<Vec<Rc<File>>> {
        self.take_default_files();
        if name.eq_ignore_ascii_case(BUILT_IN) {
            return Ok(vec![self.take_built_in_file()?]);
        }
        let Some(module) = self.module_called(name) else {
            let path = self.modules.store().local_path(name);
            return Ok(vec![self.take_natvis_file(&path, Origin::Loaded)?]);
        };
        let files = embedded(module);
        if files.is_empty() {
            return Err(format!("Module \"{}\" has no embedded NatVis.", module.file_name()).into());
        }
        files.iter().map(|(path, text)| self.take_natvis(path, text, Origin::Loaded, Some(module))).collect()
    }

    /// Those with a path, a file name or a module, or else all.
    pub(crate) fn unload_natvis(&self, name: Option<&str>) -> Vec<Rc<File>> {
        let module = name.and_then(|it| self.module_called(it)).map(|it| it.file_name().into());
        let is_named = |file: &File, name: &str| {
            [&*file.path, file_name(&file.path)].iter().any(|it| it.eq_ignore_ascii_case(name))
                || file.path == self.modules.store().local_path(name)
                || module.is_some() && file.module == module
        };
        let (gone, kept): (Vec<_>, _) = self
            .all_natvis_files()
            .into_iter()
            .partition(|file| name.is_none_or(|name| is_named(file, name)));
        self.visualizers.sources.files.replace(kept);
        self.visualizers.forget();
        gone
    }

    fn module_called(&self, name: &str) -> Option<&LoadedModule> {
        let by_file =
            || self.modules.named(file_stem(name)).filter(|it| it.file_name().eq_ignore_ascii_case(name));
        self.modules.named(name).or_else(by_file)
    }

    fn take_default_files(&self) {
        if self.visualizers.sources.has_begun.get() {
            return;
        }
        let is_natvis = |name: &str| name.ends_with(EXTENSION);
        let found = self.modules.store().entries_where(is_natvis, &self.source.workspace_folders, WALK_LIMIT);
        let Ok(paths) = found else { return };
        self.visualizers.sources.has_begun.set(true);
        self.warn_of_natvis(self.take_built_in_file());
        for path in paths.iter().take(WORKSPACE_FILE_LIMIT).rev() {
            self.warn_of_natvis(self.take_natvis_file(path, Origin::Workspace));
        }
    }

    fn take_built_in_file(&self) -> Result<Rc<File>> {
        self.take_natvis(BUILT_IN, include_str!("built_in.natvis"), Origin::BuiltIn, None)
    }

    fn take_embedded_files(&self, module: &LoadedModule) {
        let (Some(types), asked) = (types_of(module), &self.visualizers.sources.asked) else { return };
        if !asked.borrow().iter().any(|it| it.ptr_eq(&types)) {
            asked.borrow_mut().push(types);
            for (path, text) in embedded(module) {
                self.warn_of_natvis(self.take_natvis(&path, &text, Origin::Embedded, Some(module)));
            }
        }
    }

    fn take_natvis_file(&self, path: &str, origin: Origin) -> Result<Rc<File>> {
        let text =
            self.read_text(path).map_err(|it| format!("Unable to open {path}: {}.", files::cause(&it)))?;
        self.take_natvis(path, &text, origin, None)
    }

    /// It replaces an earlier reading of itself, and goes before the others of its origin.
    fn take_natvis(
        &self,
        path: &str,
        text: &str,
        origin: Origin,
        module: Option<&LoadedModule>,
    ) -> Result<Rc<File>> {
        let (document, problems) = read::document(text)
            .map_err(|(line, what)| format!("{path}({line}): the file is not loaded: {what}."))?;
        for (line, what) in problems.iter().take(PROBLEM_LIMIT) {
            self.natvis_warning(format!("{path}({line}): {what}."));
        }
        if problems.len() > PROBLEM_LIMIT {
            self.natvis_warning(format!("{path} has {} more mistakes.", problems.len() - PROBLEM_LIMIT));
        }
        let types = module.filter(|_| origin == Origin::Embedded).and_then(types_of);
        let file = Rc::new(File {
            path: path.into(),
            module: module.map(|it| it.file_name().into()),
            origin,
            document,
            types,
        });
        let mut files = self.visualizers.sources.files.borrow_mut();
        if files.iter().any(|it| it.is_same(&file) && it.origin < origin) {
            return Ok(file);
        }
        files.retain(|it| !it.is_same(&file));
        let place = files.partition_point(|it| it.origin < origin);
        files.insert(place, file.clone());
        self.visualizers.forget();
        Ok(file)
    }

    fn warn_of_natvis(&self, result: Result<Rc<File>>) {
        if let Err(Error::Message(message)) = result {
            self.natvis_warning(message);
        }
    }

    pub(super) fn natvis_warning(&self, message: String) {
        self.modules.finder().notices.add(message);
    }
}

impl File {
    fn is_same(&self, other: &File) -> bool {
        self.path == other.path && self.module == other.module
    }
}

fn types_of(module: &LoadedModule) -> Option<Weak<dyn TypeSource>> {
    Some(Rc::downgrade(&module.symbols()?.symbols.types()?))
}

fn embedded(module: &LoadedModule) -> Vec<(String, String)> {
    let all = module.symbols().map(|it| it.symbols.embedded_files(EXTENSION)).unwrap_or_default();
    all.into_iter().map(|(path, bytes)| (path, files::decode(&bytes))).collect()
}
