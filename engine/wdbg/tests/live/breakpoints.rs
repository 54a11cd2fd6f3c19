//! Breakpoints on one thread, and what becomes of them as modules and processes come and go.

use crate::support::assert_contains;
use crate::wine::{PROCESSORS, line_of, wine};

#[test]
fn both_kinds_of_condition_choose_the_hit() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let line = format!("`steps.cpp:{}`", line_of("steps", "SUM"));
        let (modern, old) =
            (format!("bp /w \"a > 3\" {line}"), format!("bp {line} \"j (dwo(n) == 4) ''; 'gc'\""));
        let commands = [
            &*modern,
            "g",
            "?? n",
            "bc *",
            &old,
            "g",
            "?? n",
            "bc *",
            "bp steps!factorial; bsc 0 @@(n) == 1",
            "g",
            "k",
        ];
        let answers = wine.launch(processor, "steps").run(commands).answers;
        assert_eq!([&answers[2], &answers[6]], ["int 0n2", "int 0n4"]);
        assert_eq!(answers[10].matches("steps!factorial").count(), 4);
    }
}

#[test]
fn a_condition_that_fails_stops_and_says_why() {
    let Some(wine) = wine() else { return };
    let [_, hit] = wine.launch("x64", "steps").run(["bp /w \"missing > 1\" steps!leaf \"g\"", "g"]).answers;
    assert!(hit.starts_with("The condition of breakpoint 0 cannot be evaluated: "), "{hit}");
    assert_contains(&hit, "missing");
    assert_contains(&hit, "\nsteps!leaf:\n");
}

#[test]
fn the_depth_of_the_stack_chooses_the_hit() {
    let Some(wine) = wine() else { return };
    let [.., n] = wine.launch("x64", "steps").run(["bp /C 6 steps!factorial", "g", "?? n"]).answers;
    assert_eq!(n, "int 0n2");
}

#[test]
fn a_hit_interrupts_a_step_but_gc_carries_it_on() {
    let Some(wine) = wine() else { return };
    let commands = ["g steps!middle", "pc", "bp steps!leaf \".echo passing; gc\"", "p", "pc", "bs 0", "p"];
    let answers = wine.launch("x64", "steps").run(commands).answers;
    assert!(answers[3].starts_with("passing\nsteps!middle+0x11:\n"), "{}", answers[3]);
    assert!(answers[6].starts_with("Breakpoint 0 hit\nsteps!leaf:\n"), "{}", answers[6]);
}

#[test]
fn a_name_follows_its_module_and_an_address_goes_with_it() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        wine.build(processor, "plugin.dll");
        let commands = ["g plugin!greet", "bp .", "g", "bl"];
        let [arrived, _, next, list] = wine.launch(processor, "events").run(commands).answers;
        assert_contains(&arrived, "\nplugin!greet:\n");
        assert_contains(&next, "Break instruction exception");
        assert_eq!(list, "");
        for place in ["plugin!greet", "greet", "`plugin.cpp:2`"] {
            let set = format!("bu {place}");
            let [_, first, second, _, list] =
                wine.launch(processor, "events").run([&set, "g", "g", "g", "bl"]).answers;
            [first, second].iter().for_each(|it| assert_contains(it, "\nBreakpoint 0 hit\n"));
            assert!(list.starts_with(" 0 eu"), "{list}");
        }
    }
}

#[test]
fn a_restart_keeps_breakpoints_and_their_counts() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let commands = [
            "bp steps!middle 3; ba w4 steps!total 4",
            "g",
            ".restart",
            "g",
            "?? n",
            "bd 0; g",
            "?? i",
            ".kill",
            ".restart; be 0",
            "g",
            "?? n",
        ];
        let answers = wine.launch(processor, "steps").run(commands).answers;
        assert_contains(&answers[2], "Break instruction exception");
        assert_eq!(
            [&answers[4], &answers[6], &answers[7], &answers[10]],
            ["int 0n2", "int 0n3", "Terminated", "int 0n2"]
        );
    }
}

#[test]
fn one_that_cannot_be_set_is_named_and_nothing_runs() {
    let Some(wine) = wine() else { return };
    let five = ".for (r $t0 = 0; @$t0 < 5; r $t0 = @$t0 + 1) { ba w1 steps!total + @$t0 }";
    let commands = ["g steps!middle", "bp 10", "g", "bc *", five, "g", "bc *", "t", "g nosuch"];
    let answers = wine.launch("x64", "steps").run(commands).answers;
    assert!(answers[2].starts_with("Unable to insert breakpoint 0 at 00000000`00000010: "), "{}", answers[2]);
    assert!(answers[5].starts_with("Unable to insert breakpoint 4 at "), "{}", answers[5]);
    assert!(answers[7].starts_with("steps!middle+0x4:"), "{}", answers[7]);
    assert_eq!(answers[8], "Couldn't resolve error at 'nosuch'");
}

#[test]
fn a_line_with_code_in_several_places_breaks_once_in_each_function() {
    let Some(wine) = wine() else { return };
    let [long, same] = ["LONG", "SAME"].map(|it| format!("bp `steps.cpp:{}`", line_of("steps", it)));
    let [_, _, stops @ ..] = wine.launch("x64", "steps").run([&long, &same, "g", "g", "g"]).answers;
    for (stop, function) in stops.iter().zip(["main+", "same<int>+", "same<char>+"]) {
        assert_contains(stop, &format!(" hit\nsteps!{function}"));
    }
}

#[test]
fn a_software_and_a_processor_breakpoint_on_one_instruction_both_hit() {
    let Some(wine) = wine() else { return };
    let [_, hits @ ..] = wine
        .launch("x64", "steps")
        .run(["bp steps!middle; ba e1 steps!middle", "g; dv n", "g; dv n"])
        .answers;
    for (n, hit) in hits.iter().enumerate() {
        assert!(
            hit.starts_with("Breakpoint 0 hit\nBreakpoint 1 hit\n") && hit.ends_with(&format!("n = 0n{n}")),
            "{hit}"
        );
    }
}
