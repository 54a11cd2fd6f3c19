//! The file itself: its keys and blocks, its size, and what may be wrong with it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde::Deserialize;
use wdbg_model::{HostFile, PageCache, ReadAt, ReadExt, Target};

use super::order::{Order, Written, digits, script, taken};
use crate::kernel::tables::PAGE;
use crate::kernel::writer::{KernelDump, Machine};
use crate::mutation::mutation;
use crate::support::{assert_contains, keep_for_fuzzing, wdbg};

/// It counts the bytes that are read.
struct Metered(fs::File, Rc<Cell<usize>>);

impl ReadAt for Metered {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> usize {
        self.1.update(|it| it + into.len());
        self.0.read_at(into, offset).unwrap()
    }
}

fn target_of(written: &Written) -> (Target, Rc<Cell<usize>>) {
    target_through(&PageCache::default(), written)
}

fn target_through(cache: &PageCache, written: &Written) -> (Target, Rc<Cell<usize>>) {
    let (file, meter) = (fs::File::open(written.path()).unwrap(), Rc::new(Cell::new(0)));
    let (size, reader) = (file.metadata().unwrap().len(), Box::new(Metered(file, meter.clone())));
    let file = cache.add(HostFile { reader, size });
    (wdbg_formats::open(file, "", Default::default()).unwrap(), meter)
}

/// The guest, with pages that take each kind of record, and a range that starts within a block.
fn varied() -> Option<Order> {
    let mut order = Order::of_guest("idle")?;
    order.ranges.extend([[0x1_0000_0000, 0x1_0000_3000], [0x2_0000_0000, 0x2_0020_0000]]);
    let mut state = 1u64;
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 40) as usize
    };
    for frame in (0x10_0000..0x10_0003).chain(0x20_00f8..0x20_0104) {
        order.put(frame * PAGE, &Vec::from_iter((0..PAGE).map(|_| random() as u8)));
    }
    for frame in 0x20_0010..0x20_0020 {
        let runs =
            std::iter::repeat_with(|| vec![random() as u8; random() % (40 * frame as usize % 700 + 2)]);
        order.put(frame * PAGE, &Vec::from_iter(runs.flatten().take(PAGE as usize)));
    }
    [0x20_0030, 0x20_0040, 0x20_0041].iter().for_each(|it| order.put(it * PAGE, &b"patterns".repeat(512)));
    Some(order)
}

pub fn place_of(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).position(|it| it == part).unwrap()
}

#[test]
fn dissect_and_we_read_the_pages_that_were_written() {
    #[derive(Deserialize)]
    struct Opinion {
        ranges: Vec<[u64; 2]>,
        pages: BTreeMap<u64, String>,
        kinds: Vec<String>,
    }
    let Some(order) = varied() else { return };
    let written = order.write();
    let output = script("confirm").arg(written.path()).arg(env!("CARGO_TARGET_TMPDIR")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let opinion: Opinion = serde_json::from_slice(&output.stdout).unwrap();
    let kinds = "compressed page, compressed part, many patterns, one pattern, raw page, raw part";
    assert_eq!((&opinion.ranges, &*opinion.kinds.join(", ")), (&order.ranges, kinds));
    assert!(opinion.pages == order.pages);

    for written in [written, varied().unwrap().with("raw").write()] {
        let memory = target_of(&written).0.physical_memory.unwrap();
        for (frame, page) in &order.pages {
            assert!(digits(&memory.bytes(frame * PAGE, PAGE).unwrap()) == *page, "{frame:#x}");
        }
        assert_eq!(memory.bytes_up_to(0x2_001f_eff0, 0x2000), [0; 0x1010]);
        assert_eq!(
            (memory.u8(0x1_0000_3000), memory.next_readable(0x1_0000_3000)),
            (None, Some(0x2_0000_0000))
        );
    }
}

#[test]
fn a_large_checkpoint_opens_without_being_read() {
    let Some(dump) = KernelDump::new(Machine::X64).map(|it| it.grow_to(6 << 30)) else { return };
    let Some(written) = Order::of_dump(&dump).map(|it| it.with("raw").write()) else { return };
    assert!(fs::metadata(written.path()).unwrap().len() > 6 << 30);
    let (target, meter) = target_of(&written);
    assert_eq!(target.modules().unwrap().loaded().len(), 2);
    assert_eq!(target.memory().unwrap().c_string(Machine::X64.far_page()).unwrap(), "far page");
    assert!(meter.get() < 1 << 20, "{} bytes were read", meter.get());
}

#[test]
fn a_record_of_many_pages_is_expanded_once() {
    let Some(written) = Order::of_guest("plain").map(|it| it.with("one record").write()) else { return };
    let (target, meter) = target_through(&PageCache::with_pages(1), &written);
    let before = meter.get();
    assert!(target.physical_memory.unwrap().bytes(20 << 20, 1 << 20).unwrap() == [b'a'; 1 << 20]);
    assert!(meter.get() - before < 1 << 20, "{} bytes were read", meter.get() - before);
}

#[test]
fn dumpdebug_describes_it() {
    let Some(written) = varied().map(|it| it.write()) else { return };
    let text = written.open().answer(".dumpdebug");
    let parts = [
        "Configuration version  12.0",
        "35 of 1 MiB, 35 of them compressed",
        "0000000200000000  0000000200200000  0000000002003000",
        "   0    1  fffff8006000",
    ];
    parts.iter().for_each(|part| assert_contains(&text, part));
}

#[test]
fn one_that_cannot_be_used_says_why() {
    let Some(plain) = Order::of_guest("plain") else { return };
    let with = |quirk| Order::of_guest("plain").unwrap().with(quirk);
    let spoil = |bytes: &mut Vec<u8>, part: &[u8]| {
        let at = place_of(bytes, part);
        bytes[at] ^= 1;
    };
    let cases = [
        (with("production").write(), "production checkpoint"),
        (with("encrypted").write(), "encrypted"),
        (with("arm64").write(), "ARM64"),
        (with("old").write(), ".bin and a .vsv"),
        (with("production").with("pending").write(), "replay log"),
        (plain.write().edited(|it| it.truncate(0x4800)), "cut off: it ends after 18432 bytes"),
        (plain.write().edited(|it| it.truncate(20)), "cut off"),
        (plain.write().edited(|it| (it[12], it[0x100c]) = (1, 1)), "neither of its headers"),
        (plain.write().edited(|it| spoil(it, b"partition_state")), "damaged: some of its keys"),
    ];
    cases.iter().for_each(|(written, cause)| assert_contains(&written.open().refusal(), cause));

    let memory = cases[0].0.path().with_file_name("5F1D0A2C-7B3E-4C9D-8E6F-0123456789AB.BIN");
    fs::write(&memory, [0; 0x2000]).unwrap();
    assert_contains(&wdbg(memory).refusal(), ".bin and a .vsv");
}

#[test]
fn damage_costs_only_what_it_touches() {
    let Some(order) = varied() else { return };
    let spoil = |part: &'static [u8], offset: usize| {
        order.write().edited(|bytes| {
            let at = place_of(bytes, part) + offset;
            bytes[at] = 0x7f;
        })
    };
    let end_table_early = |bytes: &mut Vec<u8>| {
        let size = place_of(bytes, b"RamBlock32") - 19;
        bytes[size..size + 4].fill(0);
    };
    let cases = [
        (spoil(b"\xfd\xff\xff\xffpatterns", 3), &["damaged", "0x200000000"][..], true),
        (spoil(b"RamBlock32", 0), &["keys are damaged"], true),
        (order.write().edited(end_table_early), &["keys are damaged"], true),
        (varied().unwrap().with("gap").write(), &["lacks blocks"], false),
        (order.write().edited(|it| it.truncate(place_of(it, b"patterns"))), &["cut off"], true),
        (varied().unwrap().with("pending").write(), &["replay log"], false),
        // The older header names a log that has a write in it.
        (spoil(b"\x07\0\0\x04\0\0", 0), &["replay log"], false),
    ];
    for (written, words, is_lost) in cases {
        let session = written.open().run(["!db 200040000 L8", "lm 1m"]);
        session.assert_notice(words);
        assert_eq!(session.answers[0].contains("patterns"), !is_lost, "{words:?}");
        assert_contains(&session.answers[1], "widget");
    }
}

#[test]
fn no_damage_causes_a_panic_or_a_hang() {
    let Some(file) = taken().map(|it| it.join("idle.vmrs")) else { return };
    keep_for_fuzzing("kernel-checkpoint", &file);
    let (sound, damaged) = (fs::read(&file).unwrap(), tempfile::NamedTempFile::new().unwrap());
    let commands = [".dumpdebug", "lm", "k", "!process 0 7", "!db 0", "s -d nt L8000 1", ".vtl 1", "lm", "k"];
    let config = ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    // The tables and the registers come first.
    let damage = (prop::collection::vec(mutation(), 1..24), prop::sample::select(&[0x8000, usize::MAX][..]));
    let result = TestRunner::new(config).run(&damage, |(mutations, reach)| {
        let (head, rest) = sound.split_at(reach.min(sound.len()));
        let mut head = head.to_vec();
        mutations.iter().for_each(|it| it.apply(&mut head));
        fs::write(&damaged, [&head, rest].concat()).unwrap();
        let output = wdbg(&damaged).output(&commands);
        let errors = String::from_utf8_lossy(&output.stderr);
        prop_assert!(matches!(output.status.code(), Some(0 | 1)) && !errors.contains("panicked"), "{errors}");
        Ok(())
    });
    result.unwrap();
}
