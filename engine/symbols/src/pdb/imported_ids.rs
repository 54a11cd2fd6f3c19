//! With link-time code generation, an object file names a function that was inlined from another by a place in
//! its own list of imports. The other's list of exports leads on to the id stream.

use wdbg_model::ReadExt;

use super::{Pdb, container::Stream, dbi::UnitPlace};

const IS_IMPORTED: u32 = 1 << 31;
const INDEX_BITS: u32 = 20;
const IMPORTS: u32 = 0xf7;
const EXPORTS: u32 = 0xf8;

impl Pdb {
    /// The index in the id stream of what a unit calls `id`.
    pub(super) fn global_id(&self, unit: &UnitPlace, id: u32) -> Option<u32> {
        if id & IS_IMPORTED == 0 {
            return Some(id);
        }
        let (group, index) = ((id & !IS_IMPORTED) >> INDEX_BITS, id & ((1 << INDEX_BITS) - 1));
        // Each group is an object file's name, a count, and that many of its own ids.
        let imports = self.subsection(unit, IMPORTS)?;
        let start = (0..group).try_fold(0, |at, _| Some(at + 8 + 4 * u64::from(imports.u32(at + 4)?)))?;
        let ids = imports.part(start + 8, 4 * u64::from(imports.u32(start + 4)?));
        let local = ids.u32(4 * u64::from(index))?;
        let owner = self.dbi.unit_named(&self.strings.c_string(imports.u32(start)?.into())?)?;

        let exports = self.subsection(owner, EXPORTS)?;
        let count = wdbg_model::partition_point(exports.size() / 8, |i| Some(exports.u32(8 * i)? < local))?;
        exports.u32(8 * count + 4).filter(|_| exports.u32(8 * count) == Some(local))
    }

    fn subsection(&self, unit: &UnitPlace, kind: u32) -> Option<Stream> {
        let all =
            self.container.stream(unit.stream).part(unit.lines.start, unit.lines.end - unit.lines.start);
        let next = |&at: &u64| Some(at + 8 + u64::from(all.u32(at + 4)?).next_multiple_of(4));
        let start = std::iter::successors(Some(0), next).find(|&at| all.u32(at) == Some(kind))?;
        Some(all.part(start + 8, all.u32(start + 4)?.into()))
    }
}
