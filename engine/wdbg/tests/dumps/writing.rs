//! `.dump`, from one dump to another.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use minidump::{Minidump, MinidumpThreadList, UnifiedMemoryList};
use tempfile::TempDir;
use wdbg_formats::write::{Capture, Extra};
use wdbg_model::{Host, Memory, PageCache, ReadAt, Target, at_most};

use crate::builder::{Cpu, Dump, Thread};
use crate::corpus::user_files;
use crate::kernel::writer::{Format, KernelDump, Machine};
use crate::recorder::{Recorder, offline};
use crate::support::{
    Console, assert_contains, corpus, fixture, folder_with, frames, sample, shared, sites, wdbg,
};
use crate::toolchain::has_programs;
use crate::{second_opinion, wow64};

const SAMPLES: [&str; 3] = ["x64-crash/crash.dmp", "x86-crash/crash.dmp", "arm64-crash/crash.dmp"];
const STATE: [&str; 8] = ["vertarget", "|", "~", "lmv", ".exr -1", "~*rMff", "~*kv", ".ecxr; k; db @$ip L10"];
const EXTRAS: [&str; 5] = ["~*", "!handle 0 f", "!runaway 7", "!address -summary", "!analyze -v"];

struct Written(TempDir);

impl Written {
    /// `commands` end with a `.dump` that lacks only the file's name.
    #[track_caller]
    fn by(console: Console, commands: &str) -> Self {
        let written = Written(TempDir::new().unwrap());
        let answer = console.answer(&format!("{commands} {}", written.path().display()));
        assert!(answer.ends_with("mini user dump\nDump successfully written"), "{answer}");
        written
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("new.dmp")
    }

    fn open(&self) -> Console {
        wdbg(self.path())
    }

    /// Which of these addresses it has.
    fn has<const N: usize>(&self, addresses: [u64; N]) -> [bool; N] {
        let commands = addresses.map(|address| format!("db {address:x} L1"));
        self.open().run(commands.each_ref().map(String::as_str)).answers.map(|it| !it.contains("??"))
    }
}

/// With the files that are beside `original`.
fn like(original: &Path, dump: impl AsRef<Path>) -> Console {
    let folder = original.parent().unwrap();
    wdbg(dump).with("-y", folder).with("-i", folder)
}

#[test]
fn a_plain_dump_has_the_same_threads_stacks_modules_and_exception() {
    for original in SAMPLES.map(fixture) {
        let new = Written::by(wdbg(&original), ".dump");
        assert_eq!(
            like(&original, new.path()).run(STATE).answers,
            like(&original, &original).run(STATE).answers
        );
        second_opinion::compare(&new.path());

        let dump = Minidump::read_path(new.path()).unwrap();
        for thread in dump.get_stream::<MinidumpThreadList>().unwrap().threads {
            // With an empty list to fall back on, only the thread's own descriptor can give this.
            let none = UnifiedMemoryList::default();
            let stack = thread.stack_memory(&none).unwrap();
            let first: u32 = stack.get_memory_at_address(stack.base_address()).unwrap();
            assert_contains(
                &wdbg(&original).answer(&format!("dd {:x} L1", stack.base_address())),
                &format!("  {first:08x}"),
            );
        }
    }
}

#[test]
fn with_all_options_nothing_is_lost() {
    for original in SAMPLES.map(fixture).into_iter().chain(user_files(b"MDMP")) {
        let new = Written::by(wdbg(&original), ".dump /ma");
        let answers = |dump: &Path| {
            (like(&original, dump).run(STATE).answers, like(&original, dump).run(EXTRAS).answers)
        };
        assert_eq!(answers(&new.path()), answers(&original), "{original:?}");
        second_opinion::compare(&new.path());
    }
}

#[test]
fn microsofts_engine_reads_the_same_system_registers_and_stacks() {
    let Some((shared, corpus)) = shared().zip(corpus()).filter(|_| has_programs(&["wine"])) else { return };
    let of_corpus = ["made/shop-x64-release/shop.dmp", "user/kdlib-wow64-full/targetapp_stacktest_wow64.dmp"];
    for original in SAMPLES.map(fixture).into_iter().chain(of_corpus.map(|it| corpus.join(it))) {
        let ask = |dump: &Path, commands: &str| {
            let (folder, mut cdb) = (original.parent().unwrap(), Command::new(shared.join("oracle/cdb")));
            cdb.arg("-z").arg(dump).arg("-y").arg(folder).arg("-i").arg(folder);
            cdb.args(commands.split("; ").flat_map(|it| ["-c", it]));
            let text = String::from_utf8_lossy(&cdb.output().unwrap().stdout).into_owned();
            text.split_once(&format!("> {}", commands.split(';').next().unwrap())).unwrap().1.to_owned()
        };
        let (all, full) =
            ("vertarget; ~; .exr -1; rMff; ~*k; .ecxr; kn", Written::by(wdbg(&original), ".dump /ma"));
        assert_eq!(ask(&full.path(), all), ask(&original, all), "{original:?}");

        let is_wow64 = original.to_string_lossy().contains("wow64");
        let stack = if is_wow64 { ".effmach x86; k 4" } else { ".ecxr; k 3" };
        let small = Written::by(wdbg(&original), ".dump");
        let [small, whole] = [&small.path(), &original].map(|it| frames(&ask(it, stack)));
        assert!(whole.len() >= 3 && sites(&small) == sites(&whole), "{original:?}: {small:?} {whole:?}");
    }
}

#[test]
fn edits_are_written_and_image_files_are_not() {
    let new = Written::by(
        sample("x64"),
        "r rbx=1234; ~1r r12=77; eq @rsp 5678; .ecxr; r rdi=99; db crash; .dump /ma",
    );
    new.open().check([("r rbx", "rbx=0000000000001234"), ("~1r r12", "r12=0000000000000077")]);
    let [slot, _, saved, image] = new.open().run(["dq @rsp L1", ".ecxr", "r rdi", "db crash L1"]).answers;
    assert!(
        slot.ends_with("00005678") && saved.ends_with("0099") && image.contains("??"),
        "{slot} {saved} {image}"
    );
}

#[test]
fn a_wow64_dump_keeps_both_sides_and_their_edits() {
    let original = wow64::crashed();
    // Thread 0 is in 32-bit code, and thread 1 has left its registers in memory.
    let edits = "~0r ebx=12; ~1r esi=34; !sw; ~0r r12=56; !sw";
    let new = Written::by(original.open(), &format!("{edits}; .dump"));
    let commands = ["~*k", "~*r", ".ecxr", "!sw", "~*r"];
    let [_, expected @ ..] = original.open().run([edits, "~*k", "~*r", ".ecxr", "!sw", "~*r"]).answers;
    let found = like(&original.path(), new.path()).run(commands).answers;
    assert_eq!(found[..4], expected[..4]);
    ["ebx=00000012", "esi=00000034"].iter().for_each(|edit| assert_contains(&found[1], edit));
    ["rbx=0000000000000012", "r12=0000000000000056"].iter().for_each(|edit| assert_contains(&found[4], edit));
}

#[test]
fn letters_choose_the_memory() {
    const CODE: u64 = 0x5000;
    const POINTED_AT: u64 = 0x2_0800;
    const OTHER: u64 = 0x3_0000;
    let thread = Thread::new(Cpu::X64, 4, CODE + 0x400, 0x1_0000, &[0, POINTED_AT]);
    let page = [7; 0x1000];
    let source = Dump::new(Cpu::X64).threads(&[thread]).one_module().memory(&[
        (CODE, &page),
        (0x2_0000, &page),
        (OTHER, &page),
        (0x7f00_4000, &page),
    ]);
    let places = [0x1_0008, CODE + 0x3f0, CODE, POINTED_AT, OTHER, 0x7f00_4000];
    for (options, expected) in [
        ("", [true, true, false, false, false, false]),
        ("/mi", [true, true, false, true, false, false]),
        ("/mp", [true, true, false, false, false, true]),
        ("/mf", [true; 6]),
        ("/f", [true; 6]),
    ] {
        assert_eq!(
            Written::by(source.open(), &format!(".dump {options}")).has(places),
            expected,
            "{options}"
        );
    }
}

#[test]
fn sections_are_taken_from_the_images_in_memory() {
    let program = fixture("x64-crash/crash.exe");
    let headers = wdbg(&program).answer("!dh -s crash");
    let section = |name: &str| {
        let row =
            headers.lines().skip_while(|it| !it.contains(name)).find(|it| it.contains("virtual address"));
        0x1_4000_0000 + u64::from_str_radix(row.unwrap().split_whitespace().next().unwrap(), 16).unwrap()
    };
    let places = [section(".text"), section(".rdata"), section(".data")];
    assert_eq!(Written::by(wdbg(&program), "r rip=0; .dump /mc").has(places), [true, false, false]);
    assert_eq!(Written::by(wdbg(&program), "r rip=0; .dump /md").has(places), [false, false, true]);
}

#[test]
fn a_comment_is_kept_and_folders_can_be_left_out() {
    let new = Written::by(sample("x64"), ".dump /c \"why; it broke\" /mR");
    let [structure, modules] = new.open().run([".dumpdebug", "lmf"]).answers;
    assert_contains(&structure, "'why; it broke'");
    assert_contains(&sample("x64").answer("lmf"), "\\crash.exe");
    assert!(modules.contains(" crash.exe") && !modules.contains('\\'), "{modules}");
}

#[test]
fn a_small_dump_does_not_become_a_full_one() {
    let folder = TempDir::new().unwrap();
    sample("x64").within(&folder).run([".dump /ma new.dmp"]).assert_notice(&[
        "will lack",
        "full memory",
        "handle",
    ]);
    assert_contains(
        &wdbg(folder.path().join("new.dmp")).text(&[]),
        "Only registers, stack and portions of memory",
    );
}

#[test]
fn no_file_is_lost_unasked() {
    let folder = folder_with(&["x64-crash/crash.dmp"]);
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    let (before, console) = (read("crash.dmp"), || wdbg("crash.dmp").within(&folder));
    fs::write(folder.path().join("my notes"), "mine").unwrap();
    console().check([
        (".dump my notes", "Unable to create file 'my notes' - it exists. Add /o to overwrite it."),
        (".dump /o ./crash.dmp", "Unable to create file './crash.dmp' - that would overwrite the dump."),
        (".dump none/x.dmp", "Unable to create file 'none/x.dmp' - its folder does not exist."),
        (".dump x.dmp /ma", "The options of .dump go before the file's name, as in .dump /ma full.dmp."),
        (".dump /o /mr my notes", ".dump /mr is not supported: stacks are written with all of their values."),
    ]);
    assert_eq!((read("crash.dmp"), read("my notes")), (before, b"mine".into()));

    let [_, unique, unnamed] =
        console().run([".dump -o \"my notes\"", ".dump /u crash.dmp", ".dump /ma"]).answers;
    assert!(read("my notes").starts_with(b"MDMP"));
    let name = unique.split(' ').nth(1).unwrap();
    assert!(
        name.starts_with("crash_") && name.ends_with(".dmp") && read(name).starts_with(b"MDMP"),
        "{unique}"
    );
    assert_contains(&unnamed, "Dump file name missing");
}

#[test]
fn a_kernel_is_refused() {
    let Some(kernel) = KernelDump::new(Machine::X64) else { return };
    let folder = TempDir::new().unwrap();
    assert_contains(&kernel.save(Format::Small).open().within(&folder).answer(".dump x.dmp"), "is a kernel");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_long_dump_shows_progress_and_a_cancel_says_what_is_left() {
    let source = Dump::idle().sparse_memory64(&[(0x1000_0000, 8 << 20, &[1])]);
    let new = source.folder().join("new.dmp");
    let mut ends = Vec::from_iter((0..40).map(|patience| {
        fs::remove_file(&new).ok();
        let (mut session, recorder) = Recorder::open(&source.path(), offline());
        recorder.patience.set(Some(patience));
        session.execute(&format!(".dump /mf {}", new.display()));
        let (output, progress) = (recorder.output.take(), recorder.progress.take());
        match fs::metadata(&new).map(|it| it.len()) {
            Err(_) => "no file",
            Ok(..0x80_0000) if output.contains("incomplete") => "incomplete",
            Ok(0x80_0000..) if progress.contains("Writing the dump: 100%") => "whole",
            Ok(size) => panic!("{size} bytes after {output}{progress}"),
        }
    }));
    ends.dedup();
    assert_eq!(ends, ["no file", "incomplete", "whole"]);
}

/// Leaves a hole in its file for each megabyte of zeros.
struct Sparse(fs::File);

impl Write for Sparse {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        static ZEROS: [u8; 1 << 20] = [0; _];
        if bytes == ZEROS { self.0.seek_relative(bytes.len() as i64) } else { self.0.write_all(bytes) }?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Zeros, up to a last byte of 7.
struct Vast;

impl Vast {
    const SIZE: u64 = (4 << 30) + (2 << 20);
}

impl ReadAt for Vast {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let into = at_most(into, Vast::SIZE.saturating_sub(address));
        into.fill(0);
        if let Some(last) = into.get_mut((Vast::SIZE - 1).wrapping_sub(address) as usize) {
            *last = 7;
        }
        into.len()
    }
}

impl Memory for Vast {
    fn next_readable(&self, address: u64) -> Option<u64> {
        (address < Vast::SIZE).then_some(address)
    }
}

#[test]
fn all_memory_may_pass_four_gigabytes() {
    let (source, host) = (Dump::idle(), Recorder::default());
    let file = PageCache::default().add(host.open(source.path().to_str().unwrap()).unwrap());
    let target = wdbg_formats::open(file, "", Default::default()).unwrap();
    let target = Target { memory: Some(Rc::new(Vast)), ..target };
    let plan = Capture::of(target, Duration::ZERO).unwrap().plan(&[Extra::AllMemory], None, &host);
    let written = Written(TempDir::new().unwrap());
    plan.unwrap().write(&mut Sparse(fs::File::create(written.path()).unwrap()), &host).unwrap();
    written.open().check([(
        "db 1001fffff L2",
        "00000001`001fffff  07 ??                                            .?",
    )]);
}
