//! What a session asks of the console or editor around it.

use std::{io, time::Duration};

use serde::Serialize;
use ts_rs::TS;
use wdbg_symstore::Fetcher;

use crate::Line;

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
