//! The exchange that mcp-windbg has with cdb: each command is followed by an `.echo` of a marker to wait for.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use crate::support::{assert_contains, folder_with, isolate};

#[test]
fn each_answer_ends_before_its_marker_and_both_symbol_paths_count() {
    let (dumps, symbols) = (folder_with(&["x64-crash/crash.dmp"]), folder_with(&["x64-crash/crash.pdb"]));
    let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
    let _cache = isolate(&mut command);
    command.arg("-z").arg(dumps.path().join("crash.dmp")).arg("-y").arg(dumps.path());
    command.env("_NT_SYMBOL_PATH", symbols.path());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);

    let exchange = [
        ("", "Loading Dump File"),
        (".lastevent\n", "Access violation - code c0000005"),
        ("!analyze -v\n", "crash!jukebox::Track::gain"),
        ("? nosuch; .echo skipped\n", "Couldn't resolve"),
        ("g\n", "live process"),
        ("lm\n", "crash.pdb"),
    ];
    for (number, (line, expected)) in exchange.into_iter().enumerate() {
        let marker = format!("COMMAND_COMPLETED_MARKER_5f0e_{number}");
        writeln!(input, "{line}.echo {marker}").unwrap();
        let answer = Vec::from_iter(output.by_ref().take_while(|line| !line.ends_with(&marker)));
        assert_contains(&answer.join("\n"), expected);
    }
    writeln!(input, "q").unwrap();
    assert!(child.wait().unwrap().success());
}
