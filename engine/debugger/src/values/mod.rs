//! Values that have a C++ type.

mod text;
mod types;

pub use text::show;
pub use types::{Class, Primitive, Type};
use wdbg_model::{Arch, ReadAt, ReadExt};

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub place: Place,
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// Read only when it is needed.
    Memory(u64),
    /// As they would be in memory, with zeros above.
    Bits(u64),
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
    pub fn unsigned(value: u64) -> Self {
        Value { ty: Primitive::UINT64.into(), place: Place::Bits(value) }
    }

    /// Converts as a cast does.
    pub fn new(ty: impl Into<Type>, number: Number, arch: Arch) -> Self {
        let ty = ty.into();
        let bits = match (ty.class(), ty.size(arch)) {
            (Some(Class::Float), 4) => (number.float() as f32).to_bits().into(),
            (Some(Class::Float), _) => number.float().to_bits(),
            (Some(Class::Bool), _) => number.is_true().into(),
            (_, size) => number.integer() as u64 & u64::MAX >> (64 - 8 * size.clamp(1, 8)),
        };
        Value { ty, place: Place::Bits(bits) }
    }

    /// An array stands for its address. `None` if its memory is unreadable.
    pub fn number(&self, arch: Arch, memory: &dyn ReadAt) -> Option<Number> {
        let size = self.ty.size(arch).clamp(1, 8);
        let bits = match (self.place, &self.ty) {
            (Place::Memory(address), Type::Array(..)) => address,
            (Place::Memory(address), _) => memory.uint(address, size)?,
            (Place::Bits(bits), _) => bits,
        };
        let unused = 64 - 8 * size;
        Some(match self.ty.class() {
            Some(Class::Float) if size == 4 => Number::Float(f32::from_bits(bits as u32).into()),
            Some(Class::Float) => Number::Float(f64::from_bits(bits)),
            Some(Class::Signed) => Number::Integer(((bits as i64) << unused >> unused).into()),
            _ => Number::Integer(bits.into()),
        })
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
}

impl From<u64> for Number {
    fn from(value: u64) -> Self {
        Number::Integer(value.into())
    }
}
