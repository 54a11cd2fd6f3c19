//! The part of the Debugger Markup Language that `.printf /D` honours: links. Other tags are dropped.

use crate::{error::Result, output::Output, script::inert};

const ENTITIES: [(&str, &str); 5] =
    [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];

/// Makes text that came from a value show as it is, and stay text within a link's command.
pub fn escape(text: &str) -> String {
    ENTITIES.iter().rev().fold(inert::protect(text), |text, (entity, plain)| text.replace(plain, entity))
}

pub fn show(out: &mut Output, markup: &str) -> Result {
    let (mut rest, mut command) = (markup, None);
    loop {
        let (text, tag) = rest.split_at(rest.find('<').unwrap_or(rest.len()));
        match &command {
            Some(command) => _ = out.link(shown(text), command),
            None => out.lines(&shown(text))?,
        }
        // A command may hold a `>` of its own.
        let mut is_quoted = false;
        let end = tag.find(|c| {
            is_quoted ^= c == '"';
            c == '>' && !is_quoted
        });
        let Some((tag, after)) = end.map(|end| tag.split_at(end + 1)) else { return out.lines(&shown(tag)) };
        if tag.starts_with("<link") || tag.starts_with("<exec") {
            command = tag.split_once(" cmd=\"").and_then(|it| it.1.split('"').next()).map(unescape);
        } else if tag == "</link>" || tag == "</exec>" {
            command = None;
        }
        rest = after;
    }
}

fn shown(text: &str) -> String {
    inert::restore(&unescape(text))
}

fn unescape(text: &str) -> String {
    ENTITIES.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
}
