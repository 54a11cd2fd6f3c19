//! A cursor over a command line. Parsing needs no session, so a line can be checked without being run.

use std::ops::Range;

use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag, take_till, take_till1, take_while1},
    character::complete::{anychar, char},
    sequence::delimited,
};

use crate::error::{Error, Result};

pub struct Args<'a> {
    line: &'a str,
    rest: &'a str,
    /// The line as errors quote it. WinDbg puts some letters in lower case as it reads them.
    pub quoted: String,
    /// The places of the commands within this one, such as a loop's body. They are parsed when they run.
    pub nested: Vec<Range<usize>>,
}

impl<'a> Args<'a> {
    pub fn new(line: &'a str) -> Self {
        Args { line, rest: line, quoted: line.to_owned(), nested: Vec::new() }
    }

    pub fn position(&self) -> usize {
        self.line.len() - self.rest.len()
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    /// What has been parsed since a position.
    pub fn since(&self, position: usize) -> &'a str {
        &self.line[position..self.position()]
    }

    pub fn advance(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
    }

    pub fn skip_space(&mut self) -> &mut Self {
        self.rest = self.rest.trim_start();
        self
    }

    /// Whether the command ends here.
    pub fn is_at_end(&self) -> bool {
        matches!(self.rest.trim_start().chars().next(), None | Some(';'))
    }

    /// Runs a parser at the cursor, and moves past what it took.
    pub fn take<T>(&mut self, mut parser: impl Parser<&'a str, Output = T, Error = ()>) -> Option<T> {
        let (rest, value) = parser.parse(self.rest).ok()?;
        self.rest = rest;
        Some(value)
    }

    /// Moves past `text` if it comes next, after any space.
    pub fn eat(&mut self, text: &str) -> bool {
        self.take((nom::character::complete::space0, tag(text))).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result {
        if self.eat(text) { Ok(()) } else { Err(Error::SYNTAX) }
    }

    /// The letters of a switch such as `/r` or `-v`, in lower case.
    pub fn switch(&mut self) -> Option<String> {
        let letters = take_while1(|c: char| c.is_ascii_alphabetic());
        self.skip_space()
            .take((alt((char('/'), char('-'))), letters))
            .map(|(_, letters)| letters.to_ascii_lowercase())
    }

    /// Text in double quotes, without them.
    pub fn quoted_text(&mut self) -> Option<&'a str> {
        self.skip_space().take(delimited(char('"'), take_till(|c| c == '"'), char('"')))
    }

    /// Text in double quotes, in which `\"`, `\\`, `\n`, `\r`, `\t` and `\b` are as in C.
    pub fn escaped_text(&mut self) -> Result<Option<String>> {
        if !self.eat("\"") {
            return Ok(None);
        }
        let mut text = String::new();
        loop {
            text.push(match self.take(anychar).ok_or(Error::Caret("Malformed string"))? {
                '"' => return Ok(Some(text)),
                '\\' => match self.take(anychar) {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some('b') => '\x08',
                    Some(c @ ('"' | '\\')) => c,
                    _ => return Err(Error::SYNTAX),
                },
                c => c,
            });
        }
    }

    /// Quoted text, or all up to the next space.
    pub fn word(&mut self) -> Option<&'a str> {
        self.quoted_text().or_else(|| self.take(take_till1(|c: char| c.is_whitespace() || c == ';')))
    }

    /// Quoted text, or all up to the end of the command.
    pub fn text(&mut self) -> &'a str {
        self.quoted_text().or_else(|| self.take(take_till(|c| c == ';'))).unwrap_or_default()
    }

    /// Parses something unless the command ends here.
    pub fn optional<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.is_at_end() { Ok(None) } else { parse(self).map(Some) }
    }
}
