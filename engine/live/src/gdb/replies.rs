//! What a stub says when its target stops.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId {
    /// Only a stub with the multiprocess extensions gives it.
    pub process: Option<u32>,
    pub id: u32,
}

/// Signals have GDB's own numbers here.
#[derive(Debug, PartialEq)]
pub enum Stop {
    Signal {
        signal: u8,
        thread: Option<ThreadId>,
        cause: Cause,
    },
    Exited(u32),
    Killed(u8),
    /// The threads that were resumed have all ended.
    Idle,
    /// It has not been resumed at all.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Unsaid,
    /// The instruction pointer has been put back to it.
    Breakpoint,
    Access(u64),
    Fork {
        child: ThreadId,
        shares_memory: bool,
    },
    /// The child of a `vfork` has let go of its parent's memory.
    MemoryReturned,
    Exec,
    EndOfRecording,
}

impl ThreadId {
    /// `p1f4.1f5`, or `1f5`.
    pub fn parse(text: &str) -> Option<Self> {
        let part = |text| u32::try_from(number(text)?).ok();
        Some(match text.strip_prefix('p').and_then(|it| it.split_once('.')) {
            Some((process, id)) => ThreadId { process: Some(part(process)?), id: part(id)? },
            None => ThreadId { process: None, id: part(text)? },
        })
    }

    /// The request that detaches from its process.
    pub fn farewell(self) -> String {
        self.process.map_or("D".into(), |it| format!("D;{it:x}"))
    }
}

impl fmt::Display for ThreadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.process.iter().try_for_each(|it| write!(f, "p{it:x}."))?;
        write!(f, "{:x}", self.id)
    }
}

impl Stop {
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let text = str::from_utf8(packet).ok()?;
        let first_number = |rest: &str| number(rest.split(';').next()?);
        Some(match text.split_at_checked(1).unwrap_or(("E", "")) {
            ("S" | "T", rest) => {
                let (signal, fields) = rest.split_at_checked(2)?;
                let (mut thread, mut cause) = (None, Cause::Unsaid);
                for field in fields.split_terminator(';') {
                    match field.split_once(':')? {
                        ("thread", id) => thread = Some(ThreadId::parse(id)?),
                        ("swbreak" | "hwbreak", _) => cause = Cause::Breakpoint,
                        ("watch" | "rwatch" | "awatch", address) => cause = Cause::Access(number(address)?),
                        (kind @ ("fork" | "vfork"), child) => {
                            cause =
                                Cause::Fork { child: ThreadId::parse(child)?, shares_memory: kind == "vfork" }
                        }
                        ("vforkdone", _) => cause = Cause::MemoryReturned,
                        ("exec", _) => cause = Cause::Exec,
                        ("replaylog", _) => cause = Cause::EndOfRecording,
                        _ => {}
                    }
                }
                Stop::Signal { signal: number(signal)? as u8, thread, cause }
            }
            ("W", rest) => Stop::Exited(first_number(rest)? as u32),
            ("X", rest) => Stop::Killed(first_number(rest)? as u8),
            ("N", "") => Stop::Idle,
            ("E", _) => Stop::Refused,
            _ => return None,
        })
    }
}

pub fn number(hex: &str) -> Option<u64> {
    u64::from_str_radix(hex, 16).ok()
}
