//! The stacks of the crash fixtures, with and without their files, and stacks that cannot be walked.

use crate::builder::{Context, Cpu, Dump, Module, Thread, edit, set_u32, u32_at};
use crate::support::{Frame, fixture, folder_with, sites, wdbg};

const X64_SITES: [&str; 8] = [
    "crash!jukebox::Track::gain+0x4",
    "crash!jukebox::Mixer::setVolume+0x4",
    "crash!jukebox::Player::play+0x23",
    "crash!playAll+0x41",
    "crash!playAll+0x67",
    "crash!playAll+0x67",
    "crash!runJukebox+0x37",
    "crash!start+0x9",
];

const X86_SITES: [&str; 8] = [
    "crash!jukebox::Track::gain+0x7",
    "crash!jukebox::Mixer::setVolume+0x7",
    "crash!jukebox::Player::play+0x18",
    "crash!playAll+0x2f",
    "crash!playAll+0x52",
    "crash!playAll+0x52",
    "crash!runJukebox+0x2e",
    "crash!start+0x5",
];

/// In `playAll` of the x64 image, the address after a call, and one that follows no call.
const AFTER_A_CALL: u64 = 0x1_4000_1081;
const AFTER_NO_CALL: u64 = 0x1_4000_1044;
const IN_UNKNOWN_CODE: u64 = 0x50_0010;
const X64_IMAGE: &str = "x64-crash/crash.exe";

fn crash_stack(name: &str, files: &[&str], command: &str) -> Vec<Frame> {
    let names: Vec<_> = files.iter().map(|extension| format!("{name}/crash.{extension}")).collect();
    let folder = folder_with(&names.iter().map(String::as_str).collect::<Vec<_>>());
    wdbg(folder.path().join("crash.dmp")).stack(command)
}

fn places(frames: &[Frame]) -> Vec<(u64, u64)> {
    frames.iter().filter_map(|frame| frame.stack.zip(frame.return_address)).collect()
}

/// A thread in a process with the x64 image and a module of which nothing is known.
fn stopped_at(pc: u64, stack: &[u64]) -> Dump {
    let modules = [Module::of_image(X64_IMAGE, 0x1_4000_0000), Module::new("a.dll", 0x50_0000, 0x1000)];
    Dump::of_thread(Thread::new(Cpu::X64, 1, pc, 0x5000, stack), &modules).beside(&[X64_IMAGE])
}

#[test]
fn with_image_and_pdb_the_stack_is_exact() {
    for (name, expected) in [("x64-crash", X64_SITES), ("x86-crash", X86_SITES)] {
        let stack = crash_stack(name, &["dmp", "exe", "pdb"], ".ecxr; k");
        assert_eq!(sites(&stack)[..8], expected);
        assert!(!stack[7].guessed, "{stack:#?}");
        assert!(stack[8].site.starts_with("kernel32+0x"), "{stack:#?}");
    }
}

#[test]
fn frames_have_their_source_lines() {
    let stack = wdbg(fixture("x64-crash/crash.dmp")).stack(".lines; k 3");
    let lines: Vec<_> = stack.iter().map(|frame| frame.site.split_once(' ').unwrap().1).collect();
    assert_eq!(lines, [17, 23, 69].map(|line| format!(r"[C:\src\crash.cpp @ {line}]")));
}

#[test]
fn an_x64_image_is_enough_to_unwind() {
    let stack = crash_stack("x64-crash", &["dmp", "exe"], "k");
    let exact = crash_stack("x64-crash", &["dmp", "exe", "pdb"], "k");
    assert_eq!(places(&stack)[..7], places(&exact)[..7]);
    assert_eq!(stack[6].site, "crash+0x1229");
    assert!(!stack[6].guessed, "{stack:#?}");
}

#[test]
fn an_x64_pdb_without_its_image_gives_frames_labelled_as_guessed() {
    let stack = crash_stack("x64-crash", &["dmp", "pdb"], "k");
    assert_eq!(sites(&stack)[..8], X64_SITES);
    assert!(stack[3].guessed, "{stack:#?}");
}

#[test]
fn an_x86_pdb_is_enough_to_unwind() {
    assert_eq!(sites(&crash_stack("x86-crash", &["dmp", "pdb"], "k"))[..8], X86_SITES);
}

#[test]
fn without_frame_data_x86_callers_are_guessed() {
    let stack = crash_stack("x86-crash", &["dmp", "exe"], "k");
    let expected = [0x11d7, 0x1018, 0x106f, 0x1092, 0x1092, 0x11ae, 0x11c5];
    assert_eq!(sites(&stack)[..7], expected.map(|offset| format!("crash+{offset:#x}")));
    assert!(stack[1].guessed, "{stack:#?}");
}

#[test]
fn a_waiting_thread_is_followed_through_modules_without_files() {
    let cases = [
        ("x64-crash", ["crash!waitForJob+0x13", "crash!workerMain+0x28"]),
        ("x86-crash", ["crash!waitForJob+0xf", "crash!workerMain+0x26"]),
    ];
    for (name, expected) in cases {
        let stack = crash_stack(name, &["dmp", "exe", "pdb"], "~1k");
        let ours: Vec<_> = stack.into_iter().filter(|frame| frame.site.starts_with("crash")).collect();
        assert_eq!(sites(&ours), expected);
        assert!(ours[0].guessed, "{ours:#?}");
    }
}

#[test]
fn a_scan_takes_only_addresses_that_follow_a_call() {
    let data = 0x1_4000_4010;
    let stack = stopped_at(IN_UNKNOWN_CODE, &[7, AFTER_NO_CALL, data, 0x5000, 0, AFTER_A_CALL, 0, 0])
        .open()
        .stack("k");
    assert_eq!(sites(&stack), ["a+0x10", "crash+0x1081"]);
    assert!(stack[1].guessed, "{stack:#?}");
}

#[test]
fn a_scan_stays_within_the_threads_stack() {
    let dump =
        stopped_at(IN_UNKNOWN_CODE, &[1, 2, 3]).memory64(&[(0x5018, &Cpu::X64.words(&[AFTER_A_CALL; 4]))]);
    assert_eq!(sites(&dump.open().stack("k")), ["a+0x10"]);
}

#[test]
fn a_call_through_a_null_pointer_shows_its_caller() {
    let stack = stopped_at(0, &[AFTER_A_CALL, 0]).open().stack("k");
    assert_eq!(sites(&stack), ["0x0", "crash+0x1081"]);
}

#[test]
fn x86_frame_pointers_are_followed_until_they_loop() {
    let words = [0, 0x9_0010, 0x40_1020, 0, 0x9_0018, 0x40_1030, 0x9_0010, 0x40_1040];
    let context = Context::new(Cpu::X86, 0x40_1010, 0x9_0000).set("ebp", 0x9_0004);
    let thread = Thread { context, ..Thread::new(Cpu::X86, 1, 0, 0x9_0000, &words) };
    let stack = Dump::of_thread(thread, &[Module::new("app.exe", 0x40_0000, 0x2000)]).open().stack("k");
    assert_eq!(sites(&stack), ["app+0x1010", "app+0x1020", "app+0x1030", "app+0x1040"]);
}

#[test]
fn a_deep_recursion_is_walked_to_its_end() {
    let frame = [0, 0, 0, 0, 0, 0, 0, 0, 0, AFTER_A_CALL];
    let words = [frame.repeat(5000), vec![0; 10]].concat();
    let stack = stopped_at(AFTER_A_CALL, &words).open().stack("k 0xffff");
    assert_eq!(stack.len(), 5001);
    assert!(!stack[5000].guessed);
}

#[test]
fn an_unwind_record_chained_to_itself_ends_in_a_guess() {
    let folder = folder_with(&["x64-exports/host.dmp", "x64-exports/host.exe", "x64-exports/plugin.dll"]);
    edit(folder.path().join("plugin.dll"), |image| {
        // The image's sections are 0x200 bytes each in the file: .rdata is the second, .pdata the third.
        let entry = image[0x800..0x80c].to_vec();
        let record = 0x600 + (u32_at(&entry, 8) - 0x2000) as usize;
        set_u32(image, record, 1 | 4 << 3);
        image[record + 4..][..12].copy_from_slice(&entry);
    });
    let stack = wdbg(folder.path().join("host.dmp")).stack("k");
    assert_eq!(sites(&stack)[1..3], ["plugin!PluginStep+0xe", "plugin!PluginVersion+0x19"]);
    assert!(stack[2].guessed, "{stack:#?}");
}
