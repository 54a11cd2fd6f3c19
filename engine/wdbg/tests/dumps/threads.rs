//! Thread lists, names, contexts and the exception.

use insta::assert_snapshot;

use crate::builder::{CONTROL, Context, Cpu, Dump, INTEGER, NEW_YEAR, Thread, le, padded};
use crate::support::assert_contains;

const THREE_THREADS: &str = "\
.  0  Id: 1a0.11 Suspend: 0 Teb: 00000000`7f011000 Unfrozen
   1  Id: 1a0.33 Suspend: 0 Teb: 00000000`7f033000 Unfrozen
   2  Id: 1a0.22 Suspend: 0 Teb: 00000000`7f022000 Unfrozen";

fn three_threads() -> [Thread; 3] {
    [0x11, 0x33, 0x22].map(Thread::idle)
}

fn with_context(cpu: Cpu, context: Context) -> Dump {
    Dump::new(cpu).threads(&[Thread { context, ..Thread::new(cpu, 1, 0, 0x2000, &[0; 8]) }]).one_module()
}

fn x64_context() -> Context {
    Context::new(Cpu::X64, 0x40_0123, 0x2000).set("rax", 0xaaaa).set("r15", 0xf15)
}

fn x86_context() -> Context {
    Context::new(Cpu::X86, 0x40_0123, 0x2000).set("eax", 0xaaaa).set("ebp", 0x2010)
}

#[test]
fn every_form_of_thread_list_gives_the_same_threads() {
    let new = || Dump::new(Cpu::X64).one_module();
    let threads = three_threads();
    for dump in [new().threads(&threads), new().threads_ex(&threads), new().pad_lists().threads(&threads)] {
        let [list, rsp] = dump.open().run(["~", "~2r rsp"]).answers;
        assert_eq!(list, THREE_THREADS);
        assert_eq!(rsp, "rsp=0000000000220000");
    }
}

#[test]
fn names_go_to_threads_by_id() {
    let names = [(0x22, "Größe 線 🧵"), (0x99, "of no thread"), (0x11, "Main")];
    let dump = Dump::new(Cpu::X64).one_module().threads(&three_threads()).thread_names(&names);
    assert_snapshot!(dump.open().answer("~"), @r#"
    .  0  Id: 1a0.11 Suspend: 0 Teb: 00000000`7f011000 Unfrozen "Main"
       1  Id: 1a0.33 Suspend: 0 Teb: 00000000`7f033000 Unfrozen
       2  Id: 1a0.22 Suspend: 0 Teb: 00000000`7f022000 Unfrozen "Größe 線 🧵"
    "#);
}

#[test]
fn a_name_cannot_forge_lines_or_control_the_terminal() {
    let dump = Dump::idle().thread_names(&[(1, "one\n0:000> two\x1b[2J")]);
    let text = dump.open().text(&["~"]);
    assert!(text.lines().any(|line| line.contains("one") && line.contains("two")), "{text}");
    assert!(!text.contains('\x1b'), "{text:?}");
}

#[test]
fn thread_info_gives_times_and_the_start_address() {
    let created = (u64::from(NEW_YEAR) + 11_644_473_600 - 60) * 10_000_000;
    let info = |id: u32, start: u64| {
        le![id, 0u32, 0u32, 0x103u32, created, 0u64, 12_500_000u64, 615_000_000u64, start, 15u64]
    };
    for size in [64, 80] {
        let entries = [info(0x22, 0x40_0200), info(0x11, 0x40_0100)].map(|entry| padded(entry, size));
        let stream = [le![12u32, size as u32, 2u32], entries.concat()].concat();
        let dump = Dump::new(Cpu::X64).one_module().threads(&three_threads()).stream(17, &stream);
        let [thread, times] = dump.open().run(["~0", ".ttime"]).answers;
        assert_contains(&thread, "Start: app+0x100 (00000000`00400100)");
        assert_contains(&thread, "Priority: 0  Priority class: 32  Affinity: f");
        assert_contains(&times, "Created: Sun Dec 31 23:59:00.000 2023 (UTC + 0:00)");
        assert_contains(&times, "Kernel:  0 days 0:00:01.250\nUser:    0 days 0:01:01.500");
    }
}

#[test]
fn an_x64_context_may_be_short_or_long() {
    for size in [256, 1232, 1647, 11_000] {
        let registers = with_context(Cpu::X64, x64_context().resized(size)).open().answer("r");
        for register in ["rax=000000000000aaaa", "r15=0000000000000f15", "rip=0000000000400123"] {
            assert_contains(&registers, register);
        }
    }
}

#[test]
fn an_x86_context_may_be_short_or_long() {
    // 1232 is the size of an x64 context: the processor decides the layout, not the size.
    for size in [204, 716, 1232, 2747] {
        let registers = with_context(Cpu::X86, x86_context().resized(size)).open().answer("r");
        assert_contains(&registers, "eax=0000aaaa");
        assert_contains(&registers, "eip=00400123 esp=00002000 ebp=00002010");
    }
}

#[test]
fn registers_outside_the_context_flags_are_unavailable() {
    let dump = with_context(Cpu::X64, x64_context().flags(CONTROL));
    let [registers, value, stack] = dump.open().run(["r", "? @rax", "kc"]).answers;
    assert_contains(&registers, "rax=????????????????");
    assert_contains(&registers, "rip=0000000000400123 rsp=0000000000002000 rbp=????????????????");
    assert!(!value.contains("Evaluate expression"), "{value}");
    assert_contains(&stack, "app");

    let registers = with_context(Cpu::X86, x86_context().flags(CONTROL)).open().answer("r");
    assert_contains(&registers, "eax=????????");
    assert_contains(&registers, "eip=00400123 esp=00002000 ebp=00002010");
}

#[test]
fn a_context_without_control_registers_has_no_stack() {
    let dump = with_context(Cpu::X64, x64_context().flags(INTEGER));
    let [registers, stack] = dump.open().run(["r", "k"]).answers;
    assert_contains(&registers, "rax=000000000000aaaa");
    assert_contains(&registers, "rip=???????????????? rsp=????????????????");
    assert!(!stack.contains("app+0x123"), "{stack}");
}

#[test]
fn a_thread_without_a_context_costs_only_its_own_registers() {
    let mut threads = three_threads();
    threads[1].context = x64_context().resized(0);
    let dump = Dump::new(Cpu::X64).one_module().threads(&threads);
    let [list, lost, kept] = dump.open().run(["~", "~1r rsp", "~2r rsp"]).answers;
    assert_eq!(list, THREE_THREADS);
    assert!(!lost.contains("rsp=0"), "{lost}");
    assert_eq!(kept, "rsp=0000000000220000");
}

#[test]
fn the_exception_selects_its_thread_and_has_a_context_of_its_own() {
    let dump = Dump::new(Cpu::X64).one_module().threads(&three_threads());
    let dump = dump.exception(0x22, 0x40_0123, 0xdead_0000_beef, &x64_context().resized(1647));
    let commands = [".lastevent", ".exr -1", "r rsp", ".ecxr", "r rsp", ".cxr", "r rsp"];
    let [event, record, before, _, during, _, after] = dump.open().run(commands).answers;
    assert_contains(&event, "Last event: 1a0.22: Access violation - code c0000005");
    assert_snapshot!(record, @r"
    ExceptionAddress: 0000000000400123 (app+0x0000000000000123)
       ExceptionCode: c0000005 (Access violation)
      ExceptionFlags: 00000000
    NumberParameters: 2
       Parameter[0]: 0000000000000001
       Parameter[1]: 0000dead0000beef
    Attempt to write to address 0000dead0000beef
    ");
    assert_eq!(before, "rsp=0000000000220000");
    assert_contains(&during, "rsp=0000000000002000");
    assert_eq!(after, before);
}

#[test]
fn sign_extended_x86_addresses_are_32_bits() {
    let context = Context::new(Cpu::X86, 0x8040_0123, 0x2000);
    let dump = with_context(Cpu::X86, context.clone())
        .memory(&[(0xffff_ffff_9000_0000, b"high\0")])
        .exception(1, 0xffff_ffff_8040_0123, 0xffff_ffff_9000_0000, &context);
    let [record, text] = dump.open().run([".exr -1", "da 90000000"]).answers;
    assert_contains(&record, "ExceptionAddress: 80400123");
    assert_contains(&record, "Attempt to write to address 90000000");
    assert_eq!(text, "90000000  \"high\"");
}

#[test]
fn an_exception_on_an_unlisted_thread_is_still_shown() {
    let dump = Dump::idle().exception(0x77, 0x40_0123, 0x45, &x64_context());
    let [record, registers] = dump.open().run([".exr -1", ".ecxr"]).answers;
    assert_contains(&record, "Attempt to write to address 0000000000000045");
    assert_contains(&registers, "rax=000000000000aaaa");
}

fn three_idle_threads() -> Dump {
    Dump::new(Cpu::X64).one_module().threads(&three_threads())
}

#[test]
fn every_selector_finds_its_thread() {
    let dump = three_idle_threads().exception(0x22, 0x40_0123, 0, &x64_context());
    let commands =
        ["~1s", "~.e ?@$tid", "~#e ?@$tid", "~0e ?@$tid", "~~[22]e ?@$tid", "~[3-2] E ?@$tid", "~e ?@$tid"];
    let answers = dump.open().run(commands).answers;
    let ids: Vec<_> = answers[1..].iter().map(|answer| &answer[answer.len() - 2..]).collect();
    assert_eq!(ids, ["33", "22", "11", "22", "33", "33"]);
}

#[test]
fn commands_run_for_each_thread_and_an_error_costs_one_thread() {
    let commands = ["~*e r rsp; ? 6/(@$tid-33); r rsp", "r rsp"];
    let [each, after] = three_idle_threads().open().run(commands).answers;
    let starts: Vec<_> =
        each.lines().map(|line| if line.starts_with("rsp") { &line[14..16] } else { &line[..4] }).collect();
    assert_eq!(starts, ["11", "Eval", "11", "33", "Oper", "22", "Eval", "22"], "{each}");
    assert_eq!(after, "rsp=0000000000110000");
}

#[test]
fn freezing_and_suspending_are_counted() {
    let commands = ["~*f; ~1f; ~*u; ~2n; ~2n; ~n; ~*m; ~", "~1u; ~2m; ~", "~1u"];
    let transcript = three_idle_threads().open().run(commands);
    let [held, released, too_often] = &transcript.answers;
    assert_eq!(
        held.lines().collect::<Vec<_>>(),
        [
            ".  0  Id: 1a0.11 Suspend: 0 Teb: 00000000`7f011000 Unfrozen",
            "   1  Id: 1a0.33 Suspend: 0 Teb: 00000000`7f033000 Frozen  ",
            "   2  Id: 1a0.22 Suspend: 1 Teb: 00000000`7f022000 Unfrozen",
        ]
    );
    assert_eq!(released, THREE_THREADS);
    assert_eq!(too_often, "Invalid thread 1 freeze count, ignoring");
    transcript.assert_notice(&["dump cannot run", "freezing"]);
}

#[test]
fn a_selector_that_fits_nothing_is_an_error() {
    let commands = ["~3f", "~~[44]s", "~*s", "|1s", "|*s", "|~[1] k", "~1 lm", "~"];
    let answers = three_idle_threads().open().run(commands).answers;
    answers[..3].iter().for_each(|answer| assert_contains(answer, "^ Illegal thread error"));
    answers[3..6].iter().for_each(|answer| assert_contains(answer, "^ Illegal process error"));
    assert_eq!(answers[6], "          ^ Syntax error in '~1 lm'");
    assert_eq!(answers[7], THREE_THREADS);
}

#[test]
fn a_process_selector_precedes_any_command() {
    let [value, switched, shown] = three_idle_threads().open().run(["|~[1a0] ~2r rsp", "|0s", "~s"]).answers;
    assert_eq!(value, "rsp=0000000000220000");
    assert_eq!(switched, shown);
    assert_contains(&shown, "00000000`00001000");
}
