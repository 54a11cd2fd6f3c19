//! Over KD, a debugger learns of the kernel and its drivers only by reading memory. A small dump records them in
//! other ways, so they are put back where the debugger will look.

use wdbg_model::{Arch, Edits, KernelInfo, Module, ReadExt, Target, file_name, kd};

#[derive(Default)]
pub struct Scaffold {
    pub bytes: Edits,
    /// The head of the list that the debugger data block is in, or zero if there is no block.
    pub data_list: u64,
}

impl Scaffold {
    pub fn new(target: &Target, kernel: &KernelInfo) -> Self {
        let (arch, mut scaffold) = (target.arch, Scaffold::default());
        let Ok(memory) = target.memory() else { return scaffold };
        // Windows leaves these addresses unused.
        let spare = if arch == Arch::X86 { 0xffc0_0000 } else { 0xffff_f7ff_0000_0000 };
        if let Some(next) = kernel.data.bytes.pointer(arch, 0) {
            let is_head = memory.pointer(arch, next) == Some(kernel.data_address);
            scaffold.data_list = if is_head { next } else { spare };
            scaffold.put_pointers(arch, spare, &[kernel.data_address; 2][..if is_head { 0 } else { 2 }]);
        }
        // A kernel that speaks KD itself has decoded its block by now.
        if memory.u64(kernel.data_address).is_some_and(|it| kernel.data.bytes.u64(0) != Some(it)) {
            scaffold.put(kernel.data_address, &kernel.data.bytes);
        }
        if target.physical_memory.is_some() {
            return scaffold;
        }
        if let Some(at) = kernel.data.address(kd::KI_BUG_CHECK_DATA).filter(|&it| memory.u8(it).is_none()) {
            let check = kernel.bug_check;
            scaffold.put_pointers(arch, at, &[&[check.code.into()][..], &check.parameters].concat());
        }
        if let Ok(modules) = target.modules() {
            scaffold.list_unloaded(kernel, spare + 0x1000, &modules.unloaded());
            scaffold.list_drivers(arch, kernel.module_list, spare + 0x4000, &modules.loaded());
        }
        scaffold
    }

    /// Each entry is a `KLDR_DATA_TABLE_ENTRY`, followed by its path.
    fn list_drivers(&self, arch: Arch, head: u64, mut at: u64, modules: &[Module]) {
        const ENTRY_SIZE: u64 = 0x100;
        let (word, mut previous) = (arch.pointer_size(), head);
        for module in modules {
            let (text, size) = (at + ENTRY_SIZE, self.put_text(at + ENTRY_SIZE, &module.path));
            let name_size = 2 * file_name(&module.path).encode_utf16().count() as u64;
            self.put(at, &[0; ENTRY_SIZE as usize]);
            self.put_pointers(arch, previous, &[at]);
            self.put_pointers(arch, at + word, &[previous]);
            self.put_pointers(arch, at + 6 * word, &[module.base, 0, module.image.size.into()]);
            self.put_pointers(arch, at + 9 * word, &[size | size << 16, text]);
            self.put_pointers(arch, at + 11 * word, &[name_size | name_size << 16, text + size - name_size]);
            (previous, at) = (at, (text + size + 2).next_multiple_of(16));
        }
        self.put_pointers(arch, previous, &[head]);
        self.put_pointers(arch, head.wrapping_add(word), &[previous]);
    }

    /// A ring of names, ranges and times, with the latest last. A small dump's names are short, and it has no times.
    fn list_unloaded(&self, kernel: &KernelInfo, ring: u64, modules: &[Module]) {
        let (arch, data) = (kernel.data.arch, &kernel.data);
        let places = data.address(kd::MM_UNLOADED_DRIVERS).zip(data.address(kd::MM_LAST_UNLOADED_DRIVER));
        let Some((start, next)) = places else { return };
        let entry_size = 4 * arch.pointer_size() + 8;
        self.put_pointers(arch, start, &[ring]);
        self.put(next, &(modules.len() as u32).to_le_bytes());
        self.put(ring, &[0; 0x1000]);
        for (module, index) in modules.iter().rev().zip(0..) {
            let text = ring + 0x1000 + 0x40 * index;
            let (size, range) = (self.put_text(text, &module.path), module.range());
            self.put_pointers(
                arch,
                ring + index * entry_size,
                &[size | size << 16, text, range.start, range.end],
            );
        }
    }

    /// Gives its size, without the NUL.
    fn put_text(&self, at: u64, text: &str) -> u64 {
        let bytes = Vec::from_iter(text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
        self.put(at, &bytes);
        bytes.len() as u64 - 2
    }

    fn put_pointers(&self, arch: Arch, at: u64, values: &[u64]) {
        let bytes =
            values.iter().flat_map(|it| it.to_le_bytes().into_iter().take(arch.pointer_size() as usize));
        self.put(at, &Vec::from_iter(bytes));
    }

    /// Past the limit on edits, the list of a damaged dump is cut short.
    fn put(&self, at: u64, bytes: &[u8]) {
        self.bytes.write(at, bytes).ok();
    }
}
