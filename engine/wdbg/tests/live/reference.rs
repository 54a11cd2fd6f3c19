//! The same commands on the same program, in Microsoft's engine and in ours.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::support::{Console, shared};
use crate::wine::{Wine, line_of, windows_path, wine};

struct Waiting(Child, String);

impl Waiting {
    fn start(wine: &Wine, flavour: &str, name: &str) -> Self {
        let program = wine.build(flavour, &format!("{name}.exe"));
        let mut child = wine.command(program).arg("wait").stdout(Stdio::piped()).spawn().unwrap();
        let id = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Waiting(child, id)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// `start` is where both are brought first, with the thread that broke in gone.
#[track_caller]
fn assert_same(flavour: &str, name: &str, start: &str, commands: &[&str]) {
    let Some((wine, shared)) = wine().zip(shared()) else { return };
    let engine = Command::new(shared.join("oracle/cdb")).arg("--engine").output().unwrap().stdout;
    let engine = windows_path(String::from_utf8(engine).unwrap().trim()) + r"\dbgeng.dll";
    let folder = windows_path(wine.build(flavour, "plugin.dll").parent().unwrap());
    let (go_on, arrive) = (format!("ed {name}!mayGoOn 1"), format!("g {start}"));
    let commands = [&[&*go_on, &arrive, ".echo Compared"], commands, &[".echo Compared"]].concat();

    let process = Waiting::start(&wine, flavour, name);
    let mut reference = wine.command(wine.build("x64", "reference.exe"));
    reference.env("WINEDLLOVERRIDES", "dbgeng,dbghelp,dbgmodel=n").args([&engine, &process.1, &folder]);
    reference.args(&commands);
    let theirs = Console::of(reference).text(&[]);
    let process = Waiting::start(&wine, flavour, name);
    let ours = wine.console(&["-p", &process.1]).text(&commands);

    let (theirs, ours) = (comparable(&theirs), comparable(&ours));
    assert!(theirs.len() > commands.len());
    let first = theirs.iter().zip(&ours).position(|(a, b)| a != b).unwrap_or(theirs.len().min(ours.len()));
    let around = |lines: &[String]| lines[first.saturating_sub(6)..lines.len().min(first + 4)].join("\n");
    assert!(theirs == ours, "Microsoft's engine:\n{}\n\nOurs:\n{}", around(&theirs), around(&ours));
}

/// Without notices, times, ids, and the stale bytes that an instruction is about to use.
fn comparable(text: &str) -> Vec<String> {
    let lines = text.lines().map(str::trim_end).skip_while(|it| *it != "Compared").skip(1);
    let is_noise = |line: &&str| {
        line.starts_with("***") || ["natvis", "debugger time"].iter().any(|it| line.contains(it))
    };
    let plain = |line: &str| match line.split_once(": ") {
        Some((ids, rest)) if ids.starts_with('(') => rest.into(),
        Some(("Last event", rest)) => rest.split_once(": ").map_or(rest, |it| it.1).into(),
        _ if let Some((_, command)) = line.split_once("> ") => command.into(),
        _ => line.split(" ss:").next().unwrap().into(),
    };
    lines.take_while(|it| *it != "Compared").filter(|it| !is_noise(it)).map(plain).collect()
}

#[test]
#[rustfmt::skip]
fn steps_by_instruction() {
    assert_same("x64", "steps", "steps!middle", &[
        "t", ".lastevent", "p 2", "pc", "tc", "bp steps!middle", "th", ".lastevent", "pt", "gu", "g steps!leaf", "bc *",
        "p \".echo done\"", "p 2 \".echo done\"", "pct", "tct 2", "tt 2", "ph 2", "g steps!middle", "pa steps!middle+19", "ta steps!leaf+5", "~0t",
        "pc 2", "g steps!factorial", "gu", "? @eax",
    ]);
}

#[test]
#[rustfmt::skip]
fn steps_by_line() {
    assert_same("x64", "steps", "steps!middle", &[
        ".lines", "l+t", "t", "t", "t", "t", "p", "p", "p 3", "t 3", "pc", "tc", "g steps!middle", "gu", "g steps!factorial", "p",
    ]);
    assert_same("x64-O2", "steps", "steps!middle", &[".lines", "l+t", "t", "t", "t", "t", "p", "p", "p 3", "t 3"]);
}

#[test]
#[rustfmt::skip]
fn watches_calls() {
    assert_same("x64", "steps", "steps!middle", &[
        "wt", "g steps!middle", "wt -oR -oa", "g steps!middle", "wt -or", "g steps!middle", "wt -nc", "g steps!middle", "t", "wt",
        "pc", "wt", "g steps!factorial", "wt -ns",
    ]);
}

#[test]
#[rustfmt::skip]
fn hits_breakpoints() {
    let at_line = format!("bp `steps.cpp:{}`", line_of("steps", "MULTIPLY"));
    assert_same("x64", "steps", "steps!middle", &[
        "bp steps!middle 2", "bp /1 steps!leaf \".echo once\"", "g", "bl", "g", "bl", "bc *",
        "bp steps!middle+11 \"r eax; gc\"", "bp steps!leaf \".echo a; gc; .echo b\"", "g steps!middle", "bc *",
        "ba w4 steps!total", "g", "bl", "bd 0", "ba e1 steps!factorial", "g", "g", "bc *",
        ".lines", &at_line, "g", "? @@(n)", "g", "? @@(n)", "bc *",
        ".call steps!leaf(1)", ".call /C", ".call /C", ".call steps!leaf(5)", "g", "? @$callret", ".lastevent",
    ]);
}

#[test]
#[rustfmt::skip]
fn answers_events_as_the_filters_say() {
    assert_same("x64", "events", "events!work", &[
        "bu plugin!greet", "bl", "g", "bl", "g", "bd 0", "sxd -c \".echo first\" e0001234", "g", ".lastevent", "t", "g", "? @$exr_chance",
        ".exr -1", "g", ".lastevent", "? @$exr_chance", "g", "gh", "sxd -c2 \".echo second\" av", "gn",
    ]);
}

#[test]
fn numbers_threads() {
    assert_same(
        "x64",
        "relay",
        "relay!ended",
        &["~*e ? @$dtid", "~2e ? @$dtid", "g relay!replaced", "~*e ? @$dtid"],
    );
}
