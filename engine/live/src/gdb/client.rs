//! Requests and their replies. It knows nothing of processes or processors.

use std::cell::{Cell, OnceCell, RefCell};
use std::io;
use std::time::{Duration, Instant};

use super::packets::{Link, Wire, escaped, nonsense, unescaped};
use super::replies::{Stop, ThreadId, number};
use super::xml;

/// For each reply, but for one that waits for the target to stop.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// In bytes: of a description, a list or a file.
const DOCUMENT_LIMIT: usize = 16 << 20;
const THREAD_LIMIT: usize = 1 << 16;
/// In bytes, of the program's output that nobody has taken.
const BACKLOG: usize = 1 << 20;
/// What a packet needs besides its data.
const OVERHEAD: usize = 48;
const OFFER: &str = "qSupported:multiprocess+;swbreak+;hwbreak+;fork-events+;vfork-events+;exec-events+;\
                     no-resumed+;vContSupported+;xmlRegisters=i386";

/// Once the link has failed, or the stub has made no sense, every request gives that same error.
pub struct Client {
    link: RefCell<Link>,
    failure: OnceCell<String>,
    features: Vec<String>,
    /// How many bytes fit in a packet, each as two characters.
    pub chunk_size: usize,
    has_actions: bool,
    is_running: Cell<bool>,
    selected: Cell<Option<ThreadId>>,
    printed: RefCell<Vec<u8>>,
}

/// What a thread is to do. Without a thread, it is for all the others.
#[derive(Clone, Copy)]
pub struct Action {
    pub thread: Option<ThreadId>,
    pub steps: bool,
    /// By GDB's numbers.
    pub signal: Option<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Done,
    Refused,
    Unsupported,
}

impl Client {
    pub fn new(wire: Box<dyn Wire>) -> io::Result<Self> {
        let mut it = Client {
            link: Link::new(wire).into(),
            failure: OnceCell::new(),
            features: Vec::new(),
            chunk_size: 0,
            has_actions: false,
            is_running: Cell::new(false),
            selected: Cell::new(None),
            printed: RefCell::default(),
        };
        let mut reply = it.ask(OFFER)?;
        // QEMU stops a running machine when a debugger connects, and says so unasked.
        if reply.starts_with(b"T0") {
            reply = it.reply()?;
        }
        it.features = String::from_utf8_lossy(&reply).split(';').map(String::from).collect();
        let size = it.features.iter().find_map(|it| number(it.strip_prefix("PacketSize=")?));
        it.chunk_size = (size.unwrap_or(400).clamp(2 * OVERHEAD as u64, 1 << 18) as usize - OVERHEAD) / 2;
        if it.supports("QStartNoAckMode") && it.order("QStartNoAckMode")? == Answer::Done {
            it.link.get_mut().uses_acks = false;
        }
        let actions = it.ask("vCont?")?;
        it.has_actions =
            [b"c", b"s"].iter().all(|&name| actions.split(|&it| it == b';').any(|it| it == name));
        Ok(it)
    }

    pub fn supports(&self, feature: &str) -> bool {
        self.features.iter().any(|it| it.strip_suffix('+') == Some(feature))
    }

    pub fn is_running(&self) -> bool {
        self.is_running.get()
    }

    pub fn failure(&self) -> Option<io::Error> {
        self.failure.get().cloned().map(io::Error::other)
    }

    pub fn fail(&self, error: io::Error) -> io::Error {
        io::Error::other(self.failure.get_or_init(|| error.to_string()).clone())
    }

    pub fn ask(&self, request: impl AsRef<[u8]>) -> io::Result<Vec<u8>> {
        self.send(request.as_ref())?;
        self.reply()
    }

    pub fn order(&self, request: impl AsRef<[u8]>) -> io::Result<Answer> {
        match &self.ask(&request)?[..] {
            b"OK" => Ok(Answer::Done),
            b"" => Ok(Answer::Unsupported),
            [b'E', ..] => Ok(Answer::Refused),
            _ => Err(self.senseless(request.as_ref())),
        }
    }

    /// For a request that has no reply.
    pub fn send(&self, request: &[u8]) -> io::Result<()> {
        if self.is_running() {
            return Err(self.failure().unwrap_or_else(|| io::Error::other("The target is running.")));
        }
        self.with_link(|link| link.send(request))
    }

    /// Names only the request's kind, since the rest may be the target's memory.
    pub fn senseless(&self, request: &[u8]) -> io::Error {
        let is_word = request.first().is_some_and(|it| b"qQv".contains(it));
        let length =
            if is_word { request.iter().take_while(|it| it.is_ascii_alphabetic()).count() } else { 1 };
        let kind = String::from_utf8_lossy(&request[..length]);
        self.fail(nonsense(format_args!("a reply to '{kind}' that makes no sense")))
    }

    pub fn deaf(&self) -> io::Error {
        self.fail(io::Error::other(format!(
            "The stub has not stopped its target within {PATIENCE:?} of being asked."
        )))
    }

    /// Makes it the thread whose registers, address space and signal are meant. Says whether it is there.
    pub fn select(&self, thread: ThreadId) -> io::Result<bool> {
        if self.selected.get() != Some(thread) {
            let is_there = self.order(format!("Hg{thread}"))? != Answer::Refused;
            self.selected.set(is_there.then_some(thread));
        }
        Ok(self.selected.get().is_some())
    }

    /// At most [`Self::chunk_size`] bytes, and fewer where there is a hole.
    pub fn read_memory(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let length = length.min(self.chunk_size);
        match self.ask(format!("m{address:x},{length:x}"))? {
            reply if is_refusal(&reply) => Ok(Vec::new()),
            reply => {
                hex::decode(reply).ok().filter(|it| it.len() <= length).ok_or_else(|| self.senseless(b"m"))
            }
        }
    }

    pub fn write_memory(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        for (index, chunk) in bytes.chunks(self.chunk_size).enumerate() {
            let at = address.wrapping_add((index * self.chunk_size) as u64);
            if self.order(format!("M{at:x},{:x}:{}", chunk.len(), hex::encode(chunk)))? != Answer::Done {
                return Err(io::Error::other(format!("The memory at {at:#x} cannot be written.")));
            }
        }
        Ok(())
    }

    /// `None` if the stub has no such thing.
    pub fn read_object(&self, object: &str, annex: &str) -> io::Result<Option<Vec<u8>>> {
        if !self.supports(&format!("qXfer:{object}:read")) {
            return Ok(None);
        }
        self.gather(|offset| {
            let head = format!("qXfer:{object}:read:");
            let tail = format!(":{offset:x},{:x}", self.chunk_size);
            match &self.ask([head.as_bytes(), &escaped(annex.as_bytes()), tail.as_bytes()].concat())?[..] {
                [kind @ (b'm' | b'l'), data @ ..] => Ok(Some((unescaped(data), *kind == b'l'))),
                [] | [b'E', ..] => Ok(None),
                _ => Err(self.senseless(b"qXfer")),
            }
        })
    }

    pub fn write_object(&self, object: &str, bytes: &[u8]) -> io::Result<()> {
        self.ask([format!("qXfer:{object}:write::0:").as_bytes(), &escaped(bytes)].concat()).map(drop)
    }

    /// A text file of the stub's machine, if the stub lets it be read.
    pub fn read_file(&self, path: &str) -> io::Result<Option<String>> {
        let call = |request: String| {
            let reply = self.ask(format!("vFile:{request}"))?;
            let mut parts = reply.splitn(2, |&it| it == b';');
            let result = parts.next().and_then(|it| number(str::from_utf8(it.strip_prefix(b"F")?).ok()?));
            io::Result::Ok(result.map(|it| (it, unescaped(parts.next().unwrap_or_default()))))
        };
        let Some((file, _)) = call(format!("open:{},0,0", hex::encode(path)))? else { return Ok(None) };
        let bytes = self.gather(|offset| {
            let read = call(format!("pread:{file:x},{:x},{offset:x}", self.chunk_size))?;
            Ok(read.map(|(count, data)| (data, count == 0)))
        })?;
        call(format!("close:{file:x}"))?;
        Ok(bytes.map(|it| String::from_utf8_lossy(&it).into_owned()))
    }

    /// Each with its name. A stub that knows nothing of threads has none.
    pub fn threads(&self) -> io::Result<Vec<(ThreadId, Option<String>)>> {
        let mut threads = Vec::new();
        let mut add = |id: Option<&str>, name: Option<&str>| {
            let id = id.and_then(ThreadId::parse).filter(|_| threads.len() < THREAD_LIMIT);
            threads.push((id.ok_or_else(|| self.senseless(b"qfThreadInfo"))?, name.map(String::from)));
            io::Result::Ok(())
        };
        if let Some(list) = self.read_object("threads", "")? {
            for thread in xml::elements(&list).map_err(|it| self.fail(it))? {
                if thread.name == "thread" {
                    add(thread.get("id"), thread.get("name"))?;
                }
            }
            return Ok(threads);
        }
        let list = self.gather(|offset| {
            Ok(Some(
                match self.ask(if offset == 0 { "qfThreadInfo" } else { "qsThreadInfo" })?.split_first() {
                    Some((b'm', ids)) => ([ids, b","].concat(), false),
                    _ => (Vec::new(), true),
                },
            ))
        })?;
        for id in String::from_utf8_lossy(&list.unwrap_or_default()).split_terminator(',') {
            add(Some(id), None)?;
        }
        Ok(threads)
    }

    /// Threads without an action stay still, unless the stub is too simple for that.
    pub fn resume(&self, actions: &[Action]) -> io::Result<()> {
        let letter = |action: &Action| match (action.signal, action.steps) {
            (None, false) => "c".into(),
            (None, true) => "s".into(),
            (Some(signal), false) => format!("C{signal:02x}"),
            (Some(signal), true) => format!("S{signal:02x}"),
        };
        if let (false, Some(first)) = (self.has_actions, actions.first()) {
            return self.resume_by(first.thread.filter(|_| first.steps), &letter(first));
        }
        let whose = |action: &Action| action.thread.map(|it| format!(":{it}")).unwrap_or_default();
        let list = String::from_iter(actions.iter().map(|it| format!(";{}{}", letter(it), whose(it))));
        if list.len() > 2 * self.chunk_size {
            return Err(io::Error::other("The stub cannot keep some threads still among so many."));
        }
        self.set_going(&format!("vCont{list}"))
    }

    pub fn resume_backwards(&self, stepping: Option<ThreadId>) -> io::Result<()> {
        self.resume_by(stepping, if stepping.is_some() { "bs" } else { "bc" })
    }

    pub fn interrupt(&self) -> io::Result<()> {
        self.with_link(Link::interrupt)
    }

    pub fn wait(&self, deadline: Instant) -> io::Result<Option<Stop>> {
        while let Some(packet) = self.with_link(|link| link.receive(deadline))? {
            if !self.keep_if_output(&packet) {
                self.is_running.set(false);
                let stop = Stop::parse(&packet).ok_or_else(|| nonsense("a stop reply that makes no sense"));
                return stop.map(Some).map_err(|it| self.fail(it));
            }
            if Instant::now() >= deadline {
                break;
            }
        }
        Ok(None)
    }

    /// What the program has printed through the stub.
    pub fn take_output(&self) -> Vec<u8> {
        self.printed.take()
    }

    fn resume_by(&self, thread: Option<ThreadId>, request: &str) -> io::Result<()> {
        self.order(thread.map_or("Hc-1".into(), |it| format!("Hc{it}")))?;
        self.set_going(request)
    }

    fn set_going(&self, request: &str) -> io::Result<()> {
        self.send(request.as_bytes())?;
        self.is_running.set(true);
        // A stub may select the thread that stops.
        self.selected.set(None);
        Ok(())
    }

    fn reply(&self) -> io::Result<Vec<u8>> {
        let deadline = Instant::now() + PATIENCE;
        self.with_link(|link| {
            while let Some(packet) = link.receive(deadline)? {
                if !self.keep_if_output(&packet) {
                    return Ok(packet);
                }
                if Instant::now() >= deadline {
                    break;
                }
            }
            Err(match link.has_noise() {
                true => nonsense("something that is not GDB's remote protocol"),
                false => io::Error::other(format!("The stub has not answered for {PATIENCE:?}.")),
            })
        })
    }

    fn keep_if_output(&self, packet: &[u8]) -> bool {
        let Some(Ok(bytes)) = packet.strip_prefix(b"O").map(hex::decode) else { return false };
        let printed = &mut *self.printed.borrow_mut();
        printed.extend(bytes.iter().take(BACKLOG - printed.len()));
        true
    }

    /// Joins the parts that `read` gives for each offset, until it says that one is the last.
    fn gather(
        &self,
        read: impl Fn(usize) -> io::Result<Option<(Vec<u8>, bool)>>,
    ) -> io::Result<Option<Vec<u8>>> {
        let (mut whole, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        while let Some((part, is_last)) = read(whole.len())? {
            whole.extend(&part);
            if is_last {
                return Ok(Some(whole));
            }
            if part.is_empty() || whole.len() > DOCUMENT_LIMIT || Instant::now() >= deadline {
                return Err(self.fail(nonsense("a reply in parts that do not end")));
            }
        }
        Ok(None)
    }

    fn with_link<T>(&self, act: impl FnOnce(&mut Link) -> io::Result<T>) -> io::Result<T> {
        self.failure().map_or(Ok(()), Err)?;
        act(&mut self.link.borrow_mut()).map_err(|it| self.fail(it))
    }
}

/// Data in hex may start with an E too, but has an even length and no dot.
pub fn is_refusal(reply: &[u8]) -> bool {
    matches!(reply, [] | [b'E', _, _] | [b'E', b'.', ..])
}
