//! `wdbg dap`, driven over pipes.

mod client;

use std::io::read_to_string;

use client::{Client, each, list, named};
use serde_json::{Value, json};

use crate::support::{assert_contains, fixture, folder_with};

const NO_FRAME: &Value = &Value::Null;

fn sample(processor: &str) -> Client {
    Client::launch(&fixture(&format!("{processor}-crash/crash.dmp")), json!({ "sourcePath": fixture("src") }))
}

fn body_of(events: &[Value], name: &str) -> Value {
    events.iter().find(|it| it["event"] == name).unwrap_or_else(|| panic!("no {name} in {events:#?}"))["body"]
        .clone()
}

#[test]
fn stops_at_the_exception_with_its_source() {
    for processor in ["x64", "x86"] {
        let mut client = sample(processor);
        let stop = body_of(&client.events(), "stopped");
        let threads = list(&client.ask("threads", Value::Null)["threads"]);
        assert_eq!([&stop["reason"], &stop["threadId"]], [&json!("exception"), &threads[0]["id"]]);
        assert_eq!(stop["allThreadsStopped"], true);
        assert!(each(&threads, "name")[1].starts_with("~1 Decoder (0x"), "{threads:?}");

        let about = client.ask("exceptionInfo", json!({ "threadId": threads[0]["id"] }));
        assert_eq!(about["exceptionId"], "Access violation (c0000005)");
        assert_contains(about["description"].as_str().unwrap(), "null pointer");
        assert_contains(
            &client.refusal("exceptionInfo", json!({ "threadId": threads[1]["id"] })),
            "no exception",
        );

        let stack = client.stack(0);
        let top = ["[inline] crash!jukebox::Track::gain", "crash!jukebox::Mixer::setVolume"];
        assert_eq!(each(&stack, "name")[..2], top);
        assert_eq!(stack[0]["line"], 17);
        let path = std::path::Path::new(stack[0]["source"]["path"].as_str().unwrap());
        assert_eq!(path.canonicalize().unwrap(), fixture("src/crash.cpp").canonicalize().unwrap());
    }
}

#[test]
fn pages_a_stack_and_marks_guesses() {
    let mut client = sample("x64");
    let (whole, thread) = (client.stack(0), client.ask("threads", Value::Null)["threads"][0]["id"].clone());
    let mut page =
        |start| client.ask("stackTrace", json!({ "threadId": thread, "startFrame": start, "levels": 3 }));
    assert_eq!(page(2), json!({ "stackFrames": whole[2..5] }));
    let last = whole.len() - 1;
    assert_eq!(page(last), json!({ "stackFrames": whole[last..], "totalFrames": whole.len() }));

    let folder = folder_with(&["x64-crash/crash.dmp"]);
    let bare = Client::launch(&folder.path().join("crash.dmp"), json!({})).stack(0);
    let names = each(&bare, "name");
    assert!(names[0].starts_with("crash+0x") && names[1].starts_with("[guessed] "), "{names:?}");
}

#[test]
fn finds_symbols_by_the_launch_arguments_and_says_where_source_is_missing() {
    let (folder, files) = (folder_with(&["x64-crash/crash.dmp"]), fixture("x64-crash"));
    let paths = json!({ "symbolPath": files, "imagePath": files });
    let mut client = Client::launch(&folder.path().join("crash.dmp"), paths);
    let source = client.stack(0)[0]["source"].clone();
    assert_eq!([&source["name"], &source["path"]], [&json!("crash.cpp"), &Value::Null]);
    assert_contains(&client.refusal("source", source.clone()), "crash.cpp was not found");

    let (_, events) = client.command(&format!(".srcpath {}", fixture("src").display()), NO_FRAME);
    assert_eq!(body_of(&events, "stopped")["reason"], "exception");
    assert_contains(client.ask("source", source)["content"].as_str().unwrap(), "int gain() const");
    assert!(client.stack(0)[0]["source"]["path"].is_string());

    let modules = client.ask("modules", json!({ "moduleCount": 1 }));
    assert_eq!(named(&list(&modules["modules"]), "crash")["symbolStatus"], "Private symbols");
    assert!(modules["totalModules"].as_u64().unwrap() > list(&modules["modules"]).len() as u64);
}

#[test]
fn shows_a_callers_variables_and_registers() {
    let mut client = sample("x64");
    let frame = named(&client.stack(0), "crash!runJukebox");
    let scopes = list(&client.ask("scopes", json!({ "frameId": frame["id"] }))["scopes"]);
    let player = named(&client.children(&named(&scopes, "Locals"), json!({})), "player");
    assert_eq!(player["type"], "jukebox::Player");
    assert_contains(player["value"].as_str().unwrap(), "preferredVolume=70");

    let volume = named(&client.children(&player, json!({ "format": { "hex": true } })), "preferredVolume");
    assert_eq!([&volume["value"], &volume["evaluateName"]], ["0x46", "player.preferredVolume"]);
    assert_eq!(client.watch("player.preferredVolume", &frame["id"])["result"], "70");
    let place = json!({ "memoryReference": volume["memoryReference"], "count": 4 });
    assert_eq!(client.ask("readMemory", place)["data"], "RgAAAA==");

    let registers = client.children(&named(&scopes, "Registers"), json!({}));
    assert_eq!(named(&registers, "rip")["value"], frame["instructionPointerReference"]);
    assert!(client.command(".frame", NO_FRAME).0.starts_with("00 "), "looking selected a frame");
}

#[test]
fn pages_collections() {
    let mut client = sample("x64");
    let tracks = client.watch("g_favourites", NO_FRAME);
    assert_eq!(tracks["indexedVariables"], 2);
    assert_contains(client.watch("g_recent[0].album", NO_FRAME)["result"].as_str().unwrap(), "year=2019");
    let second = client.children(&tracks, json!({ "filter": "indexed", "start": 1, "count": 5 }));
    assert_eq!(each(&second, "evaluateName"), ["g_favourites[1]"]);
    assert_eq!(client.children(&tracks, json!({ "filter": "named" })), [] as [Value; 0]);

    let endless = client.watch("(unsigned char *)&g_album,100000000000", NO_FRAME);
    assert_eq!(endless["indexedVariables"], i32::MAX);
    let far = client.children(&endless, json!({ "filter": "indexed", "start": 2_000_000_000, "count": 2 }));
    assert_eq!(each(&far, "name"), ["[2000000000]", "[2000000001]"]);
    let first = client.children(&endless, json!({}));
    assert_eq!(each(&first, "name")[499..], ["[499]", "[More]"]);
    assert_eq!(client.children(&first[500], json!({}))[0]["name"], "[500]");
}

#[test]
fn expands_a_container_by_its_visualizer() {
    let mut client = Client::launch(&fixture("x64-containers/containers.dmp"), json!({}));
    let vector = client.watch("g_vector", NO_FRAME);
    assert_eq!((&vector["result"], &vector["indexedVariables"]), (&json!("{ size=3 }"), &json!(3)));
    let items = client.children(&vector, json!({ "filter": "indexed" }));
    assert_eq!(each(&items, "value"), ["1", "2", "3"]);
    assert_eq!(client.watch(each(&items, "evaluateName")[2], NO_FRAME)["result"], "3");
}

#[test]
fn a_hover_changes_nothing() {
    let mut client = sample("x64");
    let hover = |text: &str| json!({ "expression": text, "context": "hover" });
    client.command("dx @$bump = x => g_album.year++", NO_FRAME);
    for text in
        ["g_album.year = 1", "g_album.year++", "@$bump(0)", "@@masm(@@c++(g_album.year++))", "@$t0 = 1"]
    {
        client.refusal("evaluate", hover(text));
    }
    assert_eq!(client.ask("evaluate", hover("g_favourites[0].album->year"))["result"], "2019");
    assert_eq!(client.watch("g_album.year + 1,x", NO_FRAME)["result"], "0x7e4");
    assert_contains(&client.refusal("evaluate", json!({ "expression": "nothing" })), "'nothing'");
}

#[test]
fn the_console_takes_what_is_no_command_as_an_expression() {
    let mut client = sample("x64");
    client.stack(0);
    client.watch("g_album.year", NO_FRAME);
    let mut typed = |text: &str| client.ask("evaluate", json!({ "expression": text, "context": "repl" }));
    assert_eq!(typed("*&g_album.year")["result"], "2019");
    assert_contains(typed("runJukebox")["type"].as_str().unwrap(), "int");
    assert_eq!(typed("@$curprocess.Threads.Count() == 3")["result"], "true");
    assert_eq!(typed("g_album.year = 1")["result"], "1");
    assert_eq!(client.watch("g_album.year", NO_FRAME)["result"], "1");
    assert_contains(&client.command("rrsi", NO_FRAME).0, "rsi=0000000000000004");
}

#[test]
fn commands_and_the_view_share_a_selection() {
    let mut client = sample("x64");
    let (stack, other) = (client.stack(0), client.stack(1));
    assert!(client.command(".frame", &stack[2]["id"]).0.starts_with("02 "));

    let (_, events) = client.command(".frame 3", &stack[2]["id"]);
    assert_eq!(body_of(&events, "frameSelected")["frameId"], stack[3]["id"]);
    assert!(client.command(".frame", &stack[2]["id"]).0.starts_with("03 "), "an old frame undid .frame");

    let (_, events) = client.command("~1s", NO_FRAME);
    let thread = client.ask("threads", Value::Null)["threads"][1]["id"].clone();
    assert_eq!(body_of(&events, "stopped")["threadId"], thread);
    assert_eq!(body_of(&events, "frameSelected")["frameId"], other[0]["id"]);

    client.ask("selectFrame", json!({ "frameId": stack[1]["id"] }));
    assert_contains(&client.command(".frame", NO_FRAME).0, "Mixer::setVolume");
    assert_contains(&client.refusal("selectFrame", json!({ "frameId": 9999 })), "no such frame");
}

#[test]
fn only_a_command_that_outdates_the_view_restarts_it() {
    let mut client = sample("x64");
    client.stack(0);
    let album = client.ask("evaluate", json!({ "expression": "g_album", "context": "repl" }));
    let year = named(&client.children(&album, json!({})), "year");
    client.ask("readMemory", json!({ "memoryReference": year["memoryReference"], "count": 4 }));

    let (text, events) = client.command("da g_version\n? 2+2", NO_FRAME);
    assert!(text.contains("Jukebox 2.4.1") && text.contains("Evaluate expression: 4"), "{text}");
    assert_eq!(each(&events, "event"), ["invalidated"]);

    let (_, events) = client.command("ed @@(&g_album.year) 0n1999", NO_FRAME);
    assert_eq!(each(&events, "event"), ["memory", "stopped", "frameSelected"]);
    assert_contains(&client.refusal("variables", album), "out of date");
    assert_eq!(client.watch("g_album.year", NO_FRAME)["result"], "1999");

    client.stack(0);
    assert_eq!(each(&client.command(".reload /u crash", NO_FRAME).1, "event"), ["stopped", "frameSelected"]);
    assert_eq!(each(&client.command("q", NO_FRAME).1, "event"), ["terminated"]);
}

#[test]
fn disassembles_as_u_does_and_pads_holes() {
    let mut client = sample("x64");
    let ip = client.stack(0)[0]["instructionPointerReference"].clone();
    let mut around = |address: &Value| {
        let place = json!({ "memoryReference": address, "instructionOffset": -2, "instructionCount": 5 });
        list(&client.ask("disassemble", place)["instructions"])
    };
    let (code, hole) = (around(&ip), around(&json!("0x1")));
    assert_eq!(each(&hole, "address"), ["-1", "0x0", "0x1", "0x2", "0x3"]);
    assert_eq!(each(&hole, "presentationHint"), ["invalid"; 5]);
    assert_eq!([&code[2]["address"], &code[2]["location"]["name"]], [&ip, &json!("crash.cpp")]);
    let (listing, _) = client.command(&format!("u {} L5", code[0]["address"].as_str().unwrap()), NO_FRAME);
    each(&code, "instruction").iter().for_each(|text| assert_contains(&listing, text));

    let read = client.ask("readMemory", json!({ "memoryReference": "0x10", "offset": -8, "count": 32 }));
    assert_eq!(read, json!({ "address": "0x8", "data": "", "unreadableBytes": 32 }));
}

#[test]
fn completes_in_utf16_columns() {
    let text = ".echo 🎵; x crash!g_alb";
    let column = text.encode_utf16().count() + 1;
    let found = sample("x64").ask("completions", json!({ "text": text, "column": column }));
    let [start, length] = ["start", "length"].map(|it| found["targets"][0][it].as_u64().unwrap() as usize);
    let kept = String::from_utf16(&Vec::from_iter(text.encode_utf16().take(start - 1))).unwrap();
    assert_eq!(kept + found["targets"][0]["label"].as_str().unwrap(), ".echo 🎵; x crash!g_album");
    assert_eq!(start + length, column);
}

#[test]
fn a_dump_does_not_run() {
    let mut client = sample("x64");
    client.events();
    for command in ["continue", "next", "stepIn", "stepOut", "stepBack"] {
        assert_contains(&client.refusal(command, json!({ "threadId": 1 })), "cannot run");
    }
    let set =
        client.ask("setBreakpoints", json!({ "source": { "path": "a.c" }, "breakpoints": [{ "line": 1 }] }));
    assert_eq!(set["breakpoints"][0]["verified"], false);
    assert_eq!(client.events(), [] as [Value; 0]);
}

#[test]
fn cancels_an_endless_command_and_ends_on_disconnect() {
    let mut client = sample("x64");
    client.events();
    let endless = json!({ "expression": ".while (1) { .echo more }", "context": "repl" });
    let seq = client.send("evaluate", endless.clone());
    assert_eq!(client.receive()["event"], "output");
    client.send("cancel", json!({ "requestId": seq }));
    assert_eq!(client.response(seq)["message"], "cancelled");
    assert_eq!(client.watch("1 + 1", NO_FRAME)["result"], "2");

    client.send("evaluate", endless);
    client.ask("disconnect", Value::Null);
    assert!(client.child.wait().unwrap().success());
}

#[test]
fn says_what_is_wrong_with_a_request() {
    let mut client = Client::start();
    assert_eq!(client.refusal("threads", Value::Null), "No dump is open.");
    assert_contains(
        &client.refusal("launch", json!({})),
        "Give one of dump, program, processId, gdb, kernel and profile",
    );
    assert_contains(
        &client.refusal("attach", json!({ "dump": "none.dmp", "offline": true })),
        "does not exist",
    );

    let mut client = sample("x64");
    assert_contains(&client.refusal("dance", Value::Null), "no request 'dance'");
    assert_contains(&client.refusal("stackTrace", json!({ "threadId": 0 })), "no such thread");
    assert_contains(&client.refusal("scopes", json!({ "frameId": 0 })), "thread");
    assert_contains(
        &client.refusal("readMemory", json!({ "memoryReference": "here", "count": 1 })),
        "no address",
    );
    let all = json!({ "memoryReference": "0", "count": 1u64 << 40, "instructionCount": 1 << 30 });
    assert_contains(&client.refusal("readMemory", all.clone()), "At most");
    assert_contains(&client.refusal("disassemble", all), "At most");

    client.write("Content-Length: 2\r\n\r\n{}");
    assert_eq!(client.child.wait().unwrap().code(), Some(1));
    assert_contains(&read_to_string(client.child.stderr.take().unwrap()).unwrap(), "no request");
}
