//! Takes a line of assembly apart.

use iced_x86::Register;

use super::{AssembleError, Operand, Result, Site};

/// Words that may stand before a parenthesis without being a symbol's name.
const OPERATORS: &[&str] = &["by", "wo", "dwo", "qwo", "poi", "hi", "low", "not", "ptr", "offset"];

pub(super) struct Statement {
    pub prefixes: Prefixes,
    /// In lower case.
    pub name: String,
    pub operands: Vec<Operand>,
}

#[derive(Default)]
pub(super) struct Prefixes {
    pub lock: bool,
    pub repe: bool,
    pub repne: bool,
    /// The segment prefix that serves as a branch's hint.
    pub hint: Register,
}

impl Statement {
    pub fn parse(text: &str, site: Site) -> Result<Self> {
        let mut prefixes = Prefixes::default();
        let mut rest = text;
        let name = loop {
            let word;
            (word, rest) = first_word(rest);
            match &*word {
                "" => return Err(AssembleError::NoInstruction),
                "lock" => prefixes.lock = true,
                "rep" | "repe" | "repz" | "xrelease" => prefixes.repe = true,
                "repne" | "repnz" | "xacquire" | "bnd" => prefixes.repne = true,
                "ht" | "notrack" => prefixes.hint = Register::DS,
                "hnt" => prefixes.hint = Register::CS,
                _ => break word,
            }
        };
        let rest = without_labels(rest);
        let operands = match split_before(&rest, &[';'])[0].trim() {
            "" => Vec::new(),
            operands => split_before(operands, &[',']),
        };
        let operands = operands.iter().map(|it| Operand::parse(it.trim_start_matches(',').trim(), site));
        Ok(Statement { prefixes, name, operands: operands.collect::<Result<_>>()? })
    }
}

/// The first word, in lower case, and what follows it.
pub(super) fn first_word(text: &str) -> (String, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
    (word.to_lowercase(), rest.trim_start())
}

pub(super) fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_!$@".contains(c)
}

/// Cuts before each separator that is outside parentheses and quotes.
pub(super) fn split_before<'a>(text: &'a str, separators: &[char]) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, c) in text.char_indices() {
        match c {
            _ if quote.is_some() => quote = quote.filter(|&quote| quote != c),
            '"' | '\'' => quote = Some(c),
            '(' => depth += 1,
            ')' => depth -= 1,
            _ if depth == 0 && separators.contains(&c) => {
                parts.push(&text[start..at]);
                start = at;
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Puts the address in place of each `module!name+0x10 (address)`. The name may be ambiguous, and may hold any
/// punctuation.
fn without_labels(text: &str) -> String {
    let mut result = String::new();
    let mut done = 0;
    for (open, _) in text.match_indices(" (") {
        let Some((address, _)) = text[open + 2..].split_once(')').filter(|(it, _)| is_address(it)) else {
            continue;
        };
        let before = &text[done..open];
        let mut marks = before.rmatch_indices('!').map(|(at, _)| at);
        let mark = marks.find(|&at| !before[..at].ends_with("operator"));
        let start = before[..mark.unwrap_or(before.len())].rfind([' ', ',', '[']).map_or(0, |at| at + 1);
        let label = before[start..].to_lowercase();
        let is_module = label.ends_with(is_in_name) && !OPERATORS.contains(&&*label);
        if is_module || label.ends_with('>') && label.starts_with('<') || mark.is_some() {
            result += &format!("{}0x{address}", &before[..start]);
            done = open + " ()".len() + address.len();
        }
    }
    result + &text[done..]
}

fn is_address(text: &str) -> bool {
    text.split('`').all(|half| half.len() == 8 && half.chars().all(|c| c.is_ascii_hexdigit()))
}
