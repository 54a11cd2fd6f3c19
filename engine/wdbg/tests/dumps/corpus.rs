//! Real dumps from Windows, where the corpus is at hand.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{assert_contains, corpus, sites, wdbg};

/// Each case with lines of `.exr -1`.
const EXCEPTIONS: [(&str, &[&str]); 12] = [
    ("breakpad-xp-x86-av", &["c0000005", "Attempt to write to address 00000045"]),
    ("kdlib-wow64-full", &["4000001f"]),
    ("kdlib-x64-handles", &["80000003 (Break instruction exception)", "00007ff6191a2fc7"]),
    ("kdlib-x64-vframe", &["80000003 (Break instruction exception)", "00007ff66d9f29e9"]),
    ("kdlib-x86-vframe", &["80000003 (Break instruction exception)", "00bf2872"]),
    ("lldb-x64-av", &["00007ff7a13110d9", "Attempt to write to address 0000000000000000"]),
    ("sentry-x86-av", &["c0000005", "Attempt to write to address 00000045"]),
    ("unreal-x64-assert", &["ExceptionCode: 00000001", "KERNELBASE+0x000000000003a388"]),
    ("x64-cet-xsave", &["exception record", "does not have"]),
    ("x64-fastfail", &["c0000409", "FAST_FAIL_FATAL_APP_EXIT"]),
    ("x64-invalid-parameter", &["c000000d"]),
    ("x86-thread-names", &["c0000005", "Attempt to read from address 000f1004"]),
];

/// The files of the corpus's user-mode cases that start with `magic`.
pub fn user_files(magic: &[u8]) -> Vec<PathBuf> {
    let entries =
        |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let cases = corpus().map(|corpus| entries(&corpus.join("user"))).unwrap_or_default();
    let mut files: Vec<_> = cases.iter().flat_map(|case| entries(case)).collect();
    files.retain(|file| fs::read(file).unwrap().starts_with(magic));
    assert_eq!(files.is_empty(), corpus().is_none());
    files
}

#[test]
fn every_minidump_shows_its_exception() {
    for dump in user_files(b"MDMP") {
        let known = EXCEPTIONS.iter().find(|(case, _)| dump.parent().unwrap().ends_with(case));
        let (_, facts) = known.unwrap_or_else(|| panic!("no known exception for {dump:?}"));
        let [record, _] = wdbg(&dump).run([".exr -1", "!analyze -v"]).answers;
        facts.iter().for_each(|fact| assert_contains(&record, fact));
    }
}

#[test]
fn legacy_dumps_and_cabinets_are_refused_by_name() {
    for (magic, name) in [("USERDU64", "userdu64"), ("MSCF", "cab")] {
        for file in user_files(magic.as_bytes()) {
            let message = wdbg(&file).refusal().replace(file.to_str().unwrap(), "");
            assert_contains(&message.to_lowercase(), name);
        }
    }
}

#[test]
fn an_invalid_parameter_shows_its_assertion() {
    let Some(corpus) = corpus() else { return };
    let report = wdbg(corpus.join("user/x64-invalid-parameter/invalid-parameter.dmp")).answer("!analyze -v");
    for fact in ["format != nullptr", "common_vfprintf", "output.cpp"] {
        assert_contains(&report, fact);
    }
}

#[test]
fn no_frame_of_a_recursion_is_skipped() {
    let Some(corpus) = corpus() else { return };
    for case in ["shop-x64-debug", "shop-x64-release", "shop-x86-release"] {
        let stack = wdbg(corpus.join("made").join(case).join("shop.dmp")).stack(".ecxr; k");
        let totals = sites(&stack).iter().filter(|site| site.contains("Order::total")).count();
        assert_eq!(totals, 3, "{case}: {stack:#?}");
    }
}
