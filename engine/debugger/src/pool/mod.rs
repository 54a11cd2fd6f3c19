//! The kernel's pool: the blocks of its Segment Heaps, with the tags from their headers or the table of big ones.

mod big;
mod guess;
mod heaps;
mod tag;
mod tracing;
mod usage;

use big::{BigEntry, BigTable};
use heaps::Heaps;
pub use tag::Tag;
pub use tracing::{Allocation, PoolTrace, PoolTraceStart};
pub use usage::{Census, Usage};
use wdbg_model::{ReadAt, ReadExt};

use crate::{
    Session,
    error::{Error, Jump, Result},
    heap::{Backend, Block, Damage, Item, Kind, PAGE, Reach, State, segmented::GRANULE},
};

/// What a visitor fails with when it has seen enough.
pub const ENOUGH: Error = Error::Jump(Jump::Break);
/// In the first word of a page of special pool.
const SPECIAL_SIZE: u64 = 0x1fff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolKind {
    NonPaged,
    Paged,
    SpecialNonPaged,
    SpecialPaged,
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct PoolChunk {
    /// The same as `start` if it has no pool header.
    pub header: u64,
    /// What the driver was given.
    pub start: u64,
    /// From `header`.
    pub size: u64,
    /// Only the pool before the Segment Heap keeps this.
    pub previous_size: u64,
    pub tag: Option<Tag>,
    pub state: State,
    pub pool: PoolKind,
    /// Unknown if no walk of a heap met it.
    pub backend: Option<Backend>,
}

/// The chunks near an address, in order.
pub struct Vicinity {
    pub chunks: Vec<PoolChunk>,
    /// Whether they come from pool headers alone.
    pub is_guess: bool,
    pub reach: Reach,
}

impl PoolKind {
    pub fn is_paged(self) -> bool {
        matches!(self, PoolKind::Paged | PoolKind::SpecialPaged)
    }

    pub fn is_special(self) -> bool {
        matches!(self, PoolKind::SpecialNonPaged | PoolKind::SpecialPaged)
    }
}

impl PoolChunk {
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.header) < self.size
    }

    pub fn capacity(&self) -> u64 {
        self.size - (self.start - self.header)
    }

    fn big(entry: &BigEntry, backend: Option<Backend>) -> Self {
        let BigEntry { start, size, tag, pool, .. } = *entry;
        PoolChunk {
            header: start,
            start,
            size,
            previous_size: 0,
            tag: Some(tag),
            state: State::Allocated,
            pool,
            backend,
        }
    }
}

impl Session {
    /// With an address, it leaves out what is far from that, and a walk that cannot start is no error.
    pub(crate) fn walk_pool(
        &self,
        near: Option<u64>,
        visit: &mut dyn FnMut(&PoolChunk) -> Result,
    ) -> Result<Reach> {
        self.nt()?;
        let mut reach = Reach::default();
        let heaps = Heaps::find(self).inspect_err(|why| reach.omit("Walking the pool", why)).ok();
        let big = BigTable::read(self, &mut reach)?;
        if heaps.is_none() && big.0.is_empty() && near.is_none() {
            return Err(reach.omissions.join(" ").into());
        }
        match self.walk_chunks(heaps.as_ref(), &big, near, &mut reach, visit) {
            Err(ENOUGH) => reach.was_stopped = true,
            result => result?,
        }
        Ok(reach)
    }

    pub(crate) fn pool_near(&self, address: u64) -> Result<Vicinity> {
        let mut chunks = Vec::new();
        let reach = self.walk_pool(Some(address), &mut |chunk| {
            chunks.push(*chunk);
            Ok(())
        })?;
        chunks.sort_by_key(|it| it.header);
        let has_answer =
            chunks.iter().any(|it| it.holds(address)) || !chunks.is_empty() && reach.is_complete();
        let guessed = if has_answer { Vec::new() } else { self.guess_pool_chunks(address) };
        let is_guess = !guessed.is_empty();
        Ok(Vicinity { chunks: if is_guess { guessed } else { chunks }, is_guess, reach })
    }

    fn walk_chunks(
        &self,
        heaps: Option<&Heaps>,
        big: &BigTable,
        near: Option<u64>,
        reach: &mut Reach,
        visit: &mut dyn FnMut(&PoolChunk) -> Result,
    ) -> Result {
        for (heaps, (pool, heap)) in heaps.iter().flat_map(|all| all.all.iter().map(move |it| (all, it))) {
            reach.heaps += 1;
            heap.walk(near, &mut |item| {
                self.host.check_cancelled()?;
                match item {
                    Item::Block(block) => {
                        reach.count(block.size);
                        visit(&heaps.chunk(self.readable(), &block, *pool, big, reach))?;
                    }
                    Item::Damage(damage) => reach.note(damage),
                    Item::Segment(_) | Item::Uncommitted { .. } => {}
                }
                Ok(())
            })?;
        }
        // Those in a session's heap, or behind damage.
        let unmet = big.0.iter().filter(|it| !it.was_met.get()).map(|it| PoolChunk::big(it, None));
        unmet.filter(|it| near.is_none_or(|at| it.holds(at))).try_for_each(|chunk| {
            self.host.check_cancelled()?;
            reach.count(chunk.size);
            visit(&chunk)
        })
    }
}

impl Heaps<'_> {
    fn chunk(
        &self,
        memory: &dyn ReadAt,
        block: &Block,
        pool: PoolKind,
        big: &BigTable,
        reach: &mut Reach,
    ) -> PoolChunk {
        let (header, size, backend) = (block.start, block.capacity(), Some(block.backend()));
        let bare = PoolChunk {
            header,
            start: header,
            size,
            previous_size: 0,
            tag: None,
            state: block.state(),
            pool,
            backend,
        };
        if block.is_busy()
            && size >= PAGE
            && let Some(entry) = big.claim(header..header + size)
        {
            return PoolChunk { pool, ..PoolChunk::big(entry, backend) };
        }
        let is_special = pool.is_special() && block.is_busy() && block.kind == Kind::Pages;
        // A chunk with a header fits a page, though VS may round it up past that.
        let is_small = matches!(block.kind, Kind::Slot | Kind::Vs) && size <= PAGE + 2 * GRANULE;
        if size < self.header_size || !is_special && !is_small {
            return bare;
        }
        let tag = self.tag.read(memory, header).map(Tag::from_value);
        if tag.is_none() && block.is_busy() {
            reach.note(Damage::new(header, "a chunk's tag is not in the dump"));
        }
        // The allocator's links may have overwritten a free chunk's.
        let tag = tag.filter(|it| block.is_busy() || it.is_plausible());
        if is_special {
            // The data ends with the page, so that an overrun faults.
            let asked = memory.uint(header, 2).map(|it| (it & SPECIAL_SIZE).next_multiple_of(GRANULE));
            let offset = asked.and_then(|it| PAGE.checked_sub(it)).unwrap_or(0).max(self.header_size);
            return PoolChunk { start: header + offset, size: PAGE, tag, ..bare };
        }
        PoolChunk { start: header + self.header_size, tag, ..bare }
    }
}
