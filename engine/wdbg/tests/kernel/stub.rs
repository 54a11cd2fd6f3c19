//! A Windows guest through QEMU's GDB stub.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::dialogue::{Dialogue, eventually};
use crate::guest::{Guest, Request};
use crate::support::{Console, assert_contains, frames, isolate};

/// The command that has a request served, and stops there.
pub fn served(request: Request) -> String {
    format!("{}; g nt!KiRequestDone", request.command())
}

pub fn until_stop(request: Request) -> String {
    format!("{}; g", request.command())
}

/// Runs the commands in one session, and asserts that each prints these things in this order.
#[track_caller]
pub fn check<const N: usize>(console: Console, cases: [(&str, &[&str]); N]) -> Vec<String> {
    let run = console.run(cases.map(|it| it.0));
    for ((command, parts), answer) in cases.iter().zip(&run.answers) {
        let rest = parts.iter().try_fold(answer.as_str(), |rest, part| Some(rest.split_once(part)?.1));
        assert!(rest.is_some(), "no {parts:?} after {command}:\n{answer}");
    }
    run.notices
}

fn functions(stack: &str) -> Vec<String> {
    frames(stack).iter().map(|it| it.site.split('+').next().unwrap().into()).collect()
}

/// A console that is talked to, and its cache.
pub fn dialogue(guest: &Guest, target: &[&str]) -> (Dialogue, impl Sized + use<>) {
    let mut command = guest.wdbg(target);
    let cache = isolate(&mut command);
    (Dialogue::start(command), cache)
}

pub fn break_in(wdbg: &Dialogue) {
    kill(Pid::from_raw(wdbg.id() as i32), Signal::SIGINT).unwrap();
}

#[test]
fn the_commands_of_a_kernel_dump_work() {
    let Some(guest) = Guest::start() else { return };
    let at = |name| format!("{:016x}", guest.symbol(name));
    let notices = check(
        guest.console(),
        [
            (
                "g nt!KiTakeRequest; vertarget",
                &["Kernel Version 19041 MP (2 procs)", "base = 0xfffff800`12000000"],
            ),
            ("lm", &[" nt ", " widget ", " hoard ", "Unloaded modules", "gizmo.sys"]),
            ("k", &["nt!KiTakeRequest", "nt!KiWorkLoop+", "nt!KiSystemStartup+"]),
            ("~", &[".  0  Processor", "   1  Processor"]),
            ("!process 0 0", &["Image: System", "Image: app.exe", "Image: service.exe"]),
            ("!thread", &["Cid 01a4.01a8", "RUNNING on processor 0", "nt!KiWorkLoop+"]),
            ("!thread nt!PollThread", &["nt!KeWaitForSingleObject+", "widget!WidgetPoll+"]),
            (
                "!drvobj Widget 2",
                &["\\Driver\\Widget", "IRP_MJ_DEVICE_CONTROL", "widget!WidgetDeviceControl"],
            ),
            ("!object \\Device", &["Widget0"]),
            ("!pte nt", &["PTE at FFFFF6FC00090000", "pfn 801 "]),
            ("!vtop 1aa000 fffff80012000002", &["physical address 801002"]),
            ("!db 801000 L2", &["4d 5a"]),
            ("!db fee00000 L4", &["failed"]),
            (
                "r cr3, idtr, idtl, tr",
                &[&format!("cr3={} idtr={} idtl=0fff tr=0040", at("APP_ROOT"), at("nt!KiIdt"))],
            ),
            ("r idtr = 0", &["cannot change descriptor tables"]),
            ("da 7ffd0f00", &["\"app.exe\""]),
            (".process nt!ServiceProcess; da 7ffd0f00", &["\"service.exe\""]),
            ("t; da 7ffd0f00", &["\"app.exe\""]),
            ("~1s", &[]),
            ("k; r cr3", &["nt!KiIdleLoop+", &at("SYSTEM_ROOT")]),
            ("!pcr", &[&format!("KPCR for Processor 1 at {}", at("nt!KiPcr1"))]),
        ],
    );
    assert_eq!(notices, ["**** NT ACTIVE PROCESS DUMP ****"]);
    guest.assert_runs();
}

#[test]
fn memory_ports_and_model_specific_registers_are_the_machines() {
    let Some(guest) = Guest::start() else { return };
    let low_half = |name| format!("`{:08x}", guest.symbol(name) as u32);
    let physical = guest.symbol("nt!Total") - guest.symbol("KERNEL_BASE") + 0x80_1000;
    check(
        guest.console(),
        [
            (&format!("!ed {physical:x} 0n100; ? dwo(nt!Total)"), &["expression: 100 "]),
            ("eq nt!ExPool+ffc 1122334455667788; dq nt!ExPool+ffc L1", &["11223344`55667788"]),
            ("ed ffffa001dead0010 1", &["Memory access error"]),
            (&format!("ob 82 41; {}; ib 83", served(Request::UsePorts)), &["83: 42"]),
            ("od cf8 80000000; id cfc; iw cfe", &["12378086", "1237"]),
            ("rdmsr c0000101", &[&low_half("nt!KiPcr0")]),
            ("~1s; rdmsr c0000101", &[&low_half("nt!KiPcr1")]),
            ("wrmsr c0000102 1234; rdmsr c0000102", &["00001234"]),
            ("rdmsr c0000082", &["does not give MSR c0000082"]),
        ],
    );
    assert_eq!(guest.read("nt!Total"), 100);
}

#[test]
fn breakpoints_and_steps_stop_the_kernel() {
    let Some(guest) = Guest::start() else { return };
    check(
        guest.console(),
        [
            (
                &format!("bp nt!Square 2; {}", until_stop(Request::Compute)),
                &["Breakpoint 0 hit", "nt!Square:"],
            ),
            ("db nt!Square L1", &["  50 "]),
            (".lines; l+t; p; p; dv", &["Value = 2", "Product = 4"]),
            ("bc *; l-t; gu; r eax = 0n100; k", &["nt!SumOfSquares+", "nt!KiServeRequest+"]),
            ("ba w4 nt!Total; g; ? dwo(nt!Total)", &["Breakpoint 0 hit", "expression: 110 "]),
            ("bc *; ba e1 nt!KiTick \".if (@ecx == 0) { gc }\"; g; k", &["nt!KiTick", "nt!KiIdleLoop+"]),
            ("t; .printf \"on %d\\n\", @$prcb == poi(nt!KiProcessorBlock + 8)", &["nt!KiTick+", "on 1"]),
            // A step over `hlt` ends with the next tick.
            ("bc *; g nt!HalProcessorIdle; t; t", &["nt!HalProcessorIdle+0x1"]),
        ],
    );
    guest.assert_runs();
}

#[test]
fn no_hit_is_lost_or_doubled_when_both_processors_meet_a_breakpoint() {
    let Some(guest) = Guest::start() else { return };
    let count = "r $t0 = @$t0 + (@ecx == 0); r $t1 = @$t1 + (@ecx == 1); .if (@$t0 < 0n40) { gc }";
    let [_, report] = guest
        .console()
        .run([
            "g nt!KiTakeRequest; r $t2 = dwo(nt!Ticks); r $t3 = dwo(nt!Ticks + 4)",
            &format!("bp nt!KiTick \"{count}\"; g; .printf \"=%d %d %d\\n\", dwo(nt!Ticks) - @$t2, @$t1, dwo(nt!Ticks + 4) - @$t3"),
        ])
        .answers;
    let numbers = report.rsplit_once('=').unwrap().1.split(' ').map(|it| it.parse::<i32>().unwrap());
    let [first_ticks, hits, ticks] = Vec::from_iter(numbers)[..] else { panic!("{report}") };
    assert_eq!(first_ticks, 39);
    // Processor 1 may have been between the breakpoint and its count, at either end.
    assert!(hits > 0 && (hits - ticks).abs() <= 1, "{report}");
}

/// `last` is run at the start of `DriverEntry`.
pub fn check_drivers(console: Console, last: (&str, &[&str])) {
    let (load, unload) = (until_stop(Request::LoadDriver), served(Request::UnloadDriver));
    check(
        console,
        [
            (&served(Request::Print), &["Hello from the guest, after 0 requests\nnt!KiRequestDone:"]),
            (&format!("bu sprocket!DriverEntry; {load}"), &["Breakpoint 0 hit", "sprocket!DriverEntry:"]),
            ("lm m sprocket; g nt!KiRequestDone", &["fffff800`45a00000", "Sprocket has started"]),
            (&unload, &["Sprocket is leaving"]),
            ("bl; lm", &[" eu ", "Unloaded modules", "sprocket.sys"]),
            (&format!("sxe ld:sprocket; {load}; k"), &["nt!DbgLoadImageSymbols+", "nt!MmLoadSystemImage+"]),
            ("g", &["Breakpoint 0 hit"]),
            last,
        ],
    );
}

#[test]
fn drivers_come_and_go_and_print() {
    let Some(guest) = Guest::start() else { return };
    check_drivers(
        guest.console(),
        ("p; p; p; p; p; p; p; p; gu", &["Sprocket has started", "nt!IopStartDriver+"]),
    );
    guest.assert_runs();
}

#[test]
fn a_breakpoint_instruction_is_kept_from_the_kernel_unless_it_is_passed_on() {
    let Some(guest) = Guest::start() else { return };
    let stop = until_stop(Request::Break);
    let at_instruction: &[&str] = &["Break instruction exception", "nt!DbgBreakPoint:", "int     3"];
    check(
        guest.console(),
        [
            (&stop, at_instruction),
            ("k", &["nt!DbgBreakPoint\n", "nt!KiServeRequest+"]),
            ("g nt!KiRequestDone", &["nt!KiRequestDone:"]),
            (&stop, at_instruction),
        ],
    );
    guest.assert_runs();
    check(guest.console(), [(&stop, at_instruction), ("gn; .bugcheck", &["Bugcheck code 0000001E"])]);
}

#[test]
fn a_bug_check_stops_the_machine_and_is_analysed() {
    let Some(guest) = Guest::start() else { return };
    let text = guest.console().text(&[&until_stop(Request::Fault), "k", "!analyze -v"]);
    assert_contains(&text, "*** Fatal System Error: 0x000000d1\n");
    assert_contains(&text, "(0xFFFFA001DEAD0010,0x0000000000000002,0x0000000000000000,0xFFFFF8004560100E)");
    assert_eq!(
        functions(&text)[..4],
        ["nt!KeBugCheckEx", "nt!KiBugCheckDispatch", "nt!KiPageFault", "widget!WidgetReadStatus"]
    );
    assert_contains(&text, "DRIVER_IRQL_NOT_LESS_OR_EQUAL");
    assert_contains(&text, "IMAGE_NAME:  widget.sys");
    // Whoever comes later finds the blue screen.
    check(guest.console(), [(".bugcheck", &["Bugcheck code 000000D1"])]);
}

#[test]
fn a_breakpoint_on_the_bug_check_is_one_stop() {
    let Some(guest) = Guest::start() else { return };
    check(
        guest.console(),
        [
            (&format!("bp nt!KeBugCheckEx; {}", until_stop(Request::BugCheck)), &["Breakpoint 0 hit"]),
            (".bugcheck", &["000000E2", "00000000`00000001", "00000000`00000004"]),
            ("g nt!KeBugCheck2", &["nt!KeBugCheck2:"]),
        ],
    );
}

#[test]
fn the_kernel_is_found_again_after_each_reset() {
    let Some(guest) = Guest::start() else { return };
    let reset = format!("bc *; g nt!KiTakeRequest; bu nt!KiTakeRequest; {}", Request::Reset.command());
    check(
        guest.console(),
        [
            ("bu nt!KiTick; .reboot", &["Breakpoint 0 hit", "fffff800`122"]),
            ("lm m nt", &["fffff800`12200000"]),
            (&format!("bc *; {}", served(Request::Print)), &["after 0 requests"]),
            (&format!("{reset}; g"), &["Breakpoint 0 hit", "fffff800`124"]),
            ("bc *; .crash", &["nt!KeBugCheckEx:"]),
            (".bugcheck; k", &["Bugcheck code 00000080", "nt!KiNmiInterrupt+"]),
        ],
    );
}

#[test]
fn the_kernel_is_found_from_user_mode_under_kva_shadowing() {
    let Some(guest) = Guest::start() else { return };
    guest.request(Request::EnterUserMode);
    eventually(|| guest.monitor("info registers -a").matches("CPL=3").count() == 2);
    check(
        guest.console(),
        [
            ("r cs, cr3", &["cs=0033", &format!("{:x}", guest.symbol("SHADOW_ROOT"))]),
            ("!process 0 0; da 7ffd0f00", &["Image: System", "\"app.exe\""]),
            ("t; lm m nt", &["00000000`004010", "fffff800`12000000"]),
            ("eb 7ffd0e00 0; g nt!KiRequestDone", &["nt!KiRequestDone:"]),
        ],
    );
}

#[test]
fn the_kernel_is_found_while_a_processor_is_in_the_secure_kernel() {
    let Some(guest) = Guest::start() else { return };
    guest.serve(Request::StartSecureCalls);
    // Holds processor 0 there.
    let hold = format!(
        "ba e1 {:x}; g; r rip = {:x}",
        guest.symbol("securekernel!SkAdd"),
        guest.symbol("securekernel!SkiUnexpectedTrap")
    );
    check(guest.console(), [(&hold, &["Breakpoint 0 hit"]), ("lm m nt", &["fffff800`12000000"])]);
    check(
        guest.console(),
        [
            ("~0s; r cr3", &[&format!("{:x}", guest.symbol("SECURE_ROOT"))]),
            ("!process 0 0", &["Image: System"]),
        ],
    );
}

#[test]
fn a_machine_that_has_not_started_is_waited_for_only_if_it_is_said_to_be_windows() {
    let Some(guest) = Guest::paused() else { return };
    let (mut wdbg, _cache) = dialogue(&guest, &["--gdb", &guest.address]);
    assert_contains(&wdbg.read_to("0:000>"), "0000fff0");
    // Killed, it leaves the machine paused.
    drop(wdbg);
    assert_contains(&guest.monitor("info status"), "paused");
    let console = Console::of(guest.wdbg(&["-k", &format!("gdb:{}", guest.address)]));
    check(
        console,
        [("lm m nt", &["fffff800`12000000"]), (&served(Request::Print), &["Hello from the guest"])],
    );
}

#[test]
fn a_running_kernel_is_broken_into_and_its_end_is_told() {
    let Some(guest) = Guest::start() else { return };
    let (mut wdbg, _cache) = dialogue(&guest, &["--gdb", &guest.address]);
    wdbg.read_to("kd>");
    wdbg.send("g");
    guest.request(Request::Print);
    wdbg.read_to("Hello from the guest");
    break_in(&wdbg);
    wdbg.send("lm m nt");
    wdbg.read_to("fffff800`12000000 ");
    assert_contains(&guest.monitor("info status"), "paused");

    wdbg.send("g");
    guest.assert_runs();
    guest.monitor("quit");
    wdbg.send("r");
    let (code, rest) = wdbg.finish();
    assert_eq!(code, Some(0));
    assert_contains(&rest, "switched off");
}

/// The address of a relay to the stub that, as KVM does, has only four processor breakpoints.
fn with_four_registers(guest: &Guest) -> String {
    let (listener, mut stub) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), TcpStream::connect(&guest.address).unwrap());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let mut debugger = listener.accept().unwrap().0;
        [&debugger, &stub].iter().for_each(|it| it.set_nodelay(true).unwrap());
        let (mut replies, mut copy) = (stub.try_clone().unwrap(), debugger.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut replies, &mut copy));
        let (mut requests, mut used) = (BufReader::new(debugger.try_clone().unwrap()), HashSet::new());
        let mut relay = || -> io::Result<()> {
            let (mut packet, mut checksum) = (vec![0], [0; 2]);
            requests.read_exact(&mut packet)?;
            if packet != b"$" {
                return stub.write_all(&packet);
            }
            requests.read_until(b'#', &mut packet)?;
            requests.read_exact(&mut checksum)?;
            match &packet[1..] {
                [b'Z', b'1'..=b'4', ..] if used.len() == 4 => return debugger.write_all(b"+$E22#a9"),
                [b'Z', b'1'..=b'4', ..] => _ = used.insert(packet[2..].to_vec()),
                [b'z', rest @ ..] => _ = used.remove(rest),
                _ => {}
            }
            stub.write_all(&[&packet[..], &checksum].concat())
        };
        while relay().is_ok() {}
        stub.shutdown(Shutdown::Both)
    });
    address
}

#[test]
fn the_users_processor_breakpoints_come_before_our_own() {
    let Some(guest) = Guest::start() else { return };
    let console = Console::of(guest.wdbg(&["--gdb", &with_four_registers(&guest)]));
    let notices = check(
        console,
        [
            (&format!("ba w4 nt!Total; {}", until_stop(Request::Compute)), &["Breakpoint 0 hit"]),
            (&format!("g nt!KiRequestDone; {}; .reload; lm", served(Request::LoadDriver)), &[" sprocket "]),
            (&format!("bc *; {}", served(Request::Print)), &["Hello from the guest"]),
        ],
    );
    assert!(
        matches!(&notices[..], [only] if only.contains("prints and the loading of drivers go unnoticed")),
        "{notices:?}"
    );
}

#[test]
fn another_system_is_a_plain_machine_with_virtual_addresses() {
    let Some(guest) = Guest::start() else { return };
    // Without its version in the shared page, this is not Windows.
    guest.console().answer("ed fffff7800000026c 0");
    let cases: [(_, &[_]); 2] = [("||", &["Live machine"]), ("db fffff80012000000 L2", &["4d 5a"])];
    check(guest.console(), cases);

    let (wdbg, _cache) = dialogue(&guest, &["-k", &format!("gdb:{}", guest.address)]);
    // The wait has begun once the stub has a debugger.
    eventually(|| {
        guest.monitor("info chardev").lines().any(|it| it.starts_with("stub:") && it.contains("<->"))
    });
    guest.assert_runs();
    break_in(&wdbg);
    assert_eq!(wdbg.finish().0, Some(1));
    guest.assert_runs();
}
