//! Stacks from Breakpad's `.sym` files, with neither images nor PDBs.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

const CRASH_SYM: &str = include_str!("../../../symbols/tests/files/crash.sym");

/// The frames in one module: where each is on the stack, and its name and line. None may be a guess.
#[track_caller]
fn exact_frames(console: Console, command: &str, module: &str) -> Vec<(Option<u64>, String)> {
    let frames = console.stack(&format!(".lines -e; {command}"));
    let own: Vec<_> = frames.into_iter().filter(|frame| frame.site.starts_with(module)).collect();
    assert!(!own.is_empty() && own.iter().all(|frame| !frame.guessed), "{own:#?}");
    own.into_iter().map(|frame| (frame.stack, frame.site)).collect()
}

fn beside(fixtures: &[&str], sym: &str) -> TempDir {
    let folder = folder_with(fixtures);
    fs::write(folder.path().join("crash.sym"), sym).unwrap();
    folder
}

#[test]
fn x64_rules_give_the_stack_and_registers_that_the_image_gives() {
    let whole = || wdbg(fixture("x64-crash/crash.dmp"));
    for files in [&["x64-crash/crash.dmp"][..], &["x64-crash/crash.dmp", "x64-crash/crash.pdb"]] {
        let folder = beside(files, CRASH_SYM);
        let ours = || wdbg(folder.path().join("crash.dmp"));
        assert_eq!(exact_frames(ours(), ".ecxr; k", "crash!"), exact_frames(whole(), ".ecxr; k", "crash!"));
        let registers =
            |console: Console| console.run([".frame /c 5", "r rbx, rsi, rdi, r14, r15"]).answers[1].clone();
        assert_eq!(registers(ours()), registers(whole()));
    }
}

#[test]
fn names_can_be_looked_up_and_the_module_says_where_they_come_from() {
    let folder = beside(&["x64-crash/crash.dmp"], CRASH_SYM);
    let [value, list] = wdbg(folder.path().join("crash.dmp")).run(["? crash!playAll", "lm m crash"]).answers;
    assert_contains(&value, "00000001`40001040");
    assert_contains(&list, "(breakpad symbols)");
}

#[test]
fn x86_cfi_rules_give_the_stack_that_frame_data_gives() {
    let sym = "MODULE windows x86 5FFC4B2EC0386AC84C4C44205044422E1 crash.pdb
FUNC 1000 31 8 play\nFUNC 1040 67 c playAll\nFUNC 1180 3b 0 runJukebox\nFUNC 11c0 d 0 start
FUNC 11d0 16 8 setVolume
STACK CFI INIT 1000 31 .cfa: $esp 20 + .ra: .cfa 4 - ^
STACK CFI INIT 1040 67 .cfa: $esp 28 + .ra: .cfa 4 - ^ $ebp: .cfa 8 - ^
STACK CFI 108d .cfa: $esp 32 +
STACK CFI INIT 1180 3b .cfa: $esp 28 + .ra: .cfa 4 - ^
STACK CFI INIT 11c0 d .cfa: $esp 4 + .ra: .cfa 4 - ^
STACK CFI INIT 11d0 16 .cfa: $esp 4 + .ra: .cfa 4 - ^
";
    let folder = beside(&["x86-crash/crash.dmp"], sym);
    let stack = |console| {
        exact_frames(console, ".ecxr; k", "crash!").into_iter().filter_map(|it| it.0).collect::<Vec<_>>()
    };
    assert_eq!(stack(wdbg(folder.path().join("crash.dmp"))), stack(wdbg(fixture("x86-crash/crash.dmp"))));
}

#[test]
fn the_windows_xp_dump_gives_its_known_stack() {
    let Some(corpus) = corpus() else { return };
    let frames = exact_frames(wdbg(corpus.join("user/breakpad-xp-x86-av/test.dmp")), ".ecxr; k", "");
    assert_eq!(
        frames.iter().map(|frame| frame.1.as_str()).collect::<Vec<_>>(),
        [
            r"test_app!`anonymous namespace'::CrashFunction+0xe [c:\test_app.cc @ 58]",
            // Breakpad says 65, the line of the call. WinDbg shows the line that it returns to, and WinDbg wins.
            r"test_app!main+0x50 [c:\test_app.cc @ 66]",
            r"test_app!__tmainCRTStartup+0x15f [f:\sp\vctools\crt_bld\self_x86\crt\src\crt0.c @ 327]",
            "kernel32!BaseProcessStart+0x23",
        ]
    );
    let call = wdbg(corpus.join("user/breakpad-xp-x86-av/test.dmp")).answer(".lines -e; ln test_app!main+4f");
    assert_contains(&call, "test_app.cc(65)");
}

#[test]
fn a_sym_alone_gives_the_frames_that_its_pdb_gives() {
    let Some(source) = corpus().map(|corpus| corpus.join("user/sentry-x86-av")) else { return };
    let folder = TempDir::new().unwrap();
    for name in ["mini.dmp", "crash.sym"] {
        fs::copy(source.join(name), folder.path().join(name)).unwrap();
    }
    let mut expected = exact_frames(wdbg(source.join("mini.dmp")), ".ecxr; k", "crash!");
    // The file is older than `INLINE` records.
    expected.retain(|(stack, _)| stack.is_some());
    assert_eq!(exact_frames(wdbg(folder.path().join("mini.dmp")), ".ecxr; k", "crash!"), expected);
}
