//! What the downloader remembers of servers, so that nobody waits twice for the same disappointment.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::Fetched;
use crate::{Outcome, Wanted, server::Server};

const LIFETIME: Duration = Duration::from_secs(600);
/// One bad file does not condemn a server that has answered before; this many in a row do.
const FAULT_LIMIT: u32 = 2;

/// Each entry with a time expires then.
#[derive(Default)]
pub struct Memory {
    /// By endpoint, the header's value or why there is none.
    pub credentials: HashMap<String, (Result<String, String>, Duration)>,
    /// Those that kept failing for one file, so that the others are not kept waiting too.
    pub busy_servers: HashSet<Server>,
    pub answering_servers: HashSet<Server>,
    pub has_two_tiers: HashMap<Server, bool>,
    misses: HashMap<(Server, Wanted), (Fetched, Duration)>,
    faults: HashMap<Server, Faults>,
}

struct Faults {
    count: u32,
    last: Outcome,
    expiry: Duration,
}

impl Memory {
    /// The answer to give without asking.
    pub fn recall(&self, server: &Server, wanted: &Wanted, now: Duration) -> Option<Fetched> {
        let miss = self.misses.get(&(server.clone(), wanted.clone())).filter(|(_, expiry)| now < *expiry);
        miss.map(|(miss, _)| miss.clone()).or_else(|| {
            let faults = self.faults.get(server).filter(|it| it.count >= FAULT_LIMIT && now < it.expiry)?;
            Some(Fetched { answers: vec![(String::new(), faults.last.clone())], ..Fetched::default() })
        })
    }

    /// `fault` is a failure that any other file might meet on that server too.
    pub fn record(
        &mut self,
        server: &Server,
        wanted: &Wanted,
        fetched: &Fetched,
        fault: Option<Outcome>,
        now: Duration,
    ) {
        let expiry = now + LIFETIME;
        if fetched.path.is_none() && !fetched.can_resume {
            self.misses.insert((server.clone(), wanted.clone()), (fetched.clone(), expiry));
        }
        let before = self.faults.remove(server).map_or(0, |faults| faults.count);
        let count = if self.answering_servers.contains(server) { before + 1 } else { FAULT_LIMIT };
        self.faults.extend(fault.map(|last| (server.clone(), Faults { count, last, expiry })));
    }
}
