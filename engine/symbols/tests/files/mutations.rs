//! Damage may cost answers, but it never panics or hangs.

use ms_pdb_msfz::Compression;

use crate::support::*;

const ROUNDS: u64 = 150;

/// Damages copies of a file. Some must be read as the whole file is, and some not, or this proves nothing.
fn mutate(original: &[u8], pieces: &[&[u8]], read: impl Fn(&[u8]) -> Option<Vec<String>>) {
    let whole = read(original);
    let unchanged = (0..ROUNDS).filter(|&seed| {
        let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), original.to_vec());
        for _ in 0..random.usize(1..4) {
            // Headers and directories are at the ends.
            let size = bytes.len();
            let at =
                [random.usize(..80), random.usize(size - 400..size), random.usize(..size)][random.usize(..3)];
            let byte = [random.u8(..)];
            let piece = if random.bool() { &byte } else { pieces[random.usize(..pieces.len())] };
            bytes.splice(at..size.min(at + piece.len()), piece.iter().copied());
        }
        read(&bytes) == whole
    });
    assert!(whole.is_some() && (1..ROUNDS).contains(&(unchanged.count() as u64)));
}

#[test]
fn breakpad_files() {
    let text = format!(
        "{CRASH_SYM}STACK WIN 4 1000 3d 0 0 0 0 0 0 1 $eip 1 =\nSTACK WIN 0 1040 81 3 0 8 4 0 0 0 1\n"
    );
    let pieces: [&[u8]; 7] =
        [b"\n", b" ", b"ffffffff ", b"-1", b"(", b"\nFUNC 0 ffffffff 0 )\n", b"\nINLINE 9 0 0 0 "];
    mutate(text.as_bytes(), &pieces, |bytes| Some(answers(&breakpad(bytes), 41)));
}

#[test]
fn msfz_files() {
    for compression in [Some(Compression::Zstd), None] {
        let bytes = Streams::read().compressed(compression);
        mutate(&bytes, &[&[0xff; 4], &[0xff; 8], &[0; 4], &[0x80]], |bytes| {
            Some(answers(&pdb(bytes).ok()?, 97))
        });
    }
}
