//! The arguments of `dt`. They come in any order, and a word's spelling tells an address from a name.

use nom::{
    character::complete::{anychar, one_of, satisfy, u64},
    combinator::peek,
};

use crate::{
    args::Args,
    error::{Error, Result},
    expression::Expression,
    values::text::{FieldPath, Style},
};

const DEFAULT_DEPTH: u64 = 2;
const DEPTH_LIMIT: u64 = 9;
/// Stands for `-a` without a count.
pub const ALL_ITEMS: u64 = u64::MAX;

#[derive(Default)]
pub struct Request {
    pub name: Option<String>,
    pub is_prefix: bool,
    pub address: Option<Expression>,
    /// Each as it was typed, too.
    pub fields: Vec<(String, FieldPath)>,
    pub link: Option<String>,
    pub items: Option<u64>,
    pub style: Style,
    pub size: Option<Expression>,
    pub lists: bool,
    pub lists_only_types: bool,
    pub shows_each: bool,
    pub seeks_derived: bool,
    pub is_physical: bool,
    pub wants_help: bool,
}

/// The switches that bear on the next word alone.
#[derive(Default)]
struct Next {
    is_name: bool,
    is_prefix: bool,
    items: Option<u64>,
}

impl Request {
    pub fn parse(args: &mut Args) -> Result<Self> {
        let (mut request, mut next) = (Request::default(), Next::default());
        while !args.skip_space().is_at_end() {
            if args.take((one_of("-/"), peek(satisfy(|c| c.is_alphabetic() || c == '?')))).is_some() {
                while !args.is_at_end() && !args.rest().starts_with(char::is_whitespace) {
                    request.take_switch(args, &mut next)?;
                }
            } else {
                request.take_word(args, std::mem::take(&mut next))?;
            }
        }
        request.items = request.items.or(next.items);
        Ok(request)
    }

    fn take_switch(&mut self, args: &mut Args, next: &mut Next) -> Result {
        match args.take(anychar).ok_or(Error::SYNTAX)?.to_ascii_lowercase() {
            'a' => next.items = Some(args.take(u64).unwrap_or(ALL_ITEMS)),
            'b' => self.style.is_block = true,
            'c' => self.style.is_compact = true,
            'd' => self.shows_each = true,
            'e' => self.lists = true,
            'h' | '?' => self.wants_help = true,
            'i' => self.style.is_flat = true,
            'l' => self.link = Some(args.skip_space().word().ok_or(Error::SYNTAX)?.into()),
            'n' => next.is_name = true,
            'o' => self.style.hides_offsets = true,
            'p' => self.is_physical = true,
            'r' => self.style.depth = args.take(u64).unwrap_or(DEFAULT_DEPTH).min(DEPTH_LIMIT) as usize,
            's' => {
                let start = args.skip_space().position();
                word(args);
                (self.size, self.lists) = (Some(expression_since(args, start)?), true);
            }
            't' => (self.lists_only_types, self.lists) = (true, true),
            'v' => self.style.is_verbose = true,
            'y' => (next.is_name, next.is_prefix) = (true, true),
            'z' => self.seeks_derived = true,
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    fn take_word(&mut self, args: &mut Args, next: Next) -> Result {
        let start = args.position();
        let is_quoted = args.rest().starts_with("@!\"") && args.eat("@!");
        let text = if is_quoted { args.quoted_text().ok_or(Error::SYNTAX)? } else { word(args) };
        let spaced = text.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
        let spaced = spaced.filter(|it| self.name.is_none() && it.split(' ').all(|part| !is_address(part)));
        if !is_quoted && !next.is_name && spaced.is_none() && is_address(text) {
            if self.address.replace(expression_since(args, start)?).is_some() {
                return Err(Error::Caret("Extra character error"));
            }
            self.items = self.items.or(next.items);
        } else if self.name.is_none() {
            (self.name, self.is_prefix) = (Some(spaced.unwrap_or(text).into()), next.is_prefix);
            self.items = self.items.or(next.items);
        } else {
            self.fields
                .push((text.into(), FieldPath { items: next.items, ..FieldPath::new(text, next.is_prefix) }));
        }
        Ok(())
    }
}

/// Up to a space that is outside all brackets and quotes.
fn word<'a>(args: &mut Args<'a>) -> &'a str {
    let (mut parentheses, mut angles, mut is_quoted) = (0, 0, false);
    args.take_text(|c| {
        match c {
            '"' => is_quoted = !is_quoted,
            '(' | ')' => parentheses += if c == '(' { 1 } else { -1 },
            '<' | '>' if parentheses == 0 => angles = if c == '<' { angles + 1 } else { (angles - 1).max(0) },
            _ => {}
        }
        !is_quoted && (c == ';' || c.is_whitespace() && parentheses <= 0 && angles == 0)
    })
}

fn is_address(word: &str) -> bool {
    let outside_template = word.split('<').next().unwrap_or(word).replace("->", ".");
    word.chars().all(|c| c.is_ascii_hexdigit() || c == '`')
        || word.starts_with(|c: char| c.is_ascii_digit() || c == '$') && !word.contains('!')
        || outside_template.contains(['@', '(', '+', '-', '/', '&'])
}

/// The padding keeps the place that an error points at.
fn expression_since(args: &Args, start: usize) -> Result<Expression> {
    Args::apart(&(" ".repeat(start) + args.since(start)), args.syntax, Expression::parse)
        .map_err(|_| Error::SYNTAX)
}
