//! `wdbg -k` on `wdbg kd-serve`.

mod dumps;
mod kdnet;
mod relay;
mod running;
mod transports;

use std::path::Path;
use std::process::Command;

use crate::kernel::writer::{Format, KernelDump, Machine, Saved};
use crate::serve::{Server, kd_serve};
use crate::support::Console;

const KEY: &str = "1secret.2secret.3secret.4secret";
/// Enough to show that registers, modules and both kinds of memory arrive whole.
const GLANCE: [&str; 5] = ["r", "k", "lm", "db nt L1000", "!db 2bb000 L200"];

fn serve_dump(dump: &Saved, flags: &[&str]) -> Server {
    Server::with_key(kd_serve(&[&["-z", dump.path().to_str().unwrap()], flags].concat()), KEY)
}

fn tcp(address: &str) -> String {
    format!("com:ipport={},port=127.0.0.1", address.strip_prefix("127.0.0.1:").unwrap())
}

fn command(connection: &str, symbols: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
    command.args(["--offline", "-k", connection]).arg("-y").arg(symbols);
    command
}

fn attach(connection: &str, dump: &Saved) -> Console {
    Console::of(command(connection, dump.path().parent().unwrap()))
}

fn x64_dump() -> Option<Saved> {
    Some(KernelDump::new(Machine::X64)?.save(Format::Bitmap))
}

#[track_caller]
fn assert_same<const N: usize>(live: Console, dump: &Saved, commands: [&str; N]) {
    let (live, expected) = (live.run(commands).answers, dump.open().run(commands).answers);
    let differing = (0..N).filter(|&it| live[it] != expected[it]);
    let report = String::from_iter(
        differing.map(|it| format!("> {}\n{}\n--- on the dump:\n{}\n", commands[it], live[it], expected[it])),
    );
    assert!(report.is_empty(), "{report}");
}
