//! Finding images and PDBs, checking their identity, and what each adds to a dump.

use std::fs;

use crate::builder::{Cpu, Dump, Module, Thread, edit, set_u32, u32_at};
use crate::support::{Console, assert_contains, fixture, folder_with, sites, wdbg};

const DUMP: &str = "x64-crash/crash.dmp";
const IMAGE: &str = "x64-crash/crash.exe";
const PDB: &str = "x64-crash/crash.pdb";
const PLUGIN: &str = "x64-exports/plugin.dll";
const BASE: u64 = 0x1_4000_0000;

/// The name comes from the PDB and the text from the image.
const PROBES: [&str; 2] = ["ln 140001000", "da 14000205d"];
const NAME: &str = "crash!jukebox::Player::play";
const TEXT: &str = "voice-memo.wav";

#[derive(Debug, PartialEq)]
enum Used {
    Both,
    Image,
    Pdb,
    Neither,
}

fn used(console: Console) -> Used {
    let [name, text] = console.run(PROBES).answers;
    match (text.contains(TEXT), name.contains(NAME)) {
        (true, true) => Used::Both,
        (true, false) => Used::Image,
        (false, true) => Used::Pdb,
        (false, false) => Used::Neither,
    }
}

fn with_module(cpu: Cpu, module: Module) -> Dump {
    Dump::new(cpu).threads(&[Thread::new(cpu, 1, 0x1000, 0x5000, &[0])]).modules(&[module])
}

fn with_changed_record(change: impl FnOnce(&mut Module)) -> Dump {
    let mut module = Module::of_image(IMAGE, BASE);
    change(&mut module);
    with_module(Cpu::X64, module).beside(&[IMAGE, PDB])
}

#[test]
fn files_are_found_beside_the_dump_or_on_their_paths() {
    assert_eq!(used(wdbg(fixture(DUMP))), Used::Both);
    let (alone, images, symbols) = (folder_with(&[DUMP]), folder_with(&[IMAGE]), folder_with(&[PDB]));
    let open = || wdbg(alone.path().join("crash.dmp"));
    assert_eq!(used(open()), Used::Neither);
    assert_eq!(used(open().with("-i", &images)), Used::Image);
    assert_eq!(used(open().with("-y", &symbols)), Used::Pdb);
    assert_eq!(used(open().with("-i", &images).with("-y", &symbols)), Used::Both);
}

#[test]
fn file_names_match_in_any_letter_case() {
    let folder = folder_with(&[]);
    for (source, name) in [(DUMP, "Crash.DMP"), (IMAGE, "CRASH.EXE"), (PDB, "Crash.Pdb")] {
        fs::copy(fixture(source), folder.path().join(name)).unwrap();
    }
    assert_eq!(used(wdbg(folder.path().join("Crash.DMP"))), Used::Both);
}

#[test]
fn an_image_with_another_timestamp_or_size_is_not_used() {
    let changes: [fn(&mut Module); 2] = [|module| module.timestamp += 1, |module| module.size += 0x1000];
    for dump in changes.map(with_changed_record) {
        assert_eq!(used(dump.open()), Used::Pdb);
        dump.open().run(PROBES).assert_notice(&["crash.exe", "not used"]);
    }
}

#[test]
fn a_pdb_with_another_guid_or_age_is_not_used() {
    for offset in [4, 20] {
        let dump = with_changed_record(|module| module.code_view[offset] ^= 2);
        fs::remove_file(dump.folder().join("crash.exe")).unwrap();
        assert_eq!(used(dump.open()), Used::Neither);
        dump.open().run(PROBES).assert_notice(&["crash.pdb", "not used"]);
    }
}

#[test]
fn the_search_goes_on_past_files_of_another_build() {
    let folder = folder_with(&[DUMP, "x86-crash/crash.exe", "x86-crash/crash.pdb"]);
    let open = || wdbg(folder.path().join("crash.dmp"));
    assert_eq!(used(open()), Used::Neither);
    assert_eq!(used(open().with("-i", fixture("x64-crash")).with("-y", fixture("x64-crash"))), Used::Both);
}

#[test]
fn a_damaged_file_costs_only_what_it_would_add() {
    for (name, rest) in [("crash.exe", Used::Pdb), ("crash.pdb", Used::Image)] {
        let folder = folder_with(&[DUMP, IMAGE, PDB]);
        edit(folder.path().join(name), |bytes| bytes.truncate(100));
        let open = || wdbg(folder.path().join("crash.dmp"));
        assert_eq!(used(open()), rest);
        open().run(PROBES).assert_notice(&[name]);
    }
}

#[test]
fn without_a_code_view_record_the_image_names_the_pdb() {
    let dump = with_changed_record(|module| module.code_view.clear());
    assert_eq!(used(dump.open()), Used::Both);
    fs::remove_file(dump.folder().join("crash.exe")).unwrap();
    assert_eq!(used(dump.open()), Used::Neither, "nothing vouches for the PDB");
}

#[test]
fn only_the_last_part_of_a_recorded_path_is_looked_for() {
    let dump = with_changed_record(|module| {
        module.path = "../crash.exe".into();
        module.code_view.splice(24..24, *b"../");
    });
    assert_eq!(used(dump.open()), Used::Both);
    let inner = dump.folder().join("inner");
    fs::create_dir(&inner).unwrap();
    fs::copy(dump.path(), inner.join("test.dmp")).unwrap();
    assert_eq!(used(wdbg(inner.join("test.dmp"))), Used::Neither);
}

#[test]
fn captured_memory_wins_over_the_image() {
    let dump = with_changed_record(|_| {}).memory(&[(0x1_4000_2063, b"MEMO")]);
    assert_contains(&dump.open().answer("da 14000205d"), "voice-MEMO.wav");
}

#[test]
fn an_image_is_laid_out_as_the_loader_would() {
    let dump = with_changed_record(|_| {});
    let [header, variable, end] =
        dump.open().run(["db crash L2", "db 140004000 L1", "db 140008000 L1"]).answers;
    assert_contains(&variable, "??");
    assert_contains(&header, "4d 5a");
    assert_contains(&end, "??");
}

#[test]
fn a_moved_x64_image_is_relocated() {
    let dump = with_module(Cpu::X64, Module::of_image(PLUGIN, 0x7ff8_1234_0000)).beside(&[PLUGIN]);
    let text = dump.open().answer("da poi(plugin!PluginNamePointer)");
    assert_eq!(text, "00007ff8`12342000  \"Equaliser\"");
}

#[test]
fn a_moved_x86_image_has_its_code_relocated() {
    let files = ["x86-crash/crash.exe", "x86-crash/crash.pdb"];
    let dump = with_module(Cpu::X86, Module::of_image(files[0], 0x1230_0000)).beside(&files);
    assert_contains(&dump.open().answer("u crash!jukebox::Player::play"), "[crash!g_nowPlaying (12304");
}

#[test]
fn exports_name_the_frames_of_a_dll_without_a_pdb() {
    let stack = wdbg(fixture("x64-exports/host.dmp")).stack("k");
    let expected = [
        "host!percentDone+0x7",
        "plugin!PluginStep+0xe",
        "plugin!PluginVersion+0x19",
        "plugin!PluginRun+0x9",
        "host!start+0x13",
    ];
    assert_eq!(sites(&stack)[..5], expected);
    assert!(!stack[4].guessed, "{stack:#?}");
    assert_contains(&wdbg(fixture("x64-exports/host.dmp")).answer("k; lm m plugin"), "(export symbols)");
}

#[test]
fn a_count_that_an_image_claims_is_not_believed() {
    let folder = folder_with(&["x64-exports/host.dmp", PLUGIN]);
    edit(folder.path().join("plugin.dll"), |image| {
        let directories = u32_at(image, 0x3c) as usize + 0x88;
        for directory in [0, 3, 5, 6] {
            set_u32(image, directories + 8 * directory + 4, 0xffff_fff0);
        }
    });
    let stack = wdbg(folder.path().join("host.dmp")).stack("k");
    assert!(stack[1].site.starts_with("plugin"), "{stack:#?}");
}
