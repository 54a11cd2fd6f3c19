//! The debugger's end.

use std::{
    collections::HashMap,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket},
    time::{Duration, Instant},
};

use super::{
    Key, Session, VERSION,
    datagram::{Channel, Cipher, Datagram},
    handshake::{Identity, Offer},
};
use crate::kd::{
    link::End,
    packet::{Arrival, Frame, Framing, Numbering},
};

const CALL_EVERY: Duration = Duration::from_millis(500);
/// A target that has a session is called only once it has missed two offers.
const CALL_AFTER_SILENCE: Duration = Duration::from_secs(7);
/// Each answer that arrives starts a session, so offers that have piled up get only one.
const ANSWER_GAP: Duration = Duration::from_millis(500);
const PROPOSAL_LIMIT: usize = 4;
/// The key is wrong if this many offers fail to open before any has opened.
const UNREADABLE_LIMIT: u32 = 3;

pub struct NetHost {
    socket: UdpSocket,
    control: Cipher,
    /// It is called until it offers, and no other machine is listened to.
    target: Option<SocketAddr>,
    calls: u64,
    call_at: Instant,
    session: Option<(Identity, Session)>,
    /// Answers that the target has not yet been seen to take. A recorded offer thus cannot end the session.
    proposals: Vec<(Identity, Session)>,
    offers: HashMap<Identity, Offers>,
    unreadable_offers: u32,
    /// The first of a session, which comes after the news of that.
    held: Option<Frame>,
}

#[derive(Default)]
struct Offers {
    last_sequence: Option<u64>,
    answered_at: Option<Instant>,
}

impl NetHost {
    /// Listens on every IPv4 address, or only on the one that leads to `target`. That may also be `::`, for every IPv6
    /// address.
    pub fn listen(port: u16, key: &Key, target: Option<&str>) -> io::Result<Self> {
        let named = target.map_or(Ok((Ipv4Addr::UNSPECIFIED, port).into()), |it| find(it, port))?;
        let target = Some(named).filter(|it| !it.ip().is_unspecified());
        let mut own = target.map_or(Ok(named), address_towards)?;
        own.set_port(port);
        let socket = UdpSocket::bind(own).map_err(|error| {
            io::Error::other(format!("UDP port {port} cannot be used: {error}. Is another debugger on it?"))
        })?;
        Ok(NetHost {
            socket,
            control: Cipher::control(key),
            target,
            calls: 0,
            call_at: Instant::now(),
            session: None,
            proposals: Vec::new(),
            offers: HashMap::new(),
            unreadable_offers: 0,
            held: None,
        })
    }

    /// A target answers an empty datagram with an offer. One that was given no host's address needs it after each boot.
    fn call(&mut self, target: SocketAddr) {
        (self.calls, self.call_at) = (self.calls + 1, Instant::now() + CALL_EVERY);
        let call = Datagram { version: VERSION, sender: End::Host, sequence: self.calls, body: Vec::new() };
        super::send(&self.socket, &self.control.seal(&call), target);
    }

    fn take_control(&mut self, bytes: &[u8], source: SocketAddr) -> io::Result<()> {
        let Some(datagram) = self.control.open(bytes) else { return self.note_unreadable(source.ip()) };
        let Some(offer) = Offer::read(&datagram.body) else { return Ok(()) };
        let identity = offer.ticket.identity;
        let offers = self.offers.entry(identity).or_default();
        if Some(datagram.sequence) <= offers.last_sequence {
            return Ok(());
        }
        offers.last_sequence = Some(datagram.sequence);
        match &mut self.session {
            // Another machine with the same key.
            Some((_, session)) if session.peer.ip() != source.ip() => {}
            // A router may have given it another port.
            Some((own, session)) if offer.has_session && *own == identity => {
                (session.peer, self.call_at) = (source, Instant::now() + CALL_AFTER_SILENCE);
            }
            Some(_) if offer.has_session => {}
            _ if offers.answered_at.is_some_and(|it| it.elapsed() < ANSWER_GAP) => {}
            _ => {
                offers.answered_at = Some(Instant::now());
                let answer = Datagram { sender: End::Host, body: offer.ticket.answer()?, ..datagram };
                super::send(&self.socket, &self.control.seal(&answer), source);
                let session =
                    Session::new(self.control.data(&answer.body), End::Host, source, answer.version);
                self.proposals.insert(0, (identity, session));
                self.proposals.truncate(PROPOSAL_LIMIT);
            }
        }
        Ok(())
    }

    fn note_unreadable(&mut self, source: IpAddr) -> io::Result<()> {
        self.unreadable_offers += u32::from(self.offers.is_empty());
        if self.unreadable_offers < UNREADABLE_LIMIT {
            return Ok(());
        }
        Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!(
                "The key is wrong: {source} offers to be debugged, but with another. On the target, bcdedit \
                 /dbgsettings shows its key. If that is another machine, give each its own port."
            ),
        ))
    }

    fn take_data(&mut self, bytes: &[u8]) -> Option<Arrival> {
        if let Some(frame) = self.session.as_mut().and_then(|it| it.1.open(bytes)) {
            self.call_at = Instant::now() + CALL_AFTER_SILENCE;
            return frame.map(Arrival::Frame);
        }
        let mut proposals = self.proposals.iter_mut().enumerate();
        let (index, frame) = proposals.find_map(|(index, it)| Some((index, it.1.open(bytes)?)))?;
        // Later answers may still be on their way.
        self.proposals.truncate(index + 1);
        (self.session, self.held) = (self.proposals.pop(), frame);
        Some(Arrival::NewSession)
    }
}

impl Framing for NetHost {
    fn numbering(&self) -> Numbering {
        Numbering::Rising
    }

    fn send(&mut self, frame: &Frame) -> io::Result<()> {
        // These make a target speak, and so show that it has taken an answer.
        let is_greeting = matches!(frame, Frame::BreakIn | Frame::Reset { .. });
        for (_, session) in self.session.iter_mut().chain(self.proposals.iter_mut().filter(|_| is_greeting)) {
            session.send(&self.socket, frame.to_bytes());
        }
        Ok(())
    }

    fn receive(&mut self, timeout: Duration) -> io::Result<Option<Arrival>> {
        if let Some(frame) = self.held.take() {
            return Ok(Some(Arrival::Frame(frame)));
        }
        let deadline = Instant::now() + timeout;
        loop {
            if let Some(target) = self.target.filter(|_| Instant::now() >= self.call_at) {
                self.call(target);
            }
            let until = self.target.map_or(deadline, |_| deadline.min(self.call_at));
            let is_wanted = |source: SocketAddr| self.target.is_none_or(|it| it.ip() == source.ip());
            if let Some((bytes, source)) = super::receive(&self.socket, until)?.filter(|it| is_wanted(it.1)) {
                if Channel::of(&bytes) == Some(Channel::Control) {
                    self.take_control(&bytes, source)?;
                } else if let Some(arrival) = self.take_data(&bytes) {
                    return Ok(Some(arrival));
                }
            }
            if Instant::now() >= deadline {
                return Ok(None);
            }
        }
    }
}

/// IPv4 if it has that, as a target uses IPv6 only when it was told to.
fn find(name: &str, port: u16) -> io::Result<SocketAddr> {
    let found = (name, port).to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| io::Error::other("The machine that target= names cannot be found. Try its address."))
}

/// Connecting a UDP socket sends nothing, and only chooses a route.
fn address_towards(target: SocketAddr) -> io::Result<SocketAddr> {
    let any: IpAddr =
        if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let route = UdpSocket::bind((any, 0)).and_then(|it| it.connect(target).and_then(|()| it.local_addr()));
    route.map_err(|error| {
        io::Error::other(format!("The machine that target= names cannot be reached: {error}."))
    })
}
