//! The breakpoints that a run is to have: `sk_live_arm` and the three of `sk_live_continue`.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    control::{BreakpointPlace, BreakpointRequest},
    inspect::Result,
};
use wdbg_model::{Access, AccessKind};

use super::{
    ensure_bytes, ensure_present,
    openers::{Mode, NO_REDIRECT},
    present_epoch, traces,
};
use crate::tools::{
    inspect::{
        query::{Query, address, refuse},
        shapes::Place,
    },
    live::TargetState,
};

pub const EXECUTION: Option<Access> = Some(Access { kind: AccessKind::Execute, size: 1 });
const HARDWARE_LIMIT: u32 = 4;
const SOFTWARE_LIMIT: u32 = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Guarded {
    address: String,
    bytes: String,
    slot: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    /// 0x and hexadecimal digits, or an expression such as securekernel!IumInvokeSecureService.
    address: String,
    /// What the code there must start with, each byte as two hexadecimal digits.
    bytes: String,
    mode: Option<Mode>,
    /// From 0 to 3: the id by which a stop names this breakpoint.
    slot: Option<u32>,
    additional_breakpoints: Option<Vec<Guarded>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Continue {
    /// That of the present stop.
    epoch: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToHardware {
    /// That of the present stop.
    epoch: String,
    address: String,
    /// What the code there must start with, each byte as two hexadecimal digits.
    bytes: String,
    /// The id by which a stop names this breakpoint.
    slot: Option<u32>,
    additional_breakpoints: Option<Vec<Guarded>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ToSoftware(ToHardware);

#[derive(Serialize, JsonSchema)]
pub struct Armed {
    target_state: TargetState,
    breakpoints: Vec<Breakpoint>,
}

#[derive(Serialize, JsonSchema)]
struct Breakpoint {
    slot: u32,
    #[serde(flatten)]
    place: Place,
}

impl Query for Arm {
    type Answer = Armed;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Armed> {
        let Arm { address, bytes, mode, slot, additional_breakpoints } = self;
        present_epoch(session)?;
        if mode == Some(Mode::Redirect) {
            return refuse(NO_REDIRECT);
        }
        let all = [Guarded { address, bytes, slot }]
            .into_iter()
            .chain(additional_breakpoints.into_iter().flatten());
        replace(session, all.collect(), EXECUTION)
    }
}

impl Query for Continue {
    type Answer = Armed;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Armed> {
        ensure_present(session, &self.epoch)?;
        replace(session, Vec::new(), None)
    }
}

impl Query for ToHardware {
    type Answer = Armed;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Armed> {
        ensure_present(session, &self.epoch)?;
        replace(session, self.all(), EXECUTION)
    }
}

impl Query for ToSoftware {
    type Answer = Armed;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Armed> {
        ensure_present(session, &self.0.epoch)?;
        // A write of nothing asks the back end, which alone knows the policy.
        session.write_bytes(0, &[])?;
        replace(session, self.0.all(), None)
    }
}

impl ToHardware {
    fn all(self) -> Vec<Guarded> {
        let ToHardware { address, bytes, slot, additional_breakpoints, .. } = self;
        [Guarded { address, bytes, slot }]
            .into_iter()
            .chain(additional_breakpoints.into_iter().flatten())
            .collect()
    }
}

/// All are checked before any is changed.
fn replace(session: &mut Session, mut wanted: Vec<Guarded>, access: Option<Access>) -> Result<Armed> {
    let limit = if access.is_some() { HARDWARE_LIMIT } else { SOFTWARE_LIMIT };
    wanted.sort_by_key(|it| it.slot.is_none());
    let mut places = BTreeMap::new();
    for guarded in wanted {
        let mut free = (0..limit).filter(|it| !places.contains_key(it));
        let Some(slot) = free.find(|&it| guarded.slot.is_none_or(|own| own == it)) else {
            return refuse(format_args!(
                "There is room for {limit} breakpoints, each in a slot of its own from 0."
            ));
        };
        let place = address(session, &guarded.address, 0)?;
        ensure_bytes(session, place, "bytes", &guarded.bytes)?;
        places.insert(slot, place);
    }
    let taken = traces::debug_registers(session);
    if access.is_some() && places.len() + taken > HARDWARE_LIMIT as usize {
        return refuse(format_args!(
            "A trace has {taken} of the {HARDWARE_LIMIT} debug registers, so nothing was done. Ask for fewer breakpoints, or disarm it with `stop` of its _read tool."
        ));
    }
    session.breakpoint_rows().iter().for_each(|it| _ = session.remove_breakpoint(it.id));
    let mut breakpoints = Vec::new();
    for (slot, address) in places {
        let place = BreakpointPlace::Expression(format!("{address:#x}"));
        session.add_breakpoint(&BreakpointRequest { id: Some(slot), place, access, ..Default::default() })?;
        breakpoints.push(Breakpoint { slot, place: session.place(address).into() });
    }
    Ok(Armed { target_state: TargetState::Running, breakpoints })
}

impl fmt::Display for Armed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Breakpoint { slot, place } in &self.breakpoints {
            writeln!(f, "Breakpoint {slot} at {} {}", place.address, place.name)?;
        }
        f.write_str("The target is running. Call sk_live_wait or sk_live_break.")
    }
}
