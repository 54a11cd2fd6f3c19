//! A scripted x64 kernel with two processors. It has the habits of a real one that `kd-serve` does without.

use std::time::{Duration, Instant};

use wdbg_live::kd::link::{End, Incoming, Link};
use wdbg_live::kd::messages::{Call, Change, Manipulate, Message, StateChange, status};
use wdbg_live::kd::packet::{Framing, Packet};
use wdbg_model::{ExceptionRecord, ReadExt};

/// Its only memory is one page here, of `nop`s but for what follows.
pub const BASE: u64 = 0xffff_f800_0000_0000;
pub const BREAK_WITH_STATUS: u64 = BASE + 0x800;
pub const PAGED_OUT: u64 = BASE + 0x2000;
const DATA_LIST: u64 = BASE + 0xe00;
const MODULE_LIST: u64 = BASE + 0xe10;
const DEBUGGER_DATA: u64 = BASE + 0xf00;

/// Offsets in a context, and in the special registers.
pub const FLAGS: usize = 0x44;
pub const RCX: usize = 0x80;
pub const RIP: usize = 0xf8;
pub const CR4: usize = 0x18;
pub const DR0: usize = 0x20;
pub const DR6: usize = 0x40;

pub const HANG: Duration = Duration::from_secs(120);

pub struct Kernel {
    pub link: Link,
    pub page: Vec<u8>,
    pub contexts: [Vec<u8>; 2],
    pub specials: [Vec<u8>; 2],
    /// Each with the byte that it displaced, unless that is paged out.
    pub table: [Option<(u64, Option<u8>)>; 32],
    /// The processor that was told to step.
    pub stepping: Option<u16>,
}

pub fn put(bytes: &mut [u8], at: usize, value: u64) {
    bytes[at..][..8].copy_from_slice(&value.to_le_bytes());
}

pub fn exception(code: u32, address: u64) -> Change {
    Change::Exception {
        record: ExceptionRecord { code, address, ..Default::default() },
        is_first_chance: true,
    }
}

impl Kernel {
    pub fn new(framing: impl Framing + 'static) -> Self {
        let (mut page, mut context) = (vec![0x90; 0x1000], vec![0; 0x4d0]);
        page[0xe00..].fill(0);
        page[0x800] = 0xcc;
        let head = u64::from_le_bytes(*b"KDBG\0\x02\0\0");
        for (at, value) in [
            (0xe00, DEBUGGER_DATA),
            (0xe10, MODULE_LIST),
            (0xf10, head),
            (0xf18, BASE),
            (0xf20, BREAK_WITH_STATUS),
        ] {
            put(&mut page, at, value);
        }
        put(&mut context, 0x30, 0x10_001f);
        let (link, specials) = (Link::new(Box::new(framing), End::Target), [vec![0; 0xe0], vec![0; 0xe0]]);
        Kernel {
            link,
            page,
            contexts: [context.clone(), context],
            specials,
            table: [None; 32],
            stepping: None,
        }
    }

    pub fn ip(&self, processor: usize) -> u64 {
        self.contexts[processor].u64(RIP as u64).unwrap()
    }

    /// Runs until a debugger breaks in, and gives the request that resumes it.
    pub fn run(&mut self) -> Call {
        while self.next() != Incoming::BreakIn {}
        self.break_with_status(1)
    }

    pub fn break_with_status(&mut self, status: u64) -> Call {
        put(&mut self.contexts[0], RCX, status);
        self.stop(0, BREAK_WITH_STATUS, exception(status::BREAKPOINT, BREAK_WITH_STATUS))
    }

    pub fn stop(&mut self, owner: u16, ip: u64, change: Change) -> Call {
        put(&mut self.contexts[usize::from(owner)], RIP, ip);
        self.stepping = None;
        let mut processor = owner;
        loop {
            let ip = self.ip(processor.into());
            (1..=32).for_each(|handle| _ = self.restore(handle, |it| it.wrapping_sub(ip) < 16));
            let change = if processor == owner { change.clone() } else { exception(0x8000_0007, ip) };
            let state =
                StateChange { processor, processor_count: 2, thread: 0, ip, change, report: Vec::new() };
            self.link.send(state.into()).unwrap();
            let Some(request) = self.serve(processor) else { continue };
            if matches!(request.call, Call::Continue2 { first_control: 1, .. }) {
                self.stepping = Some(processor);
            }
            processor = match request.call {
                Call::SwitchProcessor {} => request.processor,
                _ if processor != owner => owner,
                call => return call,
            };
        }
    }

    pub fn ask(&mut self, question: impl Into<Packet>) -> Message {
        self.link.send(question.into()).unwrap();
        loop {
            if let Incoming::Packet(packet) = self.next() {
                return Message::read(&packet).unwrap();
            }
        }
    }

    pub fn plant(&mut self, address: u64) -> Option<u32> {
        let is_new = self.table.iter().flatten().all(|it| it.0 != address);
        let index = self.table.iter().position(Option::is_none).filter(|_| is_new)?;
        let byte = self.page.get_mut(address.wrapping_sub(BASE) as usize);
        self.table[index] = Some((address, byte.map(|it| std::mem::replace(it, 0xcc))));
        Some(index as u32 + 1)
    }

    pub fn planted(&self) -> Vec<u64> {
        let mut addresses = Vec::from_iter(self.table.iter().flatten().map(|it| it.0));
        addresses.sort();
        addresses
    }

    fn restore(&mut self, handle: u32, applies: impl Fn(u64) -> bool) -> Option<()> {
        if let (address, Some(byte)) = self.table.get_mut(handle as usize - 1)?.take_if(|it| applies(it.0))? {
            self.page[(address - BASE) as usize] = byte;
        }
        Some(())
    }

    fn next(&mut self) -> Incoming {
        let start = Instant::now();
        loop {
            assert!(start.elapsed() < HANG, "the debugger is silent");
            if let Some(incoming) = self.link.receive(HANG).unwrap() {
                return incoming;
            }
        }
    }

    /// Gives the first request that has no answer, or `None` if the stop is to be told of again.
    fn serve(&mut self, processor: u16) -> Option<Manipulate> {
        loop {
            let mut request = match self.next() {
                Incoming::Packet(packet) if let Some(Message::Manipulate(it)) = Message::read(&packet) => it,
                Incoming::Reset | Incoming::Restarted if self.link.is_idle() => return None,
                _ => continue,
            };
            if matches!(request.call, Call::Continue2 { .. } | Call::SwitchProcessor {} | Call::Reboot {}) {
                return Some(request);
            }
            let data = self.answer(&mut request, processor);
            request.status = if data.is_some() { status::SUCCESS } else { status::UNSUCCESSFUL };
            self.link.send(Manipulate { data: data.unwrap_or_default(), ..request }.into()).unwrap();
        }
    }

    fn answer(&mut self, request: &mut Manipulate, processor: u16) -> Option<Vec<u8>> {
        let named = usize::from(request.processor);
        match &mut request.call {
            Call::GetVersion { machine, base, module_list, data_list, .. } => {
                (*machine, *base, *module_list, *data_list) = (0x8664, BASE, MODULE_LIST, DATA_LIST);
            }
            // No more fits into a datagram.
            Call::ReadVirtual { address, count, .. } => {
                let bytes = self.page.bytes_up_to(address.wrapping_sub(BASE), (*count).min(0x448).into());
                return Some(bytes).filter(|it| !it.is_empty());
            }
            Call::GetContext {} => return Some(self.contexts[named].clone()),
            Call::SetContext { .. } => self.contexts[named] = request.data.clone(),
            Call::ReadControl { .. } => return Some(self.specials[named].clone()),
            Call::WriteControl { .. } => self.specials[named] = request.data.clone(),
            Call::WriteBreakpoint { address, handle } => *handle = self.plant(*address)?,
            Call::RestoreBreakpoint { handle } => self.restore(*handle, |_| true)?,
            Call::ReadMsr { value, .. } => *value = processor.into(),
            _ => return None,
        }
        Some(Vec::new())
    }
}
