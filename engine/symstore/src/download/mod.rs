//! Brings files into caches. This is a state machine that does no I/O and never blocks on the network: it asks
//! its [`Machine`] to start tasks, is given their events, and moves on when polled.
//!
//! Each job is written as an `async fn`, which is only a way to spell its states. There is no runtime.

mod cache;
mod expand;
mod http;
mod job;
mod machine;
mod progress;
mod transfer;

use std::{
    cell::Cell,
    collections::HashMap,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
    time::Duration,
};

pub(crate) use cache::MSFZ_FOLDER;
pub(crate) use job::{POINTER_LIMIT, POINTER_NAME, TWO_TIER_MARK};
pub use machine::{Event, Machine, Task, Writer};
pub use progress::Progress;
use serde::{Deserialize, Serialize};

use self::{machine::Shared, progress::Stage};
use crate::{Outcome, Wanted, credentials::Profile, server::Server};

const ACTIVE_LIMIT: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Batch {
    pub(crate) jobs: Vec<Job>,
    pub(crate) retries_misses: bool,
    /// How long a server may send nothing.
    pub(crate) silence: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Job {
    pub wanted: Wanted,
    pub source: Source,
    /// Never empty. The file is assembled in the first.
    pub caches: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Source {
    Server { server: Server, profile: Option<Profile> },
    File(String),
}

/// The result of one job.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Fetched {
    /// In the first cache, checked.
    pub(crate) path: Option<String>,
    /// The text of a `file.ptr` that came instead.
    pub(crate) pointer: Option<String>,
    /// Each name that was asked for, and what came of it.
    pub(crate) answers: Vec<(String, Outcome)>,
    pub(crate) can_resume: bool,
}

pub struct Downloader {
    shared: Rc<Shared>,
    /// In order of arrival. Jobs for the same file from the same source share one.
    works: Vec<Work>,
    /// By ticket, the work that each of its jobs waits for.
    batches: HashMap<u32, Vec<u32>>,
    last_id: u32,
}

struct Work {
    id: u32,
    job: Job,
    stage: Rc<Cell<Stage>>,
    state: State,
}

enum State {
    Waiting { silence: Duration },
    Running(Pin<Box<dyn Future<Output = Fetched>>>),
    Done(Fetched),
}

impl Downloader {
    pub fn new(machine: Box<dyn Machine>) -> Self {
        Downloader {
            shared: Rc::new(Shared::new(machine)),
            works: Vec::new(),
            batches: HashMap::new(),
            last_id: 0,
        }
    }

    /// Queues a batch, and returns its ticket.
    pub fn add(&mut self, batch: Batch) -> u32 {
        if batch.retries_misses {
            self.forget();
        }
        let ids = batch.jobs.into_iter().map(|job| self.work_for(job, batch.silence)).collect();
        self.last_id += 1;
        self.batches.insert(self.last_id, ids);
        self.last_id
    }

    /// Forgets misses and credentials, as after the user has changed one.
    pub fn forget(&mut self) {
        self.shared.memory.take();
    }

    /// Hands over what a task has produced. Poll afterwards.
    pub fn provide(&mut self, task: u32, event: Event) {
        self.shared.deliver(task, event);
    }

    /// Moves every job on as far as it can go, in a few milliseconds. Returns whether to poll again at once;
    /// otherwise, do so after each event and a few times a second.
    pub fn poll(&mut self) -> bool {
        let mut running = self.works.iter().filter(|work| matches!(work.state, State::Running(_))).count();
        let mut has_finished = false;
        for work in &mut self.works {
            if let State::Waiting { silence } = work.state
                && running < ACTIVE_LIMIT
            {
                let context =
                    job::Context { shared: self.shared.clone(), stage: work.stage.clone(), silence };
                work.state = State::Running(Box::pin(job::run(context, work.job.clone())));
                running += 1;
            }
            if let State::Running(future) = &mut work.state
                && let Poll::Ready(fetched) = future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
            {
                work.state = State::Done(fetched);
                has_finished = true;
            }
        }
        self.shared.has_yielded.take() || has_finished
    }

    pub fn progress(&self, ticket: u32) -> Option<Progress> {
        let works: Vec<_> = self.works_of(ticket)?.collect();
        let unfinished = || works.iter().filter(|work| !matches!(work.state, State::Done(_)));
        let shown = unfinished().find(|work| work.stage.get() != Stage::Asking).or(unfinished().next())?;
        Some(Progress::new(
            works.len() - unfinished().count(),
            works.len(),
            shown.job.wanted.file_name(),
            shown.stage.get(),
        ))
    }

    /// A batch's results, once it has them all. That ends its ticket.
    pub fn take(&mut self, ticket: u32) -> Option<Vec<Fetched>> {
        let result =
            |work: &Work| if let State::Done(fetched) = &work.state { Some(fetched.clone()) } else { None };
        let results = self.works_of(ticket)?.map(result).collect::<Option<_>>()?;
        self.cancel(ticket);
        Some(results)
    }

    /// Ends a ticket, and the transfers that no other waits for. What they saved is kept for next time.
    pub fn cancel(&mut self, ticket: u32) {
        self.batches.remove(&ticket);
        let needed: std::collections::HashSet<_> = self.batches.values().flatten().collect();
        self.works.retain(|work| needed.contains(&work.id));
    }

    fn works_of(&self, ticket: u32) -> Option<impl Iterator<Item = &Work>> {
        let find = |id: &u32| {
            self.works.binary_search_by_key(id, |work| work.id).ok().map(|index| &self.works[index])
        };
        Some(self.batches.get(&ticket)?.iter().filter_map(find))
    }

    fn work_for(&mut self, job: Job, silence: Duration) -> u32 {
        let is_same = |work: &&Work| {
            let is_same_source = match (&work.job.source, &job.source) {
                (Source::Server { server: ours, .. }, Source::Server { server: theirs, .. }) => {
                    ours == theirs
                }
                (Source::File(ours), Source::File(theirs)) => ours == theirs,
                _ => false,
            };
            work.job.wanted == job.wanted && work.job.caches == job.caches && is_same_source
        };
        if let Some(work) =
            self.works.iter().filter(|work| !matches!(work.state, State::Done(_))).find(is_same)
        {
            return work.id;
        }
        self.last_id += 1;
        self.works.push(Work {
            id: self.last_id,
            job,
            stage: Rc::default(),
            state: State::Waiting { silence },
        });
        self.last_id
    }
}
