//! C++ expressions. Parsing yields a tree; names are looked up when it is evaluated.
//!
//! There are two dialects. That of `??` has WinDbg's old arithmetic and errors. That of the data model, which `dx`
//! and NatVis use, has C++'s own, and adds strings, calls, lambdas and `new { }`.

mod arithmetic;
mod evaluate;
mod literal;
mod names;
mod parse;
mod type_names;

use std::rc::Rc;

pub use names::{Names, NoNames};

use super::Expression;
use crate::values::{Number, Primitive};

/// With the offset in the line that its error points to.
#[derive(Clone)]
pub struct Node(Rc<Kind>, usize);

enum Kind {
    Literal(Primitive, Number),
    Text(Rc<str>),
    /// Without its `@`.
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
    DynamicCast(TypeName, Node),
    SizeOfType(TypeName),
    SizeOf(Node),
    Index(Node, Node),
    Member {
        is_indirect: bool,
        of: Node,
        name: String,
    },
    Call(Node, Vec<Node>),
    Lambda(Rc<[String]>, Node),
    New(Vec<(String, Node)>),
    /// Of a type and a path to one of its members.
    Layout(Layout, TypeName, String),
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

/// What winnt.h's macros ask of a member.
#[derive(Clone, Copy)]
enum Layout {
    Offset,
    Size,
    End,
}

#[derive(Clone)]
struct TypeName {
    /// Its words, with one space between them.
    base: String,
    /// Innermost first.
    declarators: Vec<Declarator>,
    position: usize,
}

#[derive(Clone, Copy)]
enum Declarator {
    Pointer,
    Reference,
    Array(u64),
}

impl Node {
    /// The `$name` of `@$name = ...`.
    pub(super) fn assigned_variable(&self) -> Option<&str> {
        let Kind::Assign { target, .. } = &*self.0 else { return None };
        if let Kind::Register(name) = &*target.0 { Some(name) } else { None }
    }
}
