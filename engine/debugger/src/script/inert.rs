//! Keeps text from the target from becoming commands. When such text goes into an alias, each character that
//! could end a command, a string or a block is swapped for one of Unicode's noncharacters, and back for use.

const STRUCTURAL: [char; 4] = [';', '"', '{', '}'];
const STAND_INS: [char; 4] = ['\u{fdd0}', '\u{fdd1}', '\u{fdd2}', '\u{fdd3}'];

pub fn protect(text: &str) -> String {
    swap(text, STRUCTURAL, STAND_INS)
}

/// A word of output keeps the quotes around it, because scripts pass what `da` prints on as a string.
pub fn protect_word(word: &str) -> String {
    match word.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(inner) => format!("\"{}\"", protect(inner)),
        None => protect(word),
    }
}

pub fn restore(text: &str) -> String {
    swap(text, STAND_INS, STRUCTURAL)
}

pub fn is_stand_in(c: char) -> bool {
    STAND_INS.contains(&c)
}

fn swap(text: &str, from: [char; 4], to: [char; 4]) -> String {
    text.chars().map(|c| from.iter().position(|&it| it == c).map_or(c, |index| to[index])).collect()
}
