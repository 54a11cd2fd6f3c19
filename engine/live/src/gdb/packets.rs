//! The protocol's framing: `$data#checksum`, with acknowledgements, escapes and run-length coding.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

pub use crate::wire::Wire;

/// In bytes, once runs are expanded. No request of ours asks for half as much.
const PACKET_LIMIT: usize = 1 << 20;
/// Bytes between packets mean nothing, but a stub has no reason to send many.
const NOISE_LIMIT: usize = 64 << 10;
/// How many times in a row a packet may be damaged.
const RETRY_LIMIT: u32 = 3;
const INTERRUPT: u8 = 3;
const ESCAPE: u8 = b'}';

pub struct Link {
    wire: Box<dyn Wire>,
    pub uses_acks: bool,
    unread: Vec<u8>,
    last_sent: Vec<u8>,
    /// Both since the last good packet.
    noise: usize,
    retries: u32,
}

impl Link {
    pub fn new(wire: Box<dyn Wire>) -> Self {
        Link { wire, uses_acks: true, unread: Vec::new(), last_sent: Vec::new(), noise: 0, retries: 0 }
    }

    pub fn send(&mut self, data: &[u8]) -> io::Result<()> {
        self.last_sent = framed(data);
        self.wire.write_all(&self.last_sent).map_err(hung_up)
    }

    pub fn interrupt(&mut self) -> io::Result<()> {
        self.wire.write_all(&[INTERRUPT]).map_err(hung_up)
    }

    pub fn receive(&mut self, deadline: Instant) -> io::Result<Option<Vec<u8>>> {
        let mut is_late = false;
        loop {
            if let Some(data) = self.take_packet()? {
                return Ok(Some(data));
            }
            if is_late {
                return Ok(None);
            }
            // A timeout of zero would mean none.
            let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_micros(1));
            self.wire.set_timeout(left).map_err(hung_up)?;
            let mut bytes = [0; 16 << 10];
            match self.wire.read(&mut bytes) {
                Ok(0) => return Err(hung_up(ErrorKind::UnexpectedEof.into())),
                Ok(count) => self.unread.extend(&bytes[..count]),
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => {}
                    _ => return Err(hung_up(error)),
                },
            }
            is_late = Instant::now() >= deadline;
        }
    }

    /// Whether something has come that is no packet, or only the start of one.
    pub fn has_noise(&self) -> bool {
        self.noise > 1 || !self.unread.is_empty()
    }

    fn take_packet(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            let start = self.unread.iter().position(|&it| it == b'$').unwrap_or(self.unread.len());
            let is_refused = self.unread.drain(..start).any(|it| it == b'-');
            self.noise += start;
            if self.noise > NOISE_LIMIT {
                return Err(nonsense("a flood of bytes that are no packets"));
            }
            if is_refused && self.uses_acks {
                self.retry("refusals of every packet")?;
                self.wire.write_all(&self.last_sent).map_err(hung_up)?;
            }
            let end = self.unread.iter().position(|&it| it == b'#');
            if end.unwrap_or(self.unread.len()) > PACKET_LIMIT {
                return Err(too_long());
            }
            let Some(end) = end.filter(|it| it + 3 <= self.unread.len()) else { return Ok(None) };
            let packet = Vec::from_iter(self.unread.drain(..end + 3));
            let data = &packet[1..end];
            let is_whole = hex::decode(&packet[end + 1..]).is_ok_and(|it| it == [checksum(data)]);
            if self.uses_acks {
                self.wire.write_all(if is_whole { b"+" } else { b"-" }).map_err(hung_up)?;
            }
            if is_whole {
                (self.noise, self.retries) = (0, 0);
                return expanded(data).map(Some);
            }
            self.retry("packets with wrong checksums")?;
        }
    }

    fn retry(&mut self, cause: &str) -> io::Result<()> {
        self.retries += 1;
        if self.uses_acks && self.retries <= RETRY_LIMIT { Ok(()) } else { Err(nonsense(cause)) }
    }
}

pub fn framed(data: &[u8]) -> Vec<u8> {
    [b"$", data, format!("#{:02x}", checksum(data)).as_bytes()].concat()
}

pub fn escaped(bytes: &[u8]) -> Vec<u8> {
    let escape = |&it: &u8| if b"#$}*".contains(&it) { vec![ESCAPE, it ^ 0x20] } else { vec![it] };
    bytes.iter().flat_map(escape).collect()
}

pub fn unescaped(data: &[u8]) -> Vec<u8> {
    let mut data = data.iter().copied();
    let next = || data.next().and_then(|it| if it == ESCAPE { Some(data.next()? ^ 0x20) } else { Some(it) });
    std::iter::from_fn(next).collect()
}

pub fn nonsense(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("The stub has sent {what}."))
}

fn checksum(data: &[u8]) -> u8 {
    data.iter().fold(0, |sum, &it| sum.wrapping_add(it))
}

/// `0* ` is `0000`: the character after the star, less 29, counts the repeats.
fn expanded(data: &[u8]) -> io::Result<Vec<u8>> {
    let (mut whole, mut data) = (Vec::with_capacity(data.len()), data.iter());
    while let Some(&byte) = data.next() {
        if byte != b'*' {
            whole.push(byte);
            continue;
        }
        let run = whole.last().copied().zip(data.next().and_then(|it| it.checked_sub(29)));
        let (byte, count) = run.ok_or_else(|| nonsense("a packet with a damaged run"))?;
        whole.resize(whole.len() + usize::from(count), byte);
        if whole.len() > PACKET_LIMIT {
            return Err(too_long());
        }
    }
    Ok(whole)
}

fn too_long() -> io::Error {
    nonsense("a packet of more than 1 MiB")
}

fn hung_up(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof
        | ErrorKind::BrokenPipe
        | ErrorKind::ConnectionReset
        | ErrorKind::ConnectionAborted => io::Error::other("The stub has hung up."),
        _ => io::Error::other(format!("The connection to the stub has failed: {error}.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_and_escapes_are_as_in_the_manual() {
        assert_eq!(expanded(b"0* ").unwrap(), b"0000");
        assert_eq!(expanded(b"0*\"00").unwrap(), b"00000000");
        assert!(expanded(b"* ").is_err() && expanded(b"0*").is_err());
        assert_eq!(escaped(b"a}"), b"a}]");
        let all = Vec::from_iter(0..=255);
        assert_eq!(unescaped(&escaped(&all)), all);
        assert_eq!(framed(b"OK"), b"$OK#9a");
    }
}
