//! `read_memory`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{Session, inspect::Result};
use wdbg_model::file_name;

use super::{
    lists::Pdb,
    query::{Query, address, refuse, within},
    shapes::{Hex, digits},
};

const SIZE_LIMIT: usize = 0x1_0000;
const ROW: usize = 16;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// 0x and hexadecimal digits, a decimal number, or an expression such as @rsp+8 or module!symbol.
    address: Option<String>,
    /// In place of `address`: a place in a module, which is refused unless that is the same build.
    coordinate: Option<Coordinate>,
    /// How many bytes: 65536 at most.
    size: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Coordinate {
    module: String,
    image_name: String,
    /// As `modules` gives them.
    identity: Identity,
    /// The offset from the module's start: 0x and hexadecimal digits.
    rva: String,
}

#[derive(Deserialize, JsonSchema)]
struct Identity {
    timestamp: u32,
    size: u32,
    pdb: Option<PdbIdentity>,
}

#[derive(Deserialize, JsonSchema)]
struct PdbIdentity {
    guid: String,
    age: u32,
    unmatched: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Memory {
    address: Hex,
    requested_size: usize,
    /// Less than `requested_size` if the dump lacks the next byte.
    read_size: usize,
    /// Two hexadecimal digits for each byte.
    data: String,
    #[serde(skip)]
    bytes: Vec<u8>,
}

impl Query for Arguments {
    type Answer = Memory;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Memory> {
        let size = checked_size(self.size)?;
        let start = match (&self.address, &self.coordinate) {
            (Some(text), None) => address(session, text, usize::MAX)?,
            (None, Some(coordinate)) => coordinate.address(session, size)?,
            _ => return refuse("Give either `address` or `coordinate`."),
        };
        Memory::read(session, start, size, notes)
    }
}

pub fn checked_size(size: usize) -> Result<u64> {
    Ok(within("size", size, SIZE_LIMIT)? as u64)
}

impl Memory {
    pub fn read(session: &Session, start: u64, size: u64, notes: &mut Vec<String>) -> Result<Self> {
        let (bytes, hole) = session.bytes_and_hole(start, size);
        session.check_cancelled()?;
        let end = start.saturating_add(bytes.len() as u64);
        if hole > 0 {
            let sequel = match end.saturating_add(hole) {
                next if next - start < size => format!("It may go on at {}.", Hex(next)),
                _ => "To see what was there, call execute with `!address` and that address.".into(),
            };
            let message = format!("The dump has no memory at {}. {sequel}", Hex(end));
            if bytes.is_empty() {
                return refuse(message);
            }
            notes.push(message);
        }
        Ok(Memory {
            address: Hex(start),
            requested_size: size as usize,
            read_size: bytes.len(),
            data: digits(&bytes),
            bytes,
        })
    }
}

impl Coordinate {
    fn address(&self, session: &Session, size: u64) -> Result<u64> {
        let Coordinate { module, image_name, identity, rva } = self;
        let Some(image) = session.images("*").into_iter().find(|it| it.row.name.eq_ignore_ascii_case(module))
        else {
            return refuse(format_args!(
                "No module named '{module}' is loaded. Call modules for their names."
            ));
        };
        let (id, name) = (image.info.image, file_name(&image.info.path));
        let is_same_pdb = identity.pdb.as_ref().zip(Pdb::of(&image)).is_none_or(|(given, own)| {
            given.guid.eq_ignore_ascii_case(&own.guid)
                && given.age == own.age
                && given.unmatched != Some(true)
        });
        let is_same_image = name.eq_ignore_ascii_case(file_name(image_name))
            && (id.timestamp, id.size) == (identity.timestamp, identity.size);
        if !is_same_image || !is_same_pdb {
            return refuse(format_args!(
                "The coordinate is of another build, or has another PDB. The dump has {name}, with timestamp {} \
                 and size {}. Call modules for the rest.",
                id.timestamp, id.size
            ));
        }
        let offset = rva.to_lowercase().strip_prefix("0x").and_then(|it| u32::from_str_radix(it, 16).ok());
        match offset.map(u64::from).ok_or("`rva` must be 0x and up to 8 hexadecimal digits.")? {
            offset if offset + size <= id.size.into() => Ok(image.info.base.wrapping_add(offset)),
            _ => refuse(format_args!("The range passes the end of {name}, which has {:#x} bytes.", id.size)),
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes.chunks(ROW).zip((0..).step_by(ROW)).try_for_each(|(row, offset)| {
            let numbers = Vec::from_iter(row.chunks(1).map(digits)).join(" ");
            let letter = |&byte: &u8| if (b' '..=b'~').contains(&byte) { char::from(byte) } else { '.' };
            let letters = String::from_iter(row.iter().map(letter));
            writeln!(f, "{}  {numbers:<47}  {letters}", Hex(self.address.0.wrapping_add(offset)))
        })
    }
}
