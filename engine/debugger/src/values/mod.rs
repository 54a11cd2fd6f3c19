//! Values that have a C++ type.

mod lookup;
mod members;
pub mod text;

use std::{ops::Range, rc::Rc};

pub use members::{Field, Role};
pub use text::{brief, show};
use wdbg_model::{ReadAt, ReadExt};
pub use wdbg_symbols::types::{Class, Member, Primitive, Type};

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub place: Place,
    /// Of a bit field, within its type's bytes.
    pub bits: Option<Range<u8>>,
}

#[derive(Clone, Debug)]
pub enum Place {
    /// Read only when it is needed.
    Memory(u64),
    /// A result, or a variable that is in registers. A byte that is `None`, or past the end, is gone.
    Held(Rc<[Option<u8>]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Memory(u64),
    /// The program no longer has it, or it was in a register that cannot be recovered.
    Unavailable,
}

/// What arithmetic works on. An integer is wide enough for the signed and the unsigned.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Default for Value {
    fn default() -> Self {
        Value::unsigned(0)
    }
}

impl Value {
    pub fn at(ty: Type, address: u64) -> Self {
        Value { ty, place: Place::Memory(address), bits: None }
    }

    pub fn held(ty: Type, bytes: impl IntoIterator<Item = Option<u8>>) -> Self {
        Value { ty, place: Place::Held(bytes.into_iter().collect()), bits: None }
    }

    pub fn unavailable(ty: Type) -> Self {
        Value::held(ty, [])
    }

    pub fn unsigned(value: u64) -> Self {
        Value::new(Primitive::UINT64, value.into())
    }

    /// Converts as a cast does.
    pub fn new(ty: impl Into<Type>, number: Number) -> Self {
        let ty = ty.into();
        let bits = match (ty.class(), ty.size()) {
            (Some(Class::Float), 4) => (number.float() as f32).to_bits().into(),
            (Some(Class::Float), _) => number.float().to_bits(),
            (Some(Class::Bool), _) => number.is_true().into(),
            _ => number.integer() as u64,
        };
        let size = ty.size().min(8) as usize;
        Value::held(ty, bits.to_le_bytes().into_iter().take(size).map(Some))
    }

    pub fn address(&self) -> Option<u64> {
        if let Place::Memory(address) = self.place { Some(address) } else { None }
    }

    /// A member or an item, at an offset in this.
    pub fn part(&self, offset: u64, ty: Type) -> Self {
        match &self.place {
            Place::Memory(address) => Value::at(ty, address.wrapping_add(offset)),
            Place::Held(bytes) => {
                let rest =
                    usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default();
                let size = ty.size().min(rest.len() as u64) as usize;
                Value::held(ty, rest[..size].iter().copied())
            }
        }
    }

    /// Its first bytes, up to `limit` or the first that cannot be read.
    pub fn bytes_up_to(&self, memory: &dyn ReadAt, limit: u64) -> Vec<u8> {
        match &self.place {
            Place::Memory(address) => memory.bytes_up_to(*address, limit),
            Place::Held(bytes) => bytes.iter().zip(0..limit).map_while(|(&byte, _)| byte).collect(),
        }
    }

    /// An array or a function stands for its address.
    pub fn number(&self, memory: &dyn ReadAt) -> Result<Number, Unreadable> {
        let unreadable = self.address().map_or(Unreadable::Unavailable, Unreadable::Memory);
        if matches!(self.ty, Type::Array(..) | Type::Function(_)) {
            return self.address().map(Number::from).ok_or(unreadable);
        }
        let size = self.ty.size().clamp(1, 8);
        let stored = self.bytes_up_to(memory, size)[..].uint(0, size).ok_or(unreadable)?;
        let Range { start, end } =
            self.bits.clone().filter(|bits| !bits.is_empty()).unwrap_or(0..8 * size as u8);
        let (top, unused) = (stored << (64 - end), 64 - (end - start));
        Ok(match self.ty.class() {
            Some(Class::Float) if size == 4 => Number::Float(f32::from_bits(stored as u32).into()),
            Some(Class::Float) => Number::Float(f64::from_bits(stored)),
            Some(Class::Signed) => Number::Integer((top as i64 >> unused).into()),
            _ => (top >> unused).into(),
        })
    }

    /// What it points to. `None` unless it is a pointer.
    pub fn target(&self, memory: &dyn ReadAt) -> Option<Result<Value, Unreadable>> {
        let Type::Pointer(pointer) = &self.ty else { return None };
        Some(self.number(memory).map(|address| Value::at(pointer.target.clone(), address.integer() as u64)))
    }
}

impl Number {
    pub fn integer(self) -> i128 {
        match self {
            Number::Integer(value) => value,
            Number::Float(value) => value as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Number::Integer(value) => value as f64,
            Number::Float(value) => value,
        }
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }

    pub fn compare(self, other: Number) -> Option<std::cmp::Ordering> {
        match (self, other) {
            (Number::Integer(a), Number::Integer(b)) => Some(a.cmp(&b)),
            _ => self.float().partial_cmp(&other.float()),
        }
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Self {
        Number::Integer(value.into())
    }
}
