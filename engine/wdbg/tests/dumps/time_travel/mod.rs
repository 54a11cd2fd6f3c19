//! All that lies above the time-travel service, on a recording of our own.

mod clients;
mod moving;
mod queries;
mod replay;

use std::{fs, io, rc::Rc};

use tempfile::TempDir;
use wdbg_debugger::{Options, Session};
use wdbg_model::{Extensions, ForeignCommand, Host, Show, Target, TimeTravel};

use self::replay::{Replay, position};
use crate::{
    recorder::{Recorder, offline},
    support::{assert_contains, fixture, sample, wdbg},
};

struct Trip {
    session: Session,
    host: Rc<Recorder>,
    replay: Rc<Replay>,
}

fn trace_file() -> (TempDir, String) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("steps.run");
    fs::write(&path, b"TTDLog\0\0").unwrap();
    (folder, path.to_str().unwrap().into())
}

impl Trip {
    fn new(processor: &str) -> Self {
        Trip::with(processor, |it| it)
    }

    fn with(processor: &str, change: impl FnOnce(Target) -> Target) -> Self {
        let (replay, host, (_folder, path)) =
            (Replay::new(processor), Rc::new(Recorder::default()), trace_file());
        host.back_end.replace(Some(change(replay.target())));
        let symbol_path = fixture(&format!("{processor}-steps")).to_str().unwrap().into();
        let mut session = Session::open(host.clone(), Options { path, symbol_path, ..offline() }).unwrap();
        session.start();
        Trip { session, host, replay }
    }

    fn run(&mut self, line: &str) -> String {
        self.host.output.take();
        self.host.links.take();
        self.session.execute(line);
        self.host.output.take()
    }

    /// The moment that a line leads to.
    fn after(&mut self, line: &str) -> usize {
        self.run(line);
        self.replay.now.get()
    }

    fn go_to(&mut self, moment: usize) {
        assert_eq!(self.after(&format!("!tt {}", position(moment))), moment);
    }

    fn value(&mut self, expression: &str) -> u64 {
        let text = self.run(&format!("dx -r0 {expression},d"));
        text.trim().rsplit(" : ").next().and_then(|it| it.split(' ').next()?.parse().ok()).expect(&text)
    }
}

#[test]
fn a_trace_opens_stopped_at_its_start() {
    let trip = Trip::new("x64");
    assert_contains(&trip.host.output.borrow(), "Time Travel Position: 8:0\nsteps!");
    assert!(trip.session.can_run_backwards());
}

#[test]
fn a_back_end_that_only_runs_backwards_says_what_it_cannot_do() {
    struct Bare;
    impl TimeTravel for Bare {}

    let mut trip = Trip::with("x64", |it| Target { time_travel: Some(Rc::new(Bare)), ..it });
    assert_eq!(trip.after("t 5; t- 2"), 3);
    assert!(!trip.run("t-").contains("Position"));
    for (command, ability) in [
        ("!tt 50", "jump to a position"),
        ("!positions", "tell positions"),
        ("!index", "index a recording"),
        ("dx @$cursession.TTD.Calls(\"steps!*\")", "search for calls"),
        ("dx @$curprocess.TTD.Events", "list a recording's events"),
    ] {
        assert_contains(
            &trip.run(command),
            &format!("can run backwards, with g-, p- and t-, but cannot {ability}."),
        );
    }
}

#[test]
fn a_models_session_passes_nothing_on() {
    struct Echo;
    impl Extensions for Echo {
        fn run(&self, command: &ForeignCommand, _: &dyn Host, show: Show) -> io::Result<()> {
            show(&format!("Passed on: {}", command.text)).map_err(|_| io::ErrorKind::Interrupted.into())
        }
    }

    let mut trip = Trip::with("x64", |it| Target { extensions: Some(Rc::new(Echo)), ..it });
    for command in ["!clrstack -a", "!ext.analyze", ".load sos", ".chain"] {
        assert_eq!(trip.run(command), format!("Passed on: {command}\n"));
        let answer = trip.session.discreetly(|it| it.transcript(command, usize::MAX));
        assert!(!answer.text.contains("Passed on"), "{command}");
    }
}

#[test]
fn a_dump_has_no_time_to_travel_in() {
    let answers = sample("x64").run(["!tt 0", "!positions", "!index", "dx @$curprocess.TTD"]).answers;
    answers[..3].iter().for_each(|it| assert_contains(it, "needs a time-travel recording"));
    assert_eq!(answers[3], "Error: Unable to bind name 'TTD'");
}

#[test]
#[cfg(not(windows))]
fn away_from_windows_a_trace_is_refused_with_what_it_needs() {
    let (_folder, path) = trace_file();
    for console in [wdbg(path), sample("x64").with("--dbgeng", "anywhere")] {
        let message = console.refusal();
        assert_contains(&message, "WinDbg's own engine, which runs only on Windows");
        assert_contains(&message, "winget install Microsoft.WinDbg");
    }
    let doctor = std::process::Command::new(env!("CARGO_BIN_EXE_wdbg")).arg("doctor").output().unwrap();
    assert!(doctor.status.success());
    assert_contains(
        &String::from_utf8_lossy(&doctor.stdout),
        "missing  Traces and extension DLLs: They need",
    );
}
