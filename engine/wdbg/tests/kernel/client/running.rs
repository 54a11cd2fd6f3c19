//! A kernel that executes, in QEMU behind `kd-serve --gdb`.

use super::relay::{OF_A_LINE, Relay};
use super::{KEY, command, tcp};
use crate::dialogue::Dialogue;
use crate::guest::{Guest, Request};
use crate::serve::{Server, kd_serve};
use crate::stub::{break_in, check, check_drivers, served, until_stop};
use crate::support::{Console, assert_contains};

pub fn serve(guest: &Guest, flags: &[&str]) -> Server {
    Server::with_key(kd_serve(&[&["--gdb", &guest.address], flags].concat()), KEY)
}

pub fn console(connection: &str, guest: &Guest) -> Console {
    Console::of(command(connection, &guest.folder))
}

fn start() -> Option<(Server, Guest, Console)> {
    let guest = Guest::start()?;
    let server = serve(&guest, &[]);
    let console = console(&tcp(&server.address), &guest);
    Some((server, guest, console))
}

#[test]
fn breakpoints_and_steps_stop_each_processor() {
    let Some((_server, guest, console)) = start() else { return };
    let which = ".printf \"on %d\\n\", @$prcb == poi(nt!KiProcessorBlock + 8)";
    let notices = check(
        console,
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
            (&format!("t; {which}"), &["nt!KiTick+", "on 1"]),
            ("bc *; g nt!KiTakeRequest; ~1s; r rip = nt!KiIdleLoop", &[]),
            (&format!("t; {which}"), &["nt!KiIdleLoop+", "on 1"]),
            // The kernel drops the second whenever it stops at the first.
            ("bp nt!KiTakeRequest; g; t; bp @$ip", &["Breakpoint 0 hit"]),
            ("g; g", &["Breakpoint 0 hit", "Breakpoint 1 hit"]),
            ("ba e1 nt!KiTick", &[]),
        ],
    );
    assert_eq!(notices, [""; 0]);
    guest.assert_runs();
}

#[test]
fn a_breakpoint_too_many_is_refused() {
    let Some((_server, _guest, console)) = start() else { return };
    let many = ".for (r $t0 = 0; @$t0 < 0n33; r $t0 = @$t0 + 1) { bp nt!ExPool + @$t0 }; g";
    let five = String::from_iter((0..5).map(|it| format!("ba r1 nt!ExPool + {it}; ")));
    check(
        console,
        [
            (many, &["A kernel holds 32 breakpoints"]),
            (&format!("bc *; {five}g"), &["only four hardware breakpoints"]),
            ("bc *; g nt!KiTakeRequest", &["nt!KiTakeRequest:"]),
        ],
    );
}

#[test]
fn memory_ports_and_model_specific_registers_are_the_machines() {
    let Some((_server, guest, console)) = start() else { return };
    let low_half = |name| format!("`{:08x}", guest.symbol(name) as u32);
    let physical = guest.symbol("nt!Total") - guest.symbol("KERNEL_BASE") + 0x80_1000;
    check(
        console,
        [
            ("g nt!KiTakeRequest; ? dwo(nt!Total)", &["expression: 0 "]),
            (&format!("!ed {physical:x} 0n100; ? dwo(nt!Total)"), &["expression: 100 "]),
            ("f nt!ExPool+800 L1400 5a; dq nt!ExPool+1bf8 L1", &["5a5a5a5a`5a5a5a5a"]),
            ("ed ffffa001dead0010 1", &["Memory access error"]),
            (".process nt!ServiceProcess; eb 7ffd0f00 53; da 7ffd0f00", &["\"Service.exe\""]),
            ("t; da 7ffd0f00", &["\"app.exe\""]),
            (&format!("ob 82 41; {}; ib 83", served(Request::UsePorts)), &["83: 42"]),
            ("rdmsr c0000101", &[&low_half("nt!KiPcr0")]),
            ("~1s; rdmsr c0000101", &[&low_half("nt!KiPcr1")]),
            ("wrmsr c0000102 1234; rdmsr c0000102", &["00001234"]),
        ],
    );
    assert_eq!(guest.read("nt!Total"), 100);
}

#[test]
fn drivers_come_and_go_and_print_over_a_bad_line() {
    let Some(guest) = Guest::start() else { return };
    let server = serve(&guest, &[]);
    let relay = Relay::of_tcp(&server.address).spoil(OF_A_LINE, 80, 7);
    let printing = ("sxe out; g; lm m nt", &["Sprocket has started", "fffff800`12000000"][..]);
    check_drivers(console(&tcp(&relay.address.to_string()), &guest), printing);
    relay.assert_each_fault_was_made_twice();
    guest.assert_runs();
}

#[test]
fn a_breakpoint_instruction_is_stepped_over_or_passed_on() {
    let Some((_server, _guest, console)) = start() else { return };
    let (stop, at_it) =
        (until_stop(Request::Break), &["Break instruction exception", "nt!DbgBreakPoint:"][..]);
    check(
        console,
        [
            (&stop, at_it),
            ("g nt!KiRequestDone", &["nt!KiRequestDone:"]),
            (&stop, at_it),
            ("gn; .bugcheck", &["(0xFFFFFFFF80000003,", "Bugcheck code 0000001E"]),
        ],
    );
}

pub fn check_reboots(console: Console) {
    let reset = format!("bc *; bu nt!KiTakeRequest; {}", until_stop(Request::Reset));
    check(
        console,
        [
            ("bu nt!KiTakeRequest; .reboot", &["Kernel base = 0xfffff800`12200000", "Breakpoint 0 hit"]),
            (&reset, &["Kernel base = 0xfffff800`12400000", "Breakpoint 0 hit"]),
            ("bc *; !process 0 0", &["Image: System"]),
            (".crash", &["nt!KeBugCheckEx:"]),
        ],
    );
}

#[test]
fn the_kernel_is_taken_up_again_after_each_reboot() {
    let Some((_server, _guest, console)) = start() else { return };
    check_reboots(console);
}

#[test]
fn a_running_kernel_is_reconnected_to_and_broken_into() {
    let Some(guest) = Guest::start() else { return };
    let server = serve(&guest, &[]);
    let relay = Relay::of_tcp(&server.address);
    let connection = tcp(&relay.address.to_string()) + ",reconnect";
    let mut debugger = Dialogue::start(command(&connection, &guest.folder));
    debugger.send("bu nt!Square");
    debugger.read_to("bu nt!Square");
    debugger.send("g");
    guest.assert_runs();
    relay.hang_up();
    debugger.read_to("Kernel base");
    guest.request(Request::Compute);
    debugger.read_to("Breakpoint 0 hit");

    // At the prompt, the next command finds it gone.
    debugger.send(".echo stopped");
    debugger.read_to("\nstopped");
    relay.hang_up();
    debugger.send("bc *; db nt!ExPool L1");
    debugger.read_to("Use g to wait for it");
    debugger.send("g");
    debugger.read_to("Kernel base");
    guest.request(Request::Print);
    debugger.read_to("Hello from the guest");

    break_in(&debugger);
    debugger.send("lm m nt");
    debugger.read_to("fffff800`12000000 ");
    assert_contains(&guest.monitor("info status"), "paused");
    assert_eq!(debugger.finish().0, Some(0));
    guest.assert_runs();
}
