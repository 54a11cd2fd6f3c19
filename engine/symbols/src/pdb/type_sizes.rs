//! How many bytes a type takes.

use ms_codeview::types::TypeData;

use super::{
    record::Record,
    type_names::{DEPTH_LIMIT, FIRST_RECORD},
    types::TypeStream,
};

/// A structure, class or union.
struct Aggregate<'a> {
    /// `None` in a forward reference.
    size: Option<u64>,
    /// The name that the linker filed its definition under.
    filed_name: &'a [u8],
    unique_name: &'a [u8],
}

impl TypeStream {
    pub fn size_of(&self, mut index: u32) -> Option<u64> {
        for _ in 0..DEPTH_LIMIT {
            if index < FIRST_RECORD {
                return primitive_size(index);
            }
            let record = self.get(index)?;
            index = match record.as_type()? {
                TypeData::Modifier(modifier) => modifier.underlying_type.get().0,
                TypeData::Enum(it) => it.fixed.underlying_type.get().0,
                TypeData::Pointer(pointer) => return Some(pointer.fixed.attr().size().into()),
                TypeData::Array(array) => return array.len.try_into().ok(),
                _ => return self.aggregate_size(&aggregate(&record)?),
            };
        }
        None
    }

    fn aggregate_size(&self, declared: &Aggregate) -> Option<u64> {
        let defined_size = |record: Record| {
            aggregate(&record).filter(|candidate| candidate.unique_name == declared.unique_name)?.size
        };
        declared.size.or_else(|| self.filed_under(declared.filed_name).find_map(defined_size))
    }
}

fn aggregate(record: &Record) -> Option<Aggregate<'_>> {
    let (properties, length, name, unique_name) = match record.as_type()? {
        TypeData::Struct(it) => (it.fixed.property.get(), it.length, it.name, it.unique_name),
        TypeData::Union(it) => (it.fixed.property.get(), it.length, it.name, it.unique_name),
        _ => return None,
    };
    let unique_name = unique_name.unwrap_or(name);
    Some(Aggregate {
        size: length.try_into().ok().filter(|_| !properties.fwdref()),
        filed_name: if properties.scoped() { unique_name } else { name },
        unique_name,
    })
}

fn primitive_size(index: u32) -> Option<u64> {
    Some(match (index >> 8, index & 0xff) {
        (4, _) => 4,
        (6, _) => 8,
        (0, 0x10 | 0x20 | 0x30 | 0x68..=0x70 | 0x7c) => 1,
        (0, 0x11 | 0x21 | 0x71..=0x73 | 0x7a) => 2,
        (0, 0x08 | 0x12 | 0x22 | 0x40 | 0x74 | 0x75 | 0x7b) => 4,
        (0, 0x13 | 0x23 | 0x41 | 0x76 | 0x77) => 8,
        _ => return None,
    })
}
