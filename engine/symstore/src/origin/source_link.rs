//! Source Link: a JSON map from paths, or from folders that end in `*`, to addresses.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

#[derive(Deserialize)]
struct Map {
    documents: HashMap<String, String>,
}

/// The longest entry that fits wins, in any letter case. A linker adds a map for each library that has one.
pub fn address(maps: impl Iterator<Item = String>, path: &str) -> Option<String> {
    let parse = |text: String| serde_json::from_str::<Map>(text.trim_matches(['\u{feff}', '\0'])).ok();
    let fitting = maps.filter_map(parse).flat_map(|map| map.documents).filter_map(|(key, address)| {
        let (start, rest) = path.split_at_checked(key.trim_end_matches('*').len())?;
        let fits = start.to_lowercase() == key.trim_end_matches('*').to_lowercase();
        let escaped = utf8_percent_encode(&rest.replace('\\', "/"), ESCAPED).to_string();
        (fits && (key.ends_with('*') || rest.is_empty()))
            .then(|| (start.len(), address.replacen('*', &escaped, 1)))
    });
    fitting.max().map(|(_, address)| address)
}
