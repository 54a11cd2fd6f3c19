//! C++ expressions. Parsing yields a tree; names are looked up when it is evaluated.

mod evaluate;
mod literal;
mod parse;

use super::Expression;
use crate::values::{Number, Primitive};

/// With the offset in the line that its error points to.
pub struct Node(Box<Kind>, usize);

enum Kind {
    Literal(Primitive, Number),
    Register(String),
    Symbol(String),
    Masm(Expression),
    Unary(Unary, Node),
    Binary(Binary, Node, Node),
    /// `=`, `+=` and the like, and `++` and `--`.
    Assign {
        operator: Option<Binary>,
        target: Node,
        value: Node,
        yields_old: bool,
    },
    Choice(Node, Node, Node),
    Cast(TypeName, Node),
    SizeOfType(TypeName),
    SizeOf(Node),
    Index(Node, Node),
    Member {
        is_indirect: bool,
        of: Node,
    },
}

#[derive(Clone, Copy)]
enum Unary {
    Plus,
    Negate,
    Not,
    Complement,
    Dereference,
    AddressOf,
}

#[derive(Clone, Copy, PartialEq)]
enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    /// Whether it holds when the left is less, equal or greater.
    Compare([bool; 3]),
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Sequence,
}

struct TypeName {
    /// Its words, with one space between them.
    base: String,
    pointers: usize,
    count: Option<u32>,
    position: usize,
}
