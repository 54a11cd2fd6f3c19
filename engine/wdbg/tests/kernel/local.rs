//! A kernel through WinDbg's own engine. Wine has no kernel to look at, so the engine is attached to `kd-serve`.

use crate::kernel::writer::{Format, KernelDump, Machine};
use crate::serve::Server;
use crate::support::assert_contains;
use crate::wine::{windbg, windows_path};

#[test]
fn the_engines_kernel_answers_as_the_dump_that_it_is() {
    let Some((windbg, dump)) = windbg().zip(KernelDump::new(Machine::X64)) else { return };
    let dump = dump.save(Format::Bitmap);
    let (server, symbols) = (Server::of_dump(&dump.path()), windows_path(dump.path().parent().unwrap()));
    let commands = [
        "lm1m",
        "!process 0 0",
        "!drvobj widget 2",
        "!object \\",
        "da nt!NtBuildLab",
        "!db 412345 L10",
        ".bugcheck",
    ];
    let attach = || windbg.console(&["-y", &symbols, "-k", &server.connection]);
    assert_eq!(attach().run(commands).answers, dump.open().run(commands).answers);
    assert_contains(&attach().answer("g"), "This command needs a live process");
}

#[test]
fn a_local_kernel_that_is_refused_says_what_it_needs() {
    let Some(windbg) = windbg() else { return };
    assert_contains(&windbg.console(&["-kl"]).refusal(), "bcdedit /debug on");
}
