//! Going through all of a module's symbols.

use crate::Symbol;

/// Read lazily, so a listing that is dropped early costs little.
pub type Entries<'a> = Box<dyn Iterator<Item = Entry> + 'a>;

/// The parts of a listing, in WinDbg's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Variables,
    Functions,
    /// The linker's names, or the exports. Many repeat a variable or a function.
    Publics,
    /// The places that functions were inlined at. No index leads to them, so this reads every object file.
    Inlines,
}

#[derive(Clone, Copy)]
pub struct Filter<'a> {
    /// Asked before the rest of an entry is read.
    pub is_wanted: &'a dyn Fn(&str) -> bool,
    /// Ends the listing early, even while nothing is wanted.
    pub is_cancelled: &'a dyn Fn() -> bool,
    /// Whether a PDB's publics keep the names that the linker knew them by.
    pub is_decorated: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub symbol: Symbol,
    pub kind: EntryKind,
}

#[derive(Clone, Debug)]
pub enum EntryKind {
    Variable(TypeId),
    Function(Option<TypeId>),
    PublicCode,
    PublicData,
    Inline { caller: Symbol },
}

/// A type, to the symbols that gave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeId(pub(crate) u32);

impl Part {
    pub const ALL: [Part; 4] = [Part::Variables, Part::Functions, Part::Publics, Part::Inlines];
}

impl<'a> Filter<'a> {
    pub const ALL: Self = Filter { is_wanted: &|_| true, is_cancelled: &|| false, is_decorated: false };

    pub(crate) fn until_cancelled<I: Iterator>(self, items: I) -> impl Iterator<Item = I::Item> + use<'a, I> {
        items.take_while(move |_| !(self.is_cancelled)())
    }
}

impl EntryKind {
    pub fn is_code(&self) -> bool {
        !matches!(self, EntryKind::Variable(_) | EntryKind::PublicData)
    }
}
