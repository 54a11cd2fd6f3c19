//! `wdbg dap`: a debug adapter on standard input and output.

mod client;
mod input;

use std::{collections::BTreeMap, path, rc::Rc};

use serde::Deserialize;
use wdbg_debugger::{
    Options, Session,
    inspect::{Failure, Result},
};
use wdbg_model::{Connection, KernelConnection, Launch};
use wdbg_protocol::dap::{Adapter, Request};

use self::{client::Client, input::Input};
use crate::host::{NativeHost, Search};

/// The arguments of `launch`, and of `attach`. They mean what the console's flags do.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Arguments {
    #[serde(alias = "trace")]
    dump: Option<String>,
    program: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    cwd: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, Option<String>>,
    process_id: Option<u32>,
    /// A stub's address.
    gdb: Option<String>,
    /// What WinDbg takes after `-k`.
    kernel: Option<KernelConnection>,
    profile: Option<String>,
    symbol_path: Option<String>,
    image_path: Option<String>,
    source_path: Option<String>,
    offline: Option<bool>,
}

pub fn run() -> anyhow::Result<()> {
    let input = Rc::new(Input::start());
    let host = NativeHost::new(Client::new(input.clone()));
    let mut adapter = Adapter::new(|it| path::absolute(it).map_or(it.into(), |it| it.display().to_string()));
    let mut session = None;
    while let Some(request) = input.next()? {
        let is_opening = matches!(request.command.as_str(), "launch" | "attach");
        // What a client sends meanwhile is its set-up, which must wait.
        host.ui.errands.replace((!is_opening).then(|| adapter.for_errands()));
        let opened = if is_opening { open(&host, &request).map(|it| session = Some(it)) } else { Ok(()) };
        host.ui.send_all(match opened {
            Ok(()) => adapter.handle(session.as_mut(), &request),
            Err(failure) => vec![request.response(Err(failure))],
        });
        if let Some(session) = session.as_mut().filter(|_| adapter.wants_to_run()) {
            host.ui.errands.replace(Some(adapter.for_errands()));
            host.ui.send_all(adapter.run(session));
        }
        if request.command == "disconnect" {
            break;
        }
    }
    Ok(())
}

fn open(host: &Rc<NativeHost<Client>>, request: &Request) -> Result<Session> {
    let asked: Arguments = request.arguments()?;
    let by_profile = asked.profile.map(|profile| Connection::KernelProfile { profile });
    let kernel = by_profile.or(asked.kernel.map(|connection| Connection::Kernel { connection }));
    let (attempt, path, connection) = match (asked.dump, asked.program, asked.process_id) {
        (None, None, None) if kernel.is_some() => ("attach to the kernel".into(), String::new(), kernel),
        (None, program, None) if let Some(address) = asked.gdb => (
            format!("connect to {address}"),
            program.clone().unwrap_or_default(),
            Some(Connection::Gdb { address, program }),
        ),
        (Some(dump), None, None) => (format!("open {dump}"), dump, None),
        (None, Some(program), None) => {
            let launch = Launch {
                program: program.clone(),
                arguments: asked.args,
                folder: asked.cwd,
                environment: asked.env,
            };
            (format!("start {program}"), program, Some(Connection::Launch(launch)))
        }
        (None, None, Some(process_id)) => (
            format!("attach to process {process_id}"),
            String::new(),
            Some(Connection::Attach { process_id }),
        ),
        _ => return Err("Give one of dump, program, processId, gdb, kernel and profile.".into()),
    };
    let offline = asked.offline == Some(true);
    let search = Search { symbol_path: asked.symbol_path, image_path: asked.image_path, offline };
    let source_path = asked.source_path.unwrap_or_default();
    let mut session = host
        .open_session(Options { source_path, lines: true, connection, ..search.options_for(&path) })
        .map_err(|failure| Failure::Message(format!("Cannot {attempt}. {failure}")))?;
    session.show_banner();
    session.select_exception();
    session.start();
    Ok(session)
}
