//! The files that the console agrees to write.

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
