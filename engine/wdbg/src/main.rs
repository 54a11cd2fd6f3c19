//! `wdbg`: the engine as a native program.

mod cli;
mod console;
mod downloads;
mod files;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    // Each module keeps two files open, and macOS allows 256 unless asked for more.
    rlimit::increase_nofile_limit(1 << 16).ok();
    match console::run(cli::Cli::from_cdb_arguments()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wdbg: {error:#}");
            ExitCode::FAILURE
        }
    }
}
