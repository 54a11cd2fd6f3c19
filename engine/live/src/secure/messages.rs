//! The control protocol's messages, each of which is one line of JSON.

use std::io;

use serde::{Deserialize, Serialize};
use wdbg_model::{Register, SecureConnection, registers::x86};

use super::{profile::is_same_guid, provider::quoted, refuse};

pub const READY_LINE: &str = "windbg-mcp-sk-control/2";
pub const VERSION: u32 = 2;
pub const OPERATIONS: [&str; 6] =
    ["begin_arm", "finish_arm", "await_stop", "read_registers", "write_registers", "release"];
pub const DEBUG_VECTOR: u8 = 1;
pub const BREAKPOINT_VECTOR: u8 = 3;
/// In DR6.
pub const HAS_STEPPED: u64 = 1 << 14;

pub const REGISTERS: [(&str, Register); 31] = [
    ("rax", x86::AX),
    ("rcx", x86::CX),
    ("rdx", x86::DX),
    ("rbx", x86::BX),
    ("rsp", x86::SP),
    ("rbp", x86::BP),
    ("rsi", x86::SI),
    ("rdi", x86::DI),
    ("r8", x86::general(8)),
    ("r9", x86::general(9)),
    ("r10", x86::general(10)),
    ("r11", x86::general(11)),
    ("r12", x86::general(12)),
    ("r13", x86::general(13)),
    ("r14", x86::general(14)),
    ("r15", x86::general(15)),
    ("rip", x86::IP),
    ("rflags", x86::FLAGS),
    ("cr3", x86::CR3),
    ("cs", x86::CS),
    ("ds", x86::DS),
    ("es", x86::ES),
    ("fs", x86::FS),
    ("gs", x86::GS),
    ("ss", x86::SS),
    ("dr0", x86::DEBUG[0]),
    ("dr1", x86::DEBUG[1]),
    ("dr2", x86::DEBUG[2]),
    ("dr3", x86::DEBUG[3]),
    ("dr6", x86::DEBUG[4]),
    ("dr7", x86::DEBUG[5]),
];

/// `0x` and 16 digits, since JSON's readers round large numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Word(pub u64);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub vm_id: String,
    pub partition_id: Word,
    pub vp: u32,
    pub vtl: u8,
    pub expected_cr3: Word,
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub protocol: u32,
    pub target: Identity,
    pub epoch: String,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    #[serde(flatten)]
    pub head: Hello,
    pub id: u64,
    pub operation: Operation,
}

#[derive(Serialize, Deserialize)]
pub struct Response {
    #[serde(flatten)]
    pub head: Hello,
    pub id: u64,
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Operation {
    Capabilities,
    BeginArm,
    FinishArm,
    AwaitStop { timeout_ms: u32 },
    ReadRegisters { registers: Vec<String> },
    WriteRegisters { writes: Vec<RegisterWrite> },
    Release,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Ok { value: Reply },
    Error { error: Refusal },
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reply {
    Capabilities { value: Capabilities },
    ArmBegun,
    ArmFinished,
    StillRunning,
    StopPublished { event: HeldEvent },
    Registers { values: Vec<RegisterValue> },
    RegistersWritten { values: Vec<RegisterValue> },
    Released,
}

#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub code: String,
    pub detail: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Capabilities {
    pub capabilities: Vec<String>,
    pub readable_registers: Vec<String>,
    pub writable_registers: Vec<String>,
    pub max_registers_per_request: usize,
    pub requires_stop_epoch: bool,
    pub writes_while_running: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct HeldEvent {
    pub vector: u8,
    pub vp: u32,
    pub vtl: u8,
}

#[derive(Serialize, Deserialize)]
pub struct RegisterValue {
    pub name: String,
    /// The hypervisor's. Unless it is zero, there is no value.
    pub status: u16,
    pub low: Word,
    #[serde(default)]
    pub high: Word,
}

#[derive(Serialize, Deserialize)]
pub struct RegisterWrite {
    pub name: String,
    pub expected: Word,
    pub value: Word,
}

impl Identity {
    pub fn confirm(&self, vm_id: &str, asked: &SecureConnection) -> io::Result<()> {
        let Identity { partition_id: Word(partition), expected_cr3: Word(cr3), vp, vtl, .. } = *self;
        let differences = [
            (!is_same_guid(&self.vm_id, vm_id), format!("the machine {}", quoted(&self.vm_id))),
            (vtl != 1, format!("VTL{vtl}")),
            (vp != asked.vp.unwrap_or(0), format!("processor {vp}")),
            (asked.partition_id.is_some_and(|it| it != partition), format!("partition {partition:#x}")),
            (asked.expected_cr3.is_some_and(|it| it != cr3), format!("the CR3 {cr3:#x}")),
        ];
        match differences.iter().find(|it| it.0) {
            Some((_, what)) => {
                refuse(format!("The control provider serves {what}, which was not asked for."))
            }
            None => Ok(()),
        }
    }
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        format!("{:#018x}", word.0)
    }
}

impl TryFrom<String> for Word {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let value = text.strip_prefix("0x").and_then(|it| u64::from_str_radix(it, 16).ok());
        value.map(Word).ok_or("a word is 0x and 16 hexadecimal digits")
    }
}

pub fn register_named(name: &str) -> Option<Register> {
    REGISTERS.iter().find(|it| it.0 == name).map(|it| it.1)
}

pub fn line_of(message: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string(message).expect("plain data") + "\n").into()
}
