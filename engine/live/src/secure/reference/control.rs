//! The provider's end of the control protocol.

use std::io;
use std::time::Duration;

use wdbg_model::{Register, Registers, registers::x86};

use super::machine::Machine;
use crate::secure::control::Phase;
use crate::secure::messages::*;

const READ_ONLY: [Register; 7] = [x86::CR3, x86::CS, x86::DS, x86::ES, x86::FS, x86::GS, x86::SS];

pub struct Controller {
    pub machine: Machine,
    identity: Identity,
    phase: Phase,
    transitions: u64,
}

impl Controller {
    pub fn new(machine: Machine, vm_id: String, vp: u32) -> Self {
        let identity =
            Identity { vm_id, partition_id: Word(1), vp, vtl: 1, expected_cr3: Word(machine.root) };
        Controller { machine, identity, phase: Phase::Running, transitions: 0 }
    }

    pub fn head(&self) -> Hello {
        Hello {
            protocol: VERSION,
            target: self.identity.clone(),
            epoch: format!("epoch-{:016x}", self.transitions),
        }
    }

    pub fn answer(&mut self, Request { head, id, operation }: Request) -> Response {
        let result = match head {
            _ if head.target != self.identity => Err(refusal("wrong_target", "This serves another target.")),
            _ if head.epoch != self.head().epoch => Err(refusal("stale_epoch", "That epoch is over.")),
            _ => self.perform(operation),
        };
        let outcome = result.map_or_else(|error| Outcome::Error { error }, |value| Outcome::Ok { value });
        Response { head: self.head(), id, outcome }
    }

    fn perform(&mut self, operation: Operation) -> Result<Reply, Refusal> {
        let (phase, reply) = match (operation, self.phase) {
            (Operation::Capabilities, _) => return Ok(Reply::Capabilities { value: capabilities() }),
            (Operation::BeginArm, Phase::Running) => match self.machine.pause()? {
                Some(vector) => self.hold(vector),
                None => (Phase::Arming, Reply::ArmBegun),
            },
            (Operation::AwaitStop { timeout_ms }, Phase::Running) => {
                match self.machine.wait(Duration::from_millis(timeout_ms.into()))? {
                    Some(vector) => self.hold(vector),
                    None => return Ok(Reply::StillRunning),
                }
            }
            (_, Phase::Running) => return Err(refusal("running", "The machine is running.")),
            (Operation::FinishArm, Phase::Arming) => {
                self.machine.go().map(|()| (Phase::Running, Reply::ArmFinished))?
            }
            (Operation::Release, Phase::Stopped(_)) => {
                self.machine.go().map(|()| (Phase::Running, Reply::Released))?
            }
            (Operation::ReadRegisters { registers }, _) => {
                return Ok(Reply::Registers { values: values(&self.machine.registers()?, registers)? });
            }
            (Operation::WriteRegisters { writes }, _) => return self.write_registers(writes),
            _ => return Err(refusal("not_stopped", "That does not fit the machine's state.")),
        };
        (self.phase, self.transitions) = (phase, self.transitions + 1);
        Ok(reply)
    }

    fn hold(&self, vector: u8) -> (Phase, Reply) {
        (
            Phase::Stopped(vector),
            Reply::StopPublished { event: HeldEvent { vector, vp: self.identity.vp, vtl: 1 } },
        )
    }

    /// Every one is compared before any is written.
    fn write_registers(&mut self, writes: Vec<RegisterWrite>) -> Result<Reply, Refusal> {
        let old = self.machine.registers()?;
        let mut new = old.clone();
        for RegisterWrite { name, expected, value } in &writes {
            let register = register_named(name).filter(|it| !READ_ONLY.contains(it));
            let register = register.ok_or_else(|| refusal("unsupported_register", name))?;
            if old.get(register) != Some(expected.0) {
                return Err(refusal("guard_mismatch", name));
            }
            new.set(register, Some(value.0));
        }
        self.machine.set_registers(&old, &new)?;
        let values = values(&self.machine.registers()?, writes.into_iter().map(|it| it.name).collect())?;
        Ok(Reply::RegistersWritten { values })
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        refusal("provider", &error.to_string())
    }
}

fn refusal(code: &str, detail: &str) -> Refusal {
    Refusal { code: code.into(), detail: detail.into() }
}

fn values(registers: &Registers, names: Vec<String>) -> Result<Vec<RegisterValue>, Refusal> {
    let value = |name: String| match register_named(&name).and_then(|it| registers.get(it)) {
        Some(low) => Ok(RegisterValue { name, status: 0, low: Word(low), high: Word(0) }),
        None => Err(refusal("unsupported_register", &name)),
    };
    names.into_iter().map(value).collect()
}

fn capabilities() -> Capabilities {
    let names =
        |hidden: &[_]| REGISTERS.iter().filter(|it| !hidden.contains(&it.1)).map(|it| it.0.into()).collect();
    Capabilities {
        capabilities: OPERATIONS.map(Into::into).into(),
        readable_registers: names(&[]),
        writable_registers: names(&READ_ONLY),
        max_registers_per_request: REGISTERS.len(),
        requires_stop_epoch: true,
        writes_while_running: false,
    }
}
