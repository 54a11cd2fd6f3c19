//! A dump that is served gives the answers that it gives by itself.

use super::{assert_same, attach, serve_dump, tcp, x64_dump};
use crate::kernel::writer::{Format, KernelDump, Machine, Paging, SERVICE_ROOT, USER_TEXT};
use crate::support::assert_contains;

fn check(dump: Option<KernelDump>) {
    let Some(dump) = dump else { return };
    let (saved, machine) = (dump.save(Format::Bitmap), dump.machine);
    let server = serve_dump(&saved, &[]);
    let text = |address: u64| format!("da {address:x}");
    // Only a live ARM64 kernel gives its debug registers.
    let all_registers = if machine == Machine::Arm64 { "rM 47" } else { "rM 1ff" };
    let commands = [
        "r",
        "kv",
        "lm",
        "lmvm widget",
        "x widget!*",
        "u",
        ".bugcheck",
        "!process 0 7",
        "!thread",
        "!stacks 2",
        "!running -it",
        "!pcr 1",
        "!prcb",
        "!irql",
        "!drvobj widget 7",
        "!devstack Widget0",
        "!irp nt!CrashIrp 1",
        r"!object \Driver",
        "dt nt!_EPROCESS @$proc",
        "!pte nt",
        &format!("!pte {:x}", machine.bad_address()),
        &format!("!vtop {SERVICE_ROOT:x} {USER_TEXT:x}"),
        "!db 2bb000 L20",
        &text(machine.large_page()),
        &text(machine.transition_page()),
        &text(machine.far_page()),
        &format!("db {:x} L20", machine.far_page() + 0xff0),
        &format!("s -a {:x} L?1001000 \"far page\"", machine.transition_page()),
        &text(USER_TEXT),
        ".process nt!ServiceProcess",
        &text(USER_TEXT),
        ".process",
        &text(USER_TEXT),
        ".thread nt!PollThread",
        "k",
        "~0s",
        all_registers,
        "k",
        "~1s",
        all_registers,
        "k",
    ];
    assert_same(attach(&tcp(&server.address), &saved), &saved, commands);
}

#[test]
fn x64() {
    check(KernelDump::new(Machine::X64));
}

#[test]
fn x64_with_five_levels() {
    check(KernelDump::new(Machine::X64).map(|it| it.with_paging(Paging::FiveLevel)));
}

#[test]
fn x86() {
    check(KernelDump::new(Machine::X86));
}

#[test]
fn arm64() {
    check(KernelDump::new(Machine::Arm64));
}

#[test]
fn a_small_dump_has_scraps_of_memory_and_no_page_tables() {
    let Some(mut dump) = KernelDump::new(Machine::X64) else { return };
    let scrap = dump.machine.far_page() + 0x1123;
    dump.write(scrap, b"scrap");
    let saved = dump.save(Format::Small);
    let server = serve_dump(&saved, &[]);
    let commands = ["r", "k", &format!("db {:x} L10", scrap), "!pte nt"];
    assert_same(attach(&tcp(&server.address), &saved), &saved, commands);
}

#[test]
fn a_crash_is_analysed_and_cannot_be_run_from() {
    let Some(saved) = x64_dump() else { return };
    let server = serve_dump(&saved, &[]);
    let [analysis, run, stack] = attach(&tcp(&server.address), &saved).run(["!analyze -v", "g", "k"]).answers;
    assert_contains(&analysis, "The likely driver is widget.sys");
    assert_eq!(run.matches("cannot run").count(), 1, "{run}");
    assert_contains(&stack, "widget!WidgetReadStatus");
}
