//! Events and their filters, and the start and end of a process.

use crate::support::assert_contains;
use crate::wine::{PROCESSORS, line_of, windows_path, wine};

#[test]
fn a_crash_stops_twice_is_analysed_and_ends_the_process() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        wine.build(processor, "plugin.dll");
        let session = wine.launch(processor, "events").run(["g", "g", "g", "!analyze -v", "gn", "g"]);
        let [first, crash, second, analysis, _, after] = &session.answers;
        assert!(first.starts_with("one\ntwo\nModLoad: "), "{first}");
        assert_contains(first, "Unknown exception - code e0001234 (first chance)\n(");
        assert_contains(crash, "Access violation - code c0000005 (first chance)\n");
        assert_contains(second, "Access violation - code c0000005 (!!! second chance !!!)\n");
        assert_contains(analysis, &format!(", at line {} of ", line_of("events", "CRASH")));
        session.assert_notice(&["has exited", "0xc0000005", "status_access_violation"]);
        assert_contains(after, "^ No runnable debuggees error in 'g'");
    }
}

#[test]
fn each_event_can_stop_the_target() {
    let Some(wine) = wine() else { return };
    wine.build("x64", "plugin.dll");
    let next = "g; .lastevent";
    let commands = [
        "sxe out:one*; sxe ct; sxe et; sxe ld:plug*; sxe ud:plugin.dll; sxe e0001234",
        next,
        next,
        next,
        next,
        next,
    ];
    let [_, output, started, ended, loaded, unloaded] = wine.launch("x64", "events").run(commands).answers;
    assert!(output.starts_with("one\ntwo\n"), "{output}");
    assert_contains(&started, ": Create thread 1:");
    assert_contains(&ended, ", code 7\n");
    assert_contains(&loaded, ": Load module Z:");
    assert!(unloaded.starts_with("Unload module Z:") && unloaded.contains("plugin.dll at "), "{unloaded}");
}

#[test]
fn a_handled_exception_never_reaches_the_program() {
    let Some(wine) = wine() else { return };
    wine.build("x64", "plugin.dll");
    for (commands, handled) in [
        ("sxe e0001234; g; gh", 0),
        ("sxe e0001234; g; g", 1),
        ("sxe -h e0001234; g", 0),
        ("sxi e0001234; g", 1),
    ] {
        let [_, count] = wine.launch("x64", "events").run([commands, "?? events!handled"]).answers;
        assert_eq!(count, format!("int 0n{handled}"), "{commands}");
    }
}

#[test]
fn flags_run_a_program_to_its_end_and_leave_its_arguments_alone() {
    let Some(wine) = wine() else { return };
    let program = windows_path(wine.build("x64", "hello.exe"));
    let text = wine.console(&["-g", "-G", &program, "-lines", "a b", "--help"]).text(&[".echo never"]);
    assert!(text.starts_with(&format!("CommandLine: {program} -lines \"a b\" --help\n")), "{text}");
    assert!(text.ends_with("\nHello\n*** The process has exited with code 7 (0x7).\n"), "{text}");
    assert_contains(
        &wine.console(&["-xe", "ld:kernel32", "-c", ".lastevent", &program]).text(&[]),
        "kernel32.dll at ",
    );
    assert_contains(&wine.console(&[&program, "x"]).answer("vercommand"), &format!("\" {program} x'"));
    assert_contains(&wine.console(&["-xe", "nosuch", &program]).refusal(), "nosuch");
    assert_contains(&wine.console(&["-pn", "nosuch.exe"]).refusal(), "no process is called nosuch.exe");
}

#[test]
fn another_process_can_follow_the_first() {
    let Some(wine) = wine() else { return };
    let create = format!(".create \"{}\" x", windows_path(wine.build("x86", "hello.exe")));
    let commands = [&*create, ".kill", "k", "? 1 + 1", "t", &create, "g hello!add; dv"];
    let [refused, _, stack, sum, step, _, locals] = wine.launch("x64", "steps").run(commands).answers;
    assert!(refused.starts_with("One process is debugged at a time."), "{refused}");
    assert!(stack.starts_with("There is no process now."), "{stack}");
    assert_contains(&sum, ": 2 = ");
    assert_contains(&step, "No runnable debuggees");
    assert_contains(&locals, "eip=");
    assert_contains(&locals, "right = 0n4");
}

#[test]
fn memory_is_allocated_written_and_freed() {
    let Some(wine) = wine() else { return };
    let change = format!("g `hello.cpp:{}`; ?? sum = 9", line_of("hello", "SUM"));
    let commands = [
        ".dvalloc /b 50000000 1234",
        "ed 50001ffc 7; dd 50001ffc L1",
        ".dvfree 50000000 0",
        "!vprot 50000000",
        &change,
        "g",
    ];
    let session = wine.launch("x64", "hello").run(commands);
    let [allocated, written, _, freed, ..] = &session.answers;
    assert_eq!(allocated, "Allocated 2000 bytes starting at 00000000`50000000");
    assert_eq!(written, "00000000`50001ffc  00000007");
    assert_contains(freed, "MEM_FREE");
    session.assert_notice(&["exited with code 9 "]);
}
