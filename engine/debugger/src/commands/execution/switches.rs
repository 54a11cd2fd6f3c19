//! Switches that stand among expressions, whose `-` and `/` are operators too.

use nom::{
    character::complete::{anychar, one_of},
    sequence::preceded,
};

use crate::{
    args::Args,
    error::{Error, Result},
    expression::Expression,
};

/// The one character of a switch, in the case that was typed.
pub fn letter(args: &mut Args) -> Option<char> {
    args.skip_space().take(preceded(one_of("/-"), anychar))
}

/// A switch's expression. It ends at a space after its first operand, so `-l 2 -nc` subtracts nothing.
pub fn value(args: &mut Args) -> Result<Expression> {
    let mut ahead = Args::new(args.rest());
    let is_one_operand =
        Expression::parse_operand(&mut ahead).is_ok() && ahead.rest().starts_with(char::is_whitespace);
    if is_one_operand { Expression::parse_operand(args) } else { Expression::parse(args) }
}

/// A syntax error with the caret under whatever comes next.
pub fn unexpected(args: &mut Args) -> Error {
    // At the end, a switch that came last is not what is wrong, and must not get the caret.
    args.skip_space().take(anychar).map_or(Error::CaretPhrase("Syntax error in"), |_| Error::SYNTAX)
}

/// Refuses extra arguments before the command has done anything.
pub fn expect_end(args: &mut Args) -> Result {
    if args.is_at_end() { Ok(()) } else { Err(unexpected(args)) }
}
