//! Delivers packets once each and in order, for either end of either kind of connection.

use std::{
    collections::VecDeque,
    io, mem,
    time::{Duration, Instant},
};

use super::packet::{Arrival, Frame, Framing, Numbering, Packet};

const SERIAL_FIRST_ID: u32 = 0x8080_0000;
/// In the id of a serial target's first packet.
const SYNC: u32 = 0x800;
const NET_HOST_FIRST_ID: u32 = 0x8000_0000;
/// The longest packet takes 350 ms at 115,200 baud.
const RESEND_AFTER: Duration = Duration::from_millis(500);
/// The wait doubles up to this. After a reboot, WinDbg says nothing until the line has been quiet for half a second.
const SLOWEST_RESEND: Duration = Duration::from_secs(2);
/// Some hosts answer a reset that they were not waiting for. If each of those were answered, it would never end.
const ECHO_TIME: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Host,
    Target,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Incoming {
    Packet(Packet),
    /// Only a target gets this.
    BreakIn,
    /// A host has asked for a reset, and has been answered; or a target has answered one.
    Reset,
    /// The other end has started afresh, and what was still to be sent has been dropped. A serial kernel says so
    /// when it boots, and when it has given up on its debugger. KDNET does at each new key.
    Restarted,
}

/// It never waits by itself: packets are sent again, and acknowledged, only during [`Link::receive`] and
/// [`Link::flush`]. It never gives up either. An error means that the connection is gone.
pub struct Link {
    framing: Box<dyn Framing>,
    end: End,
    /// The first of them is on its way, with `next_id`.
    outbox: VecDeque<Packet>,
    next_id: u32,
    sent_at: Instant,
    patience: Duration,
    /// How often the first of the outbox has been sent.
    copies: u32,
    /// A serial kernel takes a copy that crosses its answer for an acknowledgement, and asks for it again. To send the
    /// next packet twice for that would start the same over, and the kernel finds break-ins among the bytes of a copy.
    expects_stale_resend: bool,
    /// `None` until the other end has given one.
    expected_id: Option<u32>,
    /// The last packet, if it had [`SYNC`]. Only its bytes tell a repeat of it from another start.
    last_sync: Option<Packet>,
    answered_reset_at: Option<Instant>,
    inbox: VecDeque<Incoming>,
}

impl Link {
    pub fn new(framing: Box<dyn Framing>, end: End) -> Self {
        let (outbox, inbox, sent_at, patience) =
            (VecDeque::new(), VecDeque::new(), Instant::now(), RESEND_AFTER);
        let mut link = Link {
            framing,
            end,
            outbox,
            next_id: 0,
            sent_at,
            patience,
            copies: 0,
            expects_stale_resend: false,
            expected_id: None,
            last_sync: None,
            answered_reset_at: None,
            inbox,
        };
        link.restart();
        link
    }

    /// It goes once those before it are acknowledged.
    pub fn send(&mut self, packet: Packet) -> io::Result<()> {
        self.outbox.push_back(packet);
        if self.outbox.len() == 1 { self.transmit() } else { Ok(()) }
    }

    /// Whether all that was sent has been acknowledged.
    pub fn is_idle(&self) -> bool {
        self.outbox.is_empty()
    }

    /// Waits for [`Link::is_idle`], and says whether it came about. What arrives meanwhile is kept.
    pub fn flush(&mut self, timeout: Duration) -> io::Result<bool> {
        self.run_until(timeout, Self::is_idle)?;
        Ok(self.is_idle())
    }

    pub fn receive(&mut self, timeout: Duration) -> io::Result<Option<Incoming>> {
        self.run_until(timeout, |it| !it.inbox.is_empty())?;
        Ok(self.inbox.pop_front())
    }

    /// Nothing acknowledges it, so it may have to be repeated.
    pub fn break_in(&mut self) -> io::Result<()> {
        self.framing.send(&Frame::BreakIn)
    }

    /// Asks a target to agree on ids, and drops what was still to be sent. A kernel that is stopped answers, and then
    /// repeats its last packet if that was not acknowledged, or else its state change. One that runs does not listen.
    pub fn reset(&mut self) -> io::Result<()> {
        self.outbox.clear();
        if self.is_serial() {
            self.restart();
        }
        self.framing.send(&Frame::Reset { id: self.next_id })
    }

    /// Forgets the other end, as a serial kernel does when it boots.
    pub fn restart(&mut self) {
        self.outbox.clear();
        (self.next_id, self.expected_id) = match (self.framing.numbering(), self.end) {
            (Numbering::Alternating, End::Host) => (SERIAL_FIRST_ID, None),
            (Numbering::Alternating, End::Target) => (SERIAL_FIRST_ID | SYNC, Some(SERIAL_FIRST_ID)),
            (Numbering::Rising, End::Host) => (NET_HOST_FIRST_ID, None),
            (Numbering::Rising, End::Target) => (0, None),
        };
    }

    pub fn is_serial(&self) -> bool {
        self.framing.numbering() == Numbering::Alternating
    }

    fn run_until(&mut self, timeout: Duration, is_done: fn(&Self) -> bool) -> io::Result<()> {
        let (deadline, mut is_late) = (Instant::now() + timeout, false);
        while !is_done(self) && !is_late {
            let until = if self.is_idle() { deadline } else { deadline.min(self.sent_at + self.patience) };
            match self.framing.receive(until.saturating_duration_since(Instant::now()))? {
                Some(Arrival::Frame(frame)) => self.handle(frame)?,
                Some(Arrival::Damaged) => self.framing.send(&Frame::Resend)?,
                Some(Arrival::NewSession) => self.note_restart(),
                None => {}
            }
            if !self.is_idle() && self.sent_at.elapsed() >= self.patience {
                self.patience = SLOWEST_RESEND.min(2 * self.patience);
                self.transmit()?;
            }
            is_late = Instant::now() >= deadline;
        }
        Ok(())
    }

    fn handle(&mut self, frame: Frame) -> io::Result<()> {
        self.patience = RESEND_AFTER;
        match frame {
            Frame::Data { id, packet } => self.accept(id, packet)?,
            Frame::Acknowledge { id } if self.plain(id) == self.plain(self.next_id) => self.advance()?,
            Frame::Acknowledge { .. } => {}
            Frame::Resend if mem::take(&mut self.expects_stale_resend) => {}
            Frame::Resend => self.transmit()?,
            Frame::Reset { id } => {
                if self.is_serial() {
                    (self.next_id, self.last_sync) = (SERIAL_FIRST_ID, None);
                }
                self.expected_id = Some(if self.is_serial() { SERIAL_FIRST_ID } else { id });
                if self.end == End::Target && self.answered_reset_at.is_none_or(|it| it.elapsed() > ECHO_TIME)
                {
                    self.framing.send(&Frame::Reset { id: self.next_id })?;
                    self.answered_reset_at = Some(Instant::now());
                }
                self.inbox.push_back(Incoming::Reset);
                self.transmit()?;
            }
            Frame::BreakIn if self.end == End::Target && self.inbox.back() != Some(&Incoming::BreakIn) => {
                self.inbox.push_back(Incoming::BreakIn);
            }
            Frame::BreakIn => {}
        }
        Ok(())
    }

    fn accept(&mut self, id: u32, packet: Packet) -> io::Result<()> {
        let plain = self.plain(id);
        self.framing.send(&Frame::Acknowledge { id: plain })?;
        let is_sync = self.end == End::Host && id != plain && plain == SERIAL_FIRST_ID;
        let is_new = match (self.framing.numbering(), self.expected_id) {
            _ if is_sync => self.last_sync.as_ref() != Some(&packet),
            (_, None) => true,
            (Numbering::Alternating, Some(expected)) => plain == expected,
            (Numbering::Rising, Some(expected)) => id.wrapping_sub(expected).cast_signed() >= 0,
        };
        if !is_new {
            return Ok(());
        }
        if is_sync {
            self.note_restart();
        }
        (self.expected_id, self.last_sync) = (Some(self.after(id)), is_sync.then(|| packet.clone()));
        let is_unasked = packet.kind == Packet::STATE_CHANGE && self.is_serial();
        self.inbox.push_back(Incoming::Packet(packet));
        // The acknowledgement was probably lost. For a target that is certain, since a host only ever answers.
        match self.end {
            End::Target => self.advance(),
            End::Host if is_unasked => Ok(()),
            End::Host => self.transmit(),
        }
    }

    fn note_restart(&mut self) {
        self.restart();
        self.inbox.push_back(Incoming::Restarted);
    }

    fn advance(&mut self) -> io::Result<()> {
        if self.outbox.pop_front().is_some() {
            self.next_id = self.after(self.next_id);
            self.expects_stale_resend =
                mem::take(&mut self.copies) > 1 && self.end == End::Host && self.is_serial();
        }
        self.transmit()
    }

    fn transmit(&mut self) -> io::Result<()> {
        let Some(packet) = self.outbox.front().cloned() else { return Ok(()) };
        self.framing.send(&Frame::Data { id: self.next_id, packet })?;
        (self.sent_at, self.copies) = (Instant::now(), self.copies.saturating_add(1));
        Ok(())
    }

    fn plain(&self, id: u32) -> u32 {
        if self.is_serial() { id & !SYNC } else { id }
    }

    fn after(&self, id: u32) -> u32 {
        if self.is_serial() { self.plain(id) ^ 1 } else { id.wrapping_add(2) }
    }
}
