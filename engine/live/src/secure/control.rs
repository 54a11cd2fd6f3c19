//! The debugger's end of the control protocol. It believes no reply that is out of turn.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use serde::de::DeserializeOwned;
use wdbg_model::{Arch, Host, Registers, SecureConnection};

use super::messages::*;
use super::profile::Profile;
use super::provider::{Provider, quoted};
use super::refuse;

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const BATCH_LIMIT: usize = 32;
const MUST_WRITE: [&str; 7] = ["rflags", "dr0", "dr1", "dr2", "dr3", "dr6", "dr7"];
const MUST_READ: [&str; 3] = ["rip", "rsp", "cr3"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Running,
    /// The provider has paused the machine, because it was asked to.
    Arming,
    /// It holds an exception with this vector.
    Stopped(u8),
}

pub struct Control {
    pub provider: Provider,
    pub identity: Identity,
    pub phase: Phase,
    capabilities: Capabilities,
    epoch: String,
    issued: HashSet<String>,
    last_id: u64,
}

impl Control {
    pub fn start(profile: &Profile, asked: &SecureConnection, host: &dyn Host) -> io::Result<Self> {
        let provider =
            Provider::start("control", &profile.control_transport, &profile.variables(asked), PATIENCE)?;
        provider.await_ready(READY_LINE, host)?;
        let Hello { target: identity, epoch, .. } = receive(&provider)?;
        identity.confirm(&profile.vm_id, asked)?;
        let (capabilities, issued, last_id) = Default::default();
        let phase = Phase::Running;
        let mut it =
            Control { provider, identity, phase, capabilities, epoch: String::new(), issued, last_id };
        it.enter(phase, epoch)?;
        let Reply::Capabilities { value } = it.ask(Operation::Capabilities)? else {
            return Err(it.out_of_turn());
        };
        it.capabilities = value;
        it.lack().map_or(Ok(it), |lack| refuse(format!("The control provider {lack}.")))
    }

    pub fn await_stop(&mut self, timeout: Duration) -> io::Result<()> {
        self.ask(Operation::AwaitStop { timeout_ms: timeout.min(LONGEST_WAIT).as_millis() as u32 }).map(drop)
    }

    /// An exception may come first.
    pub fn pause(&mut self) -> io::Result<()> {
        self.ask(Operation::BeginArm).map(drop)
    }

    /// A provider that has failed may have paused the processor, or caught an exception, and never said so.
    pub fn hold(&self) -> Option<&'static str> {
        match self.phase {
            Phase::Running => self.provider.failure().map(|_| "perhaps a hold on the processor"),
            _ => Some("the hold on the processor"),
        }
    }

    pub fn let_go(&mut self) -> io::Result<()> {
        self.ask(if self.phase == Phase::Arming { Operation::FinishArm } else { Operation::Release })
            .map(drop)
    }

    pub fn read_registers(&mut self) -> io::Result<Registers> {
        let mut registers = Registers::new(Arch::X64);
        let offered = &self.capabilities.readable_registers;
        let names = REGISTERS.iter().map(|it| it.0.to_owned()).filter(|it| offered.contains(it));
        for batch in Vec::from_iter(names).chunks(self.batch_size()) {
            match self.ask(Operation::ReadRegisters { registers: batch.into() })? {
                Reply::Registers { values } if values.iter().map(|it| &it.name).eq(batch) => {
                    take_in(&mut registers, &values)
                }
                _ => return Err(self.out_of_turn()),
            }
        }
        let is_missing = |name: &&&str| register_named(name).and_then(|it| registers.get(it)).is_none();
        match MUST_READ.iter().chain(&MUST_WRITE).find(is_missing) {
            Some(name) => refuse(format!("The control provider cannot read {name}.")),
            None => Ok(registers),
        }
    }

    /// Writes those that differ, provided that they still hold what `known` says, and keeps that true.
    pub fn write_registers(&mut self, known: &mut Registers, new: &Registers) -> io::Result<()> {
        let changes = Vec::from_iter(REGISTERS.iter().filter_map(|&(name, register)| {
            Some((name, known.get(register)?, new.get(register)?)).filter(|it| it.1 != it.2)
        }));
        let writable = &self.capabilities.writable_registers;
        if let Some((name, ..)) = changes.iter().find(|it| !writable.iter().any(|name| name == it.0)) {
            return refuse(format!("The control provider cannot write {name}."));
        }
        for batch in changes.chunks(self.batch_size()) {
            let write = |&(name, old, new): &(&str, _, _)| RegisterWrite {
                name: name.into(),
                expected: Word(old),
                value: Word(new),
            };
            match self.ask(Operation::WriteRegisters { writes: batch.iter().map(write).collect() })? {
                Reply::RegistersWritten { values }
                    if values
                        .iter()
                        .map(|it| (&*it.name, it.status))
                        .eq(batch.iter().map(|it| (it.0, 0))) =>
                {
                    take_in(known, &values)
                }
                _ => return Err(self.out_of_turn()),
            }
        }
        Ok(())
    }

    fn batch_size(&self) -> usize {
        self.capabilities.max_registers_per_request.clamp(1, BATCH_LIMIT)
    }

    fn lack(&self) -> Option<String> {
        let Capabilities { capabilities, writable_registers, .. } = &self.capabilities;
        let missing = |wanted: &[&'static str], offered: &[String]| {
            wanted.iter().copied().find(|name| !offered.iter().any(|it| it == name))
        };
        let is_careless = !self.capabilities.requires_stop_epoch || self.capabilities.writes_while_running;
        (missing(&OPERATIONS, capabilities).map(|it| format!("lacks the operation {it}")))
            .or(missing(&MUST_WRITE, writable_registers).map(|it| format!("cannot write {it}")))
            .or(is_careless.then(|| "must require epochs, and refuse writes while the machine runs".into()))
    }

    /// A refusal is an error too, after which the provider is still in order.
    fn ask(&mut self, operation: Operation) -> io::Result<Reply> {
        self.last_id += 1;
        let head = Hello { protocol: VERSION, target: self.identity.clone(), epoch: self.epoch.clone() };
        let request = Request { head, id: self.last_id, operation };
        self.provider.send(line_of(&request))?;
        let Response { head, id, outcome } = receive(&self.provider)?;
        if head.target != self.identity {
            return Err(self.provider.fail("has answered for another target"));
        }
        if (head.protocol, id) != (VERSION, self.last_id) {
            return Err(self.out_of_turn());
        }
        let next = match &outcome {
            Outcome::Ok { value } => self.phase_after(&request.operation, value)?,
            Outcome::Error { .. } => self.phase,
        };
        if next != self.phase {
            self.enter(next, head.epoch)?;
        } else if head.epoch != self.epoch {
            return Err(self.provider.fail("has changed its epoch for no reason"));
        }
        match outcome {
            Outcome::Ok { value } => Ok(value),
            Outcome::Error { error: Refusal { code, detail } } => {
                refuse(format!("The control provider refuses: {}.", quoted(&format!("{code}: {detail}"))))
            }
        }
    }

    fn phase_after(&self, operation: &Operation, reply: &Reply) -> io::Result<Phase> {
        use Operation::*;
        match (operation, reply) {
            (BeginArm, Reply::ArmBegun) => Ok(Phase::Arming),
            (BeginArm | AwaitStop { .. }, &Reply::StopPublished { event: HeldEvent { vector, vp, vtl } }) => {
                let is_ours = (vp, vtl) == (self.identity.vp, 1);
                match vector {
                    DEBUG_VECTOR | BREAKPOINT_VECTOR if is_ours => Ok(Phase::Stopped(vector)),
                    _ => Err(self
                        .provider
                        .fail(format!("holds vector {vector} of processor {vp} in VTL{vtl}"))),
                }
            }
            (FinishArm, Reply::ArmFinished) | (Release, Reply::Released) => Ok(Phase::Running),
            (AwaitStop { .. }, Reply::StillRunning)
            | (Capabilities | ReadRegisters { .. } | WriteRegisters { .. }, _) => Ok(self.phase),
            _ => Err(self.out_of_turn()),
        }
    }

    fn enter(&mut self, phase: Phase, epoch: String) -> io::Result<()> {
        if !(16..=128).contains(&epoch.len()) || !epoch.bytes().all(|it| it.is_ascii_graphic()) {
            return Err(self.provider.fail("has issued an epoch that is not 16 to 128 visible characters"));
        }
        if !self.issued.insert(epoch.clone()) {
            return Err(self.provider.fail("has issued an epoch for the second time"));
        }
        (self.phase, self.epoch) = (phase, epoch);
        Ok(())
    }

    fn out_of_turn(&self) -> io::Error {
        self.provider.fail("has sent a reply that does not fit the request")
    }
}

fn receive<T: DeserializeOwned>(provider: &Provider) -> io::Result<T> {
    serde_json::from_str(&provider.line()?).map_err(|it| {
        provider.fail(format!("has sent a line that is no message: {}", quoted(&it.to_string())))
    })
}

fn take_in(registers: &mut Registers, values: &[RegisterValue]) {
    for RegisterValue { name, status, low, .. } in values {
        register_named(name).into_iter().for_each(|it| registers.set(it, (*status == 0).then_some(low.0)));
    }
}
