//! A file that a module needs: what stores call it, and how to tell that it is the right one.

use serde::{Deserialize, Serialize};
use wdbg_formats::pe::MappedImage;
use wdbg_model::{File, ImageId, Module, PdbId, PdbReference, ReadExt, file_name, file_stem};
use wdbg_symbols::{Breakpad, Pdb};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wanted {
    pub kind: Kind,
    /// The folder in a store: the image's name, or the PDB's.
    name: String,
    /// The folder below that, in its classic spelling.
    pub key: String,
    /// For an image, the key of the PDB that it must name. Builds can share a timestamp and a size.
    pdb_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Image,
    Pdb,
    Breakpad,
}

#[derive(Debug)]
pub struct Refusal {
    pub reason: String,
    /// Whether the file is sound, and only from another build.
    pub is_mismatch: bool,
}

impl Wanted {
    /// Each is `None` if the dump's name for the file is not one that a file could safely have.
    pub fn image(module: &Module) -> Option<Self> {
        let pdb_key = module.pdb.as_ref().map(|pdb| pdb.id.to_string());
        Some(Wanted {
            kind: Kind::Image,
            name: safe_name(&module.path)?,
            key: module.image.to_string(),
            pdb_key,
        })
    }

    pub fn symbols(kind: Kind, module: &Module, pdb: &PdbReference) -> Option<Self> {
        let name = match file_name(&pdb.path) {
            "" => safe_name(&format!("{}.pdb", file_stem(&module.path))),
            name => safe_name(name),
        };
        Some(Wanted { kind, name: name?, key: pdb.id.to_string(), pdb_key: None })
    }

    pub fn file_name(&self) -> String {
        match self.kind {
            Kind::Breakpad => format!("{}.sym", file_stem(&self.name)),
            Kind::Image | Kind::Pdb => self.name.clone(),
        }
    }

    /// The names that it may have outside a store.
    pub(crate) fn loose_names(&self) -> Vec<String> {
        [self.file_name()]
            .into_iter()
            .chain((self.kind == Kind::Breakpad).then(|| format!("{}.sym", self.name)))
            .collect()
    }

    /// The path of its folder in a store. A large store has a level of two-letter folders above.
    pub(crate) fn folder(&self, has_two_tiers: bool) -> Vec<String> {
        let tier = has_two_tiers.then(|| self.name.chars().take(2).collect());
        tier.into_iter().chain([self.name.clone(), self.key.clone()]).collect()
    }

    pub fn check(&self, file: &File) -> Result<(), Refusal> {
        let unsound = |reason: &str| Refusal { reason: reason.to_owned(), is_mismatch: false };
        let compare = |what: &str, found: String, wanted: &str| match found == wanted {
            true => Ok(()),
            false => Err(Refusal {
                reason: format!("it does not match: {what} {found}, not {wanted}"),
                is_mismatch: true,
            }),
        };
        let same_pdb = |id: PdbId| compare("its GUID and age are", id.to_string(), &self.key);
        if is_web_page(&file.bytes_up_to(0, 64)) {
            return Err(unsound("it is a web page"));
        }
        match self.kind {
            Kind::Pdb => same_pdb(Pdb::open(file.clone()).map_err(|error| unsound(&error.to_string()))?.id),
            Kind::Breakpad => {
                same_pdb(Breakpad::identify(file).ok_or_else(|| unsound("it is not a Breakpad symbol file"))?)
            }
            Kind::Image => {
                let image = MappedImage::at_preferred_base(file.clone())
                    .ok_or_else(|| unsound("it is not a PE image"))?;
                compare("its timestamp and size are", ImageId::to_string(&image.headers.id), &self.key)?;
                if file.size() < image.headers.file_size() {
                    return Err(unsound("it is cut off"));
                }
                let pdbs = image.headers.pdb(&image).zip(self.pdb_key.as_ref());
                pdbs.map_or(Ok(()), |(found, wanted)| {
                    compare("it names the PDB", found.id.to_string(), wanted)
                })
            }
        }
    }
}

pub(crate) fn is_web_page(start: &[u8]) -> bool {
    start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).trim_ascii_start().starts_with(b"<")
}

/// `app.pdb` becomes `app.pd_`.
pub(crate) fn compressed_name(name: &str) -> String {
    let mut name = name.to_owned();
    name.pop();
    name + "_"
}

/// The last part of a path, if on every system it names a plain file in the folder that it is joined to.
pub(crate) fn safe_name(path: &str) -> Option<String> {
    let name = file_name(path);
    let first = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let is_port =
        matches!(first.as_bytes(), [b'C', b'O', b'M', b'0'..=b'9'] | [b'L', b'P', b'T', b'0'..=b'9']);
    let is_device = is_port || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&first.as_str());
    let has_odd_character = name.contains(|c: char| c.is_control() || r#":*?"<>|"#.contains(c));
    // A two-tier store makes a folder of the first two letters.
    let is_dotty = name.starts_with("..") || name.starts_with(". ") || name.ends_with(['.', ' ']);
    ((1..=255).contains(&name.len()) && !is_device && !has_odd_character && !is_dotty)
        .then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_file_names_are_taken_from_a_dump() {
        assert_eq!(safe_name(r"\\host\share\..\my app#1.pdb").as_deref(), Some("my app#1.pdb"));
        for path in [
            "",
            r"a\..",
            "..x.pdb",
            "C:a.pdb",
            "a.pdb:stream",
            "nul.pdb",
            "COM1",
            "a\n.pdb",
            "a.pdb?x",
            "a. ",
        ] {
            assert_eq!(safe_name(path), None, "{path}");
        }
    }
}
