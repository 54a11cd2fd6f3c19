use std::fmt;

use serde::{Deserialize, Serialize};

/// How a module's file is laid out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageFormat {
    #[default]
    Pe,
    Elf,
    MachO,
}

/// What tells one build of an ELF or Mach-O image from another: its GNU build id, or its UUID.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BuildId(pub Vec<u8>);

/// What tells one build of a PE image from another. Of other images, only the size is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ImageId {
    pub timestamp: u32,
    pub size: u32,
}

/// What tells one PDB from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PdbId {
    /// The GUID, as its digits read from left to right; for a PDB 2.0 record, the 32-bit signature.
    pub guid: u128,
    pub age: u32,
}

/// The PDB that an image was linked with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PdbReference {
    pub id: PdbId,
    /// As on the build machine. Some linkers leave it empty.
    pub path: String,
}

impl PdbId {
    /// From a GUID as Windows stores it, with its first three fields little-endian.
    pub fn new(mut guid: [u8; 16], age: u32) -> Self {
        for field in [0..4, 4..6, 6..8] {
            guid[field].reverse();
        }
        PdbId { guid: u128::from_be_bytes(guid), age }
    }
}

/// The key under which a symbol store files the image.
impl fmt::Display for ImageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08X}{:x}", self.timestamp, self.size)
    }
}

/// The key under which a symbol store files the PDB.
impl fmt::Display for PdbId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032X}{:x}", self.guid, self.age)
    }
}

impl fmt::Display for ImageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ImageFormat::Pe => "PE",
            ImageFormat::Elf => "ELF",
            ImageFormat::MachO => "Mach-O",
        })
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// The last part of a path from any system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// A path's file name without its extension.
pub fn file_stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
