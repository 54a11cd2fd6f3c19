//! From where the symbols say that a variable is, to its value in one frame.

use wdbg_cpu::{Frame, Method, NamedRegister, RegisterKind};
use wdbg_model::{Arch, ReadExt};
use wdbg_symbols::{Base, Storage, Variable, VariableKind};

use super::Local;
use crate::{
    Session,
    stack::StackFrame,
    values::{Class, Member, Number, Type, Value},
};

/// The offset of a piece has twelve bits, and the widest register 16 bytes.
const SPLIT_SIZE_LIMIT: u64 = 0x1000 + 16;
/// A damaged type may contain itself.
const NESTING_LIMIT: usize = 64;

pub struct Placement<'a> {
    session: &'a Session,
    frame: &'a Frame,
    /// Whether an epilogue has begun to release the frame.
    is_taken_down: bool,
}

impl<'a> Placement<'a> {
    pub fn new(session: &'a Session, frame: &'a StackFrame) -> Self {
        let frame = &*frame.physical;
        let exit = frame.exit.filter(|it| it.found_by == Method::Instructions && session.arch() == Arch::X64);
        let is_taken_down = exit.is_some_and(|exit| {
            let size = session.modules.query(frame.ip, |symbols, rva| symbols.frame_size(rva));
            size.is_some_and(|size| exit.arguments.wrapping_sub(frame.base) <= size.into())
        });
        Placement { session, frame, is_taken_down }
    }

    pub fn read(&self, variable: &Variable) -> Local {
        let whole = variable.copies.iter().find_map(|it| Some((self.value(it, &variable.ty)?, it.clone())));
        let (value, storage) = match (self.joined(variable, whole.as_ref().map(|it| &it.0)), whole) {
            (Some(joined), _) => (joined, None),
            (None, Some((value, storage))) => (value, Some(storage)),
            (None, None) => (Value::unavailable(variable.ty.clone()), None),
        };
        let is_parameter = variable.kind == VariableKind::Parameter;
        let is_global = variable.kind == VariableKind::Global;
        Local { name: variable.name.clone(), is_parameter, is_global, value, storage }
    }

    pub fn base(&self, base: &Base) -> Option<u64> {
        match base {
            Base::VirtualFrame => self.frame.virtual_frame,
            Base::Register(_) if self.is_taken_down => None,
            Base::Register(name) => Some(self.register(name)?.get(&self.frame.recovered)? as u64),
        }
    }

    fn register(&self, name: &str) -> Option<NamedRegister> {
        NamedRegister::find(self.session.arch(), name)
    }

    fn value(&self, storage: &Storage, ty: &Type) -> Option<Value> {
        let (session, arch) = (self.session, self.session.arch());
        let module = || session.modules.at(self.frame.lookup_address());
        let address = match storage {
            Storage::Register(name) => return self.in_register(self.register(name)?, ty),
            Storage::Constant(value) => return Some(Value::new(ty.clone(), Number::Integer(*value))),
            Storage::Relative(base, offset) => self.base(base)?.wrapping_add_signed(*offset),
            Storage::Indirect(base, pointer, offset) => {
                let pointer = arch.truncate(self.base(base)?.wrapping_add_signed(*pointer));
                session.readable().pointer(arch, pointer)?.wrapping_add_signed(*offset)
            }
            Storage::Fixed(rva) => module()?.address(*rva),
            Storage::ThreadLocal(offset) => {
                self.session.thread_local_block(module()?)?.wrapping_add((*offset).into())
            }
        };
        Some(Value::at(ty.clone(), arch.truncate(address)))
    }

    fn in_register(&self, register: NamedRegister, ty: &Type) -> Option<Value> {
        let bits = register.get(&self.frame.recovered)?;
        if register.kind == RegisterKind::X87 {
            let number = Number::Float(wdbg_cpu::extended_to_double(bits));
            return (ty.class() == Some(Class::Float)).then(|| Value::new(ty.clone(), number));
        }
        // A compiler names only the part of a register that it wrote, when it knows the rest to be zero.
        let is_word = is_scalar(ty) && ty.size() <= self.session.arch().pointer_size();
        let size = if is_word { ty.size() } else { ty.size().min((register.bits / 8).into()) };
        Some(Value::held(ty.clone(), bits.to_le_bytes().into_iter().take(size as usize).map(Some)))
    }

    /// The variable with its split members put back. `None` if that adds nothing to `whole`.
    fn joined(&self, variable: &Variable, whole: Option<&Value>) -> Option<Value> {
        if variable.pieces.is_empty() || whole.is_some_and(|it| is_scalar(&it.ty) && it.address().is_none()) {
            return None;
        }
        let (memory, size) = (self.session.readable(), variable.ty.size().min(SPLIT_SIZE_LIMIT));
        let stored = whole.map(|it| it.bytes_up_to(memory, size)).unwrap_or_default();
        let mut bytes = Vec::from_iter((0..size as usize).map(|index| stored.get(index).copied()));
        let before = bytes.clone();
        // The best come first, so they are written last.
        for (offset, storage) in variable.pieces.iter().rev() {
            let piece = self.piece(&variable.ty, *offset, storage).unwrap_or_default();
            bytes.iter_mut().skip(*offset as usize).zip(piece).for_each(|(byte, new)| *byte = Some(new));
        }
        (bytes != before).then(|| Value::held(variable.ty.clone(), bytes))
    }

    /// No record gives a piece's size. It fills a general register, and elsewhere is taken to be one member.
    fn piece(&self, whole: &Type, offset: u64, storage: &Storage) -> Option<Vec<u8>> {
        let word = self.session.arch().pointer_size();
        if let Storage::Register(name) = storage
            && let register = self.register(name)?
            && u64::from(register.bits) <= 8 * word
        {
            let bytes = register.get(&self.frame.recovered)?.to_le_bytes();
            return Some(bytes[..register.bits as usize / 8].to_vec());
        }
        let (member, within) = scalar_at(whole, offset)?;
        let size = member.size() - within;
        let size = if member.class() == Some(Class::Float) { size } else { size.min(word) };
        Some(self.value(storage, &member)?.bytes_up_to(self.session.readable(), size))
    }
}

fn is_scalar(ty: &Type) -> bool {
    ty.primitive().is_some() || matches!(ty, Type::Pointer(_))
}

/// The number or pointer that holds a byte of a type, and the byte's offset in that.
fn scalar_at(ty: &Type, mut offset: u64) -> Option<(Type, u64)> {
    let mut ty = ty.clone();
    for _ in 0..NESTING_LIMIT {
        if is_scalar(&ty) {
            return (offset < ty.size()).then_some((ty, offset));
        }
        (ty, offset) = match &ty {
            Type::Array(item, _) => ((**item).clone(), offset.checked_rem(item.size())?),
            // An empty base shares its place with the member after it.
            _ => ty.members().iter().rev().find_map(|member| {
                let (ty, start) = match member {
                    Member::Base { ty, offset } | Member::Field { ty, offset, .. } => (ty, *offset),
                    Member::VirtualTable(ty) => (ty, 0),
                    _ => return None,
                };
                offset.checked_sub(start).filter(|&within| within < ty.size()).map(|it| (ty.clone(), it))
            })?,
        };
    }
    None
}
