//! Running a target, and its hardware. The commands make orders, which `control` carries out.

mod grammar;
mod hardware;
mod moving;
mod process;
pub mod switches;

use wdbg_model::Service::*;

use super::{
    Run, run,
    table::{
        Command,
        Effect::{self, *},
        row,
    },
};
use crate::{
    args::Args,
    error::{Error, Result},
};

/// A running target may meet a breakpoint or an event that has commands.
const RUNNING: &[Effect] = &[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols, RunsCommands];

/// Here a row's syntax is its parser too: see `grammar`.
#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    step(&["g", "ga"], "[~Thread] g[a] [= Start] [Address ...]",
        "Runs, until one of up to ten addresses if any is given. With a, those are processor breakpoints.",
        "g @$ra"),
    step(&["gc"], "[~Thread] gc",
        "Carries on from a breakpoint's commands, running or stepping as before.",
        "gc"),
    step(&["gh", "gha"], "[~Thread] gh[a] [= Start] [Address ...]",
        "Runs as if the exception had been handled.",
        "gh"),
    step(&["gn", "gna"], "[~Thread] gn[a] [= Start] [Address ...]",
        "Runs, and lets the program's own handlers have the exception.",
        "gN"),
    step(&["gu"], "[~Thread] gu",
        "Runs until the current function returns.",
        "gu"),
    step(&["p", "pr"], "[~Thread] p [r] [= Start] [Count] [\"Commands\"]",
        "Steps over calls, by an instruction or a source line. r toggles the display of registers.",
        "p 2 \"k\""),
    step(&["pa", "par"], "[~Thread] pa [r] [= Start] Address [\"Commands\"]",
        "Steps over calls until an address.",
        "pa @$ra"),
    step(&["pc", "pcr"], "[~Thread] pc [r] [= Start] [Count]",
        "Steps over calls until a call.",
        "pc"),
    step(&["pct", "pctr"], "[~Thread] pct [r] [= Start] [Count]",
        "Steps over calls until a call or a return.",
        "pct"),
    step(&["ph", "phr"], "[~Thread] ph [r] [= Start] [Count]",
        "Steps over calls until any branch.",
        "ph"),
    step(&["pt", "ptr"], "[~Thread] pt [r] [= Start] [Count] [\"Commands\"]",
        "Steps over calls until a return.",
        "pt"),
    step(&["t", "tr"], "[~Thread] t [r] [= Start] [Count] [\"Commands\"]",
        "Steps into calls, by an instruction or a source line. r toggles the display of registers.",
        "t 2 \"k\""),
    step(&["ta", "tar"], "[~Thread] ta [r] [= Start] Address",
        "Steps into calls until an address.",
        "ta @$ra"),
    step(&["tb", "tbr"], "[~Thread] tb [r] [= Start] [Count]",
        "Steps into calls until a branch has been taken.",
        "tb"),
    step(&["tc", "tcr"], "[~Thread] tc [r] [= Start] [Count]",
        "Steps into calls until a call.",
        "tc"),
    step(&["tct", "tctr"], "[~Thread] tct [r] [= Start] [Count]",
        "Steps into calls until a call or a return.",
        "tct"),
    step(&["th", "thr"], "[~Thread] th [r] [= Start] [Count]",
        "Steps into calls until any branch.",
        "th"),
    step(&["tt", "ttr"], "[~Thread] tt [r] [= Start] [Count]",
        "Steps into calls until a return.",
        "tt"),
    live(&["wt"], "wt [-l Depth | -m Module | -i Module | -ni | -nc | -ns | -nw | -oa | -or | -oR ...] [= Start] [End]",
        "Runs a function, and shows the calls that it makes and their sizes.",
        "wt -l 2 -oR").effects(RUNNING),
    step(&["g-"], "[~Thread] g- [Address ...]",
        "Runs backwards.",
        "g-").needs(&[TimeTravel]),
    step(&["p-", "t-"], "[~Thread] {p- | t-} [r] [Count] [\"Commands\"]",
        "Steps backwards, over calls (p-) or into them (t-).",
        "p-").needs(&[TimeTravel]),
    live(&[".prompt_allow"], ".prompt_allow [+reg | -reg]",
        "Shows or sets whether the registers are shown at each stop.",
        ".prompt_allow +reg"),
    live(&[".restart"], ".restart [/f]",
        "Starts the program again, or connects to the kernel again.",
        ".restart").effects(RUNNING),
    live(&[".detach"], ".detach [/h | /n]",
        "Lets the process go on without the debugger, with its exception handled (/h) or not (/n).",
        ".detach"),
    live(&[".kill"], ".kill [/h | /n | Process]",
        "Ends the process.",
        ".kill"),
    live(&[".attach"], ".attach [-premote Transport] [-b | -e | -k | -f | -r | -v ...] Pid",
        "Attaches to a process, once the last has been left.",
        ".attach 0n1234").effects(RUNNING),
    live(&[".create"], ".create [-premote Transport] [-f] CommandLine",
        "Starts a program under the debugger, once the last process has been left.",
        ".create notepad.exe").effects(&[ChangesState, UsesFiles, RunsCommands]),
    live(&[".childdbg"], ".childdbg [0 | 1]",
        "Shows that child processes are not debugged. They cannot be: attach a second debugger to one.",
        ".childdbg 0"),
    live(&[".call"], ".call {/c | /C | [/v] [/s Prototype] Function(Arguments)}",
        "Makes the thread call a function, or calls that off (/c, /C).",
        ".call app!reset(1, 2)"),
    live(&[".dvalloc"], ".dvalloc [/b Address | /r ...] Size",
        "Allocates memory in the process, or only reserves it (/r).",
        ".dvalloc 1000"),
    live(&[".dvfree"], ".dvfree [/d] Address Size",
        "Frees memory in the process, or only decommits it (/d).",
        ".dvfree 10000 1000"),
    live(&[".reboot"], ".reboot",
        "Restarts the machine, and waits for its kernel to come back.",
        ".reboot").needs(&[Execution, Kernel]).effects(RUNNING),
    live(&[".crash"], ".crash",
        "Makes the kernel stop with bug check E2, and write its dump.",
        ".crash").needs(&[Execution, Kernel]).effects(RUNNING),
    live(&["ib", "iw", "id"], "{ib | iw | id} Port",
        "Reads a byte, a word or a double word from an I/O port.",
        "ib 3f8").needs(&[Ports]),
    live(&["ob", "ow", "od"], "{ob | ow | od} Port Value",
        "Writes a byte, a word or a double word to an I/O port.",
        "ob 3f8 41").needs(&[Ports]),
    live(&["rdmsr"], "rdmsr Number",
        "Reads a model-specific register.",
        "rdmsr c0000082").needs(&[ModelSpecificRegisters]),
    live(&["wrmsr"], "wrmsr Number Value",
        "Writes a model-specific register.",
        "wrmsr 1d9 1").needs(&[ModelSpecificRegisters]),
];

const fn live(
    names: &'static [&'static str],
    syntax: &'static str,
    help: &'static str,
    example: &'static str,
) -> Command {
    row(names, syntax, help, example, parse).needs(&[Execution]).effects(&[
        ChangesState,
        RevealsMemory,
        LoadsSymbols,
    ])
}

const fn step(
    names: &'static [&'static str],
    syntax: &'static str,
    help: &'static str,
    example: &'static str,
) -> Command {
    live(names, syntax, help, example).effects(RUNNING).takes_threads()
}

fn parse(name: &'static str, args: &mut Args) -> Result<Run> {
    let row = ROWS.iter().find(|row| row.names.contains(&name)).ok_or(Error::SYNTAX)?;
    let operands = grammar::read(row.syntax, args)?;
    run(move |session, out| match name.as_bytes()[0] {
        b'g' | b'p' | b't' => moving::go_or_step(session, out, name, &operands),
        _ if name == "wt" => moving::watch(session, out, &operands),
        b'.' => process::act(session, out, name, &operands),
        b'i' | b'o' => hardware::port(session, out, name, &operands),
        _ => hardware::model_specific_register(session, out, &operands),
    })
}
