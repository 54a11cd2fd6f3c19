//! The three ways to open a live Secure Kernel. Their host answers them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_model::SecureConnection;

use crate::tools::{
    Access::Destructive, Category, Failure, Tool, live::TargetState, schema, sessions::Opened,
};

pub const CONTROL: &str = "open_sk_live_control";
pub const DEBUGGER: &str = "open_sk_debugger";
pub const KD: &str = "open_sk_kd";

pub static TOOLS: &[Tool] = &[
    Tool {
        name: CONTROL,
        title: "Control a Secure Kernel",
        description: "Opens the Secure Kernel (VTL1) of the operator's test machine, through the providers that a \
                      `profile` names, and leaves it running. Go on with sk_live_arm and sk_live_wait, or \
                      sk_live_break. end_session takes every breakpoint out, or says which it could not.",
        access: Destructive,
        input: schema::<Open>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: DEBUGGER,
        title: "Debug a Secure Kernel",
        description: "The same as open_sk_live_control, but leaves the machine stopped, for the ordinary tools: \
                      modules, backtrace, set_breakpoint, go, execute and the rest.",
        access: Destructive,
        input: schema::<Open>,
        output: Some(schema::<Opened>),
        run: None,
    },
    Tool {
        name: KD,
        title: "Offer a Secure Kernel to WinDbg",
        description: "Offers the Secure Kernel of a `profile` to a kernel debugger on this machine, and gives the \
                      `connection` for its -k. The machine is paused until one connects. The session takes no \
                      calls but session_status and end_session.",
        access: Destructive,
        input: schema::<Open>,
        output: Some(schema::<Offered>),
        run: None,
    },
];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// The name of one of the operator's profiles. It alone says which providers run, and whether writes are allowed.
    pub profile: String,
    /// Which virtual processor: 0 by default.
    vp: Option<u32>,
    /// If given, it must be the profile's, as must the two transports.
    vm_id: Option<String>,
    control_transport: Option<String>,
    live_transport: Option<String>,
    /// If given, it must be what the providers report, as must `expected_cr3`. Both are 0x and hexadecimal digits.
    partition_id: Option<String>,
    expected_cr3: Option<String>,
    /// Passed on to the providers, as `dispatcher_vnd` is.
    vmwp_pid: Option<u32>,
    dispatcher_vnd: Option<String>,
    /// Must be empty: a session has one processor.
    additional_vps: Option<Vec<u32>>,
    /// Cannot be false: memory is always read through the CR3 of the stop.
    allow_transition_cr3: Option<bool>,
    arm_mode: Option<Mode>,
    /// Of open_sk_kd: let the machine go if no debugger has come after so long. The default is no limit.
    pub connect_timeout_ms: Option<u32>,
    /// The same, after a debugger has left.
    pub idle_timeout_ms: Option<u32>,
}

/// Only `natural` is served: the processor is never moved to a breakpoint.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    Natural,
    Redirect,
}

pub(super) const NO_REDIRECT: &str = "The mode `redirect` would run code out of turn, and is not offered. To get a stop at once, call sk_live_break.";

#[derive(Serialize, JsonSchema)]
pub struct Offered {
    pub session_id: String,
    pub kind: String,
    pub target: String,
    /// It is stopped until a debugger connects.
    pub target_state: TargetState,
    /// What WinDbg takes after -k.
    pub connection: String,
}

impl Open {
    /// `profile` is the path that its name stands for.
    pub fn connection(self, profile: String) -> Result<SecureConnection, Failure> {
        let refusals = [
            (self.arm_mode == Some(Mode::Redirect), NO_REDIRECT),
            (
                self.additional_vps.is_some_and(|it| !it.is_empty()),
                "A session has one processor. Choose it with `vp`.",
            ),
            (
                self.allow_transition_cr3 == Some(false),
                "A stop under another CR3 cannot be refused. Each gives its own.",
            ),
        ];
        if let Some((_, why)) = refusals.iter().find(|it| it.0) {
            return Err(Category::InvalidArgument.because(*why));
        }
        let number = |name, text: Option<String>| {
            let parse =
                |text: String| u64::from_str_radix(text.trim().to_lowercase().strip_prefix("0x")?, 16).ok();
            let wrong =
                || Category::InvalidArgument.because(format!("`{name}` must be 0x and hexadecimal digits."));
            text.map(|it| parse(it).ok_or_else(wrong)).transpose()
        };
        Ok(SecureConnection {
            profile,
            vp: self.vp,
            vm_id: self.vm_id,
            control_transport: self.control_transport,
            live_transport: self.live_transport,
            partition_id: number("partition_id", self.partition_id)?,
            expected_cr3: number("expected_cr3", self.expected_cr3)?,
            vmwp_pid: self.vmwp_pid,
            dispatcher_vnd: number("dispatcher_vnd", self.dispatcher_vnd)?,
        })
    }
}
