//! The debug adapter and the tools.

use serde_json::{Value, json};
use wdbg_protocol::{
    dap::{Adapter, Request},
    tools::{
        self, Brake,
        live::{Monitor, Move},
    },
};

use super::{Trip, moving::busy_word, position};
use crate::support::assert_contains;

impl Trip {
    /// The response, and the events up to the next stop.
    fn request(&mut self, adapter: &mut Adapter, command: &str, arguments: Value) -> Vec<Value> {
        let mut messages =
            adapter.handle(Some(&mut self.session), &Request { seq: 1, command: command.into(), arguments });
        assert_eq!(messages[0]["success"], true, "{messages:?}");
        if adapter.wants_to_run() {
            messages.extend(adapter.run(&mut self.session));
        }
        messages
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = match Move::named(tool) {
            Some(it) => it.call(&mut self.session, arguments, &Brake::default(), &Monitor::default()),
            None => tools::call(&mut self.session, tool, arguments),
        };
        if result.is_error { result.text.into() } else { result.structured.unwrap() }
    }
}

#[test]
fn the_debug_view_steps_and_runs_backwards() {
    let (mut trip, mut adapter) = (Trip::new("x86"), Adapter::new(|path| path.to_owned()));
    trip.request(&mut adapter, "initialize", json!({}));
    let mut started = trip.request(&mut adapter, "launch", json!({}));
    started.extend(trip.request(&mut adapter, "configurationDone", json!({})));
    assert!(started.iter().any(|it| it["body"]["capabilities"]["supportsStepBack"] == true), "{started:?}");
    assert_eq!(trip.replay.now.get(), 0);
    let thread = trip.request(&mut adapter, "threads", json!({}))[0]["body"]["threads"][0]["id"].clone();

    let (earlier, later) = (trip.after(".lines -e; l+t; g steps!runAll; p; p"), trip.after("p; l-t"));
    let mut stop = |trip: &mut Trip, command, granularity| {
        let messages =
            trip.request(&mut adapter, command, json!({ "threadId": thread, "granularity": granularity }));
        let stopped = messages.iter().rfind(|it| it["event"] == "stopped").unwrap();
        (trip.replay.now.get(), stopped["body"]["reason"].as_str().unwrap().to_owned())
    };
    assert_eq!(stop(&mut trip, "stepBack", "line"), (earlier, "step".into()));
    assert_contains(&trip.host.output.borrow(), &format!("Time Travel Position: {}", position(earlier)));
    trip.go_to(later + 1);
    assert_eq!(stop(&mut trip, "stepBack", "instruction"), (later, "step".into()));
    trip.run("bp steps!runAll");
    assert_eq!(stop(&mut trip, "reverseContinue", "line").1, "breakpoint");
    assert_eq!(stop(&mut trip, "reverseContinue", "line").0, 0);
}

#[test]
fn the_tools_move_and_say_where_to() {
    let mut trip = Trip::new("x64");
    let call = trip.call("ttd_calls", json!({ "function": "steps!*" }))["results"][0].clone();
    let mut stop = |tool, arguments| {
        let stop = trip.call(tool, arguments)["stop"].clone();
        (stop["reason"].as_str().unwrap().to_owned(), stop["position"].clone(), trip.replay.now.get())
    };
    let (reason, at, returned) = stop("goto_position", json!({ "position": call["end"] }));
    assert_eq!((&*reason, &at), ("arrived", &call["end"]));
    assert_eq!(stop("step_back", json!({})).2, returned - 1);
    stop("step_into", json!({}));
    stop("step_over_back", json!({}));
    assert_eq!(stop("step_into", json!({})).1, call["start"]);
    assert_eq!(stop("reverse_go", json!({})), ("end_of_recording".into(), json!("8:0"), 0));
    assert_contains(
        trip.call("goto_position", json!({ "position": "0; q" })).as_str().unwrap(),
        "two hex numbers",
    );
}

#[test]
fn the_tools_search_a_page_at_a_time() {
    let mut trip = Trip::new("x64");
    let (address, writes) = busy_word(&trip);
    let arguments =
        json!({ "address": format!("{address:#x}"), "size": 8, "mode": "w", "offset": 1, "limit": 2 });
    let page = trip.call("ttd_memory", arguments);
    assert_eq!(page["results"][1]["position"], position(writes[2]).to_string());
    assert_eq!(page["results"][1]["instruction"]["module"], "steps");
    assert_eq!((&page["next_offset"], trip.replay.fetched.get()), (&json!(3), 4));

    let exceptions = trip.call("ttd_events", json!({ "kind": "exception" }));
    let expected = json!({ "position": "A:A", "kind": "exception", "name": "Software", "code": "0x000006ba", "address": exceptions["results"][0]["address"] });
    assert_eq!(exceptions, json!({ "results": [expected] }));
    assert_eq!(trip.call("ttd_events", json!({ "limit": 4 }))["next_offset"], Value::Null);
    assert_eq!(trip.call("index_trace", json!({ "force": true })), json!({ "output": "Force is done." }));
    for (tool, arguments, words) in [
        ("ttd_events", json!({ "limit": 501 }), "`limit` must be from 1 to 500"),
        ("ttd_memory", json!({ "address": "1000", "size": 0 }), "`size`"),
        ("ttd_memory", json!({ "address": "1000", "size": 1, "mode": "x" }), "`mode`"),
    ] {
        assert_contains(trip.call(tool, arguments).as_str().unwrap(), words);
    }
}
