//! `wdbg`: the engine as a native program.

mod cli;
mod console;
mod downloads;
mod files;
mod line_editor;
mod lsp;
mod terminal;

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    // Each module keeps two files open, and macOS allows 256 unless asked for more.
    rlimit::increase_nofile_limit(1 << 16).ok();
    // What follows `lsp` is ignored, because clients add flags of their own, such as `--stdio`.
    let is_server = env::args_os().nth(1).is_some_and(|word| word == "lsp");
    match if is_server { lsp::run() } else { console::run(cli::Cli::from_cdb_arguments()) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wdbg: {error:#}");
            ExitCode::FAILURE
        }
    }
}
