use std::{env, ffi::OsString};

use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, CommandFactory, Parser};
use wdbg_model::{Connection, KernelConnection, Launch, SecureConnection};

use crate::host::Search;

/// Opens a crash dump, a process or a GDB stub, and takes WinDbg's commands. The flags are cdb's, and as there, those of
/// several letters need only one dash.
#[derive(Parser)]
#[command(name = "wdbg", version, arg_required_else_help = true, args_override_self = true)]
#[command(
    after_help = "`wdbg analyze DUMP...` reports on dumps and folders of them. `wdbg lsp` is a language server \
                  for script files, `wdbg dap` a debug adapter, `wdbg sidecar` the editor's engine and `wdbg mcp` \
                  a server for AI agents, each on standard input and output. `wdbg kd-serve` offers a \
                  kernel target to WinDbg. `wdbg doctor` checks what live \
                  debugging and time travel need."
)]
#[command(group(ArgGroup::new("target").required(true).multiple(true)))]
#[command(group(ArgGroup::new("source").args(["dump", "gdb", "kernel", "profile", "is_local_kernel", "sk", "process_id", "process_name"])))]
pub struct Cli {
    /// The dump or time-travel trace to open
    #[arg(short = 'z', value_name = "DUMP", group = "target")]
    pub dump: Option<String>,

    /// Open it with the engine of an installed WinDbg, which loads extension DLLs. A trace always is. A kernel is then only looked at
    #[arg(long, value_name = "FOLDER", requires = "source", conflicts_with_all = ["program", "gdb", "profile", "process_id", "process_name"])]
    dbgeng: Option<Option<String>>,

    /// The trust level of a Hyper-V checkpoint to open. 1 is the Secure Kernel
    #[arg(long, value_name = "LEVEL", requires = "dump", conflicts_with = "dbgeng")]
    pub vtl: Option<u8>,

    /// A program to start, and its arguments. It comes last
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, group = "target", conflicts_with_all = ["dump", "process_id", "process_name"])]
    program: Vec<String>,

    /// A GDB stub to connect to, such as gdbserver or QEMU. PROGRAM is then the ELF file of what it runs
    #[arg(long, value_name = "HOST:PORT", group = "target")]
    gdb: Option<String>,

    /// A Windows kernel to attach to, by WinDbg's connection string, such as com:pipe,port=PATH or net:port=N,key=KEY
    #[arg(short = 'k', value_name = "CONNECTION", group = "target", conflicts_with = "program")]
    kernel: Option<String>,

    /// The same, by the name of a profile, which keeps its key off the command line
    #[arg(long, value_name = "NAME", group = "target", conflicts_with = "program")]
    profile: Option<String>,

    /// Look at this machine's own kernel, through the engine of an installed WinDbg
    #[arg(long = "kl", group = "target", conflicts_with = "program")]
    is_local_kernel: bool,

    /// The Secure Kernel of a running machine, through the providers that this file names
    #[arg(long, value_name = "PROFILE", group = "target", conflicts_with = "program")]
    sk: Option<String>,

    /// Its virtual processor [default: 0]
    #[arg(long, value_name = "NUMBER", requires = "sk")]
    vp: Option<u32>,

    /// A process to attach to, by its decimal id
    #[arg(short = 'p', value_name = "PID", group = "target")]
    process_id: Option<u32>,

    /// A process to attach to, by its program's file name
    #[arg(long = "pn", value_name = "NAME", group = "target")]
    process_name: Option<String>,

    /// Do not stop when the process starts
    #[arg(short = 'g')]
    skips_start: bool,

    /// Stop a kernel as soon as it has restarted
    #[arg(short = 'd')]
    breaks_at_boot: bool,

    /// Quit when the process exits
    #[arg(short = 'G')]
    pub quits_on_exit: bool,

    /// Leave the process running at q
    #[arg(long = "pd")]
    pub detaches_on_quit: bool,

    /// Start the program without Windows' debug heap
    #[arg(long = "hd")]
    spares_debug_heap: bool,

    /// Break on an access violation only if the program does not handle it
    #[arg(short = 'x')]
    spares_first_chance: bool,

    /// Break on an event or exception, as sxe does. -xd, -xn and -xi are sxd, sxn and sxi
    #[arg(long, value_name = "EVENT")]
    xe: Vec<String>,
    #[arg(long, hide = true)]
    xd: Vec<String>,
    #[arg(long, hide = true)]
    xn: Vec<String>,
    #[arg(long, hide = true)]
    xi: Vec<String>,

    #[command(flatten)]
    pub search: Search,

    /// Folders with source files, searched before _NT_SOURCE_PATH; srv* allows downloads
    #[arg(long, value_name = "PATH")]
    pub srcpath: Option<String>,

    /// Show source files and lines
    #[arg(long)]
    pub lines: bool,

    /// Commands to run first, separated by ';'
    #[arg(short = 'c', value_name = "COMMANDS", allow_hyphen_values = true)]
    pub commands: Option<String>,

    /// A file of commands to run first, one line at a time
    #[arg(long = "cf", value_name = "FILE")]
    pub script: Option<String>,

    /// Also write the output to a file
    #[arg(long = "logo", value_name = "FILE")]
    pub log: Option<String>,
}

/// Flags of cdb and kd that switch off what `wdbg` never does, or on what it always does.
const HARMLESS: [&str; 5] = ["-b", "-bonc", "-noshell", "-nosqm", "-snul"];

impl Cli {
    pub fn from_cdb_arguments() -> Self {
        Cli::parse_from(cdb_arguments(&Cli::command(), env::args_os()))
    }

    /// `None` for a file that is opened in the usual way.
    pub fn connection(&self) -> Result<Option<Connection>> {
        if let Some((path, folder)) = self.dump.clone().zip(self.dbgeng.clone()) {
            return Ok(Some(Connection::Dbgeng { path, folder }));
        }
        let connection = self.kernel.clone().map(KernelConnection);
        if self.is_local_kernel || connection.is_some() && self.dbgeng.is_some() {
            return Ok(Some(Connection::DbgengKernel { connection, folder: self.dbgeng.clone().flatten() }));
        }
        if let Some(connection) = connection {
            return Ok(Some(Connection::Kernel { connection }));
        }
        if let Some(profile) = self.profile.clone() {
            return Ok(Some(Connection::KernelProfile { profile }));
        }
        if let Some(profile) = self.sk.clone() {
            let connection = SecureConnection { profile, vp: self.vp, ..Default::default() };
            return Ok(Some(Connection::SecureKernel(connection)));
        }
        if let Some(address) = self.gdb.clone() {
            ensure!(self.program.len() <= 1, "with --gdb, the program's arguments are given to the stub");
            return Ok(Some(Connection::Gdb { address, program: self.program.first().cloned() }));
        }
        if let Some((program, arguments)) = self.program.split_first() {
            let environment = self.spares_debug_heap.then(|| ("_NO_DEBUG_HEAP".into(), Some("1".into())));
            return Ok(Some(Connection::Launch(Launch {
                program: program.clone(),
                arguments: arguments.into(),
                environment: environment.into_iter().collect(),
                folder: None,
            })));
        }
        let named = self.process_name.as_deref().map(process_named).transpose()?;
        Ok(self.process_id.or(named).map(|process_id| Connection::Attach { process_id }))
    }

    /// The commands that the flags for events stand for.
    pub fn filter_commands(&self) -> Vec<String> {
        let fixed = [
            (self.skips_start, "sxi ibp"),
            (self.breaks_at_boot, "sxe iml"),
            (self.quits_on_exit, "sxd epr"),
            (self.spares_first_chance, "sxd av"),
        ];
        let lists = [("sxe", &self.xe), ("sxd", &self.xd), ("sxn", &self.xn), ("sxi", &self.xi)];
        let listed =
            lists.into_iter().flat_map(|(name, events)| events.iter().map(move |it| format!("{name} {it}")));
        fixed.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()).chain(listed).collect()
    }
}

/// Gives a flag of several letters its second dash. What follows the program's name is the program's, and stays as it is.
pub fn cdb_arguments(command: &clap::Command, given: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let given = Vec::from_iter(given);
    // Any other flag's error would repeat it, and its key.
    let is_astray = |pair: &[OsString]| {
        let text = pair[1].to_string_lossy().to_lowercase();
        pair[0] != "-k" && text.starts_with("net:") && text.contains("key=")
    };
    if given.windows(2).any(is_astray) {
        command
            .clone()
            .error(clap::error::ErrorKind::InvalidValue, "a kernel's connection string goes after -k")
            .exit();
    }
    let mut given = given.into_iter().peekable();
    let mut arguments = Vec::from_iter(given.next());
    while let Some(argument) = given.next() {
        let Some(name) = argument.to_str().and_then(|it| it.strip_prefix('-')).filter(|it| *it != "-") else {
            arguments.extend([argument].into_iter().chain(given.by_ref()));
            break;
        };
        let is_named = |flag: &&clap::Arg| {
            flag.get_long() == Some(name.trim_start_matches('-'))
                || flag.get_short().is_some_and(|it| name.chars().eq([it]))
        };
        let has_value =
            command.get_arguments().find(is_named).is_some_and(|it| it.get_action().takes_values());
        let is_left_out = name.trim_start_matches('-') == "dbgeng"
            && given.peek().is_some_and(|it| it.as_encoded_bytes().starts_with(b"-"));
        let is_long = name.len() > 1 && name.chars().all(|c| c.is_ascii_alphabetic());
        match name {
            "?" => arguments.push("--help".into()),
            _ if HARMLESS.iter().any(|flag| argument == *flag) => {}
            _ if is_long => arguments.push(OsString::from(format!("--{name}"))),
            _ => arguments.push(argument.clone()),
        }
        arguments.extend((has_value && !is_left_out).then(|| given.next()).flatten());
    }
    arguments
}

fn process_named(name: &str) -> Result<u32> {
    let is_meant =
        |file: &str| [file, wdbg_model::file_stem(file)].iter().any(|it| it.eq_ignore_ascii_case(name));
    let ids =
        Vec::from_iter(wdbg_live::processes()?.into_iter().filter(|it| is_meant(&it.name)).map(|it| it.id));
    match ids[..] {
        [id] => Ok(id),
        [] => bail!("no process is called {name}"),
        _ => bail!("{} processes are called {name}. Choose one with -p: {ids:?}", ids.len()),
    }
}
