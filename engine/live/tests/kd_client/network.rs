//! KDNET's handshake, and what it withstands.

use std::net::{SocketAddr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use wdbg_live::kd::net::{NetHost, NetTarget};
use wdbg_live::kd::packet::{Arrival, Frame, Framing};
use wdbg_model::EventKind;

use crate::kernel::{HANG, Kernel};
use crate::{User, go, wait};

const KEY: &str = "secret.2.3.4";
const MOMENT: Duration = Duration::from_millis(20);

fn socket() -> UdpSocket {
    UdpSocket::bind("127.0.0.1:0").unwrap()
}

fn free_address() -> SocketAddr {
    socket().local_addr().unwrap()
}

fn target(socket: UdpSocket, host: Option<SocketAddr>, key: &str) -> NetTarget {
    NetTarget::new(socket, host, &key.parse().unwrap()).unwrap()
}

fn connection(address: SocketAddr) -> String {
    format!("net:port={},key={KEY},target={}", address.port(), address.ip())
}

#[test]
fn a_wait_shows_its_time_and_can_be_ended() {
    let (user, address) = (User { patience: Some(2), ..User::default() }, free_address());
    let error = user.connect(connection(address)).err().unwrap().to_string();
    let name = format!("net:port={}", address.port());
    assert_eq!(user.shown.borrow()[0], format!("Waiting for {name} to answer: 0 s"));
    assert!(error.starts_with(&format!("The wait for {name} was ended after")), "{error}");
}

#[test]
fn a_wrong_key_is_said_to_be_so() {
    let address = free_address();
    let debugger =
        thread::spawn(move || User::default().connect(connection(address)).err().unwrap().to_string());
    let mut other = target(socket(), Some(address), "secret.2.3.5");
    while !debugger.is_finished() {
        assert_eq!(other.receive(MOMENT).unwrap(), None);
    }
    let error = debugger.join().unwrap();
    assert!(error.starts_with("The key is wrong: 127.0.0.1 ") && !error.contains("secret"), "{error}");
}

/// Only Linux has more than one loopback address as it comes, and a call goes to the port that the host has itself.
#[cfg(target_os = "linux")]
#[test]
fn a_target_that_knows_no_host_is_called() {
    let socket = UdpSocket::bind("127.0.0.2:0").unwrap();
    let address = socket.local_addr().unwrap();
    let machine = thread::spawn(move || Kernel::new(target(socket, None, KEY)).run());
    drop(User::default().connect(connection(address)).unwrap());
    machine.join().unwrap();
}

#[test]
fn a_target_that_starts_again_gets_a_new_key() {
    let address = free_address();
    let machine = thread::spawn(move || {
        (0..2).for_each(|_| _ = Kernel::new(target(socket(), Some(address), KEY)).run())
    });
    let target = User::default().connect(connection(address)).unwrap();
    assert!(matches!(wait(&target).kind, EventKind::Ready(_)));
    assert!(matches!(go(&target), EventKind::Rebooted));
    drop(target);
    machine.join().unwrap();
}

/// Both ends, and between them a socket that keeps what passes.
struct Tapped {
    host: NetHost,
    host_address: SocketAddr,
    target: NetTarget,
    target_address: SocketAddr,
    tap: UdpSocket,
    recorded: Vec<Vec<u8>>,
}

impl Tapped {
    fn new() -> Self {
        let (tap, own, host_address) = (socket(), socket(), free_address());
        tap.set_read_timeout(Some(MOMENT)).unwrap();
        let host = NetHost::listen(host_address.port(), &KEY.parse().unwrap(), Some("127.0.0.1")).unwrap();
        let (target_address, target) = (own.local_addr().unwrap(), target(own, tap.local_addr().ok(), KEY));
        Tapped { host, host_address, target, target_address, tap, recorded: Vec::new() }
    }

    /// Until the host, and the target, have each had something.
    fn next(&mut self) -> [Vec<Arrival>; 2] {
        let (mut arrivals, start, mut bytes) = ([Vec::new(), Vec::new()], Instant::now(), [0; 2048]);
        while arrivals.iter().any(Vec::is_empty) {
            assert!(start.elapsed() < HANG, "{arrivals:?}");
            while let Ok((size, source)) = self.tap.recv_from(&mut bytes) {
                let to = if source == self.host_address { self.target_address } else { self.host_address };
                self.tap.send_to(&bytes[..size], to).unwrap();
                self.recorded.push(bytes[..size].into());
            }
            arrivals[0].extend(self.host.receive(MOMENT).unwrap());
            arrivals[1].extend(self.target.receive(MOMENT).unwrap());
        }
        arrivals
    }

    #[track_caller]
    fn assert_only_frames_pass(&mut self, id: u32) {
        self.host.send(&Frame::Acknowledge { id }).unwrap();
        self.target.send(&Frame::Acknowledge { id }).unwrap();
        assert_eq!(self.next(), [(); 2].map(|()| vec![Arrival::Frame(Frame::Acknowledge { id })]));
    }
}

#[test]
fn replays_forgeries_and_later_offers_leave_a_session_alone() {
    let [mut earlier, mut ends] = [(); 2].map(|()| Tapped::new());
    for ends in [&mut earlier, &mut ends] {
        assert_eq!(ends.next(), [[Arrival::NewSession], [Arrival::NewSession]]);
        ends.assert_only_frames_pass(1);
    }
    let mut datagrams = [earlier.recorded, ends.recorded.clone()].concat();
    for datagram in &ends.recorded {
        let flipped = [0, 4, 5, 6, 14, datagram.len() - 1].map(|at| {
            let mut bytes = datagram.clone();
            bytes[at] ^= 1;
            bytes
        });
        datagrams.extend(flipped.into_iter().chain([6, 22, 23].map(|size| datagram[..size].to_vec())));
    }
    for to in [ends.host_address, ends.target_address] {
        datagrams.iter().for_each(|it| _ = ends.tap.send_to(it, to).unwrap());
    }
    // Long enough for another offer.
    assert_eq!(ends.target.receive(Duration::from_millis(1200)).unwrap(), None);
    assert_eq!(ends.host.receive(10 * MOMENT).unwrap(), None);
    (2..4).for_each(|id| ends.assert_only_frames_pass(id));
}
