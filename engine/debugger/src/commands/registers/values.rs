//! `r` and `rm`.

use nom::{
    Parser,
    bytes::complete::{tag_no_case, take_while1},
    character::complete::{alpha1, char, one_of, satisfy, space0, usize},
    combinator::{opt, peek},
    multi::many1,
    number::complete::double,
    sequence::{preceded, terminated},
};
use wdbg_cpu::{
    Instruction, MaskGroup, NamedRegister, RegisterKind, format_float, mask_groups, register_lines,
};
use wdbg_model::{Arch, Registers};

use crate::{
    Effect, Session,
    args::Args,
    commands::{Run, code::unassemble, run},
    error::{Error, Result},
    expression::{Expression, temporary_index},
    output::Output,
    values::{Type, Value},
};

/// One of the comma-separated parts of `r`.
struct Item {
    name: String,
    lanes: Option<Lanes>,
    value: Option<Assignment>,
}

enum Assignment {
    Integer(Expression),
    /// For a floating-point register, or highest first for a vector.
    Floats(Vec<f64>),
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
    let is_touching = !args.rest().starts_with(char::is_whitespace);
    if args.eat(".") {
        args.effects.insert(Effect::RevealsMemory);
        return run(|session, out| show_operands(session, out));
    }
    if let Some((.., digit, _, _)) =
        args.skip_space().take((tag_no_case("$.u"), satisfy(|c| c.is_ascii_digit()), space0, char('=')))
    {
        args.effects.insert(Effect::ChangesState);
        let (index, text) =
            (digit as usize - '0' as usize, args.verbatim(Args::rest_of_line).trim_start().to_owned());
        return run(move |session, _| {
            session.aliases.fixed[index].clone_from(&text);
            Ok(())
        });
    }
    let is_typed = args.eat("?");
    let mask = (name == "rM").then(|| Expression::parse(args)).transpose()?;
    let is_last_letter = peek(nom::combinator::not(alpha1));
    let letter_mask = is_touching
        .then(|| args.take(terminated(one_of("FX"), is_last_letter)))
        .flatten()
        .map(|it| if it == 'F' { 0x4 } else { 0x40 });
    let mut items = Vec::new();
    while !args.is_at_end() {
        if !items.is_empty() {
            args.expect(",")?;
        }
        items.push(Item::parse(args, is_typed)?);
    }
    run(move |session, out| {
        if items.is_empty() || items.iter().any(|item| temporary_index(&item.name).is_none()) {
            note_set_context(session, out)?;
        }
        if items.is_empty() {
            session.positions.code = None;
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
                Some(Assignment::Floats(values)) => item.assign_floats(session, values)?,
                Some(Assignment::Integer(value)) => match temporary_index(&item.name) {
                    Some(index) if is_typed => {
                        let (value, number) = session.evaluate_typed(value)?;
                        session.variables.temporaries.get_mut()[index] = number
                            .filter(|_| !matches!(value.ty, Type::Array(..) | Type::Function(_)))
                            .map_or(value.clone(), |number| Value::new(value.ty, number));
                    }
                    Some(index) => {
                        session.variables.temporaries.get_mut()[index] =
                            Value::unsigned(session.evaluate(value)?)
                    }
                    None => item.assign(session, session.evaluate(value)?)?,
                },
                None => shown.push(format!("{}={}", item.name, item.format(session)?)),
            }
        }
        if shown.is_empty() { Ok(()) } else { out.line(shown.join(" ")) }
    })
}

/// The registers that a mask selects, and then the instruction that they are at.
pub fn show(session: &Session, out: &mut Output, registers: &Registers, mask: u32) -> Result {
    show_values(session, out, registers, mask)?;
    unassemble::show_current(session, out, registers)
}

pub fn show_values(session: &Session, out: &mut Output, registers: &Registers, mask: u32) -> Result {
    let lines = register_lines(&session.shown_registers(registers), mask);
    lines.iter().try_for_each(|line| out.line(line))?;
    if session.is_discreet && lines != register_lines(registers, mask) {
        out.line("Vector and floating-point registers, and those that hold text, are withheld.")?;
    }
    Ok(())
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
    if let Some(result) = registers.get(arch.result()).filter(|_| instruction.is_return()) {
        return out.line(match arch {
            Arch::X86 => format!("At return instr, eax = {result:x}"),
            Arch::X64 => format!("At return instr, rax = {}", arch.format(result)),
            Arch::Arm64 => format!("At return instr, x0 = {result:x}"),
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
    fn parse(args: &mut Args, is_typed: bool) -> Result<Self> {
        let name =
            preceded(opt(char('@')), take_while1(|c: char| c.is_ascii_alphanumeric() || "$_".contains(c)));
        let name = args.skip_space().take(name).ok_or(Error::BAD_REGISTER)?.to_ascii_lowercase();
        let lanes = args.eat(":").then(|| Lanes::parse(args)).transpose()?;
        let is_float = ["xmm", "st", "s", "d", "q", "v"].contains(&name.trim_end_matches(char::is_numeric))
            && name.ends_with(char::is_numeric);
        let is_bare = args.is_quiet && !args.is_at_end() && !args.rest().trim_start().starts_with(',');
        let assigns = args.eat("=") || is_bare;
        args.note_if(assigns, Effect::ChangesState);
        // Such as `$ra`, or `$peb`.
        args.note_if(name.contains('$') && !assigns, Effect::RevealsMemory);
        let value = assigns.then(|| match is_float {
            true if lanes.is_some() => Err(Error::SYNTAX),
            true => args.take(many1(preceded(space0, double))).map(Assignment::Floats).ok_or(Error::SYNTAX),
            false if is_typed => Expression::parse_cpp(args).map(Assignment::Integer),
            false => Expression::parse(args).map(Assignment::Integer),
        });
        let value = value.transpose()?;
        Ok(Item { name, lanes, value })
    }

    fn format(&self, session: &Session) -> Result<String> {
        let Some(register) = session.named_register(&self.name) else {
            return Ok(session
                .arch()
                .format_plain(session.register(&self.name)?.ok_or(Error::BAD_REGISTER)?));
        };
        let registers = session.shown_registers(&session.registers()?);
        Ok(match self.lanes.as_ref().zip(register.get(&registers)) {
            Some((lanes, value)) => lanes.format(value, register.bits),
            None => register.format(&registers),
        })
    }

    fn assign(&self, session: &mut Session, value: u64) -> Result {
        let (mut registers, value) = (session.registers()?, session.arch().truncate(value));
        match (self.name.as_str(), session.named_register(&self.name)) {
            ("$ip", _) => registers.set(registers.arch.ip(), Some(value)),
            ("$csp", _) => registers.set(registers.arch.sp(), Some(value)),
            (_, Some(register)) if register.set(&mut registers, value.into()) => {}
            _ => return Err(Error::BAD_REGISTER),
        }
        session.set_registers(registers)
    }

    fn assign_floats(&self, session: &mut Session, values: &[f64]) -> Result {
        let register = session.named_register(&self.name).ok_or(Error::BAD_REGISTER)?;
        let bits = match (register.kind, values) {
            (RegisterKind::Float, &[value]) if register.bits == 32 => (value as f32).to_bits().into(),
            (RegisterKind::Float, &[value]) => value.to_bits().into(),
            (RegisterKind::X87, &[value]) => extended(value),
            (RegisterKind::Vector, [_, _, _, _]) => {
                values.iter().fold(0, |bits, &it| bits << 32 | u128::from((it as f32).to_bits()))
            }
            _ => return Err(Error::SYNTAX),
        };
        let mut registers = session.registers()?;
        register.set(&mut registers, bits);
        session.set_registers(registers)
    }
}

/// A double as the x87's 80 bits, in which the mantissa's leading one is stored.
fn extended(value: f64) -> u128 {
    let bits = u128::from(value.to_bits());
    let exponent = match bits >> 52 & 0x7ff {
        0 => return bits >> 63 << 79,
        0x7ff => 0x7fff,
        exponent => exponent + 0x3fff - 0x3ff,
    };
    bits >> 63 << 79 | exponent << 64 | 1 << 63 | (bits & ((1 << 52) - 1)) << 11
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
        for MaskGroup(bit, name) in
            mask_groups(session.arch()).iter().filter(|group| lists_all || mask & group.0 != 0)
        {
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
    let (mask, valid) = (
        session.evaluate(mask)? as u32,
        mask_groups(session.arch()).iter().map(|group| group.0).sum::<u32>(),
    );
    if mask & !valid != 0 {
        out.line(format_args!("Ignored invalid bits {:X}", mask & !valid))?;
    }
    Ok(mask & valid)
}
