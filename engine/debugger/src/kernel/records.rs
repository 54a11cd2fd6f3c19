//! The kernel's structures in memory, and the lists that link them. An error says which symbol or memory is lacking.

use std::collections::HashSet;

use wdbg_model::{ReadExt, kd};

use crate::{
    Session,
    error::{Error, Result},
    strings::Encoding,
    windows::fields::{Field, Layout},
};

/// Even a machine that leaks processes has fewer.
const CHAIN_LIMIT: usize = 1 << 20;

/// The types that drivers are compiled with, and which their PDBs therefore have too.
const PUBLIC_TYPES: [&str; 6] = [
    "_IRP",
    "_IO_STACK_LOCATION",
    "_DRIVER_OBJECT",
    "_DRIVER_EXTENSION",
    "_DEVICE_OBJECT",
    "_DEVOBJ_EXTENSION",
];

pub struct Record<'a> {
    session: &'a Session,
    name: &'static str,
    layout: Option<Layout>,
    pub address: u64,
}

/// The addresses on a list.
#[derive(Default)]
pub struct Chain {
    pub items: Vec<u64>,
    /// A sentence, if the list did not reach its end.
    pub broken: Option<String>,
}

impl Session {
    pub(crate) fn record(&self, name: &'static str, address: u64) -> Record<'_> {
        let from_a_driver = || {
            let mut drivers =
                self.modules.loaded.iter().filter(|it| PUBLIC_TYPES.contains(&name) && it.has_debug_file());
            drivers.find_map(|it| self.layout(&it.name, name).ok())
        };
        Record { session: self, name, layout: self.layout("nt", name).ok().or_else(from_a_driver), address }
    }

    /// Says how to get memory that a dump lacks.
    pub(crate) fn lacks(&self, what: &str, address: u64) -> Error {
        let cause = match self.target.paging() {
            _ if self.is_live() => "The address is wrong, or its page is paged out",
            Ok(_) => "The address is wrong, or its page was not in memory or was left out",
            Err(_) => {
                "A small dump holds little but the thread that crashed; a kernel or complete dump has more"
            }
        };
        format!("The {what} at {} {}. {cause}.", self.arch().format_plain(address), self.is_absent()).into()
    }

    /// How to say that something cannot be read.
    pub(crate) fn is_absent(&self) -> &'static str {
        if self.is_live() { "cannot be read" } else { "is not in the dump" }
    }

    /// What a variable of the kernel points to.
    pub(crate) fn global_pointer(&self, name: &str) -> Result<u64> {
        let address = self.global("nt", name)?;
        self.readable().pointer(self.arch(), address).ok_or_else(|| self.lacks(name, address))
    }

    /// Follows `next` from `first` until `end`.
    pub(crate) fn chain(
        &self,
        what: &str,
        first: u64,
        end: u64,
        next: impl Fn(u64) -> Option<u64>,
    ) -> Result<Chain> {
        let (mut items, mut seen, mut at) = (Vec::new(), HashSet::new(), first);
        let absent = format!("which {}", self.is_absent());
        let cause = loop {
            self.host.check_cancelled()?;
            match next(at) {
                _ if at == end => return Ok(Chain { items, broken: None }),
                None => break absent.as_str(),
                _ if !seen.insert(at) => break "where it has been before. It is damaged",
                _ if items.len() == CHAIN_LIMIT => break "beyond any likely length. It is damaged",
                Some(next) => items.push(std::mem::replace(&mut at, next)),
            }
        };
        let at = self.arch().format_plain(at);
        Ok(Chain { items, broken: Some(format!("The list of {what} leads to {at}, {cause}.")) })
    }

    /// The structures called `name` whose field `link` is on the list at `head`.
    pub(crate) fn list(&self, what: &str, head: u64, name: &'static str, link: &str) -> Result<Chain> {
        let offset = self.record(name, 0).address_of(link)?;
        let next = |at| self.readable().pointer(self.arch(), at);
        // An image file stands in for memory that a small dump lacks, and a head is null there.
        let Some(first) = next(head).filter(|&it| it != 0) else {
            return Ok(Chain {
                items: vec![],
                broken: Some(format!("The list of {what} {}.", self.is_absent())),
            });
        };
        let mut chain = self.chain(what, first, head, next)?;
        chain.items.iter_mut().for_each(|it| *it = it.wrapping_sub(offset));
        Ok(chain)
    }
}

impl Record<'_> {
    /// Another of the same type.
    pub fn at(&self, address: u64) -> Self {
        Record { layout: self.layout.clone(), address, ..*self }
    }

    pub fn layout(&self) -> Result<Layout> {
        self.layout.clone().map_or_else(|| self.session.layout("nt", self.name), Ok).map_err(|error| {
            match error {
                Error::Message(text) if PUBLIC_TYPES.contains(&self.name) => {
                    format!("{text} A driver's PDB will also do, once .reload /f has loaded it.").into()
                }
                error => error,
            }
        })
    }

    pub fn field(&self, path: &str) -> Result<Field> {
        self.layout.as_ref().map_or_else(|| self.layout()?.field(path), |it| it.field(path))
    }

    pub fn address_of(&self, path: &str) -> Result<u64> {
        Ok(self.address.wrapping_add(self.field(path)?.offset))
    }

    pub fn number(&self, path: &str) -> Result<u64> {
        self.field(path)?.read(self.session.readable(), self.address).ok_or_else(|| self.lacking())
    }

    /// For a field that some builds lack, or that an answer can do without.
    pub fn get(&self, path: &str) -> Option<u64> {
        self.layout.as_ref()?.field(path).ok()?.read(self.session.readable(), self.address)
    }

    /// The same, unless it is null.
    pub fn link(&self, path: &str) -> Option<u64> {
        self.get(path).filter(|&it| it != 0)
    }

    /// A field that the debugger data block places, and that therefore needs no symbols.
    pub fn known(&self, path: &str, field: kd::Offset, size: u64) -> Option<u64> {
        self.get(path).or_else(|| {
            let offset = self.session.kernel().ok()?.data.offset(field)?;
            self.session.readable().uint(self.address.checked_add(offset)?, size)
        })
    }

    /// Of a `UNICODE_STRING`.
    pub fn text(&self, path: &str) -> Option<String> {
        Encoding::Utf16.counted(self.session.arch(), self.session.readable(), self.address_of(path).ok()?)
    }

    /// The elements of an array of pointers, as far as the dump has them. It must have the first.
    pub fn pointers(&self, path: &str, limit: u64) -> Result<Vec<u64>> {
        let (arch, start) = (self.session.arch(), self.address_of(path)?);
        let element =
            |index| self.session.readable().pointer(arch, start.wrapping_add(index * arch.pointer_size()));
        let count = limit.min(self.field(path)?.size / arch.pointer_size());
        Some(Vec::from_iter((0..count).map_while(element)))
            .filter(|it| !it.is_empty())
            .ok_or_else(|| self.lacking())
    }

    pub fn all_pointers(&self, path: &str, limit: u64) -> Result<Vec<u64>> {
        let count = limit.min(self.field(path)?.size / self.session.arch().pointer_size());
        Some(self.pointers(path, limit)?).filter(|it| it.len() as u64 == count).ok_or_else(|| self.lacking())
    }

    /// Checks the byte with which the kernel marks its objects.
    pub fn of_type(self, code: u8, what: &str) -> Result<Self> {
        match self.session.readable().u8(self.address) {
            None => Err(self.lacking()),
            Some(found) if found & 0x7f == code => Ok(self),
            Some(found) => {
                let address = self.session.arch().format_plain(self.address);
                Err(format!("{address} is not {what}: its type is {found:#x} rather than {code:#x}.").into())
            }
        }
    }

    fn lacking(&self) -> Error {
        self.session.lacks(&self.name[1..], self.address)
    }
}

impl Chain {
    /// A list, with what is known to belong on it added if it is broken or needs symbols.
    pub(super) fn or_else(listed: Result<Chain>, known: impl Iterator<Item = u64>) -> Result<Chain> {
        let mut chain = match listed {
            Err(Error::Message(cause)) => Chain { items: vec![], broken: Some(cause) },
            listed => listed?,
        };
        for item in known {
            if chain.broken.is_some() && !chain.items.contains(&item) {
                chain.items.push(item);
            }
        }
        Ok(chain)
    }

    /// What was sought may lie beyond a break.
    pub(crate) fn not_found(&self, sentence: &str) -> Error {
        self.broken.as_ref().map_or(sentence.into(), |cause| format!("{sentence} {cause}").into())
    }
}
