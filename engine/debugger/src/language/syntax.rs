//! What a row's `syntax` says of its arguments. Capitalised words there are placeholders; the rest are literal.

use crate::Command;

/// The placeholders that no expression, module or symbol can stand for.
const TEXT: &[&str] = &["Text", "Path", "File", "Dll", "Cache", "Topic", "Commands", "Command", "Thread"];

pub fn mentions(command: &Command, placeholder: &str) -> bool {
    placeholders(command).any(|word| word == placeholder)
}

pub fn takes_names(command: &Command) -> bool {
    !takes_alias(command) && placeholders(command).any(|word| !TEXT.contains(&word))
}

pub fn takes_alias(command: &Command) -> bool {
    command.names == ["ad"]
}

/// Whether it takes a symbol's name as it is, where an expression would need it quoted.
pub fn takes_pattern(command: &Command) -> bool {
    command.syntax.contains("!Pattern") || command.names == ["bm"]
}

/// Each switch and keyword, with the part of the help that speaks of it, or else with its argument.
pub fn switches(command: &'static Command) -> impl Iterator<Item = (&'static str, &'static str)> {
    arguments(command).split(['[', ']', '{', '}', '|']).flat_map(move |phrase| {
        let literals = phrase.split(' ').filter(|word| is_literal(word) && !command.names.contains(word));
        literals.map(move |switch| {
            let names_it = |clause: &&str| clause.split([' ', '(', ')', '.']).any(|word| word == switch);
            // A keyword of one letter would be found in any sentence.
            let clause = command.help.rsplit([';', ',', ':']).find(names_it).filter(|_| switch.len() > 1);
            let detail = clause.unwrap_or(phrase).trim().trim_start_matches("and ").trim_end_matches('.');
            (switch, detail.strip_prefix(switch).unwrap_or(detail).trim_start())
        })
    })
}

/// What follows the name. Letters that touch it, as in `lm[v][o]`, are not words of their own.
fn arguments(command: &Command) -> &'static str {
    let mut depth = 0;
    let ends_name = |c| {
        depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
        c == ' ' && depth == 0
    };
    command.syntax.trim_start_matches("[~Thread] ").split_once(ends_name).unwrap_or_default().1
}

fn is_literal(word: &str) -> bool {
    match word.strip_prefix(['/', '-']) {
        Some(name) => name.starts_with(|c: char| c.is_alphanumeric() || c == '?'),
        None => word.starts_with(char::is_alphabetic) && !is_placeholder(word),
    }
}

fn is_placeholder(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase)
}

fn placeholders(command: &Command) -> impl Iterator<Item = &'static str> {
    command.syntax.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| is_placeholder(word))
}
