//! `wdbg kd-serve`, with three debuggers that are not ours: Microsoft's engine, ntoseye and the tests' own.

mod engine;
mod flags;
mod ntoseye;
mod requests;

use std::path::Path;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::dialogue::Dialogue;
use crate::guest::Guest;
use crate::support::isolate;

/// It ends when this is dropped.
pub struct Server {
    pub address: String,
    /// As it says to give after `-k`.
    pub connection: String,
    process: Dialogue,
    _cache: TempDir,
}

pub fn kd_serve(flags: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
    command.args(["kd-serve", "--offline"]).args(flags);
    command
}

impl Server {
    fn start(command: Command) -> Self {
        Server::with_key(command, "")
    }

    pub fn with_key(mut command: Command, key: &str) -> Self {
        let _cache = isolate(&mut command);
        command.env("WINDBG_VSCODE_KDNET_KEY", key);
        let mut process = Dialogue::start(command);
        let address = process.read_to("\nConnect with: windbg -k ").rsplit(' ').next().unwrap().into();
        Server { address, connection: process.read_to("\n"), process, _cache }
    }

    pub fn of_dump(path: &Path) -> Self {
        Server::start(kd_serve(&["-z", path.to_str().unwrap()]))
    }

    pub fn of_guest(guest: &Guest) -> Self {
        Server::start(kd_serve(&["--gdb", &guest.address]))
    }

    /// As Ctrl+C does. Gives the rest of what it printed.
    fn interrupt(self) -> String {
        kill(Pid::from_raw(self.process.id() as i32), Signal::SIGINT).unwrap();
        let (code, text) = self.process.finish();
        assert_eq!(code, Some(0), "{text}");
        text
    }
}
