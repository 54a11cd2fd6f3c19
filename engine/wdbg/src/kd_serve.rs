//! `wdbg kd-serve`: a kernel target, offered to another debugger.

use std::{env, sync::atomic::Ordering};

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, FromArgMatches, Parser, parser::ValueSource};
use wdbg_live::kd::{self, Listener, Presence, net::Key};
use wdbg_model::Target;

use crate::{
    cli::{Cli, cdb_arguments},
    console,
    host::{NativeHost, Ui},
    terminal::{INTERRUPTED, Terminal},
};

const KEY_VARIABLE: &str = "WINDBG_VSCODE_KDNET_KEY";

/// The console's flags that are for processes, or for commands.
const CONSOLE_ONLY: [&str; 18] = [
    "program",
    "process_id",
    "process_name",
    "skips_start",
    "breaks_at_boot",
    "quits_on_exit",
    "detaches_on_quit",
    "spares_debug_heap",
    "spares_first_chance",
    "xe",
    "xd",
    "xn",
    "xi",
    "srcpath",
    "lines",
    "commands",
    "script",
    "log",
];

#[derive(Parser)]
struct ServeCli {
    #[command(flatten)]
    target: Cli,

    /// Where WinDbg connects: HOST:PORT, the path of a Unix socket, or on Windows \\.\pipe\NAME
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: String,

    /// Listen on an address that other machines can reach. Whoever connects controls the target, with no password
    #[arg(long)]
    allow_remote: bool,

    /// Call a WinDbg that waits there for KDNET, instead. The key is taken from WINDBG_VSCODE_KDNET_KEY
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["listen", "allow_remote"])]
    kdnet: Option<String>,
}

pub fn run() -> Result<()> {
    let cli = parse()?;
    let (mut listener, verb, warning) = match &cli.kdnet {
        Some(host) => (
            Listener::call(host, key()?).context("cannot call that address")?,
            "Calling",
            "Whoever has the key",
        ),
        None => {
            let listener = Listener::bind(&cli.listen, cli.allow_remote).context("cannot listen there")?;
            (listener, "Listening on", "KD has no password: whoever can connect")
        }
    };
    let (address, connection) = (listener.address(), listener.connection());
    let banner = format!(
        "{verb} {address}\nConnect with: windbg -k {connection}\n{warning} controls the target. Ctrl+C ends this."
    );
    console::catch_interrupts()?;
    let host = NativeHost::new(Terminal::new());
    host.ui.defer_termination()?;
    console::open(&host, &cli.target)?.lend_target(|target| serve(target, &mut listener, &banner, &host.ui))
}

/// Other users could read it on a command line.
fn key() -> Result<Key> {
    let text =
        env::var(KEY_VARIABLE).ok().with_context(|| format!("--kdnet needs a key in {KEY_VARIABLE}"))?;
    text.trim().parse().ok().with_context(|| {
        format!("{KEY_VARIABLE} is no key. A key is four groups of up to 13 letters and digits, with dots between them.")
    })
}

fn parse() -> Result<ServeCli> {
    let command =
        CONSOLE_ONLY.iter().fold(ServeCli::command(), |command, id| command.mut_arg(id, |it| it.hide(true)));
    let command = command
        .about(
            "Offers a kernel dump, a checkpoint or a running kernel to WinDbg, as a machine that speaks KD.",
        )
        .long_about(None)
        .after_help("It serves one debugger after another, until Ctrl+C.")
        .bin_name("wdbg kd-serve")
        .override_usage("wdbg kd-serve -z DUMP [OPTIONS], or another target in place of -z")
        .arg_required_else_help(true);
    let matches = command.clone().get_matches_from(cdb_arguments(&command, env::args_os().skip(1)));
    ensure!(
        CONSOLE_ONLY.iter().all(|id| matches.value_source(id) != Some(ValueSource::CommandLine)),
        "kd-serve takes no program, process or commands. `wdbg kd-serve --help` lists its flags."
    );
    Ok(ServeCli::from_arg_matches(&matches)?)
}

fn serve(target: &Target, listener: &mut Listener, banner: &str, terminal: &Terminal) -> Result<()> {
    ensure!(target.kernel.is_some(), "only a target that has a Windows kernel can be offered over KD");
    ensure!(
        target.unknown_processor.is_none(),
        "only the kernels of x64, x86 and ARM64 can be offered over KD"
    );
    // The target matters more than whoever reads this.
    let say = |line: &str| {
        terminal.print(&format!("{line}\n"));
        terminal.flush().ok();
    };
    say(banner);
    terminal.running(true);
    kd::serve(
        target,
        listener,
        &|| INTERRUPTED.load(Ordering::Relaxed) || terminal.is_terminated(),
        &mut |presence| match presence {
            Presence::Connected => say("A debugger has connected."),
            Presence::Left => say("The debugger has left."),
        },
    )?;
    target.execution.iter().try_for_each(|it| it.detach(false)).context("cannot let the target go")
}
