//! KD's packets, and the frames that carry them on either kind of connection.

use std::{io, time::Duration};

use wdbg_model::ReadExt;

/// Of a packet's payload, in bytes.
pub const PAYLOAD_LIMIT: usize = 4000;
const HEADER_SIZE: usize = 16;

pub const DATA_LEADER: [u8; 4] = *b"0000";
const CONTROL_LEADER: [u8; 4] = *b"iiii";
const BREAK_IN: u8 = b'b';
const ACKNOWLEDGE: u16 = 4;
const RESEND: u16 = 5;
const RESET: u16 = 6;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    pub kind: u16,
    pub payload: Vec<u8>,
}

impl Packet {
    pub const MANIPULATE: u16 = 2;
    pub const DEBUG_IO: u16 = 3;
    pub const STATE_CHANGE: u16 = 7;
    pub const TRACE_IO: u16 = 9;
    pub const CONTROL_REQUEST: u16 = 10;
    pub const FILE_IO: u16 = 11;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    Data {
        id: u32,
        packet: Packet,
    },
    Acknowledge {
        id: u32,
    },
    Resend,
    /// On KDNET, `id` is that of the sender's next packet.
    Reset {
        id: u32,
    },
    BreakIn,
}

/// What a [`Framing`] has received.
#[derive(Debug, PartialEq, Eq)]
pub enum Arrival {
    Frame(Frame),
    /// Something that was meant to be a packet.
    Damaged,
    /// KDNET has agreed on a new key, so the other end has started afresh.
    NewSession,
}

/// How packets are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    /// On a serial line, two ids take turns.
    Alternating,
    /// On KDNET, they rise by two.
    Rising,
}

/// Carries frames, and may lose, repeat or damage them. [`super::link::Link`] makes up for that.
pub trait Framing {
    fn numbering(&self) -> Numbering;

    /// A frame that has nobody to go to yet is simply lost.
    fn send(&mut self, frame: &Frame) -> io::Result<()>;

    /// `None` if nothing came in time. An error means that the connection is gone.
    fn receive(&mut self, timeout: Duration) -> io::Result<Option<Arrival>>;
}

/// What some bytes are the start of.
#[derive(Debug, PartialEq, Eq)]
pub enum Start {
    /// A frame of this many bytes, without a serial line's trailer.
    Frame(usize),
    TooShortToTell,
    Noise,
}

impl Frame {
    /// Without a serial line's trailer.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (leader, kind, id, payload) = match self {
            Frame::BreakIn => return vec![BREAK_IN],
            Frame::Data { id, packet } => (DATA_LEADER, packet.kind, *id, &packet.payload[..]),
            Frame::Acknowledge { id } => (CONTROL_LEADER, ACKNOWLEDGE, *id, &[][..]),
            Frame::Resend => (CONTROL_LEADER, RESEND, 0, &[][..]),
            Frame::Reset { id } => (CONTROL_LEADER, RESET, *id, &[][..]),
        };
        let (length, sum) = ((payload.len() as u16).to_le_bytes(), checksum(payload).to_le_bytes());
        [&leader[..], &kind.to_le_bytes(), &length, &id.to_le_bytes(), &sum, payload].concat()
    }

    /// The frame that `bytes` start with, if all of it is there and its checksum is right.
    pub fn parse(bytes: &[u8]) -> Option<Frame> {
        let Start::Frame(size) = Frame::measure(bytes) else { return None };
        if bytes[0] == BREAK_IN {
            return Some(Frame::BreakIn);
        }
        let (kind, id, payload) = (bytes.u16(4)?, bytes.u32(8)?, bytes.get(HEADER_SIZE..size)?);
        match kind {
            ACKNOWLEDGE => Some(Frame::Acknowledge { id }),
            RESEND => Some(Frame::Resend),
            RESET => Some(Frame::Reset { id }),
            _ if bytes.u32(12)? != checksum(payload) => None,
            _ => Some(Frame::Data { id, packet: Packet { kind, payload: payload.into() } }),
        }
    }

    /// The checksum leaves the header out, so only a kind and a length that make sense show that it is one.
    pub fn measure(bytes: &[u8]) -> Start {
        let starts_with = |leader: [u8; 4]| bytes.iter().zip(leader).all(|(&byte, it)| byte == it);
        let (is_data, is_control) = (starts_with(DATA_LEADER), starts_with(CONTROL_LEADER));
        match bytes.u16(4).zip(bytes.u16(6).map(usize::from)) {
            _ if bytes.first() == Some(&BREAK_IN) => Start::Frame(1),
            None if is_data || is_control => Start::TooShortToTell,
            Some((ACKNOWLEDGE..=RESET, _)) if is_control => Start::Frame(HEADER_SIZE),
            Some((
                Packet::MANIPULATE
                | Packet::DEBUG_IO
                | Packet::STATE_CHANGE
                | Packet::TRACE_IO..=Packet::FILE_IO,
                length @ ..=PAYLOAD_LIMIT,
            )) if is_data => Start::Frame(HEADER_SIZE + length),
            _ => Start::Noise,
        }
    }
}

fn checksum(payload: &[u8]) -> u32 {
    payload.iter().map(|&it| u32::from(it)).sum()
}
