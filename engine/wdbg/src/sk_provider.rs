//! `wdbg sk-provider`: the reference providers for the Secure Kernel.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use wdbg_live::secure::reference::{self, Settings};

/// Lets a QEMU guest stand in for VTL1. A Secure Kernel profile names these commands, and the debugger starts them.
#[derive(Parser)]
#[command(name = "wdbg sk-provider", bin_name = "wdbg sk-provider")]
enum Cli {
    /// Stops, steps and resumes one processor
    Control {
        /// QEMU's GDB stub
        #[arg(long, value_name = "HOST:PORT")]
        gdb: String,

        /// Code that runs whenever VTL1 is entered, as 0x and hexadecimal digits. Its CR3 is taken for VTL1's
        #[arg(long, value_name = "ADDRESS", value_parser = |it: &str| reference::number(it).ok_or("it is no number"))]
        entry: u64,

        /// A file to make, by which the memory provider finds this one
        #[arg(long, value_name = "FILE")]
        link: PathBuf,
    },
    /// Reads and writes physical memory
    Memory {
        /// The control provider's
        #[arg(long, value_name = "FILE")]
        link: PathBuf,
    },
}

pub fn run() -> Result<()> {
    match Cli::parse_from(env::args_os().skip(1)) {
        Cli::Memory { link } => Ok(reference::serve_memory(&link)?),
        Cli::Control { gdb, entry, link } => {
            let variable =
                |name| env::var(name).with_context(|| format!("{name} is not set. The debugger sets it"));
            let (vm_id, vp) = (variable("WDBG_SK_VM_ID")?, variable("WDBG_SK_VP")?.parse()?);
            Ok(reference::serve_control(Settings { stub: &gdb, entry, link: &link, vm_id, vp })?)
        }
    }
}
