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
