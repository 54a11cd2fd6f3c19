//! `e*`, `f` and `m`. They change a live target, or the session's copy of a dump's memory.

use std::io::ErrorKind;

use nom::number::complete::double;
use wdbg_model::{Edits, EditsFull, Memory, ReadExt};

use super::{
    display::{caching, physical_switch},
    rows::{digits, item_size},
};
use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    range::Range,
    script::Input,
    strings::Encoding,
};

/// What is written or sought, as it was typed.
pub enum Values {
    Integers(Vec<Expression>),
    Floats(Vec<f64>),
    Bytes(Vec<u8>),
}

/// Where an `e` writes. Without values, it asks for one item after another.
#[derive(Clone, Copy)]
struct Entry {
    name: &'static str,
    address: u64,
    is_physical: bool,
}

impl Values {
    /// Up to the end of the command, in the form that the last letter of its name stands for.
    pub fn parse(name: &str, args: &mut Args) -> Result<Self> {
        fn list<T>(args: &mut Args, item: fn(&mut Args) -> Result<T>) -> Result<Vec<T>> {
            let next = || (!args.is_at_end()).then(|| item(args).inspect(|_| _ = args.eat(",")));
            std::iter::from_fn(next).collect()
        }
        Ok(match letter(name) {
            'f' | 'D' => {
                Values::Floats(list(args, |args| args.skip_space().take(double).ok_or(Error::SYNTAX))?)
            }
            letter @ ('a' | 'u') => {
                let text = args.string()? + if name.contains('z') { "\0" } else { "" };
                Values::Bytes(Encoding::of_letter(letter).encode(&text))
            }
            _ => Values::Integers(list(args, Expression::parse)?),
        })
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Values::Integers(values) => values.is_empty(),
            Values::Floats(values) => values.is_empty(),
            Values::Bytes(bytes) => bytes.is_empty(),
        }
    }

    pub fn bytes(&self, session: &Session, size: u64) -> Result<Vec<u8>> {
        let fits =
            |&value: &u64| size == 8 || value >> (8 * size) == 0 || (value as i64) >> (8 * size - 1) == -1;
        let items: Vec<u64> = match self {
            Values::Bytes(bytes) => return Ok(bytes.clone()),
            Values::Floats(values) if size == 4 => {
                values.iter().map(|&it| (it as f32).to_bits().into()).collect()
            }
            Values::Floats(values) => values.iter().map(|it| it.to_bits()).collect(),
            Values::Integers(values) => values
                .iter()
                .map(|it| Some(session.evaluate(it)?).filter(fits).ok_or(Error::OVERFLOW))
                .collect::<Result<_>>()?,
        };
        Ok(items.iter().flat_map(|item| item.to_le_bytes().into_iter().take(size as usize)).collect())
    }
}

fn letter(name: &str) -> char {
    name.chars().next_back().unwrap_or('b')
}

pub fn enter(name: &'static str, args: &mut Args) -> Result<Run> {
    let is_physical = physical_switch(args) || name.starts_with('!');
    if name.starts_with('!') {
        caching(args.skip_space());
    }
    let name = name.trim_start_matches('!');
    let address = Expression::parse_address(args)?;
    args.asks |= args.is_at_end();
    // What a bare `e` takes depends on the last one, so that is read when it runs.
    let (values, text, syntax) = match name {
        "e" => (None, args.raw_text().to_owned(), args.syntax),
        _ => (Some(Values::parse(name, args)?), String::new(), args.syntax),
    };
    run(move |session, _| {
        let name = if name == "e" { session.memory_state.last_entry } else { name };
        session.memory_state.last_entry = name;
        let address = if is_physical { session.evaluate(&address)? } else { session.address(&address)? };
        let place = Entry { name, address, is_physical };
        match &values {
            Some(values) => place.write_or_ask(session, values),
            None => {
                Args::apart(&text, syntax, |args| place.write_or_ask(session, &Values::parse(name, args)?))
            }
        }
    })
}

impl Entry {
    fn write_or_ask(self, session: &mut Session, values: &Values) -> Result {
        if values.is_empty() && !matches!(values, Values::Bytes(_)) {
            session.interpreter.input = Some(Box::new(self));
            return Ok(());
        }
        write(
            session,
            self.is_physical,
            self.address,
            &values.bytes(session, item_size(letter(self.name), session.arch()))?,
        )
    }
}

impl Input for Entry {
    fn prompt(&self, session: &Session) -> String {
        let size = item_size(letter(self.name), session.arch());
        let memory: Option<&dyn Memory> = match self.is_physical {
            true => session.target.physical_memory().ok().map(|it| it as _),
            false => session.memory().ok(),
        };
        let old = memory.and_then(|memory| memory.uint(self.address, size));
        format!("{} {}", session.arch().format(self.address), digits(old, size as usize))
    }

    /// A line of spaces keeps the item as it is.
    fn take(&mut self, session: &mut Session, args: &mut Args) -> Result {
        let size = item_size(letter(self.name), session.arch());
        let bytes = Values::parse(self.name, args)?.bytes(session, size)?;
        write(session, self.is_physical, self.address, &bytes)?;
        self.address = self.address.wrapping_add(size.max(bytes.len() as u64));
        Ok(())
    }
}

pub fn fill(name: &'static str, args: &mut Args) -> Result<Run> {
    if name == "fp" {
        caching(args.skip_space());
    }
    let (range, pattern) = (Range::parse_bounded(args)?, Values::parse("b", args)?);
    if pattern.is_empty() {
        return Err(Error::SYNTAX);
    }
    run(move |session, out| {
        let (address, count) = editable(session, &range)?;
        write(
            session,
            name == "fp",
            address,
            &Vec::from_iter(pattern.bytes(session, 1)?.into_iter().cycle().take(count as usize)),
        )?;
        out.line(format_args!("Filled {count:#x} bytes"))
    })
}

pub fn copy(_: &str, args: &mut Args) -> Result<Run> {
    let (range, destination) = (Range::parse(args)?, Expression::parse_address(args)?);
    run(move |session, _| {
        let (source, count) = editable(session, &range)?;
        session.write_memory(
            session.address(&destination)?,
            &session.memory()?.bytes(source, count).ok_or(Error::MEMORY)?,
        )
    })
}

/// The start and size of a range, if it is not too large to be written.
pub fn editable(session: &Session, range: &Range) -> Result<(u64, u64)> {
    Some(range.items(session, 1, 0)?)
        .filter(|it| it.1 <= Edits::LIMIT)
        .ok_or_else(|| EditsFull.to_string().into())
}

fn write(session: &Session, is_physical: bool, address: u64, bytes: &[u8]) -> Result {
    if !is_physical {
        return session.write_memory(address, bytes);
    }
    session.forget_code();
    session.target.physical_memory()?.write(address, bytes).map_err(|error| match error.kind() {
        ErrorKind::Unsupported => "This target's physical memory cannot be written.".into(),
        _ => format!("Unable to write physical memory: {error}").into(),
    })
}
