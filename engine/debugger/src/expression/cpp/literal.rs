//! C++'s numbers and characters.

use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag_no_case, take_while1},
    character::complete::{char, digit1, one_of},
    combinator::{opt, recognize, value},
    multi::many0,
    sequence::preceded,
};

use crate::{
    args::{Args, Parsed},
    values::{Number, Primitive},
};

pub fn take(args: &mut Args, is_model: bool) -> Option<(Primitive, Number)> {
    args.take(float.or(|input| integer(input, is_model))).or_else(|| character(args))
}

fn float(input: &str) -> Parsed<'_, (Primitive, Number)> {
    let exponent = || recognize((one_of("eE"), opt(one_of("+-")), digit1));
    let fraction = alt((recognize((digit1, char('.'), opt(digit1))), recognize((char('.'), digit1))));
    let digits = recognize((fraction, opt(exponent()))).or(recognize((digit1, exponent())));
    let ty = opt(one_of("fF")).map(|suffix| suffix.map_or(Primitive::DOUBLE, |_| Primitive::FLOAT));
    (digits.map_res(str::parse), ty).map(|(value, ty)| (ty, Number::Float(value))).parse(input)
}

fn integer(input: &str, is_model: bool) -> Parsed<'_, (Primitive, Number)> {
    let hexadecimal = preceded(tag_no_case("0x"), take_while1(|c: char| c.is_ascii_hexdigit() || c == '`'));
    let decimal_or_octal = digit1.map(|it: &str| (it, if it.starts_with('0') { 8 } else { 10 }));
    let (rest, (digits, radix)) = hexadecimal.map(|it| (it, 16)).or(decimal_or_octal).parse(input)?;
    let wide = value('w', tag_no_case("i64").or(tag_no_case("ll")));
    let (rest, suffixes) = many0(alt((wide, value('u', one_of("uU")), one_of("lL")))).parse(rest)?;

    // Like WinDbg, take any decimal digit in an octal number, and drop what overflows.
    let digits = digits.chars().filter_map(|c| c.to_digit(16));
    let number = digits.fold(0u64, |value, digit| value.wrapping_mul(radix).wrapping_add(digit.into()));
    let fits = |&(bits, is_signed): &(u32, bool)| {
        let is_allowed = if is_signed {
            !suffixes.contains(&'u')
        } else {
            radix != 10 && !is_model || suffixes.contains(&'u')
        };
        is_allowed
            && (bits == 64 || !suffixes.contains(&'w'))
            && number.leading_zeros() >= 64 - bits + u32::from(is_signed)
    };
    let (bits, is_signed) =
        [(32, true), (32, false), (64, true)].into_iter().find(fits).unwrap_or((64, false));
    Ok((rest, (Primitive::integer((bits / 8).into(), is_signed), number.into())))
}

fn character(args: &mut Args) -> Option<(Primitive, Number)> {
    let is_wide = args.take((opt(char('L')), char('\'')))?.0.is_some();
    let text = args.escaped_until('\'')?;
    let shift = if is_wide { 16 } else { 8 };
    let value = text.chars().fold(0, |value, c| value << shift | u64::from(c));
    let size = (text.chars().count() as u64).next_power_of_two();
    Some((if is_wide { Primitive::WCHAR } else { Primitive::integer(size, true) }, value.into()))
}
