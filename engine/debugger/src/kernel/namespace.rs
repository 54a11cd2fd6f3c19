//! The object manager: objects' headers, and the directories that name them.

use wdbg_model::ReadExt;

use super::records::{Chain, Record};
use crate::{Session, error::Result};

/// Of the links in a path, and of the directories above an object.
const DEPTH_LIMIT: usize = 64;
const BUCKET_LIMIT: u64 = 256;

/// What may precede a header, nearest first, by the bits of its `InfoMask`.
const OPTIONAL_HEADERS: [(&str, &str); 6] = [
    ("CreatorInfo", "_OBJECT_HEADER_CREATOR_INFO"),
    ("NameInfo", "_OBJECT_HEADER_NAME_INFO"),
    ("HandleInfo", "_OBJECT_HEADER_HANDLE_INFO"),
    ("QuotaInfo", "_OBJECT_HEADER_QUOTA_INFO"),
    ("ProcessInfo", "_OBJECT_HEADER_PROCESS_INFO"),
    ("AuditInfo", "_OBJECT_HEADER_AUDIT_INFO"),
];

pub struct KernelObject {
    pub address: u64,
    pub header: u64,
    pub type_object: u64,
    pub type_name: String,
    pub handles: u64,
    pub pointers: u64,
    pub optional_headers: Vec<(&'static str, u64)>,
}

pub struct ObjectName {
    pub directory: u64,
    pub text: Option<String>,
}

impl Session {
    fn object_header(&self, object: u64) -> Result<Record<'_>> {
        let header = self.record("_OBJECT_HEADER", 0);
        Ok(header.at(object.wrapping_sub(header.address_of("Body")?)))
    }

    fn optional_headers(&self, header: &Record) -> Result<Vec<(&'static str, u64)>> {
        let (mask, mut address) = (header.number("InfoMask")?, header.address);
        let present = OPTIONAL_HEADERS.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 != 0);
        let placed = present.map_while(|(_, &(name, ty))| {
            address = address.wrapping_sub(self.layout("nt", ty).ok()?.size());
            Some((name, address))
        });
        Ok(placed.collect())
    }

    pub(crate) fn managed_object(&self, address: u64) -> Result<KernelObject> {
        let (arch, header) = (self.arch(), self.object_header(address)?);
        let mut index = header.number("TypeIndex")?;
        // From Windows 10 on.
        if let Ok(cookie) = self.global("nt", "ObHeaderCookie") {
            let cookie = self.readable().u8(cookie).ok_or_else(|| self.lacks("ObHeaderCookie", cookie))?;
            index ^= u64::from(cookie) ^ header.address >> 8;
        }
        let slot = self.global("nt", "ObTypeIndexTable")?.wrapping_add((index & 0xff) * arch.pointer_size());
        let type_object =
            self.readable().pointer(arch, slot).ok_or_else(|| self.lacks("ObTypeIndexTable", slot))?;
        let type_name = self.record("_OBJECT_TYPE", type_object).text("Name").ok_or_else(|| {
            format!("{} is not an object, or its type {}.", arch.format_plain(address), self.is_absent())
        })?;
        Ok(KernelObject {
            address,
            header: header.address,
            type_object,
            type_name,
            handles: header.number("HandleCount")?,
            pointers: header.number("PointerCount")?,
            optional_headers: self.optional_headers(&header)?,
        })
    }

    pub(crate) fn object_name(&self, object: u64) -> Option<ObjectName> {
        let headers = self.optional_headers(&self.object_header(object).ok()?).ok()?;
        let (name, ty) = OPTIONAL_HEADERS[1];
        let info = self.record(ty, headers.iter().find(|it| it.0 == name)?.1);
        Some(ObjectName { directory: info.get("Directory")?, text: info.text("Name") })
    }

    pub(crate) fn object_path(&self, mut object: u64) -> Option<String> {
        let mut path = String::new();
        for _ in 0..DEPTH_LIMIT {
            let name = self.object_name(object)?;
            if name.directory == 0 {
                return if path.is_empty() { name.text } else { Some(path) };
            }
            (path, object) = (format!("\\{}{path}", name.text?), name.directory);
        }
        None
    }

    /// The objects in each of a directory's hash buckets.
    pub(crate) fn directory(&self, address: u64) -> Result<Vec<Chain>> {
        let entry = self.record("_OBJECT_DIRECTORY_ENTRY", 0);
        let bucket = |first| {
            let mut chain =
                self.chain("a directory's objects", first, 0, |it| entry.at(it).get("ChainLink"))?;
            chain.items = chain.items.iter().filter_map(|&it| entry.at(it).link("Object")).collect();
            Ok(chain)
        };
        self.record("_OBJECT_DIRECTORY", address)
            .all_pointers("HashBuckets", BUCKET_LIMIT)?
            .into_iter()
            .map(bucket)
            .collect()
    }

    /// `None` for any other kind of object.
    pub(crate) fn link_target(&self, object: &KernelObject) -> Option<String> {
        let is_link = object.type_name == "SymbolicLink";
        is_link.then(|| self.record("_OBJECT_SYMBOLIC_LINK", object.address).text("LinkTarget"))?
    }

    /// Links on the way are followed, and with `follows_last` one at the end too.
    pub(crate) fn object_at(&self, path: &str, follows_last: bool) -> Result<KernelObject> {
        let root = match self.global_pointer("ObpRootDirectoryObject")? {
            0 => return Err(format!("The object directory {}.", self.is_absent()).into()),
            root => root,
        };
        let (mut object, mut rest, mut links) = (self.managed_object(root)?, components(path), 0);
        while let Some(wanted) = rest.pop() {
            let missing = format!("Object {path} not found.");
            if object.type_name != "Directory" {
                return Err(missing.into());
            }
            let buckets = self.directory(object.address)?;
            let name = |object| self.object_name(object)?.text.map(|it| it.to_lowercase());
            let found =
                buckets.iter().flat_map(|it| &it.items).find(|&&it| name(it).as_ref() == Some(&wanted));
            let broken = buckets.iter().find(|it| it.broken.is_some());
            object = self.managed_object(
                *found.ok_or_else(|| broken.unwrap_or(&Chain::default()).not_found(&missing))?,
            )?;
            if let Some(target) = self.link_target(&object).filter(|_| follows_last || !rest.is_empty()) {
                links += 1;
                if links == DEPTH_LIMIT {
                    return Err(format!("The symbolic links of {path} go round in a circle.").into());
                }
                rest.extend(components(&target));
                object = self.managed_object(root)?;
            }
        }
        Ok(object)
    }
}

/// In lower case, the last first. `\??` and `\\.` stand for a logon's own names, which fall back on the global ones.
fn components(path: &str) -> Vec<String> {
    let mut parts = Vec::from_iter(path.rsplit('\\').filter(|it| !it.is_empty()).map(str::to_lowercase));
    if let Some(first) = parts.last_mut().filter(|it| ["??", ".", "?"].contains(&it.as_str())) {
        *first = "global??".into();
    }
    parts
}
