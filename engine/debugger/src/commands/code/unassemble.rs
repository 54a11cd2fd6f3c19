//! `u` and `ln`.

use wdbg_cpu::Instruction;
use wdbg_model::Registers;
use wdbg_symbols::{Detail, SourceLine};

use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    modules::Location,
    output::Output,
    range::{Extent, Range},
};

const DEFAULT_COUNT: u64 = 8;
const UNREADABLE: &str = "??              ???";

/// A place, with its line if that is to be shown.
type Place = (Location, Option<SourceLine>);

/// The function at an address, after the innermost call inlined there.
fn show_heading(out: &mut Output, function: Place, inline: Option<Place>) -> Result {
    let show = |out: &mut Output, (location, source): &Place| {
        out.text(location);
        source.iter().for_each(|source| show_source(out, source));
    };
    if let Some(inline) = &inline {
        show(out, inline);
        out.text(" [inlined in ");
    }
    show(out, &function);
    out.line(if inline.is_some() { "]:" } else { ":" })
}

/// ` [path @ line]`
pub fn show_source(out: &mut Output, source: &SourceLine) {
    out.text(" [").source(format_args!("{} @ {}", source.path, source.line), source).text("]");
}

/// The instruction that some registers are at, with its function and the memory that it will touch.
pub fn show_current(session: &Session, out: &mut Output, registers: &Registers) -> Result {
    show_within(session, out, registers, registers.ip().and_then(|ip| session.modules.locate_inline(ip)))
}

/// As [`show_current`], for one of the frames at that instruction.
pub fn show_within(
    session: &Session,
    out: &mut Output,
    registers: &Registers,
    inline: Option<Location>,
) -> Result {
    let Some(ip) = registers.ip() else { return Ok(()) };
    if let Some(function) = session.modules.locate(ip).known() {
        show_heading(out, (function, None), inline.map(|inline| (inline, None)))?;
    }
    show_instruction(session, out, ip, Some(registers)).map(drop)
}

/// Returns the next instruction's address, unless this one is unreadable.
fn show_instruction(
    session: &Session,
    out: &mut Output,
    address: u64,
    registers: Option<&Registers>,
) -> Result<Option<u64>> {
    let (arch, memory) = (session.arch(), session.memory()?);
    out.text(arch.format(address)).text(" ");
    let Some(instruction) = Instruction::decode(arch, memory, address) else {
        return out.line(UNREADABLE).map(|()| None);
    };
    let name = |address| session.modules.locate(address).known().map(|location| location.to_string());
    let text = match registers {
        Some(registers) => instruction.text_in_context(&name, registers, memory),
        None => instruction.text(&name),
    };
    let target = instruction.branch_target().map(|target| (target, arch.format(target)));
    match target.as_ref().and_then(|(target, digits)| Some((target, digits, text.rsplit_once(digits)?))) {
        Some((target, digits, (before, after))) => {
            out.text(before).link(digits, format_args!("u {target:#x}")).line(after)
        }
        None => out.line(text),
    }?;
    Ok(Some(arch.truncate(instruction.next_address())))
}

pub fn unassemble(_: &str, args: &mut Args) -> Result<Run> {
    let range = args.optional(Range::parse)?;
    run(move |session, out| {
        let (start, extent) = match &range {
            Some(range) => range.evaluate(session, 1)?,
            None => (session.positions.code.map_or_else(|| session.ip(), Ok)?, Extent::Default),
        };
        let (count, addresses) = match extent {
            Extent::Default => (DEFAULT_COUNT, 0..=u64::MAX),
            Extent::Count(count) => (count, 0..=u64::MAX),
            Extent::Through(end) => (u64::MAX, start..=end),
        };
        let mut address = start;
        let mut function = None;
        for _ in 0..count {
            if let Some(here) = session.modules.locate(address).known()
                && function.replace(here.start) != Some(here.start)
            {
                let place =
                    |location, source: Option<_>| (location, source.filter(|_| session.settings.lines));
                let inline = session.modules.inlines(address).into_iter().next();
                let inline = inline.map(|(location, inline)| place(location, inline.line));
                show_heading(out, place(here, session.modules.line(address)), inline)?;
            }
            address = show_instruction(session, out, address, None)?.ok_or(Error::MEMORY)?;
            session.positions.code = Some(address);
            if !addresses.contains(&address) {
                break;
            }
        }
        Ok(())
    })
}

pub fn nearest(_: &str, args: &mut Args) -> Result<Run> {
    let address = args.optional(Expression::parse)?;
    run(move |session, out| {
        let address = address.as_ref().map_or_else(|| session.ip(), |address| session.address(address))?;
        let (modules, arch) = (&session.modules, session.arch());
        let here = modules.locate(address);
        let Some(module) = modules.at(address).filter(|_| here.symbol.is_some()) else { return Ok(()) };
        if let Some(source) = modules.line(address).filter(|_| session.settings.lines) {
            out.source(format_args!("{}({})", source.path, source.line), &source);
            let offset = module.rva(address) - source.start;
            out.line(if offset == 0 { String::new() } else { format!("+{offset:#x}") })?;
        }
        for (index, location) in [here.clone()].into_iter().chain(modules.locate_next(address)).enumerate() {
            out.text(if index == 0 { "" } else { "   |  " })
                .text(format_args!("({})   ", arch.format(location.start)));
            out.link(&location, format_args!("u {:#x}", location.address));
        }
        out.end()?;
        if here.start != address {
            return Ok(());
        }
        out.line("Exact matches:")?;
        let is_export = module.symbols().is_some_and(|file| file.symbols.detail() == Detail::Exports);
        let parameters = match modules.signature(address).map(|signature| signature.parameters) {
            None if is_export => "<no parameter info>".into(),
            None => return Ok(()),
            Some(parameters) if parameters.is_empty() => "void".into(),
            Some(parameters) => parameters.into_iter().map(|it| it.type_name).collect::<Vec<_>>().join(", "),
        };
        out.line(format_args!("    {here} ({parameters})"))
    })
}
