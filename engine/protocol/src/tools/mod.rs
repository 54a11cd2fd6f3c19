//! The one table of tools for language models. The extension's manifest and `wdbg mcp` both derive from it.

pub mod allocators;
pub mod batch;
pub mod bounded;
mod brake;
pub mod decode;
mod failure;
pub mod gdb;
pub mod inspect;
pub mod live;
pub mod secure;
pub mod sessions;
pub mod time_travel;

use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use ts_rs::TS;
use wdbg_debugger::Session;

pub use self::{
    brake::{Brake, Stop},
    failure::{Category, Failure, TargetCreated},
};

pub struct Tool {
    pub name: &'static str,
    pub title: &'static str,
    /// For the model.
    pub description: &'static str,
    pub access: Access,
    pub input: fn() -> Schema,
    /// That of [`ToolResult::structured`], if the tool gives one.
    pub output: Option<fn() -> Schema>,
    /// Absent if the tool needs more than a session, and so is its host's to answer.
    pub run: Option<fn(&mut Session, Value) -> ToolResult>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    /// Changes a session, and loses nothing.
    Additive,
    Destructive,
}

/// A failure is a result too, since the model can act on it.
#[derive(Debug, Serialize, serde::Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct ToolResult {
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional, type = "unknown")]
    pub structured: Option<Value>,
    pub is_error: bool,
}

impl ToolResult {
    pub fn failure(text: impl Into<String>) -> Self {
        ToolResult { text: text.into(), structured: None, is_error: true }
    }
}

/// The full set, which reveals memory and paths.
pub fn all() -> impl Iterator<Item = &'static Tool> {
    [
        sessions::TOOLS,
        inspect::TOOLS,
        inspect::drivers::TOOLS,
        inspect::ioctl::TOOLS,
        allocators::TOOLS,
        decode::TOOLS,
        batch::TOOLS,
        live::TOOLS,
        live::ERRANDS,
        time_travel::OPENERS,
        time_travel::TOOLS,
        secure::capture::OPENERS,
        secure::capture::TOOLS,
        secure::live::openers::TOOLS,
        secure::live::TOOLS,
        secure::live::RESUMPTIONS,
        secure::live::ERRANDS,
    ]
    .into_iter()
    .flatten()
    .chain(live::Move::all().map(|it| &it.tool))
}

/// Runs a tool of the full set.
pub fn call(session: &mut Session, name: &str, arguments: Value) -> ToolResult {
    match all().find(|tool| tool.name == name).and_then(|tool| tool.run) {
        Some(run) => run(session, arguments),
        None => ToolResult::failure("There is no such tool."),
    }
}

/// Without references, which some models cannot follow.
pub fn schema<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema
}

/// Runs a tool with its arguments, or says which of them is wrong.
pub fn with_arguments<T: DeserializeOwned>(
    arguments: Value,
    run: impl FnOnce(T) -> ToolResult,
) -> ToolResult {
    read_arguments(arguments).map_or_else(ToolResult::from, run)
}

pub fn read_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T, Failure> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| Category::InvalidArgument.because(format!("The arguments are wrong: {error}.")))
}

/// A plain variant's name in JSON.
pub fn name_of(variant: &impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|it| it.as_str().map(Into::into)).unwrap_or_default()
}
