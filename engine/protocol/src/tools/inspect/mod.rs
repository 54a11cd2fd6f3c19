//! The tools of the full set that act on one session. Unlike the bounded ones, they reveal memory and paths.

mod bug_check;
mod code;
pub(super) mod commands;
pub mod drivers;
pub mod ioctl;
mod lists;
pub(super) mod memory;
pub(super) mod query;
mod registers;
pub(super) mod shapes;
mod stack;
mod triage;
mod walk;

use query::row;

use super::{Access::*, Tool};

pub static TOOLS: &[Tool] = &[
    row::<registers::Arguments>(
        "registers",
        "Registers",
        "Gives the registers at the exception or stop, or those of the thread, frame or context that a command has \
         selected since. One that was not captured is marked unavailable.",
        ReadOnly,
    ),
    row::<memory::Arguments>(
        "read_memory",
        "Read Memory",
        "Reads bytes at an address, or at an offset in a known build of a module. It stops at the first byte \
         that cannot be read. For lists and tables, use walk_memory.",
        ReadOnly,
    ),
    row::<walk::Arguments>(
        "walk_memory",
        "Walk Memory",
        "Reads fields from many nodes in one call: those at `addresses`, an array (`start` and `stride`), or a \
         linked list (`start` and `next_offset`). What cannot be read is null, and the walk goes on. A linked \
         list ends at a null link, an unreadable link or a loop, and the result says which and where.",
        ReadOnly,
    ),
    row::<stack::Arguments>(
        "backtrace",
        "Call Stack",
        "Gives the call stack at the exception or stop, or that of the thread or context that a command has selected \
         since. Each frame has its module and offset, and its symbol and source line where they are known.",
        ReadOnly,
    ),
    row::<lists::ModuleArguments>(
        "modules",
        "Modules",
        "Lists the loaded and unloaded modules, with their builds and the state of their symbols. It seeks no \
         symbols: `deferred` means that none have been needed yet.",
        ReadOnly,
    ),
    row::<lists::ThreadArguments>(
        "threads",
        "Threads",
        "Lists the threads. To select thread 2, call execute with `~2s`; for all their stacks, with `~*k`.",
        ReadOnly,
    ),
    row::<code::Arguments>(
        "disassemble",
        "Disassemble",
        "Decodes instructions at an address or symbol. By default it starts at the faulting or next instruction, or at \
         that of the thread or frame that a command has selected since.",
        ReadOnly,
    ),
    row::<commands::Dx>(
        "dx",
        "Evaluate with dx",
        "Shows a C++ expression, a variable or a query such as `@$curprocess.Modules.Select(m => m.Name)`, as \
         WinDbg's dx does. An assignment changes a live process, or a dump's copy of memory.",
        Destructive,
    ),
    row::<commands::Execute>(
        "execute",
        "Run Commands",
        "Runs a line of WinDbg commands, such as `!analyze -v` or `.frame 2; dv`, and gives what they print. \
         `.help` lists them. They can change the session, run the target, and read and write files.",
        Destructive,
    ),
    row::<commands::SymbolPath>(
        "set_symbol_path",
        "Set Symbol Path",
        "Adds to the symbol path, or replaces it. Modules that lack symbols are sought along it when they are \
         next needed, which may download from the servers that it names.",
        Destructive,
    ),
    row::<triage::Arguments>(
        "exception_triage",
        "Triage the Crash",
        "Says why the process crashed or hung: the cause and its evidence, the exception, what was thrown, the \
         stack, the frame to blame and what to try next. Start here. It keeps the selected thread and frame.",
        ReadOnly,
    ),
    row::<bug_check::Arguments>(
        "crash_triage",
        "Triage the Bug Check",
        "Says why a machine stopped with a blue screen: the bug check and what its arguments mean, the stack at \
         the fault, the likely driver and how sure that is. It needs a kernel dump, and no symbols.",
        ReadOnly,
    ),
];
