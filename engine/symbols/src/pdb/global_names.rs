//! What a name among a PDB's globals stands for, with its type.

use ms_codeview::syms::{Constant, SymKind, ThreadStorageData, Udt};

use super::{Pdb, record::Record, type_reader::integer};
use crate::{
    Entry, EntryKind, Filter,
    types::{Global, Type},
};

impl Pdb {
    pub(super) fn globals_named(&self, name: &str) -> Vec<Global> {
        let mut found =
            Vec::from_iter(self.globals.candidates(name).filter_map(|record| self.global(&record, name)));
        found.sort_by_key(|(is_exact, _)| !is_exact);
        found.into_iter().map(|(_, global)| global).collect()
    }

    /// Also whether the name has the same letter case.
    fn global(&self, record: &Record, wanted: &str) -> Option<(bool, Global)> {
        let (name, global) = match SymKind(record.kind) {
            SymKind::S_UDT => record.parse().and_then(|it: Udt| {
                Some((it.name.to_string(), Global::Typedef(self.types.get(it.type_.0)?)))
            })?,
            SymKind::S_CONSTANT => {
                let it: Constant = record.parse()?;
                (it.name.to_string(), Global::Constant(self.types.get(it.type_.0)?, integer(it.value)?))
            }
            SymKind::S_GTHREAD32 | SymKind::S_LTHREAD32 => {
                let it: ThreadStorageData = record.parse()?;
                (
                    it.name.to_string(),
                    Global::ThreadLocal(
                        self.types.get(it.header.type_.get().0)?,
                        it.header.offset_segment.as_tuple().1,
                    ),
                )
            }
            _ => {
                let filter = Filter { is_wanted: &|name| name.eq_ignore_ascii_case(wanted), ..Filter::ALL };
                let Entry { symbol, kind } =
                    self.variable_entry(record, filter).or_else(|| self.function_entry(record, filter))?;
                let (EntryKind::Variable(id) | EntryKind::Function(Some(id))) = kind else { return None };
                (
                    symbol.name.to_string(),
                    Global::Fixed(self.types.get(id.0).unwrap_or(Type::Void), symbol.start),
                )
            }
        };
        name.eq_ignore_ascii_case(wanted).then_some((name == wanted, global))
    }
}
