use std::{fmt, rc::Rc};

use wdbg_model::Arch;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Void,
    Primitive(Primitive),
    Pointer(Rc<Type>),
    Array(Rc<Type>, u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Primitive {
    /// As WinDbg spells it.
    pub name: &'static str,
    pub size: u64,
    pub class: Class,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Bool,
    Signed,
    Unsigned,
    Float,
}

const fn primitive(name: &'static str, size: u64, class: Class) -> Primitive {
    Primitive { name, size, class }
}

impl Primitive {
    pub const BOOL: Self = primitive("bool", 1, Class::Bool);
    pub const CHAR: Self = primitive("char", 1, Class::Signed);
    pub const UCHAR: Self = primitive("unsigned char", 1, Class::Unsigned);
    pub const WCHAR: Self = primitive("wchar_t", 2, Class::Unsigned);
    pub const INT: Self = primitive("int", 4, Class::Signed);
    pub const UINT: Self = primitive("unsigned int", 4, Class::Unsigned);
    pub const LONG: Self = primitive("long", 4, Class::Signed);
    pub const ULONG: Self = primitive("unsigned long", 4, Class::Unsigned);
    pub const INT64: Self = primitive("int64", 8, Class::Signed);
    pub const UINT64: Self = primitive("unsigned int64", 8, Class::Unsigned);
    pub const FLOAT: Self = primitive("float", 4, Class::Float);
    pub const DOUBLE: Self = primitive("double", 8, Class::Float);
    pub const HRESULT: Self = primitive("HRESULT", 4, Class::Signed);

    pub fn integer(size: u64, is_signed: bool) -> Self {
        let [signed, unsigned] = match size {
            ..=1 => [Self::CHAR, Self::UCHAR],
            2 => [primitive("short", 2, Class::Signed), primitive("unsigned short", 2, Class::Unsigned)],
            3 | 4 => [Self::INT, Self::UINT],
            _ => [Self::INT64, Self::UINT64],
        };
        if is_signed { signed } else { unsigned }
    }

    /// The type of a sum. Unlike C++, WinDbg widens nothing to `int`, and any unsigned operand wins.
    pub fn common(self, other: Self) -> Self {
        let floats = [self, other].into_iter().filter(|it| it.class == Class::Float);
        let is_signed = self.class == Class::Signed && other.class == Class::Signed;
        floats.max_by_key(|it| it.size).unwrap_or(Self::integer(self.size.max(other.size), is_signed))
    }
}

impl Type {
    /// The type that the language itself gives this name, such as `unsigned long long`.
    pub fn built_in(name: &str, arch: Arch) -> Option<Type> {
        let is_sign = |word: &&str| matches!(*word, "signed" | "unsigned");
        let (signs, mut words): (Vec<_>, Vec<_>) = name.split(' ').partition(is_sign);
        if words.len() > 1 {
            words.retain(|&word| word != "int");
        }
        let is_signed = !signs.contains(&"unsigned");
        let found = match words[..] {
            ["char" | "__int8"] => Primitive::integer(1, is_signed),
            ["short" | "__int16"] => Primitive::integer(2, is_signed),
            [] | ["int" | "__int32"] => Primitive::integer(4, is_signed),
            ["long"] if is_signed => Primitive::LONG,
            ["long"] => Primitive::ULONG,
            ["long", "long"] | ["int64" | "__int64"] => Primitive::integer(8, is_signed),
            _ if !signs.is_empty() => return None,
            ["void"] => return Some(Type::Void),
            ["bool"] => Primitive::BOOL,
            ["wchar_t"] => Primitive::WCHAR,
            ["float"] => Primitive::FLOAT,
            ["double"] | ["long", "double"] => Primitive::DOUBLE,
            ["size_t"] => primitive("size_t", arch.pointer_size(), Class::Unsigned),
            ["HRESULT"] => Primitive::HRESULT,
            _ => return None,
        };
        Some(found.into())
    }

    pub fn pointer(self) -> Type {
        Type::Pointer(Rc::new(self))
    }

    pub fn size(&self, arch: Arch) -> u64 {
        match self {
            Type::Void => 0,
            Type::Primitive(primitive) => primitive.size,
            Type::Pointer(_) => arch.pointer_size(),
            Type::Array(item, count) => item.size(arch).saturating_mul((*count).into()),
        }
    }

    pub fn primitive(&self) -> Option<Primitive> {
        if let Type::Primitive(primitive) = self { Some(*primitive) } else { None }
    }

    pub fn class(&self) -> Option<Class> {
        self.primitive().map(|primitive| primitive.class)
    }

    /// What a pointer points to, or an array holds.
    pub fn item(&self) -> Option<&Type> {
        if let Type::Pointer(item) | Type::Array(item, _) = self { Some(item) } else { None }
    }
}

impl From<Primitive> for Type {
    fn from(primitive: Primitive) -> Self {
        Type::Primitive(primitive)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Void => f.write_str("void"),
            Type::Primitive(primitive) => f.write_str(primitive.name),
            Type::Pointer(item) if matches!(**item, Type::Pointer(_)) => write!(f, "{item}*"),
            Type::Pointer(item) => write!(f, "{item} *"),
            Type::Array(item, count) => write!(f, "{item} [{count}]"),
        }
    }
}
