//! `wdbg`: the engine as a native program.

mod cli;
mod console;
mod files;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    match console::run(cli::Cli::from_cdb_arguments()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wdbg: {error:#}");
            ExitCode::FAILURE
        }
    }
}
