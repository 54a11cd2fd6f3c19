//! Microsoft's engine as the debugger. These run where there is a `../shared`.

use std::path::Path;
use std::process::Command;

use super::{Server, kd_serve};
use crate::checkpoints::order::taken;
use crate::guest::{Guest, Request};
use crate::kernel::writer::{APP_ROOT, Format, KernelDump, Machine};
use crate::support::{Console, assert_contains, corpus, shared};

/// Without a symbol path it would ask Microsoft's server.
fn cdb(target: [&str; 2], symbols: &Path) -> Console {
    let mut command = Command::new(shared().unwrap().join("oracle/cdb"));
    command.args(target);
    Console::of(command).with("-y", symbols).with("-i", symbols)
}

/// Asserts that it says the same over KD as when it reads the file itself, and gives that.
#[track_caller]
fn assert_same<const N: usize>(dump: &Path, commands: [&str; N]) -> [String; N] {
    let (server, folder) = (Server::of_dump(dump), dump.parent().unwrap());
    let served = cdb(["-k", &server.connection], folder).run(commands).answers;
    let read = cdb(["-z", dump.to_str().unwrap()], folder).run(commands).answers;
    // `.reload` words its progress differently for a machine that runs.
    for ((command, served), read) in commands.iter().zip(&served).zip(&read).filter(|it| *it.0.0 != ".reload")
    {
        assert_eq!(served, read, "{command} on {}", dump.display());
    }
    served
}

#[test]
fn it_reads_a_served_dump_as_it_reads_the_file() {
    for dump in Machine::ALL.into_iter().filter(|_| shared().is_some()).filter_map(KernelDump::new) {
        let (saved, machine) = (dump.save(Format::Bitmap), dump.machine);
        let physical = format!("da /p {:x}", 0x40_0000 + machine.large_page() % 0x20_0000);
        let special = if machine == Machine::Arm64 { "r pc" } else { "r cr3, gdtr" };
        let [_, _, stack, modules, bug_check, _, physical, _, special, _, _, idle, _] = assert_same(
            &saved.path(),
            [
                ".reload",
                "r",
                "kc 3",
                "lm1m",
                ".bugcheck",
                "db nt L1800",
                &physical,
                "? @$prcb",
                special,
                "~1s",
                "r",
                "k",
                "? @$thread",
            ],
        );
        assert_contains(&stack, "nt!KiPageFault");
        assert_contains(&modules, "widget");
        assert_contains(&bug_check, "000000D1");
        assert_contains(&physical, "large page");
        assert!(machine == Machine::Arm64 || special.contains(&format!("{APP_ROOT:08x}")), "{special}");
        assert_contains(&idle, "nt!KiIdleLoop");
    }
}

#[test]
fn a_small_dump_gives_its_drivers_and_with_their_images_its_stack() {
    let Some(dump) = shared().and_then(|_| KernelDump::new(Machine::X64)).map(|it| it.save(Format::Small))
    else {
        return;
    };
    let [_, _, stack, _, _] = assert_same(&dump.path(), [".reload", "r rip, rsp", "k", "lm1m", ".bugcheck"]);
    assert_contains(&stack, "widget!WidgetDeviceControl");
}

#[test]
fn a_real_small_dump() {
    let Some(dump) = corpus().map(|it| it.join("kernel/kdlib-arm64-e2/win10_arm64_mem.dmp")) else { return };
    let [_, registers, modules, bug_check, _] =
        assert_same(&dump, [".reload", "r", "lm1m", ".bugcheck", "dq @sp L40"]);
    assert_contains(&registers, "pc=fffff801bcd52de8");
    assert!(modules.lines().count() > 200, "{modules}");
    assert_contains(&bug_check, "000000E2");
}

#[test]
fn it_reads_either_level_of_a_checkpoint() {
    let Some(folder) = shared().and_then(|_| taken()) else { return };
    let file = folder.join("idle.vmrs");
    for (level, function, driver) in [("0", "!KiWorkLoop", "widget"), ("1", "!SkiDispatchLoop", "skci")] {
        let server = Server::start(kd_serve(&["-z", file.to_str().unwrap(), "--vtl", level]));
        let [_, stack, modules] =
            cdb(["-k", &server.connection], folder).run([".reload", "kc", "lm1m"]).answers;
        assert_contains(&stack, function);
        assert_contains(&modules, driver);
    }
}

#[test]
fn it_controls_a_machine_that_runs() {
    let Some(guest) = shared().and_then(|_| Guest::start()) else { return };
    let server = Server::of_guest(&guest);
    let run = |request: Request| format!("{}; g", request.command());
    let (compute, print, load, unload) =
        (run(Request::Compute), run(Request::Print), run(Request::LoadDriver), run(Request::UnloadDriver));
    let (own_break, reset, fault) = (run(Request::Break), run(Request::Reset), run(Request::Fault));
    let (done, second_base) = ("bp nt!KiRequestDone", guest.symbol("KERNEL_BASE") + 0x20_0000);
    let new_base = format!("{:08x}`{:08x}", second_base >> 32, second_base as u32);
    let dialogue = [
        ("~1s", ""),
        ("kc", "nt!KiIdleLoop"),
        ("bp nt!SumOfSquares", ""),
        (&compute, "Breakpoint 0 hit"),
        ("r ecx", "ecx=3"),
        ("r ecx=4; r $t0=@rip; t", ""),
        ("? @rip > @$t0 & @rip < @$t0 + 10", "Evaluate expression: 1 ="),
        ("bc *; pc", ""),
        ("t", ""),
        ("kc 2", "nt!Square\nnt!SumOfSquares"),
        ("gu", ""),
        ("pc", ""),
        ("p", ""),
        ("kc 2", "nt!SumOfSquares\nnt!KiServeRequest"),
        ("ba w4 nt!Total; g", "Breakpoint 0 hit"),
        // 1 + 4 + 9 + 16, because of the register that was changed.
        ("? dwo(nt!Total)", "Evaluate expression: 30 ="),
        ("bc *; ba e1 nt!KiRequestDone; g", "Breakpoint 0 hit"),
        (&print, "Hello from the guest, after 1 requests\nBreakpoint 0 hit"),
        ("bc *; sxe ld; sxe ud", ""),
        (&load, ""),
        (".lastevent", "Load module sprocket.sys"),
        ("bp sprocket!DriverEntry; g", "Breakpoint 0 hit"),
        ("bc *", ""),
        (done, ""),
        ("g", "Sprocket has started"),
        (&unload, "Unload module sprocket.sys"),
        ("g", "Breakpoint 0 hit"),
        ("ob 82 5; ib 82", ": 05"),
        ("rdmsr c0000080", "msr[c0000080] = 00000000`00000"),
        (&own_break, "Break instruction exception"),
        ("kc 1", "nt!DbgBreakPoint"),
        ("g", "Breakpoint 0 hit"),
        ("bc *; sxi ld", ""),
        (&reset, &new_base),
        (&fault, "Break instruction exception"),
        (".bugcheck", "000000D1"),
        (".reboot", "Kernel Debugger connection established"),
        (".bugcheck", "Bugcheck code 00000000"),
        (".crash", "Break instruction exception"),
        (".bugcheck", "00000080"),
    ];
    let answers = cdb(["-k", &server.connection], &guest.folder).run(dialogue.map(|it| it.0)).answers;
    for ((command, part), answer) in dialogue.iter().zip(&answers) {
        assert!(answer.contains(part), "no {part:?} after {command:?} in {answers:#?}");
    }
}

#[test]
fn it_controls_a_machine_that_we_reach_over_kd() {
    let Some(guest) = shared().and_then(|_| Guest::start()) else { return };
    let inner = Server::of_guest(&guest);
    let outer = Server::start(kd_serve(&["-k", &inner.connection]));
    let (compute, print) = (Request::Compute.command(), Request::Print.command());
    let commands = [
        &compute,
        "g nt!Square",
        "kc 2",
        "g nt!KiRequestDone",
        &print,
        "ba w4 nt!RequestsDone; g",
        "~1s",
        "kc",
    ];
    let [_, _, stack, _, _, printed, _, idle] =
        cdb(["-k", &outer.connection], &guest.folder).run(commands).answers;
    assert_contains(&stack, "nt!Square\nnt!SumOfSquares");
    assert_contains(&printed, "Hello from the guest, after 1 requests\nBreakpoint 0 hit");
    assert_contains(&idle, "nt!KiIdleLoop");
}
