//! What `!analyze` and the stack claim when part of the evidence is gone.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::builder::{directory_entry, edit, set_u32, stream_offset, u32_at};
use crate::support::{assert_contains, folder_with, sites, wdbg};

const MODULE_LIST: u32 = 4;
const EXCEPTION: u32 = 6;
/// In the exception stream.
const CONTEXT_OFFSET: usize = 164;

fn changed(sample: &str, change: impl FnOnce(&mut Vec<u8>)) -> (TempDir, PathBuf) {
    let files = ["dmp", "exe", "pdb"].map(|extension| format!("{sample}/crash.{extension}"));
    let folder = folder_with(&files.each_ref().map(String::as_str));
    let dump = folder.path().join("crash.dmp");
    edit(&dump, change);
    (folder, dump)
}

#[test]
fn a_lost_exception_record_is_not_called_a_hang() {
    for (field, value) in [(4, 100), (8, 0x7fff_0000)] {
        let (_folder, dump) = changed("x64-crash", |bytes| {
            let entry = directory_entry(bytes, EXCEPTION);
            set_u32(bytes, entry + field, value);
        });
        let transcript = wdbg(dump).run(["!analyze"]);
        transcript.assert_notice(&["exception", "lost"]);
        assert!(
            transcript.answers[0].starts_with("The dump was taken for an exception, but its record is lost.")
        );
    }
}

#[test]
fn without_the_exceptions_registers_the_site_comes_from_its_record() {
    let (_folder, dump) = changed("x64-crash", |bytes| {
        let stream = stream_offset(bytes, EXCEPTION);
        set_u32(bytes, stream + CONTEXT_OFFSET, 0x7fff_0000);
    });
    let report = wdbg(dump).answer("r rip=crash!start; !analyze -v");
    assert_contains(&report, "was in crash!jukebox::Track::gain+0x4, at line 17");
    assert_contains(&report, "registers were not saved");
}

#[test]
fn a_program_with_an_impossible_size_is_still_the_program() {
    let (_folder, dump) = changed("x64-crash", |bytes| {
        let size = stream_offset(bytes, MODULE_LIST) + 4 + 8;
        assert_eq!(u32_at(bytes, size), 0x8000);
        set_u32(bytes, size, 0);
    });
    assert_contains(&wdbg(dump).answer("|"), "crash.exe");
}

#[test]
fn import_slots_are_not_filled_in_from_the_file() {
    let (_folder, dump) = changed("x64-crash", |_| {});
    assert_contains(&wdbg(dump).answer("dq crash!_imp_WaitForSingleObject L1"), "????????`????????");
}

#[test]
fn a_stack_pointer_below_the_captured_stack_still_leads_into_it() {
    let (_folder, dump) = changed("x86-crash", |_| {});
    let stack = wdbg(dump).stack("r esp=@esp-4000; k");
    assert!(sites(&stack).contains(&"crash!jukebox::Player::play+0x18"), "{stack:#?}");
}

#[test]
fn a_frame_made_the_context_keeps_its_number() {
    let (_folder, dump) = changed("x64-crash", |_| {});
    let [_, stack, below] = wdbg(dump).run([".frame /c 2", "kcn 2", ".frame 1"]).answers;
    assert!(stack.ends_with("02 crash!jukebox::Player::play\n03 crash!playAll"), "{stack}");
    assert_eq!(below, "Frame 0x1 is before current base frame 0x2");
}
