//! The tools for a Secure Kernel that runs, and for the calls that lead into it.
//!
//! Each stop has an epoch of its own. A tool that changes anything at a stop must name it, and so a request that is
//! late or repeated is refused.

mod held;
pub mod openers;
mod runs;
mod traces;

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use wdbg_debugger::{Session, inspect::Result};
use wdbg_model::Connection;

use crate::tools::{
    Access::*,
    Tool,
    inspect::query::{refuse, row},
    live::{NoArguments, RunReport, Wait},
    schema,
};

pub const ARM: &str = "sk_live_arm";
pub const STEP: &str = "sk_live_step";
pub const WAIT: &str = "sk_live_wait";
pub const BREAK: &str = "sk_live_break";

pub static TOOLS: &[Tool] = &[
    Tool {
        name: WAIT,
        title: "Wait for VTL1",
        description: "Waits for the Secure Kernel to stop, and gives the stop with its `epoch`. If the time runs out \
                      first, it goes on running.",
        access: ReadOnly,
        input: schema::<Wait>,
        output: Some(schema::<RunReport>),
        run: None,
    },
    Tool {
        name: BREAK,
        title: "Break into VTL1",
        description: "Stops the Secure Kernel wherever it is, and gives the stop with its `epoch`.",
        access: Additive,
        input: schema::<NoArguments>,
        output: Some(schema::<RunReport>),
        run: None,
    },
    row::<held::Registers>(
        "sk_live_registers",
        "VTL1's Registers",
        "Gives the Secure Kernel's present stop: its epoch, its registers and the next instruction.",
        ReadOnly,
    ),
    row::<held::Read>(
        "sk_live_read_memory",
        "Read VTL1's Memory",
        "Reads the stopped Secure Kernel's virtual memory. A range with a hole in it is refused.",
        ReadOnly,
    ),
    row::<held::Write>(
        "sk_live_write_memory",
        "Write VTL1's Memory",
        "Replaces up to 64 bytes of the stopped Secure Kernel, if they are the `expected` ones and the operator's \
         profile allows writes. The change lasts until you write the old bytes back.",
        Destructive,
    ),
    row::<held::Step>(
        STEP,
        "Step in VTL1",
        "Runs one instruction of the Secure Kernel, and gives the new stop with its new epoch.",
        Destructive,
    ),
    row::<traces::StartCalls>(
        "sk_call_trace",
        "Trace Calls to VTL1",
        "In a live NT kernel, records each call of nt!VslpEnterIumSecureMode by a hardware breakpoint. The target \
         stops when the trace is full. Call continue_async, and then wait_for_stop and sk_call_trace_read.",
        Destructive,
    ),
    row::<traces::StartTransitions>(
        "hv_transition_trace",
        "Trace Switches of Trust Level",
        "In a live hypervisor, opened with attach_kernel, records each VTL call and return. The target stops when \
         the trace is full. Call continue_async, and then wait_for_stop and hv_transition_trace_read.",
        Destructive,
    ),
];

/// When one of these succeeds, its host sets the target running.
pub static RESUMPTIONS: &[Tool] = &[
    row::<runs::Continue>(
        "sk_live_continue",
        "Continue VTL1",
        "Clears the breakpoints and lets the Secure Kernel run. sk_live_arm can then set others. A trace stays armed.",
        Destructive,
    ),
    row::<runs::ToHardware>(
        "sk_live_continue_to_breakpoints",
        "Continue VTL1 to Breakpoints",
        "Replaces the breakpoints with up to four in debug registers, and lets the Secure Kernel run. Then call \
         sk_live_wait.",
        Destructive,
    ),
    row::<runs::ToSoftware>(
        "sk_live_continue_to_software_breakpoints",
        "Continue VTL1 to Software Breakpoints",
        "Replaces the breakpoints with up to 64 that are written into the code, if the operator's profile allows \
         writes, and lets the Secure Kernel run. Then call sk_live_wait.",
        Destructive,
    ),
    row::<traces::StartServices>(
        "sk_service_trace",
        "Trace Secure Services",
        "Lets the Secure Kernel run, and records each call of securekernel!IumInvokeSecureService: its number, its \
         status, and its request before and after. It stops when the trace is full. Then call sk_live_wait and \
         sk_service_trace_read.",
        Destructive,
    ),
];

/// They work while the target runs, which is halted for a moment.
pub static ERRANDS: &[Tool] = &[
    row::<runs::Arm>(
        ARM,
        "Arm VTL1",
        "Replaces the running Secure Kernel's breakpoints with up to four in debug registers. Each is refused unless \
         the code there has the given `bytes`. Then call sk_live_wait.",
        Destructive,
    ),
    row::<traces::ReadServices>(
        "sk_service_trace_read",
        "Read the Service Trace",
        "Lists what sk_service_trace has recorded, and with `stop` disarms it. It works while the target runs.",
        Additive,
    ),
    row::<traces::ReadCalls>(
        "sk_call_trace_read",
        "Read the Call Trace",
        "Lists what sk_call_trace has recorded, and with `stop` disarms it. It works while the target runs.",
        Additive,
    ),
    row::<traces::ReadTransitions>(
        "hv_transition_trace_read",
        "Read the Transition Trace",
        "Lists what hv_transition_trace has recorded, and with `stop` disarms it. It works while the target runs.",
        Additive,
    ),
];

/// That of the present stop of a live Secure Kernel. Any other target has none.
pub fn epoch(session: &Session) -> Option<String> {
    let is_secure = matches!(session.connection(), Some(Connection::SecureKernel(_)));
    (is_secure && session.can_run()).then(|| token("stop", session.stop_count()))
}

/// Each session has a process to itself, so no two share a token.
fn token(kind: &str, number: u32) -> String {
    static NONCE: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
    format!("{kind}-{:016x}-{number}", *NONCE)
}

pub fn present_epoch(session: &Session) -> Result<String> {
    epoch(session).map_or_else(
        || refuse("This session has no live Secure Kernel. Open one with open_sk_live_control."),
        Ok,
    )
}

fn ensure_present(session: &Session, given: &str) -> Result<()> {
    if present_epoch(session)? == given {
        return Ok(());
    }
    refuse("The epoch is stale, so nothing was done. sk_live_registers gives the present stop.")
}

/// Refuses unless the memory there is what the caller takes it to be.
fn ensure_bytes(session: &Session, address: u64, name: &str, digits: &str) -> Result<Vec<u8>> {
    let expected = bytes(name, digits)?;
    match session.bytes_and_hole(address, expected.len() as u64).0 {
        found if found == expected => Ok(found),
        found if found.len() < expected.len() => refuse(no_memory(address, found.len())),
        found => refuse(format_args!(
            "The bytes at {address:#x} are {}, and not those of `{name}`, so nothing was done.",
            hex::encode(found)
        )),
    }
}

fn bytes(name: &str, digits: &str) -> Result<Vec<u8>> {
    match hex::decode(String::from_iter(digits.split_whitespace())) {
        Ok(bytes) if (1..=64).contains(&bytes.len()) => Ok(bytes),
        _ => refuse(format_args!("`{name}` must be 1 to 64 bytes, each as two hexadecimal digits.")),
    }
}

fn no_memory(start: u64, readable: usize) -> String {
    format!("VTL1 has no memory that can be read at {:#x}.", start.wrapping_add(readable as u64))
}
