//! Runs the guest of `test/kernel/guest` in QEMU. `test/kernel/README.md` says what it does.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::dialogue::{Dialogue, eventually};
use crate::support::Console;
use crate::toolchain::has_programs;

#[derive(Clone, Copy)]
pub enum Request {
    Compute = 1,
    LoadDriver,
    UnloadDriver,
    Print,
    AllocatePool,
    UsePorts,
    Break,
    BugCheck,
    Fault,
    EnterUserMode,
    StartSecureCalls,
    StartSecureCallsOnBoth,
    Reset,
}

impl Request {
    /// The command by which a debugger makes it.
    pub fn command(self) -> String {
        format!("ed nt!Request {:#x}", self as u8)
    }
}

/// The machine ends when this is dropped.
pub struct Guest {
    /// Of the GDB stub, which serves one debugger at a time.
    pub address: String,
    /// With the images and their PDBs.
    pub folder: PathBuf,
    symbols: HashMap<String, String>,
    monitor: Mutex<Dialogue>,
}

impl Guest {
    /// Once both processors idle in the kernel. `None`, but never in CI, where a program is missing.
    pub fn start() -> Option<Self> {
        Self::run(&[])
    }

    /// At the firmware's first instruction.
    pub fn paused() -> Option<Self> {
        Self::run(&["--paused"])
    }

    /// Such as `nt!Request`, as of the first boot; or a constant of `build.py`, such as `SECURE_ROOT`.
    #[track_caller]
    pub fn symbol(&self, name: &str) -> u64 {
        let Some(text) = self.symbols.get(name) else { panic!("the guest has no {name}") };
        u64::from_str_radix(&text[2..], 16).unwrap()
    }

    /// QEMU's answer, whether or not a debugger is connected.
    pub fn monitor(&self, command: &str) -> String {
        let mut monitor = self.monitor.lock().unwrap();
        monitor.send(command);
        serde_json::from_str(&monitor.read_to("\n")).unwrap()
    }

    /// Without a debugger. It is taken at the next tick, and replaces one that has not been taken.
    pub fn request(&self, request: Request) {
        self.monitor(&format!("o /b 0x81 {}", request as u8));
    }

    /// The same, and waits until it has been served. The machine must be running.
    pub fn serve(&self, request: Request) {
        let before = self.read("nt!RequestsDone");
        self.request(request);
        eventually(|| self.read("nt!RequestsDone") != before);
    }

    /// A 32-bit global of the normal kernel, without a debugger.
    pub fn read(&self, name: &str) -> u32 {
        // The kernel is the first thing after the loader's own top table.
        let physical = self.symbol(name) - self.symbol("KERNEL_BASE") + 0x80_1000;
        let answer = self.monitor(&format!("xp /1wu {physical:#x}"));
        answer.split_whitespace().last().unwrap().parse().unwrap()
    }

    /// Waits for the next tick, which shows that nothing holds the machine.
    pub fn assert_runs(&self) {
        let before = self.read("nt!Ticks");
        eventually(|| self.read("nt!Ticks") != before);
    }

    /// `wdbg`, with the guest's symbols and no target yet.
    pub fn wdbg(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
        command.args(arguments).arg("--offline").arg("-y").arg(&self.folder);
        command
    }

    /// The console on its stub.
    pub fn console(&self) -> Console {
        Console::of(self.wdbg(&["--gdb", &self.address]))
    }

    fn run(flags: &[&str]) -> Option<Self> {
        has_programs(&["python3", "clang-19", "lld-link-19", "qemu-system-x86_64"]).then_some(())?;
        let mut command = Command::new("python3");
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test/kernel/guest/run")).args(flags);
        let mut monitor = Dialogue::start(command);
        let mut facts: HashMap<String, String> = serde_json::from_str(&monitor.read_to("\n")).unwrap();
        let folder = PathBuf::from(&facts["folder"]);
        let symbols = serde_json::from_slice(&fs::read(folder.join("symbols.json")).unwrap()).unwrap();
        Some(Guest { address: facts.remove("address")?, folder, symbols, monitor: monitor.into() })
    }
}
