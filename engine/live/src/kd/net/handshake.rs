//! What is said on the control channel. A target offers, every few seconds for as long as it runs, and a host's answer
//! starts a session with a key of its own.

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use wdbg_model::ReadExt;

const OFFER: [u8; 2] = [1, 1];
const OFFER_SIZE: usize = 344;
const ANSWER: [u8; 2] = [1, 2];
const ANSWER_SIZE: usize = 322;
/// Of the port of the host that an offer's sender has a session with.
const SESSION_PORT_OFFSET: u64 = 86;

/// A target has another at each boot.
pub type Identity = [u8; 24];

/// Names an offer. The answer repeats it.
#[derive(Clone, Copy)]
pub struct Ticket {
    /// It rises with each offer.
    pub count: u64,
    pub identity: Identity,
}

pub struct Offer {
    pub ticket: Ticket,
    /// If so, the offer only keeps the way open.
    pub has_session: bool,
}

impl Offer {
    pub fn read(body: &[u8]) -> Option<Self> {
        Some(Offer { ticket: Ticket::read(OFFER, body)?, has_session: body.u16(SESSION_PORT_OFFSET)? != 0 })
    }
}

impl Ticket {
    pub fn of_answer(body: &[u8]) -> Option<Self> {
        Ticket::read(ANSWER, body)
    }

    /// The addresses are the target's own, that of the host it was set up for, and that of the host in its session.
    pub fn offer(self, addresses: [Option<SocketAddr>; 3]) -> Vec<u8> {
        let mut body = self.write(OFFER);
        for address in addresses.map(|it| it.unwrap_or(([0; 4], 0).into())) {
            body.extend(match address.ip() {
                IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
                IpAddr::V6(ip) => ip.octets(),
            });
            body.extend(address.port().to_be_bytes());
        }
        body.resize(OFFER_SIZE, 0);
        body
    }

    pub fn answer(self) -> io::Result<Vec<u8>> {
        let mut body = self.write(ANSWER);
        body.extend(random::<32>()?);
        body.resize(ANSWER_SIZE, 0);
        Ok(body)
    }

    fn read(kind: [u8; 2], body: &[u8]) -> Option<Self> {
        let rest = body.strip_prefix(&kind)?;
        Some(Ticket { count: rest.u64(0)?, identity: rest.array(8)? })
    }

    fn write(self, kind: [u8; 2]) -> Vec<u8> {
        [&kind[..], &self.count.to_le_bytes(), &self.identity].concat()
    }
}

pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}
