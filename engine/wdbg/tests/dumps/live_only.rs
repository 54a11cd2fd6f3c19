//! Commands that need a live target.

use crate::builder::Dump;
use crate::support::assert_contains;

#[track_caller]
fn assert_needs<const N: usize>(service: &str, commands: [&str; N]) {
    for (answer, command) in Dump::idle().open().run(commands).answers.iter().zip(commands) {
        let message = format!("This command needs {service}, which this target does not have. ");
        assert!(answer.starts_with(&message) && !answer.contains('\n'), "{command}: {answer}");
    }
}

#[test]
#[rustfmt::skip]
fn every_documented_form_of_running_names_the_missing_service() {
    assert_needs("a live process", [
        "g", "G", "ga 1000", "g =1000", "g = app+1 app + 2 advapi32!Open", "g 1 2 3 4 5 6 7 8 9 a", "gc", "gh", "gha =1 2", "gn",
        "gN 1", "gNa", "gu", "~0g", "~*g", "~#gh", "~.gu", "~0 p", "~[0]tc",
        "p", "pr", "p r", "p rax", "p5", "pr =1 2 \"k; r\"", "p \"k\"", "pa 1", "par =1 2 \"k\"", "pa r r8", "pc 2", "pcr", "pct r =1",
        "ph", "pt 1 \"k\"", "t", "tr", "t =1 2 \"k\"", "ta rip+5", "tb r", "tc", "tct 3", "th", "tt",
        "wt", "wt -l 2 -nc -m a -m b -i c -ni -ns -nw -oa -or -oR =1 2", "wt -l2", "wt /l @$t0+1",
    ]);
}

#[test]
#[rustfmt::skip]
fn commands_that_control_processes_name_the_missing_service() {
    assert_needs("a live process", [
        ".restart", ".restart /f", ".detach", ".detach /n", ".kill /h", ".kill 1000", ".attach 0n12", ".attach -premote tcp:port=1 -b -r 4",
        ".create a.exe -x; \"b", ".create -f /usr/bin/a", ".create \"a b.exe\"", ".childdbg", ".reboot", ".crash", ".childdbg 0", ".call /C", ".call f()",
        ".call /v /s app!like app!f(1, (int *)g(2))", ".dvalloc 10", ".dvalloc /b 1000 /r 10", ".dvfree /d 1000 10",
    ]);
}

#[test]
fn time_travel_and_hardware_name_their_own_services() {
    assert_needs("a time-travel recording", ["g-", "g- 1000", "p-", "t- 3"]);
    assert_needs("I/O ports", ["ib 3f8", "iw 1", "id 1", "ob 1 2", "ow 1 2", "od 1 2"]);
    assert_needs("model-specific registers", ["rdmsr 10", "wrmsr 10 1"]);
}

#[test]
fn a_newcomer_is_told_why_and_the_rest_of_the_line_does_not_run() {
    let answer = Dump::idle().open().answer("g; ? 1");
    assert!(answer.ends_with("A dump is a snapshot of one moment, and cannot run."), "{answer}");
}

#[test]
#[rustfmt::skip]
fn a_wrong_switch_or_operand_gets_the_caret() {
    // The caret belongs under the character before the bar.
    let marked = [
        "g -|x", "g =|", "g 1 2 3 4 5 6 7 8 9 a b|", "gc 1|", "gu 1|", "p 1 2|", "p /|r", "pa|", "pc 1 \"|k\"", "ta|", "t \"k\" 1|",
        "wt -|q", "wt -l|", "wt -l 1 2 3|", "wt -m -|nc", "wt 1 2|", "~0w|t", "ib|", "ib 1 2|", "ob 1|", "rdmsr|", "wrmsr 1|", "g- =|1", ".restart 1|",
        ".detach /|x", ".detach /h /|n", ".attach -b|", ".attach -|x 1", ".create|", ".childdbg 2|", ".call|", ".call f|", ".call f(1|",
        ".call f(1,)|", ".call f(\"|a\")", ".call /c f|()", ".dvalloc /|d 1", ".dvfree 1|",
    ];
    let commands = marked.map(|command| command.replace('|', ""));
    let answers = Dump::idle().open().run(commands.each_ref().map(String::as_str)).answers;
    for ((marked, command), answer) in marked.iter().zip(commands).zip(answers) {
        let indent = " ".repeat("0:000>".len() + marked.find('|').unwrap());
        assert_eq!(answer, format!("{indent}^ Syntax error in '{command}'"));
    }
}

#[test]
fn a_bad_expression_or_thread_is_reported_before_the_service() {
    let [expression, thread] = Dump::idle().open().run(["p 1 +", "~5g"]).answers;
    assert_contains(&expression, "Numeric expression missing");
    assert_contains(&thread, "Illegal thread error");
}
