use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// How to reach a target that needs more than a file to read. Paths are those of the engine's machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Connection {
    Launch(Launch),
    Attach {
        process_id: u32,
    },
    /// A time-travel trace or a dump, read by the DbgEng of an installed WinDbg.
    Dbgeng {
        path: String,
        /// The folder that holds `dbgeng.dll`, if it is not to be searched for.
        #[ts(optional)]
        folder: Option<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub program: String,
    /// Each reaches the program as one argument.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// The folder that it starts in, if not the debugger's.
    #[ts(optional)]
    pub folder: Option<String>,
    /// Added to the debugger's own variables. A null removes one.
    #[serde(default)]
    pub environment: BTreeMap<String, Option<String>>,
}
