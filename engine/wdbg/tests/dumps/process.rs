//! What a dump says of the system and the process: versions, times, handles and memory regions.

use crate::builder::{Cpu, Dump, Thread, le, padded};
use crate::support::assert_contains;

#[test]
fn system_and_misc_info_describe_the_target() {
    for (cpu, name) in [(Cpu::X64, "x64"), (Cpu::X86, "x86 compatible")] {
        let dump = Dump::new(cpu).one_module().threads(&[Thread::new(cpu, 1, 0x1000, 0x5000, &[0])]);
        let [target, process] = dump.open().run(["vertarget", "|"]).answers;
        assert_contains(&target, &format!("Windows 10 Version 19045 MP (4 procs) Free {name}"));
        assert_contains(&target, "Debug session time: Mon Jan  1 00:00:00.000 2024 (UTC + 0:00)");
        assert_contains(&target, "Process Uptime: 0 days 1:02:05.000");
        assert_contains(&target, "  Kernel time: 0 days 0:00:07.000\n  User time: 0 days 0:01:02.000");
        assert_eq!(process, ".  0\tid: 1a0\texamine\tname: C:\\app.exe");
    }
}

#[test]
fn unknown_and_unused_streams_are_passed_over() {
    let dump = Dump::new(Cpu::X64).stream(0, &[]).stream(0x1234_5678, b"private").stream(0, &[]);
    let dump = dump.one_module().threads(&[Thread::idle(7)]);
    assert_contains(&dump.open().answer("~"), "Id: 1a0.7");
}

#[test]
fn handle_descriptors_have_the_size_that_the_stream_declares() {
    for size in [32, 40, 56] {
        let mut dump = Dump::idle();
        let (event, file, name) =
            (dump.string("Event"), dump.string("File"), dump.string(r"\Logs\today.txt"));
        let (_, unknown_object_info) = dump.append(&le![0u32, 0x7777u32, 12u32]);
        let descriptor = |handle: u64, kind: u32, name: u32| {
            padded(le![handle, kind, name, 0u32, 0x12_019fu32, 2u32, 3u32, unknown_object_info], size)
        };
        let header = le![16u32, size as u32, 3u32, 0u32];
        let stream =
            [header, descriptor(4, event, 0), descriptor(0x5c, file, name), descriptor(0x60, event, 0)];
        let dump = dump.stream(12, &stream.concat());
        let [all, one] = dump.open().run(["!handle", "!handle 5c f"]).answers;
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_contains(&words(&all), "5c Type File");
        assert_contains(&words(&all), "3 Handles");
        assert_contains(&words(&all), "Event 2");
        assert_contains(&words(&one), "GrantedAccess 0x12019f");
        assert_contains(&words(&one), r"HandleCount 2 PointerCount 3 Name \Logs\today.txt");
    }
}

#[test]
fn memory_info_describes_the_region_of_an_address() {
    let region = |base: u64, size: u64, state: u32, protect: u32, kind: u32| {
        le![base, 0x2_0000_0000u64, 4u32, 0u32, size, state, protect, kind, 0u32]
    };
    let regions = [
        region(0x2_0000_0000, 0x1_0000_0000, 0x2000, 0, 0x2_0000),
        region(0x3_0000_0000, 0x3000, 0x1000, 0x20, 0x4_0000),
    ];
    for size in [48, 64] {
        let entries = regions.clone().map(|region| padded(region, size)).concat();
        let dump = Dump::idle().stream(16, &[le![16u32, size as u32, 2u64], entries].concat());
        let [reserved, code] = dump.open().run(["!vprot 200000000", "!vprot 300000010"]).answers;
        assert_contains(&reserved.replace('`', ""), "0000000100000000");
        assert_contains(&reserved, "MEM_RESERVE");
        for fact in ["PAGE_READWRITE", "MEM_COMMIT", "PAGE_EXECUTE_READ", "MEM_MAPPED", "00003000"] {
            assert_contains(&code, fact);
        }
    }
}
