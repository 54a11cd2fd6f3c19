//! Integer instructions as a few operations that are the same on every processor, for code that works out what
//! a routine would do. Any other instruction makes what it writes unknown.

mod arm64;
mod transfers;
mod x86;

pub use transfers::{Transfer, transfers_to};
use wdbg_model::{Arch, ReadAt, Register, registers};

/// A general register by its number, a flag, or a value that lasts for one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell(pub usize);

// What the last comparison found, each as 0 or 1.
const EQUAL: Cell = Cell(Cell::REGISTERS);
const BELOW: Cell = Cell(Cell::REGISTERS + 1);
const LESS: Cell = Cell(Cell::REGISTERS + 2);
const NEGATIVE: Cell = Cell(Cell::REGISTERS + 3);
const FLAGS: [Cell; 4] = [EQUAL, BELOW, LESS, NEGATIVE];

impl Cell {
    pub const REGISTERS: usize = 32;
    /// The registers and the flags.
    pub const LASTING: usize = Cell::REGISTERS + FLAGS.len();

    pub fn of(register: Register) -> Option<Cell> {
        (0..Cell::REGISTERS).map(Cell).find(|it| it.register() == Some(register))
    }

    /// The general registers of every processor are numbered from zero.
    pub fn register(self) -> Option<Register> {
        (self.0 < Cell::REGISTERS).then(|| registers::arm64::x(self.0 as u8))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Cell(Cell),
    Constant(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateRight,
    /// Of the left input, to 64 bits.
    ExtendSign,
    Equal,
    Below,
    /// As signed numbers.
    Less,
    /// Something that is not modelled, but depends on both inputs.
    Other,
}

/// One that chooses or leaves is the last of its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// On the low `bits` of the inputs. The rest of the result is zero.
    Compute {
        to: Cell,
        operator: Operator,
        left: Input,
        right: Input,
        bits: usize,
    },
    Load {
        to: Cell,
        address: Input,
        size: usize,
    },
    Store {
        address: Input,
        value: Input,
        size: usize,
    },
    Choose {
        to: Cell,
        condition: Input,
        yes: Input,
        no: Input,
    },
    Branch {
        condition: Input,
        target: u64,
    },
    Jump(Input),
    /// It does not include pushing the return address.
    Call(Input),
    Return,
    Trap,
}

/// An instruction's operations, and the address of the next. `None` if it is unreadable or invalid.
pub fn decode(arch: Arch, memory: &dyn ReadAt, address: u64) -> Option<(Vec<Operation>, u64)> {
    let mut builder = Builder::default();
    let size = match arch {
        Arch::Arm64 => arm64::translate(&mut builder, memory, address),
        Arch::X86 | Arch::X64 => x86::translate(&mut builder, arch, memory, address),
    }?;
    Some((builder.operations, address.wrapping_add(size)))
}

const ZERO: Input = Input::Constant(0);
const ONE: Input = Input::Constant(1);

fn low_bits(count: usize) -> u64 {
    u64::MAX.checked_shr(64 - count as u32).unwrap_or(0)
}

#[derive(Default)]
struct Builder {
    operations: Vec<Operation>,
}

impl Builder {
    fn push(&mut self, operation: Operation) {
        self.operations.push(operation);
    }

    fn temporary(&self) -> Cell {
        Cell(Cell::LASTING + self.operations.len())
    }

    fn assign(&mut self, to: Cell, operator: Operator, left: Input, right: Input, bits: usize) -> Input {
        self.push(Operation::Compute { to, operator, left, right, bits });
        Input::Cell(to)
    }

    fn compute(&mut self, operator: Operator, left: Input, right: Input, bits: usize) -> Input {
        self.assign(self.temporary(), operator, left, right, bits)
    }

    fn with_constant(&mut self, operator: Operator, left: Input, right: u64, bits: usize) -> Input {
        self.compute(operator, left, Input::Constant(right), bits)
    }

    fn copy(&mut self, to: Cell, value: Input, bits: usize) -> Input {
        self.assign(to, Operator::Add, value, ZERO, bits)
    }

    fn extend(&mut self, value: Input, bits: usize, is_signed: bool) -> Input {
        self.compute(if is_signed { Operator::ExtendSign } else { Operator::Add }, value, ZERO, bits)
    }

    fn unknown(&mut self) -> Input {
        self.compute(Operator::Other, ZERO, ZERO, 64)
    }

    fn load(&mut self, address: Input, size: usize) -> Input {
        let to = self.temporary();
        self.push(Operation::Load { to, address, size });
        Input::Cell(to)
    }

    /// `whole`, with the bits of `mask` taken from `part`, which has no others.
    fn insert(&mut self, whole: Input, part: Input, mask: u64) -> Input {
        let rest = self.with_constant(Operator::And, whole, !mask, 64);
        self.compute(Operator::Or, rest, part, 64)
    }

    /// Sets the flags as for `left - right`, and gives that.
    fn compare(&mut self, left: Input, right: Input, bits: usize) -> Input {
        let difference = self.compute(Operator::Subtract, left, right, bits);
        self.assign(EQUAL, Operator::Equal, left, right, bits);
        self.assign(BELOW, Operator::Below, left, right, bits);
        self.assign(LESS, Operator::Less, left, right, bits);
        self.assign(NEGATIVE, Operator::Less, difference, ZERO, bits);
        difference
    }

    fn forget_flags(&mut self, source: Input) {
        for flag in FLAGS {
            self.assign(flag, Operator::Other, source, ZERO, 64);
        }
    }

    /// Whether any of `flags` is set, or with `is_negated` none. With no flags, it is one that is not modelled.
    fn condition(&mut self, flags: &[Cell], is_negated: bool) -> Input {
        let any = flags.iter().map(|&it| Input::Cell(it)).reduce(|a, b| self.compute(Operator::Or, a, b, 1));
        let any = any.unwrap_or_else(|| self.compute(Operator::Other, Input::Cell(EQUAL), ZERO, 1));
        self.with_constant(Operator::Xor, any, is_negated.into(), 1)
    }
}
