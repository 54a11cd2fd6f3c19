use super::{Trip, moving::busy_word, position};
use crate::support::assert_contains;

const CALLS: &str = "@$cursession.TTD.Calls(\"steps!*\")";

#[test]
fn the_objects_show_as_in_windbg() {
    let mut trip = Trip::new("x64");
    let commands = [
        "dx @$cursession.TTD",
        "dx @$curprocess.TTD",
        "dx -r2 @$cursession.TTD.Calls(\"leaf\")[1]",
        "dx -g @$cursession.TTD.Memory(0x21fe08, 0x21fe10, \"rw\").Take(2)",
        "dx @$curprocess.TTD.Events",
        "dx -r2 @$curprocess.TTD.Events.Where(t => t.Type == \"Exception\").Select(e => e.Exception)",
        "dx @$curprocess.TTD.Events[0].Module",
        "dx -r2 @$curprocess.TTD.Threads[0]",
        "dx -g @$curprocess.Threads.Select(t => new { IsCurrent = t.Id == @$curthread.Id, Position = t.TTD.Position })",
    ];
    insta::assert_snapshot!(commands.map(|it| format!("> {it}\n{}", trip.run(it))).join("\n"));
}

#[test]
fn positions_are_ordered_by_their_numbers() {
    let mut trip = Trip::new("x64");
    let count = trip.value(&format!("{CALLS}.Count()"));
    let last = trip.value(&format!("{CALLS}.Last().TimeStart.Sequence"));
    assert!(last > 0x10);
    assert_eq!(
        trip.value(&format!("{CALLS}.OrderByDescending(c => c.TimeStart).First().TimeStart.Sequence")),
        last
    );
    trip.run(&format!("dx @$last = {CALLS}.Last().TimeStart"));
    assert_eq!(trip.value(&format!("{CALLS}.Where(c => c.TimeStart < @$last).Count()")), count - 1);
    assert_eq!(
        trip.value("@$curprocess.TTD.Events.OrderBy(e => e.Position).Last().Position.Sequence"),
        u64::MAX - 1
    );
    assert_eq!(
        trip.value(&format!("{CALLS}[0].Parameters.stack")),
        trip.value(&format!("{CALLS}[0].Parameters[0]"))
    );
}

#[test]
fn seek_to_set_position_and_links_travel() {
    let mut trip = Trip::new("x64");
    let (address, writes) = busy_word(&trip);
    let memory = format!("@$cursession.TTD.Memory({address:#x}, {address:#x} + 8, \"w\")");
    let text = trip.run(&format!("dx {memory}.Last().TimeStart.SeekTo()"));
    assert_contains(&text, &format!("Time Travel Position: {}\n", position(*writes.last().unwrap())));
    for (expression, moment) in [
        ("-s @$create(\"Debugger.Models.TTD.Position\", 9, 1).SeekTo()", 21),
        ("@$curprocess.TTD.SetPosition(\"A:2\")", 42),
        ("@$curprocess.TTD.SetPosition(100)", trip.replay.last()),
        ("@$curprocess.TTD.SetPosition(@$curprocess.TTD.Lifetime.MinPosition)", 0),
    ] {
        assert_eq!(trip.after(&format!("dx {expression}")), moment, "{expression}");
    }
    for (shown, moment) in
        [(format!("dx {memory}[1]"), writes[1]), (format!("dx -g {memory}.Skip(2)"), writes[2])]
    {
        trip.run(&shown);
        let link = trip.host.links.take().into_iter().find(|it| it.starts_with("!tt")).unwrap();
        assert_eq!(trip.after(&link), moment);
    }
}

#[test]
fn nothing_but_dx_itself_travels() {
    let mut trip = Trip::new("x86");
    let text = trip.run("bp /w \"@$curprocess.TTD.SetPosition(100)\" steps!leaf; g");
    assert_contains(&text, "Only the dx command can travel in time");
    let here = trip.replay.now.get();
    assert_eq!(trip.after("dx 1"), here);
    assert_contains(&trip.run("bc *; bp steps!leaf \"!tt 0\"; g"), "An event's commands cannot jump");
}

#[test]
fn results_are_fetched_once_and_only_as_needed() {
    let mut trip = Trip::new("x64");
    trip.run(&format!("dx @$curprocess; dx @$curprocess.TTD; dx -s @$calls = {CALLS}; dx @$calls.First()"));
    assert_eq!(trip.replay.fetched.get(), 1);
    let count = trip.value("@$calls.Count()");
    trip.run("!tt 50; dx -g @$calls");
    assert_eq!(trip.replay.fetched.get() as u64, count);
}

#[test]
fn a_cancelled_search_never_passes_for_a_whole_one() {
    let whole = Trip::new("x64").run(&format!("dx -s @$calls = {CALLS}; dx @$calls.Count()"));
    let mut seen = Vec::new();
    for patience in 5..15 {
        let mut trip = Trip::new("x64");
        trip.run(&format!("dx -s @$calls = {CALLS}"));
        trip.host.patience.set(Some(patience));
        assert_contains(&trip.run("dx @$calls.Count()"), "cancelled");
        trip.host.patience.set(None);
        seen.push(trip.run("dx @$calls.Count()"));
    }
    let again = "Error: The search was cancelled. Make it again\n";
    assert!(
        seen.iter().all(|it| *it == whole || it == again) && seen.iter().any(|it| it == again),
        "{seen:?}"
    );
}

#[test]
fn wrong_arguments_are_named() {
    let mut trip = Trip::new("x64");
    for (call, words) in [
        ("Calls()", "Calls"),
        ("Calls(1)", "Calls"),
        ("Memory(0x1000, 4)", "a start and a higher end"),
        ("Memory(0x1000, 0x1004, \"x\")", "r, w, e and c"),
    ] {
        let text = trip.run(&format!("dx @$cursession.TTD.{call}"));
        assert!(text.starts_with("Error: ") && text.contains(words), "{text}");
    }
}
