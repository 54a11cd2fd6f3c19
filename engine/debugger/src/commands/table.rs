//! The one list of commands. Dispatch, `.help` and the reference page all read it.

use wdbg_model::Service::{self, *};

use self::Effect::*;
use super::{
    Run, analyze, code, context, evaluate, frames, help, memory, module_list, process, registers, reload,
    stack, symbol_path, symbol_report, system, threads, window,
};
use crate::{args::Args, error::Result};

pub struct Command {
    pub names: &'static [&'static str],
    pub syntax: &'static str,
    pub help: &'static str,
    pub group: Group,
    pub needs: &'static [Service],
    /// All that any form of it may do. An expression among its arguments may also reveal memory.
    pub effects: &'static [Effect],
    /// Whether options may touch its name, as in `knL`.
    pub(super) letters_may_follow: bool,
    /// Whether a thread selector may precede it, as in `~*k`.
    pub(super) takes_threads: bool,
    /// Given the name that was typed.
    pub(super) parser: fn(&'static str, &mut Args) -> Result<Run>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    ChangesState,
    RevealsMemory,
    RevealsPaths,
    LoadsSymbols,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Crash,
    Stack,
    Threads,
    Registers,
    Memory,
    Code,
    Target,
    Symbols,
    Session,
}

impl Group {
    pub const ALL: [Group; 9] = {
        use Group::*;
        [Crash, Stack, Threads, Registers, Memory, Code, Target, Symbols, Session]
    };
}

const fn row(
    group: Group,
    names: &'static [&'static str],
    syntax: &'static str,
    help: &'static str,
    parser: fn(&'static str, &mut Args) -> Result<Run>,
) -> Command {
    Command {
        names,
        syntax,
        help,
        group,
        needs: &[],
        effects: &[],
        letters_may_follow: false,
        takes_threads: false,
        parser,
    }
}

impl Command {
    const fn needs(self, needs: &'static [Service]) -> Self {
        Command { needs, ..self }
    }

    const fn effects(self, effects: &'static [Effect]) -> Self {
        Command { effects, ..self }
    }

    const fn letters_may_follow(self) -> Self {
        Command { letters_may_follow: true, ..self }
    }

    const fn takes_threads(self) -> Self {
        Command { takes_threads: true, ..self }
    }
}

#[rustfmt::skip]
pub static COMMANDS: &[Command] = &[
    row(Group::Crash, &["!analyze"], "!analyze [-v]",
        "Says what happened and where; -v adds the registers, the exception record and the stack.", analyze::parse)
        .effects(&[RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(Group::Crash, &[".ecxr", ".excr"], ".ecxr",
        "Switches to the registers that were saved with the exception.", context::exception_context)
        .needs(&[Events]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(Group::Crash, &[".exr"], ".exr -1 | .exr Address",
        "Shows the dump's exception record, or one in memory.", context::exception_record)
        .effects(&[RevealsMemory, LoadsSymbols]),
    row(Group::Crash, &[".cxr"], ".cxr [Address]",
        "Switches to a CONTEXT in memory, or back to the thread's own registers.", context::context_record)
        .effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(Group::Crash, &[".lastevent"], ".lastevent",
        "Names the exception that the dump was taken for.", context::last_event)
        .needs(&[Events]),

    row(Group::Stack, &["k"], "[~Thread] k[b|p|P|v][c][n][f][L] [= Registers] [Count]",
        "Walks the stack: b arguments, p or P parameters, v frame data, c names only, n numbers, f sizes, L no lines.", stack::parse)
        .needs(&[Memory]).effects(&[RevealsMemory, RevealsPaths, LoadsSymbols]).letters_may_follow().takes_threads(),
    row(Group::Stack, &[".frame"], ".frame [/r] [/c] [Number]",
        "Shows or selects a frame; /r adds its registers, and /c makes them the context.", frames::select)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(Group::Stack, &[".kframes"], ".kframes [Count]",
        "Shows or sets how many frames k walks.", frames::default_count)
        .effects(&[ChangesState]),
    row(Group::Stack, &[".lines"], ".lines [-e|-d|-t]",
        "Turns source lines in output on (-e), off (-d) or over (-t).", frames::lines)
        .effects(&[ChangesState]),

    row(Group::Threads, &["~"], "~[Number | . | # | * | ~[Id] | [Expression]] [s | k... | r...]",
        "Lists threads, switches to one (s), or runs k or r for those selected.", threads::parse)
        .needs(&[Threads]).effects(&[ChangesState, LoadsSymbols]),
    row(Group::Threads, &[".ttime"], ".ttime",
        "Shows when the current thread started and how long it has run.", threads::times)
        .needs(&[Threads]),
    row(Group::Threads, &["|"], "|[Number | . | # | * | ~[Id] | [Expression]] [s]",
        "Shows the process.", process::status)
        .needs(&[Process]).effects(&[ChangesState, RevealsPaths]),

    row(Group::Registers, &["r", "rM"], "[~Thread] r[M Mask|F|X] [Register[:Type] [= Value], ...] | r.",
        "Shows registers, or changes them for this session. r. shows those of the current instruction.", registers::parse)
        .effects(&[ChangesState, RevealsMemory, LoadsSymbols]).letters_may_follow().takes_threads(),
    row(Group::Registers, &["rm"], "rm [Mask | ?]",
        "Shows or sets which groups of registers r shows.", registers::mask)
        .effects(&[ChangesState]),

    row(Group::Memory, &["db", "dw", "dW", "dd", "dc", "dq", "dp"], "d{b|w|W|d|c|q|p} [/c Width] [Range]",
        "Shows memory as bytes, words, dwords, qwords or pointers; b, W and c add its characters.", memory::numbers)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(Group::Memory, &["dps", "dds", "dqs"], "d{p|d|q}s [Range]",
        "Shows pointers, dwords or qwords with the symbols that they point to.", memory::pointers)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(Group::Memory, &["da", "du"], "d{a|u} [/c Width] [Range]",
        "Shows an ASCII or a UTF-16 string.", memory::string)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, LoadsSymbols]),
    row(Group::Memory, &["!vprot"], "!vprot Address",
        "Shows the state and protection of the region at an address.", process::protection)
        .needs(&[MemoryMap]),

    row(Group::Code, &["u"], "u [Range]",
        "Disassembles.", code::unassemble)
        .needs(&[Memory]).effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(Group::Code, &["ln"], "ln Address",
        "Names the symbols on either side of an address.", code::nearest)
        .needs(&[Modules]).effects(&[RevealsPaths, LoadsSymbols]),
    row(Group::Code, &["?"], "? Expression",
        "Evaluates a MASM expression.", evaluate::parse)
        .effects(&[RevealsMemory, LoadsSymbols]),
    row(Group::Code, &["n"], "n [8 | 10 | 16]",
        "Shows or sets the radix of numbers that have no prefix.", evaluate::radix)
        .effects(&[ChangesState]),

    row(Group::Target, &["lm"], "lm[v][o][l][e][c][1m][sm][i|f|n|p][t] [a Address] [m Name | M Path]",
        "Lists modules and their symbols; v adds versions and dates.", module_list::parse)
        .needs(&[Modules]).effects(&[RevealsPaths]).letters_may_follow(),
    row(Group::Target, &["vertarget"], "vertarget",
        "Describes the machine that the dump is from.", system::version)
        .needs(&[System]),
    row(Group::Target, &[".time"], ".time",
        "Shows when the dump was taken, and how long the system and the process had run.", system::time)
        .needs(&[System]),
    row(Group::Target, &["||"], "||",
        "Names the dump.", system::status)
        .effects(&[RevealsPaths]),
    row(Group::Target, &["!handle"], "!handle [Handle [Flags [Type]]]",
        "Lists handles. Flags: 1 type, 2 access and counts, 4 name.", process::handles)
        .needs(&[Handles]).effects(&[RevealsPaths]),

    row(Group::Symbols, &[".sympath"], ".sympath[+] [Path]",
        "Shows, sets or with + extends the symbol path.", symbol_path::search_path)
        .effects(&[ChangesState, RevealsPaths]),
    row(Group::Symbols, &[".symfix"], ".symfix[+] [Cache]",
        "Sets the symbol path to Microsoft's server, or with + adds it.", symbol_path::fix)
        .effects(&[ChangesState]),
    row(Group::Symbols, &[".exepath"], ".exepath[+] [Path]",
        "Shows, sets or with + extends the image path.", symbol_path::search_path)
        .effects(&[ChangesState, RevealsPaths]),
    row(Group::Symbols, &[".reload"], ".reload [/f] [/i] [/l] [/o] [/u] [/unl] [/v] [/w] [Module[=Base[,Size[,Timestamp]]]]",
        "Seeks symbols afresh: /i takes another build's, /l only lists, /o replaces the cache's, /u unloads, /unl revives, /v traces.", reload::reload)
        .needs(&[Modules]).effects(&[ChangesState, RevealsPaths, LoadsSymbols]),
    row(Group::Symbols, &["ld"], "ld Module | ld /f File",
        "Loads the symbols of the modules that match.", reload::load)
        .needs(&[Modules]).effects(&[ChangesState, LoadsSymbols]),
    row(Group::Symbols, &["!sym"], "!sym [noisy | quiet | report]",
        "Traces each search for a file, or stops; report tells of all searches so far.", symbol_report::sym)
        .effects(&[ChangesState, RevealsPaths]),
    row(Group::Symbols, &["!lmi"], "!lmi Module",
        "Shows a module's identity, where its files were sought, and why any was refused.", symbol_report::module_info)
        .needs(&[Modules]).effects(&[RevealsPaths, LoadsSymbols]),
    row(Group::Symbols, &["!chksym"], "!chksym Module [Pdb]",
        "Tells whether the loaded PDB, or the one named, matches a module.", symbol_report::check)
        .needs(&[Modules]).effects(&[RevealsPaths, LoadsSymbols]),

    row(Group::Session, &[".help", ".hh"], ".help [Group | Command]",
        "Lists the commands, or describes a group or one of them.", help::parse),
    row(Group::Session, &[".echo"], ".echo Text",
        "Prints text.", window::echo),
    row(Group::Session, &[".cls"], ".cls",
        "Clears the output.", window::clear)
        .effects(&[ChangesState]),
    row(Group::Session, &["q", "qq", "qd"], "q",
        "Ends the session.", window::quit)
        .effects(&[ChangesState]),
];
