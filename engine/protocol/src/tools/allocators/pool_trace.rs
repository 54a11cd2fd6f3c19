//! `pool_trace` and `pool_trace_read`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{Session, inspect::Result};

use super::pool::Tag;
use crate::tools::inspect::{
    query::{Query, within},
    shapes::{Hex, Place},
};

const DEFAULT_CAPACITY: usize = 64;
const CAPACITY_LIMIT: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// The driver, as `modules` names it.
    module: String,
    /// The target stops after so many: 64 by default, and 2000 at most.
    max_allocations: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// Also disarm the trace. What it has recorded can be read again.
    stop: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct Armed {
    sites: Vec<Site>,
    max_allocations: usize,
    /// Of the driver's code, paged out or discarded. Calls in them were not found.
    unreadable_bytes: u64,
}

#[derive(Serialize, JsonSchema)]
struct Site {
    #[serde(flatten)]
    place: Place,
    allocator: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct Recorded {
    /// In the order of the calls.
    allocations: Vec<Allocation>,
    armed: bool,
    full: bool,
}

#[derive(Serialize, JsonSchema)]
struct Allocation {
    allocator: &'static str,
    /// What the call returns to.
    caller: Option<Place>,
    size: Option<u64>,
    #[serde(flatten)]
    tag: Tag,
    /// `POOL_FLAGS`, for ExAllocatePool2 and 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<Hex>,
    /// `POOL_TYPE`, for the older allocators.
    #[serde(skip_serializing_if = "Option::is_none")]
    pool_type: Option<u64>,
    /// For pool_chunk. Zero if the allocation failed, and null if the call has not returned.
    address: Option<Hex>,
    processor: u32,
    /// The `ETHREAD`.
    thread: Option<Hex>,
}

impl Query for Start {
    type Answer = Armed;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Armed> {
        let capacity = self.max_allocations.unwrap_or(DEFAULT_CAPACITY);
        let max_allocations = within("max_allocations", capacity, CAPACITY_LIMIT)?;
        let start = session.start_pool_trace(self.module.trim(), max_allocations)?;
        if let Some((address, why)) = start.refused.first() {
            let (count, first) = (start.refused.len(), session.place(*address).text);
            notes.push(format!("{count} calls are not traced, the first of them at {first}: {why}"));
        }
        if start.absent_bytes > 0 {
            notes.push(format!(
                "{:#x} bytes of its code are paged out or discarded. Make the driver run that code, and arm again.",
                start.absent_bytes
            ));
        }
        let sites =
            start.armed.iter().map(|&(at, allocator)| Site { place: session.place(at).into(), allocator });
        Ok(Armed { sites: sites.collect(), max_allocations, unreadable_bytes: start.absent_bytes })
    }
}

impl Query for Read {
    type Answer = Recorded;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Recorded> {
        if self.stop == Some(true) {
            session.stop_pool_trace();
        }
        let trace =
            session.pool_trace().ok_or("This session has no pool trace. Start one with pool_trace.")?;
        let allocations = trace.allocations.into_iter().map(|it| Allocation {
            allocator: it.allocator,
            caller: it.return_address.map(|it| session.place(it).into()),
            size: it.size,
            tag: it.tag.into(),
            flags: it.flags.map(Hex),
            pool_type: it.pool_type,
            address: it.address.map(Hex),
            processor: it.processor,
            thread: it.thread.map(Hex),
        });
        Ok(Recorded { allocations: allocations.collect(), armed: trace.is_armed, full: trace.is_full })
    }
}

impl fmt::Display for Armed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.sites.iter().try_for_each(|it| writeln!(f, "{} calls {}", it.place.name, it.allocator))?;
        write!(
            f,
            "Armed for {} allocations. Let the target run, and then call pool_trace_read.",
            self.max_allocations
        )
    }
}

impl fmt::Display for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Allocation { allocator, caller, size, tag, address, .. } in &self.allocations {
            let address = address.map_or("(not returned)".into(), |it| it.to_string());
            let size = size.map_or("?".into(), |it| format!("{it:#x}"));
            writeln!(
                f,
                "{address} {size} bytes {tag} by {allocator} from {}",
                caller.as_ref().map_or("?", |it| &it.name)
            )?;
        }
        let state = match (self.full, self.armed) {
            (true, _) => "full",
            (false, true) => "still armed",
            (false, false) => "disarmed",
        };
        write!(f, "{} allocations. The trace is {state}.", self.allocations.len())
    }
}
