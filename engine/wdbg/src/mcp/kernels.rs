//! What `attach_kernel` attaches to. Nothing that it says repeats an argument, since that may hold a key.

use serde_json::Value;
use wdbg_live::profiles;
use wdbg_model::{Connection, KernelConnection};
use wdbg_protocol::tools::{Category, Failure, TargetCreated, live::NoArguments, sessions::AttachKernel};

pub const KIND: &str = "kernel";

/// In seconds. A KDNET target offers itself every few, and takes a while longer after a boot.
const USUAL_WAIT: u64 = 30;

/// What to call the target, and how to reach it.
pub fn destination(arguments: Value) -> Result<(String, Connection), Failure> {
    let refusal =
        |why: String| Failure { target: Some(TargetCreated::No), ..Category::InvalidArgument.because(why) };
    let AttachKernel { profile, connection, .. } = serde_json::from_value(arguments).map_err(|_| {
        refusal(
            "The arguments are wrong: `profile` and `connection` are strings, and there are no others."
                .into(),
        )
    })?;
    match [profile, connection].map(|it| it.filter(|it| !it.trim().is_empty())) {
        [Some(name), None] => {
            let found = profiles::find(&name).map_err(|error| refusal(error.to_string()))?;
            Ok((found.name, Connection::Kernel { connection: found.connection }))
        }
        [None, Some(text)] => {
            let connection = KernelConnection(text);
            Ok((connection.to_string(), Connection::Kernel { connection }))
        }
        [None, None] => Err(refusal(match profiles::all() {
            Ok(all) => format!("Nothing was attached to: name a `profile`. {}", profiles::advice(&all)),
            Err(error) => error.to_string(),
        })),
        _ => Err(refusal("Give only one of `profile` and `connection`.".into())),
    }
}

pub fn local(_: NoArguments) -> (String, Connection) {
    ("this machine".into(), Connection::DbgengKernel { connection: None, folder: None })
}

pub fn waiting(seconds: u64) -> String {
    let doubt = ". That is longer than a link takes to come up: check that the machine runs with debugging on, and \
                 that the port and key are its own. end_session gives up";
    format!("waiting for the machine for {seconds} s{}", if seconds > USUAL_WAIT { doubt } else { "" })
}
