//! The debugger itself.

mod about;
mod extensions;
pub mod window;

use super::table::{Command, Effect::*, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&[".echo"], ".echo Text | .echo \"Text\"",
        "Prints text.",
        ".echo done", window::echo),
    row(&[".echotime"], ".echotime",
        "Prints the time now.",
        ".echotime", window::echo_time),
    row(&[".cls"], ".cls",
        "Clears the output.",
        ".cls", window::clear)
        .effects(&[ChangesState]),
    row(&[".prefer_dml"], ".prefer_dml [0|1]",
        "Turns the links in output off or on.",
        ".prefer_dml 1", window::links)
        .effects(&[ChangesState]),
    row(&["version"], "version",
        "Describes the target, and gives this debugger's version.",
        "version", about::version)
        .effects(&[RevealsPaths]),
    row(&["vercommand"], "vercommand",
        "Shows a command line that opens this target with the current paths.",
        "vercommand", about::command_line)
        .effects(&[RevealsPaths]),
    row(&[".chain"], ".chain [/D]",
        "Lists the built-in extension commands or, in a session on WinDbg's own engine, its DLLs.",
        ".chain", extensions::chain),
    row(&[".load", ".loadby"], ".load Dll | .loadby Dll Module",
        "Loads an extension DLL such as SOS, in a session on WinDbg's own engine. Elsewhere, says what to do instead.",
        ".loadby sos clr", extensions::load),
    row(&[".unload", ".unloadall"], ".unload [Dll]",
        "Unloads an extension DLL, in a session on WinDbg's own engine.",
        ".unload sos", extensions::unload),
    row(&[".cordll"], ".cordll [Options]",
        "Controls .NET debugging, in a session on WinDbg's own engine. Elsewhere, says what can be seen of a .NET process.",
        ".cordll", extensions::runtime_access),
    row(&[".scriptload", ".scriptrun"], ".scriptload File",
        "Explains that JavaScript cannot run here.",
        ".scriptload triage.js", extensions::script),
    row(&[".shell"], ".shell [Command]",
        "Is refused: no command starts another program.",
        ".shell dir", extensions::shell),
    row(&["q", "qq", "qd"], "q | qq | qd",
        "Ends the session, and a live process with it. qd detaches from the process instead.",
        "q", window::quit)
        .effects(&[ChangesState]),
];
