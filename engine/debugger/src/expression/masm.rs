//! MASM's syntax.

use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag, tag_no_case, take_till, take_while1},
    character::complete::{alpha1, anychar, char, hex_digit1, none_of, one_of, satisfy},
    combinator::{cond, not, opt, peek, recognize, verify},
    multi::{many0, many1_count},
    sequence::{delimited, preceded, terminated},
};

use super::{Binary, Located, Reader, Step, Syntax, Unary};
use crate::{
    args::Parsed,
    error::{Error, Result},
    script::inert,
    wildcard::Pattern,
};

pub const MISSING: &str = "Numeric expression missing from";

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
    // It marks a flat address, as all are.
    ("%", Unary::Plus),
    ("~", Unary::Not),
    ("not", Unary::Not),
    ("hi", Unary::High),
    ("low", Unary::Low),
    ("by", Unary::Read(Some(1))),
    ("wo", Unary::Read(Some(2))),
    ("dwo", Unary::Read(Some(4))),
    ("qwo", Unary::Read(Some(8))),
    ("poi", Unary::Read(None)),
    ("$pby", Unary::ReadPhysical(Some(1))),
    ("$pwo", Unary::ReadPhysical(Some(2))),
    ("$pdwo", Unary::ReadPhysical(Some(4))),
    ("$pqwo", Unary::ReadPhysical(Some(8))),
    ("$ppoi", Unary::ReadPhysical(None)),
    ("$iment", Unary::EntryPoint),
];

pub type StringTest = fn(&str, &str) -> i64;

const STRING_TESTS: &[(&str, StringTest)] = &[
    ("$scmp", |left, right| left.cmp(right) as i64),
    ("$sicmp", |left, right| left.to_lowercase().cmp(&right.to_lowercase()) as i64),
    ("$spat", |text, pattern| Pattern::new(pattern).matches(text).into()),
];

impl Reader<'_, '_> {
    pub(super) fn masm_binary(&mut self, above: u8) -> Result {
        self.masm_operand()?;
        while let Some(&(spelling, precedence, operator)) = BINARY.iter().find(|it| self.is_next(it.0))
            && precedence > above
            && (self.takes_word_operators || self.depth > 0 || !spelling.ends_with(char::is_alphabetic))
        {
            self.args.skip_space().advance(spelling.len());
            let position = self.args.skip_space().position();
            self.masm_binary(precedence)?;
            self.steps.push(Located(Step::Binary(operator), position));
        }
        Ok(())
    }

    pub(super) fn masm_operand(&mut self) -> Result {
        self.nested(|reader| {
            // These mark a real-mode address.
            reader.args.skip_space().take((one_of("&#"), peek((hex_digit1, char(':')))));
            let start = reader.args.position();
            reader.plain_operand(start)?;
            let word = reader.args.since(start).trim_start_matches('@');
            if is_selector(word) && reader.args.take(terminated(char(':'), not(char(':')))).is_some() {
                reader.steps.push(Located(Step::SegmentBase(word.into()), start));
                reader.masm_operand()?;
                reader.steps.push(Located(Step::Binary(Binary::Add), start));
            }
            Ok(())
        })
    }

    fn plain_operand(&mut self, mut position: usize) -> Result {
        let step = if let Some([_, closing]) = [["(", ")"], ["[", "]"]].iter().find(|it| self.args.eat(it[0]))
        {
            self.masm_binary(0)?;
            return self.expect(closing);
        } else if let Some(inner) = self.switched(Syntax::Cpp)? {
            self.steps.extend(inner.0);
            return Ok(());
        } else if let Some(&(_, operator)) = UNARY.iter().find(|it| self.eat(it.0)) {
            self.masm_operand()?;
            position = self.args.position() - usize::from(self.args.since(position).ends_with(')'));
            Step::Unary(operator)
        } else if self.eat("$vvalid") {
            self.arguments(2, |reader| reader.masm_binary(0))?;
            Step::Binary(Binary::IsReadable)
        } else if self.eat("$fnsucc") {
            self.arguments(3, |reader| reader.masm_binary(0))?;
            Step::IsSuccess
        } else if let Some((_, test)) = STRING_TESTS.iter().find(|it| self.eat(it.0)) {
            let texts = self.arguments(2, |reader| {
                let error = reader.syntax_error();
                reader.args.string().map_err(|_| error)
            })?;
            Step::StringTest(*test, texts)
        } else {
            let is_malformed = self.args.rest().starts_with(['"', '`', '\'']);
            let what = if is_malformed { "Syntax error at" } else { MISSING };
            self.args.take(atom).ok_or(Error::At(what, position))?
        };
        self.steps.push(Located(step, position));
        Ok(())
    }

    fn arguments<T>(&mut self, count: usize, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let each =
            (0..count).map(|index| self.expect(if index == 0 { "(" } else { "," }).and_then(|()| read(self)));
        let arguments = each.collect::<Result<_>>()?;
        self.expect(")").map(|()| arguments)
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

fn atom(input: &str) -> Parsed<'_, Step> {
    let between = |quote| delimited(char(quote), take_till(move |c| c == quote), char(quote));
    // A backslash only makes the next character itself, so `'\n'` is `n`.
    let character = preceded(char('\\'), anychar).or(none_of("'")).map(inert::restored);
    let characters = |text: Vec<char>| {
        Step::Number(String::from_iter(text).bytes().fold(0, |value, byte| value << 8 | u64::from(byte)))
    };
    alt((
        preceded(tag("@!"), between('"')).map(|name: &str| Step::Symbol(inert::restore(name))),
        preceded(char('@'), word).map(|name| Step::Register(name.into())),
        delimited(char('\''), many0(character), char('\'')).map(characters),
        between('`').map(|place: &str| Step::SourceLine(inert::restore(place))),
        char('.').map(|_| Step::Register("$ip".into())),
        preceded(not(char('`')), number_before_count.or(word)).map(|word| Step::Word(inert::restore(word))),
    ))
    .parse(input)
}

fn is_selector(word: &str) -> bool {
    let is_register = ["cs", "ds", "es", "fs", "gs", "ss"].iter().any(|name| word.eq_ignore_ascii_case(name));
    is_register || word.chars().all(|c| c.is_ascii_hexdigit() || c == 'x')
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
    let (rest, start) = recognize(many1_count(piece)).parse(input)?;
    // After a module, a name may be the compiler's own, as in ``app!Widget::`vftable'``.
    let (rest, _) =
        cond(start.contains('!') && start.contains('`'), opt(satisfy(|c| inert::restored(c) == '\'')))
            .parse(rest)?;
    // A module also goes by its file's name.
    let (rest, _) = cond(!start.contains('!'), opt((char('.'), alpha1))).parse(rest)?;
    Ok((rest, &input[..input.len() - rest.len()]))
}
