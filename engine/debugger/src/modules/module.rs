use std::{cell::OnceCell, rc::Rc};

use wdbg_formats::pe::{Headers, VersionResource};
use wdbg_model::{Memory, Module, PdbReference, Window, file_name};
use wdbg_symbols::{Exports, Symbols};

use super::Shared;

pub struct LoadedModule {
    /// What commands call it.
    pub name: Rc<str>,
    pub info: Module,
    index: usize,
    shared: Rc<Shared>,
    headers: OnceCell<Option<Rc<Headers>>>,
    symbols: OnceCell<Option<SymbolFile>>,
}

pub struct SymbolFile {
    pub path: String,
    pub symbols: Rc<dyn Symbols>,
}

impl LoadedModule {
    pub(super) fn new(index: usize, name: String, info: Module, shared: Rc<Shared>) -> Self {
        LoadedModule {
            name: name.into(),
            info,
            index,
            shared,
            headers: OnceCell::new(),
            symbols: OnceCell::new(),
        }
    }

    pub fn file_name(&self) -> &str {
        file_name(&self.info.path)
    }

    pub fn rva(&self, address: u64) -> u32 {
        address.wrapping_sub(self.info.base) as u32
    }

    pub fn address(&self, rva: u32) -> u64 {
        self.info.base.wrapping_add(rva.into())
    }

    /// From the dump if it has them, or else from the image file.
    pub fn headers(&self) -> Option<Rc<Headers>> {
        self.headers.get_or_init(|| Headers::read(&self.image()).map(Rc::new)).clone()
    }

    pub fn entry_point(&self) -> Option<u64> {
        Some(self.address(self.headers()?.entry_point))
    }

    pub fn version_resource(&self) -> Option<VersionResource> {
        self.headers()?.version(&self.image())
    }

    /// The image file, if one has been needed and found.
    pub fn image_path(&self) -> Option<&str> {
        self.shared.images.file_if_loaded(self.index).map(|found| found.path.as_str())
    }

    pub fn symbols(&self) -> Option<&SymbolFile> {
        self.symbols.get_or_init(|| self.load_pdb().or_else(|| self.load_exports())).as_ref()
    }

    /// `None` while its symbols are deferred.
    pub fn symbols_if_sought(&self) -> Option<Option<&SymbolFile>> {
        self.symbols.get().map(Option::as_ref)
    }

    /// The distinct addresses of the symbols with this name.
    pub fn find(&self, name: &str) -> Vec<u64> {
        let mut found = self.symbols().map(|file| file.symbols.find(name)).unwrap_or_default();
        if found.iter().any(|symbol| *symbol.name == *name) {
            found.retain(|symbol| *symbol.name == *name);
        }
        found.sort_by_key(|symbol| symbol.start);
        found.dedup_by_key(|symbol| symbol.start);
        found.iter().map(|symbol| self.address(symbol.start)).collect()
    }

    fn image(&self) -> Window<Rc<dyn Memory>> {
        Window::new(self.shared.memory.clone(), self.info.base, self.info.image.size.into())
    }

    fn pdb_reference(&self) -> Option<PdbReference> {
        self.info.pdb.clone().or_else(|| self.headers()?.pdb(&self.image()))
    }

    fn load_pdb(&self) -> Option<SymbolFile> {
        let images = &self.shared.images;
        let wanted = self.pdb_reference()?;
        self.shared.host.progress(&format!("Loading symbols for {}", self.file_name()));
        let mut found = images.accept(&self.info, images.store.find_pdb(&self.info, &wanted))?;
        found.file.default_sections(|| self.headers().map(|it| it.sections.clone()).unwrap_or_default());
        Some(SymbolFile { path: found.path, symbols: Rc::new(found.file) })
    }

    fn load_exports(&self) -> Option<SymbolFile> {
        let exports = Exports::read(&*self.headers()?, &self.image())?;
        let name = self.file_name();
        self.shared
            .images
            .notices
            .add(format!("No PDB for {name}: names are its nearest exports, and may be wrong."));
        Some(SymbolFile { path: self.image_path().unwrap_or(name).to_owned(), symbols: Rc::new(exports) })
    }
}
