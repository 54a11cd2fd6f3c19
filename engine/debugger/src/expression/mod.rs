//! MASM expressions. Parsing yields postfix steps; what a word means is settled only when they are run,
//! because that depends on the radix and on the target.

mod evaluate;
mod parse;
mod pseudo_registers;

pub use pseudo_registers::{TEMPORARY_COUNT, temporary_index};

pub struct Expression(Vec<Located>);

/// A step, with the offset in the line that its error points to.
struct Located(Step, usize);

enum Step {
    Number(u64),
    /// A number, a register, a module or a symbol: the first of these that fits.
    Word(String),
    Register(String),
    Symbol(String),
    Unary(Unary),
    Binary(Binary),
}

#[derive(Clone, Copy)]
enum Unary {
    Plus,
    Negate,
    Not,
    High,
    Low,
    Read(u64),
    ReadPointer,
    EntryPoint,
}

#[derive(Clone, Copy)]
enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Xor,
    Or,
    IsReadable,
}
