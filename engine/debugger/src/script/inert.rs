//! Keeps text from the target from becoming commands. When such text goes into an alias, each character that
//! could end a command, a string or a block, or start an escape, is swapped for a control character. The parser
//! finds a line's structure with these in place, and hands out its words with them swapped back.

const STRUCTURAL: [char; 6] = [';', '"', '{', '}', '\\', '\''];
/// Each is one byte too, so offsets in a line are the same either way.
const STAND_INS: [char; 6] = ['\x01', '\x02', '\x03', '\x04', '\x05', '\x06'];

pub fn protect(text: &str) -> String {
    text.replace(STAND_INS, ".").chars().map(|c| swap(c, STRUCTURAL, STAND_INS)).collect()
}

/// A word of output keeps the quotes around it, because scripts pass what `da` prints on as a string.
pub fn protect_word(word: &str) -> String {
    match word.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(inner) => format!("\"{}\"", protect(inner)),
        None => protect(word),
    }
}

pub fn restore(text: &str) -> String {
    STAND_INS
        .iter()
        .zip(STRUCTURAL)
        .fold(text.into(), |text, (&from, to)| text.replace(from, to.encode_utf8(&mut [0])))
}

pub fn restored(c: char) -> char {
    swap(c, STAND_INS, STRUCTURAL)
}

fn swap(c: char, from: [char; 6], to: [char; 6]) -> char {
    from.iter().position(|&it| it == c).map_or(c, |index| to[index])
}
