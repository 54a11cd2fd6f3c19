//! A failure as data, so that a program need not read the message.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::inspect;

use super::ToolResult;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub error: Cause,
    /// Of an open: whether it left a target behind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetCreated>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub category: Category,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    InvalidArgument,
    Debugger,
    Timeout,
    Interrupted,
    NotRun,
    StaleSession,
    WorkerLost,
    Capacity,
    TargetRunning,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetCreated {
    No,
    Pending,
}

impl Category {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { error: Cause { category: self, message: message.into(), session_id: None }, target: None }
    }
}

impl From<inspect::Failure> for Failure {
    fn from(failure: inspect::Failure) -> Self {
        match failure {
            inspect::Failure::Message(message) => Category::Debugger.because(message),
            inspect::Failure::Cancelled => Category::Interrupted.because("The call was stopped."),
        }
    }
}

impl From<Failure> for ToolResult {
    fn from(failure: Failure) -> Self {
        ToolResult { is_error: true, ..ToolResult::with_data(failure.error.message.clone(), &failure) }
    }
}

impl ToolResult {
    pub fn with_data(text: impl Into<String>, data: &impl Serialize) -> Self {
        let structured = Some(serde_json::to_value(data).expect("plain data"));
        ToolResult { text: text.into(), structured, is_error: false }
    }

    /// An error that has a report of its own, as a batch that failed does, counts as an answer.
    pub fn or_failure(self) -> Result<Self, Failure> {
        match &self.structured {
            _ if !self.is_error => Ok(self),
            None => Err(Category::Debugger.because(self.text)),
            Some(data) => Failure::deserialize(data).map_or(Ok(self), Err),
        }
    }
}
