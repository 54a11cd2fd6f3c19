//! `wdbg dap`: a debug adapter on standard input and output.

mod client;
mod input;

use std::{path, rc::Rc};

use serde::Deserialize;
use wdbg_debugger::{
    Options, Session,
    inspect::{Failure, Result},
};
use wdbg_protocol::dap::{Adapter, Request};

use self::{client::Client, input::Input};
use crate::console::before_variable;

/// The arguments of `launch`, and of `attach`. They mean what the console's flags do.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Launch {
    dump: String,
    symbol_path: Option<String>,
    image_path: Option<String>,
    source_path: Option<String>,
    offline: Option<bool>,
}

pub fn run() -> anyhow::Result<()> {
    let input = Input::start();
    let client = Rc::new(Client::new(input.cancels()));
    let mut adapter = Adapter::new(|it| path::absolute(it).map_or(it.into(), |it| it.display().to_string()));
    let mut session = None;
    while let Some(request) = input.next()? {
        let opened = match request.command.as_str() {
            "launch" | "attach" => open(&client, &request).map(|it| session = Some(it)),
            _ => Ok(()),
        };
        let messages = match opened {
            Ok(()) => adapter.handle(session.as_mut(), &request),
            Err(failure) => vec![request.response(Err(failure))],
        };
        client.flush();
        messages.into_iter().for_each(|message| client.send(message));
        if request.command == "disconnect" {
            break;
        }
    }
    Ok(())
}

fn open(client: &Rc<Client>, request: &Request) -> Result<Session> {
    let launch: Launch = request.arguments()?;
    client.dump.replace(launch.dump.clone());
    let options = Options {
        path: launch.dump.clone(),
        symbol_path: before_variable(launch.symbol_path, "_NT_SYMBOL_PATH"),
        image_path: before_variable(launch.image_path, "_NT_EXECUTABLE_IMAGE_PATH"),
        source_path: launch.source_path.unwrap_or_default(),
        symbols: wdbg_symstore::Settings { offline: launch.offline == Some(true), ..Default::default() },
        lines: true,
        ..Options::default()
    };
    let mut session = Session::open(client.clone(), options)
        .map_err(|failure| Failure::Message(format!("Cannot open {}. {failure}", launch.dump)))?;
    session.show_banner();
    session.select_exception();
    Ok(session)
}
