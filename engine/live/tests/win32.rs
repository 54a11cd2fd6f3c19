//! The Win32 back end by itself, on Windows or under Wine. The console's tests do the rest.
#![cfg(all(windows, target_arch = "x86_64"))]

#[path = "kd_client/user.rs"]
mod user;

use std::time::Duration;
use std::{env, io, process};

use wdbg_live::{Stdio, processes};
use wdbg_model::{Connection, EventKind, Launch, Notices, Resume, Target, Trap};

fn connect(connection: &Connection, stdio: Stdio) -> io::Result<Target> {
    wdbg_live::connect(connection, stdio, &user::User::default(), Notices::default())
}

fn subject() -> Launch {
    let program =
        env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join("subject.exe");
    Launch { program: program.display().to_string(), ..Launch::default() }
}

fn launch(launch: Launch) -> Target {
    connect(&Connection::Launch(launch), Stdio::Captured).unwrap()
}

fn refusal(connection: Connection) -> String {
    connect(&connection, Stdio::Captured).err().unwrap().to_string()
}

/// Waits for such an event, resuming from any other, and gives it with all that was printed.
fn wait_for(target: &Target, is_wanted: fn(&EventKind) -> bool) -> (wdbg_model::Event, String) {
    let (execution, mut printed) = (target.execution().unwrap(), String::new());
    loop {
        let event = execution.wait(Duration::from_millis(20)).unwrap();
        printed += &execution.take_output();
        match event {
            Some(event) if is_wanted(&event.kind) => return (event, printed),
            Some(_) => execution.resume(&Resume::default()).unwrap(),
            None => {}
        }
    }
}

fn output_of(target: &Target) -> String {
    wait_for(target, |it| matches!(it, EventKind::ProcessExited { code: 0 })).1
}

fn is_listed(id: Option<u32>) -> bool {
    processes().unwrap().iter().any(|it| Some(it.id) == id && it.name == "subject.exe" && it.path.is_some())
}

#[test]
fn starts_a_program_as_it_is_told() {
    let arguments =
        ["two words", "", r#"a "quote""#, r"ends in \", r#"\\""#, "%PATH% & ^", "naïve 日本", "tab\t"];
    let folder = env::temp_dir().components().as_path().display().to_string();
    let printed = output_of(&launch(Launch {
        arguments: arguments.map(String::from).into(),
        folder: Some(folder.clone()),
        environment: [("ADDED".into(), Some("a=é".into())), ("username".into(), None)].into(),
        ..subject()
    }));
    assert_eq!(printed, format!("{arguments:?}\n{folder}\n[Some(\"a=é\"), None]\n0 bytes of input\n"));
}

#[test]
fn captures_more_output_than_it_has_room_for() {
    let environment = [("FLOOD".into(), Some("1000000".into()))].into();
    let printed = output_of(&launch(Launch { environment, ..subject() }));
    assert!(printed.ends_with(&format!("input\n{}", "€".repeat(1_000_000))));
}

#[test]
fn keeps_two_processes_apart() {
    let [first, second] =
        ["first", "second"].map(|it| launch(Launch { arguments: vec![it.into()], ..subject() }));
    assert!(output_of(&second).starts_with(r#"["second"]"#));
    drop(second);
    assert!(output_of(&first).starts_with(r#"["first"]"#));
}

#[test]
fn ends_a_launched_process_when_it_is_dropped() {
    let target = launch(subject());
    wait_for(&target, |it| matches!(it, EventKind::Ready(Some(_))));
    let id = target.process().unwrap().process().id;
    assert!(is_listed(id));
    drop(target);
    assert!(!is_listed(id));
}

#[test]
fn meets_a_trap_until_it_is_removed_and_then_steps() {
    let target = launch(subject());
    let (execution, threads) = (target.execution().unwrap(), target.threads().unwrap());
    let thread_id = wait_for(&target, |it| matches!(it, EventKind::Ready(_))).0.thread_id;
    let trap = Trap::software(threads.threads()[0].start_address.unwrap());
    execution.set_trap(trap).unwrap();
    for _ in 0..2 {
        execution.resume(&Resume::default()).unwrap();
        wait_for(&target, |it| matches!(it, EventKind::Trapped(_)));
        assert_eq!(threads.registers(0).ip(), Some(trap.address));
    }
    execution.remove_trap(trap).unwrap();
    execution.resume(&Resume { stepping: Some(thread_id), ..Resume::default() }).unwrap();
    wait_for(&target, |it| matches!(it, EventKind::Stepped));
    assert_ne!(threads.registers(0).ip(), Some(trap.address));
    execution.resume(&Resume::default()).unwrap();
    assert!(output_of(&target).starts_with("[]"));
}

#[test]
fn halts_without_a_trace() {
    let target = launch(subject());
    let (execution, threads) = (target.execution().unwrap(), target.threads().unwrap());
    let thread_id = wait_for(&target, |it| matches!(it, EventKind::Ready(_))).0.thread_id;
    execution.suspend(thread_id, true).unwrap();
    loop {
        execution.resume(&Resume::default()).unwrap();
        if matches!(execution.halt().unwrap().kind, EventKind::Halted) {
            break;
        }
    }
    assert_eq!(threads.threads()[0].suspend_count, 1);
    // The second must not take away the suspension that halts it.
    (0..2).for_each(|_| execution.suspend(thread_id, false).unwrap());
    assert_eq!(threads.threads()[0].suspend_count, 0);
    execution.resume(&Resume::default()).unwrap();
    assert!(output_of(&target).starts_with("[]"));
}

#[test]
fn refuses_itself_and_a_missing_folder() {
    assert!(refusal(Connection::Attach { process_id: process::id() }).contains("this debugger itself"));
    let nowhere = Launch { folder: Some(r"C:\no\such\folder".into()), ..subject() };
    assert!(refusal(Connection::Launch(nowhere)).contains(r"C:\no\such\folder, does not exist"));
}
