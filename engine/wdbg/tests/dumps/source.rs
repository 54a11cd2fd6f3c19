//! Finding and listing source files. Downloads are tested in `symbols/source_servers.rs`.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::support::*;

pub const SOURCE: &str = include_str!("../../../../test/fixtures/src/crash.cpp");
/// Lists the line that crashed, which is in an inlined function.
pub const PROBE: &str = "lsa ., 0, 1";
pub const CRASH_LINE: &str = ">   17:     int gain() const { return album->gainDecibels; }";

fn tree(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn crash() -> Console {
    wdbg(fixture("x64-crash/crash.dmp"))
}

fn with_source(folder: impl AsRef<Path>) -> Console {
    crash().with("-srcpath", folder)
}

/// The crash with a Breakpad file, which has no checksums, in which its source is at this path.
fn recorded_as(path: &str) -> TempDir {
    let folder = folder_with(&["x64-crash/crash.dmp"]);
    let sym = include_str!("../../../symbols/tests/files/crash.sym");
    assert_contains(sym, r"C:\src\crash.cpp");
    fs::write(folder.path().join("crash.sym"), sym.replace(r"C:\src\crash.cpp", path)).unwrap();
    folder
}

fn numbers(listing: &str) -> Vec<u32> {
    listing.lines().map(|line| line[1..6].trim().parse().unwrap()).collect()
}

#[test]
fn a_line_leads_to_its_code_with_a_pdb_and_with_a_breakpad_file() {
    let breakpad = recorded_as(r"C:\src\crash.cpp");
    for dump in [fixture("x64-crash/crash.dmp"), breakpad.path().join("crash.dmp")] {
        let commands = [
            "? `crash.cpp:67` - crash!jukebox::Player::play",
            r"? `crash!C:\src\CRASH.cpp:0x43` - crash!jukebox::Player::play",
            // No code, so it stands for line 74.
            "? `other/crash.cpp:73` - crash!playAll",
            // Only inlined.
            "? `:17` - crash!jukebox::Mixer::setVolume",
            "? `crash.cpp:75`",
            "? `crash.cpp:110`",
            "? `rash.cpp:67`",
            "? `crash.cpp:x`",
        ];
        let [exact @ .., ambiguous, past, other, malformed] = wdbg(&dump).run(commands).answers;
        exact.iter().for_each(|answer| assert_contains(answer, "Evaluate expression: 0 ="));
        assert_contains(&ambiguous, "Ambiguous symbol error");
        [past, other].iter().for_each(|answer| assert_contains(answer, "No information found"));
        assert_contains(&malformed, "Syntax error");
    }
}

#[test]
fn listings_carry_on_and_count_in_decimal() {
    let commands =
        ["ls", "lsa .", "lsc", "ls ,2", "ls -5,2", "ls 108", "ls . ,1", "lsa crash!start,-10,2", "lse"];
    let Transcript { answers: [none, around, current, next, back, end, here, offset, opened], notices } =
        with_source(fixture("src")).run(commands);
    assert_eq!(none, "No current source file");
    assert_eq!(numbers(&around), Vec::from_iter(13..23));
    assert_contains(&around, &format!("\n    16: \n{CRASH_LINE}\n    18: }};\n"));
    assert_eq!(current, "Current: crash.cpp(23)");
    let listed = [next, back, end, here, offset].map(|it| numbers(&it));
    assert_eq!(listed, [&[23, 24][..], &[20, 21], &[108, 109], &[17], &[97, 98]]);
    assert!(opened.ends_with("crash.cpp(107)"), "{opened}");
    assert!(!notices.iter().any(|notice| notice.contains("crash.cpp")), "{notices:?}");
}

#[test]
fn options_and_context_are_kept() {
    let commands = [".lines -e; l+s; l+l", "l-*", "lsp -a 1 2", "lsa .", "lsp 0n1001", "l+x"];
    let [on, off, context, around, large, wrong] = with_source(fixture("src")).run(commands).answers;
    assert!(
        on.ends_with("are 6:\n     2/l - List source line at prompt\n     4/s - List source code at prompt")
    );
    assert_eq!(off, "Source options are 0:\n    None");
    assert_contains(&context, "For ls and lsa commands, display 3 source lines");
    assert_eq!(numbers(&around), [16, 17, 18]);
    assert_contains(&large, "^ Range error");
    assert_contains(&wrong, "^ Syntax error");
}

#[test]
fn the_current_instruction_can_come_with_its_line_or_its_source() {
    let commands = [".lines -e; l+l; .ecxr", "l+s; .ecxr", ".frame /r 2"];
    let [line, source, caller] = with_source(fixture("src")).run(commands).answers;
    assert_contains(&line, "\nC:\\src\\crash.cpp(17)+0x4\ncrash!");
    assert_contains(&source, &format!("\n{CRASH_LINE}\ncrash!"));
    assert_contains(&caller, "\n>   69:     if (mixer.setVolume");
}

#[test]
fn the_path_comes_from_the_environment_and_from_commands() {
    let folder = fixture("src");
    assert_eq!(crash().env("_NT_SOURCE_PATH", &folder).answer(PROBE), CRASH_LINE);
    let append = format!(".srcpath+ \"{}\"; {PROBE}", folder.display());
    let transcript = crash().run([PROBE, ".srcpath nowhere;;nowhere", &append, ".srcfix", ".srcpath \"\""]);
    let [missing, set, appended, fixed, cleared] = &transcript.answers;
    assert_eq!([missing, set], ["", "Source search path is: nowhere"]);
    assert_eq!(*appended, format!("Source search path is: nowhere;{}\n{CRASH_LINE}", folder.display()));
    assert_eq!([fixed, cleared], ["Source search path is: SRV*", "Source search path is: <empty>"]);
    transcript.assert_notice(&[r"c:\src\crash.cpp was not found", ".srcpath+"]);
    transcript.assert_notice(&["inaccessible path: 'nowhere'"]);
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let text = SOURCE.replace("music", "müsic ♫");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    let listing = |bytes: &[u8]| with_source(tree(&[("crash.cpp", bytes)]).path()).answer("lsa ., -16, 200");
    let clean = listing(text.as_bytes());
    assert!(clean.starts_with("     1: // A müsic ♫ player") && clean.ends_with("   109: }"), "{clean}");
    for saved in [
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(listing(&saved), clean);
    }
}

#[test]
fn a_checksum_outweighs_a_longer_ending_and_a_difference_is_reported() {
    let edited = SOURCE.replace("gain()", "loss()");
    let probe = |files: &[(&str, &[u8])]| with_source(tree(files).path()).run([PROBE]);

    let both = probe(&[("src/crash.cpp", edited.as_bytes()), ("CRASH.CPP", SOURCE.as_bytes())]);
    assert_eq!(both.answers, [CRASH_LINE]);
    assert!(!both.notices.iter().any(|notice| notice.contains("compiled")), "{:?}", both.notices);

    let neither = probe(&[("SRC/Crash.cpp", edited.as_bytes()), ("crash.cpp", b"other")]);
    assert_contains(&neither.answers[0], "loss()");
    neither.assert_notice(&["crash.cpp is not the file that was compiled"]);

    let checked_out = probe(&[("crash.cpp", SOURCE.replace('\n', "\r\n").as_bytes())]);
    checked_out.assert_notice(&["only in its line ends"]);
}

#[test]
fn a_tie_is_reported_and_lsf_settles_it() {
    let dump = recorded_as(r"C:\src\crash.cpp");
    let folder = tree(&[("a/crash.cpp", b"other"), ("b/crash.cpp", SOURCE.as_bytes())]);
    let [a, b] = ["a", "b"].map(|name| folder.path().join(name).display().to_string());
    let console = wdbg(dump.path().join("crash.dmp")).with("-srcpath", format!("{a};{b}"));
    let transcript = console.run([PROBE, &format!("lsf {b}/crash.cpp"), PROBE]);
    transcript.assert_notice(&["fits as well"]);
    assert_eq!([&transcript.answers[0], &transcript.answers[2]], ["", CRASH_LINE]);
}

#[cfg(unix)]
#[test]
fn a_recorded_path_is_opened_only_on_a_local_disk_and_never_leaves_a_folder() {
    let folder = tree(&[("crash.cpp", SOURCE.as_bytes()), ("inner/other.cpp", b"")]);
    let probe = |recorded: &str| {
        wdbg(recorded_as(recorded).path().join("crash.dmp"))
            .with("-srcpath", folder.path().join("inner"))
            .answer(PROBE)
    };
    let local = folder.path().join("crash.cpp").display().to_string();
    assert_eq!(probe(&local), CRASH_LINE);
    // Here a doubled slash names the same local file, which shows that a share is refused for its form.
    for recorded in [format!("/{local}"), format!("/{local}").replace('/', r"\"), r"..\crash.cpp".into()] {
        assert_eq!(probe(&recorded), "", "{recorded}");
    }
}

#[test]
fn files_are_loaded_and_unloaded_by_name() {
    let commands =
        ["lsf Crash.cpp", "ls ,1", "lsf- crash.cpp", "lsc", "lsf no.c", ".open -m crash crash.cpp"];
    let [loaded, first, unloaded, none, missing, opened] = with_source(fixture("src")).run(commands).answers;
    assert!(
        loaded.to_lowercase().ends_with("crash.cpp") && opened.ends_with("crash.cpp(1)"),
        "{loaded} {opened}"
    );
    assert_eq!(numbers(&first), [1]);
    assert_eq!([unloaded, none], ["Unloaded 'crash.cpp'", "No current source file"]);
    assert_eq!(missing, "No source found for 'no.c'\nUnable to load 'no.c'");
}

#[test]
fn files_lines_and_sizes_have_limits() {
    let folder = tree(&[("long.c", &b"x\n".repeat(2 << 20)), ("large.c", &vec![b'x'; (4 << 20) + 1])]);
    (0..64).for_each(|number| fs::write(folder.path().join(format!("{number}.c")), "").unwrap());
    let load_all = String::from_iter((0..64).map(|number| format!("lsf {number}.c;")));
    let commands = ["lsf large.c", "lsf long.c", "ls 1, 5000", &load_all, "lsf- long.c; lsf 63.c"];
    let transcript = with_source(folder.path()).run(commands);
    transcript.assert_notice(&["large.c", "larger than 4 mib"]);
    transcript.assert_notice(&["at most 1000 lines"]);
    let [_, _, listing, full, freed] = transcript.answers;
    assert_eq!(numbers(&listing), Vec::from_iter(1..=1000));
    assert!(full.ends_with("62.c\n64 source files are loaded already. Unload one with lsf-."), "{full}");
    assert!(freed.ends_with("63.c"), "{freed}");
}
