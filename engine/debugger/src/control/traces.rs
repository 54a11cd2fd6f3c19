//! Breakpoints that keep a record and carry on. They are not in `bl`, and outlast `bc *`.

use std::{collections::BTreeMap, ops::Range};

use wdbg_model::{ReadExt, Trap};

use super::{
    Reason,
    machine::{Interruption, Machine, Moved},
};
use crate::{
    LineKind, Session,
    args::Args,
    error::Error,
    expression::{Expression, Syntax},
    inspect,
};

#[derive(Clone, Debug)]
pub struct TraceSite {
    /// For whoever reads its records.
    pub label: &'static str,
    pub trap: Trap,
    /// A MASM expression. A pass at which it is zero is not recorded.
    pub condition: Option<String>,
    pub probes: Vec<Probe>,
    /// What completes a record. Its trap, of the same kind as the site's, is set only while one is open.
    pub sequel: Option<Sequel>,
}

#[derive(Clone, Debug)]
pub struct Sequel {
    /// A MASM expression for the address, as it is at the site.
    pub place: String,
    pub probes: Vec<Probe>,
}

#[derive(Clone, Debug)]
pub enum Probe {
    /// Of a MASM expression.
    Value(String),
    /// So many, at the address that a MASM expression gives.
    Bytes(String, u32),
    /// The same bytes that an earlier probe read, by its index among the site's.
    Again(usize),
}

#[derive(Clone, Debug)]
pub struct Reading {
    /// The expression's value, if it had one.
    pub value: Option<u64>,
    /// As many as could be read.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct TraceRecord {
    /// An index into [`Trace::sites`].
    pub site: usize,
    /// In a kernel, the processor's number.
    pub thread_id: u32,
    /// The `ETHREAD`, where there is one.
    pub kernel_thread: Option<u64>,
    pub readings: Vec<Reading>,
    /// `None` until the thread has come to the site's sequel.
    pub sequel: Option<Vec<Reading>>,
}

#[derive(Clone, Debug)]
pub struct Trace {
    pub sites: Vec<TraceSite>,
    pub capacity: usize,
    /// What [`Session::stop_count`] was then.
    pub started_at: u32,
    /// Its starter's name for this run.
    pub label: Option<String>,
    pub records: Vec<TraceRecord>,
    /// The indices of the sites that still record. None do once it is full, or their module has gone.
    armed: Vec<usize>,
    open: Vec<Awaited>,
}

#[derive(Clone, Debug)]
struct Awaited {
    record: usize,
    trap: Trap,
    stack: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Traces(BTreeMap<&'static str, Trace>);

impl Trace {
    pub fn is_armed(&self) -> bool {
        !self.armed.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.records.len() >= self.capacity
    }

    /// Those that are set while the target runs.
    pub fn traps(&self) -> impl Iterator<Item = Trap> {
        self.armed.iter().map(|&it| self.sites[it].trap).chain(self.open.iter().map(|it| it.trap))
    }

    /// Says whether that has filled it.
    fn meet(&mut self, session: &Session, thread_id: u32, met: &[Trap]) -> bool {
        let was_complete = self.is_full() && self.open.is_empty();
        let is_met = |trap: Trap| {
            met.iter()
                .any(|it| *it == trap || it.address == trap.address && it.is_on_code() && trap.is_on_code())
        };
        if !self.traps().any(is_met) {
            return false;
        }
        let (kernel_thread, stack) =
            (session.current_thread().ok(), session.registers().ok().and_then(|it| it.sp()));
        // A thread of a kernel may have moved to another processor. An interrupt may have made the same call.
        let is_due = |it: &Awaited| {
            let record = &self.records[it.record];
            let is_own = record.kernel_thread == kernel_thread
                && (kernel_thread.is_some() || record.thread_id == thread_id);
            is_met(it.trap) && is_own && stack >= it.stack
        };
        if let Some(index) = self.open.iter().rposition(is_due) {
            let record = &mut self.records[self.open.remove(index).record];
            let site = &self.sites[record.site];
            let probes = site.sequel.iter().flat_map(|it| &it.probes);
            record.sequel = Some(probes.map(|it| session.probe(it, &record.readings)).collect());
        }
        for &index in &self.armed {
            let site = &self.sites[index];
            let is_wanted = || site.condition.as_ref().is_none_or(|it| session.value_of(it) != Some(0));
            if self.records.len() < self.capacity && is_met(site.trap) && is_wanted() {
                let place = site.sequel.as_ref().and_then(|it| session.value_of(&it.place));
                let (record, trap) = (self.records.len(), place.map(|address| Trap { address, ..site.trap }));
                self.open.extend(trap.map(|trap| Awaited { record, trap, stack }));
                let readings = site.probes.iter().map(|it| session.probe(it, &[])).collect();
                self.records.push(TraceRecord {
                    site: index,
                    thread_id,
                    kernel_thread,
                    readings,
                    sequel: None,
                });
            }
        }
        if self.is_full() {
            self.armed.clear();
        }
        !was_complete && self.is_full() && self.open.is_empty()
    }
}

impl Traces {
    pub(super) fn traps(&self) -> impl Iterator<Item = Trap> {
        self.0.values().flat_map(Trace::traps)
    }

    /// The code there has gone. What was recorded stays.
    pub(super) fn disarm_within(&mut self, range: &Range<u64>) {
        for Trace { sites, armed, open, .. } in self.0.values_mut() {
            armed.retain(|&it| !range.contains(&sites[it].trap.address));
            open.retain(|it| !range.contains(&it.trap.address));
        }
    }
}

impl Session {
    /// It replaces any trace of that name. The target stops when it holds `capacity` complete records.
    ///
    /// Sites that the target refuses are left out, and returned with the reason. It fails if all are.
    pub fn start_trace(
        &mut self,
        name: &'static str,
        mut sites: Vec<TraceSite>,
        capacity: usize,
    ) -> inspect::Result<Vec<(TraceSite, String)>> {
        let execution = self.execution()?;
        let replaced = self.control.traces.0.remove(name);
        // Set together with all the others, since a target has room for only so many.
        let mut wanted = self.breakpoint_traps();
        self.remove_traps_but(&wanted);
        let sequel = sites.iter().find(|it| it.sequel.is_some()).map(|it| it.trap);
        wanted.extend(sequel.and_then(|trap| Some(Trap { address: self.ip().ok()?, ..trap })));
        let mut set = |trap: Trap| match self.control.traps.contains(&trap) {
            true => Ok(()),
            false => execution.set_trap(trap).map(|()| _ = self.control.traps.insert(trap)),
        };
        wanted.into_iter().for_each(|trap| drop(set(trap)));
        let mut refused = Vec::new();
        sites
            .retain(|site| set(site.trap).map_err(|it| refused.push((site.clone(), it.to_string()))).is_ok());
        self.remove_traps_but(&Default::default());
        if let Some((_, reason)) = refused.first().filter(|_| sites.is_empty()) {
            self.control.traces.0.extend(replaced.map(|it| (name, it)));
            return Err(Error::Message(format!("No breakpoint can be set for the trace: {reason}")).into());
        }
        let armed = (0..sites.len()).collect();
        let (started_at, (label, records, open)) = (self.stop_count(), Default::default());
        self.control
            .traces
            .0
            .insert(name, Trace { sites, capacity, started_at, label, records, armed, open });
        Ok(refused)
    }

    pub fn label_trace(&mut self, name: &str, label: Option<String>) {
        if let Some(trace) = self.control.traces.0.get_mut(name) {
            trace.label = label;
        }
    }

    pub fn read_trace(&self, name: &str) -> Option<&Trace> {
        self.control.traces.0.get(name)
    }

    /// Its records can still be read.
    pub fn stop_trace(&mut self, name: &str) {
        if let Some(trace) = self.control.traces.0.get_mut(name) {
            trace.armed.clear();
            trace.open.clear();
        }
    }

    fn value_of(&self, expression: &str) -> Option<u64> {
        let value =
            Args::apart(expression, Syntax::Masm, |args| self.evaluate_aside(&Expression::parse(args)?));
        value.ok().map(|it| self.arch().truncate(it))
    }

    fn probe(&self, probe: &Probe, earlier: &[Reading]) -> Reading {
        let (value, size) = match probe {
            Probe::Value(expression) => (self.value_of(expression), 0),
            Probe::Bytes(expression, size) => (self.value_of(expression), u64::from(*size)),
            Probe::Again(index) => {
                earlier.get(*index).map_or((None, 0), |it| (it.value, it.bytes.len() as u64))
            }
        };
        Reading { value, bytes: value.map(|at| self.readable().bytes_up_to(at, size)).unwrap_or_default() }
    }
}

impl Machine<'_> {
    /// Fails with a stop if a trace has just become full.
    pub(super) fn record_traces(&mut self, thread_id: u32, met: &[Trap]) -> Moved {
        let mut traces = std::mem::take(&mut self.session.control.traces);
        let all = traces.0.iter_mut();
        let filled = Vec::from_iter(
            all.filter_map(|(&name, it)| it.meet(self.session, thread_id, met).then_some(name)),
        );
        self.session.control.traces = traces;
        for name in &filled {
            self.out.aside(LineKind::Text, format_args!("The buffer of {name} is full."));
        }
        if filled.is_empty() { Ok(()) } else { Err(Interruption::Stop(Reason::Event("Trace full"))) }
    }
}
