//! Loads DbgEng, opens a target with it, and runs its commands. All of this stays on the worker's thread.

use std::{
    cell::RefCell,
    collections::HashMap,
    ffi::c_void,
    io,
    mem::{take, transmute},
    path::{Path, PathBuf},
    ptr::null_mut,
};

use wdbg_model::{Arch, ForeignCommand, KernelConnection, SearchPaths};
use windows::{
    Win32::System::{
        Diagnostics::Debug::{
            Extensions::*, SYMOPT_IGNORE_CVREC, SYMOPT_IGNORE_NT_SYMPATH, SYMOPT_NO_PROMPTS,
        },
        LibraryLoader::{GetProcAddress, LOAD_WITH_ALTERED_SEARCH_PATH, LoadLibraryExW, SetDllDirectoryW},
        SystemInformation::{IMAGE_FILE_MACHINE_AMD64, IMAGE_FILE_MACHINE_ARM64, IMAGE_FILE_MACHINE_I386},
        Threading::INFINITE,
    },
    core::{GUID, HRESULT, HSTRING, IUnknown, Interface, Result, s},
};

use super::{
    callbacks::{Callbacks, Inbox, Interrupter},
    model::Items,
};

pub struct Engine {
    /// The queries whose results are still being read, by their numbers.
    pub queries: RefCell<HashMap<u64, Items>>,
    pub inbox: Inbox,
    pub client: IDebugClient5,
    pub control: IDebugControl4,
    pub advanced: IDebugAdvanced3,
    pub data: IDebugDataSpaces4,
    pub symbols: IDebugSymbols3,
    pub system: IDebugSystemObjects4,
    paths: RefCell<SearchPaths>,
}

pub enum Source {
    File(PathBuf),
    /// Without a connection, that of this machine.
    Kernel(Option<KernelConnection>),
}

impl Engine {
    pub fn open(folder: &Path, source: &Source) -> io::Result<Self> {
        let beside = match source {
            Source::File(path) => path.parent().unwrap_or(path),
            Source::Kernel(_) => folder,
        };
        let beside = beside.display().to_string();
        let engine = create_client(folder).and_then(|client| Engine::new(client, beside)).map_err(|error| {
            io::Error::other(format!(
                "The dbgeng.dll in {} cannot be loaded: {error}. It must be for this processor, with the other files of its WinDbg beside it. Check them with 'wdbg doctor'.",
                folder.display()
            ))
        })?;
        let opened = match source {
            Source::File(_) => engine.explained(|| engine.attach(source)).map_err(|error| {
                format!("The file cannot be opened. {error} Check that it is complete, and that WinDbg is up to date.")
            }),
            Source::Kernel(None) => engine.explained(|| engine.attach(source)).map_err(|error| {
                format!("The local kernel cannot be attached to. {error} It needs an administrator, and a Windows that was started after 'bcdedit /debug on' and 'bcdedit /dbgsettings local'.")
            }),
            // What the engine says may have the key.
            Source::Kernel(Some(_)) => engine.attach(source).map_err(|error| format!("{error} Check the connection.")),
        };
        opened.map(|()| engine).map_err(io::Error::other)
    }

    fn attach(&self, source: &Source) -> io::Result<()> {
        // SAFETY: Plain calls. Nothing is read until the first wait.
        let attach = || unsafe {
            match source {
                Source::File(path) => self.client.OpenDumpFileWide(&HSTRING::from(&**path), 0),
                Source::Kernel(None) => self.client.AttachKernelWide(DEBUG_ATTACH_LOCAL_KERNEL, None),
                Source::Kernel(Some(connection)) => self
                    .client
                    .AttachKernelWide(DEBUG_ATTACH_KERNEL_CONNECTION, &HSTRING::from(&connection.0)),
            }?;
            self.control.WaitForEvent(0, INFINITE)
        };
        attach().map_err(failure)
    }

    /// Adds the last lines that the engine has printed to a failure.
    pub fn explained<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        self.inbox.open().recent_text.clear();
        work().map_err(|error| {
            let said = take(&mut self.inbox.open().recent_text);
            let lines = Vec::from_iter(said.lines().map(str::trim).filter(|it| !it.is_empty()));
            match lines[lines.len().saturating_sub(3)..].join(" ") {
                said if said.is_empty() => error,
                said => io::Error::other(format!("{error} It said: '{said}'.")),
            }
        })
    }

    fn new(client: IDebugClient5, beside: String) -> Result<Self> {
        let engine = Engine {
            queries: RefCell::default(),
            inbox: Inbox::default(),
            control: client.cast()?,
            advanced: client.cast()?,
            data: client.cast()?,
            symbols: client.cast()?,
            system: client.cast()?,
            client,
            paths: RefCell::default(),
        };
        let callbacks = IUnknown::from(Callbacks {
            inbox: engine.inbox.clone(),
            interrupter: Interrupter::new(&engine.control),
        });
        // SAFETY: Plain calls.
        unsafe {
            engine.client.SetOutputCallbacksWide(&callbacks.cast::<IDebugOutputCallbacksWide>()?)?;
            engine.client.SetInputCallbacks(&callbacks.cast::<IDebugInputCallbacks>()?)?;
            engine.client.SetEventCallbacksWide(&callbacks.cast::<IDebugEventCallbacksWide>()?)?;
            engine
                .control
                .AddEngineOptions(DEBUG_ENGOPT_INITIAL_BREAK | DEBUG_ENGOPT_DISALLOW_SHELL_COMMANDS)?;
            engine.control.SetCodeLevel(DEBUG_LEVEL_ASSEMBLY)?;
            // The session has already chosen from the environment's paths, and an image may name anyone's server.
            engine
                .symbols
                .AddSymbolOptions(SYMOPT_IGNORE_CVREC | SYMOPT_IGNORE_NT_SYMPATH | SYMOPT_NO_PROMPTS)?;
        }
        // With no path of its own, it would ask Microsoft's server.
        engine.set_paths(&SearchPaths { symbols: beside.clone(), images: beside }).map(|()| engine)
    }

    pub fn listening<T>(
        &self,
        listener: impl Fn(String) + Send + 'static,
        work: impl FnOnce(&Self) -> T,
    ) -> T {
        self.inbox.open().listener = Some(Box::new(listener));
        let result = work(self);
        self.inbox.open().listener = None;
        result
    }

    /// One may have come too late for the work that it was meant for.
    pub fn clear_interrupt(&self) {
        // SAFETY: A plain call.
        unsafe { self.control.GetInterrupt().ok() };
    }

    /// On each change the engine reports on every place, and seeks again what it has missed.
    pub fn set_paths(&self, paths: &SearchPaths) -> Result<()> {
        if self.paths.replace(paths.clone()) == *paths {
            return Ok(());
        }
        // SAFETY: Plain calls.
        self.quietly(|| unsafe {
            self.symbols.SetSymbolPathWide(&HSTRING::from(&paths.symbols))?;
            self.symbols.SetImagePathWide(&HSTRING::from(&paths.images))
        })
    }

    fn quietly<T>(&self, work: impl FnOnce() -> T) -> T {
        let listener = self.inbox.open().listener.take();
        let result = work();
        self.inbox.open().listener = listener;
        result
    }

    /// A command that moves a trace only asks for that, and the wait does it.
    pub fn execute(&self, command: &str) -> io::Result<()> {
        let flags = DEBUG_EXECUTE_NOT_LOGGED | DEBUG_EXECUTE_NO_REPEAT;
        // SAFETY: Plain calls.
        let run = || unsafe {
            let result = self.control.ExecuteWide(DEBUG_OUTCTL_THIS_CLIENT, &HSTRING::from(command), flags);
            if self.control.GetExecutionStatus()? != DEBUG_STATUS_BREAK {
                self.control.WaitForEvent(0, INFINITE)?;
            }
            result
        };
        run().map_err(failure)
    }

    pub fn run_foreign(&self, command: &ForeignCommand) -> io::Result<()> {
        // SAFETY: Plain calls.
        let enter = || unsafe {
            let mut id = 0;
            self.system.GetThreadIdsByIndex(command.thread as u32, 1, Some(&mut id), None)?;
            self.system.SetCurrentThreadId(id)?;
            self.control.SetEffectiveProcessorType(machine(command.arch))
        };
        self.set_paths(&command.paths).and_then(|()| self.quietly(enter)).map_err(failure)?;
        let result = self.execute(&command.text);
        // SAFETY: Plain calls. The other services expect the machine's own registers, whatever the command chose.
        self.quietly(|| unsafe {
            self.symbols.ResetScope().ok();
            self.control
                .GetActualProcessorType()
                .and_then(|it| self.control.SetEffectiveProcessorType(it))
                .ok();
        });
        result
    }

    pub fn select_thread(&self, thread_id: u32) -> Result<()> {
        // SAFETY: Plain calls.
        unsafe { self.system.SetCurrentThreadId(self.system.GetThreadIdBySystemId(thread_id)?) }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.queries.take();
        // SAFETY: Plain calls. The client outlives this, and must say no more.
        unsafe {
            self.client.EndSession(DEBUG_END_PASSIVE).ok();
            self.client.SetOutputCallbacksWide(None).ok();
            self.client.SetInputCallbacks(None).ok();
            self.client.SetEventCallbacksWide(None).ok();
        }
    }
}

/// The library stays loaded. Windows has an engine of its own, and that one's DLLs must not be mixed in.
fn create_client(folder: &Path) -> Result<IDebugClient5> {
    type Create = unsafe extern "system" fn(*const GUID, *mut *mut c_void) -> HRESULT;
    let mut client = null_mut();
    // SAFETY: The type is that of dbgeng.h, and on success the pointer is the interface that was asked for.
    unsafe {
        SetDllDirectoryW(&HSTRING::from(folder))?;
        let path = HSTRING::from(&*folder.join("dbgeng.dll"));
        let library = LoadLibraryExW(&path, None, LOAD_WITH_ALTERED_SEARCH_PATH)?;
        let create = GetProcAddress(library, s!("DebugCreate")).ok_or_else(io::Error::last_os_error)?;
        transmute::<unsafe extern "system" fn() -> isize, Create>(create)(&IDebugClient5::IID, &mut client)
            .ok()?;
        Ok(IDebugClient5::from_raw(client))
    }
}

fn machine(arch: Arch) -> u32 {
    match arch {
        Arch::X86 => IMAGE_FILE_MACHINE_I386.0.into(),
        Arch::X64 => IMAGE_FILE_MACHINE_AMD64.0.into(),
        Arch::Arm64 => IMAGE_FILE_MACHINE_ARM64.0.into(),
    }
}

pub fn failure(error: windows::core::Error) -> io::Error {
    io::Error::other(format!("WinDbg's engine failed with {}.", error.code()))
}

/// Up to the first NUL.
pub fn text(buffer: &[u16]) -> String {
    String::from_utf16_lossy(buffer.split(|&unit| unit == 0).next().unwrap_or_default())
}
