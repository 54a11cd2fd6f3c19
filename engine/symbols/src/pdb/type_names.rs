//! Types and inlined functions, named as WinDbg names them.

use ms_codeview::types::{Leaf, TypeData};

use super::types::TypeStream;

pub const FIRST_RECORD: u32 = 0x1000;
/// A damaged record may refer to itself.
pub const DEPTH_LIMIT: usize = 32;

pub struct FunctionType {
    pub convention: Option<&'static str>,
    pub result: u32,
    pub parameters: Vec<u32>,
}

pub fn function_type(types: &TypeStream, index: u32) -> Option<FunctionType> {
    let (convention, result, list) = match types.get(index)?.as_type()? {
        TypeData::Proc(function) => (function.call, function.return_value.get().0, function.arg_list),
        TypeData::MemberFunc(function) => (function.call, function.return_value.get().0, function.arg_list),
        _ => return None,
    };
    let list = types.get(list.get().0)?;
    let TypeData::ArgList(list) = list.as_type()? else { return None };
    let convention = match convention {
        0x00 => Some("cdecl"),
        0x02 => Some("pascal"),
        0x04 => Some("fastcall"),
        0x07 => Some("stdcall"),
        0x0b => Some("thiscall"),
        0x18 => Some("vectorcall"),
        _ => None,
    };
    Some(FunctionType { convention, result, parameters: list.args.iter().map(|it| it.get().0).collect() })
}

/// The qualified name and the type of the function with this id.
pub fn function_by_id(ids: &TypeStream, types: &TypeStream, id: u32) -> Option<(String, u32)> {
    let record = ids.get(id)?;
    let (scope, name, function_type) = match record.as_type()? {
        TypeData::FuncId(function) => {
            (string(ids, function.fixed.scope.get()), function.name, function.fixed.func_type)
        }
        TypeData::MFuncId(method) => {
            let class = types.get(method.fixed.parent_type.get().0);
            let class = class.and_then(|class| Some(class.as_type()?.udt_name()?.to_string()));
            (class, method.name, method.fixed.func_type)
        }
        _ => return None,
    };
    Some((scope.map_or(name.to_string(), |scope| format!("{scope}::{name}")), function_type.get().0))
}

fn string(ids: &TypeStream, id: u32) -> Option<String> {
    Some(ids.get(id)?.as_type()?.name()?.to_string())
}

pub fn type_name(types: &TypeStream, mut index: u32) -> Option<String> {
    // As in C, such as the `*(*)[2]` of a pointer to an array of pointers.
    let mut suffix = String::new();
    for _ in 0..DEPTH_LIMIT {
        let name = if index < FIRST_RECORD {
            if index >> 8 != 0 {
                suffix.insert(0, '*');
            }
            primitive_name(index & 0xff)?.to_owned()
        } else {
            let record = types.get(index)?;
            match record.as_type()? {
                TypeData::Modifier(modifier) => {
                    index = modifier.underlying_type.get().0;
                    continue;
                }
                TypeData::Pointer(pointer) => {
                    index = pointer.fixed.ty.get().0;
                    suffix.insert(0, '*');
                    continue;
                }
                TypeData::Array(array) => {
                    index = array.fixed.element_type.get().0;
                    let size = u64::try_from(array.len).ok().filter(|&size| size != 0);
                    let count = size.and_then(|size| size.checked_div(types.size_of(index)?));
                    let count = count.map(|count| count.to_string()).unwrap_or_default();
                    let is_pointed_to = suffix.starts_with('*');
                    suffix = if is_pointed_to {
                        format!("({suffix})[{count}]")
                    } else {
                        format!("{suffix}[{count}]")
                    };
                    continue;
                }
                TypeData::Struct(it) if Leaf(record.kind) == Leaf::LF_CLASS => format!("class {}", it.name),
                TypeData::Struct(it) => format!("struct {}", it.name),
                TypeData::Union(it) => format!("union {}", it.name),
                TypeData::Enum(it) => it.name.to_string(),
                TypeData::Proc(_) | TypeData::MemberFunc(_) => "<function>".to_owned(),
                _ => return None,
            }
        };
        return Some(if suffix.is_empty() { name } else { format!("{name} {suffix}") });
    }
    None
}

fn primitive_name(kind: u32) -> Option<&'static str> {
    Some(match kind {
        0x03 => "void",
        0x08 => "HRESULT",
        0x10 | 0x68 | 0x70 => "char",
        0x11 | 0x72 => "short",
        0x12 => "long",
        0x13 | 0x76 => "int64",
        0x20 | 0x69 => "unsigned char",
        0x21 | 0x73 => "unsigned short",
        0x22 => "unsigned long",
        0x23 | 0x77 => "unsigned int64",
        0x30 => "bool",
        0x40 => "float",
        0x41 => "double",
        0x71 => "wchar_t",
        0x74 => "int",
        0x75 => "unsigned int",
        0x7a => "char16_t",
        0x7b => "char32_t",
        0x7c => "char8_t",
        _ => return None,
    })
}
