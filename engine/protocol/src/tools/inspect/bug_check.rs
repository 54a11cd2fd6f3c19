//! `crash_triage`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{Session, inspect::Result};

use super::{
    query::{Query, refuse},
    triage::{self, Triage},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// Whether to add the text of `!analyze -v`, which says no more than the other fields.
    #[serde(default)]
    analyze: bool,
    /// How many frames to give: 32 by default, and 256 at most.
    frames: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Stop {
    bug_check: BugCheck,
    /// Its `thread` is a processor, and its `exception` repeats the bug check.
    #[serde(flatten)]
    triage: Triage,
    #[serde(skip_serializing_if = "Option::is_none")]
    analysis: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct BugCheck {
    code: String,
    name: String,
    arguments: Vec<Argument>,
}

#[derive(Serialize, JsonSchema)]
struct Argument {
    value: String,
    /// Null if it is reserved or not documented.
    meaning: Option<String>,
}

/// Far more than 256 frames take.
const TEXT_LIMIT: usize = 64 << 10;

impl Query for Arguments {
    type Answer = Stop;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Stop> {
        let summary = session.summary();
        let Some((bug_check, named)) = summary.bug_check.zip(summary.exception) else {
            return refuse(
                "This is not a kernel that has crashed, so it has no bug check. Call exception_triage.",
            );
        };
        let arguments =
            bug_check.arguments.into_iter().map(|it| Argument { value: it.value, meaning: it.meaning });
        Ok(Stop {
            bug_check: BugCheck {
                code: format!("0x{}", bug_check.code),
                name: named.name,
                arguments: arguments.collect(),
            },
            triage: triage::Arguments { frames: self.frames, scan_stack: None }.answer(session, notes)?,
            analysis: self.analyze.then(|| session.transcript("!analyze -v", TEXT_LIMIT).text),
        })
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = &self.analysis {
            return f.write_str(text);
        }
        write!(f, "{}", self.triage)?;
        self.bug_check.arguments.iter().zip(1..).try_for_each(|(Argument { value, meaning }, number)| {
            writeln!(f, "Argument {number}: {value}  {}", meaning.as_deref().unwrap_or_default())
        })
    }
}
