//! The version resource.

use minidump_common::format::{VS_FFI_SIGNATURE, VS_FFI_STRUCVERSION, VS_FIXEDFILEINFO};
use object::pe;
use scroll::{LE, Pread};
use wdbg_model::{FileVersion, ReadAt, ReadExt, utf16};

use super::Headers;

const RT_VERSION: u32 = 16;
const IS_TABLE: u32 = 1 << 31;

pub struct VersionResource {
    pub fixed: Option<FileVersion>,
    /// Languages and code pages.
    pub translations: Vec<(u16, u16)>,
    /// Keys such as `CompanyName`, and their values in the first language.
    pub strings: Vec<(String, String)>,
}

/// The resource is a tree of these.
struct Block<'a> {
    key: String,
    value: &'a [u8],
    children: &'a [u8],
}

impl Headers {
    pub fn version(&self, image: &impl ReadAt) -> Option<VersionResource> {
        let root =
            Some(self.directory(pe::IMAGE_DIRECTORY_ENTRY_RESOURCE)).filter(|it| !it.is_empty())?.start;
        let child = |table: u64, wanted: Option<u32>| {
            let count = u64::from(image.u16(table + 12)?) + u64::from(image.u16(table + 14)?);
            let mut entries = (0..count).map(|index| table + 16 + 8 * index);
            let entry = entries.find(|&entry| wanted.is_none() || image.u32(entry) == wanted)?;
            Some(root + u64::from(image.u32(entry + 4)? & !IS_TABLE))
        };
        // The levels are type, name and language.
        let data = child(child(child(root, Some(RT_VERSION))?, None)?, None)?;
        let bytes = image.bytes_up_to(image.u32(data)?.into(), image.u32(data + 4)?.min(0xffff).into());

        let top = blocks(&bytes).next()?;
        let first_in = |key| blocks(blocks(top.children).find(|block| block.key == key)?.children).next();
        let translations = first_in("VarFileInfo").map_or(&[][..], |block| block.value);
        let strings = first_in("StringFileInfo").map_or(&[][..], |table| table.children);
        Some(VersionResource {
            fixed: top.value.pread_with(0, LE).ok().as_ref().and_then(file_version),
            translations: (0..)
                .map_while(|i| translations.u16(4 * i).zip(translations.u16(4 * i + 2)))
                .collect(),
            strings: blocks(strings).map(|block| (block.key, utf16(block.value))).collect(),
        })
    }
}

fn blocks(mut rest: &[u8]) -> impl Iterator<Item = Block<'_>> {
    std::iter::from_fn(move || {
        let block = rest.get(..rest.u16(0)?.into())?;
        let key = utf16(block.get(6..)?);
        let is_text = block.u16(4)? == 1;
        let from = |offset: usize| offset.next_multiple_of(4).min(block.len());
        let body = &block[from(6 + 2 * (key.encode_utf16().count() + 1))..];
        let value_size = (usize::from(block.u16(2)?) << usize::from(is_text)).min(body.len());
        let children = body.get(value_size.next_multiple_of(4)..).unwrap_or_default();
        rest = rest.get(block.len().next_multiple_of(4)..).unwrap_or_default();
        Some(Block { key, value: &body[..value_size], children })
    })
}

pub fn file_version(raw: &VS_FIXEDFILEINFO) -> Option<FileVersion> {
    let parts = |high: u32, low: u32| [(high >> 16) as u16, high as u16, (low >> 16) as u16, low as u16];
    (raw.signature == VS_FFI_SIGNATURE).then(|| FileVersion {
        file: parts(raw.file_version_hi, raw.file_version_lo),
        product: parts(raw.product_version_hi, raw.product_version_lo),
        flags: raw.file_flags,
        flags_mask: raw.file_flags_mask,
        os: raw.file_os,
        kind: raw.file_type,
        subkind: raw.file_subtype,
        date: u64::from(raw.file_date_hi) << 32 | u64::from(raw.file_date_lo),
    })
}

pub fn fixed_file_info(version: &FileVersion) -> VS_FIXEDFILEINFO {
    let pair = |high: u16, low: u16| u32::from(high) << 16 | u32::from(low);
    let FileVersion { file, product, .. } = *version;
    VS_FIXEDFILEINFO {
        signature: VS_FFI_SIGNATURE,
        struct_version: VS_FFI_STRUCVERSION,
        file_version_hi: pair(file[0], file[1]),
        file_version_lo: pair(file[2], file[3]),
        product_version_hi: pair(product[0], product[1]),
        product_version_lo: pair(product[2], product[3]),
        file_flags_mask: version.flags_mask,
        file_flags: version.flags,
        file_os: version.os,
        file_type: version.kind,
        file_subtype: version.subkind,
        file_date_hi: (version.date >> 32) as u32,
        file_date_lo: version.date as u32,
    }
}
