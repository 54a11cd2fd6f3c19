//! What a back end must do for its target to run. Steps over calls, conditions, counts and filters are the
//! debugger's work, and the same for every back end.

use std::{io, time::Duration};

use crate::{ExceptionRecord, Module, Registers};

/// A target is either stopped, with all its threads still, or running. The other services answer only while it is
/// stopped, and then as of that stop. It is running when it is first handed over.
///
/// When it is dropped, a process that it launched is ended, and any other is detached from.
/// An error's text is fit to show to the user.
pub trait Execution {
    /// Waits for the running target to stop by itself.
    fn wait(&self, timeout: Duration) -> io::Result<Option<Event>>;

    /// Stops the running target, with [`EventKind::Halted`] unless another event comes first. An error of the kind
    /// `WouldBlock` says that it has not stopped yet, and may be asked again.
    fn halt(&self) -> io::Result<Event>;

    fn resume(&self, how: &Resume) -> io::Result<()>;

    /// It stays set until it is removed or its module unloads, and holds for threads that start later too.
    /// Reads of memory never show it, and writes do not undo it.
    fn set_trap(&self, trap: Trap) -> io::Result<()>;

    fn remove_trap(&self, trap: Trap) -> io::Result<()>;

    /// Writes to code and read-only pages too.
    fn write_memory(&self, address: u64, bytes: &[u8]) -> io::Result<()>;

    fn set_registers(&self, thread_id: u32, registers: &Registers) -> io::Result<()>;

    /// Removes every trap, and lets the target go on alone.
    fn detach(&self, passes_exception: bool) -> io::Result<()>;

    /// Lets go of a stopped machine, with no trap set, so that it waits for the next debugger.
    fn leave_stopped(&self) -> io::Result<()> {
        unsupported()
    }

    /// Returns once the target is gone.
    fn kill(&self) -> io::Result<()>;

    /// Why the target can no longer be reached, if so. Reads have no other way to say it.
    fn failure(&self) -> Option<io::Error> {
        None
    }

    /// For an onlooker, while another drives it. Few back ends say.
    fn is_running(&self) -> Option<bool> {
        None
    }

    /// What a failed attempt to leave it has left in it, each in a few words.
    fn still_armed(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the program has printed since the last call, if that is captured. It may be running.
    fn take_output(&self) -> String {
        String::new()
    }

    /// Whether it heeds [`Resume::frozen`].
    fn can_freeze(&self) -> bool {
        true
    }

    /// Raises or lowers the system's own suspend count of a thread.
    fn suspend(&self, _thread_id: u32, _raises: bool) -> io::Result<()> {
        unsupported()
    }

    /// Gives the address of new pages that may be read, written and run.
    fn allocate(&self, _address: Option<u64>, _size: u64, _commits: bool) -> io::Result<u64> {
        unsupported()
    }

    fn free(&self, _address: u64, _size: u64, _only_decommits: bool) -> io::Result<()> {
        unsupported()
    }

    /// Restarts a whole machine, or with `crashes` has it stop with a bug check. It is running after this.
    fn reboot(&self, _crashes: bool) -> io::Result<()> {
        unsupported()
    }
}

pub(crate) fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "This kind of target has no means to do that."))
}

#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// This thread runs one instruction, and then stops the target with [`EventKind::Stepped`]. If another event
    /// comes first, the step may or may not have been made, and is never reported.
    pub stepping: Option<u32>,
    /// The threads that stay still. Any that starts meanwhile runs.
    pub frozen: Vec<u32>,
    /// Whether the program's own handlers get the exception that it stopped at. If not, the thread carries on.
    pub passes_exception: bool,
    /// By Linux's numbers. The back end may pass these to the program at once, with no event.
    pub ignored_signals: Vec<u32>,
    /// Only for a target that has [`crate::TimeTravel`].
    pub is_backwards: bool,
}

/// Something that stops a thread, with [`EventKind::Trapped`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trap {
    pub address: u64,
    /// Without one, it is a software breakpoint.
    pub access: Option<Access>,
}

/// What a processor breakpoint watches for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub kind: AccessKind,
    /// In bytes.
    pub size: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessKind {
    Execute,
    ReadOrWrite,
    Write,
    Port,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub thread_id: u32,
    pub kind: EventKind,
}

#[derive(Clone, Debug)]
pub enum EventKind {
    /// A thread that meets a trap on code has not run that instruction, and its instruction pointer is at it. It
    /// meets the trap again if it is resumed while that is set. A trap on data stops it after the access.
    ///
    /// Threads may meet traps at the same moment. Each is then an event of its own, unless the back end puts the
    /// thread back to meet the trap again. So one may come for a frozen thread, or for a trap that has been removed.
    /// A step that meets a trap on data is reported as this.
    Trapped(Vec<Trap>),
    Stepped,
    Halted,
    /// The target has been launched or attached to, and its modules are known. It has a record if the system
    /// raised a breakpoint exception to say so.
    Ready(Option<ExceptionRecord>),
    /// The registers are as the system gives them, but for a breakpoint instruction of the program's own: the
    /// instruction pointer is then at that instruction.
    Exception {
        record: ExceptionRecord,
        is_first_chance: bool,
    },
    /// Its module is the program.
    ProcessStarted(Module),
    /// The target cannot be resumed after this.
    ProcessExited {
        code: u32,
    },
    /// The same, when a signal has ended it.
    ProcessKilled(ExceptionRecord),
    ThreadStarted,
    /// The thread is still listed at this stop.
    ThreadExited {
        code: u32,
    },
    ModuleLoaded(Module),
    ModuleUnloaded(Module),
    /// From `OutputDebugString`, or `DbgPrint`.
    DebugOutput(String),
    /// The start of a recording if it was running backwards, or else its end.
    EndOfRecording,
    /// A machine has started again, and its services now tell of the new kernel. No trap is set any more.
    Rebooted,
}

impl Trap {
    pub fn software(address: u64) -> Self {
        Trap { address, access: None }
    }

    pub fn is_on_code(self) -> bool {
        self.access.is_none_or(|it| it.kind == AccessKind::Execute)
    }
}

impl AccessKind {
    pub const ALL: [Self; 4] = [Self::Execute, Self::ReadOrWrite, Self::Write, Self::Port];

    /// As in `ba`.
    pub fn letter(self) -> char {
        match self {
            Self::Execute => 'e',
            Self::ReadOrWrite => 'r',
            Self::Write => 'w',
            Self::Port => 'i',
        }
    }
}
