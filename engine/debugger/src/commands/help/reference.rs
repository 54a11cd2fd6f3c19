//! `.help`, `.hh` and `?` alone.

use std::collections::BTreeSet;

pub use crate::language::markdown::reference_page;
use crate::{
    args::Args,
    commands::{Command, GROUPS, Group, Run, commands, run},
    error::{Error, Result},
    language::bare,
    language::suggest,
    output::Output,
    wildcard::Pattern,
};

/// Lists of names wrap here.
const WIDTH: usize = 100;

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let has_index = match args.switch().as_deref() {
        Some("d") => true,
        Some(_) => return Err(Error::SYNTAX),
        None => false,
    };
    let topic = args.word().map(str::to_owned);
    run(move |_, out| {
        if has_index {
            index(out)?;
        }
        match &topic {
            Some(topic) => find(topic)?.iter().try_for_each(|command| describe(command, out)),
            None => list(out),
        }
    })
}

pub fn parse_manual(_: &str, args: &mut Args) -> Result<Run> {
    let topic = args.text().trim().to_owned();
    run(move |_, out| {
        if topic.is_empty() {
            return overview(out);
        }
        for command in find(&topic)? {
            describe(command, out)?;
            if let Some(names) = command.names_beyond_syntax() {
                out.line(format_args!("    Names:   {names}"))?;
            }
            out.line(format_args!("    Example: {}", command.example))?;
            if !command.needs.is_empty() {
                out.line(format_args!("    Needs:   {}", command.needs_in_words()))?;
            }
            out.end()?;
        }
        Ok(())
    })
}

/// Every name, on about one screen.
pub fn overview(out: &mut Output) -> Result {
    const INDENT: usize = 12;
    for group in GROUPS {
        heading(group, out).text(" ".repeat(INDENT.saturating_sub(group.name.len())));
        let mut column = INDENT;
        for name in group.rows.iter().flat_map(|command| command.names) {
            if column + 1 + name.len() > WIDTH {
                out.end()?;
                out.text(" ".repeat(INDENT));
                column = INDENT;
            }
            out.text(" ").link(name, format_args!(".hh {name}"));
            column += 1 + name.len();
        }
        out.end()?;
    }
    out.end()?;
    hints(out)
}

fn list(out: &mut Output) -> Result {
    const NAMES_WIDTH: usize = 16;
    for group in GROUPS {
        heading(group, out).end()?;
        for command in group.rows {
            let names = command.names.join(" ");
            out.text("  ").link(&names, format_args!(".hh {}", command.names[0]));
            let padding = match NAMES_WIDTH.checked_sub(names.len()) {
                Some(padding) => padding,
                None => out.end().map(|()| NAMES_WIDTH + 2)?,
            };
            out.text(" ".repeat(padding + 1)).line(command.help)?;
        }
        out.end()?;
    }
    hints(out)
}

fn heading<'a>(group: &Group, out: &'a mut Output) -> &'a mut Output {
    out.link(group.name, format_args!(".hh {}", group.name.to_lowercase()))
}

fn hints(out: &mut Output) -> Result {
    out.line(
        "'.hh NAME' explains a command or a group, '.help' lists them all, and Tab completes what you type.",
    )?;
    out.line("Separate commands with ';'. An empty line repeats the last one. Numbers are hexadecimal; 0n marks decimal.")
}

fn index(out: &mut Output) -> Result {
    let initials = commands().flat_map(|command| command.names).filter_map(|name| bare(name).chars().next());
    for letter in BTreeSet::from_iter(initials.filter(char::is_ascii_lowercase)) {
        out.text(" ").link(letter.to_ascii_uppercase(), format_args!(".help /D {letter}*"));
    }
    out.text(" ").link("All", ".help /D").end()?;
    out.end()
}

fn describe(command: &Command, out: &mut Output) -> Result {
    out.link(command.syntax, format_args!(".hh {}", command.names[0])).end()?;
    out.line(format_args!("    {}", command.help))
}

/// The commands that a topic means, by the first reading of it that gives any.
fn find(topic: &str) -> Result<Vec<&'static Command>> {
    let named = |fits: &dyn Fn(&str) -> bool| {
        Vec::from_iter(commands().filter(|command| command.names.iter().any(|name| fits(name))))
    };
    let group = GROUPS.iter().filter(|group| group.name.eq_ignore_ascii_case(topic));
    let pattern = Pattern::new(topic);
    // `kb` and `lmvm` are forms of `k` and `lm`, but `kernel` is not.
    let form = Command::take(&mut Args::new(topic)).filter(|&(command, name)| {
        let mut args = Args::new(topic);
        args.advance(name.len());
        !command.letters_may_follow || command.parse(name, &mut args).is_ok() || topic.len() <= name.len() + 2
    });
    let words = topic.to_lowercase();
    let has_words =
        |command: &&Command| words.split_whitespace().all(|word| command.help.to_lowercase().contains(word));
    let readings = [
        named(&|name| name == topic),
        group.flat_map(|group| group.rows).collect(),
        named(&|name| pattern.matches(name) || pattern.matches(bare(name))),
        Vec::from_iter(form.map(|(command, _)| command)),
        commands().filter(has_words).collect(),
    ];
    readings.into_iter().find(|found| !found.is_empty()).ok_or_else(|| {
        let hint =
            suggest(topic).map_or("Type .help for the list.".into(), |it| format!("Did you mean {it}?"));
        format!("There is no command or group '{topic}'. {hint}").into()
    })
}
