//! What is done at a stop: `sk_live_registers`, `sk_live_read_memory`, `sk_live_write_memory` and `sk_live_step`.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{
    Session,
    control::{Movement, Pace},
    inspect::{RegisterValue, Result},
};
use wdbg_model::registers::x86;

use super::{bytes, ensure_bytes, ensure_present, no_memory, present_epoch};
use crate::tools::{
    inspect::{
        query::{Query, address, refuse, within},
        shapes::Hex,
    },
    live::Stop,
};

const READ_LIMIT: usize = 0x1_0000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registers {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// 0x and hexadecimal digits, or an expression such as securekernel!SkLoadedModuleList.
    address: String,
    /// How many bytes: 65536 at most.
    size: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// That of the present stop.
    epoch: String,
    address: String,
    /// The new ones, each as two hexadecimal digits.
    bytes: String,
    /// As many, which must be there now.
    expected: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// That of the present stop.
    epoch: String,
    /// If given, the processor must be there.
    address: Option<String>,
    /// If given, its instruction must start with these, each as two hexadecimal digits.
    bytes: Option<String>,
    /// Where it may arrive. `as_expected` says whether it did.
    expected_rips: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Held {
    epoch: String,
    stop: Option<Stop>,
    registers: BTreeMap<String, Hex>,
    /// The next one.
    instruction: Option<Instruction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    as_expected: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Instruction {
    bytes: String,
    text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Bytes {
    epoch: String,
    address: Hex,
    /// The guest physical address of the first.
    gpa: Option<Hex>,
    /// Two hexadecimal digits for each byte.
    data: String,
}

impl Query for Registers {
    type Answer = Held;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Held> {
        let (epoch, registers) = (present_epoch(session)?, own_registers(session));
        let line = session.code_around(ip(session), 0, 1)?.pop().flatten().filter(|it| !it.bytes.is_empty());
        let shown = RegisterValue::all(&registers).filter(|it| it.is_general);
        let general = shown.filter_map(|it| Some((it.name, Hex(it.value? as u64))));
        Ok(Held {
            epoch,
            stop: Stop::of(session),
            registers: general.chain(registers.get(x86::CR3).map(|it| ("cr3".into(), Hex(it)))).collect(),
            instruction: line.map(|it| Instruction { bytes: hex::encode(it.bytes), text: it.text }),
            as_expected: None,
        })
    }
}

impl Query for Read {
    type Answer = Bytes;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Bytes> {
        present_epoch(session)?;
        let start = address(session, &self.address, 0)?;
        Bytes::read(session, start, within("size", self.size, READ_LIMIT)?)
    }
}

impl Query for Write {
    type Answer = Bytes;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Bytes> {
        ensure_present(session, &self.epoch)?;
        let (start, new) = (address(session, &self.address, 0)?, bytes("bytes", &self.bytes)?);
        if ensure_bytes(session, start, "expected", &self.expected)?.len() != new.len() {
            return refuse("`bytes` and `expected` must be as long as each other.");
        }
        session.write_bytes(start, &new)?;
        Bytes::read(session, start, new.len())
    }
}

impl Query for Step {
    type Answer = Held;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Held> {
        ensure_present(session, &self.epoch)?;
        let start = ip(session);
        if self.address.map(|it| address(session, &it, 0)).transpose()?.is_some_and(|it| it != start) {
            return refuse(format_args!(
                "The processor is at {start:#x}, and not at `address`, so nothing was done."
            ));
        }
        self.bytes.map(|it| ensure_bytes(session, start, "bytes", &it)).transpose()?;
        let goals = self
            .expected_rips
            .iter()
            .flatten()
            .map(|it| address(session, it, 0))
            .collect::<Result<Vec<_>>>()?;
        let stop_count = session.stop_count();
        session.advance(Movement::Into(Pace::Instruction), 0);
        // If the target is lost, the notes say how.
        if !session.can_run() || session.stop_count() == stop_count {
            return refuse("The step has failed.");
        }
        let as_expected = (!goals.is_empty()).then(|| goals.contains(&ip(session)));
        Ok(Held { as_expected, ..Registers {}.answer(session, notes)? })
    }
}

impl Bytes {
    fn read(session: &Session, start: u64, size: usize) -> Result<Self> {
        let (bytes, _) = session.bytes_and_hole(start, size as u64);
        if bytes.len() < size {
            return refuse(no_memory(start, bytes.len()));
        }
        let gpa = session.physical_address_of(start).map(Hex);
        Ok(Bytes { epoch: present_epoch(session)?, address: Hex(start), gpa, data: hex::encode(bytes) })
    }
}

/// Whichever frame is selected.
fn own_registers(session: &Session) -> wdbg_model::Registers {
    session.registers_of_threads().pop().unwrap_or(wdbg_model::Registers::new(session.processor()))
}

fn ip(session: &Session) -> u64 {
    own_registers(session).ip().unwrap_or(0)
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.stop.iter().try_for_each(|it| writeln!(f, "{it}"))?;
        if self.as_expected == Some(false) {
            writeln!(f, "That is none of `expected_rips`.")?;
        }
        self.instruction.iter().try_for_each(|it| writeln!(f, "{}  {}", it.bytes, it.text))?;
        self.registers.iter().try_for_each(|(name, value)| write!(f, "{name}={:#x} ", value.0))?;
        write!(f, "\nepoch: {}", self.epoch)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}\nepoch: {}", self.address, self.data, self.epoch)
    }
}
