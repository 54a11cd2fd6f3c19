//! The traces of one secure call's three parts: in NT, in the hypervisor and in the Secure Kernel.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    control::{Probe, Reading, Sequel, TraceRecord, TraceSite},
    inspect::Result,
};
use wdbg_model::{Access, Arch, Trap};

use super::{ensure_present, runs::EXECUTION, token};
use crate::tools::inspect::{
    query::{Query, address, refuse, within},
    shapes::{Hex, Place},
};

const SERVICES: &str = "sk_service_trace";
const CALLS: &str = "sk_call_trace";
const TRANSITIONS: &str = "hv_transition_trace";
const DEFAULT_RECORDS: usize = 64;
const RECORD_LIMIT: usize = 1024;
const LABEL_LIMIT: usize = 128;
const BUFFER_LIMIT: usize = 4096;
const CAPTURE_LIMIT: usize = 8 << 20;
const ARGUMENT_BLOCK_SIZE: u32 = 0x68;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartServices {
    /// That of the present stop.
    epoch: String,
    /// Any name for what the machine is made to do. It is given back with the records.
    label: Option<String>,
    /// 64 by default, and 1024 at most.
    max_calls: Option<usize>,
    /// Only the calls of the service with this number.
    service: Option<u16>,
    /// How much of each request to keep: 64 by default, and 4096 at most.
    per_buffer_bytes: Option<usize>,
    /// The same for all together: 524288 by default, and 8388608 at most.
    total_capture_bytes: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartCalls {
    /// Any name for what the machine is made to do. It is given back with the records.
    label: Option<String>,
    /// 64 by default, and 1024 at most.
    max_calls: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartTransitions {
    /// Any name for what the machine is made to do. It is given back with the records.
    label: Option<String>,
    /// 64 by default, and 1024 at most.
    max_transitions: Option<usize>,
    /// The default is the symbol HvCallVtlCall. Microsoft's hypervisor has no public symbols, and so needs this.
    call_site: Option<Site>,
    /// The default is the symbol HvCallVtlReturn.
    return_site: Option<Site>,
}

/// Each is a MASM expression. All but `address` are evaluated whenever it is passed.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Site {
    address: String,
    vp: Option<String>,
    source_vtl: Option<String>,
    target_vtl: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadServices {
    /// As sk_service_trace gave it. That of a trace which has been replaced is refused.
    trace_id: String,
    stop: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadCalls {
    stop: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ReadTransitions(ReadCalls);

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

#[derive(Serialize, JsonSchema)]
pub struct Service {
    service: Option<u64>,
    caller: Option<Place>,
    request: Option<Hex>,
    /// As many of its bytes as could be read, each as two hexadecimal digits.
    before: String,
    /// Null, as `status` is, until the call returns.
    after: Option<String>,
    status: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Call {
    transition_kind: Option<u64>,
    service: Option<u64>,
    call_context: Option<u64>,
    argument_block_pointer: Option<Hex>,
    /// As many of its 0x68 bytes as could be read, each as two hexadecimal digits.
    argument_block: String,
    caller: Option<Place>,
    process_id: Option<u64>,
    thread: Option<Hex>,
    processor: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct Transition {
    /// `call` or `return`.
    kind: &'static str,
    processor: u32,
    /// This and the next two are null unless the site has an expression for them.
    vp: Option<Hex>,
    source_vtl: Option<u64>,
    target_vtl: Option<u64>,
    /// rcx, rdx, r8 and r9.
    arguments: Vec<Option<Hex>>,
}

impl Query for StartServices {
    type Answer = Started;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Started> {
        ensure_present(session, &self.epoch)?;
        let (size, total) =
            (self.per_buffer_bytes.unwrap_or(64), self.total_capture_bytes.unwrap_or(512 << 10));
        if size > BUFFER_LIMIT || total > CAPTURE_LIMIT || total < 2 * size {
            return refuse(format_args!(
                "`per_buffer_bytes` may be up to {BUFFER_LIMIT}, and `total_capture_bytes` from twice that up to {CAPTURE_LIMIT}."
            ));
        }
        let asked = capacity("max_calls", self.max_calls)?;
        let capacity = total.checked_div(2 * size).map_or(asked, |it| it.min(asked));
        notes.extend(
            (capacity < asked).then(|| format!("`total_capture_bytes` has room for only {capacity} calls.")),
        );
        let probes =
            [Probe::Bytes("@rcx".into(), size as u32)].into_iter().chain(values(["wo(@rcx+2)", "poi(@rsp)"]));
        let site = TraceSite {
            condition: self.service.map(|it| format!("wo(@rcx+2) == {it:#x}")),
            sequel: Some(Sequel {
                place: "poi(@rsp)".into(),
                probes: vec![Probe::Again(0), Probe::Value("@eax".into())],
            }),
            ..site(session, "service", "securekernel!IumInvokeSecureService", EXECUTION, probes)?
        };
        start(session, SERVICES, vec![site], capacity, self.label)
    }
}

impl Query for ReadServices {
    type Answer = Records<Service>;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Self::Answer> {
        if session.read_trace(SERVICES).is_some_and(|it| token("trace", it.started_at) != self.trace_id) {
            return refuse("That is not the id of the session's present trace, so nothing was done.");
        }
        read(session, SERVICES, self.stop, |session, TraceRecord { readings, sequel, .. }| Service {
            request: readings[0].value.map(Hex),
            before: hex::encode(&readings[0].bytes),
            service: readings[1].value,
            caller: place(session, &readings[2]),
            after: sequel.as_ref().map(|it| hex::encode(&it[0].bytes)),
            status: sequel.as_ref().and_then(|it| it[1].value).map(|it| format!("{:#010x}", it as u32)),
        })
    }
}

impl Query for StartCalls {
    type Answer = Started;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Started> {
        let block = Probe::Bytes("@r9".into(), ARGUMENT_BLOCK_SIZE);
        let probes = [block].into_iter().chain(values(["@cl", "@dx", "@r8d", "poi(@rsp)", "@$tpid"]));
        // To write an `int 3` into protected code, the kernel calls this very function, and would hang.
        let site = site(session, "call", "nt!VslpEnterIumSecureMode", EXECUTION, probes)?;
        start(session, CALLS, vec![site], capacity("max_calls", self.max_calls)?, self.label)
    }
}

impl Query for ReadCalls {
    type Answer = Records<Call>;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Self::Answer> {
        read(session, CALLS, self.stop, |session, TraceRecord { readings, thread_id, kernel_thread, .. }| {
            Call {
                argument_block_pointer: readings[0].value.map(Hex),
                argument_block: hex::encode(&readings[0].bytes),
                transition_kind: readings[1].value,
                service: readings[2].value,
                call_context: readings[3].value.map(|it| u64::from(it as u32)),
                caller: place(session, &readings[4]),
                process_id: readings[5].value,
                thread: kernel_thread.map(Hex),
                processor: *thread_id,
            }
        })
    }
}

impl Query for StartTransitions {
    type Answer = Started;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Started> {
        let mut sites = Vec::new();
        let given =
            [("call", self.call_site, "HvCallVtlCall"), ("return", self.return_site, "HvCallVtlReturn")];
        for (kind, own, symbol) in given {
            let Site { address, vp, source_vtl, target_vtl } =
                own.unwrap_or_else(|| Site { address: symbol.into(), ..Site::default() });
            // An empty expression has no value.
            let own = [vp, source_vtl, target_vtl].map(|it| Probe::Value(it.unwrap_or_default()));
            sites.push(site(
                session,
                kind,
                &address,
                None,
                own.into_iter().chain(values(["@rcx", "@rdx", "@r8", "@r9"])),
            )?);
        }
        start(session, TRANSITIONS, sites, capacity("max_transitions", self.max_transitions)?, self.label)
    }
}

impl Query for ReadTransitions {
    type Answer = Records<Transition>;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Self::Answer> {
        read(session, TRANSITIONS, self.0.stop, |_, TraceRecord { site, readings, thread_id, .. }| {
            Transition {
                kind: if *site == 0 { "call" } else { "return" },
                processor: *thread_id,
                vp: readings[0].value.map(Hex),
                source_vtl: readings[1].value,
                target_vtl: readings[2].value,
                arguments: readings[3..].iter().map(|it| it.value.map(Hex)).collect(),
            }
        })
    }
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

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let status = self.status.as_deref().unwrap_or("none yet");
        write!(f, "service {} from {}, status {status}", shown(self.service), name_of(&self.caller))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (kind, service, caller) =
            (shown(self.transition_kind), shown(self.service), name_of(&self.caller));
        write!(f, "kind {kind}, service {service} from {caller}, on processor {}", self.processor)
    }
}

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on processor {}", self.kind, self.processor)?;
        self.target_vtl.iter().try_for_each(|it| write!(f, ", to VTL{it}"))
    }
}
