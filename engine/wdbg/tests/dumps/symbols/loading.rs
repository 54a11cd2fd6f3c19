//! What is fetched unasked, in which order, and how much of it at once.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::*;

/// Ten DLLs that nothing uses, and then the one that crashed.
fn many_modules() -> Case {
    let idle = (1..=10).map(|number| Module::new(&format!("idle{number}.dll"), number << 20, 0x1000));
    let modules: Vec<_> = idle.chain([Module::of_image("x64-crash/crash.exe", BASE)]).collect();
    Case::of(&Dump::of_thread(Thread::new(Cpu::X64, 1, BASE + 0x1000, 0x5000, &[0]), &modules).path())
}

#[test]
fn opening_and_listing_fetch_nothing() {
    let (case, server) = (Case::new(), Server::holding(&[&IMAGE, &PDB]));
    assert_line(&case.asking(&server).answer("~; vertarget; !sym report; lm"), &["crash", "(deferred)"]);
    assert_eq!(server.targets(), [""; 0]);
}

#[test]
fn a_chain_waits_for_the_modules_that_it_touches_and_no_others() {
    let (case, server) = (many_modules(), Server::holding(&[&IMAGE, &PDB]));
    let text = case.asking(&server).answer(&format!("? 1; {NAME_PROBE}; {TEXT_PROBE}; k"));
    assert_contains(&text, NAME);
    assert_contains(&text, TEXT);
    assert_eq!(server.targets(), [&PDB, &IMAGE].map(|entry| format!("/store/{}", entry.path)));
}

#[test]
fn a_walk_fetches_as_deep_as_it_goes() {
    let [host, plugin] = ["x64-exports/host.exe", "x64-exports/plugin.dll"].map(Entry::image);
    let server = Server::holding(&[&host, &plugin, &Entry::pdb("x64-exports/host.exe")]);
    let dump = fixture("x64-exports/host.dmp");
    let stack = Case::of(&dump).asking(&server).answer("k");
    assert_contains(&stack, "plugin!PluginRun");
    assert_eq!(stack, wdbg(dump).answer("k"));
    assert!(!server.targets().iter().any(|target| target.contains("kernelbase")));
}

#[test]
fn a_miss_is_remembered_until_a_reload() {
    let case = Case::new();
    let server =
        pdb_server(|request| if request.repeat == 0 { Reply::status(404) } else { Reply::ok(&PDB.bytes) });
    let commands = ["k", "k", ".sympath+ elsewhere", "k", ".reload crash", "k"];
    let [first, second, _, third, _, last] = case.asking(&server).run(commands).answers;
    assert_eq!(
        [first, second, third, last].map(|stack| stack.contains("crash!")),
        [false, false, false, true]
    );
    assert_eq!(server.offsets(&PDB).len(), 2);
}

#[test]
fn offline_asks_nobody_even_when_told_to_reload() {
    let (case, server) = (Case::new(), Server::holding(&[&IMAGE, &PDB]));
    let report =
        case.offline().with("-y", format!("srv*{server}")).answer("k; .reload /f; ld *; !sym report");
    assert_line(&report, &["server 1", "offline"]);
    assert_eq!(server.targets(), [""; 0]);
}

#[test]
fn four_transfers_run_at_once_and_the_crashing_stack_is_among_the_first() {
    // The requests that are open now, and the most that have been.
    let counts = Arc::new((Mutex::new((0, 0)), Condvar::new()));
    let seen = counts.clone();
    let server = Server::new(move |request| {
        let (counts, changed) = &*counts;
        let mut guard = counts.lock().unwrap();
        *guard = (guard.0 + 1, guard.1.max(guard.0 + 1));
        changed.notify_all();
        // The first four wait for each other, and then leave a fifth the time to come.
        guard = changed.wait_timeout_while(guard, Duration::from_secs(5), |(_, most)| *most < 4).unwrap().0;
        if request.target.ends_with(".dll") && request.repeat == 0 {
            guard = changed.wait_timeout_while(guard, Duration::from_millis(100), |_| true).unwrap().0;
        }
        guard.0 -= 1;
        Reply::status(404)
    });
    many_modules().asking(&server).answer(".reload");
    assert_eq!(seen.0.lock().unwrap().1, 4);
    let targets = server.targets();
    assert!(targets[..4].iter().any(|target| target.ends_with("crash.exe")), "{targets:#?}");
    assert_eq!(targets.iter().filter(|target| target.ends_with("index2.txt")).count(), 1);
}
