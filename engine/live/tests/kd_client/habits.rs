//! What a real kernel does, as ReactOS and the ntoseye debugger have it.

use wdbg_live::kd::link::{End, Link};
use wdbg_live::kd::messages::{Call, Change, DebugIo, FileIo, Message, status};
use wdbg_live::kd::packet::{Arrival, Frame, Framing, Packet};
use wdbg_live::kd::serial::Serial;
use wdbg_model::{Access, AccessKind, EventKind, ReadExt, Resume, Trap};

use crate::kernel::*;
use crate::{go, play, resume};

const CODE: u64 = BASE + 0x100;

fn hit(kernel: &mut Kernel, processor: u16, address: u64) -> Call {
    kernel.stop(processor, address, exception(status::BREAKPOINT, address))
}

fn trap(kernel: &mut Kernel, processor: u16, address: u64) -> Call {
    kernel.stop(processor, address, exception(status::SINGLE_STEP, address))
}

fn is_trapped(kind: EventKind, trap: Trap) -> bool {
    matches!(kind, EventKind::Trapped(met) if met == [trap])
}

#[test]
fn breakpoints_are_hidden_set_again_and_never_left_behind() {
    let kernel = |it: &mut Kernel| {
        it.plant(BASE + 0x40);
        it.run();
        assert_eq!(it.planted(), [CODE, CODE + 3, BASE + 0x700, PAGED_OUT]);
        hit(it, 1, CODE);
        assert_eq!((it.ip(1), it.planted()), (CODE, vec![CODE + 3, BASE + 0x700, PAGED_OUT]));
        // The other processor had met it too.
        hit(it, 0, CODE);
        assert_eq!((it.ip(0), it.planted()), (CODE, vec![]));
        assert_eq!(it.page[..0x800], [0x90; 0x800]);
    };
    play(kernel, |target| {
        let execution = target.execution().unwrap();
        for address in [CODE, CODE + 3, BASE + 0x700, PAGED_OUT] {
            execution.set_trap(Trap::software(address)).unwrap();
        }
        assert!(is_trapped(go(target), Trap::software(CODE)));
        assert_eq!(target.memory().unwrap().bytes(BASE, 0x800).unwrap(), [0x90; 0x800]);
        execution.remove_trap(Trap::software(CODE)).unwrap();
        assert!(is_trapped(go(target), Trap::software(CODE)));
    });
}

#[test]
fn a_break_in_is_told_from_a_bug_check_even_after_a_detach() {
    let kernel = |it: &mut Kernel| {
        it.run();
        assert_eq!(it.ip(0), BREAK_WITH_STATUS + 1);
        it.break_with_status(1);
        let passed = it.break_with_status(3);
        assert!(matches!(passed, Call::Continue2 { status: status::EXCEPTION_NOT_HANDLED, .. }));
        assert_eq!(it.ip(0), BREAK_WITH_STATUS);
        it.run();
        it.break_with_status(1);
        assert_eq!(it.ip(0), BREAK_WITH_STATUS + 1);
    };
    play(kernel, |target| {
        assert!(matches!(go(target), EventKind::Halted));
        assert!(
            matches!(go(target), EventKind::Exception { record, .. } if record.code == status::BREAKPOINT)
        );
        let execution = target.execution().unwrap();
        execution.resume(&Resume { passes_exception: true, ..Resume::default() }).unwrap();
        assert!(matches!(execution.halt().unwrap().kind, EventKind::Halted));
    });
}

#[test]
fn another_processor_takes_the_machine_over_to_step_or_read_its_registers() {
    let kernel = |it: &mut Kernel| {
        put(&mut it.contexts[1], RIP, CODE);
        it.run();
        assert_eq!((it.stepping, it.planted()), (Some(1), vec![CODE + 8, BREAK_WITH_STATUS + 8]));
        trap(it, 1, CODE + 1);
        // This step is overtaken, and ends later.
        it.stop(0, CODE + 0x20, exception(0xc000_0005, CODE + 0x20));
        assert_eq!(it.contexts[0].u32(FLAGS as u64), Some(0x100));
        trap(it, 1, CODE + 2);
    };
    play(kernel, |target| {
        for address in [CODE + 8, BREAK_WITH_STATUS + 8] {
            target.execution().unwrap().set_trap(Trap::software(address)).unwrap();
        }
        let registers = target.model_specific_registers().unwrap();
        assert_eq!([1, 0].map(|it| registers.read(it, 0x1b).unwrap()), [1, 0]);
        let step = |processor, passes_exception| {
            resume(target, Resume { stepping: Some(processor), passes_exception, ..Resume::default() })
        };
        let event = step(1, false);
        assert!(matches!(event.kind, EventKind::Stepped) && event.thread_id == 1, "{event:?}");
        assert!(matches!(step(1, false).kind, EventKind::Exception { .. }));
        assert!(matches!(step(0, true).kind, EventKind::Halted));
    });
}

#[test]
fn a_port_is_watched_by_every_processor() {
    let kernel = |it: &mut Kernel| {
        assert!(matches!(it.run(), Call::Continue2 { second_control: 0x2_0001, .. }));
        for special in &it.specials {
            assert_eq!([DR0, CR4].map(|at| special.u64(at as u64).unwrap()), [0x60, 8]);
        }
        put(&mut it.specials[1], DR6, 0xffff_0ff1);
        assert!(matches!(trap(it, 1, CODE), Call::Continue2 { second_control: 0, .. }));
    };
    play(kernel, |target| {
        let port = Trap { address: 0x60, access: Some(Access { kind: AccessKind::Port, size: 1 }) };
        target.execution().unwrap().set_trap(port).unwrap();
        assert!(is_trapped(go(target), port));
    });
}

#[test]
fn an_old_assertion_is_broken_into_once_and_then_ignored() {
    let kernel = |it: &mut Kernel| {
        it.run();
        for expected in [b"b", b"i", b"b"] {
            let answer =
                it.ask(DebugIo { processor: 0, text: "Ignore (bipt)? ".into(), answer_size: Some(2) });
            assert!(matches!(answer, Message::DebugIo(it) if it.text == expected));
        }
        it.break_with_status(0);
    };
    play(kernel, |target| while matches!(go(target), EventKind::DebugOutput(_)) {});
}

#[test]
fn a_kernel_that_is_slow_to_stop_is_not_given_up() {
    let (release, released) = std::sync::mpsc::channel();
    let kernel = move |it: &mut Kernel| {
        it.run();
        released.recv().unwrap();
        it.run();
    };
    play(kernel, |target| {
        let execution = target.execution().unwrap();
        execution.resume(&Resume::default()).unwrap();
        assert_eq!(execution.halt().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
        release.send(()).unwrap();
        assert!(matches!(execution.halt().unwrap().kind, EventKind::Halted));
    });
}

#[test]
fn a_resend_that_a_crossed_copy_has_caused_is_not_obeyed() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut host = Link::new(Box::new(Serial::new(Box::new(near))), End::Host);
    let mut kernel = Serial::new(Box::new(listener.accept().unwrap().0));
    let request = |number| Packet { kind: Packet::MANIPULATE, payload: vec![number] };
    // The host's next frame is the acknowledgement of this, unless it has sent something in between.
    let marker =
        Frame::Data { id: 0x8080_0000, packet: Packet { kind: Packet::STATE_CHANGE, payload: vec![] } };

    [1, 2].into_iter().for_each(|it| host.send(request(it)).unwrap());
    for frame in [Frame::Resend, Frame::Acknowledge { id: 0x8080_0000 }, Frame::Resend, marker] {
        kernel.send(&frame).unwrap();
    }
    host.receive(HANG).unwrap();
    let sent = std::iter::from_fn(|| match kernel.receive(HANG).unwrap() {
        Some(Arrival::Frame(Frame::Data { packet, .. })) => Some(packet.payload[0]),
        _ => None,
    });
    assert_eq!(Vec::from_iter(sent), [1, 1, 2]);
}

#[test]
fn a_kernel_that_asks_for_files_and_answers_boots_on() {
    let kernel = |it: &mut Kernel| {
        it.run();
        let file = it.ask(FileIo { operation: 0x3430, status: 0 });
        assert!(matches!(file, Message::FileIo(FileIo { operation: 0x3430, status: status::NO_SUCH_FILE })));
        let answer = it.ask(DebugIo { processor: 0, text: "Ignore (boipt)? ".into(), answer_size: Some(2) });
        assert!(matches!(answer, Message::DebugIo(it) if it.text == b"o"));
        it.stop(0, CODE, Change::Command { name: "Driver".into(), command: ".shell".into() });
        // The shutdown, and then a boot at the same address.
        let module =
            |base, is_unloaded| Change::Module { path: "nt".into(), base, size: 1, checksum: 0, is_unloaded };
        it.stop(0, CODE, module(u64::MAX, true));
        it.stop(0, CODE, module(BASE, false));
        assert_eq!(it.planted(), [0; 0]);
    };
    play(kernel, |target| {
        let execution = target.execution().unwrap();
        execution.set_trap(Trap::software(BASE)).unwrap();
        assert!(matches!(go(target), EventKind::DebugOutput(text) if text == "Ignore (boipt)? o\n"));
        assert!(matches!(go(target), EventKind::Rebooted));
        assert!(execution.take_output().contains("which is not done: .shell"));
        assert!(matches!(go(target), EventKind::ModuleLoaded(module) if module.base == BASE));
    });
}
