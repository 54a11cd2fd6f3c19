use minidump_common::format::{MINIDUMP_HANDLE_DESCRIPTOR, MINIDUMP_STREAM_TYPE as Stream};
use wdbg_model::{Handle, Handles};

use super::{Minidump, directory::List};

impl Handles for Minidump {
    /// Larger descriptors only add a chain of type-specific details to these fields.
    fn handles(&self) -> Box<dyn Iterator<Item = Handle> + '_> {
        let list = self.directory.sized_list::<MINIDUMP_HANDLE_DESCRIPTOR>(Stream::HandleDataStream);
        Box::new(list.into_iter().flat_map(List::entries).map(|raw: MINIDUMP_HANDLE_DESCRIPTOR| Handle {
            value: self.arch.truncate(raw.handle),
            type_name: self.directory.string(raw.type_name_rva.into()),
            object_name: self.directory.string(raw.object_name_rva.into()),
            attributes: raw.attributes,
            granted_access: raw.granted_access,
            handle_count: raw.handle_count,
            pointer_count: raw.pointer_count,
        }))
    }
}
