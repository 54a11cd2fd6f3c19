//! An editor's end of `wdbg dap`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::isolate;

/// It turns a hang into a failure and measures nothing.
const HANG: Duration = Duration::from_secs(120);

pub struct Client {
    pub child: Child,
    messages: Receiver<Value>,
    last_seq: u32,
    events: Vec<Value>,
    _cache: TempDir,
}

impl Client {
    pub fn start() -> Self {
        Client::of(Command::new(env!("CARGO_BIN_EXE_wdbg")))
    }

    /// `command` is `wdbg`, or something that starts it.
    pub fn of(mut command: Command) -> Self {
        let cache = isolate(&mut command);
        command.arg("dap").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut output, (sender, messages)) =
            (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || {
            for seq in 1.. {
                let header: Vec<_> = output.by_ref().lines().take(2).map(Result::unwrap).collect();
                let [length, _] = &header[..] else { return };
                let length = length.strip_prefix("Content-Length: ").unwrap().parse().unwrap();
                let message: Value = serde_json::from_reader(output.by_ref().take(length)).unwrap();
                assert_eq!(message["seq"], seq);
                sender.send(message).ok();
            }
        });
        Client { child, messages, last_seq: 0, events: Vec::new(), _cache: cache }
    }

    /// Goes through VS Code's opening moves, with no network.
    pub fn launch(dump: &Path, mut arguments: Value) -> Self {
        let mut client = Client::start();
        let abilities =
            json!({ "adapterID": "wdbg", "supportsInvalidatedEvent": true, "supportsMemoryEvent": true });
        client.ask("initialize", abilities);
        (arguments["dump"], arguments["offline"]) = (json!(dump), json!(true));
        client.ask("launch", arguments);
        client.ask("configurationDone", Value::Null);
        client
    }

    pub fn write(&mut self, text: &str) {
        self.child.stdin.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn send(&mut self, command: &str, arguments: Value) -> u32 {
        self.last_seq += 1;
        let request =
            json!({ "seq": self.last_seq, "type": "request", "command": command, "arguments": arguments });
        self.write(&format!("Content-Length: {}\r\n\r\n{request}", request.to_string().len()));
        self.last_seq
    }

    pub fn receive(&mut self) -> Value {
        self.messages.recv_timeout(HANG).unwrap()
    }

    pub fn response(&mut self, seq: u32) -> Value {
        loop {
            match self.receive() {
                message if message["type"] == "event" => self.events.push(message),
                message if message["request_seq"] == seq => return message,
                _ => {}
            }
        }
    }

    /// The body of a response that must be a success.
    #[track_caller]
    pub fn ask(&mut self, command: &str, arguments: Value) -> Value {
        let seq = self.send(command, arguments);
        let response = self.response(seq);
        assert_eq!(
            (&response["success"], &response["command"]),
            (&json!(true), &json!(command)),
            "{response}"
        );
        response["body"].clone()
    }

    /// The message of one that must be a failure.
    #[track_caller]
    pub fn refusal(&mut self, command: &str, arguments: Value) -> String {
        let seq = self.send(command, arguments);
        let response = self.response(seq);
        assert_eq!(response["success"], false, "{response}");
        response["message"].as_str().unwrap().into()
    }

    /// All since the last call. Events follow their response, so it asks something harmless first.
    pub fn events(&mut self) -> Vec<Value> {
        self.ask("setExceptionBreakpoints", json!({ "filters": [] }));
        std::mem::take(&mut self.events)
    }

    /// Waits for an event, and gives those up to it.
    #[allow(dead_code, reason = "only a live target makes a client wait")]
    pub fn until(&mut self, name: &str) -> Vec<Value> {
        loop {
            if let Some(index) = self.events.iter().position(|it| it["event"] == name) {
                return self.events.drain(..=index).collect();
            }
            let message = self.receive();
            self.events.push(message);
        }
    }

    /// What a command prints, and the other events that it causes.
    pub fn command(&mut self, line: &str, frame: &Value) -> (String, Vec<Value>) {
        self.events();
        self.ask("evaluate", json!({ "expression": line, "context": "repl", "frameId": frame }));
        let (output, others): (Vec<_>, _) = self.events().into_iter().partition(|it| it["event"] == "output");
        (output.iter().map(|it| it["body"]["output"].as_str().unwrap()).collect(), others)
    }

    pub fn stack(&mut self, thread: usize) -> Vec<Value> {
        let id = self.ask("threads", Value::Null)["threads"][thread]["id"].clone();
        list(&self.ask("stackTrace", json!({ "threadId": id }))["stackFrames"])
    }

    pub fn watch(&mut self, expression: &str, frame: &Value) -> Value {
        self.ask("evaluate", json!({ "expression": expression, "context": "watch", "frameId": frame }))
    }

    pub fn children(&mut self, parent: &Value, mut arguments: Value) -> Vec<Value> {
        arguments["variablesReference"] = parent["variablesReference"].clone();
        list(&self.ask("variables", arguments)["variables"])
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub fn list(value: &Value) -> Vec<Value> {
    value.as_array().unwrap().clone()
}

pub fn each<'a>(items: &'a [Value], field: &str) -> Vec<&'a str> {
    items.iter().map(|item| item[field].as_str().unwrap()).collect()
}

#[track_caller]
pub fn named(items: &[Value], name: &str) -> Value {
    items
        .iter()
        .find(|item| item["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {items:#?}"))
        .clone()
}
