//! The functions that the debugger itself gives expressions, in place of the C library's.

use wdbg_model::ReadExt;

use crate::{
    Session,
    error::{Error, Result},
    objects::Object,
    values::{Number, Primitive, Type, Unreadable, Value},
};

/// Of the characters or pointers that one call looks at.
const SCAN_LIMIT: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Function {
    Length,
    Compare { ignores_case: bool },
    FindCharacter,
    FindUnit,
    FindText,
    FindNonNull,
    Log2,
}

struct Call<'a> {
    session: &'a Session,
    arguments: &'a [Object],
    unit: u64,
}

/// `None` if there is no such function.
pub fn call(session: &Session, name: &str, arguments: &[Object], is_dry: bool) -> Result<Option<Object>> {
    let bare = name.trim_start_matches('_').to_lowercase();
    let narrow = bare.replace("wcs", "str").replace("wmem", "mem");
    let (function, count) = match narrow.as_str() {
        "strlen" => (Function::Length, 1),
        "strnlen" => (Function::Length, 2),
        "strcmp" => (Function::Compare { ignores_case: false }, 2),
        "strncmp" => (Function::Compare { ignores_case: false }, 3),
        "stricmp" | "strcmpi" => (Function::Compare { ignores_case: true }, 2),
        "strnicmp" => (Function::Compare { ignores_case: true }, 3),
        "strchr" => (Function::FindCharacter, 2),
        "memchr" => (Function::FindUnit, 3),
        "strstr" => (Function::FindText, 2),
        "findnonnull" => (Function::FindNonNull, 2),
        "log2" => (Function::Log2, 1),
        _ => return Ok(None),
    };
    if arguments.len() != count {
        return Err(format!("{name} takes {count} arguments, and was given {}", arguments.len()).into());
    }
    let (size, is_wide) = (session.arch().pointer_size(), narrow != bare);
    let ty = match function {
        Function::Length => Primitive::integer(size, false).into(),
        Function::Compare { .. } | Function::FindNonNull | Function::Log2 => Primitive::INT.into(),
        _ => Type::from(if is_wide { Primitive::WCHAR } else { Primitive::CHAR }).pointer(size),
    };
    let unit = if function == Function::FindNonNull { size } else { 1 + u64::from(is_wide) };
    let result = if is_dry { 0 } else { Call { session, arguments, unit }.run(function)? };
    Ok(Some(Value::new(ty, Number::Integer(result)).into()))
}

impl Call<'_> {
    fn run(&self, function: Function) -> Result<i128> {
        let pointer = |index: Option<usize>| match index {
            Some(index) => Ok(i128::from(self.number(0)?) + i128::from(self.unit) * index as i128),
            None => Ok(0),
        };
        match function {
            Function::Length => Ok(self.string(0, self.number(1)?)?.len() as i128),
            Function::Compare { ignores_case } => {
                let lower = |it| {
                    u8::try_from(it)
                        .ok()
                        .filter(|_| ignores_case)
                        .map_or(it, |it| it.to_ascii_lowercase().into())
                };
                let folded = |index| self.string(index, self.number(2)?).map(|it| it.into_iter().map(lower));
                Ok(folded(0)?.cmp(folded(1)?) as i128)
            }
            Function::FindCharacter | Function::FindUnit => {
                let wanted = self.number(1)? & u64::MAX >> (64 - 8 * self.unit);
                let ends = |it| it == wanted || it == 0 && function == Function::FindCharacter;
                let units = self.scan(0, self.number(2)?, ends)?;
                pointer(units.iter().position(|&it| it == wanted))
            }
            Function::FindText => {
                let text = |index| {
                    let units = self.string(index, u64::MAX)?.into_iter();
                    Ok::<String, Error>(
                        units.map(|it| char::from_u32(it as u32).unwrap_or('\u{fffd}')).collect(),
                    )
                };
                let whole = text(0)?;
                pointer(whole.find(&text(1)?).map(|at| whole[..at].chars().count()))
            }
            Function::FindNonNull => {
                let pointers = self.scan(0, self.number(1)?, |it| it != 0)?;
                Ok(pointers.iter().position(|&it| it != 0).map_or(-1, |index| index as i128))
            }
            Function::Log2 => Ok(self.number(0)?.checked_ilog2().map_or(-1, i128::from)),
        }
    }

    /// A count that is not given is no limit.
    fn number(&self, index: usize) -> Result<u64> {
        self.arguments.get(index).map_or(Ok(u64::MAX), |it| Ok(self.session.number_of(it)?.integer() as u64))
    }

    fn string(&self, index: usize, limit: u64) -> Result<Vec<u64>> {
        let mut units = self.scan(index, limit, |it| it == 0)?;
        units.pop_if(|it| *it == 0);
        Ok(units)
    }

    /// An argument's units, up to and with the first that `ends` them.
    fn scan(&self, index: usize, limit: u64, ends: impl Fn(u64) -> bool) -> Result<Vec<u64>> {
        let literal: Option<Vec<u64>> = match &self.arguments[index] {
            Object::Text(text) if self.unit == 1 => Some(text.bytes().map(u64::from).collect()),
            Object::Text(text) => Some(text.encode_utf16().map(u64::from).collect()),
            _ => None,
        };
        let (start, mut units) = (if literal.is_some() { 0 } else { self.number(index)? }, Vec::new());
        for place in 0..limit {
            if place == SCAN_LIMIT {
                return Err(format!("There is no end within {SCAN_LIMIT} items of {start:#x}").into());
            }
            // So that a loop of long scans ends as soon as any other.
            if place % 64 == 63 {
                self.session.spend()?;
            }
            let address = start.wrapping_add(place * self.unit);
            let unit = match &literal {
                Some(literal) => literal.get(place as usize).copied().unwrap_or(0),
                None => {
                    self.session.readable().uint(address, self.unit).ok_or(Unreadable::Memory(address))?
                }
            };
            units.push(unit);
            if ends(unit) {
                break;
            }
        }
        Ok(units)
    }
}
