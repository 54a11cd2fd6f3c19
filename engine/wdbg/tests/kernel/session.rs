//! What a session does and says because its target is a whole machine.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::guest::{Guest, Request};
use crate::serve::Server;
use crate::stub::dialogue;
use crate::support::{Console, assert_contains};

#[test]
fn a_breakpoint_may_be_for_one_process_or_thread() {
    let Some(guest) = Guest::start() else { return };
    // Both processors call KiTick, each in a thread and a process of its own.
    let hits =
        |option: &str| format!("bc *; bp {option} nt!KiTick \".printf \\\"<%d>\\\", @rcx\"; g; g; g; g");
    let choose = "~1s; r $t0 = @$thread; ~0s; r $t1 = @$proc";
    let [_, of_thread, of_process] =
        guest.console().run([choose, &hits("/t @$t0"), &hits("/p @$t1")]).answers;
    assert_eq!(of_thread.matches("<1>").count(), 4, "{of_thread}");
    assert_eq!(of_process.matches("<0>").count(), 4, "{of_process}");
}

#[test]
fn a_step_over_a_call_ends_in_its_own_thread_and_no_other() {
    let Some(guest) = Guest::start() else { return };
    // While the call runs, its processor is said to run another thread, whose return is then not the step's end.
    let field = "@$prcb + @@c++(#FIELD_OFFSET(nt!_KPRCB, CurrentThread))";
    let switch = format!("bp /1 nt!Square \"ep {field} poi({field}) + 0x10; gc\"");
    let enter = format!("{}; g nt!SumOfSquares; bp nt!KiRequestDone", Request::Compute.command());
    let [_, _, stop] = guest.console().run([&enter, &switch, "gu"]).answers;
    assert_contains(&stop, "Breakpoint 0 hit");
}

#[test]
fn physical_memory_is_written() {
    let Some(guest) = Guest::start() else { return };
    let shown = guest.console().answer("fp 1000 L8 7; !eb [uc] 1001 1, 2; ed /p 1004 aabbccdd; !db 1000 L8");
    assert_contains(&shown, "07 01 02 07 dd cc bb aa");
    assert_contains(&guest.monitor("xp /1wx 0x1000"), "0x07020107");
}

#[test]
fn a_reboot_stops_only_when_asked_to() {
    let Some(guest) = Guest::start() else { return };
    let [through, stopped, analysis] =
        guest.console().run(["bu nt!KiTick; .reboot", "sxe ibp; .reboot", "!analyze"]).answers;
    assert_contains(&through, "Breakpoint 0 hit");
    assert_contains(&stopped, "Kernel Debugger connection established.");
    assert!(!stopped.contains("Breakpoint 0 hit"), "{stopped}");
    assert_contains(&analysis, "The machine has not crashed.");
}

#[test]
fn q_leaves_a_kernel_stopped_for_the_next_debugger() {
    let Some(guest) = Guest::start() else { return };
    let server = Server::of_guest(&guest);
    let console = || Console::of(guest.wdbg(&["-k", &server.connection]));
    // kd-serve keeps a machine at an exception of its own, unless it is told to go on.
    let run = console().run([&format!("{}; g", Request::Break.command()), "q"]);
    run.assert_notice(&["stays stopped"]);
    let [place, frozen, again, _] = console().run(["r rip; ln .", "~0f", ".restart", "qd"]).answers;
    assert_contains(&frozen, "cannot be frozen");
    assert_contains(&place, "nt!DbgBreakPoint");
    assert_contains(&again, "Break instruction exception - code 80000003 (first chance)");
    guest.assert_runs();
}

#[test]
fn a_signal_that_ends_the_debugger_leaves_no_breakpoint() {
    let Some(guest) = Guest::start() else { return };
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let (mut wdbg, _cache) = dialogue(&guest, &["--gdb", &guest.address]);
        wdbg.send("bp nt!Square; .echo going; g");
        wdbg.read_to("\ngoing\n");
        guest.assert_runs();
        kill(Pid::from_raw(wdbg.id() as i32), signal).unwrap();
        assert_eq!(wdbg.finish().0, Some(0));
        guest.serve(Request::Compute);
    }
}
