//! Steps that Microsoft's engine cannot be asked about here, or gets wrong.

use crate::support::{Console, assert_contains};
use crate::wine::{PROCESSORS, Wine, line_of, source, windows_path, wine};

/// The console shows each stop as its line of source alone.
fn by_source(wine: &Wine, flavour: &str) -> Console {
    let (program, sources) =
        (wine.build(flavour, "steps.exe"), windows_path(source("steps").parent().unwrap()));
    wine.console(&["-lines", "-srcpath", &sources, "-c", "l+t; l+s; l+o", &windows_path(program)])
}

fn marks<const N: usize>(console: Console, start: &str, commands: [&str; N]) -> Vec<String> {
    let go = format!("g `steps.cpp:{}`", line_of("steps", start));
    let text = console.text(&[&[&*go][..], &commands].concat());
    let stops = text.lines().filter(|it| it.starts_with('>')).skip(1);
    stops.map(|it| it.rsplit_once("// ").map_or("-", |it| it.1).trim().into()).collect()
}

#[test]
fn goes_into_over_and_out_of_calls_by_line() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let stops = marks(by_source(&wine, processor), "LOOP", ["t", "t", "t", "t", "gu", "p", "p", "p"]);
        assert_eq!(
            stops,
            ["MIDDLE", "FIRST", "LEAF", "DOUBLE", "FIRST", "SECOND", "SUM", "LOOP"],
            "{processor}"
        );
    }
}

#[test]
fn passes_over_inlined_calls_and_a_long_loop() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let stops = marks(by_source(&wine, processor), "FACTORIAL", ["p", "p", "p", "p"]);
        assert_eq!(stops, ["INLINE", "IMPORTED", "LONG", "AFTER"], "{processor}");
        let stops = marks(by_source(&wine, processor), "FACTORIAL", ["p", "t", "gu", "p"]);
        assert_eq!(stops, ["INLINE", "SQUARE", "INLINE", "IMPORTED"], "{processor}");
    }
}

#[test]
fn a_recursive_call_returns_to_its_own_frame() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let go = format!("g `steps.cpp:{}`", line_of("steps", "RECURSE"));
        let [.., over] = wine.launch(processor, "steps").run([&go, ".lines; l+t; p", "dv"]).answers;
        assert_eq!(Vec::from_iter(over.lines().map(str::trim)), ["n = 0n4", "below = 0n6"]);
        let [.., out] = wine.launch(processor, "steps").run([&go, &go, "gu", "? @eax"]).answers;
        assert_contains(&out, ": 6 = ");
    }
}

#[test]
fn parameters_are_known_at_the_first_instruction() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let commands = ["bp /w \"n == 3\" steps!middle", "g", "dv n", "g steps!scale", "dv times"];
        let [_, hit, n, _, times] = wine.launch(processor, "steps").run(commands).answers;
        assert!(hit.starts_with("Breakpoint 0 hit\n"), "{hit}");
        assert_eq!([n.trim(), times.trim()], ["n = 0n3", "times = 0n0"]);
    }
}

#[test]
fn registers_are_shown_as_windbg_does_and_r_toggles_that() {
    let Some(wine) = wine() else { return };
    for (processor, is_shown) in [("x64", false), ("x86", true)] {
        let answers = wine
            .launch(processor, "steps")
            .run(["g steps!leaf", "pr", "t", ".prompt_allow +reg", "t"])
            .answers;
        assert_eq!(answers.map(|it| it.contains("iopl=")), [is_shown, !is_shown, !is_shown, false, true]);
    }
}

#[test]
fn moves_the_start_and_stops_after_a_taken_branch() {
    let Some(wine) = wine() else { return };
    let commands = [
        "g steps!middle",
        "tb",
        "r ecx = 0n21",
        "t =steps!leaf",
        "r rsp = @rsp + 8; g =steps!leaf steps!middle+11",
        "? @eax",
    ];
    let [_, branched, _, stepped, _, result] = wine.launch("x64", "steps").run(commands).answers;
    assert!(
        branched.starts_with("steps!leaf:\n") && stepped.starts_with("steps!leaf+0x1:\n"),
        "{branched}{stepped}"
    );
    assert_contains(&result, ": 42 = ");
}

#[test]
fn a_step_s_commands_may_step_again() {
    let Some(wine) = wine() else { return };
    let [_, _, twice] =
        wine.launch("x64", "steps").run(["g steps!middle", "t", "t \"t; .echo never\""]).answers;
    assert!(twice.starts_with("steps!middle+0xc:\n"), "{twice}");
}

#[test]
fn watches_through_recursion_and_the_system() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let [_, limited] = wine.launch(processor, "steps").run(["g steps!factorial", "wt -l 1 -or"]).answers;
        assert_contains(&limited, "[  1]   steps!factorial ");
        assert_contains(&limited, "ax = 6\n");
        assert!(!limited.contains("[  2]"), "{limited}");
        let [_, writing] = wine.launch(processor, "hello").run(["g kernelbase!WriteFile", "wt"]).answers;
        assert_contains(&writing, "\nHello\n");
        assert_contains(&writing, "[  1]   ntdll!");
        assert_contains(&writing, " instructions were executed");
        assert_contains(writing.rsplit("executed").next().unwrap(), "\nucrtbase!");
    }
}

#[test]
fn passes_a_helper_that_moves_the_stack() {
    let Some(wine) = wine() else { return };
    for (processor, command) in PROCESSORS.into_iter().flat_map(|it| [(it, "p"), (it, "wt")]) {
        let [_, call, _, after] =
            wine.launch(processor, "roomy").run(["g roomy!main", "pc", command, "k 1"]).answers;
        assert_contains(&call, "chkstk");
        assert_contains(&after, "roomy!main+");
    }
}

#[test]
fn calls_a_function_and_puts_the_thread_back() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let commands = [
            "g steps!middle",
            "r",
            ".call steps!middle(2 + 1)",
            "g",
            "r",
            ".call steps!leaf()",
            ".call steps!leaf(1); .call /C",
            "r",
        ];
        let [_, before, _, returned, after, wrong, _, dropped] =
            wine.launch(processor, "steps").run(commands).answers;
        assert!(returned.starts_with(".call returns:\nint 0n18\n"), "{returned}");
        assert_eq!([&after, &dropped], [&before; 2]);
        assert_eq!(wrong, "The function takes 1 argument, not 0.");
    }
    let [.., returned] =
        wine.launch("x64", "steps").run(["g steps!middle", ".call steps!scale(1.5, 3)", "g"]).answers;
    assert!(returned.starts_with(".call returns:\ndouble 4.5\n"), "{returned}");
}
