//! The text of a script, without a session.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use wdbg_debugger::{commands, language};

use super::with_cursor;

fn offered(marked: &str) -> Vec<String> {
    let (text, cursor) = with_cursor(marked);
    language::complete(&text, cursor).items.into_iter().map(|item| item.text).collect()
}

/// The word that is described, and the description.
fn hovered(marked: &str) -> Option<(String, String)> {
    let (text, cursor) = with_cursor(marked);
    language::hover(&text, cursor).map(|found| (text[found.range].into(), found.markdown))
}

#[test]
fn every_name_and_every_switch_in_a_syntax_is_offered() {
    for command in commands() {
        for name in command.names {
            assert!(offered(name).contains(&name.to_string()), "{name}");
        }
        let words = command.syntax.split([' ', '[', ']', '{', '}', '|']).skip(1);
        let is_switch = |word: &&str| {
            word.len() > 1
                && word.strip_prefix(['/', '-']).is_some_and(|it| it.chars().all(char::is_alphabetic))
        };
        for switch in words.filter(is_switch) {
            let line = format!("{} {}", command.names[0], &switch[..1]);
            assert!(offered(&line).contains(&switch.into()), "{switch} in {}", command.syntax);
        }
    }
}

#[test]
fn a_scripts_own_aliases_are_offered() {
    let script = "\u{feff}aS Depth 5\r\n$$ such as this one\n.block { as /x ${/v:Base} @$ip }\nk ${";
    assert_eq!(offered(script), ["Depth", "Base"]);
}

#[test]
fn no_example_is_marked_as_a_mistake() {
    for command in commands() {
        assert!(language::diagnose(command.example).is_empty(), "{}", command.example);
    }
}

#[test]
fn mistakes_are_marked_within_blocks_up_to_a_limit() {
    let script = ".if (1)\n{\n  .relaod\n}\n.else { k }\n.frame /z\n";
    let found = language::diagnose(script);
    assert_eq!(Vec::from_iter(found.iter().map(|it| &script[it.range.clone()])), [".relaod", "/z"]);
    assert!(found[0].message.contains("Did you mean .reload?"), "{found:?}");
    assert_eq!(language::diagnose(&"yy\n".repeat(300)).len(), 200);
    assert!(language::diagnose(&"k\n".repeat(70_000))[0].message.contains("larger than 128 KiB"));
}

#[test]
fn hover_describes_the_command_under_the_pointer() {
    for (marked, word, part) in [
        ("\u{feff}‸.ecxr", ".ecxr", "Needs an exception record."),
        (".ecxr\r\n  k‸nL 5", "knL", "Walks the stack"),
        ("r; ~*‸k", "k", "Walks the stack"),
        ("~1‸s", "s", "~[Thread]s"),
        ("~*e .tt‸ime", ".ttime", "Example: `.ttime`"),
        (".frame ‸/r 1", "/r", ".frame ["),
        ("? @r‸ax+1", "@rax", "64 bits"),
        (".if (@$t‸eb) {}", "@$teb", "TEB"),
        (".if (1) { ‸lm }", "lm", "Lists modules"),
    ] {
        let (found, markdown) = hovered(marked).expect(marked);
        assert!(found == word && markdown.contains(part), "{marked}: {found}: {markdown}");
    }
    for marked in ["‸", "k‸", "k‸ 5", ".echo ‸k", "‸yy", "k‸; k"] {
        assert_eq!(hovered(marked), None, "{marked}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gets_ranges_that_are_within_it(pieces in prop::collection::vec(piece(), 0..10)) {
        let text = pieces.concat();
        for cursor in (0..=text.len()).filter(|&at| text.is_char_boundary(at)) {
            let range = language::complete(&text, cursor).range;
            prop_assert!(range.end == cursor && text.get(range).is_some());
            prop_assert!(language::hover(&text, cursor).is_none_or(|it| text.get(it.range).is_some()));
        }
        prop_assert!(language::diagnose(&text).into_iter().all(|it| text.get(it.range).is_some()));
    }
}

fn piece() -> impl Strategy<Value = String> {
    let words = Vec::from_iter(commands().flat_map(|command| [command.names[0], command.example]));
    prop_oneof![select(words).prop_map(String::from), r#"[ ;{}()"'\\~|*$@!./\[\]eké😀\r\n\x{feff}-]{1,3}"#]
}
