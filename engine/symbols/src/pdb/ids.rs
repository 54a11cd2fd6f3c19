//! The records of the id stream, which name inlined functions.

use ms_codeview::types::TypeData;

use super::types::TypeStream;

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
