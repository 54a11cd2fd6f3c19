//! What a session asks of the console or editor around it.

use serde::Serialize;
use ts_rs::TS;
use wdbg_symstore::Fetcher;

use crate::Line;

/// A host that also shows a session's output.
pub trait Frontend: Fetcher {
    fn show(&self, line: Line);

    fn act(&self, action: Action);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Action {
    Clear,
    Quit,
}
