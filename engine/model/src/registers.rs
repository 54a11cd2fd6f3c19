//! A thread's register values. The names that users type for them belong to the `cpu` crate.

use std::rc::Rc;

use crate::Arch;

const WORDS: usize = 56;
const VECTORS: usize = 32;

/// A whole register of some processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(u8);

/// Register values, each of which may be unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct Registers {
    pub arch: Arch,
    known: u128,
    words: [u64; WORDS],
    /// Shared, because the frames of a stack seldom differ here.
    vectors: Rc<[u128; VECTORS]>,
}

impl Registers {
    /// A set in which nothing is known.
    pub fn new(arch: Arch) -> Self {
        Registers { arch, known: 0, words: [0; WORDS], vectors: Rc::default() }
    }

    /// All zeros but for the instruction pointer.
    pub fn starting_at(arch: Arch, ip: u64) -> Self {
        let mut registers = Registers { known: u128::MAX, ..Registers::new(arch) };
        registers.set(arch.ip(), Some(ip));
        registers
    }

    /// Those of x64, as 32-bit code sees them.
    pub fn as_x86(&self) -> Self {
        Registers { arch: Arch::X86, words: self.words.map(|it| Arch::X86.truncate(it)), ..self.clone() }
    }

    /// Those of x64, with the values that 32-bit code sees replaced.
    pub fn with_x86(&self, narrow: &Self) -> Self {
        let words = std::array::from_fn(|index| match index {
            // r8 to r15.
            8..16 => self.words[index],
            _ => self.words[index] & !Arch::X86.truncate(u64::MAX) | narrow.words[index],
        });
        Registers { arch: self.arch, words, ..narrow.clone() }
    }

    /// These, but for those that are known in `other`.
    pub fn overlaid(mut self, other: &Self) -> Self {
        for register in Registers::names() {
            self.set_wide(register, other.get_wide(register).or(self.get_wide(register)));
        }
        self
    }

    /// Only those that are known in `other` too.
    pub fn known_in(self, other: &Self) -> Self {
        Registers { known: self.known & other.known, ..self }
    }

    /// All that any processor has.
    pub fn names() -> impl Iterator<Item = Register> {
        (0..(WORDS + VECTORS) as u8).map(Register)
    }

    /// The values of those that are known, and no vectors.
    pub fn known_words(&self) -> impl Iterator<Item = u64> {
        (0..WORDS as u8).filter_map(|index| self.get(Register(index)))
    }

    /// Only those that are no vectors, and whose values pass a test.
    pub fn words_where(&self, is_kept: impl Fn(u64) -> bool) -> Self {
        let kept =
            self.words.iter().zip(0..).filter(|it| is_kept(*it.0)).fold(0, |mask, it| mask | 1u128 << it.1);
        Registers { known: self.known & kept, ..self.clone() }
    }

    /// The value, or the low half of a vector.
    pub fn get(&self, register: Register) -> Option<u64> {
        self.get_wide(register).map(|value| value as u64)
    }

    pub fn get_wide(&self, Register(index): Register) -> Option<u128> {
        (self.known >> index & 1 == 1).then(|| match usize::from(index) {
            index @ ..WORDS => self.words[index].into(),
            index => self.vectors[index - WORDS],
        })
    }

    /// Sets a value, or with `None` makes it unknown.
    pub fn set(&mut self, register: Register, value: Option<u64>) {
        self.set_wide(register, value.map(u128::from));
    }

    pub fn set_wide(&mut self, Register(index): Register, value: Option<u128>) {
        self.known = self.known & !(1 << index) | u128::from(value.is_some()) << index;
        match (usize::from(index), value.unwrap_or(0)) {
            (index @ ..WORDS, value) => self.words[index] = value as u64,
            (index, value) => Rc::make_mut(&mut self.vectors)[index - WORDS] = value,
        }
    }

    pub fn ip(&self) -> Option<u64> {
        self.get(self.arch.ip())
    }

    pub fn sp(&self) -> Option<u64> {
        self.get(self.arch.sp())
    }
}

/// The registers that have a part to play on every processor.
impl Arch {
    pub fn ip(self) -> Register {
        if self == Arch::Arm64 { arm64::PC } else { x86::IP }
    }

    pub fn sp(self) -> Register {
        if self == Arch::Arm64 { arm64::SP } else { x86::SP }
    }

    pub fn frame_pointer(self) -> Register {
        if self == Arch::Arm64 { arm64::FP } else { x86::BP }
    }

    /// Where a function leaves its result.
    pub fn result(self) -> Register {
        if self == Arch::Arm64 { arm64::x(0) } else { x86::AX }
    }
}

/// The registers of x86 and x64, which share their numbers.
pub mod x86 {
    use super::{Register, WORDS};

    pub const AX: Register = general(0);
    pub const CX: Register = general(1);
    pub const DX: Register = general(2);
    pub const BX: Register = general(3);
    pub const SP: Register = general(4);
    pub const BP: Register = general(5);
    pub const SI: Register = general(6);
    pub const DI: Register = general(7);
    pub const IP: Register = Register(16);
    pub const FLAGS: Register = Register(17);
    pub const ES: Register = Register(18);
    pub const CS: Register = Register(19);
    pub const SS: Register = Register(20);
    pub const DS: Register = Register(21);
    pub const FS: Register = Register(22);
    pub const GS: Register = Register(23);
    /// DR0 to DR3, DR6 and DR7.
    pub const DEBUG: [Register; 6] =
        [Register(24), Register(25), Register(26), Register(27), Register(28), Register(29)];
    pub const FP_CONTROL: Register = Register(30);
    pub const FP_STATUS: Register = Register(31);
    pub const FP_TAG: Register = Register(32);
    pub const FP_OPCODE: Register = Register(33);
    pub const FP_IP: Register = Register(34);
    pub const FP_IP_SELECTOR: Register = Register(35);
    pub const FP_DATA: Register = Register(36);
    pub const FP_DATA_SELECTOR: Register = Register(37);
    pub const MXCSR: Register = Register(38);
    // Only a kernel has the rest.
    pub const CR0: Register = Register(39);
    pub const CR2: Register = Register(40);
    pub const CR3: Register = Register(41);
    pub const CR4: Register = Register(42);
    pub const CR8: Register = Register(43);
    pub const GDTR: Register = Register(44);
    pub const GDTL: Register = Register(45);
    pub const IDTR: Register = Register(46);
    pub const IDTL: Register = Register(47);
    pub const TR: Register = Register(48);
    pub const LDTR: Register = Register(49);

    /// A general register, by its number in instructions and unwind codes.
    pub const fn general(number: u8) -> Register {
        Register(number & 15)
    }

    pub const fn st(number: u8) -> Register {
        Register(WORDS as u8 + (number & 7))
    }

    pub const fn xmm(number: u8) -> Register {
        Register(WORDS as u8 + 8 + (number & 15))
    }
}

pub mod arm64 {
    use super::{Register, WORDS};

    pub const FP: Register = x(29);
    pub const LR: Register = x(30);
    pub const SP: Register = x(31);
    pub const PC: Register = Register(32);
    pub const CPSR: Register = Register(33);
    pub const FPCR: Register = Register(34);
    pub const FPSR: Register = Register(35);

    /// A general register, by its number in instructions. 31 is the stack pointer, as in an address.
    pub const fn x(number: u8) -> Register {
        Register(number & 31)
    }

    pub const fn v(number: u8) -> Register {
        Register(WORDS as u8 + (number & 31))
    }

    /// The control and the value of each hardware breakpoint and watchpoint.
    pub const fn bcr(number: u8) -> Register {
        Register(36 + (number & 7))
    }

    pub const fn bvr(number: u8) -> Register {
        Register(44 + (number & 7))
    }

    pub const fn wcr(number: u8) -> Register {
        Register(52 + (number & 1))
    }

    pub const fn wvr(number: u8) -> Register {
        Register(54 + (number & 1))
    }
}
