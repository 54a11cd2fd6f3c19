//! `wdbg mcp`: the tool table for any client of the Model Context Protocol, on standard input and output.
//!
//! `handler` speaks the protocol, and `full`, `safe` or `gdb` chooses a call's session. The `supervisor` keeps the sessions.
//! Each `session` has a `worker` process, which alone knows what its target is, and whose `agent` is the front end
//! of that target.

mod agent;
mod full;
mod gdb;
mod handler;
mod kernels;
mod log;
mod recording;
mod safe;
mod secure;
mod session;
mod supervisor;
mod worker;

use std::{env, num::NonZero, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use rmcp::{ServiceExt, service::ServerInitializeError, transport::stdio};

pub use self::worker::{WORD as WORKER_WORD, serve as serve_parent};
use self::{full::Full, gdb::Gdb, handler::Handler, safe::Safe, supervisor::Supervisor};
use crate::host::Search;

/// Lets an AI agent debug crash dumps and live processes. An MCP client starts this, and talks to it on standard input and output.
#[derive(Parser)]
#[command(name = "wdbg mcp", bin_name = "wdbg mcp")]
#[command(
    after_help = "Without --safe, the agent can read a dump's memory and paths, read and write your files, and run programs."
)]
struct Cli {
    /// Offer only the seven tools that reveal neither memory nor paths, and download nothing
    #[arg(long)]
    safe: bool,

    /// Offer another set of tools
    #[arg(long, value_name = "SET", conflicts_with = "safe")]
    tools: Option<ToolSet>,

    #[command(flatten)]
    search: Search,

    /// Let the agent open the live Secure Kernels whose profiles are in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["safe", "tools"])]
    sk_profiles: Option<PathBuf>,

    /// Stop a call after so long, downloads included
    #[arg(long, value_name = "SECONDS", default_value = "120")]
    timeout: NonZero<u32>,

    /// Some clients add this, and there is no other transport.
    #[arg(long = "stdio", hide = true)]
    _stdio: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum ToolSet {
    /// Sixteen tools for running programs, named and answered as agents for gdb expect
    Gdb,
}

pub fn run() -> Result<()> {
    let cli = Cli::parse_from(env::args_os().skip(1));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let result = runtime.block_on(serve(cli));
    // A read of standard input may still be waiting.
    runtime.shutdown_background();
    result
}

async fn serve(cli: Cli) -> Result<()> {
    let supervisor = Supervisor::new(Duration::from_secs(cli.timeout.get().into()));
    let gdb = cli.tools.map(|ToolSet::Gdb| Gdb::new(cli.search.clone(), supervisor.timeout));
    let handler = match &gdb {
        Some(gdb) => Handler::Gdb(gdb.clone()),
        None if cli.safe => Handler::Safe(Safe::new(supervisor.clone(), cli.search)),
        None => Handler::Full(Full::new(supervisor.clone(), cli.search, cli.sk_profiles)),
    };
    match handler.serve(stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        service => drop(service?.waiting().await?),
    }
    supervisor.end_all().await;
    if let Some(gdb) = gdb {
        gdb.end_all().await;
    }
    Ok(())
}
