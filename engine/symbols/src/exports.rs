use wdbg_formats::pe::Headers;
use wdbg_model::{ReadAt, ReadExt};

use crate::{
    Detail, Entries, Entry, EntryKind, Filter, Part, Symbol, Symbols, alias_order, undecorate::undecorate,
};

/// An image's exports, which serve where there is no PDB.
pub struct Exports {
    /// Of several at one address, the last is the one that WinDbg shows.
    by_address: Vec<Symbol>,
}

impl Exports {
    /// `None` if the image exports nothing.
    pub fn read(headers: &Headers, image: &impl ReadAt) -> Option<Self> {
        let named = headers.exports(image).into_iter().filter_map(|export| {
            let name = match export.name_rva {
                Some(rva) => undecorate(&image.c_string(rva.into())?),
                None => format!("Ordinal{}", export.ordinal),
            };
            Some((Symbol { name: name.into(), start: export.rva, size: None }, export.is_forwarder))
        });
        let mut exports: Vec<_> = named.collect();
        exports.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        alias_order::sort(&mut exports, |(symbol, _)| symbol.start);
        let own = exports.into_iter().filter(|(_, is_forwarder)| !is_forwarder);
        let by_address: Vec<_> = own.map(|(symbol, _)| symbol).collect();
        (!by_address.is_empty()).then_some(Exports { by_address })
    }

    fn count_up_to(&self, rva: u32) -> usize {
        self.by_address.partition_point(|export| export.start <= rva)
    }
}

impl Symbols for Exports {
    fn detail(&self) -> Detail {
        Detail::Exports
    }

    fn symbol_at(&self, rva: u32) -> Option<Symbol> {
        self.by_address[..self.count_up_to(rva)].last().cloned()
    }

    fn symbol_after(&self, rva: u32) -> Option<Symbol> {
        self.by_address.get(self.count_up_to(rva)).cloned()
    }

    fn find(&self, name: &str) -> Vec<Symbol> {
        self.by_address.iter().filter(|symbol| symbol.name.eq_ignore_ascii_case(name)).cloned().collect()
    }

    fn list<'a>(&'a self, part: Part, filter: Filter<'a>) -> Entries<'a> {
        let wanted =
            self.by_address.iter().filter(move |it| part == Part::Publics && (filter.is_wanted)(&it.name));
        Box::new(wanted.map(|symbol| Entry { symbol: symbol.clone(), kind: EntryKind::PublicCode }))
    }
}
