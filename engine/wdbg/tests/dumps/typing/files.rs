//! The files that the console reads and writes.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::support::{assert_contains, fixture, folder_with, wdbg};

#[test]
fn only_a_regular_file_that_is_not_the_dump_is_written() {
    let folder = folder_with(&["x64-crash/crash.dmp"]);
    let [dump, hard, soft, pipe] = ["crash.dmp", "hard", "soft", "pipe"].map(|name| folder.path().join(name));
    fs::hard_link(&dump, &hard).unwrap();
    symlink(&dump, &soft).unwrap();
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    for (path, reason) in
        [(hard, "overwrite the dump"), (soft, "overwrite the dump"), (pipe, "not a regular file")]
    {
        assert_contains(&wdbg(&dump).text(&[&format!(".logopen \"{}\"", path.display())]), reason);
    }
    assert_eq!(fs::read(dump).unwrap(), fs::read(fixture("x64-crash/crash.dmp")).unwrap());
}

#[test]
fn the_flags_log_and_script_are_the_sessions_own() {
    let folder = folder_with(&[]);
    let [log, script] = ["log.txt", "script.txt"].map(|name| folder.path().join(name));
    let console = || wdbg(fixture("x64-crash/crash.dmp")).with("-logo", &log).with("-cf", &script);
    assert_contains(&console().refusal(), "cannot read");
    fs::write(&script, "? 1\n.logclose\n? 2\nq\n? 3").unwrap();
    let (text, logged) = (console().text(&["? 4"]), fs::read_to_string(&log).unwrap());
    assert!(text.ends_with("00000002\n0:000> q\nquit:\n"), "{text}");
    assert!(logged.contains("00000001\n") && !logged.contains("? 2"), "{logged}");
}
