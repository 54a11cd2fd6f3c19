//! The forms of `d`.

use crate::builder::Dump;
use crate::support::sample;

#[test]
fn each_form_shows_its_items_and_carries_on() {
    let commands = [
        "r $t0 = crash!g_favourites",
        "df crash L5",
        "dD /c2 crash L3",
        "dyb crash L5",
        "d",
        "dyd 0 L1",
        "dpa $t0 L3",
        "dpp $t0 L3",
        "ddu crash!g_album L1",
        "dpu crash!g_album L1",
        "dps /c 2 $t0 L4",
        "eq crash!g_version crash!g_version+10 0 crash!g_version; dl crash!g_version 9 3",
        "dg cs; dg ss; dg 0 8",
        "dd /p 0",
    ];
    let text = sample("x64").text(&commands);
    insta::assert_snapshot!(text[text.find("0:000>").unwrap()..]);
}

#[test]
fn a_counted_string_follows_its_length() {
    let units = Vec::from_iter("a\0b𝄞 and more".encode_utf16().flat_map(u16::to_le_bytes));
    let header = [10u64, 0x2000].map(u64::to_le_bytes).concat();
    Dump::idle().memory(&[(0x1000, &header), (0x2000, &units)]).open().check([
        ("dS 1000", "00000000`00002000  \"ab𝄞\""),
        ("dS /c4 1000", "00000000`00002000  \"ab\"\n00000000`00002008  \"𝄞\""),
        ("ds 1000", "00000000`00002000  \"ab4...\""),
    ]);
}

#[test]
fn a_register_may_touch_its_command() {
    for (processor, terse, spaced) in
        [("x86", "ddesp+4 L2", "dd esp+4 L2"), ("x86", "lneip", "ln eip"), ("x64", "dpsrsp L2", "dps rsp L2")]
    {
        let [terse, spaced] = sample(processor).run([terse, spaced]).answers;
        assert!(!terse.is_empty() && !terse.contains("error"), "{terse}");
        assert_eq!(terse, spaced);
    }
}

#[test]
fn a_wide_row_of_bytes_has_one_dash() {
    assert_eq!(sample("x64").answer("db /c 20 crash L20").matches('-').count(), 1);
}

#[test]
fn a_pointers_string_is_cut_short_and_has_a_character_for_each_byte() {
    let answer = sample("x64").answer("f @rsp+8 L60 41 c3 a9; eq @rsp @rsp+8; dpa @rsp L1");
    assert!(answer.ends_with(&format!(" \"{}A\"", "A..".repeat(18))), "{answer}");
}
