//! What the word before a cursor is. The text is unfinished, so this reads its punctuation and little else.

use crate::{Command, Effect, args::Args, commands::commands};

/// Further into a line than this, nothing is offered.
const COLUMN_LIMIT: usize = 4096;

pub struct Place {
    /// Where the word starts.
    pub start: usize,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub enum Role {
    Command,
    /// The command after a `~` or `|` and its selector.
    Selected(char),
    /// Without a command, it is part of a selector or a loop's condition, or follows an alias.
    Argument(Option<&'static Command>),
    /// Within `${`.
    Alias,
    /// A comment or a string.
    Text,
}

/// What came of reading one command.
enum Step {
    /// Another starts at this offset.
    Next(usize),
    /// The cursor is in this one.
    Found(usize, Role),
}

impl Place {
    pub fn of(text: &str, cursor: usize) -> Self {
        let text = &text[..cursor];
        let mut at = text.rfind(['\r', '\n']).map_or(0, |end| end + 1);
        if cursor - at > COLUMN_LIMIT {
            return Place { start: cursor, role: Role::Text };
        }
        let word = text.trim_end_matches(|c: char| c.is_alphanumeric() || "_$".contains(c));
        if word.ends_with("${") || word.ends_with("${/v:") {
            return Place { start: word.len(), role: Role::Alias };
        }
        loop {
            let rest =
                text[at..].trim_start_matches(|c: char| c.is_whitespace() || ";{}\u{feff}".contains(c));
            at = cursor - rest.len();
            match read_command(rest) {
                Step::Next(offset) => at += offset,
                Step::Found(offset, role) => return Place { start: at + offset, role },
            }
        }
    }
}

/// The command that a place's word begins, and the length of its name there.
pub fn command_at(rest: &str, role: Role) -> Option<(&'static Command, usize)> {
    let named = Command::take(&mut Args::new(rest)).map(|(command, name)| (command, name.len()));
    let Role::Selected(selector) = role else { return named };
    let own = || {
        let name = format!("{selector}{}", rest.chars().next()?.to_ascii_lowercase());
        commands().find(|command| command.names.contains(&&*name)).map(|command| (command, 1))
    };
    named.filter(|(command, _)| command.takes_threads).or_else(own)
}

fn read_command(text: &str) -> Step {
    let is_name_so_far = |name: &&str| name.get(..text.len()).is_some_and(|it| it.eq_ignore_ascii_case(text));
    if commands().flat_map(|command| command.names).any(is_name_so_far) {
        return Step::Found(0, Role::Command);
    }
    let (start, role) = match text.chars().next() {
        Some(selector @ ('~' | '|')) => match after_selector(text) {
            Some(rest) => (text.len() - rest.len(), Role::Selected(selector)),
            None => return Step::Found(word_start(text, 0), Role::Argument(None)),
        },
        Some('*') => return Step::Found(text.len(), Role::Text),
        _ => (0, Role::Command),
    };
    let rest = &text[start..];
    if rest.strip_prefix(['.', '!']).unwrap_or(rest).chars().all(|c| c.is_alphanumeric() || c == '_') {
        return Step::Found(start, role);
    }
    let Some((command, length)) = command_at(rest, role) else { return read_arguments(text, start, None) };
    match nested_to_the_end(text).filter(|_| command.effects.contains(&Effect::RunsCommands)) {
        Some(offset) => Step::Next(offset),
        None => read_arguments(text, start + length, Some(command)),
    }
}

/// `None` within the selector's brackets.
fn after_selector(text: &str) -> Option<&str> {
    let rest = text.trim_start_matches(['~', '|', ' ']);
    let rest = match rest.strip_prefix('[') {
        Some(inside) => inside.split_once(']')?.1,
        None => rest.trim_start_matches(|c: char| c.is_ascii_digit() || "*.#".contains(c)),
    };
    Some(rest.trim_start())
}

/// Where the commands start that this one takes without quotes or braces, as `~*e` does. Only its parser knows.
fn nested_to_the_end(text: &str) -> Option<usize> {
    let line = format!("{text}k");
    let mut args = Args::new(&line);
    let (command, name) = Command::take(&mut args)?;
    drop(command.parse(name, &mut args).ok()?);
    args.nested
        .iter()
        .find(|it| it.end == line.len() && (1..=text.len()).contains(&it.start))
        .map(|it| it.start)
}

fn read_arguments(text: &str, start: usize, command: Option<&'static Command>) -> Step {
    let name = command.map_or("", |command| command.names[0]);
    let runs_commands = command.is_some_and(|it| it.effects.contains(&Effect::RunsCommands));
    let (mut at, mut depth) = (start, 0);
    while let Some(c) = text[at..].chars().next() {
        let is_alias = c == '$' && text[at..].starts_with("${");
        at += c.len_utf8();
        match c {
            ';' => return Step::Next(at),
            _ if name == "$$" => {}
            _ if is_alias => at = text[at..].find('}').map_or(text.len(), |end| at + end + 1),
            // A quote within quoted commands.
            '\\' if text[at..].starts_with('"') => at += 1,
            '{' | '}' => return Step::Next(at),
            '(' if name == ".for" => return Step::Next(at),
            '(' => depth += 1,
            ')' => depth -= 1,
            '\'' if name == "j" && depth == 0 => return Step::Next(at),
            '"' => match closing_quote(&text[at..]) {
                Some(end) => at += end + 1,
                None if runs_commands && depth == 0 => return Step::Next(at),
                None => return Step::Found(text.len(), Role::Text),
            },
            // The second branch of a `j`.
            '\'' if command.is_none() && at == 1 => return Step::Next(at),
            _ => {}
        }
    }
    Step::Found(word_start(text, start), Role::Argument(command))
}

fn closing_quote(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|c| {
        let is_end = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    })
}

/// A word takes a `/` or `-` before it only after a space, as otherwise that is an operator.
fn word_start(text: &str, earliest: usize) -> usize {
    let before = text[earliest..].trim_end_matches(|c: char| c.is_alphanumeric() || "_:!@$.".contains(c));
    let is_operand = text[earliest + before.len()..].contains(['@', '$', '!']);
    let switch =
        before.strip_suffix(['/', '-']).filter(|it| it.ends_with(char::is_whitespace) && !is_operand);
    earliest + switch.unwrap_or(before).len()
}
