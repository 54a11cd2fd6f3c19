//! Reads an operand. Registers, scales and sizes are picked out here; the rest is a MASM expression.

use iced_x86::Register;
use wdbg_model::Arch;

use super::statement::{first_word, is_in_name, split_before};
use super::{AssembleError, Result, Site, spelling};

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Register(Register),
    Memory(Memory),
    /// A constant or a branch's target. `is_short` is what the word `short` or `near` asked for.
    Number {
        value: u64,
        is_short: Option<bool>,
    },
    Far {
        selector: u64,
        offset: u64,
    },
}

/// The registers that it lacks are `Register::None`.
#[derive(Clone, Copy, Default)]
pub(super) struct Memory {
    pub size: Option<usize>,
    pub segment: Register,
    pub base: Register,
    pub index: Register,
    pub scale: u32,
    pub displacement: u64,
}

impl Operand {
    pub fn number(value: u64) -> Self {
        Operand::Number { value, is_short: None }
    }

    pub fn parse(mut text: &str, site: Site) -> Result<Self> {
        let (mut size, mut is_short) = (None, None);
        while let (word, rest) = first_word(text)
            && !rest.is_empty()
        {
            match &*word {
                "ptr" | "offset" => {}
                "short" | "near" => is_short = Some(word == "short"),
                "far" => size = Some(6),
                _ if let Some(bytes) = spelling::size(&word) => size = Some(bytes),
                _ => break,
            }
            text = rest;
        }
        if text.is_empty() {
            return Err(AssembleError::NoOperand);
        }
        if let Some(register) = site.register(text)? {
            return Ok(Operand::Register(register));
        }
        match split_before(text, &[':'])[..] {
            _ if text.contains('[') => {}
            [selector, offset] if site.register(selector)?.is_none() => {
                return Ok(Operand::Far {
                    selector: site.value(selector)?,
                    offset: site.value(&offset[1..])?,
                });
            }
            [_, _] => {}
            _ if size.is_none() => return Ok(Operand::Number { value: site.value(text)?, is_short }),
            _ => {}
        }
        Ok(Operand::Memory(Memory { size, ..Memory::parse(text, site)? }))
    }
}

impl Memory {
    fn parse(text: &str, site: Site) -> Result<Self> {
        let bad = || AssembleError::BadAddress(text.into());
        if text.matches('[').count() != text.matches(']').count() {
            return Err(bad());
        }
        // MASM adds what stands side by side, as in `table[eax*4]`.
        let sum = text.replace(['[', ']'], "+");
        let (segment, sum) = match sum.split_once(':') {
            Some((name, rest)) if let Some(segment) = site.register(name.trim_start_matches('+'))? => {
                (Some(segment).filter(|it| it.is_segment_register()).ok_or_else(bad)?, rest)
            }
            _ => (Register::None, &*sum),
        };
        let mut memory = Memory { segment, scale: 1, ..Memory::default() };
        let mut constant = String::new();
        for term in split_before(sum, &['+', '-']).into_iter().filter(|it| !matches!(it.trim(), "" | "+")) {
            match site.scaled_register(term.trim_start_matches('+'))? {
                Some((register, None)) if memory.base == Register::None => memory.base = register,
                Some((register, scale @ (None | Some(1 | 2 | 4 | 8)))) if memory.index == Register::None => {
                    (memory.index, memory.scale) = (register, scale.unwrap_or(1) as u32);
                }
                None if !names_a_register(term) => constant += term,
                _ => return Err(bad()),
            }
        }
        match constant.trim_start_matches('+') {
            "" if (memory.base, memory.index) == (Register::None, Register::None) => return Err(bad()),
            "" => {}
            constant => memory.displacement = site.value(constant)?,
        }
        let is_only_a_base =
            matches!(memory.index, Register::ESP | Register::RSP | Register::BX | Register::BP);
        if is_only_a_base && memory.scale == 1 {
            (memory.base, memory.index) = (memory.index, memory.base);
        }
        Ok(memory)
    }
}

impl Site<'_> {
    fn register(&self, text: &str) -> Result<Option<Register>> {
        let name = text.trim().trim_start_matches('@');
        let is_new =
            |it: Register| it.is_gpr64() || it.is_ip() || (Register::SPL..=Register::R15L).contains(&it);
        match spelling::register(name) {
            Some(it)
                if self.arch == Arch::X86
                    && (is_new(it) || it.is_gpr() && it.full_register().number() > 7) =>
            {
                Err(AssembleError::UnknownRegister(name.into(), self.arch))
            }
            register => Ok(register),
        }
    }

    /// `eax`, `eax*4` or `4*eax`.
    fn scaled_register(&self, term: &str) -> Result<Option<(Register, Option<u64>)>> {
        let Some((left, right)) = term.split_once('*') else {
            return Ok(self.register(term)?.map(|register| (register, None)));
        };
        Ok(match (self.register(left)?, self.register(right)?) {
            (Some(register), None) => Some((register, Some(self.value(right)?))),
            (None, Some(register)) => Some((register, Some(self.value(left)?))),
            _ => None,
        })
    }

    fn value(&self, text: &str) -> Result<u64> {
        // The evaluator would take the register's present value, which is seldom what was meant.
        if names_a_register(text) {
            return Err(AssembleError::BadAddress(text.trim().into()));
        }
        let with_address = |term: &str| match term.trim_start_matches(['+', '-']).trim() {
            "$" => term.replace('$', &format!("{:#x}", self.address)),
            _ => term.into(),
        };
        let text: String = split_before(text.trim(), &['+', '-']).into_iter().map(with_address).collect();
        (self.value_of)(&text).ok_or(AssembleError::BadExpression(text))
    }
}

fn names_a_register(text: &str) -> bool {
    text.split(|c| !is_in_name(c) && !":'".contains(c)).any(|word| spelling::register(word).is_some())
}
