//! Checks a command's arguments against the syntax in its row.
//!
//! `[a | b]` is optional and `{a | b}` is not; `...` before the closing bracket repeats the group. A word with a
//! capital first letter is an operand, and any other stands for itself. The first word of a choice decides
//! whether it is taken, so nothing is ever read twice.

use std::iter::Peekable;

use super::switches;
use crate::{
    args::Args,
    error::{Error, Result},
    expression::Expression,
    script::Block,
};

/// The most addresses that one `g` can stop at. Nothing else repeats an operand.
const REPEATED_OPERAND_LIMIT: usize = 10;

enum Item {
    Literal(&'static str),
    Operand(Operand),
    Group { choices: Vec<Vec<Item>>, is_optional: bool, repeats: bool },
}

#[derive(Clone, Copy)]
enum Operand {
    Expression,
    /// An expression that another switch may follow.
    SwitchValue,
    Word,
    Commands,
    RestOfLine,
    Call,
}

/// Reads the arguments that follow a command's name.
pub fn check(syntax: &'static str, args: &mut Args) -> Result {
    let choices = choices(&mut tokens(syntax.trim_start_matches("[~Thread] ")).peekable());
    take_all(&choices[0][1..], args)?;
    switches::expect_end(args)
}

fn tokens(syntax: &'static str) -> impl Iterator<Item = &'static str> {
    const BRACKETS: [char; 4] = ['[', ']', '{', '}'];
    let pieces = syntax.split_whitespace().flat_map(|word| word.split_inclusive(BRACKETS));
    let apart = |piece: &'static str| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(BRACKETS).len()));
    pieces.flat_map(apart).filter(|token| !token.is_empty())
}

/// Up to the end of a group, or its `...`.
fn choices(tokens: &mut Peekable<impl Iterator<Item = &'static str>>) -> Vec<Vec<Item>> {
    let (mut all, mut items) = (Vec::new(), Vec::new());
    while let Some(token) = tokens.next_if(|token| !matches!(*token, "]" | "}" | "...")) {
        let follows_switch = matches!(items.last(), Some(Item::Literal(last)) if is_switch(last));
        items.push(match token {
            "|" => {
                all.push(std::mem::take(&mut items));
                continue;
            }
            "[" | "{" => {
                let (choices, repeats) = (choices(tokens), tokens.next_if_eq(&"...").is_some());
                tokens.next();
                Item::Group { choices, is_optional: token == "[", repeats }
            }
            "\"Commands\"" => Item::Operand(Operand::Commands),
            "CommandLine" => Item::Operand(Operand::RestOfLine),
            "Function(Arguments)" => Item::Operand(Operand::Call),
            "Module" | "Prototype" | "Transport" => Item::Operand(Operand::Word),
            _ if !token.starts_with(char::is_uppercase) => Item::Literal(token),
            _ if follows_switch => Item::Operand(Operand::SwitchValue),
            _ => Item::Operand(Operand::Expression),
        });
    }
    all.push(items);
    all
}

fn is_switch(text: &str) -> bool {
    text.strip_prefix(['-', '/']).is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn take_all(items: &[Item], args: &mut Args) -> Result {
    items.iter().try_for_each(|item| item.take(args))
}

impl Item {
    /// Whether some of it is at the start of `rest`.
    fn is_next(&self, rest: &str) -> bool {
        match self {
            Item::Literal(text) => {
                // A switch may start with either sign, and its number may touch it.
                let sign = usize::from(is_switch(text) && is_switch(rest));
                let continues =
                    |c: char| c.is_alphabetic() || sign == 0 && (c.is_numeric() || "_!".contains(c));
                rest.get(sign..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(&text[sign..]))
                    && (*text == "=" || !rest[text.len()..].starts_with(continues))
            }
            Item::Operand(Operand::Commands) => Args::new(rest).is_at_quote(),
            Item::Operand(operand) => {
                let may_be_quoted = matches!(operand, Operand::Word | Operand::RestOfLine);
                let starts_operand =
                    |c| !"=;".contains(c) && (may_be_quoted || !Args::new(rest).is_at_quote());
                // A program's path may start as a switch does.
                let is_path = matches!(operand, Operand::RestOfLine) && rest.starts_with('/');
                rest.starts_with(starts_operand) && (!is_switch(rest) || is_path)
            }
            Item::Group { choices, .. } => choices.iter().any(|choice| starts(choice, rest)),
        }
    }

    fn take(&self, args: &mut Args) -> Result {
        match self {
            _ if !self.is_next(args.skip_space().rest()) => match self {
                Item::Group { is_optional: true, .. } => {}
                _ => return Err(switches::unexpected(args)),
            },
            Item::Literal(text) => args.advance(text.len()),
            Item::Operand(operand) => operand.take(args)?,
            Item::Group { choices, repeats, .. } => {
                let limit = match choices[0][0] {
                    _ if !repeats => 1,
                    Item::Operand(_) => REPEATED_OPERAND_LIMIT,
                    _ => usize::MAX,
                };
                for _ in 0..limit {
                    let rest = args.skip_space().rest();
                    let Some(choice) = choices.iter().find(|choice| starts(choice, rest)) else { break };
                    take_all(choice, args)?;
                }
            }
        }
        Ok(())
    }
}

fn starts(items: &[Item], rest: &str) -> bool {
    let first_required = items.iter().position(|item| !matches!(item, Item::Group { is_optional: true, .. }));
    items.iter().take(first_required.map_or(items.len(), |index| index + 1)).any(|item| item.is_next(rest))
}

impl Operand {
    fn take(self, args: &mut Args) -> Result {
        match self {
            Operand::Expression => drop(Expression::parse(args)?),
            Operand::SwitchValue => drop(switches::value(args)?),
            Operand::Word => drop(args.word()),
            Operand::Commands => drop(Block::quoted(args)?),
            Operand::RestOfLine => args.advance(args.rest().len()),
            Operand::Call => take_call(args)?,
        }
        Ok(())
    }
}

/// The arguments are C++, whose grammar depends on the target's types, so only their outline is checked. A
/// string cannot be one, since the target has no copy of it.
fn take_call(args: &mut Args) -> Result {
    Expression::parse(args)?;
    args.expect("(").map_err(|_| switches::unexpected(args))?;
    let (mut depth, mut previous) = (1, '(');
    while depth > 0 {
        let next = args.skip_space().take(nom::character::complete::anychar).ok_or(Error::SYNTAX)?;
        match (previous, next) {
            (_, '"' | ';') | ('(' | ',', ',') | (',', ')') => return Err(Error::SYNTAX),
            (_, '(') => depth += 1,
            (_, ')') => depth -= 1,
            _ => {}
        }
        previous = next;
    }
    Ok(())
}
