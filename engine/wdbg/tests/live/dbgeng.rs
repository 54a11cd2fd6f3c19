//! The back end for WinDbg's own engine, on the one that the oracle has. That dates from 2017, and cannot replay.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    client::Client,
    support::{Console, assert_contains, corpus, fixture, folder_with},
    toolchain::run,
    wine::{OVERRIDES, Windbg, windbg, windows_path, wine},
};

impl Windbg {
    fn open(&self, file: impl AsRef<Path>) -> Console {
        self.console(&["-z", &windows_path(file)])
    }

    fn load(&self) -> String {
        format!(".load {}", windows_path(self.wine.build("x64/mingw", "extension.dll")))
    }

    /// With `test/live/replayer.c` around it. The folder holds a dump that passes for a trace.
    fn pretending(self) -> (Self, TempDir) {
        let mut make = Command::new("flock");
        make.args(["-o", "Makefile", "make", "x64/mingw/windbg"]).env("ENGINE", &self.folder);
        run(make.current_dir(fixture("../live")));
        let files = folder_with(&["x64-crash/crash.dmp", "x64-crash/crash.exe", "x64-crash/crash.pdb"]);
        fs::rename(files.path().join("crash.dmp"), files.path().join("crash.run")).unwrap();
        (Windbg { folder: self.wine.build("x64/mingw", "windbg"), ..self }, files)
    }

    fn doctor(&self, trace: Option<&Path>) -> (bool, String) {
        let mut command = self.wine.wdbg();
        command.args(["doctor", "--dbgeng", &windows_path(&self.folder)]).env(OVERRIDES.0, OVERRIDES.1);
        let output = command.envs(trace.map(|it| ("TRACE", windows_path(it)))).output().unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    }

    /// The engine also maps the images that are where the dump says, so we are told to look there too.
    fn assert_same_as_ours(&self, dump: &Path, more: &[&str]) {
        let commands = ["~", "lmv", "~*rM 1f", "~*kvn 40", "~*e dps @$csp L40", "db @$ip-40 L80", "!teb"];
        let commands =
            [&commands, &[".exr -1", ".ecxr", "kn", "dv", "!address -summary", "!runaway 7"][..], more]
                .concat();
        let own = self.wine.console(&["-z", &windows_path(dump)]);
        let [ours, theirs] =
            [own, self.open(dump)].map(|it| it.with("-i", r"C:\windows\system32").text(&commands));
        assert_contains(&ours, "RetAddr");
        ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{dump:?}"));
        assert_eq!(ours.len(), theirs.len());
    }
}

#[test]
fn the_fixtures_read_as_they_do_without_it() {
    let Some(windbg) = windbg() else { return };
    for dump in ["x64-crash/crash", "x86-crash/crash", "x64-locals/locals", "x86-containers/containers"] {
        windbg.assert_same_as_ours(&fixture(&format!("{dump}.dmp")), &[]);
    }
}

#[test]
fn the_corpus_reads_as_it_does_without_it() {
    let Some((windbg, corpus)) = windbg().zip(corpus()) else { return };
    let dump = |case: &str| {
        let mut files = fs::read_dir(corpus.join(case)).unwrap().map(|it| it.unwrap().path());
        files.find(|it| it.extension().is_some_and(|it| it == "dmp")).unwrap()
    };
    let search = "s -a 0 L?7fffffff \"kernel32\"";
    for case in
        ["sentry-x86-av", "breakpad-xp-x86-av", "x64-fastfail", "kdlib-x64-handles", "unreal-x64-assert"]
    {
        windbg.assert_same_as_ours(&dump(&format!("user/{case}")), &[search, "!handle 0 f"]);
    }
    windbg.assert_same_as_ours(&dump("user/kdlib-wow64-full"), &[search, ".effmach amd64", "~*r", "~*k"]);
    windbg.assert_same_as_ours(&dump("made/shop-x64-release"), &[search, "!peb"]);
    windbg.assert_same_as_ours(&dump("kernel/kdlib-arm64-e2"), &[".bugcheck"]);

    let [_, guest, _, host] = windbg
        .open(dump("user/kdlib-wow64-full"))
        .run([&windbg.load(), "!where", "!wow64exts.sw", "!where"])
        .answers;
    assert_contains(&guest, "machine 14c");
    assert_contains(&host, "machine 8664");
    assert_contains(
        &windbg.open(dump("kernel/kdlib-arm64-e2")).text(&[&windbg.load(), "!where"]),
        "machine aa64",
    );
}

#[test]
fn commands_that_we_lack_reach_an_extension() {
    let Some(windbg) = windbg() else { return };
    let dump = folder_with(&["x64-crash/crash.dmp"]);
    let [load, first, each, ours, theirs, offset, ask, chain, inert, unload, unknown] = windbg
        .open(dump.path().join("crash.dmp"))
        .with("-y", windows_path(fixture("x64-crash")))
        .run([
            &windbg.load(),
            "!where a \"b;c\"; .echo next",
            "~*e !where",
            "!peb",
            "!extension.peb",
            "!offset crash!start",
            "!ask",
            ".chain",
            ".foreach (word {.echo \"a;b\"}) {!where word}",
            ".unload extension",
            "!where",
        ])
        .answers;
    assert_eq!([load, first], ["", "thread 18c, machine 8664\n[a \"b;c\"]\nnext"]);
    assert_eq!(Vec::from_iter(each.lines().step_by(2).map(|it| &it[7..10])), ["18c", "190", "194"]);
    assert_contains(&ours, "PEB");
    assert_eq!([theirs, offset, ask], ["The extension's own", "140001220", "The answer is []"]);
    assert_contains(&chain, "extension.dll: API 1.0.0");
    assert_contains(&inert, "is not passed on");
    assert_contains(&unload, "Unloading");
    assert_contains(&unknown, "No export where found");
}

#[test]
fn it_asks_a_symbol_server_only_if_the_session_may() {
    let Some(windbg) = windbg() else { return };
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (address, log) = (listener.local_addr().unwrap(), requests.clone());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
            log.lock().unwrap().extend(lines);
            stream
                .write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                .ok();
        }
    });
    let (dump, cache) = (folder_with(&["x64-crash/crash.dmp"]), TempDir::new().unwrap());
    let (dump, path) =
        (dump.path().join("crash.dmp"), format!("srv*{}*http://{address}", windows_path(cache.path())));
    let commands = [&windbg.load(), "!offset crash!start"];

    let variables = ["_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH", "_NT_EXECUTABLE_IMAGE_PATH"];
    variables.iter().fold(windbg.open(&dump), |console, name| console.env(name, &path)).text(&commands);
    assert_eq!(*requests.lock().unwrap(), [""; 0]);

    let mut online = windbg.wine.wdbg();
    online.args(["--dbgeng", "-y", &path, "-z", &windows_path(&dump)]).env(OVERRIDES.0, OVERRIDES.1);
    Console::of(online).env("WDBG_DBGENG", windows_path(&windbg.folder)).text(&commands);
    assert!(requests.lock().unwrap().iter().any(|it| it.starts_with("User-Agent") && !it.contains("wdbg")));
}

#[test]
fn an_apps_engine_is_run_from_a_copy() {
    let Some(windbg) = windbg() else { return };
    let programs = TempDir::new().unwrap();
    let folder = programs.path().join("WindowsApps/Microsoft.WinDbg_1.0.0.0_x64__8wekyb3d8bbwe");
    fs::create_dir_all(&folder).unwrap();
    run(Command::new("cp").arg("-r").arg(&windbg.folder).arg(folder.join("amd64")));
    let chain = Windbg { folder, ..windbg }.open(fixture("x64-crash/crash.dmp")).answer(".chain");
    assert_contains(
        &chain,
        r"windbg-vscode\dbgeng\Microsoft.WinDbg_1.0.0.0_x64__8wekyb3d8bbwe\amd64\dbghelp.dll",
    );
}

#[test]
fn what_is_missing_is_named() {
    let Some(wine) = wine() else { return };
    let folder = TempDir::new().unwrap();
    let (trace, place) = (folder.path().join("app.run"), windows_path(folder.path()));
    fs::write(&trace, b"TTDLog\0\0").unwrap();
    let refusal = |flags: &[&str]| wine.console(&[flags, &["-z", &windows_path(&trace)]].concat()).refusal();
    assert_contains(&refusal(&[]), "dbgeng.dll, was not found");
    assert_contains(&refusal(&[]), "winget install Microsoft.WinDbg");
    assert_contains(&refusal(&["--dbgeng", &place]), "There is no dbgeng.dll in");
    let doctor = wine.wdbg().arg("doctor").output().unwrap();
    for words in ["missing  DbgEng", "missing  Recorder", "skipped  Record and replay"] {
        assert_contains(&String::from_utf8_lossy(&doctor.stdout), words);
    }
    fs::write(folder.path().join("dbgeng.dll"), "").unwrap();
    assert_contains(&refusal(&["--dbgeng", &place]), "its ttd folder lacks TTDReplay.dll, TTDReplayCPU.dll");

    let Some(windbg) = windbg() else { return };
    let (is_well, report) = windbg.doctor(None);
    assert!(is_well, "{report}");
    for words in ["ok       DbgEng: 10.0.15063.", "ok       Load DbgEng", "missing  Replay DLLs"] {
        assert_contains(&report, words);
    }
    assert_contains(&windbg.open(fixture("README.md")).refusal(), "The file cannot be opened.");
}

#[test]
fn moves_become_the_engines_calls() {
    let Some((windbg, files)) = windbg().map(Windbg::pretending) else { return };
    let commands = [
        "t; t; t-",
        "g",
        "bp crash!start; g-",
        "bc 0; ba r4 140004000; !tt 10:2; g",
        "bc *; g-",
        "!tt br- rax 5; !tt ba rw 1000 4 2000 8; !tt bm ntdll; !tt 12.5",
        "!ttdext.tt 10:6",
        "!index -force; !positions; r rax=1",
    ];
    let output = windbg.open(files.path().join("crash.run")).output(&commands);
    let [said, asked] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    let is_of_interest = |line: &&str| !line.starts_with("crash!") && !line.starts_with("00000001`");
    let said = Vec::from_iter(said.lines().skip_while(|it| !it.starts_with("Time")).filter(is_of_interest));
    insta::assert_snapshot!(format!("{}\n\nThe engine was asked:\n{asked}", said.join("\n")));
}

#[test]
fn queries_are_read_from_the_engines_data_model() {
    let Some((windbg, files)) = windbg().map(Windbg::pretending) else { return };
    let text = windbg.open(files.path().join("crash.run")).text(&[
        "vertarget",
        "dx -r2 @$cursession.TTD.Calls(\"start\")[600]",
        "dx @$cursession.TTD.Calls(\"start\").Count()",
        "dx @$cursession.TTD.Calls(\"a\\\"b\")",
        "dx @$cursession.TTD.Memory(0x1000, 0x1004, \"WR\")[0]",
        "dx -r2 @$curprocess.TTD.Events.Skip(1)",
        "dx @$curprocess.TTD.Threads[0]",
    ]);
    insta::assert_snapshot!(text[text.find("0:000>").unwrap()..]);
}

#[test]
fn the_debug_adapter_opens_a_trace() {
    let Some((windbg, files)) = windbg().map(Windbg::pretending) else { return };
    let mut command = windbg.wine.wdbg();
    command.env(OVERRIDES.0, OVERRIDES.1).env("WDBG_DBGENG", windows_path(&windbg.folder));
    let mut client = Client::of(command);
    client.ask("initialize", json!({ "adapterID": "wdbg" }));
    client.ask("launch", json!({ "trace": windows_path(files.path().join("crash.run")), "offline": true }));
    client.ask("configurationDone", Value::Null);
    let thread = client.until("stopped").pop().unwrap()["body"]["threadId"].take();
    for (request, position) in [("continue", "10:9"), ("stepBack", "10:8"), ("reverseContinue", "10:0")] {
        client.ask(request, json!({ "threadId": thread, "granularity": "instruction" }));
        assert_contains(&json!(client.until("stopped")).to_string(), &format!("Position: {position}"));
    }
}

#[test]
fn the_doctor_says_which_steps_work() {
    let Some((windbg, files)) = windbg().map(Windbg::pretending) else { return };
    let (is_well, report) = windbg.doctor(None);
    assert_contains(&report, "FAILED   Record: TTD.exe did not record a trace.");
    assert_contains(&report, "Error: Nothing was recorded.");
    assert!(!is_well);
    let (is_well, report) = windbg.doctor(Some(&files.path().join("crash.run")));
    assert!(is_well && report.ends_with("ok       Jump to the start: It worked.\n"), "{report}");
}
