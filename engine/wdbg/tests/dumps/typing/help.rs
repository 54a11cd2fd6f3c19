//! `.help`, `.hh`, `?` alone, and suggestions.

use wdbg_debugger::{commands, language::suggest};

use crate::support::{assert_contains, fixture, wdbg};

#[test]
fn a_question_mark_names_every_command_in_short_lines() {
    let summary = wdbg(fixture("x64-crash/crash.dmp")).answer("?");
    let words = Vec::from_iter(summary.split_whitespace());
    for name in commands().flat_map(|command| command.names) {
        assert!(words.contains(name), "{name}");
    }
    assert!(summary.lines().count() < 50 && summary.lines().all(|line| line.len() < 110), "{summary}");
}

#[test]
fn the_manual_gives_each_names_example() {
    let named = || commands().flat_map(|command| command.names.iter().map(move |name| (command, name)));
    let lines = Vec::from_iter(named().map(|(_, name)| format!(".hh {name}")));
    let text = wdbg(fixture("x64-crash/crash.dmp")).text(&Vec::from_iter(lines.iter().map(String::as_str)));
    let answers = Vec::from_iter(text.split("0:000> .hh ").skip(1));
    assert_eq!(answers.len(), lines.len());
    for ((command, _), answer) in named().zip(answers) {
        assert_contains(answer, &format!("Example: {}\n", command.example));
    }
}

#[test]
fn a_topic_is_a_name_a_form_a_group_a_pattern_or_words() {
    let topics = [
        (".help sympath", ".sympath[+]"),
        (".help KB", "Walks the stack"),
        (".help lmvm", "Lists modules"),
        (".help crash", ".lastevent"),
        (".help /D sym*", " All\n"),
        (".help .symf*", ".symfix"),
        (".hh Image path", ".exepath"),
        (".help analyse", "Did you mean !analyze?"),
        (".help /x", "^ Syntax error"),
    ];
    let answers = wdbg(fixture("x64-crash/crash.dmp")).run(topics.map(|(line, _)| line)).answers;
    for (answer, (_, expected)) in answers.iter().zip(topics) {
        assert_contains(answer, expected);
        assert!(!answer.contains(".ttime"), "{answer}");
    }
}

#[test]
fn a_slip_or_another_debuggers_word_gets_a_suggestion() {
    for (word, meant) in [
        ("analyze", "!analyze"),
        (".analyze", "!analyze"),
        ("!Analyse", "!analyze"),
        (".relaod", ".reload"),
        ("!sympath", ".sympath"),
        ("ecxr", ".ecxr"),
        ("bt", "k"),
        ("help", ".help"),
        ("EXIT", "q"),
    ] {
        assert_eq!(suggest(word), Some(meant), "{word}");
    }
    for word in ["", "!", "yy", "frobnicate", "é", &"a".repeat(100_000)] {
        assert_eq!(suggest(word), None, "{word}");
    }
}
