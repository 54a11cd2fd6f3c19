//! `#`.

use super::listing::Listing;
use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    output::Output,
    range::{Extent, Range},
    wildcard::Pattern,
};

/// What the next search takes over from the last.
#[derive(Default)]
pub struct Search {
    pattern: String,
    position: Option<u64>,
}

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let pattern = match args.quoted_text() {
        None if args.rest().starts_with('"') => {
            args.advance(args.rest().len());
            return Err(Error::Caret("Trailing quote missing"));
        }
        quoted => quoted.or_else(|| args.word()).map(String::from),
    };
    let range = args.optional(Range::parse)?;
    run(move |session, out| {
        let (start, extent) = match (&range, session.code_options.search.position) {
            (Some(range), _) => range.evaluate(session, 1)?,
            (None, Some(position)) => (position, Extent::Default),
            (None, None) => {
                let ip = session.ip()?;
                out.line(format_args!("Search address set to {} ", session.arch().format(ip)))?;
                (ip, Extent::Default)
            }
        };
        if let Some(pattern) = &pattern {
            session.code_options.search.pattern.clone_from(pattern);
        }
        let mut position = start;
        let result = search(session, out, &mut position, extent);
        session.code_options.search.position = Some(position);
        result
    })
}

/// Moves `position` past each match.
fn search(session: &Session, out: &mut Output, position: &mut u64, extent: Extent) -> Result {
    let (listing, mut address) = (Listing::new(session)?, *position);
    let pattern = Pattern::new(&format!("*{}*", session.code_options.search.pattern));
    let count = match extent {
        Extent::Default => u64::MAX,
        Extent::Count(count) => count,
        // WinDbg searches as many instructions as the range has bytes.
        Extent::Through(end) => end - address + 1,
    };
    for _ in 0..count {
        session.host.check_cancelled()?;
        let instruction = listing.decode(address).ok_or(Error::MEMORY)?;
        if pattern.matches(&format!("{} {}", session.arch().format(address), listing.text(&instruction))) {
            listing.show_function_heading(out, address)?;
            listing.show_instruction(out, address)?;
            *position = instruction.next_address();
            if matches!(extent, Extent::Default) {
                break;
            }
        }
        address = instruction.next_address();
    }
    Ok(())
}
