//! `.printf`.

use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag, take_till1, take_while},
    character::complete::{alpha0, anychar, char, digit0},
    combinator::{opt, value},
    sequence::preceded,
};
use wdbg_cpu::{away_if_halfway, format_float};

use super::markup;
use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    script::inert,
    strings::Encoding,
    values::Number,
};

/// Of a width, a precision, and a string that ends with a NUL.
const LENGTH_LIMIT: u64 = 0x1_0000;
const FLOAT_DIGIT_LIMIT: usize = 512;
const LEVELS: [&str; 9] = ["od", "oD", "oe", "on", "op", "oP", "os", "ov", "ow"];

enum Piece {
    Text(String),
    Field(Field),
}

struct Field {
    flags: String,
    width: Option<Amount>,
    precision: Option<Amount>,
    /// `l`, `h`, `I64` and the like.
    size: String,
    conversion: Conversion,
    value: Expression,
}

enum Amount {
    Fixed(u64),
    Given(Expression),
}

#[derive(Clone, Copy)]
enum Conversion {
    Letter(char),
    Terminated(Encoding),
    Counted(Encoding),
}

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let mut is_markup = false;
    while args.eat("/") {
        match args.take(alpha0) {
            Some("D") => is_markup = true,
            Some(level) if LEVELS.contains(&level) => {}
            _ => return Err(Error::SYNTAX),
        }
    }
    let format = args.escaped_text()?.ok_or(Error::Caret("Quotes required"))?;
    let mut format = Args::new(format.split('\0').next().unwrap_or_default());
    let mut pieces = Vec::new();
    while !format.rest().is_empty() {
        pieces.push(match format.take(take_till1(|c| c == '%').or(value("%", tag("%%")))) {
            Some(text) => Piece::Text(text.into()),
            None => Piece::Field(Field::parse(&mut format, args)?),
        });
    }
    run(move |session, out| {
        let texts = pieces.iter().map(|piece| match piece {
            Piece::Text(text) if is_markup => Ok(text.clone()),
            Piece::Text(text) => Ok(inert::restore(text)),
            Piece::Field(field) if is_markup => field.format(session).map(|text| markup::escape(&text)),
            Piece::Field(field) => field.format(session),
        });
        let text = texts.collect::<Result<String>>()?;
        if is_markup { markup::show(out, &text) } else { out.lines(&text) }
    })
}

fn argument(args: &mut Args) -> Result<Expression> {
    args.expect(",").map_err(|_| Error::Caret("Comma expected"))?;
    Expression::parse(args)
}

impl Amount {
    fn parse(format: &mut Args, args: &mut Args) -> Result<Option<Self>> {
        match format.take(tag("*").or(digit0)).unwrap_or_default() {
            "" => Ok(None),
            "*" => argument(args).map(|it| Some(Amount::Given(it))),
            digits => Ok(Some(Amount::Fixed(digits.parse().unwrap_or(u64::MAX)))),
        }
    }

    fn evaluate(&self, session: &Session) -> Result<usize> {
        let amount = match self {
            Amount::Fixed(amount) => *amount,
            Amount::Given(amount) => session.evaluate(amount)?,
        };
        if amount < LENGTH_LIMIT { Ok(amount as usize) } else { Err(Error::RANGE) }
    }
}

impl Field {
    /// Reads a `%...` from the format, and its values from the command.
    fn parse(format: &mut Args, args: &mut Args) -> Result<Self> {
        let flags =
            format.take(preceded(char('%'), take_while(|c| "-+ #0".contains(c)))).unwrap_or_default().into();
        let width = Amount::parse(format, args)?;
        let precision = format.take(char('.')).map(|_| Amount::parse(format, args)).transpose()?;
        let precision = precision.map(|it| it.unwrap_or(Amount::Fixed(0)));
        let sizes = alt((
            tag("I64"),
            tag("I32"),
            tag("I"),
            tag("ll"),
            tag("l"),
            tag("hh"),
            tag("h"),
            tag("w"),
            tag("z"),
            tag("L"),
        ));
        let size = format.take(opt(sizes)).flatten().unwrap_or_default().into();
        let encoding = || char('a').or(char('u')).map(Encoding::of_letter);
        let string =
            preceded(tag("ms"), encoding())
                .map(Conversion::Counted)
                .or(preceded(char('m'), encoding()).map(Conversion::Terminated));
        let conversion = match format.take(string.or(anychar.map(Conversion::Letter))) {
            Some(Conversion::Letter('s' | 'S' | 'Z' | 'n')) => {
                return Err(Error::Caret("Unsupported format type"));
            }
            Some(Conversion::Letter(letter)) if !"diuoxXcCpNyfeEgG".contains(letter) => None,
            conversion => conversion,
        };
        let conversion = conversion.ok_or(Error::CaretPhrase("Unknown format control character"))?;
        Ok(Field { flags, width, precision, size, conversion, value: argument(args)? })
    }

    fn format(&self, session: &Session) -> Result<String> {
        let amount = |it: &Option<Amount>| it.as_ref().map(|it| it.evaluate(session)).transpose();
        let (width, precision) = (amount(&self.width)?.unwrap_or(0), amount(&self.precision)?);
        let (arch, (_, number)) = (session.arch(), session.evaluate_typed(&self.value)?);
        let number = number.ok_or(Error::Caret("Type conflict error"))?;
        let (value, memory) = (number.integer() as u64, session.memory()?);
        let address = arch.truncate(value);
        let string = |text: Option<String>| {
            let text = text.unwrap_or_else(|| format!("<memory access error at {}>", arch.format(address)));
            text.chars().take(precision.unwrap_or(usize::MAX)).collect()
        };
        let (prefix, body) = match self.conversion {
            Conversion::Terminated(encoding) => {
                ("", string(encoding.terminated(memory, address, LENGTH_LIMIT)))
            }
            Conversion::Counted(encoding) => ("", string(encoding.counted(arch, memory, address))),
            Conversion::Letter('y') => ("", self.symbol(session, address)),
            Conversion::Letter('c' | 'C') => ("", Encoding::Utf16.decode(&(value as u16).to_le_bytes())),
            Conversion::Letter('p') if width == 0 && self.flags.is_empty() => ("", arch.format_plain(value)),
            Conversion::Letter('p') => self.integer(address, 'x', 64, precision),
            Conversion::Letter('N') => ("", format!("{value:016X}")),
            Conversion::Letter(letter @ ('f' | 'e' | 'E' | 'g' | 'G')) => {
                self.float(number, letter, precision.unwrap_or(6).min(FLOAT_DIGIT_LIMIT))
            }
            Conversion::Letter(letter) => self.integer(value, letter, self.bits(), precision),
        };
        let padding = width.saturating_sub(prefix.len() + body.chars().count());
        Ok(if self.flags.contains('-') {
            format!("{prefix}{body}{}", " ".repeat(padding))
        } else if self.flags.contains('0') {
            format!("{prefix}{}{body}", "0".repeat(padding))
        } else {
            format!("{}{prefix}{body}", " ".repeat(padding))
        })
    }

    fn bits(&self) -> u32 {
        match self.size.as_str() {
            "I64" | "I" | "ll" | "z" => 64,
            "h" | "hh" => 16,
            _ => 32,
        }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else {
            ["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or_default()
        }
    }

    fn integer(
        &self,
        value: u64,
        letter: char,
        bits: u32,
        precision: Option<usize>,
    ) -> (&'static str, String) {
        let unused = 64 - bits;
        let (signed, value) = ((value as i64) << unused >> unused, value << unused >> unused);
        let marked = |mark| if self.flags.contains('#') && value != 0 { mark } else { "" };
        let (prefix, digits) = match letter {
            'x' => (marked("0x"), format!("{value:x}")),
            'X' => (marked("0X"), format!("{value:X}")),
            'o' => (marked("0"), format!("{value:o}")),
            'u' => ("", value.to_string()),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        (prefix, format!("{:0>1$}", digits.trim_start_matches('0'), precision.unwrap_or(1)))
    }

    /// An integer holds a number's bits: a float's if it is of 32 bits and `l` is not given, or else a double's.
    fn float(&self, number: Number, letter: char, precision: usize) -> (&'static str, String) {
        let value = match number {
            Number::Float(value) => value,
            Number::Integer(bits) if bits >> 32 == 0 && self.size.is_empty() => {
                f32::from_bits(bits as u32).into()
            }
            Number::Integer(bits) => f64::from_bits(bits as u64),
        };
        let text = match letter.to_ascii_lowercase() {
            'f' if value.is_finite() => {
                let value = away_if_halfway(value.abs(), |more| format!("{value:.*}", precision + more));
                format!("{value:.precision$}")
            }
            'e' if value.is_finite() => {
                let mantissa = |more| format!("{value:.*e}", precision + more).split('e').take(1).collect();
                let text = format!("{:.precision$e}", away_if_halfway(value.abs(), mantissa));
                let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
                format!("{mantissa}e{:+04}", exponent.parse::<i32>().unwrap_or(0))
            }
            _ => format_float(value.abs(), precision.max(1)),
        };
        (self.sign(value.is_sign_negative()), if letter.is_uppercase() { text.to_uppercase() } else { text })
    }

    fn symbol(&self, session: &Session, address: u64) -> String {
        let digits = session.arch().format(address);
        let place =
            session.modules.locate_inline(address).or_else(|| session.modules.locate(address).known());
        let name = place.map_or(digits.clone(), |it| format!("{it} ({digits})"));
        match session.modules.line(address).filter(|_| self.size == "l" && session.settings.lines) {
            Some(source) => format!("{name} [{} @ {}]", source.path, source.line),
            None => name,
        }
    }
}
