use std::rc::Rc;

use wdbg_formats::pe::{Export, Headers};
use wdbg_model::{ReadAt, ReadExt};

use crate::{Detail, Symbol, Symbols, undecorate::undecorate};

/// An image's exports, which serve where there is no PDB.
pub struct Exports {
    image: Rc<dyn ReadAt>,
    by_address: Vec<Export>,
}

impl Exports {
    /// `None` if the image exports nothing.
    pub fn read(headers: &Headers, image: Rc<dyn ReadAt>) -> Option<Self> {
        let mut by_address = headers.exports(&image);
        by_address.sort_by_key(|export| export.rva);
        (!by_address.is_empty()).then_some(Exports { image, by_address })
    }

    fn symbol(&self, export: &Export) -> Option<Symbol> {
        let name = match export.name_rva {
            Some(rva) => {
                let name = self.image.c_string(rva.into())?;
                if name.starts_with('?') { undecorate(&name) } else { name }
            }
            None => format!("Ordinal{}", export.ordinal),
        };
        Some(Symbol { name: name.into(), start: export.rva, size: None })
    }

    fn count_up_to(&self, rva: u32) -> usize {
        self.by_address.partition_point(|export| export.rva <= rva)
    }
}

impl Symbols for Exports {
    fn detail(&self) -> Detail {
        Detail::Exports
    }

    fn symbol_at(&self, rva: u32) -> Option<Symbol> {
        self.symbol(self.by_address[..self.count_up_to(rva)].last()?)
    }

    fn symbol_after(&self, rva: u32) -> Option<Symbol> {
        self.symbol_at(self.by_address.get(self.count_up_to(rva))?.rva)
    }

    fn find(&self, name: &str) -> Vec<Symbol> {
        let symbols = self.by_address.iter().filter_map(|export| self.symbol(export));
        symbols.filter(|symbol| symbol.name.eq_ignore_ascii_case(name)).collect()
    }
}
