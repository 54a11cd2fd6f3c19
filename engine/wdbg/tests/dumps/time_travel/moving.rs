use wdbg_debugger::{Outcome, control::Reason};

use super::{Trip, position};
use crate::support::assert_contains;

const PROCESSORS: [&str; 3] = ["x64", "x86", "arm64"];

/// A word of the stack that is written often, and the moments that do it.
pub fn busy_word(trip: &Trip) -> (u64, Vec<usize>) {
    let words = trip.replay.moments.iter().map(|it| it.registers.sp().unwrap());
    let busiest = words.take(60).map(|it| (it, trip.replay.writes(it))).max_by_key(|it| it.1.len()).unwrap();
    assert!(busiest.1.len() > 3);
    busiest
}

#[test]
fn t_minus_undoes_every_instruction() {
    for processor in PROCESSORS {
        let mut trip = Trip::new(processor);
        assert_eq!(trip.after("g"), trip.replay.last());
        for moment in (0..trip.replay.last()).rev() {
            assert_contains(&trip.run("t-"), &format!("Time Travel Position: {}\n", position(moment)));
            assert_eq!(trip.value("(unsigned __int64)@$ip"), trip.replay.ip(moment));
        }
    }
}

/// The tracer has counted the calls, so recursion, tail calls and callees that pop arguments are all judged.
#[test]
fn p_minus_from_every_instruction_stays_out_of_calls() {
    for processor in PROCESSORS {
        let mut trip = Trip::new(processor);
        for moment in 1..=trip.replay.last() {
            let moments = &trip.replay.moments;
            let expected = (0..moment).rfind(|&it| moments[it].depth <= moments[moment].depth).unwrap();
            // The x64 program imitates interrupts by jumping to their handlers, and a jump is not stepped over.
            let is_jump = processor == "x64"
                && moments[expected].registers.sp() == moments[expected + 1].registers.sp();
            let expected = if is_jump { moment - 1 } else { expected };
            trip.go_to(moment);
            assert_eq!(
                trip.after("p-"),
                expected,
                "{processor}, from {moment} at {:x}",
                trip.replay.ip(moment)
            );
        }
    }
}

#[test]
fn p_runs_each_call_to_its_own_return() {
    for processor in PROCESSORS {
        let mut trip = Trip::new(processor);
        for moment in 0..trip.replay.last() {
            let moments = &trip.replay.moments;
            let is_jump =
                processor == "x64" && moments[moment].registers.sp() == moments[moment + 1].registers.sp();
            let expected =
                (moment + 1..).find(|&it| is_jump || moments[it].depth <= moments[moment].depth).unwrap();
            trip.go_to(moment);
            assert_eq!(
                trip.after("p"),
                expected,
                "{processor}, from {moment} at {:x}",
                trip.replay.ip(moment)
            );
        }
    }
}

#[test]
fn both_ends_stop_the_target_and_leave_it_usable() {
    let mut trip = Trip::new("x64");
    for command in ["g-", "p-", "t-"] {
        assert_contains(&trip.run(command), "TTD: Start of trace reached.\nTime Travel Position: 8:0\n");
    }
    let end = format!("TTD: End of trace reached.\nTime Travel Position: {}\n", position(trip.replay.last()));
    for command in ["g", "g", "t", "p"] {
        assert_contains(&trip.run(command), &end);
        assert_eq!(trip.session.last_stop().unwrap().reason, Reason::EndOfRecording);
    }
    assert_eq!(trip.after("t- 3"), trip.replay.last() - 3);
    assert_eq!(trip.after("g-"), 0);
    assert_eq!(trip.after("t 9; .restart"), 0);
}

#[test]
fn breakpoints_are_hit_at_the_same_moments_in_both_directions() {
    let mut trip = Trip::new("x86");
    let leaf = trip.value("(unsigned)&steps!leaf");
    let entries = Vec::from_iter((0..trip.replay.last()).filter(|&it| trip.replay.ip(it) == leaf));
    // The second is on the very next instruction.
    let next = trip.replay.ip(entries[0] + 1);
    let hits = Vec::from_iter(entries.iter().flat_map(|&it| [it, it + 1]));
    assert!(entries.len() > 5);
    trip.run(&format!("bp steps!leaf; ba e1 {next:x}"));
    assert_eq!(Vec::from_iter(hits.iter().map(|_| trip.after("g"))), hits);
    assert_eq!(trip.after("g"), trip.replay.last());
    hits.iter().rev().for_each(|&hit| assert_eq!(trip.after("g-"), hit));
    assert_eq!(trip.after("g-"), 0);

    // A jump passes them, and the one that it lands on is not hit again.
    trip.run("bc 1");
    trip.go_to(entries[2]);
    assert_contains(
        &trip.run("g-"),
        &format!("Breakpoint 0 hit\nTime Travel Position: {}\n", position(entries[1])),
    );
    assert_eq!(trip.after("g"), entries[2]);
    // So does one that is within a call that is stepped back over.
    trip.run("gu");
    assert_eq!(trip.after("p-"), entries[2]);
}

#[test]
fn conditions_commands_and_addresses_work_backwards() {
    let mut trip = Trip::new("x86");
    trip.run("g; bp /w \"((int*)@esp)[1] == 2\" steps!recurse; g-");
    assert_eq!(trip.value("((int*)@esp)[1]"), 2);
    let text = trip.run("bc *; g; bp steps!recurse \".printf \\\"depth %d\\\\n\\\", poi(@esp+4); gc\"; g-");
    assert_contains(&text, "depth 0\ndepth 1\ndepth 2\ndepth 3\nTTD: Start of trace reached.");
    trip.run("bc *; g; g- steps!variadic");
    assert_eq!(trip.value("(unsigned)@$ip"), trip.value("(unsigned)&steps!variadic"));
}

#[test]
fn a_watchpoint_finds_each_earlier_write() {
    let mut trip = Trip::new("x64");
    let (address, writes) = busy_word(&trip);
    trip.run(&format!("g; ba w8 {address:x}"));
    writes.iter().rev().for_each(|&write| assert_eq!(trip.after("g-"), write));
    assert_eq!(trip.after("g-"), 0);
    writes.iter().for_each(|&write| assert_eq!(trip.after("g"), write + 1));
}

#[test]
fn steps_back_by_line_undo_steps_forwards() {
    let mut trip = Trip::new("x86");
    let first = trip.after(".lines -e; l+t; g steps!runAll; p");
    let forwards = Vec::from_iter([first].into_iter().chain((0..6).map(|_| trip.after("p"))));
    assert!(forwards[6] > 100, "{forwards:?}");
    forwards.iter().rev().skip(1).for_each(|&moment| assert_eq!(trip.after("p-"), moment));
}

#[test]
fn tt_takes_each_form_of_position() {
    let mut trip = Trip::new("x64");
    let last = trip.replay.last();
    assert_contains(&trip.run("!tt a:f"), "Setting position: A:F\nTime Travel Position: A:F\n");
    for (form, moment) in
        [("B:", 60), ("100", last), ("0", 0), ("50", last / 2), ("99.9", last - 1), ("9:0A", 30)]
    {
        assert_eq!(trip.after(&format!("!tt {form}")), moment, "{form}");
    }
    assert_contains(&trip.run("!tt"), &format!("9:A\nThe recording goes from 8:0 to {}.", position(last)));
    for wrong in ["101", "-1", "1A0", "x:1", "1:2:3", "nan"] {
        assert_contains(&trip.run(&format!("!tt {wrong}")), "A position is two hex numbers");
    }
    assert_contains(&trip.run("!tt 9:0 9:1"), "Extra character");
    assert_contains(&trip.run("!tt br nonesuch"), "There is no register nonesuch.");
    assert_contains(&trip.run("!tt ba x 1000 4"), "r, w and e");
    assert_eq!(trip.replay.now.get(), 30);
    assert_contains(&trip.run("!tt FFFFFFFFFFFFFFFE:0"), "beyond the end");
    assert_eq!(trip.replay.now.get(), last);

    let (address, writes) = busy_word(&trip);
    assert_contains(&trip.run(&format!("!tt ba w {address:x} 8")), "Nothing was found");
    assert_eq!(trip.after(&format!("!tt ba- w {address:x} 8")), *writes.last().unwrap());
}

#[test]
fn positions_and_index_report() {
    let mut trip = Trip::new("x64");
    trip.run("!tt 9:2; ~1s");
    assert_eq!(
        trip.run("!positions"),
        " *Thread ID=0x01A4 - Position: 9:2\n> Thread ID=0x02B8 - Position: 8:0\n* indicates an actively running thread\n"
    );
    assert_eq!(*trip.host.links.borrow(), ["!tt 9:2", "!tt 8:0"]);
    assert_eq!(
        trip.run("!index; !index -force; !index -status"),
        "Build is done.\nForce is done.\nStatus is done.\n"
    );
}

#[test]
fn breakpoints_outlast_a_time_before_their_module() {
    let mut trip = Trip::new("x86");
    let leaf = trip.value("(unsigned)&steps!leaf");
    let first = (0..).find(|&it| trip.replay.ip(it) == leaf).unwrap();
    trip.replay.loads_at.set(3);
    for (set, back) in [
        ("bp steps!leaf", "g-"),
        ("bu steps!leaf", "g-"),
        ("bu steps!leaf", "!tt 0"),
        ("bp steps!leaf", "t- 5"),
    ] {
        trip.go_to(5);
        assert_eq!(trip.after(&format!("bc *; {set}; {back}")), 0);
        assert!(!trip.run("lm").contains("steps"));
        assert_eq!(trip.after("g"), first, "{set}; {back}");
    }
    assert_contains(&trip.run("!tt 0; !tt 50"), "ModLoad: 00400000 ");
}

#[test]
fn a_break_in_ends_a_run_or_a_jump() {
    for command in ["g-; ? 1", "!tt 50; ? 1"] {
        let mut trip = Trip::new("x64");
        trip.replay.is_stuck.set(true);
        trip.host.patience.set(Some(50));
        assert_eq!(trip.session.execute(command), Outcome::Cancelled);
        assert_eq!(trip.session.last_stop().unwrap().reason, Reason::BreakIn);
        assert!(!trip.host.output.borrow().contains("Evaluate"));
        trip.replay.is_stuck.set(false);
        trip.host.patience.set(None);
        assert_eq!(trip.after("!tt 0; t"), 1);
    }
}
