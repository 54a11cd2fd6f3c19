//! `r` and `rm`.

use nom::{
    Parser,
    bytes::complete::take_while1,
    character::complete::{alpha1, char, one_of, usize},
    combinator::{opt, peek},
    sequence::{preceded, terminated},
};
use wdbg_cpu::{
    Instruction, MaskGroup, NamedRegister, RegisterKind, format_float, mask_groups, register_lines,
};
use wdbg_model::{Arch, Registers, registers::x86};

use crate::{
    Session,
    args::Args,
    commands::{Run, code::unassemble, run},
    error::{Error, Result},
    expression::{Expression, temporary_index},
    output::Output,
};

/// One of the comma-separated parts of `r`.
struct Item {
    name: String,
    lanes: Option<Lanes>,
    value: Option<Expression>,
}

/// A way to cut a register up, such as `:4ud`.
struct Lanes {
    count: Option<usize>,
    bits: u32,
    kind: LaneKind,
}

#[derive(Clone, Copy)]
enum LaneKind {
    Signed,
    Unsigned,
    Float,
}

pub fn parse(name: &str, args: &mut Args) -> Result<Run> {
    if args.eat(".") {
        return run(|session, out| show_operands(session, out));
    }
    let mask = (name == "rM").then(|| Expression::parse(args)).transpose()?;
    let is_last_letter = peek(nom::combinator::not(alpha1));
    let letter_mask =
        args.take(terminated(one_of("FX"), is_last_letter)).map(|it| if it == 'F' { 0x4 } else { 0x40 });
    let mut items = Vec::new();
    while !args.is_at_end() {
        if !items.is_empty() {
            args.expect(",")?;
        }
        items.push(Item::parse(args)?);
    }
    run(move |session, out| {
        if items.is_empty() || items.iter().any(|item| temporary_index(&item.name).is_none()) {
            note_set_context(session, out)?;
        }
        if items.is_empty() {
            let mask = mask.as_ref().map(|mask| valid_mask(session, out, mask)).transpose()?;
            return show(
                session,
                out,
                &session.registers()?,
                mask.or(letter_mask).unwrap_or(session.settings.register_mask),
            );
        }
        let mut shown = Vec::new();
        for item in &items {
            match &item.value {
                Some(value) => item.assign(session, session.evaluate(value)?)?,
                None => shown.push(format!("{}={}", item.name, item.format(session)?)),
            }
        }
        if shown.is_empty() { Ok(()) } else { out.line(shown.join(" ")) }
    })
}

/// The registers that a mask selects, and then the instruction that they are at.
pub fn show(session: &Session, out: &mut Output, registers: &Registers, mask: u32) -> Result {
    show_values(out, registers, mask)?;
    unassemble::show_current(session, out, registers)
}

pub fn show_values(out: &mut Output, registers: &Registers, mask: u32) -> Result {
    register_lines(registers, mask).iter().try_for_each(|line| out.line(line))
}

fn note_set_context(session: &Session, out: &mut Output) -> Result {
    if session.scope.context.is_some() { out.line("Last set context:") } else { Ok(()) }
}

fn show_operands(session: &Session, out: &mut Output) -> Result {
    note_set_context(session, out)?;
    let (registers, arch) = (session.registers()?, session.arch());
    let instruction =
        Instruction::decode(arch, session.memory()?, session.ip()?).filter(Instruction::is_valid);
    let instruction = instruction.ok_or("Unable to decode current instruction")?;
    if let Some(result) = registers.get(x86::AX).filter(|_| instruction.is_return()) {
        return out.line(match arch {
            Arch::X86 => format!("At return instr, eax = {result:x}"),
            Arch::X64 => format!("At return instr, rax = {}", arch.format(result)),
        });
    }
    for name in instruction.register_names() {
        let Some(register) = NamedRegister::find(arch, &name) else { continue };
        let value = register.get(&registers).map(|value| arch.format(value as u64));
        out.text(format_args!("{name}={}  ", value.unwrap_or_else(|| register.format(&registers))));
    }
    out.end()
}

impl Item {
    fn parse(args: &mut Args) -> Result<Self> {
        let name =
            preceded(opt(char('@')), take_while1(|c: char| c.is_ascii_alphanumeric() || "$_".contains(c)));
        let name = args.skip_space().take(name).ok_or(Error::BAD_REGISTER)?.to_ascii_lowercase();
        let lanes = args.eat(":").then(|| Lanes::parse(args)).transpose()?;
        let value = args.eat("=").then(|| Expression::parse(args)).transpose()?;
        Ok(Item { name, lanes, value })
    }

    fn format(&self, session: &Session) -> Result<String> {
        let Some(register) = NamedRegister::find(session.arch(), &self.name) else {
            return Ok(session
                .arch()
                .format_plain(session.register(&self.name)?.ok_or(Error::BAD_REGISTER)?));
        };
        let registers = session.registers()?;
        Ok(match self.lanes.as_ref().zip(register.get(&registers)) {
            Some((lanes, value)) => lanes.format(value, register.bits),
            None => register.format(&registers),
        })
    }

    fn assign(&self, session: &mut Session, value: u64) -> Result {
        if let Some(index) = temporary_index(&self.name) {
            session.temporaries[index] = value;
            return Ok(());
        }
        let (mut registers, value) = (session.registers()?, session.arch().truncate(value));
        match (self.name.as_str(), NamedRegister::find(session.arch(), &self.name)) {
            ("$ip", _) => registers.set(x86::IP, Some(value)),
            ("$csp", _) => registers.set(x86::SP, Some(value)),
            (_, Some(register)) if matches!(register.kind, RegisterKind::X87 | RegisterKind::Vector) => {
                return Err(
                    "Floating-point and vector registers cannot be set; set xmm0l or xmm0h instead.".into()
                );
            }
            (_, Some(register)) if register.set(&mut registers, value.into()) => {}
            _ => return Err(Error::BAD_REGISTER),
        }
        session.set_registers(registers);
        Ok(())
    }
}

impl Lanes {
    fn parse(args: &mut Args) -> Result<Self> {
        let count = args.take(usize);
        let integer = (one_of("iu"), one_of("bwdq")).map(|(sign, size)| {
            let bits = 8 << "bwdq".find(size).unwrap_or(0);
            (bits, if sign == 'i' { LaneKind::Signed } else { LaneKind::Unsigned })
        });
        let float = one_of("fd").map(|size| (if size == 'f' { 32 } else { 64 }, LaneKind::Float));
        let (bits, kind) = args.take(integer.or(float)).ok_or(Error::SYNTAX)?;
        Ok(Lanes { count, bits, kind })
    }

    /// Highest first.
    fn format(&self, value: u128, width: u32) -> String {
        let unused = 64 - self.bits;
        let lanes = (0..width / self.bits).take(self.count.unwrap_or(usize::MAX)).rev();
        let lanes =
            lanes.map(|index| ((value >> (index * self.bits)) as u64) << unused).map(|top| match self.kind {
                LaneKind::Signed => (top as i64 >> unused).to_string(),
                LaneKind::Unsigned => format!("{:01$x}", top >> unused, self.bits as usize / 4),
                LaneKind::Float if unused == 0 => format!("{:>22}", format_float(f64::from_bits(top), 12)),
                LaneKind::Float => {
                    format!("{:>12}", format_float(f32::from_bits((top >> unused) as u32).into(), 6))
                }
            });
        lanes.collect::<Vec<_>>().join(" ")
    }
}

pub fn mask(_: &str, args: &mut Args) -> Result<Run> {
    let lists_all = args.eat("?");
    let new = args.optional(Expression::parse)?;
    run(move |session, out| {
        note_set_context(session, out)?;
        if let Some(new) = &new {
            session.settings.register_mask = valid_mask(session, out, new)?;
            return Ok(());
        }
        let mask = session.settings.register_mask;
        if !lists_all {
            out.line(format_args!("Register output mask is {mask:x}:"))?;
        }
        for MaskGroup(bit, name) in mask_groups().iter().filter(|group| lists_all || mask & group.0 != 0) {
            let remark = match (lists_all, bit) {
                (true, 1) => " or",
                (true, 2) => ", 64-bit takes precedence",
                _ => "",
            };
            out.line(format_args!("{bit:8x} - {name}{remark}"))?;
        }
        Ok(())
    })
}

fn valid_mask(session: &Session, out: &mut Output, mask: &Expression) -> Result<u32> {
    let (mask, valid) =
        (session.evaluate(mask)? as u32, mask_groups().iter().map(|group| group.0).sum::<u32>());
    if mask & !valid != 0 {
        out.line(format_args!("Ignored invalid bits {:X}", mask & !valid))?;
    }
    Ok(mask & valid)
}
