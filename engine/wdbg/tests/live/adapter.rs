//! `wdbg dap` on a live process.

use serde_json::{Value, json};

use crate::client::{Client, list, named};
use crate::support::assert_contains;
use crate::wine::{PROCESSORS, Wine, line_of, source, windows_path, wine};

struct Editor {
    client: Client,
    thread: Value,
}

impl Editor {
    /// Its breakpoints come before the launch, as a client's may.
    fn launch(wine: &Wine, flavour: &str, name: &str, set_up: &[(&str, Value)]) -> Self {
        let mut client = Client::of(wine.wdbg());
        client.ask("initialize", json!({ "adapterID": "wdbg" }));
        set_up.iter().for_each(|(command, arguments)| drop(client.ask(command, arguments.clone())));
        let (program, sources) = (wine.build(flavour, &format!("{name}.exe")), source(name));
        let sources = windows_path(sources.parent().unwrap());
        client.ask(
            "launch",
            json!({ "program": windows_path(program), "sourcePath": sources, "offline": true }),
        );
        client.ask("configurationDone", Value::Null);
        Editor { client, thread: Value::Null }
    }

    /// The reason, and the top frame.
    fn stop(&mut self) -> (String, Value) {
        let stopped = self.client.until("stopped").pop().unwrap()["body"].take();
        self.thread = stopped["threadId"].clone();
        let frames = self.client.ask("stackTrace", json!({ "threadId": self.thread }));
        (stopped["reason"].as_str().unwrap().into(), frames["stackFrames"][0].clone())
    }

    fn ask_to(&mut self, command: &str) {
        self.client.ask(command, json!({ "threadId": self.thread }));
    }

    fn line_after(&mut self, command: &str) -> Value {
        self.ask_to(command);
        self.stop().1["line"].take()
    }

    fn value(&mut self, expression: &str) -> Value {
        self.client.watch(expression, &Value::Null)["result"].take()
    }
}

fn in_file(name: &str, breakpoints: Value) -> (&'static str, Value) {
    (
        "setBreakpoints",
        json!({ "source": { "path": format!("/elsewhere/{name}.cpp") }, "breakpoints": breakpoints }),
    )
}

fn line(mark: &str) -> usize {
    line_of("steps", mark)
}

#[test]
fn breaks_at_a_line_steps_changes_a_variable_and_ends() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let breakpoints = in_file("steps", json!([{ "line": line("FIRST"), "condition": "n == 3" }]));
        let mut editor = Editor::launch(&wine, processor, "steps", &[breakpoints]);
        let verified = editor.client.until("breakpoint").pop().unwrap();
        assert_eq!(verified["body"]["breakpoint"]["verified"], true);
        let (reason, frame) = editor.stop();
        assert_eq!(
            (&*reason, &frame["line"], &frame["name"]),
            ("breakpoint", &json!(line("FIRST")), &json!("steps!middle"))
        );
        assert_eq!(editor.line_after("stepIn"), line("LEAF"));
        assert_eq!(editor.value("n"), "3");
        assert_eq!(editor.line_after("stepOut"), line("FIRST"));
        assert_eq!(editor.line_after("next"), line("SECOND"));
        assert_eq!(
            editor.client.ask("setExpression", json!({ "expression": "a", "value": "a + 94" }))["value"],
            "100"
        );
        assert_eq!(editor.line_after("next"), line("SUM"));
        assert_eq!(editor.value("b"), "200");
        editor.client.ask("evaluate", json!({ "expression": "gu", "context": "repl" }));
        assert_eq!(editor.stop().1["line"], line("LOOP"));
        editor.ask_to("continue");
        let events = editor.client.until("terminated");
        assert_eq!(events[events.len() - 2]["body"], json!({ "exitCode": 0 }));
    }
}

#[test]
fn a_line_breaks_in_each_copy_and_is_shown_outside_its_inlined_calls() {
    let Some(wine) = wine() else { return };
    let lines = json!([{ "line": line("INLINE") }, { "line": line("SQUARE") }, { "line": line("SAME") }]);
    let mut editor = Editor::launch(&wine, "x64", "steps", &[in_file("steps", lines)]);
    let mut stops = Vec::new();
    for _ in 0..4 {
        stops.push(editor.stop().1["name"].take());
        editor.ask_to("continue");
    }
    assert_eq!(stops, ["steps!main", "[inline] steps!square", "steps!same<int>", "steps!same<char>"]);
    editor.client.until("terminated");
}

#[test]
fn counts_logs_and_watches_data() {
    let Some(wine) = wine() else { return };
    let lines = json!([{ "line": line("SUM"), "logMessage": "{a} and {b}" }, { "line": line("SECOND"), "hitCondition": "x" }]);
    let function =
        ("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "middle", "hitCondition": "3" }] }));
    let mut editor = Editor::launch(&wine, "x64", "steps", &[in_file("steps", lines), function]);
    let told = Value::from(editor.client.until("continued")).to_string();
    assert_contains(&told, "A hit count is a number");
    assert_eq!(editor.stop().0, "breakpoint");
    assert_eq!(editor.value("n"), "2");
    editor.client.ask("setFunctionBreakpoints", json!({ "breakpoints": [] }));
    let id = editor.client.ask("dataBreakpointInfo", json!({ "name": "total" }))["dataId"].take();
    editor.client.ask("setDataBreakpoints", json!({ "breakpoints": [{ "dataId": id }] }));
    assert_eq!(
        editor.client.ask("dataBreakpointInfo", json!({ "name": "1" })).get("dataId"),
        Some(&Value::Null)
    );
    editor.ask_to("continue");
    while editor.client.until("output").pop().unwrap()["body"]["output"] != "4 and 8\n" {}
    assert_eq!(editor.stop().0, "data breakpoint");
    assert_eq!(editor.value("total"), "18");
}

#[test]
fn a_running_target_takes_breakpoints_and_pauses() {
    let Some(wine) = wine() else { return };
    let mut client = Client::of(wine.wdbg());
    client.ask("initialize", json!({ "adapterID": "wdbg" }));
    let program = windows_path(wine.build("x64", "steps.exe"));
    client.ask("launch", json!({ "program": program, "args": ["wait"], "offline": true }));
    client.ask("configurationDone", Value::Null);
    client.until("continued");
    let (command, arguments) = in_file("steps", json!([{ "line": line("DOUBLE") }]));
    assert_eq!(client.ask(command, arguments)["breakpoints"][0]["verified"], true);
    assert_contains(&client.refusal("evaluate", json!({ "expression": "k" })), "is running");
    let thread = list(&client.ask("threads", Value::Null)["threads"])[0]["id"].clone();
    let mut editor = Editor { client, thread };
    editor.ask_to("pause");
    assert_eq!(editor.stop().0, "pause");
    editor.value("mayGoOn = 1");
    editor.ask_to("continue");
    let (reason, frame) = editor.stop();
    assert_eq!((&*reason, &frame["line"]), ("breakpoint", &json!(line("DOUBLE"))));
    let scopes = editor.client.ask("scopes", json!({ "frameId": frame["id"] }));
    assert_eq!(named(&editor.client.children(&scopes["scopes"][0], json!({})), "n")["value"], "0");
    editor.client.ask("disconnect", json!({}));
    assert!(editor.client.child.wait().unwrap().success());
}

#[test]
fn filters_choose_the_exceptions_and_a_library_s_breakpoint_waits_for_it() {
    let Some(wine) = wine() else { return };
    wine.build("x64", "plugin.dll");
    let set_up = [
        ("setExceptionBreakpoints", json!({ "filters": ["other"] })),
        in_file("plugin", json!([{ "line": 2 }])),
    ];
    let mut editor = Editor::launch(&wine, "x64", "events", &set_up);
    let mut stops = Vec::new();
    for _ in 0..5 {
        let (reason, thread) = (editor.stop().0, json!({ "threadId": editor.thread }));
        let info = (reason == "exception").then(|| editor.client.ask("exceptionInfo", thread));
        stops.push(
            info.map_or(reason, |it| format!("{} {}", it["exceptionId"], it["breakMode"]).replace('"', "")),
        );
        editor.ask_to("continue");
    }
    let exceptions = [
        "Unknown exception (e0001234) always",
        "Break instruction exception (80000003) always",
        "Access violation (c0000005) unhandled",
    ];
    assert_eq!(stops, [&["breakpoint"; 2][..], &exceptions].concat());
    assert_eq!(editor.client.until("exited").pop().unwrap()["body"]["exitCode"], 0xc000_0005_u32 as i32);
}

#[test]
fn a_step_stays_in_code_that_has_source() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let breakpoint = in_file("steps", json!([{ "line": line("IMPORTED") }]));
        let mut editor = Editor::launch(&wine, processor, "steps", &[breakpoint]);
        editor.stop();
        assert_eq!(editor.line_after("stepIn"), line("LONG"));

        let breakpoint = ("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "ucrtbase!puts" }] }));
        let mut editor = Editor::launch(&wine, processor, "hello", &[breakpoint]);
        assert_eq!(editor.stop().1["name"], "ucrtbase!puts");
        editor.ask_to("next");
        assert_eq!(editor.stop().1["name"], "hello!main");
    }
}

#[test]
fn a_caller_is_shown_at_its_call_and_frozen_threads_do_not_run() {
    let Some(wine) = wine() else { return };
    let breakpoint =
        ("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "awaitDebuggerIfAsked" }] }));
    let mut editor = Editor::launch(&wine, "x64", "steps", &[breakpoint]);
    editor.stop();
    assert_eq!(editor.client.stack(0)[1]["line"], line("AWAIT"));
    editor.client.ask("evaluate", json!({ "expression": "~*f", "context": "repl" }));
    editor.ask_to("continue");
    assert_contains(&Value::from(editor.client.until("stopped")).to_string(), "Every thread is frozen");
}

#[test]
fn a_function_breakpoint_is_a_name_however_it_is_spelled() {
    let Some(wine) = wine() else { return };
    for (program, name) in [("signals", "add"), ("steps", "same<char>")] {
        let breakpoint = ("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": name }] }));
        assert_eq!(
            Editor::launch(&wine, "x64", program, &[breakpoint]).stop().1["name"],
            format!("{program}!{name}")
        );
    }
}

#[test]
fn a_restart_drops_a_breakpoint_on_data() {
    let Some(wine) = wine() else { return };
    let mut editor =
        Editor::launch(&wine, "x64", "steps", &[in_file("steps", json!([{ "line": line("SUM") }]))]);
    editor.stop();
    let watched = editor.client.ask("dataBreakpointInfo", json!({ "name": "a" }));
    let set =
        editor.client.ask("setDataBreakpoints", json!({ "breakpoints": [{ "dataId": watched["dataId"] }] }));
    assert_eq!(set["breakpoints"][0]["verified"], true);
    editor.client.ask("evaluate", json!({ "expression": ".restart", "context": "repl" }));
    assert_eq!(editor.stop().0, "entry");
    assert_eq!(editor.line_after("continue"), line("SUM"));
}

#[test]
fn runs_without_debugging_if_asked() {
    let Some(wine) = wine() else { return };
    let mut client = Client::of(wine.wdbg());
    client.ask("initialize", json!({ "adapterID": "wdbg" }));
    let program = windows_path(wine.build("x64", "hello.exe"));
    client
        .ask("launch", json!({ "program": program, "noDebug": true, "stopOnEntry": true, "offline": true }));
    client.ask("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "main" }] }));
    client.ask("configurationDone", Value::Null);
    assert_eq!(client.until("exited").pop().unwrap()["body"]["exitCode"], 7);
}
