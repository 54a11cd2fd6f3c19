//! What a session asks of the console or editor around it.

use std::{io, time::Duration};

use serde::Serialize;
use ts_rs::TS;
use wdbg_model::{Connection, Notices, Target};
use wdbg_symstore::Fetcher;

use crate::{Line, Session};

/// Work that must not wait for a running target to stop, such as setting a breakpoint. It must not run the target.
pub type Errand = Box<dyn FnOnce(&mut Session)>;

/// A host that also shows a session's output.
pub trait Frontend: Fetcher {
    fn show(&self, line: Line);

    fn act(&self, action: Action);

    /// Since 1970.
    fn now(&self) -> Duration;

    /// Asks the user a question, and waits for a yes or a no. Without anyone to ask, the answer is no.
    fn confirm(&self, _question: &str) -> bool {
        false
    }

    /// Opens a file that the user has named for writing, emptying it unless `appends`. Refuses the open dump, by
    /// any name, and whatever is not a regular file. The writer has no buffer.
    fn create(&self, path: &str, appends: bool) -> io::Result<Box<dyn io::Write>>;

    /// Starts a back end. The error is fit to show, and ends with what to do next.
    fn connect(&self, connection: &Connection, _: Notices) -> Result<Target, String> {
        Err(needs_sidecar(connection))
    }

    /// Called when a command sets the target running, and again when the target has stopped for the user.
    fn running(&self, _is_running: bool) {}

    /// Called often while the target runs. Output that has been held back should be shown now.
    fn while_running(&self) -> Option<Errand> {
        None
    }

    /// A cancel breaks into a running target. This then withdraws it, so that the stop can be shown.
    fn withdraw_cancel(&self) {}
}

/// What a host without back ends says.
pub fn needs_sidecar(connection: &Connection) -> String {
    match connection {
        Connection::Dbgeng { .. } => "Only WinDbg's own engine can replay a time-travel (TTD) trace or load an extension DLL. That needs Windows, WinDbg ('winget install Microsoft.WinDbg'), and the native wdbg.exe as a sidecar in a trusted workspace.",
        _ => "A live process or kernel needs the native wdbg, as a sidecar.",
    }
    .into()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Action {
    Clear,
    Quit,
    /// Shows a file of this machine. A relative path starts from the dump's folder.
    OpenSource {
        path: String,
        line: u32,
    },
}
