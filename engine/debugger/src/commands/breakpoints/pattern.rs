//! The places that a `bm` pattern stands for.

use std::collections::{BTreeSet, HashMap};

use wdbg_symbols::EntryKind;

use crate::{LineKind, Session, error::Result, modules::Match, output::Output};

/// The switches that only `bm` has.
#[derive(Default)]
pub struct Matching {
    pub takes_data: bool,
    pub keeps_addresses: bool,
    pub names_parameters: bool,
}

impl Matching {
    /// The address and full name of each match. A pattern without a module is for the current one.
    pub fn places(&self, session: &Session, out: &mut Output, pattern: &str) -> Result<Vec<(u64, String)>> {
        let current =
            session.ip().ok().and_then(|ip| session.modules.at(ip)).map_or("", |module| &module.name);
        let (module, name) = pattern.split_once('!').unwrap_or((current, pattern));
        let mut matches = session.modules.matching(module, name)?;
        matches.retain(|found| self.takes_data || found.entry.kind.is_code());
        if matches.is_empty() {
            out.line("No matching code symbols found, no breakpoints set.")?;
        }
        let full_name = |found: &Match| format!("{}!{}", found.module.name, found.entry.symbol.name);
        let is_function = |found: &Match| matches!(found.entry.kind, EntryKind::Function(_));
        let mut functions = HashMap::<_, BTreeSet<u64>>::new();
        for found in matches.iter().filter(|found| is_function(found)) {
            functions.entry(full_name(found)).or_default().insert(found.address());
        }
        let mut places = Vec::new();
        for found in &matches {
            let (address, name) = (found.address(), full_name(found));
            if is_function(found) && self.names_parameters {
                places.push((address, name + &parameter_list(session, address)));
            } else if is_function(found) && !self.keeps_addresses && functions[&name].len() > 1 {
                let address = session.arch().format(address);
                out.aside(
                    LineKind::Error,
                    format_args!("{name} at {address} is overloaded. Use bm /( to break on it."),
                );
            } else {
                places.push((address, name));
            }
        }
        Ok(places)
    }
}

fn parameter_list(session: &Session, address: u64) -> String {
    let Some(signature) = session.modules.signature(address) else { return String::new() };
    let types = Vec::from_iter(signature.parameters.into_iter().map(|parameter| parameter.ty.to_string()));
    format!("({})", if types.is_empty() { "void".into() } else { types.join(", ") })
}
