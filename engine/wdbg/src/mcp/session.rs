//! The server's end of one worker: its state, and the queue of its calls.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use tokio::{
    sync::{self, OwnedMutexGuard, mpsc, oneshot, watch},
    time::{Instant, timeout_at},
};
use wdbg_protocol::tools::{
    Category, Failure, ToolResult,
    live::TargetState,
    name_of,
    sessions::{Ended, Level, SessionStatus, State},
};

use super::{
    kernels,
    log::Log,
    secure,
    worker::{self, GRACE, Job, Note, Order},
};
use crate::subprocess::Subprocess;

pub type Answer = Result<ToolResult, Failure>;

/// How to open a target, and what to call it.
pub struct Opener {
    pub tool: &'static str,
    pub kind: &'static str,
    pub target: String,
    pub job: Job,
}

pub struct Session {
    pub id: String,
    pub kind: &'static str,
    pub target: String,
    pub created: Instant,
    parting: Duration,
    /// Held from when a job is sent until it is answered, even if its caller has given up.
    turn: Arc<sync::Mutex<()>>,
    inner: Mutex<Inner>,
    has_exited: watch::Sender<bool>,
    log: Arc<Log>,
}

struct Inner {
    process: Subprocess,
    state: State,
    since: Instant,
    running: Option<Running>,
    target_state: Option<TargetState>,
    /// That of the process that is debugged.
    target_id: Option<u32>,
    /// `None` until the worker has left its target.
    still_armed: Option<Vec<String>>,
}

struct Running {
    tool: &'static str,
    started: Instant,
    cleanup_deadline: Option<Instant>,
    caller: oneshot::Sender<Answer>,
    _turn: OwnedMutexGuard<()>,
}

/// Interrupts the job if it is dropped before the answer.
pub struct Waiting {
    session: Arc<Session>,
    answer: oneshot::Receiver<Answer>,
}

impl Session {
    /// The open has no deadline of its own.
    pub fn start(id: String, opener: Opener, log: Arc<Log>) -> Result<(Arc<Self>, Waiting), Failure> {
        let (sender, notes) = mpsc::unbounded_channel();
        let process =
            Subprocess::start(worker::WORD, move |note| drop(sender.send(note))).map_err(|error| {
                Category::WorkerLost.because(format!("No process could be started: {error}."))
            })?;
        log.add(Level::Info, Some(&id), format!("started process {} for a {}", process.id(), opener.kind));
        let now = Instant::now();
        let session = Arc::new(Session {
            id,
            kind: opener.kind,
            target: opener.target,
            created: now,
            parting: opener.job.parting(),
            turn: Arc::default(),
            inner: Mutex::new(Inner {
                process,
                state: State::Opening,
                since: now,
                running: None,
                target_state: None,
                target_id: None,
                still_armed: None,
            }),
            has_exited: watch::Sender::new(false),
            log,
        });
        let turn = session.turn.clone().try_lock_owned().expect("a new lock");
        let waiting = session.send(opener.tool, opener.job, None, turn)?;
        tokio::spawn(session.clone().listen(notes));
        Ok((session, waiting))
    }

    /// The wait for earlier calls counts against the deadline.
    pub async fn call(self: &Arc<Self>, tool: &'static str, job: Job, deadline: Instant) -> Answer {
        let turn = timeout_at(deadline, self.turn.clone().lock_owned()).await.map_err(|_| {
            self.log(Level::Warn, format!("{tool} was not run, as the session stayed busy"));
            let doing = if self.state() == State::Opening {
                "opening its target"
            } else {
                "busy with an earlier call"
            };
            self.failure(
                Category::NotRun,
                format!("Nothing was run: the session is still {doing}. Try again later."),
            )
        })?;
        let waiting = self.send(tool, job, Some(deadline), turn)?;
        timeout_at(deadline + GRACE, waiting.answer()).await.unwrap_or_else(|_| {
            self.log(Level::Warn, format!("{tool} ran out of time and has not stopped"));
            Err(self
                .failure(Category::Timeout, "The call ran out of time, and has not stopped when asked to."))
        })
    }

    /// Returns whether anything was running.
    pub fn interrupt(&self) -> bool {
        let inner = self.inner();
        if let Some(running) = &inner.running {
            self.log(Level::Info, format!("{} was asked to stop", running.tool));
            inner.process.send(&Order::Interrupt);
        }
        inner.running.is_some()
    }

    /// Stops a target that the present call is running, or waiting for.
    pub fn break_in(&self) {
        self.inner().process.send(&Order::BreakIn);
    }

    /// Takes no more calls from now on, and sees to it that the process ends, whether or not the result is awaited.
    pub fn end(self: &Arc<Self>, why: &'static str) -> tokio::task::JoinHandle<Ended> {
        let (session, start) = (self.clone(), Instant::now());
        let mut inner = self.inner();
        if inner.state.is_live() {
            self.log(Level::Info, format!("closed: {why}"));
            inner.enter(State::Closed { why: why.into() });
        }
        inner.process.close_input();
        let cleanup_deadline = inner.running.as_ref().and_then(|it| it.cleanup_deadline);
        let patience = cleanup_deadline.map_or(start, |it| it.max(start)) + self.parting + GRACE;
        tokio::spawn(async move {
            let released = timeout_at(patience, session.exit()).await.is_ok();
            if !released {
                session.log(Level::Warn, "the process did not leave, and was killed");
                session.inner().process.kill();
                session.exit().await;
            }
            let waited_ms = millis(start.elapsed());
            let still_armed = session.inner().still_armed.clone().unwrap_or_default();
            if !still_armed.is_empty() {
                session.log(Level::Error, "the target was left with something armed");
            }
            let (worker_terminated, released) =
                (!released, released && still_armed.is_empty() && session.risk().is_none());
            Ended { session_id: session.id.clone(), released, worker_terminated, still_armed, waited_ms }
        })
    }

    pub fn state(&self) -> State {
        self.inner().state.clone()
    }

    pub fn is_idle(&self) -> bool {
        self.turn.try_lock().is_ok()
    }

    /// Whether closing it would lose nothing that opening it again could not bring back.
    pub fn is_spare(&self) -> bool {
        self.is_idle() && self.target_state().is_none_or(|it| it == TargetState::Gone)
    }

    pub fn target_state(&self) -> Option<TargetState> {
        self.inner().target_state
    }

    pub fn target_id(&self) -> Option<u32> {
        self.inner().target_id
    }

    pub fn process_id(&self) -> u32 {
        self.inner().process.id()
    }

    /// Whether it runs a job that nobody waits for any more.
    pub fn is_stuck(&self) -> bool {
        self.inner().running.as_ref().is_some_and(|it| it.caller.is_closed())
    }

    pub fn ensure_live(&self) -> Result<(), Failure> {
        match self.state() {
            State::Opening | State::Open => Ok(()),
            State::Failed { why } => Err(self.failure(Category::StaleSession, why)),
            State::Closed { why } => Err(self.failure(
                Category::StaleSession,
                format!("The session is closed: {why}. Open its target again."),
            )),
        }
    }

    /// Once its process has ended: what that may have done to a machine that it did not leave.
    pub fn risk(&self) -> Option<&'static str> {
        match self.kind {
            _ if self.inner().still_armed.is_some() => None,
            secure::KIND => Some("Any of its breakpoints may still be armed"),
            kernels::KIND => {
                Some("The machine may be stopped, or keep breakpoints, until a debugger attaches again")
            }
            _ => None,
        }
    }

    /// Neither the text nor the result has a last full stop.
    pub fn with_risk(&self, ending: &str) -> String {
        self.risk().map_or(ending.into(), |risk| format!("{ending}. {risk}"))
    }

    pub fn status(&self, current: bool) -> SessionStatus {
        let inner = self.inner();
        SessionStatus {
            session_id: self.id.clone(),
            kind: self.kind.into(),
            target: self.target.clone(),
            engine_pid: inner.process.id(),
            state: inner.state.clone(),
            in_state_for_ms: millis(inner.since.elapsed()),
            age_ms: millis(self.created.elapsed()),
            current,
            live: inner.state.is_live(),
            running: inner.running.as_ref().map(|it| it.tool.into()),
            target_state: inner
                .target_state
                .map(|it| if inner.state.is_live() { it } else { TargetState::Gone }),
        }
    }

    pub fn failure(&self, category: Category, message: impl Into<String>) -> Failure {
        let mut failure = category.because(message);
        failure.error.session_id = Some(self.id.clone());
        failure
    }

    pub fn log(&self, level: Level, message: impl Into<String>) {
        self.log.add(level, Some(&self.id), message);
    }

    fn send(
        self: &Arc<Self>,
        tool: &'static str,
        job: Job,
        deadline: Option<Instant>,
        turn: OwnedMutexGuard<()>,
    ) -> Result<Waiting, Failure> {
        self.ensure_live()?;
        let (mut inner, started) = (self.inner(), Instant::now());
        let (caller, answer) = oneshot::channel();
        let cleanup_deadline = deadline.filter(|_| job.has_cleanup());
        inner.running = Some(Running { tool, started, cleanup_deadline, caller, _turn: turn });
        inner.process.send(&Order::Run { job, budget: deadline.map(|it| it - started) });
        Ok(Waiting { session: self.clone(), answer })
    }

    async fn listen(self: Arc<Self>, mut notes: mpsc::UnboundedReceiver<Note>) {
        while let Some(note) = notes.recv().await {
            match note {
                Note::Answer(result) => self.deliver(
                    result.or_failure().map_err(|it| self.failure(it.error.category, it.error.message)),
                ),
                Note::Target(state) => self.inner().target_state = state,
                Note::TargetId(id) => self.inner().target_id = id,
                Note::StillArmed(armed) => self.inner().still_armed.get_or_insert_default().extend(armed),
                Note::Quit => drop(self.end("a command quit it")),
            }
        }
        let status = self.inner().process.end();
        let has_cleanup = self.inner().running.as_ref().is_some_and(|it| it.cleanup_deadline.is_some());
        let cleanup = if has_cleanup { " The `always` steps may not have run." } else { "" };
        let ending = self.with_risk(&format!("The session's process ended ({status})"));
        let message = format!("{ending}.{cleanup} Open its target again.");
        self.deliver(Err(self.failure(Category::WorkerLost, message)));
        if self.state().is_live() {
            self.log(Level::Error, format!("the process died ({status})"));
            let why = self.with_risk(&format!("its process died ({status})"));
            self.inner().enter(State::Closed { why });
        }
        self.has_exited.send_replace(true);
    }

    fn deliver(&self, answer: Answer) {
        let mut inner = self.inner();
        let Some(running) = inner.running.take() else { return };
        let (level, outcome) = match &answer {
            Ok(result) if result.is_error => (Level::Warn, "reported a failure".into()),
            Ok(_) => (Level::Info, "succeeded".into()),
            Err(failure) => (Level::Warn, format!("failed ({})", name_of(&failure.error.category))),
        };
        self.log(level, format!("{} {outcome} after {} ms", running.tool, millis(running.started.elapsed())));
        match (&inner.state, &answer) {
            (State::Opening, Ok(_)) => inner.enter(State::Open),
            (State::Opening, Err(failure)) => {
                inner.enter(State::Failed { why: failure.error.message.clone() });
                inner.process.close_input();
            }
            _ => {}
        }
        running.caller.send(answer).ok();
    }

    async fn exit(&self) {
        self.has_exited.subscribe().wait_for(|&it| it).await.ok();
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().expect("no panic")
    }
}

impl Inner {
    fn enter(&mut self, state: State) {
        (self.state, self.since) = (state, Instant::now());
    }
}

impl Waiting {
    pub async fn answer(mut self) -> Answer {
        (&mut self.answer).await.expect("a job is answered even if its process dies")
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.answer.close();
        if self.session.is_stuck() {
            self.session.interrupt();
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
