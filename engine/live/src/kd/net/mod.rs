//! KDNET: KD's frames in encrypted UDP datagrams, for both ends.

mod datagram;
mod handshake;
mod host;
mod target;

use std::{
    io::{self, ErrorKind},
    net::{SocketAddr, UdpSocket},
    time::{Duration, Instant},
};

use self::datagram::{Cipher, Datagram};
pub use self::{datagram::Key, host::NetHost, target::NetTarget};
use super::{link::End, packet::Frame};

/// A host answers in the target's version, whichever that is.
const VERSION: u8 = 4;

/// One end of a data channel.
struct Session {
    cipher: Cipher,
    end: End,
    peer: SocketAddr,
    version: u8,
    last_sent: u64,
    last_received: u64,
}

impl Session {
    fn new(cipher: Cipher, end: End, peer: SocketAddr, version: u8) -> Self {
        Session { cipher, end, peer, version, last_sent: 0, last_received: 0 }
    }

    fn send(&mut self, socket: &UdpSocket, body: Vec<u8>) {
        self.last_sent += 1;
        let datagram = Datagram { version: self.version, sender: self.end, sequence: self.last_sent, body };
        send(socket, &self.cipher.seal(&datagram), self.peer);
    }

    /// `None` for a datagram that is forged, of another session, our own, repeated or overtaken. The inner `None` is
    /// for one that holds no frame.
    fn open(&mut self, bytes: &[u8]) -> Option<Option<Frame>> {
        let is_fresh = |it: &Datagram| it.sender != self.end && it.sequence > self.last_received;
        let datagram = self.cipher.open(bytes).filter(is_fresh)?;
        self.last_received = datagram.sequence;
        Some(Frame::parse(&datagram.body))
    }
}

/// A network that is down loses datagrams like any other, and may come back.
fn send(socket: &UdpSocket, bytes: &[u8], to: SocketAddr) {
    _ = socket.send_to(bytes, to);
}

fn receive(socket: &UdpSocket, deadline: Instant) -> io::Result<Option<(Vec<u8>, SocketAddr)>> {
    // A timeout of zero would mean none.
    let timeout = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
    socket.set_read_timeout(Some(timeout))?;
    // Windows makes an error of a datagram that does not fit.
    let mut bytes = vec![0; u16::MAX.into()];
    match socket.recv_from(&mut bytes) {
        Ok((size, source)) => Ok(Some((bytes[..size].into(), source))),
        Err(error) => match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => Ok(None),
            // On Windows, an earlier datagram found nobody there.
            ErrorKind::ConnectionReset => Ok(None),
            _ => Err(error),
        },
    }
}
