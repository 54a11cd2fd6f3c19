//! A value as `??` shows it.

use wdbg_cpu::format_float;
use wdbg_model::Arch;

use super::{Class, Number, Place, Primitive, Type, Unreadable, Value};
use crate::{Session, error::Result, output::Output, strings::Encoding};

const STRING_LIMIT: u64 = 256;
const UNAVAILABLE: &str = "<value unavailable>";

/// `number` is the value's own, already read, unless it is a structure.
pub fn show(session: &Session, out: &mut Output, value: &Value, number: Option<Number>) -> Result {
    out.text(format_args!("{} ", value.ty));
    let Some(number) = number else { return out.end() };
    if let Some(ty) = value.ty.primitive() {
        return out.line(primitive(ty, number, session.settings.radix));
    }
    let address = number.integer() as u64;
    let digits = session.arch().format(address);
    out.link(format_args!("0x{digits}"), format_args!("db {address:#x}")).end()?;
    let encoding = match value.ty.item().and_then(Type::primitive) {
        Some(Primitive::CHAR | Primitive::UCHAR) => Encoding::Narrow,
        Some(Primitive::WCHAR) => Encoding::Utf16,
        _ => return Ok(()),
    };
    let text = match encoding.terminated(session.memory()?, address, STRING_LIMIT) {
        None if address != 0 => format!("--- memory read error at address 0x{digits} ---"),
        text => text.unwrap_or_default(),
    };
    out.line(format_args!(" \"{text}\""))
}

/// What `dv`, `kp` and `x` put after `=`.
pub fn brief(session: &Session, value: &Value) -> String {
    let ty = &value.ty;
    if ty.record().is_some() || matches!(ty, Type::Array(..) | Type::Function(_) | Type::Void) {
        return match &value.place {
            Place::Held(bytes) if bytes.iter().all(Option::is_none) => UNAVAILABLE.into(),
            _ => ty.to_string(),
        };
    }
    match (value.number(session.readable()), ty.primitive()) {
        (Err(Unreadable::Memory(_)), _) => "<Memory access error>".into(),
        (Err(Unreadable::Unavailable), _) => UNAVAILABLE.into(),
        (Ok(number), _) if ty.named().is_some() => match value.enumerator_name(number) {
            Some(name) => format!("{name} (0n{})", number.integer()),
            None => format!("0n{} (No matching enumerant)", number.integer()),
        },
        (Ok(number), Some(ty)) => primitive(ty, number, session.settings.radix),
        (Ok(number), None) => {
            let address = number.integer() as u64;
            let digits = session.arch().format(address);
            let encoding = match ty.item().and_then(Type::primitive) {
                Some(Primitive::CHAR | Primitive::UCHAR) => Encoding::Narrow,
                Some(Primitive::WCHAR) => Encoding::Utf16,
                _ => return format!("0x{digits}"),
            };
            let text = match encoding.terminated(session.readable(), address, STRING_LIMIT) {
                None if address != 0 => format!("--- memory read error at address 0x{digits} ---"),
                text => text.unwrap_or_default(),
            };
            format!("0x{digits} \"{text}\"")
        }
    }
}

fn primitive(ty: Primitive, number: Number, radix: u32) -> String {
    let value = number.integer();
    let character = u32::try_from(value).ok().and_then(char::from_u32);
    let character = character.filter(|c| !c.is_control() && (c.is_ascii() || ty == Primitive::WCHAR));
    let character = String::from_iter(character);
    match (ty, ty.class) {
        (Primitive::CHAR, _) => format!("0n{value} '{character}'"),
        (Primitive::UCHAR | Primitive::WCHAR, _) => format!("{value:#04x} '{character}'"),
        (Primitive::HRESULT, _) => format!("{:#010x}", value as u32),
        (_, Class::Bool) => number.is_true().to_string(),
        (_, Class::Float) => format_float(number.float(), if ty.size == 4 { 10 } else { 20 }),
        (_, Class::Signed) => format!("0n{value}"),
        _ if value < radix.min(10).into() => value.to_string(),
        _ if radix == 10 => format!("0n{value}"),
        _ if radix == 8 => format!("0t{value:o}"),
        _ if value >> 32 == 0 => format!("{value:#x}"),
        _ => format!("0x{}", Arch::X64.format(value as u64)),
    }
}
