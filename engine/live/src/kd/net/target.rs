//! The end that a kernel has.

use std::{
    io,
    net::{SocketAddr, UdpSocket},
    time::{Duration, Instant},
};

use super::{
    Key, Session, VERSION,
    datagram::{Channel, Cipher, Datagram},
    handshake::{Ticket, random},
};
use crate::kd::{
    link::End,
    packet::{Arrival, Frame, Framing, Numbering},
};

/// A kernel takes three seconds, which a user who is starting the debugger would only wait for.
const OFFER_EVERY: Duration = Duration::from_secs(1);
/// A kernel's first datagram in a session has this size, and holds no frame.
const GREETING_SIZE: usize = 12;

/// Offers go out only during [`Framing::receive`].
pub struct NetTarget {
    socket: UdpSocket,
    control: Cipher,
    host: Option<SocketAddr>,
    /// Of the last offer.
    ticket: Ticket,
    offer_at: Instant,
    /// The count of the offer that started the session. Answers to it and to earlier ones are replays.
    answered: u64,
    session: Option<Session>,
}

impl NetTarget {
    /// Without `host`, it waits to be called, as by a connection string that has `target=`.
    pub fn new(socket: UdpSocket, host: Option<SocketAddr>, key: &Key) -> io::Result<Self> {
        let (control, ticket) = (Cipher::control(key), Ticket { count: 0, identity: random()? });
        Ok(NetTarget { socket, control, host, ticket, offer_at: Instant::now(), answered: 0, session: None })
    }

    fn offer(&mut self, to: SocketAddr) {
        self.ticket.count += 1;
        let peer = self.session.as_ref().map(|it| it.peer);
        let body = self.ticket.offer([self.socket.local_addr().ok(), self.host, peer]);
        let offer = Datagram { version: VERSION, sender: End::Target, sequence: self.ticket.count, body };
        super::send(&self.socket, &self.control.seal(&offer), to);
    }

    fn take_control(&mut self, bytes: &[u8], source: SocketAddr) -> Option<Arrival> {
        let Datagram { body, .. } = self.control.open(bytes).filter(|it| it.sender == End::Host)?;
        if body.is_empty() {
            self.offer(source);
        }
        let is_fresh = |it: &Ticket| it.identity == self.ticket.identity && it.count > self.answered;
        self.answered = Ticket::of_answer(&body).filter(is_fresh)?.count;
        let session = Session::new(self.control.data(&body), End::Target, source, VERSION);
        self.session.insert(session).send(&self.socket, vec![0; GREETING_SIZE]);
        Some(Arrival::NewSession)
    }
}

impl Framing for NetTarget {
    fn numbering(&self) -> Numbering {
        Numbering::Rising
    }

    fn send(&mut self, frame: &Frame) -> io::Result<()> {
        if let Some(session) = &mut self.session {
            session.send(&self.socket, frame.to_bytes());
        }
        Ok(())
    }

    fn receive(&mut self, timeout: Duration) -> io::Result<Option<Arrival>> {
        let deadline = Instant::now() + timeout;
        loop {
            if Instant::now() >= self.offer_at {
                self.offer_at = Instant::now() + OFFER_EVERY;
                if let Some(host) = self.host.or(self.session.as_ref().map(|it| it.peer)) {
                    self.offer(host);
                }
            }
            let arrival =
                super::receive(&self.socket, deadline.min(self.offer_at))?.and_then(|(bytes, source)| {
                    match Channel::of(&bytes)? {
                        Channel::Control => self.take_control(&bytes, source),
                        Channel::Data => self.session.as_mut()?.open(&bytes)?.map(Arrival::Frame),
                    }
                });
            if arrival.is_some() || Instant::now() >= deadline {
                return Ok(arrival);
            }
        }
    }
}
