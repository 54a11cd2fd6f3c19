//! NatVis, on a program that lays its containers out as MSVC does.

mod built_in;
mod files;
mod schema;
mod workspace;

use std::fs;

use tempfile::TempDir;

use crate::support::{Console, fixture, wdbg};

fn containers(processor: &str) -> Console {
    wdbg(fixture(&format!("{processor}-containers/containers.dmp")))
}

/// What `dx` printed, on one line: without the expression, types, padding or the raw view.
fn brief(answer: &str) -> String {
    let lines = answer.lines().filter(|line| !line.contains("[<Raw View>]"));
    let lines = lines
        .map(|line| line.split("[Type: ").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" "));
    let mut lines: Vec<_> = lines.collect();
    lines[0] = lines[0].split_once(" : ").map_or("", |it| it.1).into();
    lines.join(" | ").replace(" : ", "=")
}

fn document(entries: &str) -> String {
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n\
         <AutoVisualizer xmlns=\"http://schemas.microsoft.com/vstudio/debugger/natvis/2010\">\n{entries}\n</AutoVisualizer>\n"
    )
}

/// What the commands print with a file of these entries loaded.
fn shown_with(processor: &str, entries: &str, commands: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("own.natvis"), document(entries)).unwrap();
    containers(processor).within(folder.path()).with("-c", ".nvload own.natvis").text(commands)
}

/// On both processors.
#[track_caller]
fn check<const N: usize>(entries: &str, cases: [(&str, &str); N]) {
    for processor in ["x64", "x86"] {
        let text = shown_with(processor, entries, &cases.map(|it| it.0));
        let answers = text.split("0:000> ").skip_while(|it| !it.starts_with(cases[0].0));
        let answers = answers
            .map(|it| it.lines().skip(1).filter(|it| !it.starts_with("***")).collect::<Vec<_>>().join("\n"));
        let answers: Vec<_> =
            answers.take(N).map(|it| if it.starts_with("Error") { it } else { brief(&it) }).collect();
        assert_eq!(answers, cases.map(|it| it.1), "{processor}: {text}");
    }
}
