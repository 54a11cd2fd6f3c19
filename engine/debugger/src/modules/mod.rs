//! The target's modules, each with the image and symbols found for it. Files are sought on first use.

mod binary_symbols;
mod description;
mod finder;
mod images;
mod location;
mod matching;
mod module;
mod options;
mod source_lines;
mod symbol_file;

use std::{
    cell::{Cell, Ref, RefCell, RefMut},
    collections::{HashMap, HashSet},
    rc::Rc,
};

pub use location::{Location, quoted_name};
pub use matching::{Match, NamePattern};
pub use module::LoadedModule;
pub use options::{SymbolOptions, flag};
use wdbg_cpu::{Program, UnwindTables};
use wdbg_formats::{binary::Binary, pe::Headers};
use wdbg_model::{
    Arch, Host, ImageFormat, Layers, Memory, Module, Notices, Platform, RangeMap, ReadAt, Target, file_name,
    file_stem,
};
use wdbg_symbols::Symbols;
use wdbg_symstore::{Mode, Shelf, Store};

use self::{finder::Finder, images::Images};
use crate::{Session, stack::RememberedFrame};

pub struct ModuleSet {
    /// In the target's order.
    pub loaded: Vec<LoadedModule>,
    pub unloaded: Rc<[Module]>,
    /// Here, because it holds only as long as the list does.
    pub(crate) last_frame: RefCell<Option<RememberedFrame>>,
    program: Option<usize>,
    kernel_base: Option<u64>,
    platform: Platform,
    unwind_tables: Rc<UnwindTables>,
    unloaded_by_address: RangeMap<usize>,
    shared: Rc<Shared>,
}

/// What every module needs in order to load its files.
struct Shared {
    arch: Arch,
    host: Rc<dyn Host>,
    images: Rc<Images>,
    captured: Option<Rc<dyn Memory>>,
    /// The captured memory over the images.
    memory: Rc<dyn Memory>,
    generation: Cell<u64>,
}

impl ModuleSet {
    /// Also puts the images under the target's memory.
    pub fn open(target: &mut Target, store: Store, host: Rc<dyn Host>, notices: Notices) -> Self {
        let finder =
            Rc::new(Finder { store: RefCell::new(store), notices, options: SymbolOptions::default() });
        let (modules, captured) =
            (target.modules().map(|it| it.loaded()).unwrap_or_default(), target.memory.take());
        ModuleSet::new(target, modules, captured, finder, host)
    }

    /// The same set with another list, in which all symbols are deferred again.
    pub fn with_list(&self, target: &mut Target, modules: Rc<[Module]>) -> Self {
        let Shared { captured, images, host, .. } = &*self.shared;
        ModuleSet::new(target, modules, captured.clone(), images.finder.clone(), host.clone())
    }

    /// A set for another target, which seeks files as this one does.
    pub fn for_target(&self, target: &mut Target) -> Self {
        let (modules, captured) =
            (target.modules().map(|it| it.loaded()).unwrap_or_default(), target.memory.take());
        ModuleSet::new(target, modules, captured, self.shared.images.finder.clone(), self.shared.host.clone())
    }

    /// Takes a running target's present list. The modules that are still there keep their symbols.
    pub fn follow(&mut self, target: &mut Target) {
        let list = target.modules().map(|it| it.loaded()).unwrap_or_default();
        let fresh = ModuleSet { unwind_tables: self.unwind_tables.clone(), ..self.with_list(target, list) };
        let old = std::mem::replace(self, fresh).loaded;
        let mut old = HashMap::<_, _>::from_iter(old.into_iter().map(|it| (it.info.base, it)));
        for module in &mut self.loaded {
            self.shared.images.finder.store.borrow_mut().look_near(&module.info);
            let is_same = |it: &LoadedModule| {
                (it.info.image, &it.info.build_id) == (module.info.image, &module.info.build_id)
            };
            if let Some(known) = old.remove(&module.info.base).filter(is_same) {
                self.shared.images.keep(module.index, known.image_if_sought());
                (module.state, module.was_peeked_at) = (known.state, known.was_peeked_at);
            }
        }
        // The program may have been built since the last search.
        self.store().refresh();
    }

    /// Of the modules that were deferred, defers those again for which no debug file has been found.
    pub fn defer_again(&mut self, were_deferred: &[bool]) {
        let sought =
            self.loaded.iter_mut().zip(were_deferred).filter(|it| *it.1 && it.0.state_if_sought().is_some());
        sought.filter(|it| !it.0.has_debug_file()).for_each(|it| it.0.forget());
    }

    fn new(
        target: &mut Target,
        modules: Rc<[Module]>,
        captured: Option<Rc<dyn Memory>>,
        finder: Rc<Finder>,
        host: Rc<dyn Host>,
    ) -> Self {
        let (listed, unloaded) = target.modules().map(|it| (it.loaded(), it.unloaded())).unwrap_or_default();
        let program = modules.iter().position(|module| Some(module.base) == listed.first().map(|it| it.base));
        let images = Rc::new(Images::new(target.arch, modules.clone(), finder));
        let memory: Rc<dyn Memory> = match captured.clone() {
            Some(upper) => Rc::new(Layers { upper, lower: images.clone() }),
            None => images.clone(),
        };
        target.memory = Some(memory.clone());
        let shared =
            Rc::new(Shared { arch: target.arch, host, images, captured, memory, generation: Cell::new(0) });

        let (kernel, mut taken) = (target.kernel().ok().map(|it| it.info()), HashSet::new());
        let nt_base = kernel.as_ref().filter(|it| !it.is_secure).map(|it| it.base);
        let loaded = modules.iter().enumerate().map(|(index, module)| {
            let name =
                if Some(module.base) == nt_base { "nt".into() } else { module_name(module, target.arch) };
            let name =
                if taken.insert(name.to_lowercase()) { name } else { format!("{name}_{:x}", module.base) };
            LoadedModule::new(index, name, module.clone(), shared.clone())
        });
        let loaded = loaded.collect();
        let unloaded_by_address = unloaded.iter().map(Module::range).zip(0..).collect();
        ModuleSet {
            loaded,
            unloaded,
            last_frame: RefCell::default(),
            program,
            kernel_base: kernel.map(|it| it.base),
            platform: target.platform,
            unwind_tables: Rc::default(),
            unloaded_by_address,
            shared,
        }
    }

    pub fn finder(&self) -> &Finder {
        &self.shared.images.finder
    }

    /// The target's memory without the image files under it.
    pub fn captured(&self) -> Option<&dyn Memory> {
        self.shared.captured.as_deref()
    }

    pub fn shared_captured(&self) -> Option<Rc<dyn Memory>> {
        self.shared.captured.clone()
    }

    pub fn options(&self) -> &SymbolOptions {
        &self.finder().options
    }

    pub fn store(&self) -> Ref<'_, Store> {
        self.finder().store.borrow()
    }

    pub fn store_mut(&self) -> RefMut<'_, Store> {
        self.finder().store.borrow_mut()
    }

    /// Seeks the symbols and images of some modules, by their indices, a few at a time and in that order.
    pub fn load(&self, indices: &[usize], mode: Mode) {
        let modules = Vec::from_iter(indices.iter().map(|&index| &self.loaded[index]));
        self.shared.images.load(modules.iter().filter(|it| !it.is_captured()).map(|it| it.index), mode);
        symbol_file::load(&modules, mode);
        modules.iter().for_each(|module| drop(symbol_file::extra_rules(module, mode)));
    }

    /// Seeks the symbols of the modules at these addresses together, so that their downloads overlap.
    pub fn load_symbols_at(&self, addresses: impl Iterator<Item = u64>) {
        let mut seen = HashSet::new();
        let modules =
            addresses.filter_map(|address| self.at(address)).filter(|module| seen.insert(module.index));
        symbol_file::load(&Vec::from_iter(modules), Mode::default());
    }

    /// Gives another chance to the modules whose searches were cancelled, held back or cut short.
    pub fn forget_unfinished(&mut self) {
        self.loaded.iter_mut().for_each(LoadedModule::forget_if_unfinished);
        self.last_frame.take();
    }

    /// Rises when a module's files are forgotten.
    pub fn generation(&self) -> u64 {
        self.shared.generation.get()
    }

    pub fn program(&self) -> Option<&LoadedModule> {
        self.loaded.get(self.program?)
    }

    pub fn at(&self, address: u64) -> Option<&LoadedModule> {
        self.loaded.get(self.shared.images.module_at(address)?)
    }

    pub fn named(&self, name: &str) -> Option<&LoadedModule> {
        self.loaded.iter().find(|it| it.name.eq_ignore_ascii_case(name)).or_else(|| self.kernel_called(name))
    }

    /// Whichever kernel it is, it answers both to `nt` and to the name of its file.
    fn kernel_called(&self, name: &str) -> Option<&LoadedModule> {
        let kernel = self.at(self.kernel_base?)?;
        ["nt", file_stem(&kernel.info.path)].iter().any(|it| it.eq_ignore_ascii_case(name)).then_some(kernel)
    }

    /// The addresses that `module`, `module!symbol` or `symbol` may mean. A bare symbol is sought in the
    /// module at `context`, then in the program, then in those whose symbols are already loaded.
    /// `__` may stand for `::`, and the suffix that `ss` chose may be left off.
    pub fn resolve(&self, name: &str, context: Option<u64>) -> Vec<u64> {
        let symbol = name.rsplit('!').next().unwrap_or(name).trim_start_matches('_');
        let scoped = symbol
            .contains("__")
            .then(|| format!("{}{}", &name[..name.len() - symbol.len()], symbol.replace("__", "::")));
        let suffixed = self.options().suffix.get().map(|suffix| format!("{name}{suffix}"));
        let spellings = [name].into_iter().chain(scoped.as_deref()).chain(suffixed.as_deref());
        spellings.map(|it| self.resolve_exactly(it, context)).find(|it| !it.is_empty()).unwrap_or_default()
    }

    fn resolve_exactly(&self, name: &str, context: Option<u64>) -> Vec<u64> {
        let symbol = match name.split_once('!') {
            Some(("", symbol)) => symbol,
            Some((module, symbol)) => {
                return self.named(module).map(|it| it.find(symbol)).unwrap_or_default();
            }
            None => match self.named(name) {
                Some(module) => return vec![module.info.base],
                None => name,
            },
        };
        let likely = context.and_then(|address| self.at(address)).into_iter().chain(self.program());
        let others = self.loaded.iter().filter(|module| module.state_if_sought().is_some());
        let deferred = self.loaded.iter().filter(|_| !self.options().has(flag::NO_UNQUALIFIED_LOADS));
        likely
            .chain(others)
            .chain(deferred.take_while(|_| !self.is_cancelled()))
            .map(|module| module.find(symbol))
            .find(|found| !found.is_empty())
            .unwrap_or_default()
    }
}

impl Session {
    /// Shares images and symbols with the other sessions that use this shelf.
    pub fn share_files(&mut self, shelf: &Shelf) {
        self.modules.store_mut().share(shelf);
    }
}

impl Program for ModuleSet {
    fn platform(&self) -> Platform {
        self.platform
    }

    fn memory(&self) -> &dyn ReadAt {
        &*self.shared.memory
    }

    fn module_base(&self, address: u64) -> Option<u64> {
        self.at(address).map(|module| module.info.base)
    }

    fn format(&self, address: u64) -> Option<ImageFormat> {
        self.at(address).map(|module| module.info.format)
    }

    fn unwind_tables(&self) -> &UnwindTables {
        &self.unwind_tables
    }

    fn is_in_unloaded_module(&self, address: u64) -> bool {
        self.unloaded_by_address.get(address).is_some()
    }

    fn headers(&self, address: u64) -> Option<Rc<Headers>> {
        self.at(address)?.headers()
    }

    fn binaries(&self, address: u64) -> Vec<Rc<Binary>> {
        self.at(address).map(LoadedModule::binaries).unwrap_or_default()
    }

    fn symbols(&self, address: u64) -> Option<Rc<dyn Symbols>> {
        Some(self.at(address)?.symbols()?.symbols.clone())
    }

    fn unwind_rules(&self, address: u64) -> Option<Rc<dyn Symbols>> {
        self.at(address)?.unwind_rules()
    }

    fn is_cancelled(&self) -> bool {
        self.shared.host.is_cancelled()
    }
}

/// The file's name without its extension, made into a word that expressions can use.
fn module_name(module: &Module, arch: Arch) -> String {
    // A library is linked as `libz.so.1`, which leads to `libz.so.1.2.13`. Targets give either.
    let name = file_name(&module.path);
    let unversioned =
        name.find(".so.").filter(|_| module.format == ImageFormat::Elf).map(|at| &name[..at + 3]);
    match unversioned.unwrap_or(file_stem(name)) {
        "" => format!("image{}", arch.format(module.base)).replace('`', "_"),
        stem => stem.replace(|c: char| !c.is_alphanumeric(), "_"),
    }
}
