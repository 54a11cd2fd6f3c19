//! Requests in the engine's own language. No name may end the word or the string that it is in.

use std::{io, ops::Range};

use wdbg_model::{Destination, Indexing, Sought, Use};

pub fn seek(to: &Destination) -> io::Result<String> {
    let (sought, back) = match to {
        Destination::Position(position) => return Ok(format!("!tt {position}")),
        Destination::Percent(percent) => return Ok(format!("!tt {percent}")),
        Destination::Nearest { sought, is_backwards, .. } => (sought, if *is_backwards { "-" } else { "" }),
    };
    let (letter, words) = match sought {
        Sought::Register { name, value } => {
            ('r', [word(name)?].into_iter().chain(value.map(|it| format!("{it:#x}"))).collect())
        }
        Sought::Access { uses, ranges } => {
            let ranges = ranges.iter().map(|it| format!("{:#x} {:#x}", it.start, it.end - it.start));
            ('a', [letters(uses)].into_iter().chain(ranges).collect())
        }
        Sought::Modules(names) => ('m', names.iter().map(|it| word(it)).collect::<io::Result<Vec<_>>>()?),
    };
    Ok(format!("!tt b{letter}{back} {}", words.join(" ")).trim_end().into())
}

pub fn index(how: Indexing) -> &'static str {
    match how {
        Indexing::Build => "!index",
        Indexing::Force => "!index -force",
        Indexing::Status => "!index -status",
    }
}

pub fn calls(functions: &[String]) -> io::Result<String> {
    let quoted = |name: &String| match name.contains(|c: char| c.is_control() || "\"\\".contains(c)) {
        true => Err(io::Error::other("A function's name cannot have a quote, a backslash or a line break.")),
        false => Ok(format!("\"{name}\"")),
    };
    Ok(format!(
        "@$cursession.TTD.Calls({})",
        functions.iter().map(quoted).collect::<io::Result<Vec<_>>>()?.join(", ")
    ))
}

pub fn accesses(range: Range<u64>, uses: &[Use]) -> String {
    format!("@$cursession.TTD.Memory({:#x}, {:#x}, \"{}\")", range.start, range.end, letters(uses))
}

fn letters(uses: &[Use]) -> String {
    uses.iter().map(|it| it.letter()).collect()
}

fn word(name: &str) -> io::Result<String> {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    is_plain
        .then(|| name.into())
        .ok_or_else(|| io::Error::other("A name may have only letters, digits, _, . and -."))
}
