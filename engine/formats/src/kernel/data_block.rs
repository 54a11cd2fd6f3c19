//! The `KDBG` block. Unless it was started for debugging, 64-bit Windows 8 and later keeps it encoded.

use wdbg_model::{Arch, DebuggerData, ReadAt, ReadExt};

/// From that of Windows 2000, to far more than the 0x3a8 bytes of today's.
const SIZES: std::ops::RangeInclusive<u32> = 0x200..=0x1000;
/// Two links, the tag with the size, and the kernel's base.
pub const HEAD_SIZE: usize = 32;

/// The kernel mixes each word with `KiWaitNever`, `KiWaitAlways` and the address of `KdpDataBlockEncoded`, which only
/// its symbols can find. But all that comes to one rotation and one mask, and the block's known fields give those away.
#[derive(Clone, Copy)]
struct Key {
    rotation: u32,
    mask: u64,
}

impl Key {
    fn recover(head: &[u8], base: u64) -> Option<Self> {
        let (tag, kernel_base) = (head.u64(0x10)?, head.u64(0x18)?);
        let key = |rotation| Key { rotation, mask: Key { rotation, mask: base }.decode(kernel_base) };
        (0..u64::BITS).map(key).find(|key| size_in(key.decode(tag)).is_some())
    }

    fn decode(self, word: u64) -> u64 {
        word.rotate_left(self.rotation).swap_bytes() ^ self.mask
    }
}

/// Decoded if need be, which takes the kernel's base. It is empty if there is no block at that address.
pub fn read(arch: Arch, memory: &(impl ReadAt + ?Sized), at: u64, base: u64) -> DebuggerData {
    let head = memory.bytes_up_to(at, HEAD_SIZE as u64);
    let plain = || Some(memory.bytes_up_to(at, size_in(head.u64(0x10)?)?));
    let decoded = || {
        let key = Key::recover(&head, base)?;
        let words = memory.bytes_up_to(at, size_in(key.decode(head.u64(0x10)?))?);
        let decode = |&word| key.decode(u64::from_le_bytes(word)).to_le_bytes();
        Some(words.as_chunks().0.iter().flat_map(decode).collect())
    };
    DebuggerData { arch, bytes: plain().or_else(decoded).unwrap_or_default() }
}

/// Whether these bytes start the block of a kernel at `base`.
pub fn is_head(arch: Arch, head: &[u8], base: u64) -> bool {
    let is_plain = head.u64(0x10).and_then(size_in).is_some() && head.pointer(arch, 0x18) == Some(base);
    // It is alone in its list, so its links are equal, and stay so when they are encoded.
    is_plain || head[..8] == head[8..16] && head[..8] != [0; 8] && Key::recover(head, base).is_some()
}

fn size_in(tag_and_size: u64) -> Option<u64> {
    let (tag, size) = ((tag_and_size as u32).to_le_bytes(), (tag_and_size >> 32) as u32);
    (&tag == b"KDBG" && SIZES.contains(&size)).then_some(size.into())
}
