//! Reads a command's arguments by the syntax in its row.
//!
//! `[a | b]` is optional and `{a | b}` is not; `...` before the closing bracket repeats the group. A word with a
//! capital first letter is an operand, and any other stands for itself. The first word of a choice decides
//! whether it is taken, so nothing is ever read twice.

use std::iter::Peekable;

use super::switches;
use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    expression::Expression,
    script::Block,
};

/// The most addresses that one `g` can stop at. Nothing else repeats an operand.
const REPEATED_OPERAND_LIMIT: usize = 10;

enum Item {
    Literal(&'static str),
    /// With the word that stands for it.
    Operand(Operand, &'static str),
    Group {
        choices: Vec<Vec<Item>>,
        is_optional: bool,
        repeats: bool,
    },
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

/// What was typed for each word of the syntax, in order.
#[derive(Default)]
pub struct Operands(Vec<(&'static str, Given)>);

pub struct Given {
    pub text: String,
    pub expression: Option<Expression>,
}

impl Operands {
    /// Whether a literal was given, in any letter case.
    pub fn has(&self, word: &str) -> bool {
        self.all(word).next().is_some()
    }

    pub fn all(&self, word: &str) -> impl Iterator<Item = &Given> {
        self.0.iter().filter(move |it| it.0 == word).map(|it| &it.1)
    }

    pub fn text(&self, word: &str) -> Option<&str> {
        self.all(word).last().map(|it| &*it.text)
    }

    pub fn number(&self, session: &Session, word: &str) -> Result<Option<u64>> {
        self.all(word).last().map_or(Ok(None), |it| session.evaluate_if_given(&it.expression))
    }

    pub fn address(&self, session: &Session, word: &str) -> Result<Option<u64>> {
        Ok(self.number(session, word)?.map(|it| session.arch().truncate(it)))
    }

    /// The operand after each use of a switch.
    pub fn after(&self, switch: &str) -> Vec<String> {
        self.0.windows(2).filter(|pair| pair[0].0 == switch).map(|pair| pair[1].1.text.clone()).collect()
    }

    pub fn commands(&self) -> Option<Block> {
        self.text("\"Commands\"").map(|it| Block(it.to_owned()))
    }
}

/// Reads the arguments that follow a command's name.
pub fn read(syntax: &'static str, args: &mut Args) -> Result<Operands> {
    let choices = choices(&mut tokens(syntax.trim_start_matches("[~Thread] ")).peekable());
    let mut operands = Operands::default();
    take_all(&choices[0][1..], args, &mut operands)?;
    switches::expect_end(args).map(|()| operands)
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
            "\"Commands\"" => Item::Operand(Operand::Commands, token),
            "CommandLine" => Item::Operand(Operand::RestOfLine, token),
            "Function(Arguments)" => Item::Operand(Operand::Call, token),
            "Module" | "Prototype" | "Transport" => Item::Operand(Operand::Word, token),
            _ if !token.starts_with(char::is_uppercase) => Item::Literal(token),
            _ if follows_switch => Item::Operand(Operand::SwitchValue, token),
            _ => Item::Operand(Operand::Expression, token),
        });
    }
    all.push(items);
    all
}

fn is_switch(text: &str) -> bool {
    text.strip_prefix(['-', '/']).is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn take_all(items: &[Item], args: &mut Args, operands: &mut Operands) -> Result {
    items.iter().try_for_each(|item| item.take(args, operands))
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
            Item::Operand(Operand::Commands, _) => Args::new(rest).is_at_quote(),
            Item::Operand(operand, _) => {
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

    fn take(&self, args: &mut Args, operands: &mut Operands) -> Result {
        match self {
            _ if !self.is_next(args.skip_space().rest()) => match self {
                Item::Group { is_optional: true, .. } => {}
                _ => return Err(switches::unexpected(args)),
            },
            Item::Literal(word) => {
                operands.0.push((word, Given { text: args.take_length(word.len()).into(), expression: None }))
            }
            Item::Operand(operand, word) => operands.0.push((word, operand.take(args)?)),
            Item::Group { choices, repeats, .. } => {
                let limit = match choices[0][0] {
                    _ if !repeats => 1,
                    Item::Operand(..) => REPEATED_OPERAND_LIMIT,
                    _ => usize::MAX,
                };
                for _ in 0..limit {
                    let rest = args.skip_space().rest();
                    let Some(choice) = choices.iter().find(|choice| starts(choice, rest)) else { break };
                    take_all(choice, args, operands)?;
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
    fn take(self, args: &mut Args) -> Result<Given> {
        let start = args.position();
        let (text, expression) = match self {
            Operand::Expression => (None, Some(Expression::parse(args)?)),
            Operand::SwitchValue => (None, Some(switches::value(args)?)),
            Operand::Word => (args.word().map(String::from), None),
            Operand::Commands => (Block::quoted(args)?.map(|it| it.0), None),
            Operand::RestOfLine => (Some(args.rest_of_line().into()), None),
            Operand::Call => (None, Some(take_call(args)?)),
        };
        Ok(Given { text: text.unwrap_or_else(|| args.since(start).trim().into()), expression })
    }
}

/// The arguments are C++, whose grammar depends on the target's types, so only their outline is checked. A
/// string cannot be one, since the target has no copy of it.
fn take_call(args: &mut Args) -> Result<Expression> {
    let function = Expression::parse(args)?;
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
    Ok(function)
}
