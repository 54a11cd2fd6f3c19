//! The `d*` displays. What was not captured is shown as question marks, never as zeros.

use nom::{bytes::complete::tag_no_case, character::complete::one_of};
use wdbg_model::{Arch, Memory};

use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
    range::{Extent, Range},
};

const DEFAULT_BYTES: u64 = 128;
const ROW_BYTES: u64 = 16;
const DEFAULT_STRING_LENGTH: u64 = 384;
const STRING_ROW_LENGTH: u64 = 32;
const WIDTH_LIMIT: u64 = 0x1_0000;
const ROWS_PER_PROGRESS: u64 = 1 << 16;

/// What every display takes.
struct Request {
    width: Option<Expression>,
    range: Option<Range>,
}

/// A run of items of one size, each `None` unless all its bytes are there.
struct Row {
    address: u64,
    bytes: Vec<Option<u8>>,
    size: usize,
    /// How many items a full row has.
    width: usize,
    is_last: bool,
}

impl Request {
    fn parse(args: &mut Args) -> Result<Self> {
        let has_width = args.skip_space().take((one_of("/-"), tag_no_case("c "))).is_some() || args.eat("/c");
        let width = has_width.then(|| Expression::parse_operand(args)).transpose()?;
        if args.eat("/") {
            return Err(Error::SYNTAX);
        }
        Ok(Request { width, range: args.optional(Range::parse)? })
    }

    /// Shows rows until the range ends, or `show` returns how few items of a row it used.
    fn each_row(
        &self,
        session: &mut Session,
        size: u64,
        [default_count, default_width]: [u64; 2],
        mut show: impl FnMut(&Session, &Row) -> Result<Option<usize>>,
    ) -> Result {
        let (mut address, extent) = match &self.range {
            Some(range) => range.evaluate(session, size)?,
            None => (session.positions.memory.map_or_else(|| session.ip(), Ok)?, Extent::Default),
        };
        let count = match extent {
            Extent::Default => default_count,
            Extent::Count(count) => count,
            Extent::Through(end) => (end - address) / size + 1,
        };
        let width = self.width.as_ref().map_or(Ok(default_width), |width| session.evaluate(width))?;
        if !(1..=WIDTH_LIMIT).contains(&width) {
            return Err(Error::RANGE);
        }
        for done in (0..count).step_by(width as usize) {
            if done / width % ROWS_PER_PROGRESS == ROWS_PER_PROGRESS - 1 {
                session
                    .host
                    .progress(&format!("Reading memory: {}%", u128::from(done) * 100 / u128::from(count)));
            }
            let length = width.min(count - done);
            let bytes = read(session.memory()?, address, (length * size) as usize);
            let row = Row {
                address,
                bytes,
                size: size as usize,
                width: width as usize,
                is_last: done + length == count,
            };
            let used = show(session, &row)?;
            address =
                session.arch().truncate(address.wrapping_add(size * used.map_or(length, |used| used as u64)));
            session.positions.memory = Some(address);
            if used.is_some() {
                break;
            }
        }
        Ok(())
    }
}

impl Row {
    fn items(&self) -> impl Iterator<Item = Option<u64>> {
        let item = |bytes: &[Option<u8>]| {
            bytes.iter().rev().try_fold(0, |value, &byte| Some(value << 8 | u64::from(byte?)))
        };
        self.bytes.chunks(self.size).map(item)
    }
}

fn read(memory: &dyn Memory, address: u64, length: usize) -> Vec<Option<u8>> {
    let (mut bytes, mut buffer) = (Vec::with_capacity(length), vec![0; length]);
    while bytes.len() < length {
        let (at, left) = (address.wrapping_add(bytes.len() as u64), length - bytes.len());
        match memory.read_at(at, &mut buffer[..left]) {
            0 => {
                let hole = memory.next_readable(at).map_or(u64::MAX, |next| next - at).clamp(1, left as u64);
                bytes.resize(bytes.len() + hole as usize, None);
            }
            count => bytes.extend(buffer[..count].iter().copied().map(Some)),
        }
    }
    bytes
}

fn item_size(letter: char, arch: Arch) -> u64 {
    match letter {
        'a' | 'b' => 1,
        'u' | 'w' | 'W' => 2,
        'c' | 'd' => 4,
        'q' => 8,
        _ => arch.pointer_size(),
    }
}

fn letter(name: &str) -> char {
    name.chars().nth(1).unwrap_or('b')
}

fn digits(item: Option<u64>, size: usize) -> String {
    match (item, size) {
        (Some(value), 8) => Arch::X64.format(value),
        (None, 8) => "????????`????????".into(),
        (Some(value), _) => format!("{value:00$x}", 2 * size),
        (None, _) => "??".repeat(size),
    }
}

fn ascii(byte: Option<u8>) -> char {
    byte.map_or('?', |byte| if (b' '..=b'~').contains(&byte) { byte.into() } else { '.' })
}

pub fn numbers(name: &str, args: &mut Args) -> Result<Run> {
    let (letter, request) = (letter(name), Request::parse(args)?);
    run(move |session, out| {
        let size = item_size(letter, session.arch());
        request.each_row(session, size, [DEFAULT_BYTES / size, ROW_BYTES / size], |session, row| {
            let other_view = if letter == 'b' { "dps" } else { "db" };
            out.link(session.arch().format(row.address), format_args!("{other_view} {:#x}", row.address))
                .text(" ");
            for (index, item) in row.items().enumerate() {
                out.text(if size == 1 && index % 8 == 0 && index > 0 { '-' } else { ' ' })
                    .text(digits(item, row.size));
            }
            if matches!(letter, 'b' | 'W' | 'c') {
                let missing = row.width - row.bytes.len() / row.size;
                out.text(" ".repeat(missing * (2 * row.size + 1) + 2));
                out.text(row.bytes.iter().copied().map(ascii).collect::<String>());
            }
            out.end().map(|()| None)
        })
    })
}

pub fn pointers(name: &str, args: &mut Args) -> Result<Run> {
    let (letter, request) = (letter(name), Request { width: None, ..Request::parse(args)? });
    run(move |session, out| {
        let size = item_size(letter, session.arch());
        request.each_row(session, size, [DEFAULT_BYTES / size, 1], |session, row| {
            out.link(session.arch().format(row.address), format_args!("db {:#x}", row.address)).text("  ");
            match row.items().next().flatten() {
                Some(value) => show_pointer(session, out, value, row.size),
                None => out.line(digits(None, row.size)),
            }
            .map(|()| None)
        })
    })
}

fn show_pointer(session: &Session, out: &mut Output, value: u64, size: usize) -> Result {
    let address = session.arch().truncate(value);
    out.link(digits(Some(value), size), format_args!("dps {address:#x}"));
    if let Some(location) = session.modules.locate(address).known() {
        out.text(" ").link(location, format_args!("u {address:#x}"));
    }
    out.end()
}

pub fn string(name: &str, args: &mut Args) -> Result<Run> {
    let (letter, request) = (letter(name), Request::parse(args)?);
    run(move |session, out| {
        // The first half of a surrogate pair, if the row before ended with one.
        let mut pending = None;
        let size = item_size(letter, session.arch());
        request.each_row(session, size, [DEFAULT_STRING_LENGTH, STRING_ROW_LENGTH], |session, row| {
            let items: Vec<_> = row.items().take_while(|&item| item != Some(0)).collect();
            let used = (items.len() < row.bytes.len() / row.size).then_some(items.len() + 1);
            let text = if size == 1 {
                items.iter().map(|item| ascii(item.map(|byte| byte as u8))).collect()
            } else {
                let units = items.iter().map(|item| item.map_or(b'?'.into(), |unit| unit as u16));
                let mut units: Vec<u16> = pending.take().into_iter().chain(units).collect();
                pending =
                    units.pop_if(|unit| (0xd800..0xdc00).contains(unit) && used.is_none() && !row.is_last);
                String::from_utf16_lossy(&units).replace(char::is_control, ".")
            };
            out.link(session.arch().format(row.address), format_args!("db {:#x}", row.address));
            out.line(format_args!("  \"{text}\"")).map(|()| used)
        })
    })
}
