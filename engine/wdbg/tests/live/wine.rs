//! Builds the programs of `test/live`, and runs them and `wdbg.exe` under Wine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::dialogue::Dialogue;
use crate::support::{Console, shared};
use crate::toolchain::{has_programs, run};

pub const PROCESSORS: [&str; 2] = ["x64", "x86"];
pub const OVERRIDES: (&str, &str) = ("WINEDLLOVERRIDES", "dbgeng,dbghelp,dbgmodel=n");

pub struct Wine {
    wdbg: PathBuf,
}

/// `None`, but never in CI, where Wine, a compiler or `wdbg.exe` is missing.
pub fn wine() -> Option<Wine> {
    let built = checkout().join("target/windows/x86_64-pc-windows-gnu/debug/wdbg.exe");
    let wdbg = env::var_os("WDBG_EXE").map_or(built, PathBuf::from);
    if !wdbg.exists() {
        let advice = "wdbg.exe is missing: run npm run build:windows";
        assert!(env::var_os("CI").is_none_or(|it| it.is_empty()), "{advice}");
        eprintln!("Skipped, because {advice}");
        return None;
    }
    has_programs(&["make", "clang-19", "wine"]).then_some(Wine { wdbg })
}

impl Wine {
    /// The eight threads of `crowd.exe` at work, and its Windows process id.
    pub fn crowd(&self, processor: &str) -> (Dialogue, String) {
        let mut command = self.command(self.build(processor, "crowd.exe"));
        command.arg("--endless");
        let mut crowd = Dialogue::start(command);
        let id = crowd.read_to("\n").trim().to_owned();
        (crowd, id)
    }

    /// Builds `NAME.exe` or `NAME.dll`, and its PDB, for `x64`, `x86`, `x64-O2` or `x86-O2`.
    pub fn build(&self, flavour: &str, file: &str) -> PathBuf {
        let wanted = format!("{flavour}/{file}");
        run(Command::new("flock").args(["-o", "Makefile", "make", &wanted]).current_dir(sources()));
        checkout().join("target/tmp/live").join(wanted)
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(sources().join("wine"));
        command.arg(program.as_ref());
        command
    }

    /// `wdbg.exe`, with no arguments yet. It has a symbol path, and so does not ask Microsoft's server.
    pub fn wdbg(&self) -> Command {
        self.command(&self.wdbg)
    }

    /// `wdbg.exe --offline ARGUMENTS`.
    pub fn console(&self, arguments: &[&str]) -> Console {
        let mut command = self.wdbg();
        command.arg("--offline").args(arguments);
        Console::of(command)
    }

    /// The console on a new process of `NAME.exe`.
    pub fn launch(&self, flavour: &str, name: &str) -> Console {
        self.console(&[&windows_path(self.build(flavour, &format!("{name}.exe")))])
    }
}

/// With the oracle's copy of WinDbg's engine.
pub struct Windbg {
    pub wine: Wine,
    pub folder: PathBuf,
}

pub fn windbg() -> Option<Windbg> {
    let (wine, shared) = wine().zip(shared())?;
    let found = Command::new(shared.join("oracle/cdb")).arg("--engine").output().unwrap();
    Some(Windbg { wine, folder: String::from_utf8(found.stdout).unwrap().trim().into() })
}

impl Windbg {
    pub fn console(&self, arguments: &[&str]) -> Console {
        let folder = windows_path(&self.folder);
        self.wine.console(&[&["--dbgeng", &folder], arguments].concat()).env(OVERRIDES.0, OVERRIDES.1)
    }
}

/// How a program under Wine names a file of this machine.
pub fn windows_path(path: impl AsRef<Path>) -> String {
    format!("Z:{}", path.as_ref().display()).replace('/', "\\")
}

/// The path is the one that the PDB records.
pub fn source(name: &str) -> PathBuf {
    sources().join(format!("{name}.cpp"))
}

/// The number of the line that ends with `// MARK`.
pub fn line_of(name: &str, mark: &str) -> usize {
    let text = fs::read_to_string(source(name)).unwrap();
    text.lines().position(|it| it.ends_with(&format!("// {mark}"))).expect(mark) + 1
}

fn sources() -> PathBuf {
    checkout().join("test/live")
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}
