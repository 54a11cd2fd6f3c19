//! The hypervisor's switches between trust levels: `hv_transition_trace`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    control::{Probe, TraceRecord},
    inspect::Result,
};

use super::{ReadCalls, Records, Started, capacity, read, site, start, values};
use crate::tools::inspect::{query::Query, shapes::Hex};

pub const TRANSITIONS: &str = "hv_transition_trace";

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
#[serde(transparent)]
pub struct ReadTransitions(ReadCalls);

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

impl fmt::Display for Transition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on processor {}", self.kind, self.processor)?;
        self.target_vtl.iter().try_for_each(|it| write!(f, ", to VTL{it}"))
    }
}
