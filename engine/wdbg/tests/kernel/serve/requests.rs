//! What no well-behaved debugger shows: refusals, noise, and a debugger that vanishes.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use wdbg_live::kd::link::{End, Incoming, Link};
use wdbg_live::kd::messages::{Call, Change, Manipulate, Message, StateChange, control, status};
use wdbg_live::kd::packet::{Arrival, Frame, Framing};
use wdbg_live::kd::serial::Serial;
use wdbg_model::{Arch, ReadExt};

use super::Server;
use crate::dialogue::eventually;
use crate::guest::{Guest, Request};
use crate::kernel::writer::{Format, KernelDump, Machine};
use crate::support::assert_contains;

const HANG: Duration = Duration::from_secs(120);
const FLAGS_IN_CONTEXT: usize = 0x44;

struct Debugger {
    link: Link,
    stop: StateChange,
    printed: String,
}

impl Debugger {
    fn connect(server: &Server) -> Self {
        let stream = TcpStream::connect(&server.address).unwrap();
        stream.set_nodelay(true).unwrap();
        let (mut link, mut printed) =
            (Link::new(Box::new(Serial::new(Box::new(stream))), End::Host), String::new());
        link.reset().unwrap();
        let Message::StateChange(stop) = receive(&mut link, &mut printed) else { panic!("no state change") };
        Debugger { link, stop, printed }
    }

    fn ask_of(&mut self, processor: u16, call: Call, data: &[u8]) -> Manipulate {
        self.link.send(Manipulate { data: data.into(), ..Manipulate::new(processor, call) }.into()).unwrap();
        let Message::Manipulate(answer) = receive(&mut self.link, &mut self.printed) else {
            panic!("no answer")
        };
        answer
    }

    fn ask(&mut self, call: Call, data: &[u8]) -> Manipulate {
        self.ask_of(self.stop.processor, call, data)
    }

    #[track_caller]
    fn must(&mut self, call: Call, data: &[u8]) -> Vec<u8> {
        let answer = self.ask(call, data);
        assert_eq!(answer.status, status::SUCCESS, "{call:x?}");
        answer.data
    }

    fn read(&mut self, address: u64, count: u32) -> Vec<u8> {
        self.must(Call::ReadVirtual { address, count, done: 0 }, &[])
    }

    fn tell(&mut self, call: Call) {
        self.link.send(Manipulate::new(self.stop.processor, call).into()).unwrap();
        assert!(self.link.flush(HANG).unwrap());
    }

    /// Gives the exception's code and place.
    fn wait(&mut self) -> (u32, u64) {
        let Message::StateChange(stop) = receive(&mut self.link, &mut self.printed) else {
            panic!("no state change")
        };
        let Change::Exception { record, .. } = &stop.change else { panic!("{stop:x?}") };
        let found = (record.code, stop.ip);
        self.stop = stop;
        found
    }

    /// Its first debug register, in which `dr7` will then watch.
    fn aim(&mut self, at: u64) {
        let address = control::SPECIAL_REGISTERS;
        let mut special = self.must(Call::ReadControl { address, count: 0xe0, done: 0 }, &[]);
        special[0x20..0x28].copy_from_slice(&at.to_le_bytes());
        self.must(Call::WriteControl { address, count: 0xe0, done: 0 }, &special);
    }

    fn add_flag(&mut self, flag: u32) {
        let flags = self.must(Call::GetContext {}, &[]).u32(FLAGS_IN_CONTEXT as u64).unwrap() | flag;
        self.must(
            Call::SetContextEx { offset: FLAGS_IN_CONTEXT as u32, count: 4, done: 0x48 },
            &flags.to_le_bytes(),
        );
    }
}

fn receive(link: &mut Link, printed: &mut String) -> Message {
    loop {
        let Incoming::Packet(packet) = link.receive(HANG).unwrap().unwrap() else { continue };
        match Message::read(&packet).unwrap() {
            Message::DebugIo(print) => *printed += str::from_utf8(&print.text).unwrap(),
            message => return message,
        }
    }
}

fn go(dr7: u32) -> Call {
    Call::resume(Arch::X64, status::CONTINUE, false, dr7)
}

#[test]
fn changes_to_a_dump_show_both_ways_and_go_with_their_debugger() {
    let Some(dump) = KernelDump::new(Machine::X64).map(|it| it.save(Format::Bitmap)) else { return };
    let (file, server) = (fs::read(dump.path()).unwrap(), Server::of_dump(&dump.path()));
    let (address, physical) = (Machine::X64.large_page(), 0x41_2345);
    let mut first = Debugger::connect(&server);
    first.must(Call::WriteVirtual { address, count: 1, done: 0 }, b"L");
    first.must(Call::WritePhysical { address: physical + 6, count: 1, done: 0 }, b"P");
    first.must(Call::Fill { address: address + 10, length: 3, flags: 1, pattern_size: 2 }, b"!?");
    assert_eq!(first.read(address, 14), b"Large Page!?!\0");
    assert_eq!(first.must(Call::ReadPhysical { address: physical, count: 10, done: 0 }, &[]), b"Large Page");
    let found =
        first.ask(Call::Search { address: address - 0x10_0000, length: 0x20_0000, pattern_size: 4 }, b"Page");
    assert!(matches!(found.call, Call::Search { address: at, .. } if at == address + 6), "{found:x?}");
    drop(first);
    assert_eq!(Debugger::connect(&server).read(address, 10), b"large page");
    assert!(fs::read(dump.path()).unwrap() == file);
}

#[test]
fn what_a_dump_cannot_do_has_a_status_or_a_message() {
    let Some(dump) = KernelDump::new(Machine::X64) else { return };
    let (saved, code, hole) =
        (dump.save(Format::Bitmap), dump.symbol("IofCallDriver"), Machine::X64.bad_address());
    let server = Server::of_dump(&saved.path());
    let mut debugger = Debugger::connect(&server);
    for (call, data, expected) in [
        (Call::ReadVirtual { address: hole, count: 8, done: 0 }, &b""[..], status::UNSUCCESSFUL),
        (Call::ReadPhysical { address: u64::MAX, count: u32::MAX, done: 0 }, b"", status::UNSUCCESSFUL),
        (Call::WriteVirtual { address: hole, count: 1, done: 0 }, b"x", status::UNSUCCESSFUL),
        (
            Call::Fill { address: code, length: u32::MAX, flags: 1, pattern_size: 0 },
            b"",
            status::INVALID_PARAMETER,
        ),
        (
            Call::Search { address: 0, length: u64::MAX, pattern_size: 9 },
            b"not there",
            status::NO_MORE_ENTRIES,
        ),
        (Call::ReadControl { address: 9, count: 8, done: 0 }, b"", status::INVALID_PARAMETER),
        (Call::WriteBreakpoint { address: code, handle: 0 }, b"", status::NOT_SUPPORTED),
        (Call::RestoreBreakpoint { handle: 0 }, b"", status::UNSUCCESSFUL),
        (Call::ReadMsr { number: 0x10, value: 0 }, b"", status::NOT_SUPPORTED),
        (Call::ReadPort { port: 0x60, size: 1, value: 0 }, b"", status::NOT_SUPPORTED),
        (Call::Other(0x3157), b"", status::NOT_SUPPORTED),
    ] {
        let answer = debugger.ask(call, data);
        assert_eq!((answer.call.number(), answer.status), (call.number(), expected));
    }
    assert_eq!(debugger.ask_of(2, Call::GetContext {}, &[]).status, status::UNSUCCESSFUL);

    // A read that runs off the last page gives the bytes before that, and one that asks too much a packet's worth.
    let last =
        debugger.ask(Call::ReadVirtual { address: Machine::X64.far_page() + 0xffc, count: 8, done: 0 }, &[]);
    assert_eq!((last.status, last.data.len()), (status::UNSUCCESSFUL, 4));
    assert_eq!(debugger.read(dump.images[0].base, u32::MAX), dump.images[0].mapped[..3944]);

    let ip = debugger.stop.ip;
    debugger.tell(go(0));
    assert_eq!(debugger.wait(), (status::BREAKPOINT, ip));
    assert_contains(&debugger.printed, "cannot run");
}

/// In bytes that are written out here, so that a mistake in the framing cannot cancel out.
#[test]
fn noise_is_passed_over_and_damage_is_asked_for_again() {
    let Some(dump) = KernelDump::new(Machine::X64).map(|it| it.save(Format::Small)) else { return };
    let server = Server::of_dump(&dump.path());
    let mut wire = TcpStream::connect(&server.address).unwrap();
    wire.set_read_timeout(Some(HANG)).unwrap();
    // It passes over packets that are sent again, because this was slow to acknowledge them.
    let mut exchange = |sent: &[&[u8]], expected: &[u8]| {
        wire.write_all(&sent.concat()).unwrap();
        let mut heard = Vec::new();
        while !heard.ends_with(expected) {
            assert!(heard.len() < 4000, "no {expected:x?} in {heard:x?}");
            heard.push(0);
            wire.read_exact(heard.last_chunk_mut::<1>().unwrap()).unwrap();
        }
    };
    let version = [&b"\x46\x31"[..], &[0; 54], b"\xaa"].concat();
    let (header, acknowledgement) = (b"0000\x02\0\x38\0\0\0\x80\x80", b"iiii\x04\0\0\0\0\0\x80\x80\0\0\0\0");
    exchange(&[b"AT\r\n000iii0000\xff\xff\xff\xffiiii\x06\0\0\0\0\0\0\0\0\0\0\0"], b"iiii\x06\0\0\0");
    exchange(&[], b"0000\x07\0\xf0\0\0\0\x80\x80");
    exchange(&[acknowledgement, header, b"\x78\0\0\0", &version], b"iiii\x05\0\0\0");
    exchange(&[header, b"\x77\0\0\0", &version[..20]], b"iiii\x05\0\0\0");
    exchange(&[header, b"\x77\0\0\0", &version], acknowledgement);
    exchange(&[], b"0000\x02\0\x38\0\x01\0\x80\x80");
    // Free build 19041, and the sixth protocol.
    exchange(&[], b"\x0f\0\x61\x4a\x06");
    exchange(&[b"iiii\x05\0\0\0\0\0\0\0\0\0\0\0"], b"0000\x02\0\x38\0\x01\0\x80\x80");
}

#[test]
fn a_debugger_that_answers_every_reset_gets_the_last_word() {
    let Some(dump) = KernelDump::new(Machine::X64).map(|it| it.save(Format::Small)) else { return };
    let server = Server::of_dump(&dump.path());
    let mut line = Serial::new(Box::new(TcpStream::connect(&server.address).unwrap()));
    // The state change comes after each reset, and after the answer if there is one.
    let is_answered = |_: &u32| {
        line.send(&Frame::Reset { id: 0 }).unwrap();
        let mut next = || line.receive(HANG).unwrap().unwrap();
        let is_answered = matches!(next(), Arrival::Frame(Frame::Reset { .. }));
        is_answered && matches!(next(), Arrival::Frame(Frame::Data { .. }))
    };
    assert!((1..100).contains(&(0..100).take_while(is_answered).count()));
}

#[test]
fn a_debugger_that_vanishes_leaves_no_trap_and_the_machine_running() {
    let Some(guest) = Guest::start() else { return };
    let (mut server, tick) = (Server::of_guest(&guest), guest.symbol("nt!KiTick"));
    for is_running in [false, true] {
        let mut debugger = Debugger::connect(&server);
        debugger.must(Call::WriteBreakpoint { address: tick, handle: 0 }, &[]);
        debugger.must(Call::WriteBreakpoint { address: guest.symbol("nt!Square"), handle: 0 }, &[]);
        debugger.aim(guest.symbol("nt!Total"));
        debugger.tell(go(0xd_0001));
        assert_eq!(debugger.wait(), (status::BREAKPOINT, tick));
        if is_running {
            // A kernel has lifted the breakpoint that it stopped at.
            debugger.tell(go(0xd_0001));
            guest.assert_runs();
        }
        drop(debugger);
        server.process.read_to("The debugger has left.");
        guest.serve(Request::Compute);
        guest.serve(Request::Print);
    }

    // An exception of the machine's own waits for the next debugger.
    guest.request(Request::Break);
    eventually(|| guest.monitor("info status").contains("paused"));
    let mut debugger = Debugger::connect(&server);
    debugger.must(Call::WriteBreakpoint { address: tick, handle: 0 }, &[]);
    assert_eq!(debugger.stop.ip, guest.symbol("nt!DbgBreakPoint"));
    let mut context = debugger.must(Call::GetContext {}, &[]);
    context[0xf8..0x100].copy_from_slice(&(debugger.stop.ip + 1).to_le_bytes());
    debugger.must(Call::SetContext { flags: 0 }, &context);
    server.interrupt();
    guest.serve(Request::Compute);
}

#[test]
fn break_in_and_the_trap_and_resume_flags() {
    let Some(guest) = Guest::start() else { return };
    let (server, done) = (Server::of_guest(&guest), guest.symbol("nt!KiRequestDone"));
    let mut debugger = Debugger::connect(&server);
    debugger.tell(go(0));
    guest.assert_runs();
    debugger.link.break_in().unwrap();
    assert_eq!(debugger.wait().0, status::BREAKPOINT);

    debugger.aim(done);
    guest.request(Request::Print);
    debugger.tell(go(1));
    assert_eq!(debugger.wait(), (status::SINGLE_STEP, done));
    assert_contains(&debugger.printed, "Hello from the guest");
    assert_eq!(debugger.stop.report.u32(0), Some(0xffff_0ff1));
    debugger.add_flag(1 << 16);
    debugger.tell(go(1));
    guest.assert_runs();
    guest.request(Request::Compute);
    assert_eq!(debugger.wait(), (status::SINGLE_STEP, done));

    debugger.add_flag(1 << 16 | 1 << 8);
    debugger.tell(Call::Continue { status: status::CONTINUE });
    let (code, ip) = debugger.wait();
    assert!(code == status::SINGLE_STEP && ip != done, "{code:x} {ip:x}");
    assert_eq!(debugger.stop.report.u32(0), Some(0xffff_4ff0));
}
