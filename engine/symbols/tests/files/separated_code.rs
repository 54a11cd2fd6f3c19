//! Our compiler splits no cold code off, so these tests rewrite the fixture's records as MSVC writes them.

use ms_codeview::syms::{SymIter, SymKind};
use wdbg_model::ReadExt;
use wdbg_symbols::Symbols;

use crate::support::*;

fn record(kind: SymKind, words: &[u32], tail: &[u8]) -> Vec<u8> {
    let mut body: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).chain(tail.to_vec()).collect();
    body.resize(body.len().next_multiple_of(4), 0);
    [&(body.len() as u16 + 2).to_le_bytes()[..], &kind.0.to_le_bytes(), &body].concat()
}

/// `Player::play` at 0x1000 is the only function, and the code at 0x1240 and 0x10d0 is split from it.
/// `Track::gain` is inlined into all three runs.
fn split_pdb() -> Vec<u8> {
    let mut streams = Streams::read();
    let (unit, size) = (streams.get(DBI, FIRST_UNIT + 32) >> 16, streams.get(DBI, FIRST_UNIT + 36));
    let old = streams.0[unit][4..size].to_vec();
    let gain =
        SymIter::new(&old).filter(|it| it.kind == SymKind::S_INLINESITE).last().unwrap().data.u32(8).unwrap();
    let mut records = SymIter::new(&old);
    let play = records.find(|it| it.kind == SymKind::S_GPROC32).unwrap();
    let mut new = streams.0[unit][..size - records.rest().len()].to_vec();
    let play_at = new.len() - play.data.len() - 4;

    let close = |new: &mut Vec<u8>, scope: usize, kind| {
        let end = new.len() as u32;
        new[scope + 8..][..4].copy_from_slice(&end.to_le_bytes());
        new.extend(record(kind, &[], &[]));
    };
    let in_main = [3, 0x10, 4, 4];
    let in_first = [2, 1, 6, 2, 3, 2, 6, 2, 3, 2, 4, 3];
    let in_second = [2, 2, 6, 2, 3, 8, 4, 4];
    let site = new.len();
    let program = [&in_main[..], &in_first, &in_second].concat();
    new.extend(record(SymKind::S_INLINESITE, &[play_at as u32, 0, gain], &program));
    close(&mut new, site, SymKind::S_INLINESITE_END);
    close(&mut new, play_at, SymKind::S_END);
    for (offset, length) in [(0x240, 0xe), (0xd0, 0x1d)] {
        let fragment = new.len();
        new.extend(record(SymKind::S_SEPCODE, &[0, 0, length, 0, offset, 0, 0x1_0001], &[]));
        close(&mut new, fragment, SymKind::S_END);
    }
    streams.set(DBI, FIRST_UNIT + 36, new.len());
    streams.0[unit].splice(..size, new);
    // The publics would still name the functions that were there.
    streams.0[DBI][16..18].fill(0xff);
    streams.paged(4096)
}

/// Where an inlined call is expected, both frames are what WinDbg shows for this file.
#[test]
fn fragments_have_their_functions_name_and_their_own_lines_and_inlines() {
    let pdb = pdb(&split_pdb()).unwrap();
    let play = "jukebox::Player::play";
    let gain = "jukebox::Track::gain";
    assert_eq!(describe(&pdb, 0x1013), [format!("{play}+0x13 @ 68"), format!("{gain}+0x3 @ 17")]);
    assert_eq!(describe(&pdb, 0x1240), [format!("{play}+0x240 @ 23")]);
    assert_eq!(describe(&pdb, 0x1242), [format!("{play}+0x242 @ 23"), format!("{gain}+0x232 @ 18")]);
    assert_eq!(describe(&pdb, 0x1246), [format!("{play}+0x246 @ 23"), format!("{gain}+0x236 @ 19")]);
    assert_eq!(describe(&pdb, 0x124d), [format!("{play}+0x24d @ 24")]);
    assert_eq!(describe(&pdb, 0x10d9), [format!("{play}+0xd9 @ 82"), format!("{gain}+0xc9 @ 20")]);
    assert_eq!(describe(&pdb, 0x10dc), [format!("{play}+0xdc @ 82")]);
    assert_eq!(pdb.find(play), [pdb.symbol_at(0x1244).unwrap()]);
}
