//! The text of each command on the bundled samples, and what a wrong one does.

use crate::support::{assert_contains, fixture, wdbg};

fn session(sample: &str, commands: &[&str]) -> String {
    let folder = fixture(sample);
    let text = wdbg(folder.join("crash.dmp")).text(commands).replace(folder.to_str().unwrap(), "FOLDER");
    text[text.find("0:000>").unwrap()..].replace("FOLDER\\", "FOLDER/")
}

fn answer(command: &str) -> String {
    wdbg(fixture("x64-crash/crash.dmp")).answer(command)
}

#[test]
fn a_first_look_at_each_processor() {
    let commands = [
        "!analyze -v",
        ".ecxr",
        ".lines -e",
        "kn 3",
        "kvL 2",
        "kP 3",
        "kcf 3",
        ".frame /r 2",
        ".cxr",
        "u @$ip L3",
        "ln crash!playAll",
        "da crash!g_version; du crash!g_listener",
        "db crash!g_version L12",
        "dps crash!g_favourites L3",
        "lmv m crash",
        "~",
        "|",
        "vertarget",
        ".lastevent",
    ];
    insta::assert_snapshot!("x64", session("x64-crash", &commands));
    insta::assert_snapshot!("x86", session("x86-crash", &commands));
}

#[test]
fn an_error_names_its_place_and_ends_the_line() {
    for (command, message) in [
        ("? nosuch; ? 1", "Couldn't resolve error at 'nosuch; ? 1'"),
        ("? poi(0)", "Memory access error at ')'"),
        ("? (1", "Syntax error at '<EOL>'"),
        ("~9s", "         ^ Illegal thread error in '~9s'"),
        ("r foo", "           ^ Bad register error in 'r foo'"),
        ("kz", "        ^ Syntax error in 'kz'"),
        ("db 0 L10000001", "                    ^ Range error in 'db 0 l10000001'"),
        ("é", "       ^ Syntax error in 'é'"),
        ("!nosuch", "No export nosuch found"),
    ] {
        assert_eq!(answer(command), message);
    }
    assert_contains(&answer(&format!("? {}1", "(".repeat(100_000))), "nests more than");
}

#[test]
fn displays_carry_on_and_an_empty_line_repeats() {
    let [_, second, third] = wdbg(fixture("x64-crash/crash.dmp")).run(["dd crash L4", "dd", ""]).answers;
    assert!(
        second.starts_with("00000001`40000010") && third.starts_with("00000001`40000090"),
        "{second}\n{third}"
    );
}

#[test]
fn a_register_edit_belongs_to_its_thread() {
    let commands = ["r rbx=1234, al=ff", "~1 r rbx=5", "r rbx, al", "~1 r rbx"];
    let [_, _, own, other] = wdbg(fixture("x64-crash/crash.dmp")).run(commands).answers;
    assert_eq!([own, other], ["rbx=0000000000001234 al=ff", "rbx=0000000000000005"]);
}

#[test]
fn analysis_finds_the_crash_from_any_thread_and_leaves_the_user_there() {
    let commands = ["~1s", ".frame 1", "!analyze", "? @$frame + 10 * @$tid", "~~[@$tid]"];
    let [_, _, report, frame, thread] = wdbg(fixture("x64-crash/crash.dmp")).run(commands).answers;
    assert_contains(
        &report,
        "Thread 0 was in crash!jukebox::Track::gain+0x4, at line 17 of C:\\src\\crash.cpp.",
    );
    assert!(frame.ends_with('1') && thread.starts_with(".  1 "), "{frame}\n{thread}");
}

#[test]
fn help_describes_every_command() {
    let overview = answer(".help");
    for command in wdbg_debugger::commands() {
        assert_contains(&overview, command.help);
        assert_eq!(
            answer(&format!(".help {}", command.names[0])),
            format!("{}\n    {}", command.syntax, command.help)
        );
    }
}
