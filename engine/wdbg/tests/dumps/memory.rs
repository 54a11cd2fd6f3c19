//! The two memory lists and the threads' stacks.

use crate::builder::{Cpu, Dump, Thread};
use crate::support::assert_contains;

/// The character column of `db`, where a byte that the dump lacks is `?`.
fn characters(dump: &Dump, address: u64, count: usize) -> String {
    let row = dump.open().answer(&format!("db {address:#x} L{count:#x}"));
    row[row.len() - count..].into()
}

fn with_stack(start: u64, stack: &[u8], stack_rva: Option<u32>) -> Dump {
    let thread = Thread { stack: stack.into(), stack_rva, ..Thread::new(Cpu::X64, 1, 0x1000, start, &[]) };
    Dump::new(Cpu::X64).one_module().threads(&[thread])
}

#[test]
fn either_list_is_read_in_any_order_and_gaps_stay_unknown() {
    let ranges: [(u64, &[u8]); 4] = [(0x500a, b"klm"), (0x5002, b"cde"), (0x5003, b""), (0x5005, b"fg")];
    let idle = Dump::idle;
    for dump in [idle().memory(&ranges), idle().memory64(&ranges), idle().pad_lists().memory(&ranges)] {
        assert_eq!(
            dump.open().answer("db 5000 L10"),
            "00000000`00005000  ?? ?? 63 64 65 66 67 ??-?? ?? 6b 6c 6d ?? ?? ??  ??cdefg???klm???"
        );
    }
}

#[test]
fn one_value_may_span_a_stack_and_both_lists() {
    let dump =
        with_stack(0x5000, &[1, 2, 3], None).memory(&[(0x5003, &[4, 5])]).memory64(&[(0x5005, &[6, 7, 8])]);
    let [whole, partial] = dump.open().run(["dq 5000 L1", "dq 5001 L1"]).answers;
    assert_eq!(whole, "00000000`00005000  08070605`04030201");
    assert_eq!(partial, "00000000`00005001  ????????`????????");
}

#[test]
fn where_ranges_overlap_the_lower_start_wins() {
    let ranges: [(u64, &[u8]); 3] = [(0x5004, b"BBBBBB"), (0x5001, b"CC"), (0x5000, b"AAAAAA")];
    for dump in [Dump::idle().memory(&ranges), Dump::idle().memory64(&ranges)] {
        assert_eq!(characters(&dump, 0x5000, 11), "AAAAAABBBB?");
    }
}

#[test]
fn with_equal_starts_the_first_listed_wins() {
    let dump = with_stack(0x5000, b"SSSSSSSS", None)
        .memory(&[(0x5000, b"AAAA"), (0x5000, b"BBBBBB")])
        .memory64(&[(0x5000, b"ZZ")]);
    assert_eq!(characters(&dump, 0x5000, 9), "ZZAABBSS?");
}

#[test]
fn a_stack_with_an_unusable_offset_is_found_by_address() {
    for rva in [0, 0xffff_fff0] {
        let dump = with_stack(0x5000, b"--------", Some(rva)).memory64(&[(0x5002, b"stack")]);
        assert_eq!(characters(&dump, 0x5000, 8), "??stack?");
    }
}

#[test]
fn a_range_past_the_end_of_the_address_space_does_not_wrap() {
    let dump = Dump::idle().memory(&[(u64::MAX - 3, b"lastwrap"), (0x5000, b"kept")]);
    assert_eq!(characters(&dump, 0, 4), "????");
    assert_eq!(characters(&dump, 0x5000, 4), "kept");
}

#[test]
fn a_hundred_thousand_ranges_are_all_there() {
    let words: Vec<_> = (0..100_000u32).map(u32::to_le_bytes).collect();
    let ranges: Vec<_> = (0..).zip(&words).map(|(i, word)| (0x1000_0000 - 8 * i, &word[..])).collect();
    let dump = Dump::idle().memory(&ranges);
    assert_contains(&dump.open().answer("dd 10000000-8*0n99999 L3"), "0001869f ???????? 0001869e");
}

// Windows would fill the holes of these files with real zeros.
#[cfg(unix)]
mod sparse {
    use super::*;
    use crate::builder::{Context, le};

    const GIB: u64 = 1 << 30;

    #[test]
    fn streams_may_follow_gigabytes_of_memory() {
        let dump = Dump::new(Cpu::X64)
            .sparse_memory64(&[(0x10_0000_0000, 4 * GIB - 0x10_0000, b"tail")])
            .one_module()
            .threads(&[Thread::new(Cpu::X64, 7, 0x40_0010, 0x5000, &[0x1234])])
            .thread_names(&[(7, "Late")])
            .exception(7, 0x40_0010, 0x45, &Context::new(Cpu::X64, 0x40_0010, 0x5000));
        let [threads, record, stack] = dump.open().run(["~", ".exr -1", "dq @rsp L1"]).answers;
        assert_contains(&threads, "Id: 1a0.7 Suspend: 0 Teb: 00000000`7f007000 Unfrozen \"Late\"");
        assert_contains(&record, "(app+0x0000000000000010)");
        assert_contains(&stack, "00000000`00001234");
        assert_eq!(characters(&dump, 0x10_fff0_0000 - 5, 6), ".tail?");
    }

    #[test]
    fn ranges_and_their_offsets_may_pass_32_bits() {
        let (first, second) = (0x10_0000_0000, 0x20_0000_0000);
        let ranges: [(u64, u64, &[u8]); 3] =
            [(first, 8 * GIB + 4, b"eight"), (second, 12 * GIB, b"twen"), (second + 12 * GIB, 2, b"ty")];
        let dump = Dump::idle().sparse_memory64(&ranges);
        assert_eq!(characters(&dump, first + 8 * GIB - 2, 7), ".eight?");
        assert_eq!(characters(&dump, second + 12 * GIB - 4, 7), "twenty?");
    }

    #[test]
    fn a_thread_name_may_lie_past_4_gib() {
        let name = le![6u32, 'F' as u16, 'a' as u16, 'r' as u16];
        let (size, placeholder) = (5 * GIB, le![1u32, 1u32, 0u64]);
        let dump = Dump::idle().stream(24, &placeholder);
        let entry = dump.path().metadata().unwrap().len() - 8;
        let dump = dump.sparse_memory64(&[(0x10_0000_0000, size, &name)]);
        let file = std::fs::File::options().write(true).open(dump.path()).unwrap();
        let offset = file.metadata().unwrap().len() - name.len() as u64;
        std::os::unix::fs::FileExt::write_all_at(&file, &le![offset], entry).unwrap();
        assert_contains(&dump.open().answer("~"), "Unfrozen \"Far\"");
    }
}
