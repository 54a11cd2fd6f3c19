//! `wdbg`: the engine as a native program.

mod batch;
mod cli;
mod console;
mod dap;
mod doctor;
mod downloads;
mod host;
mod kd_serve;
mod line_editor;
mod lsp;
mod mcp;
mod sidecar;
mod sk_provider;
mod subprocess;
mod terminal;

use std::{env, io, io::Write, process::ExitCode};

fn main() -> ExitCode {
    // Each module keeps two files open, and macOS allows 256 unless asked for more.
    rlimit::increase_nofile_limit(1 << 16).ok();
    let succeed = |()| ExitCode::SUCCESS;
    // What follows a server's name is ignored, because clients add flags of their own, such as `--stdio`.
    let result = match env::args_os().nth(1) {
        Some(word) if word == "lsp" => lsp::run().map(succeed),
        Some(word) if word == "dap" => dap::run().map(succeed),
        Some(word) if word == "sidecar" => sidecar::run().map(succeed),
        Some(word) if word == "sk-provider" => sk_provider::run().map(succeed),
        Some(word) if word == "doctor" => doctor::run(),
        Some(word) if word == "kd-serve" => kd_serve::run().map(succeed),
        Some(word) if word == "analyze" => batch::run(),
        Some(word) if word == batch::CHILD_WORD => batch::serve_parent().map(succeed),
        Some(word) if word == "mcp" => mcp::run().map(succeed),
        Some(word) if word == mcp::WORKER_WORD => mcp::serve_parent().map(succeed),
        _ => console::run(cli::Cli::from_cdb_arguments()).map(succeed),
    };
    match result {
        Ok(code) => code,
        Err(error) => {
            // `eprintln!` would panic if the error is that the pipe has closed.
            writeln!(io::stderr(), "wdbg: {error:#}").ok();
            ExitCode::FAILURE
        }
    }
}
