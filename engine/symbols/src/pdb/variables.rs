//! The variables in scope at an address, from the records nested in a function's.

use std::{cmp::Reverse, collections::HashSet, rc::Rc};

use ms_codeview::syms::{Constant, Proc, ProcFlags, Sym, SymIter, SymKind};
use wdbg_model::{Arch, ReadExt};

use super::{
    Pdb,
    registers::{FrameBases, register},
    type_reader::integer,
    unit::{Function, Unit},
};
use crate::{Base, Point, Storage, Variable, VariableKind, types::Type};

const S_REGREL32_INDIR: SymKind = SymKind(0x1171);
const S_DEFRANGE_REGISTER_REL_INDIR: SymKind = SymKind(0x1177);

/// Of `CV_LVARFLAGS`.
const IS_PARAMETER: u16 = 1;
const IS_GLOBAL_OR_STATIC: u16 = 0x600;

struct Reader<'a> {
    pdb: &'a Pdb,
    arch: Arch,
    linked: u32,
    is_in_call: bool,
    bases: FrameBases,
    /// Places that are given for the whole function hold only once its frame is built.
    is_in_prologue: bool,
    /// Those of `S_LOCAL` records, whose places follow them.
    ranged: Vec<Variable>,
    /// Places that hold only from the return address on, each with the index of its variable and any offset in it.
    on_return: Vec<(usize, Option<u64>, Storage)>,
    /// Whether the places that come next are those of the last of `ranged`.
    is_open: bool,
    /// Those of records that give one place for good.
    plain: Vec<Variable>,
}

impl Pdb {
    pub(super) fn read_variables(
        &self,
        arch: Arch,
        point: Point,
        unit: &Unit,
        function: &Function,
        linked: u32,
    ) -> Option<Vec<Variable>> {
        let Point { inline_depth, is_in_call, .. } = point;
        let records = unit.records(function);
        let frame = SymIter::new(&records).find(|record| record.kind == SymKind::S_FRAMEPROC);
        let mut reader = Reader {
            pdb: self,
            arch,
            linked,
            is_in_call,
            bases: FrameBases::new(arch, frame.and_then(|it| it.data.u32(22)).unwrap_or(0)),
            is_in_prologue: linked.wrapping_sub(function.entry) < function.prologue_size,
            ranged: Vec::new(),
            on_return: Vec::new(),
            is_open: false,
            plain: Vec::new(),
        };
        let mut parameter_count = 0;
        if let Some(index) = inline_depth.checked_sub(1) {
            let (site, _) = *unit.inline_sites(function, &self.addresses).at(linked).get(index)?;
            reader.read_scope(records.get(site.record..)?, 0, None);
        } else {
            let split_from = function.separated.as_ref().map(|it| (function.records.start, it.parent));
            reader.read_scope(&records, 0, split_from);
            reader.read_scope(&unit.separated_records(function), 1, None);
            if let Some(Type::Function(declared)) = function.type_index.and_then(|it| self.types.get(it)) {
                parameter_count = declared.parameters.len();
            }
        }
        let own = SymIter::new(&records).next().and_then(|it| it.parse_as::<Proc>().ok());
        Some(reader.finish(parameter_count, own.is_some_and(|it| it.flags().contains(ProcFlags::OPTDBGINFO))))
    }
}

impl Reader<'_> {
    /// `records` starts with the one that opens the scope. In separated code, `split_from` has their offset in the
    /// stream, and that of the block that the code was taken from.
    fn read_scope(&mut self, records: &[u8], outer_depth: usize, split_from: Option<(u64, u64)>) {
        // The scopes that are open, and how many of the innermost are of no concern.
        let (mut depth, mut skipped, mut offset) = (0, 0, 0);
        for record in SymIter::new(records) {
            let start = offset;
            offset += 4 + record.data.len() as u64;
            if record.kind.starts_scope() {
                let was_split_here = split_from.is_some_and(|(base, parent)| {
                    (base + start..record.data.u32(4).unwrap_or(0).into()).contains(&parent)
                });
                let is_entered = depth == 0
                    || skipped == 0
                        && record.kind == SymKind::S_BLOCK32
                        && (was_split_here || self.is_in_block(record.data) == Some(true));
                (depth, skipped, self.is_open) = (depth + 1, skipped + usize::from(!is_entered), false);
            } else if record.kind.ends_scope() {
                if depth <= 1 {
                    break;
                }
                (depth, skipped, self.is_open) = (depth - 1, skipped.saturating_sub(1), false);
            } else if skipped == 0 && depth > 0 {
                self.read(&record, outer_depth + depth - 1);
            }
        }
    }

    fn is_in_block(&self, block: &[u8]) -> Option<bool> {
        let start = self.pdb.addresses.linked(block.u16(16)?, block.u32(12)?)?;
        Some(self.linked.wrapping_sub(start) < block.u32(8)?)
    }

    fn read(&mut self, record: &Sym, depth: usize) -> Option<()> {
        let data = record.data;
        let variable = |type_at, name: String, kind| {
            let ty = self.pdb.types.get(data.u32(type_at)?).filter(|_| !name.is_empty())?;
            let (copies, pieces, eventual) = Default::default();
            Some(Variable { name: name.into(), ty, kind, depth, copies, pieces, eventual })
        };
        let (type_at, name, storage) = match record.kind {
            SymKind::S_LOCAL | SymKind::S_FILESTATIC => {
                self.is_open = false;
                let flags_at = if record.kind == SymKind::S_LOCAL { 4 } else { 8 };
                let kind = match data.u16(flags_at)? {
                    flags if flags & IS_GLOBAL_OR_STATIC != 0 => VariableKind::Global,
                    flags if flags & IS_PARAMETER != 0 => VariableKind::Parameter,
                    _ => VariableKind::Local,
                };
                self.ranged.push(variable(0, data.c_string(flags_at + 2)?, kind)?);
                self.is_open = true;
                return Some(());
            }
            SymKind::S_REGISTER => {
                (0, data.c_string(6)?, register(self.arch, data.u16(4)?).map(Storage::Register))
            }
            SymKind::S_BPREL32 => (4, data.c_string(8)?, relative(self.bases.implied(), signed(data, 0)?)),
            SymKind::S_REGREL32 => {
                (4, data.c_string(10)?, relative(self.bases.numbered(data.u16(8)?), signed(data, 0)?))
            }
            S_REGREL32_INDIR => {
                let base = self.bases.numbered(data.u16(12)?);
                let (pointer, offset) = (signed(data, 0)?, signed(data, 8)?);
                (4, data.c_string(14)?, base.map(|base| Storage::Indirect(base, pointer, offset)))
            }
            SymKind::S_LDATA32 | SymKind::S_GDATA32 => {
                let addresses = &self.pdb.addresses;
                let rva = addresses.linked(data.u16(8)?, data.u32(4)?).and_then(|it| addresses.to_image(it));
                (0, data.c_string(10)?, rva.map(Storage::Fixed))
            }
            SymKind::S_LTHREAD32 | SymKind::S_GTHREAD32 => {
                (0, data.c_string(10)?, Some(Storage::ThreadLocal(data.u32(4)?)))
            }
            SymKind::S_CONSTANT => {
                let constant: Constant = record.parse_as().ok()?;
                (0, constant.name.to_string(), integer(constant.value).map(Storage::Constant))
            }
            _ => return self.read_place(record),
        };
        let mut variable = variable(type_at, name, VariableKind::Local)?;
        match storage {
            Some(storage) if self.is_in_prologue && is_in_frame(&storage) => {
                variable.eventual = Some(storage)
            }
            _ => variable.copies.extend(storage),
        }
        self.plain.push(variable);
        Some(())
    }

    /// One of the `S_DEFRANGE` records. Those that hold a program for DIA to run say nothing that can be used.
    fn read_place(&mut self, record: &Sym) -> Option<()> {
        let data = record.data;
        let is_parameter = self.ranged.last().filter(|_| self.is_open)?.kind == VariableKind::Parameter;
        let own_base = || if is_parameter { &self.bases.parameters } else { &self.bases.locals }.clone();
        let named_base = || self.bases.numbered(data.u16(0)?);
        let in_register = || register(self.arch, data.u16(0)?).map(Storage::Register);
        let spilled_member = || data.u16(2).filter(|flags| flags & 1 != 0).map(|flags| u64::from(flags >> 4));
        let member = || Some(u64::from(data.u32(4)? & 0xfff));
        let (range_at, member, storage): (Option<usize>, _, &dyn Fn() -> Option<Storage>) = match record.kind
        {
            SymKind::S_DEFRANGE_REGISTER => (Some(4), None, &in_register),
            SymKind::S_DEFRANGE_SUBFIELD_REGISTER => (Some(8), member(), &in_register),
            SymKind::S_DEFRANGE_FRAMEPOINTER_REL => {
                (Some(4), None, &|| relative(own_base(), signed(data, 0)?))
            }
            SymKind::S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE => {
                (None, None, &|| relative(own_base(), signed(data, 0)?))
            }
            SymKind::S_DEFRANGE_REGISTER_REL => {
                (Some(8), spilled_member(), &|| relative(named_base(), signed(data, 4)?))
            }
            S_DEFRANGE_REGISTER_REL_INDIR => (Some(12), spilled_member(), &|| {
                Some(Storage::Indirect(named_base()?, signed(data, 4)?, signed(data, 8)?))
            }),
            _ => return None,
        };
        let holds_at =
            |linked| range_at.is_none_or(|at| self.is_in_range(data.get(at..), linked) == Some(true));
        let holds_now = holds_at(self.linked);
        let storage =
            (holds_now || self.is_in_call && holds_at(self.linked.wrapping_add(1))).then(storage)??;
        // MSVC's ranges for the frame pointer start before the prologue has set it.
        let is_by_frame_pointer =
            matches!(&storage, Storage::Relative(Base::Register(it), _) if it.ends_with("bp"));
        let is_early =
            self.is_in_prologue && (is_by_frame_pointer || range_at.is_none() && is_in_frame(&storage));

        let index = self.ranged.len() - 1;
        let variable = &mut self.ranged[index];
        // MSVC also calls a value a piece of itself, when it wrote less than the whole register.
        let is_word = variable.ty.record().is_none() && variable.ty.size() <= self.arch.pointer_size();
        match member.filter(|&offset| offset != 0 || !is_word) {
            None if is_early => variable.eventual = Some(storage),
            Some(_) if is_early => {}
            member if holds_now => add_place(variable, member, storage),
            member => self.on_return.push((index, member, storage)),
        }
        Some(())
    }

    /// A range of code, and then the gaps in it.
    fn is_in_range(&self, range: Option<&[u8]>, linked: u32) -> Option<bool> {
        let range = range?;
        let offset = linked.checked_sub(self.pdb.addresses.linked(range.u16(4)?, range.u32(0)?)?)?;
        let is_in_gap = |gap: &[u8]| {
            let (start, length) = gap.u16(0).zip(gap.u16(2)).unwrap_or_default();
            offset.wrapping_sub(start.into()) < length.into()
        };
        Some(offset < range.u16(6)?.into() && !range.get(8..)?.chunks(4).any(is_in_gap))
    }

    fn finish(self, parameter_count: usize, is_optimised: bool) -> Vec<Variable> {
        let Reader { mut ranged, mut plain, on_return, .. } = self;
        // For older debuggers, MSVC repeats each variable of optimised code with a place that it may never be in.
        let names: HashSet<Rc<str>> = ranged.iter().map(|it| it.name.clone()).collect();
        let is_real = |it: &Variable| match it.copies.first().or(it.eventual.as_ref()) {
            _ if !is_optimised => !names.contains(&it.name),
            place => names.is_empty() && matches!(place, Some(Storage::Relative(_, offset)) if *offset != 0),
        };
        plain.retain(|it| is_static(it) || is_real(it));
        let statics: HashSet<_> = plain.iter().map(|it| &it.name).collect();
        let is_repeated = |it: &Variable| it.kind == VariableKind::Global && statics.contains(&it.name);
        for variable in &mut ranged {
            // A copy in memory may lag behind that in a register.
            variable.copies.sort_by_key(|it| !matches!(it, Storage::Register(_)));
            variable.pieces.sort_by_key(|it| !matches!(it.1, Storage::Register(_)));
        }
        // Clang names a variable's safe copy only once the call has overwritten the other. One that had no place
        // before the call is yet to be set.
        for (index, member, storage) in on_return {
            if !ranged[index].copies.is_empty() || ranged[index].pieces.iter().any(|it| Some(it.0) == member)
            {
                add_place(&mut ranged[index], member, storage);
            }
        }
        ranged.retain(|it| !is_repeated(it));
        if names.is_empty() {
            mark_parameters(&mut plain, parameter_count);
        }
        ranged.append(&mut plain);
        ranged.sort_by_key(|it| Reverse(it.depth));
        ranged
    }
}

/// Plain records do not say which are parameters, but those come first.
fn mark_parameters(variables: &mut [Variable], mut count: usize) {
    for variable in variables.iter_mut().filter(|it| it.depth == 0 && !is_static(it)) {
        if &*variable.name == "this" {
            variable.kind = VariableKind::Parameter;
        } else if count > 0 && !variable.name.starts_with("__$") {
            (variable.kind, count) = (VariableKind::Parameter, count - 1);
        }
    }
}

fn add_place(variable: &mut Variable, member: Option<u64>, storage: Storage) {
    match member {
        Some(offset) => variable.pieces.push((offset, storage)),
        None => variable.copies.push(storage),
    }
}

fn relative(base: Option<Base>, offset: i64) -> Option<Storage> {
    Some(Storage::Relative(base?, offset))
}

/// Whether it is in what the prologue builds, rather than among what the caller pushed.
fn is_in_frame(storage: &Storage) -> bool {
    match storage {
        Storage::Relative(Base::VirtualFrame, offset) => *offset <= 0,
        _ => matches!(storage, Storage::Relative(..) | Storage::Indirect(..)),
    }
}

fn is_static(variable: &Variable) -> bool {
    matches!(variable.copies[..], [Storage::Fixed(_) | Storage::ThreadLocal(_) | Storage::Constant(_)])
}

fn signed(data: &[u8], at: u64) -> Option<i64> {
    data.u32(at).map(|it| (it as i32).into())
}
