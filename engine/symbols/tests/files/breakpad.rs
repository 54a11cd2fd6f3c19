use wdbg_model::{Cancelled, PdbId};
use wdbg_symbols::{Breakpad, FrameRule, Symbols};

use crate::support::*;

#[test]
fn the_fixtures_file_agrees_with_its_pdb() {
    let (sym, pdb) = (breakpad(CRASH_SYM), pdb(&crash_pdb()).unwrap());
    assert_eq!(Breakpad::identify(&file(CRASH_SYM.as_bytes())), Some(pdb.id));
    for rva in [0x1000, 0x1022, 0x1080, 0x10c0, 0x1244, 0x1247, 0x1252] {
        assert_eq!(describe(&sym, rva), describe(&pdb, rva));
    }
    assert_eq!(sym.find("JUKEBOX::player::play"), pdb.find("jukebox::Player::play"));
    assert_eq!(sym.symbol_after(0x1000), pdb.symbol_after(0x1000));
    assert_eq!(sym.symbol_at(0x103d), None, "past the end of a function");
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let long_line = format!("\nFILE 1 {}\nFUNC 1040", "x".repeat(3 << 20));
    for text in [
        CRASH_SYM.replace('\n', "\r\n"),
        CRASH_SYM.replace('\n', " \n\n"),
        CRASH_SYM.trim_end().to_owned(),
        format!("\u{feff}{CRASH_SYM}"),
        CRASH_SYM.replace("\nFUNC 1040", &long_line),
    ] {
        assert_eq!(
            Breakpad::identify(&file(text.as_bytes())),
            Breakpad::identify(&file(CRASH_SYM.as_bytes()))
        );
        assert_eq!(answers(&breakpad(text), 67), answers(&breakpad(CRASH_SYM), 67));
    }
}

#[test]
fn only_a_module_line_identifies_a_file() {
    let identify = |text: &str| Breakpad::identify(&file(text.as_bytes()));
    assert_eq!(
        identify("MODULE windows x86 3b7d84ea1f old.pdb"),
        Some(PdbId { guid: 0x3b7d_84ea, age: 0x1f })
    );
    for text in ["", "<html>Not found</html>", "MODULE windows x86", "MODULE windows x86 ééééééééé a.pdb"]
    {
        assert_eq!(identify(text), None);
    }
}

#[test]
fn reading_can_be_cancelled() {
    assert_eq!(
        Breakpad::open(file(CRASH_SYM.as_bytes()), &User { has_cancelled: true }).err(),
        Some(Cancelled)
    );
}

#[test]
fn each_inlined_call_is_at_the_line_of_the_next() {
    let sym = breakpad(
        "FILE 7 a.cpp\nFILE 9 my header.h\nINLINE_ORIGIN 0 outer(int)\nINLINE_ORIGIN 1 inner()\n\
         FUNC 100 40 0 main\nINLINE 0 10 7 0 104 8 120 10\nINLINE 1 20 9 1 124 4\n\
         100 4 9 7\n104 8 19 9\n10c 14 11 7\n120 4 20 9\n124 4 30 9\n",
    );
    assert_eq!(describe(&sym, 0x105), ["main+0x5 @ 10", "outer+0x1 @ 19"]);
    assert_eq!(describe(&sym, 0x10c), ["main+0xc @ 11"]);
    assert_eq!(describe(&sym, 0x126), ["main+0x26 @ 10", "outer+0x22 @ 20", "inner+0x2 @ 30"]);
    assert_eq!(&*sym.line_at(0x126).unwrap().path, "a.cpp");
    assert_eq!(&*sym.inlines_at(0x126)[0].line.as_ref().unwrap().path, "my header.h");
}

#[test]
fn the_innermost_frame_data_wins_over_outer_and_fpo_records() {
    let sym = breakpad(
        "STACK WIN 0 100 80 3 0 8 4 10 0 0 1\nSTACK WIN 4 104 8 0 0 c 4 0 0 1 $eip 2 =\n\
         STACK WIN 4 100 40 4 0 c 0 0 0 1 $eip 1 =\n",
    );
    let rule = |rva| sym.frame_layout(rva).map(|it| it.rule);
    assert_eq!(rule(0x105), Some(FrameRule::Program("$eip 2 =".into())));
    assert_eq!(rule(0x10c), Some(FrameRule::Program("$eip 1 =".into())));
    assert_eq!(rule(0x140), Some(FrameRule::Omitted { saves_ebp: true, in_prologue: false }));
    assert_eq!(rule(0x180), None);
    let layout = sym.frame_layout(0x140).unwrap();
    assert_eq!([layout.parameters, layout.saved_registers, layout.locals], [8, 4, 0x10]);
}

#[test]
fn cfi_rules_add_up_through_a_prologue() {
    let rules = |rva| {
        let rules = breakpad(CRASH_SYM).caller_rules(rva)?;
        Some(rules.iter().map(|(name, rule)| format!("{name}: {rule}")).collect::<Vec<_>>().join(", "))
    };
    assert_eq!(rules(0x1000).unwrap(), ".cfa: $rsp 8 +, .ra: .cfa 8 - ^");
    assert_eq!(rules(0x1001).unwrap(), ".cfa: $rsp 16 +, .ra: .cfa 8 - ^, rsi: .cfa 16 - ^");
    assert_eq!(rules(0x1244).unwrap(), "", "a leaf");
    assert_eq!(rules(0x103d), None);
}
