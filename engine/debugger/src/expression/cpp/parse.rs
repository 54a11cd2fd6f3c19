use nom::{
    Parser,
    bytes::complete::{tag, take_until},
    character::complete::{char, multispace0, multispace1},
    combinator::{recognize, rest},
    multi::{many0_count, separated_list0, separated_list1},
    sequence::{delimited, preceded, terminated},
};

use super::{
    Binary, Kind, Layout, Node, TypeName, Unary, literal,
    type_names::{identifier, name},
};
use crate::{
    args::Args,
    error::{Error, Result},
    expression::{Expression, Reader, Syntax},
    values::Primitive,
};

/// A tree is evaluated by recursion, and a long sum is a deep tree.
const NODE_LIMIT: usize = 500;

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

impl Expression {
    /// As [`Expression::parse_model`], with the comma operator.
    pub fn parse_model_sequence(args: &mut Args) -> Result<Self> {
        Reader { is_model: true, ..Reader::new(args) }.cpp_sequence().map(Expression::from)
    }
}

impl<'line> Reader<'_, 'line> {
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
        if self.is_model
            && let Some(parameters) = self.lambda_head()
        {
            let body = self.nested(Self::cpp_assignment)?;
            return self.node(Kind::Lambda(parameters.into_iter().map(String::from).collect(), body));
        }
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
            } else if let Some((arrow, name)) =
                self.args.take((tag("->").or(tag(".")), preceded(multispace0, name)))
            {
                self.node_at(Kind::Member { is_indirect: arrow == "->", of, name: name.into() }, position)?
            } else if self.is_model && self.token("(") {
                let arguments = self.list(")", Self::cpp_assignment)?;
                self.node_at(Kind::Call(of, arguments), position)?
            } else {
                return Ok(of);
            };
        }
    }

    fn primary(&mut self) -> Result<Node> {
        let position = self.here();
        let kind = if self.token("(") {
            return self.until_parenthesis();
        } else if let Some(cast) = CASTS.into_iter().find(|cast| self.keyword(cast)) {
            self.require("<")?;
            let ty = TypeName::take(self.args).ok_or(Error::At("Syntax error at", position))?;
            self.require(">")?;
            self.require("(")?;
            (if cast == "dynamic_cast" { Kind::DynamicCast } else { Kind::Cast })(
                ty,
                self.until_parenthesis()?,
            )
        } else if self.token("#") {
            return self.header_macro(position);
        } else if self.is_model && self.args.take((tag("new"), multispace0, char('{'))).is_some() {
            Kind::New(self.list("}", |reader| {
                let name = reader
                    .args
                    .skip_space()
                    .take(identifier)
                    .ok_or(Error::At("Unexpected token", reader.args.position()))?;
                reader.require("=")?;
                Ok((name.to_owned(), reader.cpp_assignment()?))
            })?)
        } else if self.is_model && self.args.rest().trim_start_matches('L').starts_with('"') {
            self.args.eat("L");
            Kind::Text(self.args.string()?.into())
        } else if let Some(inner) = self.switched(Syntax::Masm)? {
            match inner.into_cpp() {
                Ok(node) => return Ok(node),
                Err(masm) => Kind::Masm(masm),
            }
        } else if let Some(truth) = [("false", 0), ("true", 1)].iter().find(|it| self.keyword(it.0)) {
            Kind::Literal(Primitive::BOOL, truth.1.into())
        } else if self.keyword("nullptr") {
            Kind::Literal(if self.is_model { Primitive::UINT64 } else { Primitive::INT }, 0.into())
        } else if let Some((ty, number)) = literal::take(self.args, self.is_model) {
            Kind::Literal(ty, number)
        } else if let Some(register) = self.args.take(preceded(char('@'), identifier)) {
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
        let ty = self.token("(").then(|| TypeName::take(self.args)).flatten().filter(|_| self.token(")"));
        let ty = ty.filter(|ty| {
            ty.is_plainly_a_type() || ty.declarators.is_empty() && is_cast(self.args.rest().trim_start())
        });
        if ty.is_none() {
            self.args.seek(start);
        }
        ty
    }

    /// `x =>` or `(x, y) =>`.
    fn lambda_head(&mut self) -> Option<Vec<&'line str>> {
        let several = delimited(
            char('('),
            separated_list0(char(','), delimited(multispace0, identifier, multispace0)),
            char(')'),
        );
        self.args
            .skip_space()
            .take(terminated(several.or(identifier.map(|it| vec![it])), (multispace0, tag("=>"))))
    }

    /// Parts with commas between them, up to and past a closing bracket.
    fn list<T>(&mut self, closing: &str, mut part: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut parts = Vec::new();
        while !self.token(closing) {
            if !parts.is_empty() {
                self.require(",")?;
            }
            parts.push(part(self)?);
        }
        Ok(parts)
    }

    /// One of winnt.h's, after its `#`.
    fn header_macro(&mut self, position: usize) -> Result<Node> {
        let name = self.args.take(terminated(identifier, (multispace0, char('('))));
        let first =
            |reader: &mut Self| reader.cpp_assignment().and_then(|it| reader.require(",").map(|()| it));
        let kind = match name.unwrap_or_default() {
            "FIELD_OFFSET" => self.layout(Layout::Offset)?.1,
            "RTL_FIELD_SIZE" => self.layout(Layout::Size)?.1,
            "RTL_SIZEOF_THROUGH_FIELD" => self.layout(Layout::End)?.1,
            "CONTAINING_RECORD" => {
                let (address, (ty, offset)) = (first(self)?, self.layout(Layout::Offset)?);
                let bytes = TypeName { base: "char".into(), declarators: Vec::new(), position }.pointer();
                let start = Kind::Binary(
                    Binary::Subtract,
                    self.node(Kind::Cast(bytes, address))?,
                    self.node(offset)?,
                );
                Kind::Cast(ty.pointer(), self.node(start)?)
            }
            "RTL_NUMBER_OF" => {
                let array = self.cpp_assignment()?;
                let item = self.node(Kind::Unary(Unary::Dereference, array.clone()))?;
                Kind::Binary(Binary::Divide, self.node(Kind::SizeOf(array))?, self.node(Kind::SizeOf(item))?)
            }
            "RTL_CONTAINS_FIELD" => {
                let (of, size, name) = (first(self)?, first(self)?, self.member_path()?);
                let member = self.node(Kind::Member { is_indirect: true, of: of.clone(), name })?;
                let (address, one) = (
                    self.node(Kind::Unary(Unary::AddressOf, member))?,
                    self.node(Kind::Literal(Primitive::INT, 1.into()))?,
                );
                let bytes = TypeName { base: "char".into(), declarators: Vec::new(), position }.pointer();
                let end = self.node(Kind::Binary(Binary::Add, address, one))?;
                let length = Kind::Binary(
                    Binary::Subtract,
                    self.node(Kind::Cast(bytes.clone(), end))?,
                    self.node(Kind::Cast(bytes, of))?,
                );
                Kind::Binary(Binary::Compare([true, true, false]), self.node(length)?, size)
            }
            _ => return Err(Error::At("Syntax error at", position)),
        };
        self.require(")")?;
        self.node(kind)
    }

    /// `Type, member`.
    fn layout(&mut self, question: Layout) -> Result<(TypeName, Kind)> {
        let ty = TypeName::take(self.args).ok_or(Error::At("Unexpected token", self.args.position()))?;
        self.require(",")?;
        Ok((ty.clone(), Kind::Layout(question, ty, self.member_path()?)))
    }

    fn member_path(&mut self) -> Result<String> {
        let path = self.args.skip_space().take(recognize(separated_list1(char('.'), identifier)));
        path.map(String::from).ok_or(Error::At("Unexpected token", self.args.position()))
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
        Ok(Node(kind.into(), position))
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
    !is_count && text.starts_with(|c: char| c.is_alphanumeric() || "_@('~$#".contains(c))
}
