//! `s` and `c`.

use crate::builder::Dump;
use crate::support::{assert_contains, sample};

#[test]
fn matches_overlap_are_aligned_and_lie_wholly_in_the_range() {
    Dump::idle().memory(&[(0x1000, b"QQQQ\0h\0i\0\0\x01hello")]).open().check([
        ("s -[1]a 1000 L10 \"QQQ\"", "0x00000000`00001000\n0x00000000`00001001"),
        ("s -[1]w 1000 L8 'QQ'", "0x00000000`00001000\n0x00000000`00001002"),
        ("s-[1]b 1000 1002 51 51 51 51", ""),
        ("s -[1]u 1001 L7 \"hi\"", "0x00000000`00001005"),
        (
            "s 1000 L10 'l' 'o'",
            "00000000`0000100e  6c 6f ?? ?? ?? ?? ?? ??-?? ?? ?? ?? ?? ?? ?? ??  lo??????????????",
        ),
        ("s -sa 0 L2000", "00000000`00001000  \"QQQQ\"\n00000000`0000100b  \"hello\""),
        ("s -[1l5]sa 0 L2000", "0x00000000`0000100b"),
        ("s -[l2]su 1005 L2", "00000000`00001005  \"hi\""),
    ]);
}

#[test]
fn the_whole_address_space_is_searched_past_holes_and_across_pieces() {
    let mut large = vec![0; 3 << 20];
    for at in [(1 << 20) - 3, (2 << 20) - 6, (3 << 20) - 6] {
        large[at..][..6].copy_from_slice(b"needle");
    }
    let ranges: [(u64, &[u8]); 4] =
        [(0x1000, b"nee"), (0x1003, b"dle nee"), (0x100b, b"dle"), (1 << 46, &large)];
    let found = Dump::idle().memory64(&ranges).open().answer("s -[1]a 0 L?ffffffff`ffffffff \"needle\"");
    assert_eq!(found, "0x00000000`00001000\n0x00004000`000ffffd\n0x00004000`001ffffa\n0x00004000`002ffffa");
}

#[test]
fn hits_are_saved_and_searched_again() {
    let commands = ["s -[1s]b 1000 L6 'a'", "s -[1r]b 0 L1 'a' 'c'", "s -[1sn2]b 1000 L6 'a'"];
    let [first, second, overflow] = Dump::idle().memory(&[(0x1000, b"abacad")]).open().run(commands).answers;
    assert!(first.ends_with("1004\nSaved 3 hits"), "{first}");
    assert_eq!(second, "Searching 3 hits\n0x00000000`00001002");
    assert_contains(&overflow, "1002\n");
    assert_contains(&overflow, "Overflow error");
}

#[test]
fn an_unreadable_byte_is_a_difference() {
    Dump::idle().memory(&[(0x1000, b"abcabd")]).open().check([
        (
            "c 1000 L4 1003",
            "00000000`00001002  63 - 00000000`00001005  64\n00000000`00001003  61 - 00000000`00001006  ??",
        ),
        ("c 0 0 10", "00000000`00000000  ?? - 00000000`00000010  ??"),
    ]);
    assert_eq!(sample("x64").answer("s -v crash L10 crash!g_album"), "Object 'crash!g_album' has no vtables");
}
