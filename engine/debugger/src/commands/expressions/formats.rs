//! `.formats`.

use std::time::Duration;

use wdbg_cpu::format_float;
use wdbg_model::Arch;

use super::evaluate::shown_as;
use crate::{
    args::Args,
    commands::{Run, memory::rows::ascii, run},
    error::Result,
    expression::Expression,
    time,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let expression = Expression::parse(args)?;
    run(move |session, out| {
        let value = session.evaluate(&expression)?;
        let (width, signed) = shown_as(session.arch(), value);
        let bytes = &value.to_be_bytes()[8 - width.pointer_size() as usize..];
        let [low, high] =
            [value, value >> 32].map(|half| format_float(f32::from_bits(half as u32).into(), 6));
        let fields = [
            ("Hex:", width.format(value)),
            ("Decimal:", signed.to_string()),
            ("Octal:", format!("{:01$o}", width.truncate(value), if width == Arch::X86 { 11 } else { 22 })),
            ("Binary:", Vec::from_iter(bytes.iter().map(|byte| format!("{byte:08b}"))).join(" ")),
            ("Chars:", bytes.iter().map(|&byte| ascii(Some(byte))).collect()),
            ("Time:", as_time(value)),
            ("Float:", format!("low {low} high {high}")),
            ("Double:", format_float(f64::from_bits(value), 6)),
        ];
        out.line("Evaluate expression:")?;
        fields.iter().try_for_each(|(label, text)| out.line(format_args!("  {label:<9}{text}")))
    })
}

/// Seconds since 1970 if it has 32 bits, and otherwise a `FILETIME`.
fn as_time(value: u64) -> String {
    match value {
        0 => "unavailable".into(),
        1..0x8000_0000 => time::format(Duration::from_secs(value), "%a %b %e %T %Y"),
        0x1_0000_0000..0x8000_0000_0000_0000 => time::file_time(value),
        _ => "***** Invalid".into(),
    }
}
