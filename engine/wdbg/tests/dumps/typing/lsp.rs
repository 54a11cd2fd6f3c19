//! `wdbg lsp`, through pipes, with rust-analyzer's implementation of the protocol's messages as the client.

use std::{
    io::BufReader,
    process::{Child, ChildStdout, Command, Stdio},
};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

const URI: &str = "file:///scripts/triage.wds";

struct Client {
    server: Child,
    output: BufReader<ChildStdout>,
}

impl Client {
    fn start() -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
        let mut server =
            command.args(["lsp", "--stdio"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Client { output: BufReader::new(server.stdout.take().unwrap()), server };
        let offered = client.request("initialize", json!({"capabilities": {}}));
        assert_eq!(offered["capabilities"]["hoverProvider"], true);
        client.notify("initialized", json!({}));
        client
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn receive(&mut self) -> Value {
        json!(Message::read(&mut self.output).unwrap().unwrap())
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(Request::new(1.into(), method.into(), params));
        let mut response = self.receive();
        assert_eq!((&response["id"], &response["error"]), (&json!(1), &Value::Null));
        response["result"].take()
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params));
    }

    fn diagnostics_after(&mut self, method: &str, params: Value) -> Vec<Value> {
        self.notify(method, params);
        self.receive()["params"]["diagnostics"].as_array().unwrap().clone()
    }

    fn open(&mut self, text: &str) -> Vec<Value> {
        let document = json!({"uri": URI, "languageId": "windbg", "version": 1, "text": text});
        self.diagnostics_after("textDocument/didOpen", json!({"textDocument": document}))
    }

    fn at(&mut self, method: &str, line: u32, character: u32) -> Value {
        let position = json!({"line": line, "character": character});
        self.request(method, json!({"textDocument": {"uri": URI}, "position": position}))
    }

    fn stop(mut self) {
        self.request("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
    }
}

fn range(line: u32, start: u32, end: u32) -> Value {
    json!({"start": {"line": line, "character": start}, "end": {"line": line, "character": end}})
}

#[test]
fn diagnostics_follow_the_text_however_it_was_saved() {
    let mut client = Client::start();
    for (mark, end) in [("", "\n"), ("\u{feff}", "\r\n"), ("", "\r")] {
        let found = client.open(&format!("{mark}.ecxr{end}{end}  .relaod{end}k{end}"));
        assert_eq!(Vec::from_iter(found.iter().map(|it| &it["range"])), [&range(2, 2, 9)], "{found:?}");
    }
    let change = json!({"textDocument": {"uri": URI, "version": 2}, "contentChanges": [{"text": ".reload"}]});
    assert!(client.diagnostics_after("textDocument/didChange", change).is_empty());
    assert_eq!(client.open(".relaod").len(), 1);
    assert!(
        client.diagnostics_after("textDocument/didClose", json!({"textDocument": {"uri": URI}})).is_empty()
    );
    assert_eq!(client.at("textDocument/hover", 0, 1), Value::Null);
    client.stop();
}

#[test]
fn hover_and_completion_count_utf16() {
    let mut client = Client::start();
    client.open("\u{feff}k\r\n.echo é😀; .lastevent; .reload /un\r\n");
    let hover = client.at("textDocument/hover", 1, 12);
    assert_eq!(hover["range"], range(1, 11, 21));
    assert!(hover["contents"]["value"].as_str().unwrap().contains("Example: `.lastevent`"));
    for column in [34, 99] {
        let items = &client.at("textDocument/completion", 1, column)["items"];
        assert_eq!(items[0]["textEdit"], json!({"range": range(1, 31, 34), "newText": "/unl"}));
    }
    // Within a character, and past the last line.
    assert_eq!(client.at("textDocument/hover", 1, 8), Value::Null);
    assert_eq!(client.at("textDocument/completion", 9, 0)["items"][0]["label"], "!analyze");
    client.stop();
}
