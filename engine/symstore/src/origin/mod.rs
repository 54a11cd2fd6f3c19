//! Where a PDB says that the very source file that was compiled can be had.

mod source_link;
mod srcsrv;

use url::Url;
use wdbg_symbols::source::Sources;

const LINK_STREAM_LIMIT: u32 = 256;

pub enum Origin {
    /// Of HTTP or HTTPS.
    Address(Url),
    /// From a program that the PDB says to run.
    Command,
    /// On a share, in a folder, or at an address that makes no sense.
    Elsewhere,
}

impl Origin {
    pub fn of(path: &str, symbols: &dyn Sources) -> Option<Self> {
        let numbered =
            (1..=LINK_STREAM_LIMIT).map_while(|number| symbols.stream_text(&format!("sourcelink${number}")));
        let linked =
            source_link::address(symbols.stream_text("sourcelink").into_iter().chain(numbered), path);
        linked.map(|it| Origin::at(&it)).or_else(|| srcsrv::origin(&symbols.stream_text("srcsrv")?, path))
    }

    fn at(target: &str) -> Self {
        let url = Url::parse(target).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map_or(Origin::Elsewhere, Origin::Address)
    }
}
