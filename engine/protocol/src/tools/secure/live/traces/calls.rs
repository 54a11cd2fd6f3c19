//! The calls that NT makes into VTL1: `sk_call_trace`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    control::{Probe, TraceRecord},
    inspect::Result,
};

use super::{Records, Started, capacity, name_of, place, read, shown, site, start, values};
use crate::tools::{
    inspect::{
        query::Query,
        shapes::{Hex, Place},
    },
    secure::live::runs::EXECUTION,
};

pub const CALLS: &str = "sk_call_trace";
const ARGUMENT_BLOCK_SIZE: u32 = 0x68;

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
pub struct ReadCalls {
    pub(super) stop: Option<bool>,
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

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (kind, service, caller) =
            (shown(self.transition_kind), shown(self.service), name_of(&self.caller));
        write!(f, "kind {kind}, service {service} from {caller}, on processor {}", self.processor)
    }
}
