//! The traces of one secure call's three parts: in NT, in the hypervisor and in the Secure Kernel.

mod calls;
mod services;
mod transitions;

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use wdbg_debugger::{
    Session,
    control::{Probe, Reading, TraceRecord, TraceSite},
    inspect::Result,
};
use wdbg_model::{Access, Arch, Trap};

pub use self::{
    calls::{ReadCalls, StartCalls},
    services::{ReadServices, StartServices},
    transitions::{ReadTransitions, StartTransitions},
};
use super::token;
use crate::tools::inspect::{
    query::{address, refuse, within},
    shapes::Place,
};

const DEFAULT_RECORDS: usize = 64;
const RECORD_LIMIT: usize = 1024;
const LABEL_LIMIT: usize = 128;

#[derive(Serialize, JsonSchema)]
pub struct Started {
    trace_id: String,
    capacity: usize,
    sites: Vec<Place>,
}

#[derive(Serialize, JsonSchema)]
pub struct Records<T> {
    trace_id: String,
    label: Option<String>,
    armed: bool,
    full: bool,
    capacity: usize,
    /// The oldest comes first. What could not be read is null.
    records: Vec<T>,
}

/// How many the traces may need at once. A site with a sequel needs another for that.
pub fn debug_registers(session: &Session) -> usize {
    let names = [services::SERVICES, calls::CALLS, transitions::TRANSITIONS];
    let traces =
        names.into_iter().filter_map(|it| session.read_trace(it)).filter(|it| it.traps().next().is_some());
    traces.flat_map(|it| &it.sites).map(|it| 1 + usize::from(it.sequel.is_some())).sum()
}

fn capacity(name: &str, given: Option<usize>) -> Result<usize> {
    within(name, given.unwrap_or(DEFAULT_RECORDS), RECORD_LIMIT)
}

fn values<const N: usize>(expressions: [&str; N]) -> [Probe; N] {
    expressions.map(|it| Probe::Value(it.into()))
}

fn site(
    session: &mut Session,
    label: &'static str,
    place: &str,
    access: Option<Access>,
    probes: impl Iterator<Item = Probe>,
) -> Result<TraceSite> {
    if !session.can_run() || session.processor() != Arch::X64 {
        return refuse("A trace needs a live x64 kernel.");
    }
    let trap = Trap { address: address(session, place, 0)?, access };
    Ok(TraceSite { label, trap, condition: None, probes: probes.collect(), sequel: None })
}

fn start(
    session: &mut Session,
    name: &'static str,
    sites: Vec<TraceSite>,
    capacity: usize,
    label: Option<String>,
) -> Result<Started> {
    label.as_ref().map(|it| within("label's length", it.len(), LABEL_LIMIT)).transpose()?;
    let places = sites.iter().map(|it| session.place(it.trap.address).into()).collect();
    if let Some((site, reason)) = session.start_trace(name, sites, capacity)?.first() {
        session.stop_trace(name);
        return refuse(format_args!("No breakpoint can be set at the {} site: {reason}", site.label));
    }
    session.label_trace(name, label);
    Ok(Started { trace_id: token("trace", session.stop_count()), capacity, sites: places })
}

fn read<T>(
    session: &mut Session,
    name: &str,
    stops: Option<bool>,
    describe: impl Fn(&Session, &TraceRecord) -> T,
) -> Result<Records<T>> {
    if stops == Some(true) {
        session.stop_trace(name);
    }
    let Some(trace) = session.read_trace(name) else {
        return refuse(format_args!("This session has no such trace. Start one with {name}."));
    };
    Ok(Records {
        trace_id: token("trace", trace.started_at),
        label: trace.label.clone(),
        armed: trace.is_armed(),
        full: trace.is_full(),
        capacity: trace.capacity,
        records: trace.records.iter().map(|it| describe(session, it)).collect(),
    })
}

fn place(session: &Session, reading: &Reading) -> Option<Place> {
    reading.value.map(|it| session.place(it).into())
}

fn shown(value: Option<u64>) -> String {
    value.map_or("?".into(), |it| format!("{it:#x}"))
}

fn name_of(place: &Option<Place>) -> &str {
    place.as_ref().map_or("?", |it| &it.name)
}

impl fmt::Display for Started {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sites = Vec::from_iter(self.sites.iter().map(|it| &*it.name)).join(" and ");
        write!(f, "Up to {} passes of {sites} are recorded.\ntrace_id: {}", self.capacity, self.trace_id)
    }
}

impl<T: fmt::Display> fmt::Display for Records<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.armed { "armed" } else { "disarmed" };
        writeln!(f, "{} of {} records. The trace is {state}.", self.records.len(), self.capacity)?;
        self.records.iter().enumerate().try_for_each(|(index, it)| writeln!(f, "{index}: {it}"))
    }
}
