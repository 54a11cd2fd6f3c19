//! What a row's `syntax` says of its arguments. Capitalised words there are placeholders; the rest are literal.

use crate::Command;

/// The placeholders that no expression, module or symbol can stand for.
const TEXT: &[&str] = &["Text", "Path", "File", "Cache", "Topic", "Alias", "Commands", "Command", "Thread"];

pub fn mentions(command: &Command, placeholder: &str) -> bool {
    placeholders(command).any(|word| word == placeholder)
}

pub fn takes_names(command: &Command) -> bool {
    placeholders(command).any(|word| !TEXT.contains(&word))
}

/// Whether it takes a symbol's name as it is, where an expression would need it quoted.
pub fn takes_pattern(command: &Command) -> bool {
    command.syntax.contains("Module!") || mentions(command, "Pattern")
}

/// Each switch and keyword, with the part of the help that speaks of it, or else with its argument.
pub fn switches(command: &'static Command) -> impl Iterator<Item = (&'static str, &'static str)> {
    // Letters that touch the name, as in `lm[v][o]`, are not words of their own.
    let arguments = command.syntax.trim_start_matches("[~Thread] ").split_once(' ').unwrap_or_default().1;
    arguments.split(['[', ']', '{', '}', '|']).flat_map(move |phrase| {
        let is_literal = |word: &&str| {
            let name = word.strip_prefix(['/', '-']);
            name.is_some_and(|it| it.starts_with(|c: char| c.is_alphanumeric() || c == '?'))
                || !word.is_empty()
                    && word.chars().all(|c| c.is_ascii_lowercase())
                    && !command.names.contains(word)
        };
        words(phrase).filter(is_literal).map(move |switch| {
            // A keyword of one letter would be found in any sentence.
            let clauses = command.help.split([';', ',', ':']).filter(|_| switch.len() > 1);
            let clause = clauses.rev().find(|clause| words(clause).any(|word| word == switch));
            let detail = clause.unwrap_or(phrase).trim().trim_start_matches("and ").trim_end_matches('.');
            (switch, detail.strip_prefix(switch).unwrap_or(detail).trim_start())
        })
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '(', ')', ',', '.', '"', '=', ':'])
}

fn placeholders(command: &Command) -> impl Iterator<Item = &'static str> {
    let words = command.syntax.split(|c: char| !c.is_ascii_alphabetic());
    words.filter(|word| word.len() > 1 && word.starts_with(char::is_uppercase))
}
