//! The command table, as `.help` and as the reference page.

use std::fmt::Write;

use crate::{
    args::Args,
    commands::{Command, GROUPS, Run, run},
    error::Result,
    output::Output,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let Some(topic) = args.word().map(str::to_owned) else { return run(|_, out| overview(out)) };
    run(move |_, out| {
        let group = GROUPS.iter().find(|group| group.name.eq_ignore_ascii_case(&topic));
        let commands = match (group, Command::take(&mut Args::new(&topic))) {
            (Some(group), _) => group.rows.iter().collect(),
            (None, Some((command, _))) => vec![command],
            (None, None) => {
                return Err(
                    format!("There is no command or group '{topic}'. Type .help for the list.").into()
                );
            }
        };
        commands.iter().try_for_each(|command| {
            out.line(command.syntax)?;
            out.line(format_args!("    {}", command.help))
        })
    })
}

pub fn overview(out: &mut Output) -> Result {
    const NAMES_WIDTH: usize = 21;
    for group in GROUPS {
        out.link(group.name, format!(".help {}", group.name).to_lowercase()).end()?;
        for command in group.rows {
            let names = command.names.join(" ");
            let padding = " ".repeat(NAMES_WIDTH.saturating_sub(names.len()));
            out.text("  ")
                .link(names, format_args!(".help {}", command.names[0]))
                .text(padding)
                .line(command.help)?;
        }
        out.end()?;
    }
    out.line("Separate commands with ';'. An empty line repeats the last one. Numbers are hexadecimal; 0n marks decimal.")
}

/// The table as Markdown.
pub fn reference_page() -> String {
    let mut page = String::new();
    for group in GROUPS {
        page += &format!("\n### {}\n\n| Command | What it does | Needs |\n|---|---|---|\n", group.name);
        for command in group.rows {
            let needs: Vec<_> = command.needs.iter().map(|service| service.description()).collect();
            let syntax = command.syntax.replace('|', "\\|");
            writeln!(page, "| `{syntax}` | {} | {} |", command.help, needs.join(", ")).ok();
        }
    }
    page
}
