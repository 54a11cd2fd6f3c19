//! `wdbg`: the engine as a native program.

mod cli;
mod console;
mod dap;
mod downloads;
mod files;
mod line_editor;
mod lsp;
mod terminal;

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    // Each module keeps two files open, and macOS allows 256 unless asked for more.
    rlimit::increase_nofile_limit(1 << 16).ok();
    // What follows a server's name is ignored, because clients add flags of their own, such as `--stdio`.
    let result = match env::args_os().nth(1) {
        Some(word) if word == "lsp" => lsp::run(),
        Some(word) if word == "dap" => dap::run(),
        _ => console::run(cli::Cli::from_cdb_arguments()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wdbg: {error:#}");
            ExitCode::FAILURE
        }
    }
}
