//! The `d*` displays.

use nom::{
    Parser,
    bytes::complete::{tag, tag_no_case},
    character::complete::char,
    combinator::opt,
};
use wdbg_model::Memory;

use super::rows::{Pointee, ROW_BYTES, Row, ascii, item_size};
use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
    range::Range,
    strings::{Encoding, counted_buffer},
};

const DEFAULT_BYTES: u64 = 128;
const DEFAULT_STRING_LENGTH: u64 = 384;
const STRING_ROW_LENGTH: u64 = 32;
const WIDTH_LIMIT: u64 = 0x1_0000;
const ROWS_PER_PROGRESS: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub enum Form {
    Numbers {
        has_characters: bool,
    },
    Floats,
    Bits,
    Pointers(Pointee),
    /// Up to a NUL.
    String,
    /// All of its length, in which a NUL is not seen.
    Counted,
}

/// How some items are to be shown.
#[derive(Clone, Copy)]
pub struct Display {
    pub form: Form,
    pub size: u64,
    pub width: u64,
}

pub fn parse(name: &'static str, args: &mut Args) -> Result<Run> {
    let (mut width, mut is_physical) = (None, false);
    loop {
        if args.skip_space().take(tag_no_case("/c").or(tag_no_case("-c "))).is_some() {
            width = Some(Expression::parse_operand(args)?);
        } else if !matches!(name, "ds" | "dS") && !is_physical && physical_switch(args) {
            is_physical = true;
        } else if args.eat("/") {
            args.word();
            return Err(Error::SYNTAX);
        } else {
            break;
        }
    }
    let range = args.optional(Range::parse)?;
    run(move |session, out| {
        let name = if name == "d" { session.memory_state.last_display } else { name };
        session.memory_state.last_display = name;
        let (mut display, count) = Display::named(name, session);
        display.width = session.evaluate_if_given(&width)?.unwrap_or(display.width);
        if !(1..=WIDTH_LIMIT).contains(&display.width) {
            return Err(Error::Caret("Illegal column count"));
        }
        let (mut address, mut count) = match &range {
            Some(range) => range.items(session, display.size, count)?,
            None => (session.positions.memory.map_or_else(|| session.ip(), Ok)?, count),
        };
        let memory: &dyn Memory =
            if is_physical { session.target.physical_memory()? } else { session.memory()? };
        if let Form::Counted = display.form {
            let Some((buffer, size)) = counted_buffer(session.arch(), memory, address) else {
                out.aside(
                    LineKind::Notice,
                    format_args!("*** The memory at {} was not captured.", session.arch().format(address)),
                );
                return Ok(());
            };
            (address, count) = (buffer, size / display.size);
        }
        let first = Row::read(memory, address, display.size, [1, 1]).items().next().flatten();
        session.positions.memory = Some(display.show(session, out, memory, address, count)?);
        session.variables.last_displayed = first.unwrap_or(session.variables.last_displayed);
        Ok(())
    })
}

/// `/p`, perhaps with a kind of caching.
pub fn physical_switch(args: &mut Args) -> bool {
    args.skip_space().take((char('/'), tag_no_case("p"))).inspect(|_| caching(args)).is_some()
}

/// `[c]`, `[uc]` or `[wc]`, which make no difference to captured memory.
pub fn caching(args: &mut Args) {
    args.take(opt(tag("[c]").or(tag("[uc]")).or(tag("[wc]"))));
}

impl Display {
    /// With the number of items that it shows by default.
    pub fn named(name: &str, session: &Session) -> (Self, u64) {
        let letters = Vec::from_iter(name.chars().skip(1));
        let size = item_size(letters[usize::from(letters[0] == 'y')], session.arch());
        let (form, count, width) = match letters[..] {
            ['f'] => (Form::Floats, 16, 4),
            ['D'] => (Form::Floats, 15, 3),
            ['y', _] => (Form::Bits, 32 / size, 4 / size),
            ['a' | 'u'] => (Form::String, DEFAULT_STRING_LENGTH, STRING_ROW_LENGTH),
            ['s' | 'S'] => (Form::Counted, 0, STRING_ROW_LENGTH),
            [_, 's'] => (Form::Pointers(Pointee::Symbol), DEFAULT_BYTES / size, 1),
            [_, 'p'] => (Form::Pointers(Pointee::Pointer), DEFAULT_BYTES / size, 1),
            [_, letter] => {
                (Form::Pointers(Pointee::String(Encoding::of_letter(letter))), DEFAULT_BYTES / size, 1)
            }
            _ => (
                Form::Numbers { has_characters: "bWc".contains(letters[0]) },
                DEFAULT_BYTES / size,
                ROW_BYTES / size,
            ),
        };
        (Display { form, size, width }, count)
    }

    /// Returns the address after the last item shown.
    pub fn show(
        self,
        session: &Session,
        out: &mut Output,
        memory: &dyn Memory,
        start: u64,
        count: u64,
    ) -> Result<u64> {
        let (arch, Display { form, size, width }) = (session.arch(), self);
        let after = |items: u64| arch.truncate(start.wrapping_add(items.wrapping_mul(size)));
        if let Form::Bits = form {
            show_ruler(out, arch.format(0).len() + 2, size)?;
        }
        // The first half of a surrogate pair, if the row before ended with one.
        let mut pending = None;
        for done in (0..count).step_by(width as usize) {
            if done / width % ROWS_PER_PROGRESS == ROWS_PER_PROGRESS - 1 {
                session
                    .host
                    .progress(&format!("Reading memory: {}%", u128::from(done) * 100 / u128::from(count)));
            }
            let length = width.min(count - done);
            let row = Row::read(memory, after(done), size, [length, width]);
            match form {
                Form::Numbers { has_characters } => row.numbers(arch, out, has_characters)?,
                Form::Floats => row.floats(arch, out)?,
                Form::Bits => row.bits(arch, out)?,
                Form::Pointers(pointee) => row.pointers(session, out, pointee)?,
                Form::String | Form::Counted => {
                    let end =
                        row.items().position(|item| item == Some(0)).filter(|_| matches!(form, Form::String));
                    let items = row.items().take(end.unwrap_or(usize::MAX)).filter(|&item| item != Some(0));
                    let is_last = end.is_some() || done + length == count;
                    row.string(arch, out, &characters(items, size, &mut pending, is_last))?;
                    if let Some(end) = end {
                        return Ok(after(done + end as u64 + 1));
                    }
                }
            }
        }
        Ok(after(count))
    }
}

fn characters(
    items: impl Iterator<Item = Option<u64>>,
    size: u64,
    pending: &mut Option<u16>,
    is_last: bool,
) -> String {
    if size == 1 {
        return items.map(|item| ascii(item.map(|byte| byte as u8))).collect();
    }
    let units = items.map(|item| item.map_or(b'?'.into(), |unit| unit as u16));
    let mut units: Vec<u16> = pending.take().into_iter().chain(units).collect();
    *pending = units.pop_if(|unit| (0xd800..0xdc00).contains(unit) && !is_last);
    String::from_utf16_lossy(&units).replace(char::is_control, ".")
}

/// The bits' numbers.
fn show_ruler(out: &mut Output, indent: usize, size: u64) -> Result {
    let numbers: &[_] = match size {
        1 => &["76543210 76543210 76543210 76543210"],
        _ => &[" 3          2          1          0", "10987654 32109876 54321098 76543210"],
    };
    let mut lines = numbers.iter().chain(&["-------- -------- -------- --------"]);
    lines.try_for_each(|line| out.line(format_args!("{:indent$}{line}", "")))
}
