//! The image files of all modules, as an address space that fills in what a dump lacks.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    ops::Bound::{Excluded, Unbounded},
    rc::Rc,
};

use wdbg_formats::pe::MappedImage;
use wdbg_model::{Host, Memory, Module, Notices, RangeMap, ReadAt, at_most, file_name};
use wdbg_symstore::{Found, Search, Store};

pub struct Images {
    pub store: Store,
    pub notices: Notices,
    host: Rc<dyn Host>,
    modules: Rc<[Module]>,
    by_address: RangeMap<usize>,
    files: Vec<OnceCell<Option<Found<MappedImage>>>>,
}

impl Images {
    pub fn new(modules: Rc<[Module]>, store: Store, host: Rc<dyn Host>, notices: Notices) -> Self {
        // A module ends where the next begins, so that one with a false size cannot swallow the rest.
        let bases = BTreeSet::from_iter(modules.iter().filter(|it| it.image.size != 0).map(|it| it.base));
        let next_base = |base| bases.range((Excluded(base), Unbounded)).next().copied().unwrap_or(u64::MAX);
        let by_address =
            modules.iter().map(|it| it.base..it.range().end.min(next_base(it.base))).zip(0..).collect();
        let files = modules.iter().map(|_| OnceCell::new()).collect();
        Images { store, notices, host, modules, by_address, files }
    }

    pub fn module_at(&self, address: u64) -> Option<usize> {
        self.by_address.get(address).map(|(_, index)| *index)
    }

    pub fn file(&self, index: usize) -> Option<&Found<MappedImage>> {
        let module = &self.modules[index];
        let search = || {
            self.host.progress(&format!("Looking for {}", file_name(&module.path)));
            self.accept(module, self.store.find_image(module))
        };
        self.files[index].get_or_init(search).as_ref()
    }

    pub fn file_if_loaded(&self, index: usize) -> Option<&Found<MappedImage>> {
        self.files[index].get()?.as_ref()
    }

    /// What a search found. If that is nothing, tells why each file of the right name was refused.
    pub fn accept<T>(&self, module: &Module, search: Search<T>) -> Option<Found<T>> {
        for refusal in search.refused.iter().filter(|_| search.found.is_none()) {
            let name = file_name(&module.path);
            self.notices.add(format!("{} is not used for {name}: {}.", refusal.path, refusal.reason));
        }
        search.found
    }
}

impl ReadAt for Images {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let Some((range, index)) = self.by_address.get(address) else { return 0 };
        let Some(Found { file: image, .. }) = self.file(*index) else { return 0 };
        let module = &self.modules[*index];
        let rva = address - module.base;
        if image.headers.section_at(rva).is_some_and(|section| section.is_writable && !section.is_code) {
            self.notices.add(format!(
                "The dump lacks the variables of {}. These are their initial values, from the image file.",
                file_name(&module.path)
            ));
        }
        image.read_at(rva, at_most(into, range.end - address))
    }
}

impl Memory for Images {
    fn next_readable(&self, address: u64) -> Option<u64> {
        let Some((range, index)) = self.by_address.get(address) else {
            return self.by_address.next_covered(address);
        };
        let base = self.modules[*index].base;
        let in_file = self.file(*index).and_then(|found| found.file.next_readable(address - base));
        Some(in_file.map_or(range.end, |rva| base.saturating_add(rva).min(range.end)))
    }
}
