use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag, tag_no_case, take_till, take_while1},
    character::complete::{char, satisfy},
    combinator::{not, opt, recognize, verify},
    multi::many1_count,
    sequence::{delimited, preceded, terminated},
};

use super::{Binary, Expression, Located, Step, Unary};
use crate::{
    args::Args,
    error::{Error, Result},
    wildcard::Pattern,
};

const NESTING_LIMIT: usize = 200;

/// With their precedence. Longer spellings come before their prefixes.
const BINARY: &[(&str, u8, Binary)] = &[
    ("*", 7, Binary::Multiply),
    ("/", 7, Binary::Divide),
    ("%", 7, Binary::Remainder),
    ("mod", 7, Binary::Remainder),
    ("+", 6, Binary::Add),
    ("-", 6, Binary::Subtract),
    ("<<", 5, Binary::ShiftLeft),
    (">>>", 5, Binary::ShiftRightSigned),
    (">>", 5, Binary::ShiftRight),
    ("==", 4, Binary::Equal),
    ("=", 4, Binary::Equal),
    ("!=", 4, Binary::NotEqual),
    ("<=", 4, Binary::LessOrEqual),
    (">=", 4, Binary::GreaterOrEqual),
    ("<", 4, Binary::Less),
    (">", 4, Binary::Greater),
    ("&", 3, Binary::And),
    ("and", 3, Binary::And),
    ("^", 2, Binary::Xor),
    ("xor", 2, Binary::Xor),
    ("|", 1, Binary::Or),
    ("or", 1, Binary::Or),
];

const UNARY: &[(&str, Unary)] = &[
    ("+", Unary::Plus),
    ("-", Unary::Negate),
    ("~", Unary::Not),
    ("not", Unary::Not),
    ("hi", Unary::High),
    ("low", Unary::Low),
    ("by", Unary::Read(1)),
    ("wo", Unary::Read(2)),
    ("dwo", Unary::Read(4)),
    ("qwo", Unary::Read(8)),
    ("poi", Unary::ReadPointer),
    ("$iment", Unary::EntryPoint),
];

type StringTest = fn(&str, &str) -> i64;

const STRING_TESTS: &[(&str, StringTest)] = &[
    ("$scmp", |left, right| left.cmp(right) as i64),
    ("$sicmp", |left, right| left.to_lowercase().cmp(&right.to_lowercase()) as i64),
    ("$spat", |text, pattern| Pattern::new(pattern).matches(text).into()),
];

impl Expression {
    /// Takes the longest expression at the cursor.
    pub fn parse(args: &mut Args) -> Result<Self> {
        let mut reader = Reader { args, steps: Vec::new(), depth: 0 };
        reader.binary(0)?;
        Ok(Expression(reader.steps))
    }

    /// Takes one operand, for places where an operator's spelling may begin the next argument.
    pub fn parse_operand(args: &mut Args) -> Result<Self> {
        let mut reader = Reader { args, steps: Vec::new(), depth: 0 };
        reader.operand()?;
        Ok(Expression(reader.steps))
    }
}

struct Reader<'a, 'line> {
    args: &'a mut Args<'line>,
    steps: Vec<Located>,
    depth: usize,
}

impl Reader<'_, '_> {
    fn binary(&mut self, above: u8) -> Result {
        self.operand()?;
        while let Some(&(spelling, precedence, operator)) = BINARY.iter().find(|it| self.is_next(it.0))
            && precedence > above
        {
            self.args.skip_space().advance(spelling.len());
            let position = self.args.skip_space().position();
            self.binary(precedence)?;
            self.steps.push(Located(Step::Binary(operator), position));
        }
        Ok(())
    }

    fn operand(&mut self) -> Result {
        self.depth += 1;
        if self.depth > NESTING_LIMIT {
            return Err(format!("The expression nests more than {NESTING_LIMIT} deep.").into());
        }
        let position = self.args.skip_space().position();
        if self.args.eat("(") {
            self.binary(0)?;
            self.expect(")")?;
        } else if let Some(&(_, operator)) = UNARY.iter().find(|it| self.eat(it.0)) {
            self.operand()?;
            let closing = usize::from(self.args.quoted[..self.args.position()].ends_with(')'));
            self.steps.push(Located(Step::Unary(operator), self.args.position() - closing));
        } else if self.eat("$vvalid") {
            self.pair(|reader| reader.binary(0))?;
            self.steps.push(Located(Step::Binary(Binary::IsReadable), position));
        } else if let Some((_, test)) = STRING_TESTS.iter().find(|it| self.eat(it.0)) {
            let [left, right] = self.pair(|reader| {
                reader.args.quoted_text().map(str::to_owned).ok_or_else(|| reader.syntax_error())
            })?;
            self.steps.push(Located(Step::Number(test(&left, &right) as u64), position));
        } else {
            let step = self.args.take(atom).ok_or(Error::At("Numeric expression missing from", position))?;
            self.steps.push(Located(step, position));
        }
        self.depth -= 1;
        Ok(())
    }

    /// Two arguments in parentheses.
    fn pair<T>(&mut self, mut argument: impl FnMut(&mut Self) -> Result<T>) -> Result<[T; 2]> {
        self.expect("(")?;
        let first = argument(self)?;
        self.expect(",")?;
        let second = argument(self)?;
        self.expect(")").map(|()| [first, second])
    }

    fn is_next(&self, spelling: &str) -> bool {
        let rest = self.args.rest().trim_start();
        match spelling.ends_with(char::is_alphabetic) {
            true => word(rest).is_ok_and(|(_, word)| word.eq_ignore_ascii_case(spelling)),
            false => rest.starts_with(spelling),
        }
    }

    fn eat(&mut self, spelling: &str) -> bool {
        self.is_next(spelling) && self.args.skip_space().take(tag_no_case(spelling)).is_some()
    }

    fn expect(&mut self, text: &str) -> Result {
        self.args.expect(text).map_err(|_| self.syntax_error())
    }

    fn syntax_error(&mut self) -> Error {
        Error::At("Syntax error at", self.args.skip_space().position())
    }
}

type Parsed<'a, T> = nom::IResult<&'a str, T, ()>;

fn atom(input: &str) -> Parsed<'_, Step> {
    let between = |quote| delimited(char(quote), take_till(move |c| c == quote), char(quote));
    let characters =
        |text: &str| Step::Number(text.bytes().fold(0, |value, byte| value << 8 | u64::from(byte)));
    alt((
        preceded(tag("@!"), between('"')).map(|name: &str| Step::Symbol(name.into())),
        preceded(char('@'), word).map(|name| Step::Register(name.into())),
        between('\'').map(characters),
        char('.').map(|_| Step::Register("$ip".into())),
        number_before_count.or(word).map(|word| Step::Word(word.into())),
    ))
    .parse(input)
}

/// A count may touch its address, as in `1000L4`.
fn number_before_count(input: &str) -> Parsed<'_, &str> {
    let is_number = |digits: &str| digits.starts_with(|c: char| c.is_ascii_digit());
    let (rest, digits) =
        verify(take_while1(|c: char| c.is_ascii_hexdigit() || "`x".contains(c)), is_number).parse(input)?;
    let is_count =
        |word: &str| word.starts_with(['l', 'L']) && word[1..].chars().all(|c| c.is_ascii_hexdigit());
    verify(word, is_count).parse(rest).map(|_| (rest, digits))
}

fn word(input: &str) -> Parsed<'_, &str> {
    let piece = alt((
        recognize(satisfy(|c| c.is_alphanumeric() || "_$`".contains(c))),
        recognize((tag("::"), opt(char('~')))),
        recognize((terminated(char('!'), not(char('='))), opt(char('?')))),
    ));
    recognize(many1_count(piece)).parse(input)
}
