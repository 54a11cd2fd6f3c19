//! Paths on the host. `std::path` will not do: in wasm it follows Unix's rules even on Windows.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use wdbg_model::Host;

/// Looks names up as Windows would, in any letter case. Only listed entries are ever returned, so a name from
/// a dump cannot lead out of its folder.
pub struct Folders {
    host: Rc<dyn Host>,
    /// By folder, its entries by lower-case name.
    listings: RefCell<HashMap<String, HashMap<String, Vec<String>>>>,
}

impl Folders {
    pub fn new(host: Rc<dyn Host>) -> Self {
        Folders { host, listings: RefCell::default() }
    }

    /// The existing paths that are `parts` below `folder`.
    pub fn find(&self, folder: &str, parts: &[&str]) -> Vec<String> {
        let step =
            |found: Vec<String>, name: &&str| found.iter().flat_map(|it| self.children(it, name)).collect();
        parts.iter().fold(vec![folder.to_owned()], step)
    }

    fn children(&self, folder: &str, name: &str) -> Vec<String> {
        let mut listings = self.listings.borrow_mut();
        let listing = listings.entry(folder.to_owned()).or_insert_with(|| {
            let mut listing = HashMap::<_, Vec<_>>::new();
            for entry in self.host.list(folder) {
                listing.entry(entry.to_lowercase()).or_default().push(entry);
            }
            listing
        });
        listing.get(&name.to_lowercase()).into_iter().flatten().map(|entry| join(folder, entry)).collect()
    }
}

/// The folders of a search path.
pub fn split(path: &str) -> impl Iterator<Item = &str> {
    path.split(';').map(|folder| folder.trim().trim_matches('"')).filter(|folder| !folder.is_empty())
}

/// The folder that holds a file.
pub fn parent(path: &str) -> &str {
    path.rfind(['/', '\\']).map_or(".", |separator| &path[..=separator])
}

fn join(folder: &str, name: &str) -> String {
    let separator = if folder.contains('\\') && !folder.contains('/') { '\\' } else { '/' };
    format!("{}{separator}{name}", folder.trim_end_matches(separator))
}
