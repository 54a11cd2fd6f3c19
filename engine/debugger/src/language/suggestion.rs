//! The command that a mistyped word was meant to be.

use crate::commands::commands;

/// What gdb, lldb and shells call things.
const HABITS: &[(&[&str], &str)] = &[
    (&["bt", "backtrace", "where", "stack", "callstack"], "k"),
    (&["help", "man", "apropos"], ".help"),
    (&["exit", "quit", "bye"], "q"),
    (&["clear"], ".cls"),
    (&["threads"], "~"),
    (&["modules"], "lm"),
    (&["disas", "disasm", "disassemble"], "u"),
    (&["print", "eval"], "?"),
    (&["continue", "go"], "g"),
    (&["next"], "p"),
    (&["step"], "t"),
    (&["finish"], "gu"),
    (&["down"], ".f-"),
    (&["source"], "$$><"),
];

/// No command's name is longer.
const LONGEST_WORD: usize = 32;

/// The nearest command to a word that names none, if any is near.
pub fn suggest(word: &str) -> Option<&'static str> {
    let word = Some(word).filter(|word| word.len() <= LONGEST_WORD)?.to_ascii_lowercase();
    let typed = bare(&word);
    let mut names = commands().flat_map(|command| command.names).copied().filter(|&name| name != word);
    if let Some(&(_, meant)) = HABITS.iter().find(|(habits, _)| habits.contains(&typed)) {
        return names.find(|&name| name == meant);
    }
    // Nearly any two letters are one slip from some command.
    let slips_allowed = match typed.len() {
        0 => return None,
        1 | 2 => 0,
        3..=5 => 1,
        _ => 2,
    };
    let rank = |name: &str| {
        let shared = name.bytes().zip(word.bytes()).take_while(|(a, b)| a == b).count();
        (strsim::osa_distance(typed, bare(name)), usize::MAX - shared, name.len().abs_diff(word.len()))
    };
    names.min_by_key(|name| rank(name)).filter(|name| rank(name).0 <= slips_allowed)
}

/// A missing or wrong `!` or `.` is the commonest slip, and is not counted.
/// Without the mark of a meta-command or an extension.
pub fn bare(name: &str) -> &str {
    name.trim_start_matches(['!', '.'])
}
