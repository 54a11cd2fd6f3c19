//! The kernel's lists of drivers, in its memory.

use std::collections::HashSet;

use wdbg_model::{Arch, DebuggerData, ImageId, Module, Notices, ReadAt, ReadExt, Window, kd, utf16};

use crate::pe;

pub const DRIVER_LIMIT: usize = 1 << 14;
pub const NAME_LIMIT: u64 = 2048;
/// The kernel keeps a ring of this many.
pub const UNLOADED_COUNT: u64 = 50;

pub fn module(path: String, base: u64, size: u64) -> Module {
    Module { base, path, image: ImageId { timestamp: 0, size: size as u32 }, ..Module::default() }
}

/// An entry starts as every loader entry does: three pairs of links, the base, the entry point, the size and two names.
pub fn loaded(arch: Arch, memory: &impl ReadAt, head: u64, notices: &Notices) -> Vec<Module> {
    let (word, mut modules, mut seen) = (arch.pointer_size(), Vec::new(), HashSet::new());
    let mut next = memory.pointer(arch, head);
    while let Some(at) = next.filter(|&it| it != head && modules.len() < DRIVER_LIMIT && seen.insert(it)) {
        let entry = Window::new(memory, at, u64::MAX);
        let path = path_in(arch, memory, at).unwrap_or_default();
        let place = entry.pointer(arch, 6 * word).zip(entry.u32(8 * word));
        modules.extend(place.map(|(base, size)| {
            pe::completed(module(path, base, size.into()), &Window::new(memory, base, size.into()))
        }));
        next = entry.pointer(arch, 0);
    }
    if next != Some(head) {
        notices.add(format!(
            "The kernel's list of drivers is damaged, or cannot be read, after {} of them.",
            modules.len()
        ));
    }
    modules
}

/// `None` unless `head` is that of a list.
pub fn first_base(arch: Arch, memory: &impl ReadAt, head: u64) -> Option<u64> {
    let (word, entry) = (arch.pointer_size(), Window::new(memory, memory.pointer(arch, head)?, u64::MAX));
    entry.pointer(arch, word).filter(|&back| back == head).and_then(|_| entry.pointer(arch, 6 * word))
}

pub fn first_path(arch: Arch, memory: &impl ReadAt, head: u64) -> Option<String> {
    path_in(arch, memory, memory.pointer(arch, head)?)
}

fn path_in(arch: Arch, memory: &impl ReadAt, entry: u64) -> Option<String> {
    let name = |index| counted_text(arch, memory, entry.checked_add(index * arch.pointer_size())?);
    name(9).or_else(|| name(11))
}

/// The latest first. An entry has a name, a start, an end and a time.
pub fn unloaded(data: &DebuggerData, memory: &impl ReadAt) -> Option<Vec<Module>> {
    let (arch, word) = (data.arch, data.arch.pointer_size());
    let ring = memory.pointer(arch, data.address(kd::MM_UNLOADED_DRIVERS)?).filter(|&it| it != 0)?;
    let next = u64::from(memory.u32(data.address(kd::MM_LAST_UNLOADED_DRIVER)?)?);
    let entry = |age: u64| {
        let at = ring.checked_add((next + UNLOADED_COUNT - age) % UNLOADED_COUNT * (4 * word + 8))?;
        let [start, end] = [2, 3].map(|index| memory.pointer(arch, at.wrapping_add(index * word)));
        Some(module(counted_text(arch, memory, at)?, start?, end?.checked_sub(start?)?))
    };
    Some((1..=UNLOADED_COUNT).map_while(entry).collect())
}

/// Of a `UNICODE_STRING`, unless it is empty.
fn counted_text(arch: Arch, memory: &impl ReadAt, at: u64) -> Option<String> {
    let length = memory.u16(at).map(u64::from).filter(|it| (1..=NAME_LIMIT).contains(it))?;
    Some(utf16(&memory.bytes(memory.pointer(arch, at.checked_add(arch.pointer_size())?)?, length)?))
}
