//! The envelopes of the Debug Adapter Protocol, and the arguments that are read from its requests.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use wdbg_debugger::{
    Line, LineKind,
    inspect::{Failure, Result},
};

#[derive(Clone, Debug, Deserialize)]
pub struct Request {
    pub seq: u32,
    pub command: String,
    #[serde(default)]
    pub arguments: Value,
}

impl Request {
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        let given = if self.arguments.is_null() { &json!({}) } else { &self.arguments };
        T::deserialize(given).map_err(|error| {
            Failure::Message(format!("The arguments of {} are wrong: {error}.", self.command))
        })
    }

    /// To list a stack is a change too, since it loads symbols.
    pub fn may_change_session(&self) -> bool {
        let commands = [
            "configurationDone",
            "launch",
            "attach",
            "disconnect",
            "selectFrame",
            "stackTrace",
            "evaluate",
            "source",
        ];
        (commands.contains(&&*self.command) || self.command.starts_with("set"))
            && self.arguments["context"] != "hover"
    }

    /// Like every message from here, it lacks its `seq`, which whoever sends it must add.
    pub fn response(&self, result: Result<Value>) -> Value {
        let mut response = match result {
            // This null is the protocol's way to say no.
            Ok(mut body) if self.command == "dataBreakpointInfo" => {
                body["dataId"] = body["dataId"].clone();
                json!({ "success": true, "body": body })
            }
            Ok(body) => json!({ "success": true, "body": without_nulls(body) }),
            Err(Failure::Cancelled) => json!({ "success": false, "message": "cancelled", "body": {} }),
            Err(Failure::Message(message)) => json!({ "success": false, "message": message, "body": {} }),
        };
        response["type"] = "response".into();
        response["request_seq"] = self.seq.into();
        response["command"] = self.command.as_str().into();
        response
    }
}

pub fn event(name: &str, body: Value) -> Value {
    json!({ "type": "event", "event": name, "body": without_nulls(body) })
}

/// One event for each run of lines of the same kind.
pub fn output_events(lines: &[Line]) -> impl Iterator<Item = Value> {
    lines.chunk_by(|a, b| a.kind == b.kind).map(|run| {
        let category = match run[0].kind {
            LineKind::Text => "stdout",
            LineKind::Echo | LineKind::Notice => "console",
            LineKind::Error => "stderr",
        };
        let text = run.iter().flat_map(|line| line.spans.iter().map(|span| &*span.text).chain(["\n"]));
        event("output", json!({ "category": category, "output": String::from_iter(text) }))
    })
}

/// The protocol leaves out what is unknown.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|it| !it.1.is_null())
            .map(|(name, it)| (name, without_nulls(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        value => value,
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Client {
    lines_start_at1: Option<bool>,
    columns_start_at1: Option<bool>,
    pub supports_invalidated_event: bool,
    pub supports_memory_event: bool,
}

impl Client {
    pub fn line(self, from_one: u32) -> u32 {
        from_one.saturating_sub(1) + u32::from(self.lines_start_at1 != Some(false))
    }

    pub fn line_from_one(self, line: u32) -> u32 {
        line.saturating_add((self.lines_start_at1 == Some(false)).into())
    }

    pub fn first_column(self) -> usize {
        (self.columns_start_at1 != Some(false)).into()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfThread {
    pub thread_id: u32,
    pub start_frame: Option<usize>,
    pub levels: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfFrame {
    pub frame_id: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OfSource {
    pub source_reference: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variables {
    pub variables_reference: u32,
    pub filter: Option<Filter>,
    pub start: Option<u64>,
    pub count: Option<u64>,
    pub format: Option<ValueFormat>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Filter {
    Indexed,
    Named,
}

#[derive(Clone, Copy, Deserialize)]
pub struct ValueFormat {
    #[serde(default)]
    pub hex: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluate {
    pub expression: String,
    pub frame_id: Option<u32>,
    pub context: Option<String>,
    pub format: Option<ValueFormat>,
}

#[derive(Deserialize)]
pub struct Completions {
    pub text: String,
    pub column: usize,
    pub line: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Modules {
    pub start_module: Option<usize>,
    pub module_count: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub memory_reference: String,
    pub offset: Option<i64>,
}

impl Place {
    pub fn address(&self) -> Result<u64> {
        let address = match self.memory_reference.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => self.memory_reference.parse(),
        };
        let address = address.map_err(|_| Failure::from("The memory reference is no address."))?;
        Ok(address.wrapping_add_signed(self.offset.unwrap_or(0)))
    }
}

#[derive(Deserialize)]
pub struct ReadMemory {
    pub count: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Disassemble {
    pub instruction_offset: Option<i32>,
    pub instruction_count: u32,
}
