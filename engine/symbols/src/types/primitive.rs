use wdbg_model::Arch;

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
    pub const CHAR8: Self = primitive("char8_t", 1, Class::Unsigned);
    pub const CHAR16: Self = primitive("char16_t", 2, Class::Unsigned);
    pub const CHAR32: Self = primitive("char32_t", 4, Class::Unsigned);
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

    /// The type that the language itself gives this name, such as `unsigned long long`.
    pub fn built_in(name: &str, arch: Arch) -> Option<Self> {
        let is_sign = |word: &&str| matches!(*word, "signed" | "unsigned");
        let (signs, mut words): (Vec<_>, Vec<_>) = name.split(' ').partition(is_sign);
        if words.len() > 1 {
            words.retain(|&word| word != "int");
        }
        let is_signed = !signs.contains(&"unsigned");
        Some(match words[..] {
            ["char" | "__int8"] => Self::integer(1, is_signed),
            ["short" | "__int16"] => Self::integer(2, is_signed),
            [] | ["int" | "__int32"] => Self::integer(4, is_signed),
            ["long"] if is_signed => Self::LONG,
            ["long"] => Self::ULONG,
            ["long", "long"] | ["int64" | "__int64"] => Self::integer(8, is_signed),
            _ if !signs.is_empty() => return None,
            ["bool"] => Self::BOOL,
            ["wchar_t"] => Self::WCHAR,
            ["float"] => Self::FLOAT,
            ["double"] | ["long", "double"] => Self::DOUBLE,
            ["size_t"] => primitive("size_t", arch.pointer_size(), Class::Unsigned),
            ["char8_t"] => Self::CHAR8,
            ["char16_t"] => Self::CHAR16,
            ["char32_t"] => Self::CHAR32,
            ["HRESULT"] => Self::HRESULT,
            _ => return None,
        })
    }
}
