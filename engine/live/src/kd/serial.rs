//! KD's frames on a stream of bytes: a serial line, a pipe or TCP.

use std::{
    io::{self, ErrorKind},
    time::{Duration, Instant},
};

use super::packet::{Arrival, DATA_LEADER, Frame, Framing, Numbering, Start};
use crate::wire::Wire;

const TRAILER: u8 = 0xaa;
/// A packet whose bytes stop for this long has lost some. Over TCP, WinDbg pauses longer after the very first byte.
const GAP_LIMIT: Duration = Duration::from_millis(300);

pub struct Serial {
    wire: Box<dyn Wire>,
    unread: Vec<u8>,
    last_heard: Instant,
}

impl Serial {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Serial { wire, unread: Vec::new(), last_heard: Instant::now() }
    }

    fn take_frame(&mut self) -> Option<Arrival> {
        let mut starts = (0..=self.unread.len()).map(|at| (at, Frame::measure(&self.unread[at..])));
        let (noise, start) = starts.find(|it| it.1 != Start::Noise)?;
        self.unread.drain(..noise);
        let Start::Frame(size) = start else { return None };
        let has_trailer = self.unread.starts_with(&DATA_LEADER);
        let bytes = self.unread.get(..size + usize::from(has_trailer))?;
        let frame = Frame::parse(bytes).filter(|_| !has_trailer || bytes[size] == TRAILER);
        self.unread.drain(..bytes.len());
        Some(frame.map_or(Arrival::Damaged, Arrival::Frame))
    }

    /// Whether anything came.
    fn read(&mut self, timeout: Duration) -> io::Result<bool> {
        // A timeout of zero would mean none.
        self.wire.set_timeout(timeout.max(Duration::from_millis(1)))?;
        let mut bytes = [0; 8 << 10];
        match self.wire.read(&mut bytes) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => {
                self.unread.extend(&bytes[..count]);
                self.last_heard = Instant::now();
                Ok(true)
            }
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => Ok(false),
                _ => Err(error),
            },
        }
    }
}

impl Framing for Serial {
    fn numbering(&self) -> Numbering {
        Numbering::Alternating
    }

    fn send(&mut self, frame: &Frame) -> io::Result<()> {
        let mut bytes = frame.to_bytes();
        bytes.extend(matches!(frame, Frame::Data { .. }).then_some(TRAILER));
        self.wire.write_all(&bytes)?;
        self.wire.flush()
    }

    fn receive(&mut self, timeout: Duration) -> io::Result<Option<Arrival>> {
        let (deadline, mut is_late) = (Instant::now() + timeout, false);
        loop {
            if let arrival @ Some(_) = self.take_frame() {
                return Ok(arrival);
            }
            if is_late {
                return Ok(None);
            }
            let has_come = self.read(deadline.saturating_duration_since(Instant::now()).min(GAP_LIMIT))?;
            if !has_come && self.unread.starts_with(&DATA_LEADER) && self.last_heard.elapsed() >= GAP_LIMIT {
                self.unread.clear();
                return Ok(Some(Arrival::Damaged));
            }
            is_late = Instant::now() >= deadline;
        }
    }
}
