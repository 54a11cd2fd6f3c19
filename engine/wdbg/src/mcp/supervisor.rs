//! The set of sessions: which is current, and which makes room for a new one.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::{task::JoinHandle, time::Instant};
use wdbg_protocol::tools::{
    Category, Failure,
    sessions::{Level, State, Status},
};

use super::{
    log::Log,
    session::{Answer, Opener, Session},
};

const SESSION_LIMIT: usize = 4;
/// How many sessions are remembered after they end.
const HISTORY: usize = 32;

pub struct Supervisor {
    pub log: Arc<Log>,
    pub timeout: Duration,
    /// The oldest comes first.
    sessions: Mutex<Vec<Arc<Session>>>,
}

impl Supervisor {
    pub fn new(timeout: Duration) -> Arc<Self> {
        Arc::new(Supervisor { log: Arc::default(), timeout, sessions: Mutex::default() })
    }

    /// That of a call that begins now.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// The open goes on whether or not its answer is awaited.
    pub fn open(self: &Arc<Self>, opener: Opener) -> Result<(Arc<Session>, JoinHandle<Answer>), Failure> {
        if self.live().iter().filter(|session| !session.is_spare()).count() >= SESSION_LIMIT {
            self.log.add(Level::Warn, None, "an open was refused, as all sessions are busy");
            return Err(no_room());
        }
        // Random, so that an id from before a restart names no other target.
        let id = format!("sess-{:08x}", fastrand::u32(..));
        let (session, waiting) = Session::start(id, opener, self.log.clone())?;
        let mut sessions = self.sessions();
        let excess = sessions.len().saturating_sub(HISTORY);
        sessions.extract_if(..excess, |it| !it.state().is_live() && it.is_idle()).for_each(drop);
        sessions.push(session.clone());

        let (supervisor, newcomer) = (self.clone(), session.clone());
        let opening = async move {
            let result = waiting.answer().await?;
            newcomer.ensure_live()?;
            supervisor.make_room_for(&newcomer).map(|()| result)
        };
        Ok((session, tokio::spawn(opening)))
    }

    /// Only once it is open, so that a slip in a path costs no session.
    fn make_room_for(&self, newcomer: &Arc<Session>) -> Result<(), Failure> {
        let others = self.live().into_iter().filter(|it| it.state() == State::Open && it.id != newcomer.id);
        let others = Vec::from_iter(others);
        if others.len() < SESSION_LIMIT {
            return Ok(());
        }
        let oldest_spare = others.iter().find(|session| session.is_spare());
        oldest_spare.unwrap_or(newcomer).end("its place was needed for another session");
        oldest_spare.map(drop).ok_or_else(no_room)
    }

    pub fn live(&self) -> Vec<Arc<Session>> {
        self.sessions().iter().filter(|session| session.state().is_live()).cloned().collect()
    }

    /// The session of this id, or else the current one.
    pub fn choose(&self, id: Option<&str>) -> Result<Arc<Session>, Failure> {
        let session = match id {
            None => self.live().pop().ok_or("No session is open. Open a target first, as with open_dump."),
            Some(id) => {
                self.find(id).ok_or("No session has this id. session_status lists those that are open.")
            }
        };
        let session = session.map_err(|message| Category::StaleSession.because(message))?;
        session.ensure_live().map(|()| session)
    }

    pub fn status(&self, id: Option<&str>) -> Status {
        let live = self.live();
        let current = live.last().map(|session| session.id.clone());
        let shown = id.map_or(live, |id| Vec::from_iter(self.find(id)));
        Status {
            sessions: shown.iter().map(|it| it.status(current.as_ref() == Some(&it.id))).collect(),
            max_sessions: SESSION_LIMIT,
            unknown_handle: id.is_some() && shown.is_empty(),
        }
    }

    pub async fn end_all(&self) {
        let end = |session: &Arc<Session>| {
            (session.clone(), session.state().is_live(), session.end("the client has gone"))
        };
        let endings = Vec::from_iter(self.sessions().iter().map(end));
        for (session, was_live, ending) in endings {
            // The client can no longer be told, and the operator must know.
            for armed in ending.await.into_iter().flat_map(|it| it.still_armed).filter(|_| was_live) {
                writeln!(io::stderr(), "wdbg: a target was left with {armed}").ok();
            }
            if let Some(risk) = session.risk() {
                writeln!(io::stderr(), "wdbg: the process of {} died or was killed. {risk}.", session.id)
                    .ok();
            }
        }
    }

    fn find(&self, id: &str) -> Option<Arc<Session>> {
        self.sessions().iter().find(|session| session.id == id).cloned()
    }

    fn sessions(&self) -> MutexGuard<'_, Vec<Arc<Session>>> {
        self.sessions.lock().expect("no panic")
    }
}

fn no_room() -> Failure {
    Category::Capacity
        .because(format!("All {SESSION_LIMIT} sessions are busy or have a live process. Try again when one is done, or end one."))
}
