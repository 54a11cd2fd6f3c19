use wdbg_cpu::{NamedRegister, RegisterKind};
use wdbg_model::{ReadAt, ReadExt};

use super::{Binary, Expression, Located, Names, Step, Unary};
use crate::{
    Session,
    error::{Error, Result},
    modules::LoadedModule,
    objects::Object,
    values::{Number, Primitive, Type, Value},
};

impl Value {
    pub(crate) fn of_float_register(register: NamedRegister, bits: u64) -> Self {
        match register.bits {
            32 => Value::new(Primitive::FLOAT, Number::Float(f32::from_bits(bits as u32).into())),
            _ => Value::new(Primitive::DOUBLE, Number::Float(f64::from_bits(bits))),
        }
    }
}

impl Session {
    pub(crate) fn evaluate(&self, expression: &Expression) -> Result<u64> {
        let value = self.evaluate_aside(expression)?;
        self.host.check_cancelled()?;
        self.variables.last_expression.set(value);
        Ok(value)
    }

    /// For what the debugger works out by itself: it leaves `$exp` alone, and a break-in does not spoil it.
    pub(crate) fn evaluate_aside(&self, expression: &Expression) -> Result<u64> {
        let mut stack = Vec::new();
        for &Located(ref step, position) in &expression.0 {
            let fail = |what| Error::At(what, position);
            let mut pop = || stack.pop().ok_or(fail("Syntax error at"));
            let value = match step {
                Step::Number(value) => *value,
                Step::Word(word) => self.word(word, position)?,
                Step::Register(name) => self.masm_register(name)?.ok_or(fail("Bad register error at"))?,
                Step::Symbol(name) => self.extend(self.symbol(name, position)?),
                Step::SourceLine(place) => match self.line_addresses(place)?[..] {
                    [address] => self.extend(address),
                    [] => return Err(fail("No information found error at")),
                    ref several => return Err(self.ambiguous(several, position)),
                },
                Step::SegmentBase(word) => self.extend(self.segment_base(word, pop()?)?),
                Step::StringTest(test, texts) => test(&texts[0], &texts[1]) as u64,
                Step::IsSuccess => {
                    let (is_zero_good, result, function) = (pop()? != 0, pop()?, pop()?);
                    self.is_success(self.arch().truncate(function), result, is_zero_good).into()
                }
                Step::Cpp(node) => match self.evaluate_cpp(node)? {
                    (value, Some(number)) => self.plain(&(value, number)),
                    _ => return Err(fail("Type conflict error at")),
                },
                Step::Unary(operator) => {
                    self.unary(*operator, pop()?).ok_or(fail("Memory access error at"))?
                }
                Step::Binary(operator) => {
                    let (right, left) = (pop()?, pop()?);
                    self.binary(*operator, left, right).ok_or(fail("Operand error at"))?
                }
            };
            stack.push(value);
        }
        stack.pop().ok_or(Error::SYNTAX)
    }

    pub(crate) fn evaluate_model(&self, expression: &Expression, names: &dyn Names) -> Result<Object> {
        match &expression.0[..] {
            [Located(Step::Cpp(node), _)] => self.evaluate_object(node, names),
            _ => self.evaluate(expression).map(Object::from),
        }
    }

    /// The value with its type, and the number that it holds if it is no structure. MASM's are `unsigned int64`.
    pub(crate) fn evaluate_typed(&self, expression: &Expression) -> Result<(Value, Option<Number>)> {
        match &expression.0[..] {
            [Located(Step::Cpp(node), _)] => self.evaluate_cpp(node),
            _ => self.evaluate(expression).map(|value| (Value::unsigned(value), Some(value.into()))),
        }
    }

    pub(crate) fn evaluate_if_given(&self, expression: &Option<Expression>) -> Result<Option<u64>> {
        expression.as_ref().map(|expression| self.evaluate(expression)).transpose()
    }

    pub(crate) fn address(&self, expression: &Expression) -> Result<u64> {
        self.evaluate(expression).map(|value| self.arch().truncate(value))
    }

    /// A register or pseudo-register. `None` if there is none of that name.
    pub(crate) fn register(&self, name: &str) -> Result<Option<u64>> {
        let Some(register) = self.named_register(name) else {
            return Ok(self
                .pseudo_register(name)?
                .and_then(|it| self.load(it))
                .map(|it| it.1.integer() as u64));
        };
        let value = register.get(&self.registers()?);
        Ok(Some(value.ok_or_else(|| format!("Register {name} is unavailable: it was not captured."))? as u64))
    }

    /// A 32-bit target's whole registers are sign-extended, like its addresses.
    fn masm_register(&self, name: &str) -> Result<Option<u64>> {
        let Some(register) = self.named_register(name) else {
            return Ok(self.pseudo_register(name)?.and_then(|it| self.load(it)).map(|it| self.plain(&it)));
        };
        let is_word = register.kind == RegisterKind::Whole && register.bits == 32;
        Ok(self.register(name)?.map(|value| if is_word { self.extend(value) } else { value }))
    }

    fn load(&self, value: Value) -> Option<(Value, Number)> {
        // A structure that `r?` has stored stands for its address.
        let number = if value.ty.record().is_some() {
            value.address()?.into()
        } else {
            value.number(self.readable()).ok()?
        };
        Some((value, number))
    }

    /// A typed value, as MASM has it.
    fn plain(&self, (value, number): &(Value, Number)) -> u64 {
        if value.ty.item().is_some() { self.extend(number.integer() as u64) } else { number.integer() as u64 }
    }

    /// WinDbg holds a 32-bit address with its sign extended. WoW64's own modules lie higher.
    fn extend(&self, address: u64) -> u64 {
        if self.is_guest() && address >> 32 != 0 {
            return address;
        }
        let unused = 64 - 8 * self.arch().pointer_size();
        ((address as i64) << unused >> unused) as u64
    }

    /// Whether a function's result means success, by its type if that says.
    fn is_success(&self, function: u64, result: u64, is_zero_good: bool) -> bool {
        match self.modules.signature(function).map(|signature| signature.result) {
            Some(Type::Primitive(Primitive::HRESULT)) => result as i32 >= 0,
            Some(Type::Primitive(Primitive::BOOL)) => result as u8 != 0,
            Some(Type::Pointer(_)) => result != 0,
            _ => (result == 0) == is_zero_good,
        }
    }

    fn word(&self, word: &str, position: usize) -> Result<u64> {
        if let Some(number) = number(word, self.settings.radix) {
            return Ok(number);
        }
        // So that `dd esp` keeps working on x64, a bare `esp` is all of `rsp` there.
        let widened = word.strip_prefix(['e', 'E']).map(|rest| format!("r{rest}"));
        let widened = widened.filter(|name| name.ends_with(char::is_alphabetic) && name.len() == 3);
        let name = widened.as_deref().filter(|name| NamedRegister::find(self.arch(), name).is_some());
        self.masm_register(name.unwrap_or(word))?
            .map_or_else(|| Ok(self.extend(self.symbol(word, position)?)), Ok)
    }

    pub(super) fn symbol(&self, name: &str, position: usize) -> Result<u64> {
        let is_file = |module: &&LoadedModule| module.file_name().eq_ignore_ascii_case(name);
        if name.contains('.')
            && let Some(module) = self.modules.loaded.iter().find(is_file)
        {
            return Ok(module.info.base);
        }
        // A module's name needs no symbols, so it goes before the locals, which do.
        if self.modules.named(name).is_none()
            && let Some(address) = self.local_address(name, position)?
        {
            return Ok(address);
        }
        let context = self.registers().ok().and_then(|registers| registers.ip());
        let is_malformed =
            name.ends_with('!') || name.starts_with(|c: char| c.is_ascii_digit()) && !name.contains('!');
        let found = self.modules.resolve(name, context);
        self.host.check_cancelled()?;
        if let Some(address) = self.thread_local_address(name, &found)? {
            return Ok(address);
        }
        match found[..] {
            [address] => Ok(address),
            [] if is_malformed => Err(Error::At("Syntax error at", position)),
            [] => Err(Error::At("Couldn't resolve error at", position)),
            _ => Err(self.ambiguous(&found, position)),
        }
    }

    /// Lists the places that a name or a line may mean.
    fn ambiguous(&self, addresses: &[u64], position: usize) -> Error {
        for &address in addresses {
            let place = self.modules.locate_inline(address).unwrap_or_else(|| self.modules.locate(address));
            self.modules
                .finder()
                .notices
                .trace(format!("Matched: {place} ({})", self.arch().format(address)));
        }
        Error::At("Ambiguous symbol error at", position)
    }

    fn unary(&self, operator: Unary, value: u64) -> Option<u64> {
        let address = self.arch().truncate(value);
        let read = |memory: &dyn ReadAt, address, size| match size {
            Some(size) => memory.uint(address, size),
            None => memory.pointer(self.arch(), address).map(|pointer| self.extend(pointer)),
        };
        Some(match operator {
            Unary::Plus => value,
            Unary::Negate => value.wrapping_neg(),
            Unary::Not => (value == 0).into(),
            Unary::High => value >> 16 & 0xffff,
            Unary::Low => value & 0xffff,
            Unary::Read(size) => read(self.memory().ok()?, address, size)?,
            Unary::ReadPhysical(size) => read(self.target.physical_memory().ok()?, value, size)?,
            Unary::EntryPoint => self.extend(self.modules.at(address)?.entry_point()?),
        })
    }

    fn binary(&self, operator: Binary, left: u64, right: u64) -> Option<u64> {
        let (signed_left, signed_right) = (left as i64, right as i64);
        Some(match operator {
            Binary::Multiply => left.wrapping_mul(right),
            Binary::Divide => (right != 0).then(|| signed_left.wrapping_div(signed_right))? as u64,
            Binary::Remainder => (right != 0).then(|| signed_left.wrapping_rem(signed_right))? as u64,
            Binary::Add => left.wrapping_add(right),
            Binary::Subtract => left.wrapping_sub(right),
            Binary::ShiftLeft => left.wrapping_shl(right as u32),
            Binary::ShiftRight => left.wrapping_shr(right as u32),
            Binary::ShiftRightSigned => signed_left.wrapping_shr(right as u32) as u64,
            Binary::Equal => (left == right).into(),
            Binary::NotEqual => (left != right).into(),
            Binary::Less => (signed_left < signed_right).into(),
            Binary::LessOrEqual => (signed_left <= signed_right).into(),
            Binary::Greater => (signed_left > signed_right).into(),
            Binary::GreaterOrEqual => (signed_left >= signed_right).into(),
            Binary::And => left & right,
            Binary::Xor => left ^ right,
            Binary::Or => left | right,
            Binary::IsReadable => self.is_readable(self.arch().truncate(left), right).into(),
        })
    }

    fn is_readable(&self, address: u64, length: u64) -> bool {
        const STEP: u64 = 1 << 16;
        let is_there = |done: u64| {
            let (memory, at) = self.memory().ok().zip(address.checked_add(done))?;
            memory.bytes(at, STEP.min(length - done)).filter(|_| !self.host.is_cancelled())
        };
        (0..length).step_by(STEP as usize).all(|done| is_there(done).is_some())
    }
}

/// Backticks only group digits, and what overflows 64 bits is dropped.
pub(super) fn number(word: &str, default_radix: u32) -> Option<u64> {
    let word = word.to_ascii_lowercase().replace('`', "");
    let prefixed = [("0x", 16), ("0n", 10), ("0t", 8), ("0y", 2)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((word.strip_prefix(prefix)?, radix)));
    // After one letter, the `h` is more likely a register's, as in `ah`.
    let suffixed = word.strip_suffix('h').filter(|digits| digits.len() > 1 || digits.parse::<u8>().is_ok());
    let plain = Some((&*word, default_radix)).filter(|_| !word.is_empty());
    let (digits, radix) = prefixed.or(suffixed.map(|digits| (digits, 16))).or(plain)?;
    digits.chars().try_fold(0u64, |value, c| {
        Some(value.wrapping_mul(radix.into()).wrapping_add(c.to_digit(radix)?.into()))
    })
}
