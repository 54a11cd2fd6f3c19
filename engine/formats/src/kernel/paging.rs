//! Virtual memory, through the page tables in physical memory.

use std::{cell::Cell, collections::HashSet, rc::Rc};

use wdbg_model::{
    Arch, Memory, PageEntry, PageEntryKind, Paging, PhysicalMemory, ReadAt, ReadExt, Registers, Translation,
    at_most, read_pieces, registers::x86,
};

use super::header::Header;

const PAGE: u64 = 0x1000;
const VALID: u64 = 1;
const X86_LARGE: u64 = 1 << 7;
const ARM64_TABLE: u64 = 1 << 1;
const CR0_PAGING: u64 = 1 << 31;
const CR4_PAE: u64 = 1 << 5;
const CR4_LA57: u64 = 1 << 12;
/// Windows' own bits, in an entry that is not valid.
const PROTOTYPE: u64 = 1 << 10;
const TRANSITION: u64 = 1 << 11;
/// A search for memory gives up here, and says that it may be anywhere further on.
const SKIP_LIMIT: usize = 64;
const TABLE_LIMIT: usize = 4096;

#[derive(Clone, Copy)]
struct Scheme {
    /// Of each level, from the top: the lowest bit of its index.
    shifts: &'static [u32],
    address_bits: u32,
    entry_size: u64,
    frame_mask: u64,
    root_mask: u64,
}

const FRAME_48: u64 = 0x0000_ffff_ffff_f000;
const FRAME_52: u64 = 0x000f_ffff_ffff_f000;
const FOUR_LEVELS: Scheme = Scheme {
    shifts: &[39, 30, 21, 12],
    address_bits: 48,
    entry_size: 8,
    frame_mask: FRAME_48,
    root_mask: FRAME_48,
};
const FIVE_LEVELS: Scheme = Scheme {
    shifts: &[48, 39, 30, 21, 12],
    address_bits: 57,
    entry_size: 8,
    frame_mask: FRAME_52,
    root_mask: FRAME_52,
};
const PAE: Scheme = Scheme { shifts: &[30, 21, 12], address_bits: 32, root_mask: 0xffff_ffe0, ..FOUR_LEVELS };
const TWO_LEVELS: Scheme = Scheme {
    shifts: &[22, 12],
    address_bits: 32,
    entry_size: 4,
    frame_mask: 0xffff_f000,
    root_mask: 0xffff_f000,
};

pub struct PageTables {
    arch: Arch,
    scheme: Scheme,
    pages: Rc<dyn PhysicalMemory>,
    root: Cell<u64>,
    /// The page that was translated last, and where it is.
    last: Cell<Option<(u64, Option<u64>)>>,
    fallback: Cell<Option<Fallback>>,
}

/// For the upper half, while the root is one that hides the kernel from user mode.
#[derive(Clone, Copy)]
struct Fallback {
    root: u64,
    /// An address that only such a root lacks.
    witness: u64,
    is_needed: bool,
}

impl PageTables {
    fn new(arch: Arch, scheme: Scheme, pages: Rc<dyn PhysicalMemory>, root: u64) -> Self {
        PageTables { arch, scheme, pages, root: root.into(), last: None.into(), fallback: None.into() }
    }

    /// Those that a processor is using, if its control registers are known and it pages. ARM64's root is not among them.
    pub fn of(registers: &Registers, pages: Rc<dyn PhysicalMemory>) -> Option<Self> {
        let (arch, cr4) = (registers.arch, registers.get(x86::CR4)?);
        let scheme = match arch {
            Arch::X86 if cr4 & CR4_PAE == 0 => TWO_LEVELS,
            Arch::X86 => PAE,
            Arch::X64 if cr4 & CR4_LA57 == 0 => FOUR_LEVELS,
            Arch::X64 => FIVE_LEVELS,
            Arch::Arm64 => return None,
        };
        let root = registers
            .get(x86::CR3)
            .filter(|_| registers.get(x86::CR0).is_none_or(|it| it & CR0_PAGING != 0))?;
        Some(PageTables::new(arch, scheme, pages, root))
    }

    pub fn of_arm64(root: u64, pages: Rc<dyn PhysicalMemory>) -> Self {
        PageTables::new(Arch::Arm64, FOUR_LEVELS, pages, root)
    }

    /// The header does not say how many levels x64 used. With the wrong number, the list of drivers is not a list.
    pub(super) fn find(header: &Header, pages: Rc<dyn PhysicalMemory>) -> Self {
        let (arch, head) = (header.arch, header.module_list);
        let with = |scheme| PageTables::new(arch, scheme, pages.clone(), header.root);
        let has_list =
            |it: &PageTables| it.u64(head).and_then(|first| it.u64(first.wrapping_add(8))) == Some(head);
        match arch {
            Arch::X86 => with(if header.has_pae() { PAE } else { TWO_LEVELS }),
            Arch::X64 if !has_list(&with(FOUR_LEVELS)) && has_list(&with(FIVE_LEVELS)) => with(FIVE_LEVELS),
            Arch::X64 | Arch::Arm64 => with(FOUR_LEVELS),
        }
    }

    pub(super) fn arch(&self) -> Arch {
        self.arch
    }

    pub(super) fn with_root(&self, root: u64) -> Self {
        PageTables::new(self.arch, self.scheme, self.pages.clone(), root)
    }

    pub(super) fn fall_back_on(&self, root: u64, witness: u64) {
        self.fallback.set(Some(Fallback { root, witness, is_needed: false }));
        self.set_root(self.root());
    }

    /// As the root of every 64-bit Windows process does, somewhere in its upper half.
    pub(super) fn maps_itself(&self, root: u64) -> bool {
        let is_own = |&entry| u64::from_le_bytes(entry) & (self.scheme.frame_mask | VALID) == root | VALID;
        self.pages.bytes_up_to(root + PAGE / 2, PAGE / 2).as_chunks().0.iter().any(is_own)
    }

    /// The pages of the upper half that are mapped, in order. No table is entered twice, since Windows' map themselves.
    pub(super) fn kernel_pages(&self) -> impl Iterator<Item = u64> {
        let root = self.root() & self.scheme.root_mask;
        let (mut seen, mut next) = (HashSet::from([root]), Some(self.upper_half()));
        let step = move || {
            let address = next.filter(|_| seen.len() < TABLE_LIMIT)?;
            let Translation { entries, physical, .. } = self.walk(root, address);
            let is_entered_again = |it: &&PageEntry| {
                let is_entered = it.kind != PageEntryKind::Large && address % (1 << it.shift) == 0;
                it.shift > PAGE.ilog2() && is_entered && it.target.is_some_and(|table| !seen.insert(table))
            };
            let skipped =
                entries.iter().find(is_entered_again).or(entries.last().filter(|_| physical.is_none()));
            next = (address | !(u64::MAX << skipped.map_or(PAGE.ilog2(), |it| it.shift))).checked_add(1);
            Some(skipped.is_none().then_some(address))
        };
        std::iter::from_fn(step).flatten()
    }

    /// The lowest address of the upper half, if there are two.
    fn upper_half(&self) -> u64 {
        if self.arch == Arch::X86 { u64::MAX } else { u64::MAX << (self.scheme.address_bits - 1) }
    }

    fn is_canonical(&self, address: u64) -> bool {
        match self.arch {
            Arch::X86 => address >> 32 == 0,
            Arch::X64 | Arch::Arm64 => address <= !self.upper_half() || address >= self.upper_half(),
        }
    }

    fn entry(&self, address: u64, shift: u32) -> PageEntry {
        let value = self.pages.uint(address, self.scheme.entry_size);
        let bits = value.unwrap_or(0);
        let is_large = if self.arch == Arch::Arm64 { bits & ARM64_TABLE == 0 } else { bits & X86_LARGE != 0 };
        let frame = bits & self.scheme.frame_mask;
        let (kind, target) = match bits & VALID {
            VALID if is_large && (13..=30).contains(&shift) => {
                (PageEntryKind::Large, Some(frame >> shift << shift))
            }
            VALID => (PageEntryKind::Valid, Some(frame)),
            _ if bits & (TRANSITION | PROTOTYPE) == TRANSITION => {
                (PageEntryKind::Transition, Some(self.unguarded(frame)))
            }
            _ => (PageEntryKind::Absent, None),
        };
        PageEntry { address, value, kind, shift, target }
    }

    /// Against speculative reads, Windows sets the processor's highest address bit in an entry that is not valid.
    fn unguarded(&self, frame: u64) -> u64 {
        if frame >= self.pages.top().max(1 << 35) { frame ^ 1 << frame.ilog2() } else { frame }
    }

    fn walk(&self, root: u64, address: u64) -> Translation {
        let Scheme { shifts, address_bits, entry_size, root_mask, .. } = self.scheme;
        let (mut entries, mut above) = (Vec::<PageEntry>::new(), address_bits);
        let mut next = Some(root & root_mask).filter(|_| self.is_canonical(address));
        for &shift in shifts {
            let Some(table) =
                next.filter(|_| entries.last().is_none_or(|it| it.kind != PageEntryKind::Large))
            else {
                break;
            };
            let entry =
                self.entry(table + (address & !(u64::MAX << above)) / (1 << shift) * entry_size, shift);
            (next, above) = (entry.target, shift);
            entries.push(entry);
        }
        Translation {
            entries,
            depth: shifts.len(),
            physical: next.map(|page| page | address & !(u64::MAX << above)),
        }
    }

    fn page_of(&self, address: u64) -> Option<u64> {
        let page = address & !(PAGE - 1);
        let known = self.last.get().filter(|it| it.0 == page);
        let found = known.unwrap_or_else(|| (page, self.translate(self.root(), page).physical));
        self.last.set(Some(found));
        found.1
    }
}

impl Paging for PageTables {
    fn root(&self) -> u64 {
        self.root.get()
    }

    fn set_root(&self, root: u64) {
        let renewed =
            |it: Fallback| Fallback { is_needed: self.walk(root, it.witness).physical.is_none(), ..it };
        self.fallback.set(self.fallback.get().map(renewed));
        self.root.set(root);
        self.last.take();
    }

    fn translate(&self, root: u64, address: u64) -> Translation {
        let is_hidden = |it: &Fallback| it.is_needed && root == self.root() && address >= self.upper_half();
        self.walk(self.fallback.get().filter(is_hidden).map_or(root, |it| it.root), address)
    }
}

impl ReadAt for PageTables {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| {
            self.page_of(at)
                .map_or(0, |page| self.pages.read_at(page + at % PAGE, at_most(into, PAGE - at % PAGE)))
        })
    }
}

impl Memory for PageTables {
    fn next_readable(&self, mut address: u64) -> Option<u64> {
        for _ in 0..SKIP_LIMIT {
            let Translation { entries, physical, .. } = self.translate(self.root(), address);
            let shift = match (entries.last(), physical) {
                (_, Some(physical)) if self.pages.u8(physical).is_some() => break,
                (_, Some(_)) => PAGE.ilog2(),
                (Some(last), None) => last.shift,
                (None, None) => return Some(self.upper_half()).filter(|_| self.arch != Arch::X86),
            };
            address = (address | !(u64::MAX << shift)).checked_add(1)?;
        }
        Some(address)
    }
}
