//! The engine's thread, and the way to give it work.

use std::{
    cell::Cell,
    io,
    path::PathBuf,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use wdbg_model::{Host, Show};

use super::{
    callbacks::Interrupter,
    engine::{Engine, Source},
};

/// DbgEng has one set of targets for the whole process.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

pub const POLL: Duration = Duration::from_millis(20);
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);
/// Extensions recurse freely.
const STACK_SIZE: usize = 16 << 20;
const LINE_LIMIT: usize = 1 << 20;

type Job = Box<dyn FnOnce(&Engine) + Send>;

pub struct Worker {
    /// `None` ends the thread.
    jobs: Sender<Option<Job>>,
    interrupter: Interrupter,
    /// Disconnected when the thread has ended.
    life: Receiver<io::Result<Interrupter>>,
}

/// Work that has been started.
pub struct Task<T>(Receiver<Report<T>>);

enum Report<T> {
    Printed(String),
    Done(io::Result<T>),
}

impl Worker {
    pub fn open(engine_folder: PathBuf, source: Source) -> io::Result<Self> {
        if IS_IN_USE.swap(true, Ordering::SeqCst) {
            return Err(io::Error::other("WinDbg's engine already has a target here. Close that one first."));
        }
        let ((jobs, queue), (alive, life)) = (mpsc::channel::<Option<Job>>(), mpsc::channel());
        thread::Builder::new().name("dbgeng".into()).stack_size(STACK_SIZE).spawn(move || {
            let result = Engine::open(&engine_folder, &source).map(|engine| {
                alive.send(Ok(Interrupter::new(&engine.control))).ok();
                queue.iter().map_while(|it| it).for_each(|job| job(&engine));
            });
            IS_IN_USE.store(false, Ordering::SeqCst);
            result.or_else(|error| alive.send(Err(error))).ok();
        })?;
        Ok(Worker { jobs, interrupter: life.recv().map_err(|_| lost())??, life })
    }

    pub fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> io::Result<T> + Send + 'static,
    ) -> Task<T> {
        // It is bounded so that an endless command waits for its reader.
        let (reports, task) = mpsc::sync_channel(64);
        self.post(move |engine| {
            let printed = reports.clone();
            engine.clear_interrupt();
            let result = engine.listening(move |text| drop(printed.send(Report::Printed(text))), work);
            reports.send(Report::Done(result)).ok();
        });
        Task(task)
    }

    pub fn post(&self, job: impl FnOnce(&Engine) + Send + 'static) {
        self.jobs.send(Some(Box::new(job))).ok();
    }

    /// For work that is quick.
    pub fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (answer, answered) = mpsc::sync_channel(1);
        self.post(move |engine| drop(answer.send(work(engine))));
        answered.recv().map_err(|_| lost())?
    }

    /// For work that may take long. `show` gets each line that the engine prints, until it or the host cancels.
    pub fn attend<T: Send + 'static>(
        &self,
        host: &dyn Host,
        show: Show,
        work: impl FnOnce(&Engine) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (task, mut unfinished, is_unwanted) = (self.start(work), String::new(), Cell::new(false));
        let is_cancelled = || is_unwanted.get() || host.is_cancelled();
        let mut print = |text: &str| {
            for piece in text.split_inclusive('\n').filter(|_| !is_cancelled()) {
                unfinished.push_str(piece);
                if piece.ends_with('\n') || unfinished.len() > LINE_LIMIT {
                    // Progress is written over itself.
                    let line = unfinished.trim_end_matches(['\r', '\n']).rsplit('\r').next();
                    is_unwanted.set(show(line.unwrap_or_default()).is_err());
                    unfinished.clear();
                }
            }
        };
        let result = loop {
            match task.wait(POLL, &mut print) {
                Some(result) => break result,
                None if is_cancelled() => self.interrupt(),
                None => {}
            }
        };
        if is_cancelled() || !unfinished.is_empty() && show(&unfinished).is_err() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        result
    }

    pub fn interrupt(&self) {
        self.interrupter.interrupt();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.jobs.send(None).ok();
        let started = Instant::now();
        while matches!(self.life.recv_timeout(POLL), Err(RecvTimeoutError::Timeout))
            && started.elapsed() < TIME_TO_CLOSE
        {
            self.interrupt();
        }
    }
}

impl<T> Task<T> {
    /// Its result, if that comes in time.
    pub fn wait(&self, timeout: Duration, print: &mut dyn FnMut(&str)) -> Option<io::Result<T>> {
        let started = Instant::now();
        loop {
            match self.0.recv_timeout(timeout.saturating_sub(started.elapsed())) {
                Ok(Report::Done(result)) => return Some(result),
                Ok(Report::Printed(text)) => print(&text),
                Err(RecvTimeoutError::Disconnected) => return Some(Err(lost())),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if started.elapsed() >= timeout {
                return None;
            }
        }
    }
}

fn lost() -> io::Error {
    io::Error::other("WinDbg's engine has stopped. Open the file again.")
}
