//! The Windows build reads files as the native one does.

use crate::support::{fixture, sample};
use crate::wine::{PROCESSORS, line_of, source, windows_path, wine};

#[test]
fn opens_a_dump() {
    let Some(wine) = wine() else { return };
    let dump = windows_path(fixture("x64-crash/crash.dmp"));
    assert_eq!(wine.console(&["-z", &dump]).answer(".ecxr; k"), sample("x64").answer(".ecxr; k"));
}

#[test]
fn finds_a_line_of_a_program() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let program = windows_path(wine.build(processor, "hello.exe"));
        let line = format!("`{}:{}`", source("hello").display(), line_of("hello", "SUM"));
        let nearest = wine.console(&["-z", &program]).answer(&format!("ln {line}"));
        assert!(nearest.contains("hello!add+0x"), "{nearest}");
    }
}
