//! Finds a kernel in the memory of a machine that does not say where it is. It needs neither files nor symbols.

use std::{collections::HashSet, ops::Range};

use wdbg_model::{Arch, Paging, ReadAt, ReadExt, Registers, Window, file_stem, kd, registers::x86};

use super::{Anchors, PageTables, data_block, drivers, processors};
use crate::pe::{self, Headers};

const PAGE: u64 = 0x1000;
const LARGE_PAGE: u64 = 2 << 20;
/// That of Windows 11 takes 21 MiB.
const IMAGE_LIMIT: u64 = 32 << 20;
/// Divide error, page fault and general protection. Every kernel handles them itself.
const VECTORS: [u64; 3] = [0, 14, 13];
/// Windows makes the System process's tables early, and low.
const SYSTEM_ROOT_LIMIT: u64 = 16 << 20;
const ROOT_LIMIT: usize = 16;
const PAGE_LIMIT: usize = 200_000;
const IMAGE_COUNT_LIMIT: usize = 64;

/// Addresses that are likely to be in the kernel's code, the likeliest first.
pub fn hints(registers: &Registers, memory: &(impl ReadAt + ?Sized)) -> Vec<u64> {
    VECTORS.into_iter().filter_map(|it| gate(registers, memory, it)).chain(registers.ip()).collect()
}

/// Where a processor's IDT sends an interrupt.
pub fn gate(registers: &Registers, memory: &(impl ReadAt + ?Sized), vector: u64) -> Option<u64> {
    let size = 2 * registers.arch.pointer_size();
    let table = registers.get(x86::IDTR).filter(|_| registers.arch != Arch::Arm64)?;
    let gate = memory.bytes(table.checked_add(vector * size)?, size)?;
    Some(gate.uint(0, 2)? | gate.uint(6, 2)? << 16 | gate.uint(8, 4).unwrap_or(0) << 32)
}

/// NT, if one of the hints is in its image.
pub fn find_nt(memory: &impl ReadAt, hints: &[u64], arch: Arch) -> Option<Anchors> {
    find_near(memory, hints, arch).filter(|it| !is_secure(arch, memory, it))
}

/// NT, from the registers of a machine's processors, whose first has these tables.
///
/// Against Meltdown, a processor in user mode may have tables that map next to nothing of the kernel. So others are
/// tried too, and from now on `tables` falls back on the kernel's own.
pub fn find_nt_on(tables: &PageTables, processors: &[Registers]) -> Option<Anchors> {
    let (own, arch) = (tables.root(), processors.first()?.arch);
    let hints = Vec::from_iter(processors.iter().take(ROOT_LIMIT).flat_map(|it| hints(it, tables)));
    let witness = *hints.iter().find(|&&it| is_in_kernel_space(arch, it))?;
    let place = |root| tables.translate(root, witness).physical;
    let expected = place(own);
    let in_use = processors.iter().filter_map(|it| it.get(x86::CR3));
    let low = (0..SYSTEM_ROOT_LIMIT).step_by(PAGE as usize).filter(|&it| tables.maps_itself(it));
    let mut seen = HashSet::new();
    let roots = [own].into_iter().chain(in_use.take(ROOT_LIMIT)).chain(low);
    let (root, anchors) = roots
        .filter(|&root| seen.insert(root) && place(root) == expected)
        .take(2 * ROOT_LIMIT)
        .find_map(|root| Some((root, find_nt(&tables.with_root(root), &hints, arch)?)))?;
    // A process's tables go when it ends.
    let lasting = system_root(arch, &tables.with_root(root), &anchors)
        .filter(|&it| tables.translate(it, anchors.module_list).physical.is_some());
    tables.fall_back_on(lasting.unwrap_or(root), anchors.module_list);
    Some(anchors)
}

/// The Secure Kernel, in the tables of VTL1. If no hint is in its image, all that they map is searched.
pub fn find_secure_kernel(tables: &PageTables, hints: &[u64]) -> Option<Anchors> {
    let arch = tables.arch();
    let is_wanted = |anchors: &Anchors| is_secure(arch, tables, anchors);
    find_near(tables, hints, arch).filter(is_wanted).or_else(|| {
        let pages = tables.kernel_pages().take(PAGE_LIMIT);
        let images = pages.filter_map(|base| Some((base, headers_at(tables, base, arch)?)));
        images
            .take(IMAGE_COUNT_LIMIT)
            .filter_map(|(base, headers)| anchors_of(tables, base, &headers, arch))
            .find(is_wanted)
    })
}

/// A kernel is the first in its own list.
pub(super) fn is_secure(arch: Arch, memory: &impl ReadAt, anchors: &Anchors) -> bool {
    drivers::first_path(arch, memory, anchors.module_list).is_some_and(|it| names_secure_kernel(&it))
}

fn names_secure_kernel(path: &str) -> bool {
    file_stem(path).to_ascii_lowercase().starts_with("securekernel")
}

fn is_in_kernel_space(arch: Arch, address: u64) -> bool {
    address >> (8 * arch.pointer_size() - 1) == 1
}

fn find_near(memory: &impl ReadAt, hints: &[u64], arch: Arch) -> Option<Anchors> {
    let mut searched = Vec::<Range<u64>>::new();
    hints.iter().filter(|&&it| is_in_kernel_space(arch, it)).find_map(|&hint| {
        if searched.iter().any(|it| it.contains(&hint)) {
            return None;
        }
        let Some((base, headers)) = image_around(memory, hint, arch) else {
            searched.push(hint - IMAGE_LIMIT / 2..hint.saturating_add(LARGE_PAGE));
            return None;
        };
        searched.push(base..base.saturating_add(headers.id.size.into()));
        anchors_of(memory, base, &headers, arch)
    })
}

/// Today's kernels start on a large page, which spares thousands of reads. Holes on the way are sections that were
/// discarded or paged out.
fn image_around(memory: &impl ReadAt, address: u64, arch: Arch) -> Option<(u64, Headers)> {
    let starts = |step: u64| (0..IMAGE_LIMIT / step).map(move |index| (address / step - index) * step);
    starts(LARGE_PAGE).chain(starts(PAGE)).find_map(|base| {
        Some((base, headers_at(memory, base, arch).filter(|it| address - base < it.id.size.into())?))
    })
}

fn headers_at(memory: &impl ReadAt, base: u64, arch: Arch) -> Option<Headers> {
    memory.array(base).filter(|it| it == b"MZ")?;
    Headers::read(&Window::new(memory, base, PAGE)).filter(|it| pe::arch_of(it.machine) == Some(arch))
}

/// An image may be mapped twice. The true base is the one that its own variables name.
fn anchors_of(memory: &impl ReadAt, base: u64, headers: &Headers, arch: Arch) -> Option<Anchors> {
    let image = Window::new(memory, base, headers.id.size.into());
    let anchors = |module_list, debugger_data| {
        let is_first = drivers::first_base(arch, memory, module_list) == Some(base);
        is_first.then_some(Anchors { base, module_list, debugger_data, build: 0 })
    };
    let by_block = |rva, head: &[u8]| {
        let at = base.checked_add(rva).filter(|_| data_block::is_head(arch, head, base))?;
        anchors(data_block::read(arch, memory, at, base).address(kd::PS_LOADED_MODULE_LIST)?, at)
    };
    let by_export = || anchors(base.checked_add(export(headers, &image, "PsLoadedModuleList")?)?, 0);
    // The Secure Kernel exports no list, but has few variables.
    let by_list = || {
        headers.pdb(&image).filter(|it| names_secure_kernel(&it.path))?;
        search_variables(headers, &image, |rva, _| anchors(base.checked_add(rva)?, 0))
    };
    let found = search_variables(headers, &image, by_block).or_else(by_export).or_else(by_list)?;
    // Without the block there is no label to tell the build.
    let number = || image.u16(export(headers, &image, "NtBuildNumber")?);
    Some(Anchors { build: (found.debugger_data == 0).then(number).flatten().unwrap_or(0).into(), ..found })
}

/// Offers each aligned place in the writable sections, by RVA, with the bytes that start there.
fn search_variables<T>(
    headers: &Headers,
    image: &impl ReadAt,
    look: impl Fn(u64, &[u8]) -> Option<T>,
) -> Option<T> {
    let sections = headers.sections.iter().filter(|it| it.is_writable);
    let pages = sections.flat_map(|it| it.range.clone().step_by(PAGE as usize));
    pages.take((IMAGE_LIMIT / PAGE) as usize).find_map(|page| {
        let bytes = image.bytes_up_to(page, PAGE + data_block::HEAD_SIZE as u64 - 8);
        let places = bytes.windows(data_block::HEAD_SIZE).zip(page..).step_by(8);
        places.into_iter().find_map(|(head, rva)| look(rva, head))
    })
}

/// Its RVA.
pub fn export(headers: &Headers, image: &impl ReadAt, name: &str) -> Option<u64> {
    let name_at = headers.export_names(image);
    let mut exports = headers.exports(image).into_iter();
    exports.find(|it| it.name_rva.and_then(&name_at).is_some_and(|it| it == name)).map(|it| it.rva.into())
}

/// That of the process to which the first processor's idle thread belongs.
fn system_root(arch: Arch, memory: &impl ReadAt, anchors: &Anchors) -> Option<u64> {
    let data = data_block::read(arch, memory, anchors.debugger_data, anchors.base);
    let path = [kd::PRCB_IDLE_THREAD, kd::THREAD_APC_PROCESS, kd::PROCESS_DIRECTORY_BASE];
    path.into_iter().fold(processors::prcb(&data, memory, 0), |at, field| {
        processors::pointer_in(&data, memory, at, field)
    })
}
