//! Launches a program or attaches to a process, and says why if that cannot be done.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::windows::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;

use wdbg_formats::pe::{self, Headers};
use wdbg_model::{Arch, Launch, Target, Window};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, DEBUG_ONLY_THIS_PROCESS,
};

use super::api::{self, Port, Process};
use super::debuggee::Debuggee;
use super::output::Output;
use super::services::target;
use crate::Stdio;

pub fn launch(launch: &Launch, stdio: Stdio) -> io::Result<Target> {
    let refused = |why: &str| io::Error::other(format!("{} cannot be started. {why}", launch.program));
    let mut command = Command::new(program(&launch.program).map_err(refused)?);
    command.args(&launch.arguments);
    for (name, value) in &launch.environment {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if let Some(folder) = &launch.folder {
        if !Path::new(folder).is_dir() {
            return Err(refused(&format!(
                "The folder to start it in, {folder}, does not exist. Check its path."
            )));
        }
        command.current_dir(path::absolute(folder)?);
    }
    let output = redirect(&mut command, stdio)?;

    let (port, child) = Port::launch(&mut command).map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            refused("There is no such program, here or on PATH. Check its path, and that it has been built.")
        }
        _ => refused(&error.to_string()),
    })?;
    supported(Debuggee::new(port, child.into(), true)?, output)
}

pub fn attach(process_id: u32) -> io::Result<Target> {
    let refused = |why: &str| io::Error::other(format!("Process {process_id} cannot be debugged. {why}"));
    let failed = |error: io::Error| match error.kind() {
        ErrorKind::InvalidInput => refused("There is no process with that id. Check it in Task Manager."),
        ErrorKind::PermissionDenied => refused(
            "Access is denied: it is another user's, elevated or protected. Run the debugger as an administrator.",
        ),
        _ => refused(&error.to_string()),
    };
    if process_id == process::id() {
        return Err(refused("It is this debugger itself. Choose another."));
    }
    Port::enable_privilege();
    let process = Process::open(process_id).map_err(failed)?;
    if process.wait_for_end(Duration::ZERO).is_some() {
        return Err(refused("It has ended. Start it again."));
    }
    if process.has_debugger() {
        return Err(refused("It already has a debugger. Detach that one first."));
    }
    supported(Debuggee::new(Port::attach(process_id).map_err(failed)?, process, false)?, None)
}

/// `Command` searches `PATH`, but not the current folder.
fn program(name: &str) -> Result<PathBuf, &'static str> {
    let mut files =
        [name.to_owned(), format!("{name}.exe")].into_iter().filter_map(|it| path::absolute(it).ok());
    let Some(path) = files.find(|it| it.is_file()) else {
        return if Path::new(name).is_dir() {
            Err("It is a folder. Name the program in it.")
        } else {
            Ok(name.into())
        };
    };
    let mut start = Vec::new();
    if File::open(&path).and_then(|it| it.take(1 << 16).read_to_end(&mut start)).is_err() {
        return Ok(path);
    }
    const IS_LIBRARY: u16 = 0x2000;
    match Headers::read(&start.as_slice()) {
        None => Err("It is not a Windows program. Name an .exe file; for a script, that is its interpreter."),
        Some(it) if it.characteristics & IS_LIBRARY != 0 => {
            Err("It is a library. Name a program that loads it.")
        }
        Some(_) => Ok(path),
    }
}

fn redirect(command: &mut Command, stdio: Stdio) -> io::Result<Option<Output>> {
    if stdio == Stdio::Shared {
        // In a group of its own, it does not get the Ctrl+C that is meant to break in.
        command.creation_flags(DEBUG_ONLY_THIS_PROCESS | CREATE_NEW_PROCESS_GROUP);
        return Ok(None);
    }
    api::keep_standard_handles();
    let (output, pipe) = Output::new()?;
    command.creation_flags(DEBUG_ONLY_THIS_PROCESS | CREATE_NO_WINDOW);
    command.stdin(process::Stdio::null()).stdout(pipe.try_clone()?).stderr(pipe);
    Ok(Some(output))
}

fn supported(debuggee: Debuggee, output: Option<Output>) -> io::Result<Target> {
    let headers = debuggee
        .modules
        .first()
        .and_then(|it| Headers::read(&Window::new(&debuggee.memory, it.base, u64::MAX)));
    let target = target(debuggee, output);
    if headers.is_some_and(|it| pe::arch_of(it.machine) == Some(Arch::Arm64)) {
        return Err(io::Error::other(
            "An ARM64 process cannot be debugged live yet. Write a dump of it, and open that.",
        ));
    }
    Ok(target)
}
