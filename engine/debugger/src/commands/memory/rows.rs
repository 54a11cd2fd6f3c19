//! One line of a memory display. What was not captured is shown as question marks, never as zeros.

use wdbg_cpu::format_float;
use wdbg_model::{Arch, Memory, ReadExt};

use crate::{
    Session, commands::code::unassemble::show_source, error::Result, output::Output, strings::Encoding,
};

pub const ROW_BYTES: u64 = 16;
/// In characters, for a string that a pointer leads to.
const PREVIEW_LENGTH: u64 = 55;

/// A run of items of one size.
pub struct Row {
    pub address: u64,
    pub bytes: Vec<Option<u8>>,
    size: usize,
    /// How many items a full row has.
    width: usize,
}

/// What is shown after a pointer.
#[derive(Clone, Copy)]
pub enum Pointee {
    Symbol,
    Pointer,
    String(Encoding),
}

impl Row {
    pub fn read(memory: &dyn Memory, address: u64, size: u64, [count, width]: [u64; 2]) -> Self {
        Row {
            address,
            bytes: read(memory, address, (count * size) as usize),
            size: size as usize,
            width: width as usize,
        }
    }

    /// Each is `None` unless all its bytes are there.
    pub fn items(&self) -> impl Iterator<Item = Option<u64>> {
        let item = |bytes: &[Option<u8>]| {
            bytes.iter().rev().try_fold(0, |value, &byte| Some(value << 8 | u64::from(byte?)))
        };
        self.bytes.chunks(self.size).map(item)
    }

    pub fn numbers(&self, arch: Arch, out: &mut Output, has_characters: bool) -> Result {
        self.begin(arch, out, if self.size == 1 { "dps" } else { "db" });
        for (index, item) in self.items().enumerate() {
            out.text(if self.size == 1 && index == 8 { '-' } else { ' ' }).text(digits(item, self.size));
        }
        if has_characters {
            out.text(" ".repeat(self.missing() * (digits(None, self.size).len() + 1) + 2));
            out.text(self.bytes.iter().copied().map(ascii).collect::<String>());
        }
        out.end()
    }

    pub fn floats(&self, arch: Arch, out: &mut Output) -> Result {
        self.begin(arch, out, "db");
        for item in self.items() {
            match (item, self.size) {
                (Some(bits), 4) => {
                    out.text(format_args!(" {:>16}", format_float(f32::from_bits(bits as u32).into(), 8)))
                }
                (Some(bits), _) => out.text(format_args!(" {:>22}", format_float(f64::from_bits(bits), 12))),
                (None, size) => out.text(" ").text("?".repeat(8 + 2 * size)),
            };
        }
        out.end()
    }

    pub fn bits(&self, arch: Arch, out: &mut Output) -> Result {
        self.begin(arch, out, "db");
        for byte in self.bytes.chunks(self.size).flat_map(|item| item.iter().rev()) {
            out.text(byte.map_or(" ????????".into(), |byte| format!(" {byte:08b}")));
        }
        out.text(" ".repeat(self.missing() * self.size * 9 + 1));
        for item in self.items() {
            out.text(" ").text(digits(item, self.size));
        }
        out.end()
    }

    pub fn pointers(&self, session: &Session, out: &mut Output, pointee: Pointee) -> Result {
        let (arch, memory) = (session.arch(), session.memory()?);
        self.begin(arch, out, "db");
        for item in self.items() {
            out.text(" ");
            let Some(address) = item.map(|value| arch.truncate(value)) else {
                out.text(digits(None, self.size));
                continue;
            };
            out.link(digits(item, self.size), format_args!("dps {address:#x}"));
            match pointee {
                Pointee::Symbol => show_symbol(session, out, address),
                Pointee::Pointer => memory.pointer(arch, address).into_iter().for_each(|value| {
                    out.text(" ").link(arch.format(value), format_args!("dps {value:#x}"));
                    show_symbol(session, out, value);
                }),
                Pointee::String(encoding) => {
                    if let Some(text) = preview(memory, address, encoding) {
                        out.text(format_args!(" \"{text}\""));
                    }
                }
            }
        }
        out.end()
    }

    pub fn string(&self, arch: Arch, out: &mut Output, text: &str) -> Result {
        self.begin(arch, out, "db");
        out.line(format_args!(" \"{text}\""))
    }

    fn begin(&self, arch: Arch, out: &mut Output, other_view: &str) {
        out.link(arch.format(self.address), format_args!("{other_view} {:#x}", self.address)).text(" ");
    }

    fn missing(&self) -> usize {
        self.width - self.bytes.len() / self.size
    }
}

/// As `da` does, this shows one character for each byte of a narrow string.
fn preview(memory: &dyn Memory, address: u64, encoding: Encoding) -> Option<String> {
    if encoding != Encoding::Narrow {
        return Some(encoding.terminated(memory, address, PREVIEW_LENGTH)?.replace(char::is_control, "."));
    }
    let bytes = Some(memory.bytes_up_to(address, PREVIEW_LENGTH)).filter(|it| !it.is_empty())?;
    Some(bytes.into_iter().take_while(|&byte| byte != 0).map(|byte| ascii(Some(byte))).collect())
}

fn show_symbol(session: &Session, out: &mut Output, address: u64) {
    let Some(location) = session.modules.locate(address).known() else { return };
    out.text(" ").link(location, format_args!("u {address:#x}"));
    if let Some(source) = session.shown_line(address) {
        show_source(out, &source);
    }
}

pub fn read(memory: &dyn Memory, address: u64, length: usize) -> Vec<Option<u8>> {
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

/// Of the items that a letter in a command's name stands for.
pub fn item_size(letter: char, arch: Arch) -> u64 {
    match letter {
        'a' | 'b' | 's' => 1,
        'u' | 'w' | 'W' | 'S' => 2,
        'c' | 'd' | 'f' => 4,
        'q' | 'D' => 8,
        _ => arch.pointer_size(),
    }
}

pub fn digits(item: Option<u64>, size: usize) -> String {
    match (item, size) {
        (Some(value), 8) => Arch::X64.format(value),
        (None, 8) => "????????`????????".into(),
        (Some(value), _) => format!("{value:00$x}", 2 * size),
        (None, _) => "??".repeat(size),
    }
}

pub fn ascii(byte: Option<u8>) -> char {
    byte.map_or('?', |byte| if (b' '..=b'~').contains(&byte) { byte.into() } else { '.' })
}
