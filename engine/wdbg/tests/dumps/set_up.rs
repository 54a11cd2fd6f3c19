//! Breakpoints, event filters and the rest of what is set up before a target runs.

use insta::assert_snapshot;
use tempfile::TempDir;

use crate::support::{Console, assert_contains, corpus, fixture, folder_with, wdbg};

fn jukebox(cpu: &str) -> Console {
    let folder = fixture(&format!("{cpu}-crash"));
    wdbg(folder.join("crash.dmp")).with("-y", &folder).with("-i", &folder)
}

/// The id and state of each breakpoint in a list.
fn states(list: &str) -> String {
    Vec::from_iter(list.lines().map(|line| line.split_whitespace().take(2).collect::<String>())).join(" ")
}

const EVERY_KIND: &str = concat!(
    r#"bp crash!start; bu crash!playAll + 4 0n20 "k; .echo \"a;b\""; bp later!main; "#,
    r#"~1bp7 /1 /c 5 /w "g_tracksPlayed == 1" crash!waitForJob; ~*bp[4+4] /p 1000 /t 2000 /C 2; "#,
    r#"ba w4 crash!g_tracksPlayed; ~#ba r 2 /1 1000 3 "r"; bm crash!*Workers; bd 1; bsc 0 @$t0 > 1 "k""#
);

#[test]
fn breakpoints_keep_all_that_they_were_given() {
    let transcript = jukebox("x86").run([EVERY_KIND, "bl", ".bpcmds"]);
    let [set, list, commands] = &transcript.answers;
    assert_snapshot!(set, @r#"
    Bp expression 'later!main' could not be resolved, adding deferred bp
      5: 00401110 @!"crash!startWorkers"
    "#);
    assert_snapshot!(list, @r#"
    0 e 004011c0     0001 (0001)  0:**** crash!start "j (@$t0 > 1) 'k'; 'gc'"
    1 d 00401044     0014 (0014)  0:**** crash!playAll+0x4 "k; .echo \"a;b\""
    2 eu             0001 (0001) (later!main)
    3 e 004040a4 w 4 0001 (0001)  0:**** crash!g_tracksPlayed
    4 e 00001000 r 2 /1 0003 (0003)  0:~000  "r"
    5 e 00401110     0001 (0001)  0:**** crash!startWorkers
    7 e 004010b0     /1 0001 (0001)  0:~001 crash!waitForJob
        Call stack shallower than: 00000005
        Condition: "g_tracksPlayed == 1"
    8 e 004011d7     0001 (0001)  0:**** crash!jukebox::Mixer::setVolume+0x7
        Match thread data 00002000
        Match process data 00001000
        Call stack deeper than: 00000002
    "#);
    assert_snapshot!(commands, @r#"
    bp0 0x004011c0 "j (@$t0 > 1) 'k'; 'gc'";
    bu1 crash!playAll + 4 0x14 "k; .echo \"a;b\""; bd1;
    bu2 later!main;
    ba3 w4 0x004040a4 ;
    ~0 ba4 r2 /1 0x00001000 0x3 "r";
    bu5 @!"crash!startWorkers";
    ~1 bp7 /1 /c 0x5 /w "g_tracksPlayed == 1" 0x004010b0 ;
    bp8 /p 0x00001000 /t 0x00002000 /C 0x2 0x004011d7 ;
    "#);
}

#[test]
fn the_printed_commands_set_the_same_breakpoints() {
    for cpu in ["x86", "x64"] {
        let [_, list, commands] = jukebox(cpu).run([EVERY_KIND, "bl", ".bpcmds"]).answers;
        let [_, again] = jukebox(cpu).run([&commands.replace('\n', " "), "bl"]).answers;
        assert_eq!(again, list);
        assert_eq!(list.matches("0001 (0001)").count(), 6, "{list}");
    }
}

#[test]
fn every_display_says_that_nothing_will_fire() {
    for command in ["bp", "bu start", "ba e1", "bm start", "bl", ".bpcmds", "sx", "sxe eh", "ah", "~0f"] {
        jukebox("x64").run([command]).assert_notice(&["*** a dump cannot run"]);
    }
}

#[test]
fn breakpoints_are_chosen_by_id_range_expression_or_name() {
    let set = "bp start; bu crash!playAll; bu later!play; bp10 waitForJob; bp11 workerMain";
    let lists = ["bl 10", "bl 1-10", "bl 11,0 [1+1]", "bl \"*!PLAY*\"", "bl 5-4294967295", "bl 3"];
    for (list, expected) in lists.iter().zip(["10e", "1e 2eu 10e", "0e 2eu 11e", "1e 2eu", "10e 11e", ""]) {
        assert_eq!(states(&jukebox("x64").run([set, list]).answers[1]), expected, "{list}");
    }
    let changes = "bd*; be 1 10; bc 0,\"later*\"; bp runJukebox; bl";
    assert_eq!(states(&jukebox("x64").run([set, changes]).answers[1]), "0e 1e 10e 11d");
}

#[test]
fn the_list_shows_source_lines_unless_told_not_to() {
    let [_, lines, plain] = jukebox("x64").run([".lines -e; bp start", "bl", "bl /L"]).answers;
    assert_contains(&lines, "crash.cpp @ 107]    0001 (0001)  0:**** crash!start");
    assert!(!plain.contains('['), "{plain}");
}

#[test]
fn a_second_breakpoint_at_one_place_replaces_the_first() {
    let commands = ["bp start", "bu start 5", "bp3 start", "~0bp start", "bp0 playAll", ".bpcmds"];
    let [_, same_place, other_id, other_thread, same_id, list] = jukebox("x86").run(commands).answers;
    assert_eq!(same_place, "breakpoint 0 redefined");
    assert_contains(&other_id, "Breakpoints 3 and 0 match");
    assert_eq!(other_thread, "");
    assert_eq!(same_id, "breakpoint 0 exists, redefining");
    assert_snapshot!(list, @r"
    bp0 0x00401040 ;
    ~0 bp1 0x004011c0 ;
    ");
}

#[test]
fn processor_breakpoints_must_suit_the_processor_and_differ_in_more_than_commands() {
    let commands = [
        "ba r8 1000",
        "ba e2 1000",
        "ba w4 1002",
        "ba w4 1000",
        "ba w4 1000 \"k\"",
        "ba w4 /c 3 1000 \"k\"",
        ".bpcmds",
    ];
    let [wide, code, unaligned, _, duplicate, _, list] = jukebox("x86").run(commands).answers;
    assert_contains(&wide, "Unsupported data breakpoint size");
    assert_contains(&code, "Execution data breakpoint too large");
    assert_contains(&unaligned, "Data breakpoint must be aligned");
    assert_contains(&duplicate, "Change them with bs 0");
    assert_eq!(list, "ba0 w4 0x00001000 ;\nba1 w4 /c 0x3 0x00001000 \"k\";");
    assert_eq!(jukebox("x64").answer("ba r8 1000; .bpcmds"), "ba0 r8 0x00000000`00001000 ;");
}

#[test]
fn patterns_find_code_unless_told_to_take_data() {
    let commands = ["bm g_track*", "bm /a /d g_track*", "bm /( crash!*::setVolume 2 \"k\"", ".bpcmds"];
    assert_snapshot!(jukebox("x86").run(commands).answers.join("\n"), @r#"
    No matching code symbols found, no breakpoints set.
      0: 004040a4 @!"crash!g_tracksPlayed"
      1: 004011d0 @!"crash!jukebox::Mixer::setVolume(struct jukebox::Track *, int)"
    bp0 0x004040a4 ;
    bu1 @!"crash!jukebox::Mixer::setVolume(struct jukebox::Track *, int)" 0x2 "k";
    "#);
}

#[test]
fn overloads_need_their_parameter_lists() {
    let Some(folder) = corpus().map(|corpus| corpus.join("user/kdlib-x64-vframe")) else { return };
    let console = wdbg(folder.join("targetapp_test_cv_allreg_amd64.dmp")).with("-y", &folder);
    let commands = [r#"bm @!"targetapp!operator delete""#, "bl", r#"bm /( @!"targetapp!operator delete""#];
    let [refusal, none, both] = console.run(commands).answers;
    assert_eq!(refusal.matches("is overloaded. Use bm /(").count(), 2, "{refusal}");
    assert!(!refusal.contains("No matching") && none.is_empty(), "{refusal}\n{none}");
    assert_contains(&both, "operator delete(void *)");
    assert_contains(&both, "operator delete(void *, unsigned");
}

#[test]
fn a_deferred_breakpoint_finds_its_place_when_symbols_arrive() {
    let (folder, empty) = (folder_with(&["x64-crash/crash.dmp"]), TempDir::new().unwrap());
    let reload = format!(".sympath {}", fixture("x64-crash").display());
    let console = wdbg(folder.path().join("crash.dmp")).with("-y", empty.path());
    let [before, _, _, after] = console.run(["bu crash!playAll; bl", &reload, ".reload", "bl"]).answers;
    assert_eq!(before, " 0 eu                      0001 (0001) (crash!playAll)");
    assert!(after.starts_with(" 0 e 0000") && after.ends_with("0:**** crash!playAll"), "{after}");
}

#[test]
fn replacing_commands_clears_only_the_condition_from_bsc() {
    let commands =
        ["bu /w \"a\" start \"r\"; bsc 0 @eax == 1; .bpcmds", "bs 0 \"k\"; .bpcmds", "bs 0; .bpcmds", "bs 1"];
    assert_snapshot!(jukebox("x86").run(commands).answers.join("\n"), @r#"
    bu0 /w "a" start "j (@eax == 1) ''; 'gc'";
    bu0 /w "a" start "k";
    bu0 /w "a" start;
    There is no breakpoint 1. Type bl for the list.
    "#);
}

#[test]
fn renumbering_never_overwrites() {
    let commands = ["bu start; bu playAll; br 0 1", "br 0 5 1 0", ".bpcmds"];
    let [refusal, _, list] = jukebox("x86").run(commands).answers;
    assert_eq!(refusal, "There is already a breakpoint 1.");
    assert_eq!(list, "bu0 playAll;\nbu5 start;");
}

#[test]
fn a_syntax_error_sets_nothing() {
    let wrong = [
        "bp /x start",
        "bp /d start",
        "bp /c 1 /C 2 start",
        "bp /w a start",
        "bp start 1 2",
        "bp99999999999 start",
        "bm",
        "bm /all *",
        "ba",
        "ba x4 0",
        "ba w3 0",
        "ba w",
        "bl /x",
        "bc",
        "bd x",
        "be 1,",
        "br 1",
        "bs",
        "bs 0 k",
        "sx av",
        "sxe -x av",
        "so LOUD",
    ];
    for command in wrong {
        let [error, list] = jukebox("x64").run([command, "bl"]).answers;
        assert_contains(&error, &format!("^ Syntax error in '{command}'"));
        assert_eq!(list, "", "{command}");
    }
}

/// The lines of `sx` that some commands change. The expected ones are what WinDbg prints.
fn changed_filters(commands: &str) -> String {
    let [before, _, after, _, reset] = jukebox("x64").run(["sx", commands, "sx", "sxr", "sx"]).answers;
    assert_eq!(reset, before);
    Vec::from_iter(after.lines().filter(|line| !before.lines().any(|old| old == *line))).join("\n")
}

#[test]
fn filters_start_from_the_defaults() {
    let filters = jukebox("x64").answer("sx");
    assert_eq!(filters.lines().count(), 49);
    assert_contains(
        &filters,
        " out - Debuggee output - output\n\n  av - Access violation - break - not handled\n",
    );
    assert_contains(
        &filters,
        "  ch - Invalid handle - break\n  hc - Invalid handle continue - not handled\n",
    );
    assert!(filters.ends_with("\n\n   * - Other exception - second-chance break - not handled"), "{filters}");
}

#[test]
fn exception_filters_keep_their_status_handling_and_commands() {
    let commands = r#"sxd -c "r" -c2"k" c0000005; sx- -c "a\"b" AV; sxe -h eh; sxd cc; sxi e0434f4d; sxn -c "q" 0n16; sxe 12; sxd 12"#;
    assert_snapshot!(changed_filters(commands), @r#"
     av - Access violation - second-chance break - not handled
          Command: "a\"b"
          Second command: "k"
     eh - C++ EH exception - second-chance break - handled
    clr - CLR exception - ignore - not handled
     cc - Control-Break exception continue - not handled
     cc - Control-C exception continue - not handled
          Exception option for:
              00000010 - output - not handled
                  Command: "q"
    "#);
    assert_eq!(changed_filters("sxe 12; sxi *"), "   * - Other exception - ignore - not handled");
}

#[test]
fn event_filters_may_be_narrowed() {
    let commands = "sxe ld:a; sxe -c \"k\" ld b*.dll; sxe ud:crash.exe; sxe out:hello*; sxe cpr:x; sxd cpr";
    assert_snapshot!(changed_filters(commands), @r#"
    cpr - Create process - output
     ld - Load module - break
          Command: "k"
          (only break for b*.dll)
     ud - Unload module - break
          (only break for crash.exe)
    out - Debuggee output - break
          (only break for HELLO* matches)
    "#);
}

#[test]
fn assertions_are_set_by_address() {
    let commands = ["ahb 20; ahb start", "ahi 20", "ahd start", "ahc; ah"];
    let [_, both, one, none] = jukebox("x86").run(commands).answers;
    assert!(both.starts_with("00000020- ignore\ncrash!start (") && both.ends_with(")- break"), "{both}");
    assert_eq!([one, none], ["00000020- ignore", ""]);
}

#[test]
fn options_are_kept() {
    let [quiet, _, kernel] = jukebox("x86").run(["sq; sq; sqd; sqe; sqe", "so noversioncheck", "so"]).answers;
    assert_eq!(quiet.replace("Quiet mode is ", ""), "ON\nOFF\nOFF\nON\nON");
    assert_eq!(kernel, "Options: NOVERSIONCHECK");
}

#[test]
fn commands_may_be_a_literal_string() {
    let [list, step] = jukebox("x64").run([r#"bp crash!start @".echo C:\new"; bl"#, r#"p @"k""#]).answers;
    assert_contains(&list, r#"crash!start ".echo C:\\new""#);
    assert_contains(&step, "needs a live process");
}
