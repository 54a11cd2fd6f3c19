//! Why a machine stopped, and which driver is blamed.

use serde_json::json;
use wdbg_protocol::tools::{bounded, inspect};

use super::writer::{Format, KernelDump, Machine, Saved};
use crate::{
    recorder::{Recorder, offline},
    support::{assert_contains, corpus, sample, wdbg},
};

const ALL_FILES: [&str; 4] = ["ntoskrnl.exe", "ntoskrnl.pdb", "widget.sys", "widget.pdb"];

/// The test kernel's crash, under another code.
fn stopped_with(code: u64, arguments: impl FnOnce(&KernelDump) -> [u64; 4]) -> Option<Saved> {
    let mut dump = KernelDump::new(Machine::X64)?;
    let (at, arguments) = (dump.symbol("KiBugCheckData"), arguments(&dump));
    [code]
        .into_iter()
        .chain(arguments)
        .zip(0..)
        .for_each(|(value, index)| dump.write_pointer(at + 8 * index, value));
    Some(dump.save(Format::Small))
}

#[test]
fn the_driver_that_faulted_is_blamed_with_symbols_and_without() {
    for machine in Machine::ALL {
        let Some(dump) = KernelDump::new(machine) else { return };
        for format in [Format::Small, Format::Full] {
            let [report, stack] = dump.save(format).open().run(["!analyze -v", ".ecxr; kc 1"]).answers;
            assert_contains(&report, "The likely driver is widget.sys, with high confidence");
            assert_contains(&report, "CONTEXT:  (.trap 0x");
            assert_contains(&report, "DRIVER_IRQL_NOT_LESS_OR_EQUAL_000000d1_widget.sys!WidgetReadStatus");
            assert!(stack.ends_with("widget!WidgetReadStatus"), "{machine:?} {stack}");
        }
        let bare = dump.save(Format::Small).without(&ALL_FILES).open().answer("!analyze -v");
        for part in [
            "IMAGE_NAME:  widget.sys",
            "PROCESS_NAME:  app.exe",
            "0002, The IRQL",
            "Part of the stack is guessed",
        ] {
            assert_contains(&bare, part);
        }
    }
}

#[test]
fn a_driver_on_the_stack_is_blamed_rather_than_the_kernel() {
    let Some(saved) = stopped_with(0xa, |it| [8, 2, 0, it.symbol("KeBugCheckEx")]) else { return };
    assert_contains(
        &saved.open().answer("!analyze"),
        "widget.sys, with medium confidence: it is on the stack",
    );
    assert_contains(&saved.without(&ALL_FILES).open().answer("!analyze"), "widget.sys, with low confidence");
}

#[test]
fn a_stack_goes_through_a_trap_frame() {
    for machine in Machine::ALL {
        let Some(dump) = KernelDump::new(machine) else { return };
        let exact = dump.save(Format::Small).open().stack("k");
        let fault =
            exact.iter().position(|it| it.site.starts_with("widget!WidgetReadStatus")).expect("the fault");
        assert!(fault > 1 && exact[fault + 1].site.starts_with("widget!"), "{exact:#?}");
        // The x86 routines are in assembly, and so have no frame data.
        assert_eq!(exact[fault + 1].guessed, machine == Machine::X86);
        if machine != Machine::Arm64 {
            let scanned = dump.save(Format::Small).without(&ALL_FILES[..2]).open().stack("k");
            let at = scanned.iter().position(|it| it.site == exact[fault].site).expect("the fault");
            assert_eq!(scanned[at + 1].site, exact[fault + 1].site);
        }
    }
}

#[test]
fn no_damage_to_a_dump_kills_the_console() {
    let mut random = fastrand::Rng::with_seed(8);
    for (machine, format) in [
        (Machine::X64, Format::Small),
        (Machine::X86, Format::Small),
        (Machine::X64, Format::Bitmap),
        (Machine::Arm64, Format::KernelRanges),
        (Machine::X86, Format::Full),
    ] {
        let Some(saved) = KernelDump::new(machine).map(|it| it.save(format)) else { return };
        let whole = std::fs::read(saved.path()).unwrap();
        // The file is mostly zeros and filler, and a change there would seldom be read.
        let used = Vec::from_iter(
            (8..whole.len() - 8)
                .step_by(4)
                .filter(|&it| ![[0; 4], *b"PAGE"].iter().any(|idle| whole[it..].starts_with(idle))),
        );
        for round in 0..12 {
            let mut bytes = whole.clone();
            for _ in 0..if round % 2 == 0 { 3 } else { 100 } {
                let at = used[random.usize(..if round % 2 == 0 { used.len().min(200) } else { used.len() })];
                let value = random.choice([0, u64::MAX, u64::MAX - 7, 1 << 63, 0x7fff_ffff, 1]).unwrap();
                bytes[at..][..8].copy_from_slice(&value.to_le_bytes());
            }
            bytes.truncate(if round == 0 { whole.len() / 2 } else { whole.len() });
            std::fs::write(saved.path(), bytes).unwrap();
            let output = saved.open().output(&[
                "!analyze -v",
                "lm",
                "~*k",
                "!pte @$ip",
                ".enumtag",
                "!process 0 7",
                "!stacks",
                "!object \\",
            ]);
            let errors = String::from_utf8_lossy(&output.stderr);
            assert!(
                matches!(output.status.code(), Some(0 | 1)) && !errors.contains("panicked"),
                "{machine:?} {format:?} {round}: {errors}"
            );
        }
    }
}

#[test]
fn nobody_is_blamed_for_a_stop_by_hand_or_by_the_hardware() {
    for (code, reason) in [(0xe2, "it was asked for"), (0x124, "the hardware reported it")] {
        let Some(saved) = stopped_with(code, |_| [0; 4]) else { return };
        let report = saved.open().answer("!analyze -v");
        assert_contains(&report, reason);
        assert!(!report.contains("MODULE_NAME"), "{report}");
    }
}

#[test]
fn a_stop_that_was_raised_elsewhere_blames_no_bystander() {
    let Some(saved) = stopped_with(0xef, |it| [it.symbol("AppProcess"), 0, 0, 0]) else { return };
    let report = saved.open().answer("!analyze -v");
    assert_contains(&report, "The process that it is about is app.exe.");
    assert!(report.ends_with("CRITICAL_PROCESS_DIED_000000ef_app.exe"), "{report}");
    assert!(!report.split("\n\n").next().unwrap().contains("widget"), "{report}");
}

#[test]
fn a_call_through_a_null_pointer_blames_its_caller() {
    let Some(mut dump) = KernelDump::new(Machine::X64) else { return };
    let (trap, data) = (dump.symbol("CrashTrapFrame"), dump.symbol("KiBugCheckData"));
    // As if the function that faulted had not been there: its return address is above its frame.
    let stack = dump.pointer_at(trap + 0x180) + 0x10;
    let writes = [(trap + 0x168, 0), (trap + 0x180, stack), (data + 8, 0), (data + 32, 0)];
    writes.into_iter().for_each(|(address, value)| dump.write_pointer(address, value));
    let report = dump.save(Format::Small).without(&ALL_FILES).open().answer("!analyze -v");
    assert_contains(&report, &format!("CONTEXT:  (.trap {trap:#x})"));
    assert_contains(&report, "The likely driver is widget.sys");
}

#[test]
fn commands_for_one_process_say_that_a_kernel_is_none() {
    let Some(dump) = KernelDump::new(Machine::X64) else { return };
    for answer in dump.save(Format::Small).open().run(["!peb", "!locks", "!address"]).answers {
        assert_contains(&answer, "needs a user-mode process");
    }
}

#[test]
fn a_code_is_explained_without_a_kernel() {
    let [power, mini, unknown, own] = sample("x64")
        .run(["!analyze -show 9f 3 10", "!analyze -show 1000007e", "!analyze -show 7777", "!analyze -show"])
        .answers;
    assert!(power.starts_with("DRIVER_POWER_STATE_FAILURE (9f)\n"), "{power}");
    assert_contains(&power.to_lowercase(), "arg2: 0000000000000010, the physical device object");
    assert_contains(&mini, "Arg1: 0000000000000000, The exception code");
    assert_contains(&unknown, "Unknown bug check (7777)");
    assert_contains(&own, "needs a Windows kernel");
}

#[test]
fn processors_and_trap_frames_are_selected() {
    let Some(dump) = KernelDump::new(Machine::X64) else { return };
    let (saved, trap) =
        (dump.save(Format::Bitmap), format!(".trap {:#x}; kc 1", dump.symbol("CrashTrapFrame")));
    let [trapped, reset, idle, wrong, control] =
        saved.open().run([&trap, ".trap; kc 1", "~1s; kc 1", "~2s", "r cr3"]).answers;
    assert_contains(&trapped, "rbx=????????????????");
    assert!(
        trapped.ends_with("widget!WidgetReadStatus") && reset.ends_with("nt!KeBugCheckEx"),
        "{trapped}\n{reset}"
    );
    assert!(idle.ends_with("nt!KiIdleLoop"), "{idle}");
    assert_eq!([wrong, control], ["2 is not a valid processor number", "cr3=00000000001aa000"]);
    assert_contains(&saved.open().text(&["~1s", "r rip"]), "\n1: kd> r rip\n");
}

#[test]
fn page_tables_lead_to_the_same_bytes() {
    for machine in Machine::ALL {
        let Some(dump) = KernelDump::new(machine) else { return };
        let saved = dump.save(Format::Full);
        for (address, kind) in [
            (dump.symbol("KiBugCheckData"), "V"),
            (machine.large_page(), "LARGE PAGE"),
            (machine.transition_page(), "transition"),
        ] {
            let commands = [
                format!("!pte {address:#x}"),
                format!("!vtop 0 {address:#x}"),
                format!("dd {address:#x} L1"),
            ];
            let [entries, walk, word] = saved.open().run(commands.each_ref().map(String::as_str)).answers;
            assert_contains(&entries, kind);
            let physical = walk.rsplit_once(' ').unwrap().1.trim_end_matches('.');
            let shown = saved.open().answer(&format!("!dd {physical} L1"));
            assert_eq!(shown, format!("#{physical:>8} {}", word.rsplit_once(' ').unwrap().1));
        }
    }
}

#[test]
fn the_tools_triage_a_kernel_dump() {
    let Some(saved) = KernelDump::new(Machine::X64).map(|it| it.save(Format::Small)) else { return };
    let (mut session, _) = Recorder::open(&saved.path(), offline());
    for (tool, part) in [
        ("windbg_openDump", "DRIVER_IRQL_NOT_LESS_OR_EQUAL (000000d1)"),
        ("windbg_analyze", "IMAGE_NAME:  widget.sys"),
        ("windbg_stack", "widget!WidgetReadStatus"),
        ("windbg_modules", "nt (ntoskrnl.exe)"),
        ("windbg_threads", "1  Processor"),
        ("windbg_symbolStatus", "widget"),
    ] {
        let text = bounded::call(&mut session, tool, json!({})).text;
        assert_contains(&text, part);
        assert!(!text.contains("SystemRoot"), "{text}");
    }
    assert_contains(
        &bounded::call(&mut session, "windbg_runCommand", json!({ "command": ".bugcheck" })).text,
        "000000D1",
    );

    let triage = inspect::TOOLS.iter().find(|it| it.name == "crash_triage").unwrap().run.unwrap();
    let found = triage(&mut session, json!({})).structured.unwrap();
    assert_eq!(found["bug_check"]["arguments"][1]["value"], "0x2");
    assert_eq!(found["blamed_frame"]["module"], "widget");
}

#[test]
fn real_small_dumps_give_their_drivers_with_no_symbols() {
    let Some(folder) = corpus().map(|it| it.join("kernel")) else { return };
    let commands = ["!analyze -v", "lm1mo", "lmt m nt", ".enumtag", "k"];
    let [report, drivers, date, tags, stack] =
        wdbg(folder.join("kdlib-arm64-e2/win10_arm64_mem.dmp")).run(commands).answers;
    assert!(report.starts_with("MANUALLY_INITIATED_CRASH (000000e2)."), "{report}");
    assert_contains(&report, "PROCESS_NAME:  System");
    assert_eq!(drivers.lines().count(), 228);
    assert_contains(&date, "2018 (5B1A4560)");
    assert!(tags.starts_with("{21BA7B61-05F8-41F1-9048C09493DCFE38} - 0x24 bytes\n  77 64 69"), "{tags}");
    assert_contains(&stack, "kbdhid+0x3a8c");

    let commands = [".bugcheck", "lm1mo", "u nt", "vertarget", "k", "!analyze"];
    let [stop, drivers, code, system, stack, report] =
        wdbg(folder.join("kdlib-arm32-rpi3/RPi3_ARM_mini.dmp")).run(commands).answers;
    assert_eq!(stop, "Bugcheck code 00000000\nArguments 00000000 00000000 00000000 00000000");
    assert_eq!(drivers.lines().count(), 136);
    assert_contains(&code, "Thumb-2 are not decoded");
    assert_contains(&stack, "are not read");
    assert_contains(&report, "The machine has not crashed.");
    assert_contains(&system, "Kernel base = 0x80c06000");
}
