use nom::{
    Parser,
    bytes::complete::{tag, take_until},
    character::complete::{char, multispace0, multispace1, satisfy, u32},
    combinator::{not, opt, recognize, rest},
    multi::{many0_count, many1_count, separated_list1},
    sequence::{delimited, preceded, terminated},
};
use wdbg_model::Arch;

use super::{Binary, Kind, Node, TypeName, Unary, literal};
use crate::{
    args::Parsed,
    error::{Error, Result},
    expression::{Reader, Syntax},
    values::{Primitive, Type},
};

/// A tree is evaluated by recursion, and a long sum is a deep tree.
const NODE_LIMIT: usize = 500;
const POINTER_LIMIT: usize = 32;

/// With their precedence. Longer spellings come before their prefixes.
const BINARY: &[(&str, u8, Binary)] = &[
    ("*", 10, Binary::Multiply),
    ("/", 10, Binary::Divide),
    ("%", 10, Binary::Remainder),
    ("+", 9, Binary::Add),
    ("-", 9, Binary::Subtract),
    ("<<", 8, Binary::ShiftLeft),
    (">>", 8, Binary::ShiftRight),
    ("<=", 7, Binary::Compare([true, true, false])),
    (">=", 7, Binary::Compare([false, true, true])),
    ("<", 7, Binary::Compare([true, false, false])),
    (">", 7, Binary::Compare([false, false, true])),
    ("==", 6, Binary::Compare([false, true, false])),
    ("!=", 6, Binary::Compare([true, false, true])),
    ("&&", 2, Binary::And),
    ("||", 1, Binary::Or),
    ("&", 5, Binary::BitAnd),
    ("^", 4, Binary::BitXor),
    ("|", 3, Binary::BitOr),
];

const UNARY: &[(&str, Unary)] = &[
    ("+", Unary::Plus),
    ("-", Unary::Negate),
    ("!", Unary::Not),
    ("~", Unary::Complement),
    ("*", Unary::Dereference),
    ("&", Unary::AddressOf),
];

const STEPS: [(&str, Binary); 2] = [("++", Binary::Add), ("--", Binary::Subtract)];
const CASTS: [&str; 4] = ["static_cast", "dynamic_cast", "reinterpret_cast", "const_cast"];
const QUALIFIERS: [&str; 6] = ["const", "volatile", "struct", "class", "union", "enum"];

impl Reader<'_, '_> {
    /// With the comma operator, which a command's own commas rule out.
    pub(in crate::expression) fn cpp_sequence(&mut self) -> Result<Node> {
        let mut left = self.cpp_assignment()?;
        while self.token(",") {
            let right = self.cpp_assignment()?;
            left = self.node(Kind::Binary(Binary::Sequence, left, right))?;
        }
        Ok(left)
    }

    pub(in crate::expression) fn cpp_assignment(&mut self) -> Result<Node> {
        let target = self.cpp_binary(0)?;
        if self.token("?") {
            let then = self.nested(Self::cpp_sequence)?;
            self.require(":")?;
            let otherwise = self.nested(Self::cpp_assignment)?;
            return self.node(Kind::Choice(target, then, otherwise));
        }
        let (position, operator) = (self.here(), self.next_binary());
        if !self.token(&format!("{}=", operator.map_or("", |it| it.0))) {
            return Ok(target);
        }
        let value = self.nested(Self::cpp_assignment)?;
        self.node_at(
            Kind::Assign { operator: operator.map(|it| it.2), target, value, yields_old: false },
            position,
        )
    }

    fn cpp_binary(&mut self, above: u8) -> Result<Node> {
        let mut left = self.nested(Self::cpp_unary)?;
        while let Some((spelling, precedence, operator)) = self.next_binary()
            && precedence > above
            && !self.args.rest()[spelling.len()..].starts_with('=')
        {
            self.args.advance(spelling.len());
            let right = self.cpp_binary(precedence)?;
            left = self.node(Kind::Binary(operator, left, right))?;
        }
        Ok(left)
    }

    pub(in crate::expression) fn cpp_unary(&mut self) -> Result<Node> {
        let position = self.here();
        if let Some(&(_, operator)) = STEPS.iter().find(|it| self.token(it.0)) {
            let target = self.nested(Self::cpp_unary)?;
            return self.step(operator, target, false, position);
        }
        let kind = if let Some(&(_, operator)) = UNARY.iter().find(|it| self.token(it.0)) {
            Kind::Unary(operator, self.nested(Self::cpp_unary)?)
        } else if self.keyword("sizeof") {
            match self.parenthesised_type(|_| true) {
                Some(ty) => Kind::SizeOfType(ty),
                None => Kind::SizeOf(self.nested(Self::cpp_unary)?),
            }
        } else if let Some(ty) = self.parenthesised_type(starts_operand) {
            Kind::Cast(ty, self.nested(Self::cpp_unary)?)
        } else {
            return self.postfix();
        };
        self.node(kind)
    }

    fn postfix(&mut self) -> Result<Node> {
        let mut of = self.primary()?;
        loop {
            let position = self.here();
            of = if let Some(&(_, operator)) = STEPS.iter().find(|it| self.token(it.0)) {
                self.step(operator, of, true, position)?
            } else if self.token("[") {
                let index = self.cpp_sequence()?;
                self.require("]")?;
                self.node_at(Kind::Index(of, index), position)?
            } else if let Some(arrow) =
                self.args.take(terminated(tag("->").or(tag(".")), (multispace0, name)))
            {
                self.node_at(Kind::Member { is_indirect: arrow == "->", of }, position)?
            } else {
                return Ok(of);
            };
        }
    }

    fn primary(&mut self) -> Result<Node> {
        let position = self.here();
        let kind = if self.token("(") {
            return self.until_parenthesis();
        } else if CASTS.iter().any(|cast| self.keyword(cast)) {
            self.require("<")?;
            let ty = self.type_name().ok_or(Error::At("Syntax error at", position))?;
            self.require(">")?;
            self.require("(")?;
            Kind::Cast(ty, self.until_parenthesis()?)
        } else if let Some(inner) = self.switched(Syntax::Masm)? {
            match inner.into_cpp() {
                Ok(node) => return Ok(node),
                Err(masm) => Kind::Masm(masm),
            }
        } else if let Some(truth) = [("false", 0), ("true", 1)].iter().find(|it| self.keyword(it.0)) {
            Kind::Literal(Primitive::BOOL, truth.1.into())
        } else if self.keyword("nullptr") {
            Kind::Literal(Primitive::INT, 0.into())
        } else if let Some((ty, number)) = literal::take(self.args) {
            Kind::Literal(ty, number)
        } else if let Some(register) = self.args.take(preceded(char('@'), name)) {
            Kind::Register(register.into())
        } else if let Some(symbol) = self.args.take(name) {
            Kind::Symbol(symbol.into())
        } else {
            let is_string = self.args.rest().starts_with('"');
            return Err(Error::At(
                if is_string { "String literals not allowed in" } else { "Syntax error at" },
                position,
            ));
        };
        self.node_at(kind, position)
    }

    fn until_parenthesis(&mut self) -> Result<Node> {
        let inner = self.cpp_sequence()?;
        self.require(")").map(|()| inner)
    }

    /// `(Type)`. Without symbols, a lone name that is not C++'s own is a type only if `is_cast` says so of
    /// what follows.
    fn parenthesised_type(&mut self, is_cast: fn(&str) -> bool) -> Option<TypeName> {
        let start = self.here();
        let ty = self.token("(").then(|| self.type_name()).flatten().filter(|_| self.token(")"));
        let is_plain = |ty: &TypeName| ty.pointers > 0 || Type::built_in(&ty.base, Arch::X64).is_some();
        let ty = ty.filter(|ty| is_plain(ty) || ty.count.is_none() && is_cast(self.args.rest().trim_start()));
        if ty.is_none() {
            self.args.seek(start);
        }
        ty
    }

    fn type_name(&mut self) -> Option<TypeName> {
        let position = self.here();
        let mut words = self.args.take(separated_list1(multispace1, name))?;
        words.retain(|word| !QUALIFIERS.contains(word));
        let pointers =
            self.args.take(many0_count((multispace0, char('*'), opt((multispace0, tag("const"))))))?;
        let count = self.args.take(delimited((multispace0, char('[')), u32, char(']')));
        Some(TypeName { base: words.join(" "), pointers, count, position })
            .filter(|_| !words.is_empty() && pointers <= POINTER_LIMIT)
    }

    fn step(&mut self, operator: Binary, target: Node, yields_old: bool, position: usize) -> Result<Node> {
        let value = self.node(Kind::Literal(Primitive::CHAR, 1.into()))?;
        self.node_at(Kind::Assign { operator: Some(operator), target, value, yields_old }, position)
    }

    fn node(&mut self, kind: Kind) -> Result<Node> {
        let position = self.here();
        self.node_at(kind, position)
    }

    fn node_at(&mut self, kind: Kind, position: usize) -> Result<Node> {
        self.nodes += 1;
        if self.nodes > NODE_LIMIT {
            return Err(format!("The C++ expression has more than {NODE_LIMIT} parts.").into());
        }
        Ok(Node(Box::new(kind), position))
    }

    fn next_binary(&mut self) -> Option<(&'static str, u8, Binary)> {
        self.here();
        BINARY.iter().find(|it| self.args.rest().starts_with(it.0)).copied()
    }

    /// Moves past space and comments.
    fn here(&mut self) -> usize {
        let comment = preceded(tag("//"), rest).or(delimited(tag("/*"), take_until("*/"), tag("*/")));
        self.args.take(many0_count(multispace1.or(comment)));
        self.args.position()
    }

    fn token(&mut self, text: &str) -> bool {
        self.here();
        self.args.eat(text)
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.here();
        name(self.args.rest()).is_ok_and(|(_, name)| name == word) && self.args.eat(word)
    }

    fn require(&mut self, text: &str) -> Result {
        if self.token(text) { Ok(()) } else { Err(Error::At("Unexpected token", self.args.position())) }
    }
}

fn starts_operand(text: &str) -> bool {
    let is_count = text.starts_with(['L', 'l']) && !text[1..].starts_with(char::is_alphabetic);
    !is_count && text.starts_with(|c: char| c.is_alphanumeric() || "_@('~".contains(c))
}

/// Perhaps with a module and scopes.
fn name(input: &str) -> Parsed<'_, &str> {
    let letter = || satisfy(|c| c.is_alphabetic() || "_$".contains(c));
    let part = || recognize((letter(), many0_count(letter().or(satisfy(char::is_numeric)))));
    let module = terminated(
        many1_count(satisfy(|c| c.is_alphanumeric() || "_$".contains(c))),
        (char('!'), not(char('='))),
    );
    let scopes = many0_count((tag("::"), opt(char('~')), part()));
    recognize((opt(module), opt(tag("::")), part(), scopes)).parse(input)
}
