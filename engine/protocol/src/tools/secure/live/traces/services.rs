//! The calls that the Secure Kernel serves: `sk_service_trace`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    control::{Probe, Sequel, TraceRecord, TraceSite},
    inspect::Result,
};

use super::{Records, Started, capacity, name_of, place, read, shown, site, start, values};
use crate::tools::{
    inspect::{
        query::{Query, refuse},
        shapes::{Hex, Place},
    },
    secure::live::{ensure_present, runs::EXECUTION, token},
};

pub const SERVICES: &str = "sk_service_trace";
const BUFFER_LIMIT: usize = 4096;
const CAPTURE_LIMIT: usize = 8 << 20;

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
pub struct ReadServices {
    /// As sk_service_trace gave it. That of a trace which has been replaced is refused.
    trace_id: String,
    stop: Option<bool>,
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

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let status = self.status.as_deref().unwrap_or("none yet");
        write!(f, "service {} from {}, status {status}", shown(self.service), name_of(&self.caller))
    }
}
