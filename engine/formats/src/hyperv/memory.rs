//! The guest's memory. Its ranges are laid end to end and cut into blocks, each the value of a key.

use std::{collections::HashMap, ops::Range, rc::Rc};

use wdbg_model::{
    File, Memo, Memory, Notices, PhysicalMemory, RangeMap, ReadAt, ReadExt, Window, at_most, read_pieces,
};

use super::{
    store::{Key, Store},
    xpress,
};

const PAGE: u64 = 0x1000;
const BLOCK: u64 = 1 << 20;
const ADDRESS_LIMIT: u64 = 1 << 52;
/// Four for each page.
const RECORD_LIMIT: usize = 1024;
const REMEMBERED_BLOCKS: usize = 512;
const REMEMBERED_PAGES: usize = 4096;

/// What a record may start with, besides the stored size of one page.
const END: u32 = 0xffff_ffff;
const FILLED_PAGE: u32 = 0xffff_fffe;
const FILLED_PAGES: u32 = 0xffff_fffd;
const SIZED: u32 = 0xffff_fffc;

pub struct GuestMemory {
    /// Physical addresses, and where each range starts among the blocks.
    pub ranges: Vec<(Range<u64>, u64)>,
    /// Whether a range lies in a block that has no key.
    pub lacks_blocks: bool,
    /// What to add to an address, wrapping, to get its place among the blocks.
    shifts: RangeMap<u64>,
    blocks: HashMap<u64, Window<File>>,
    /// A block's pages are compressed one by one, so only those that are read are expanded.
    records: Memo<u64, Rc<RangeMap<Record>>>,
    pages: Memo<u64, Vec<u8>>,
    /// A record may hold many pages, so the last one that was expanded is kept, by its place.
    expanded: Memo<u64, Vec<u8>>,
    notices: Notices,
}

enum Record {
    Pattern([u8; 8]),
    Raw(Window<File>),
    Compressed(Window<File>),
}

impl GuestMemory {
    /// `None` if none was saved.
    pub fn read(store: &Store, notices: Notices) -> Option<Self> {
        let numbered = |prefix: &'static str| {
            let number = move |key: &Key| key.name.strip_prefix(prefix)?.parse::<u64>().ok();
            store.children("savedstate").filter_map(move |key| Some((number(key)?, key.value.clone())))
        };
        let range = |(_, description): (u64, Window<File>)| {
            let bytes = |at| description.u64(at)?.checked_mul(PAGE).filter(|&it| it < ADDRESS_LIMIT);
            let (size, place, start) = (bytes(8)?, bytes(16)?, bytes(24)?);
            Some((start..start + size, place))
        };
        let mut ranges = Vec::from_iter(numbered("RamMemoryBlock").filter_map(range));
        ranges.sort_by_key(|it| it.0.start);
        let blocks = HashMap::from_iter(numbered("RamBlock"));
        (!ranges.is_empty() && !blocks.is_empty()).then(|| GuestMemory {
            shifts: ranges
                .iter()
                .map(|(range, place)| (range.clone(), place.wrapping_sub(range.start)))
                .collect(),
            lacks_blocks: lacks_blocks(&ranges, &blocks),
            ranges,
            blocks,
            records: Memo::new(REMEMBERED_BLOCKS),
            pages: Memo::new(REMEMBERED_PAGES),
            expanded: Memo::new(1),
            notices,
        })
    }

    /// How many there are, and how many of those are compressed.
    pub fn block_counts(&self) -> (usize, usize) {
        (self.blocks.len(), self.blocks.values().filter(|it| it.size() != BLOCK).count())
    }

    /// As much of a page of a compressed block as is sound.
    fn expand(&self, block: &Window<File>, place: u64, address: u64) -> Vec<u8> {
        let records = self.records.get(place / BLOCK, || Rc::new(records_of(block)));
        let mut page = vec![0; PAGE as usize];
        let count = read_pieces(place % BLOCK, &mut page, |at, into| {
            let Some((range, record)) = records.get(at) else { return 0 };
            let (offset, into) = (at - range.start, at_most(into, range.end - at));
            match record {
                Record::Pattern(pattern) => {
                    into.iter_mut().zip(offset..).for_each(|(byte, at)| *byte = pattern[at as usize % 8]);
                    into.len()
                }
                Record::Raw(bytes) => bytes.read_at(offset, into),
                Record::Compressed(bytes) => {
                    let size = (range.end - range.start) as usize;
                    self.expanded.with(
                        place - place % BLOCK + range.start,
                        || xpress::expand(&bytes.bytes_up_to(0, bytes.size()), size).unwrap_or_default(),
                        |it| it.read_at(offset, into),
                    )
                }
            }
        });
        // That the file is cut off has been said.
        if count < page.len() && block.u8(block.size().saturating_sub(1)).is_some() {
            let start = address & !(BLOCK - 1);
            self.notices.add(format!(
                "The checkpoint's memory is damaged in the MiB at physical address {start:#x}, and reads as '??' there."
            ));
        }
        page.truncate(count);
        page
    }
}

fn lacks_blocks(ranges: &[(Range<u64>, u64)], blocks: &HashMap<u64, Window<File>>) -> bool {
    let mut numbers = Vec::from_iter(blocks.keys().copied());
    numbers.sort_unstable();
    let count_below = |limit| numbers.partition_point(|&it| it < limit) as u64;
    ranges.iter().filter(|it| !it.0.is_empty()).any(|(range, place)| {
        let (first, end) = (place / BLOCK, (place + range.end - range.start).div_ceil(BLOCK));
        count_below(end) - count_below(first) < end - first
    })
}

/// By where they belong in the block.
fn records_of(block: &Window<File>) -> RangeMap<Record> {
    let (mut at, mut done) = (0, 0);
    let next = || {
        let number = |offset| block.u32(at + offset).map(u64::from);
        let stored = |header, stored, size| {
            let kind = if stored == size { Record::Raw } else { Record::Compressed };
            (stored <= size).then(|| (header + stored, size, kind(block.part(at + header, stored))))
        };
        let (length, size, record) = match block.u32(at)? {
            END => return None,
            FILLED_PAGE => (12, PAGE, Record::Pattern(block.array(at + 4)?)),
            FILLED_PAGES => (16, number(12)? * PAGE, Record::Pattern(block.array(at + 4)?)),
            SIZED => stored(12, number(8)?, number(4)?)?,
            length => stored(4, length.into(), PAGE)?,
        };
        (at, done) = (at + length, done + size);
        (done <= BLOCK).then_some((done - size..done, record))
    };
    std::iter::from_fn(next).take(RECORD_LIMIT).collect()
}

impl ReadAt for GuestMemory {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        read_pieces(address, into, |at, into| {
            let Some((range, shift)) = self.shifts.get(at) else { return 0 };
            let (place, into) = (at.wrapping_add(*shift), at_most(into, range.end - at));
            match self.blocks.get(&(place / BLOCK)) {
                None => 0,
                Some(block) if block.size() == BLOCK => block.read_at(place % BLOCK, into),
                Some(block) => self.pages.with(
                    place / PAGE,
                    || self.expand(block, place - place % PAGE, at),
                    |page| page.read_at(place % PAGE, into),
                ),
            }
        })
    }
}

impl Memory for GuestMemory {
    fn next_readable(&self, address: u64) -> Option<u64> {
        let address = self.shifts.next_covered(address)?;
        let (range, shift) = self.shifts.get(address)?;
        let place = address.wrapping_add(*shift);
        let is_saved = self.blocks.contains_key(&(place / BLOCK));
        Some(if is_saved { address } else { range.end.min(address + BLOCK - place % BLOCK) })
    }
}

impl PhysicalMemory for GuestMemory {
    fn top(&self) -> u64 {
        self.ranges.iter().map(|it| it.0.end).max().unwrap_or(0)
    }
}
