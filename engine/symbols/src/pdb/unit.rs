//! One object file's stream: its functions, and what was inlined into them.

use std::{cell::OnceCell, collections::HashMap, ops::Range, rc::Rc};

use ms_codeview::syms::{Proc, SymKind, Thunk};
use wdbg_model::ReadExt;

use super::{
    addresses::Addresses,
    container::{Container, Stream},
    dbi::UnitPlace,
    inlines::{InlineSites, Row},
    lines::Lines,
    record::{Header, Record},
};
use crate::undecorate::undecorate;

/// The stream starts with a signature.
const FIRST_RECORD: u64 = 4;

pub struct Unit {
    symbols: Stream,
    /// Sorted by address.
    pub functions: Vec<Function>,
    lines: OnceCell<Lines>,
    lines_stream: Stream,
}

/// A run of a function's code. Optimisers may move cold parts far from the rest.
pub struct Function {
    pub name: Rc<str>,
    pub code: Range<u32>,
    /// Where the function as a whole starts.
    pub entry: u32,
    /// Of the run at the entry.
    pub size: u32,
    /// Zero for that run; the others count from one, in the order of their records.
    fragment: u32,
    pub type_index: Option<u32>,
    /// From its entry to the end of its prologue.
    pub prologue_size: u32,
    /// Its own record and those nested in it.
    pub records: Range<u64>,
    /// Absent for the run at the entry.
    pub separated: Option<Separated>,
    inline_sites: OnceCell<InlineSites>,
}

pub struct Separated {
    /// Its `S_SEPCODE` record and those nested in that.
    records: Range<u64>,
    /// The offset of the record of the function or block that it was split from.
    pub parent: u64,
}

impl Unit {
    pub fn read(container: &Container, place: &UnitPlace, addresses: &Addresses) -> Self {
        let stream = container.stream(place.stream);
        let symbols = stream.part(0, place.symbols_size);
        let mut functions = Vec::new();
        let mut fragments = Vec::new();
        let mut offset = FIRST_RECORD;
        while let Some(header) = Header::read(&symbols, offset) {
            offset = header.end();
            if !header.symbol_kind().starts_scope() && header.symbol_kind() != SymKind::S_SEPCODE {
                continue;
            }
            let Some(record) = header.load(&symbols) else { break };
            // A scope says where it ends, so what it holds need not be read now.
            offset = offset.max(record.body.u32(4).map_or(0, u64::from));
            match header.symbol_kind() {
                SymKind::S_SEPCODE => fragments.extend(fragment(&record, header.offset..offset, addresses)),
                _ => functions.extend(Function::parse(&record, header.offset..offset, addresses)),
            }
        }
        functions.sort_by_key(|function| function.code.start);
        let mut counts = HashMap::new();
        let with_parent = |(code, entry, separated): (Range<u32>, u32, Separated)| {
            let parent = &functions[functions.binary_search_by_key(&entry, |it| it.entry).ok()?];
            let (name, records) = (parent.name.clone(), parent.records.clone());
            let fragment = *counts.entry(entry).and_modify(|count| *count += 1).or_insert(1);
            let separated = Some(separated);
            Some(Function {
                name,
                code,
                fragment,
                records,
                separated,
                inline_sites: OnceCell::new(),
                ..*parent
            })
        };
        let fragments: Vec<_> = fragments.into_iter().filter_map(with_parent).collect();
        functions.extend(fragments);
        functions.sort_by_key(|function| function.code.start);
        let lines_stream = stream.part(place.lines.start, place.lines.end - place.lines.start);
        Unit { symbols, functions, lines: OnceCell::new(), lines_stream }
    }

    /// The index of the last function that starts at or before an address.
    pub fn function_up_to(&self, linked: u32) -> Option<usize> {
        self.functions.partition_point(|it| it.code.start <= linked).checked_sub(1)
    }

    pub fn function_after(&self, linked: u32) -> Option<&Function> {
        let next = self.functions.get(self.function_up_to(linked).map_or(0, |index| index + 1))?;
        self.functions.get(self.function_up_to(next.code.start)?)
    }

    pub fn lines(&self, addresses: &Addresses) -> &Lines {
        self.lines.get_or_init(|| Lines::read(&self.lines_stream, addresses))
    }

    /// The bytes of a function's records.
    pub fn records(&self, function: &Function) -> Vec<u8> {
        self.symbols.bytes_up_to(function.records.start, function.records.end - function.records.start)
    }

    /// The bytes of the records that only a run of separated code has.
    pub fn separated_records(&self, function: &Function) -> Vec<u8> {
        let records = function.separated.as_ref().map_or(0..0, |it| it.records.clone());
        self.symbols.bytes_up_to(records.start, records.end - records.start)
    }

    pub fn inline_sites<'a>(&self, function: &'a Function, addresses: &Addresses) -> &'a InlineSites {
        function.inline_sites.get_or_init(|| {
            let mut own: Vec<_> = self.functions.iter().filter(|it| it.records == function.records).collect();
            own.sort_by_key(|it| it.fragment);
            let runs: Vec<_> = own.iter().map(|it| it.code.clone()).collect();
            InlineSites::read(&self.records(function), &runs, self.lines(addresses))
        })
    }

    /// Where the runs of a line's code start in the calls that were inlined.
    pub fn inlined_starts(&self, file: u32, line: u32, addresses: &Addresses) -> Vec<u32> {
        if !self.lines(addresses).has_inlinee_from(file) {
            return Vec::new();
        }
        let sites = self.functions.iter().flat_map(|function| self.inline_sites(function, addresses).all());
        let is_wanted = |row: &&Row| row.position.is_some_and(|it| (it.file, it.line) == (file, line));
        sites.flat_map(|site| &site.rows).filter(is_wanted).map(|row| row.code.start).collect()
    }
}

impl Function {
    fn parse(record: &Record, records: Range<u64>, addresses: &Addresses) -> Option<Self> {
        let (name, place, size, type_index, prologue_size) = match SymKind(record.kind) {
            SymKind::S_THUNK32 => {
                let Thunk { fixed, name, .. } = record.parse()?;
                (undecorate(&name.to_string()), fixed.offset_segment, fixed.length.get().into(), None, 0)
            }
            SymKind::S_GPROC32 | SymKind::S_LPROC32 | SymKind::S_GPROC32_ID | SymKind::S_LPROC32_ID => {
                let Proc { fixed, name } = record.parse()?;
                let has_type = matches!(SymKind(record.kind), SymKind::S_GPROC32 | SymKind::S_LPROC32);
                let type_index = has_type.then(|| fixed.proc_type.get().0);
                // An assembler records `__fastcall` names as it was given them.
                let name = name.to_string();
                (
                    if name.starts_with('@') { undecorate(&name) } else { name },
                    fixed.offset_segment,
                    fixed.proc_len.get(),
                    type_index,
                    fixed.debug_start.get(),
                )
            }
            _ => return None,
        };
        let entry = addresses.linked_at(place)?;
        Some(Function {
            name: name.into(),
            code: entry..entry.saturating_add(size),
            entry,
            size,
            fragment: 0,
            type_index,
            prologue_size,
            records,
            separated: None,
            inline_sites: OnceCell::new(),
        })
    }
}

/// The code of an `S_SEPCODE` record, and the entry of the function that it was split from.
fn fragment(
    record: &Record,
    records: Range<u64>,
    addresses: &Addresses,
) -> Option<(Range<u32>, u32, Separated)> {
    let body = &record.body;
    let start = addresses.linked(body.u16(24)?, body.u32(16)?)?;
    let entry = addresses.linked(body.u16(26)?, body.u32(20)?)?;
    Some((
        start..start.saturating_add(body.u32(8)?),
        entry,
        Separated { records, parent: body.u32(0)?.into() },
    ))
}
