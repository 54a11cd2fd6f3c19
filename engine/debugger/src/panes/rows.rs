//! The rows that memory and disassembly windows have in common.

use std::fmt::Display;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use ts_rs::TS;
use wdbg_model::ReadExt;

use super::track::Track;
use crate::{Session, output::printable};

/// More than any screen has.
const ROW_LIMIT: u16 = 512;

/// `0x` and hexadecimal digits, because JavaScript's numbers do not have 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TS)]
#[ts(type = "string")]
pub struct Address(pub u64);

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        u64::from_str_radix(text.trim_start_matches("0x"), 16).map(Address).map_err(de::Error::custom)
    }
}

/// An address, or a position on the scrollbar from 0 to 1.
#[derive(Clone, Copy, Debug, Deserialize, TS)]
#[serde(untagged)]
pub enum Origin {
    Address(Address),
    Position(f64),
}

/// Up to 512 rows, the first of which is `skip` rows after the origin, or before it.
#[derive(Debug, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Viewport {
    pub origin: Origin,
    pub skip: i16,
    pub count: u16,
    /// Halves the rows of memory, and leaves out the bytes of instructions.
    pub is_narrow: bool,
}

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Rows {
    /// Fewer than were asked for at the end of the address space.
    pub rows: Vec<Row>,
    /// Of the first row on the scrollbar, from 0 to 1.
    pub position: f64,
    /// What the first row is in, such as a function or a thread's stack.
    pub place: String,
    /// Whether none of the rows has a byte that can be read.
    pub is_hole: bool,
}

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub address: Address,
    /// The address as commands print it.
    pub label: String,
    /// The function that starts here.
    pub heading: Option<String>,
    pub cells: Vec<Cell>,
    /// Whether the selected frame is at this instruction.
    pub is_current: bool,
    pub is_edited: bool,
}

/// A row's cells follow each other with no space but their own.
#[derive(Debug, Serialize, TS)]
pub struct Cell {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub mark: Option<CellMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub link: Option<Destination>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum CellMark {
    Hole,
    Edited,
    /// A remark on the row, such as its source line.
    Note,
}

#[derive(Clone, Copy, Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    pub address: Address,
    pub is_code: bool,
}

impl Viewport {
    pub(super) fn origin(&self, session: &Session) -> u64 {
        match self.origin {
            Origin::Address(Address(address)) => session.arch().truncate(address),
            Origin::Position(position) => Track::of(session).address(position),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count.clamp(1, ROW_LIMIT).into()
    }
}

impl Rows {
    pub(super) fn new(session: &Session, start: u64, rows: Vec<Row>, is_hole: bool) -> Self {
        let place = printable(place(session, start).unwrap_or_default());
        Rows { rows, position: Track::of(session).position(start), place, is_hole }
    }
}

fn place(session: &Session, address: u64) -> Option<String> {
    if let Some(location) = session.modules.locate(address).known() {
        return Some(location.to_string());
    }
    let thread =
        session.target.threads().ok()?.threads().iter().position(|it| it.stack.contains(&address))?;
    Some(format!("Stack of thread {thread}"))
}

impl Row {
    pub(super) fn new(session: &Session, address: u64, cells: Vec<Cell>) -> Self {
        Row {
            address: Address(address),
            label: session.arch().format(address),
            heading: None,
            is_current: false,
            is_edited: cells.iter().any(|cell| cell.mark == Some(CellMark::Edited)),
            cells,
        }
    }
}

impl Cell {
    pub(super) fn new(text: impl Display, mark: Option<CellMark>) -> Self {
        Cell { text: printable(text), mark, link: None }
    }

    pub(super) fn leading_to(self, address: u64, is_code: bool) -> Self {
        Cell { link: Some(Destination { address: Address(address), is_code }), ..self }
    }
}

/// The mark of some bytes that can be read.
pub fn edit_mark(session: &Session, address: u64, size: u64) -> Option<CellMark> {
    (0..size)
        .any(|offset| session.edits.u8(address.wrapping_add(offset)).is_some())
        .then_some(CellMark::Edited)
}

pub fn last_address(session: &Session) -> u64 {
    session.arch().truncate(u64::MAX)
}
