//! Physical pages, which follow each other in the file. A list of runs, or a bitmap, says which they are.

use std::cell::RefCell;

use wdbg_model::{File, Memory, Notices, PhysicalMemory, ReadAt, ReadExt, Window, at_most, read_pieces};

use super::header::{self, Header};
use crate::{
    OpenError,
    memory::{Captured, FileMemory},
};

const PAGE: u64 = 0x1000;
const RANGE_LIMIT: u64 = 1 << 23;
/// The bytes of a bitmap that are counted together.
const BLOCK: u64 = 512;
/// That of 256 TiB of memory.
const BITMAP_LIMIT: u64 = 1 << 36;

pub struct Pages {
    index: Index,
    top: u64,
}

enum Index {
    Runs { memory: FileMemory, end: u64 },
    Bitmap(Bitmap),
}

/// It is counted only as far as it has been needed, so that a large dump opens at once.
struct Bitmap {
    file: File,
    bits: Window<File>,
    first_page: u64,
    /// How many pages lie before each block.
    counts: RefCell<Vec<u64>>,
}

impl Pages {
    pub fn read(header: &Header, notices: &Notices) -> Result<Self, OpenError> {
        let (file, word) = (&header.file, header.arch.pointer_size());
        let second = Window::new(file.clone(), header.size, u64::MAX);
        let is_signed =
            |at, signatures: &[&[u8; 8]]| second.array(at).is_some_and(|it| signatures.contains(&&it));
        let run = |list: u64, word: u64, index: u64| {
            let at = list + 2 * word * index;
            file.uint(at, word).zip(file.uint(at + word, word))
        };
        let pages = match header.kind {
            header::FULL => {
                let list = header.either(0x64, 0x88);
                let count = file.u32(list).map(u64::from).filter(|count| (count + 1) * 2 * word <= 700);
                count.map(|count| {
                    Pages::of_runs(
                        file,
                        header.size,
                        (1..=count).map_while(|it| run(list, word, it)),
                        notices,
                    )
                })
            }
            header::SUMMARY if is_signed(0, &[b"SDMPDUMP"]) => {
                let numbers = [0xc, 0x10, 0x14].map(|at| second.u32(at).map(u64::from));
                Pages::of_bitmap(file, numbers, second.part(header.either(0x20, 0x28), u64::MAX), notices)
            }
            header::BITMAP | header::LIVE_BITMAP if is_signed(0, &[b"SDMPDUMP", b"FDMPDUMP"]) => {
                let numbers = [0x20, 0x30, 0x28].map(|at| second.u64(at));
                Pages::of_bitmap(file, numbers, second.part(0x38, u64::MAX), notices)
            }
            header::KERNEL_RANGES..=header::COMPLETE_RANGES if is_signed(4, &[b"RDMPDUMP"]) => {
                let list = header.size + 0x30;
                // A complete dump's list ends when it has named all its pages; the others end with an empty range.
                let total =
                    second.u64(0x28).filter(|_| header.kind == header::COMPLETE_RANGES).unwrap_or(u64::MAX);
                second.u64(0x18).map(|first_page| {
                    let count = (first_page.saturating_sub(list) / 16).min(RANGE_LIMIT);
                    let runs = (0..count).map_while(|it| run(list, 8, it)).scan(total, |left, run| {
                        let is_wanted = *left > 0 && run.1 > 0;
                        *left = left.saturating_sub(run.1);
                        is_wanted.then_some(run)
                    });
                    Pages::of_runs(file, first_page, runs, notices)
                })
            }
            _ => None,
        };
        pages.ok_or(OpenError::NoPageList)
    }

    /// Each run is a first page and a count.
    fn of_runs(
        file: &File,
        first_page: u64,
        runs: impl Iterator<Item = (u64, u64)>,
        notices: &Notices,
    ) -> Self {
        let (mut end, mut top) = (first_page, 0);
        let ranges = runs.map(|(page, count)| {
            let range = Captured {
                address: page.saturating_mul(PAGE),
                size: count.saturating_mul(PAGE),
                offset: end,
            };
            (end, top) = (end.saturating_add(range.size), range.address.saturating_add(range.size).max(top));
            range
        });
        let memory = FileMemory::new(file.clone(), ranges, std::iter::empty(), notices);
        Pages { index: Index::Runs { memory, end }, top }
    }

    fn of_bitmap(
        file: &File,
        [first_page, bit_count, present]: [Option<u64>; 3],
        bits: Window<File>,
        notices: &Notices,
    ) -> Option<Self> {
        let (first_page, bit_count) = (first_page?, bit_count.filter(|&it| it <= BITMAP_LIMIT)?);
        crate::memory::report_missing(
            first_page.saturating_add(present?.saturating_mul(PAGE)).saturating_sub(file.size()),
            notices,
        );
        let bits = bits.part(0, bit_count.div_ceil(8).min(file.size()));
        let bitmap = Bitmap { file: file.clone(), bits, first_page, counts: RefCell::new(vec![0]) };
        Some(Pages { index: Index::Bitmap(bitmap), top: bit_count * PAGE })
    }

    pub fn end_in_file(&self) -> u64 {
        match &self.index {
            Index::Runs { end, .. } => *end,
            Index::Bitmap(bitmap) => bitmap.offset_of(8 * bitmap.bits.size()),
        }
    }
}

impl Bitmap {
    /// Where a page is in the file, or would be.
    fn offset_of(&self, page: u64) -> u64 {
        let ones = |start: u64, size| {
            let bytes = self.bits.bytes_up_to(start, size);
            let (words, rest) = bytes.as_chunks();
            let ones = words.iter().map(|&it| u64::from_le_bytes(it)).chain(rest.iter().map(|&it| it.into()));
            u64::from(ones.map(u64::count_ones).sum::<u32>())
        };
        let (byte, mut counts) = (page / 8, self.counts.borrow_mut());
        for block in counts.len() - 1..(byte / BLOCK) as usize {
            let count = counts[block] + ones(block as u64 * BLOCK, BLOCK);
            counts.push(count);
        }
        let within_byte = (self.bits.u8(byte).unwrap_or(0) & !(0xff << (page % 8))).count_ones();
        let before = counts[(byte / BLOCK) as usize]
            + ones(byte - byte % BLOCK, byte % BLOCK)
            + u64::from(within_byte);
        self.first_page.saturating_add(before * PAGE)
    }

    fn has(&self, page: u64) -> bool {
        self.bits.u8(page / 8).is_some_and(|byte| byte >> (page % 8) & 1 == 1)
    }
}

impl ReadAt for Pages {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        match &self.index {
            Index::Runs { memory, .. } => memory.read_at(address, into),
            Index::Bitmap(bitmap) => read_pieces(address, into, |at, into| match bitmap.has(at / PAGE) {
                true => bitmap.file.read_at(
                    bitmap.offset_of(at / PAGE).saturating_add(at % PAGE),
                    at_most(into, PAGE - at % PAGE),
                ),
                false => 0,
            }),
        }
    }
}

impl Memory for Pages {
    fn next_readable(&self, address: u64) -> Option<u64> {
        match &self.index {
            Index::Runs { memory, .. } => memory.next_readable(address),
            Index::Bitmap(bitmap) => {
                let bytes = (address / PAGE / 8..).map_while(|index| Some((index, bitmap.bits.u8(index)?)));
                let pages = bytes.filter(|it| it.1 != 0).flat_map(|(index, _)| 8 * index..8 * index + 8);
                pages
                    .filter(|&page| page >= address / PAGE && bitmap.has(page))
                    .map(|page| address.max(page * PAGE))
                    .next()
            }
        }
    }
}

impl PhysicalMemory for Pages {
    fn top(&self) -> u64 {
        self.top
    }
}
