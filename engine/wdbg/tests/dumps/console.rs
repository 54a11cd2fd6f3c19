//! cdb's flags and its way of talking to a pipe.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use crate::support::{assert_contains, fixture, folder_with, isolate, wdbg};

#[test]
fn first_commands_run_before_the_input_and_q_ends_it() {
    let text = wdbg(fixture("x64-crash/crash.dmp")).with("-c", "~1s; ? 1").text(&["? 2", "q", "? 3"]);
    assert_contains(&text, "= 00000000`00000001\n0:001> ? 2\n");
    assert!(text.ends_with("0:001> q\nquit:\n"), "{text}");
}

#[test]
fn a_command_file_reads_alike_however_it_was_saved() {
    let folder = folder_with(&[]);
    let text = "\u{feff}? 1\r\n\r\n  ? 2  \r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [b"? 1\n? 2", text.as_bytes(), &utf16] {
        let script = folder.path().join("script.txt");
        fs::write(&script, bytes).unwrap();
        let output = wdbg(fixture("x64-crash/crash.dmp")).with("-cf", &script).text(&[]);
        let values: Vec<_> =
            output.lines().filter_map(|line| line.strip_prefix("Evaluate expression: ")).collect();
        assert_eq!(values, ["1 = 00000000`00000001", "2 = 00000000`00000002"]);
    }
}

#[test]
fn the_log_is_a_copy_of_the_output_and_is_never_the_dump() {
    let folder = folder_with(&["x64-crash/crash.dmp"]);
    let (dump, log) = (folder.path().join("crash.dmp"), folder.path().join("log.txt"));
    let text = wdbg(&dump).with("-logo", &log).text(&["lm", "q"]);
    assert_eq!(text, fs::read_to_string(log).unwrap() + "quit:\n");
    assert_contains(
        &wdbg(&dump).with("-logo", folder.path().join("./crash.dmp")).refusal(),
        "overwrite the dump",
    );
    assert_eq!(fs::read(dump).unwrap(), fs::read(fixture("x64-crash/crash.dmp")).unwrap());
}

#[test]
fn each_answer_arrives_while_the_input_is_open_and_a_closed_reader_ends_the_program() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
    command.arg("-z").arg(fixture("x64-crash/crash.dmp")).args(["-lines", "--offline"]);
    let _cache = isolate(&mut command);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    writeln!(input, "k 1").unwrap();
    assert!(output.lines().any(|line| line.unwrap().ends_with("[C:\\src\\crash.cpp @ 17]")));
    writeln!(input, "db 0 L?7fffffffffff").ok();
    assert!(child.wait().unwrap().success());
}
