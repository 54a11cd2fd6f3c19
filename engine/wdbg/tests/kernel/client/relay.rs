//! Stands between the two ends, and spoils some of what passes.

use std::io::{BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Drop,
    Repeat,
    Damage,
    CutShort,
    /// Only a network does the rest. This one comes after the next.
    Delay,
    /// It is followed by any that has passed before, in either direction.
    Replay,
}

pub const OF_A_LINE: &[Fault] = &[Fault::Drop, Fault::Repeat, Fault::Damage, Fault::CutShort];
pub const OF_A_NETWORK: &[Fault] =
    &[Fault::Drop, Fault::Repeat, Fault::Damage, Fault::CutShort, Fault::Delay, Fault::Replay];

/// It ends when this is dropped.
pub struct Relay {
    pub address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    is_over: AtomicBool,
}

#[derive(Default)]
struct State {
    faults: &'static [Fault],
    /// One frame in so many is spoilt.
    odds: u32,
    random: Rng,
    made: usize,
    is_mute: bool,
    history: Vec<Vec<u8>>,
    delayed: [Option<Vec<u8>>; 2],
    streams: Vec<TcpStream>,
}

impl State {
    fn pass(&mut self, direction: usize, mut frame: Vec<u8>) -> Vec<Vec<u8>> {
        if self.is_mute {
            return Vec::new();
        }
        self.history.push(frame.clone());
        let fault = (self.odds != 0 && self.random.u32(..self.odds) == 0).then(|| {
            self.made += 1;
            self.faults[self.made % self.faults.len()]
        });
        let (place, overtaken) = (self.random.usize(..frame.len()), self.delayed[direction].take());
        let mut frames = match fault {
            None => vec![frame],
            Some(Fault::Drop) => vec![],
            Some(Fault::Repeat) => vec![frame.clone(), frame],
            Some(Fault::Damage) => {
                frame[place] ^= self.random.u8(1..);
                vec![frame]
            }
            Some(Fault::CutShort) => vec![frame[..place].into()],
            Some(Fault::Delay) => {
                self.delayed[direction] = Some(frame);
                vec![]
            }
            Some(Fault::Replay) => vec![frame, self.history[self.random.usize(..self.history.len())].clone()],
        };
        frames.extend(overtaken);
        frames
    }
}

impl Relay {
    /// For a debugger to connect to, as often as it likes.
    pub fn of_tcp(target: &str) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), target.to_owned());
        let relay = Relay::at(listener.local_addr().unwrap());
        let shared = relay.shared.clone();
        listener.set_nonblocking(true).unwrap();
        thread::spawn(move || {
            while !shared.is_over.load(Ordering::Relaxed) {
                let Ok((host, _)) = listener.accept() else {
                    thread::sleep(Duration::from_millis(10));
                    continue;
                };
                let ends = [host, TcpStream::connect(&target).unwrap()];
                for direction in 0..2 {
                    let [from, to, kept] =
                        [direction, 1 - direction, direction].map(|it| ends[it].try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    shared.state.lock().unwrap().streams.push(kept);
                    let shared = shared.clone();
                    thread::spawn(move || shared.carry(direction, from, to));
                }
            }
        });
        relay
    }

    /// For a target to offer to.
    pub fn of_udp(host: SocketAddr) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let relay = Relay::at(socket.local_addr().unwrap());
        let (shared, mut ends, mut bytes) = (relay.shared.clone(), [None, Some(host)], [0; 8192]);
        socket.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
        thread::spawn(move || {
            while !shared.is_over.load(Ordering::Relaxed) {
                let Ok((size, source)) = socket.recv_from(&mut bytes) else { continue };
                let direction = usize::from(source != host);
                ends[1 - direction] = Some(source);
                for datagram in shared.state.lock().unwrap().pass(direction, bytes[..size].into()) {
                    ends[direction].map(|to| socket.send_to(&datagram, to));
                }
            }
        });
        relay
    }

    /// The faults take turns.
    pub fn spoil(self, faults: &'static [Fault], odds: u32, seed: u64) -> Self {
        *self.state() = State { faults, odds, random: Rng::with_seed(seed), ..State::default() };
        self
    }

    #[track_caller]
    pub fn assert_each_fault_was_made_twice(&self) {
        let state = self.state();
        assert!(state.made >= 2 * state.faults.len(), "only {} faults were made", state.made);
    }

    pub fn mute(&self) {
        self.state().is_mute = true;
    }

    pub fn hang_up(&self) {
        self.state().streams.drain(..).for_each(|it| _ = it.shutdown(Shutdown::Both));
    }

    fn at(address: SocketAddr) -> Self {
        Relay { address, shared: Arc::new(Shared { state: Mutex::default(), is_over: false.into() }) }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.shared.state.lock().unwrap_or_else(|it| it.into_inner())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::Relaxed);
        self.hang_up();
    }
}

impl Shared {
    fn carry(&self, direction: usize, from: TcpStream, mut to: TcpStream) {
        let mut from = BufReader::new(from);
        while let Some(frame) = read_frame(&mut from) {
            let bytes = self.state.lock().unwrap().pass(direction, frame).concat();
            _ = to.write_all(&bytes);
        }
        _ = to.shutdown(Shutdown::Both);
    }
}

/// A break-in is one byte. The rest have a header of 16, and data also a trailer.
fn read_frame(from: &mut impl Read) -> Option<Vec<u8>> {
    let mut frame = Vec::new();
    loop {
        let size = match frame[..] {
            [] | [b'b'] => 1,
            [b'0', _, _, _, _, _, low, high, ..] => 17 + usize::from(u16::from_le_bytes([low, high])),
            _ => 16,
        };
        let done = frame.len();
        if done == size {
            return Some(frame);
        }
        frame.resize(size, 0);
        from.read_exact(&mut frame[done..]).ok()?;
    }
}
