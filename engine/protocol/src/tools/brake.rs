//! Stops a running tool, at a deadline or on request from another thread.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

/// How long a target that was broken into may take to show where it is.
const EASING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    TimedOut,
    Interrupted,
    /// The session is ending.
    Abandoned,
}

#[derive(Default)]
pub struct Brake(Mutex<State>);

#[derive(Default)]
struct State {
    deadline: Option<Instant>,
    request: Option<Stop>,
    ignores_requests: bool,
    applied: Option<Stop>,
    eased_until: Option<Instant>,
}

impl Brake {
    /// Begins a call, and forgets all about the last.
    pub fn reset(&self, deadline: Option<Instant>) {
        *self.state() = State { deadline, ..State::default() };
    }

    pub fn request(&self, stop: Stop) {
        self.state().request = Some(stop);
    }

    /// Whether to stop now, and why.
    pub fn check(&self) -> Option<Stop> {
        let mut state = self.state();
        let request = state.request.filter(|_| !state.ignores_requests);
        let timeout = state.deadline.filter(|&it| it <= Instant::now()).map(|_| Stop::TimedOut);
        state.applied = state.applied.or(request).or(timeout);
        state.applied.filter(|_| state.eased_until.is_none_or(|it| it <= Instant::now()))
    }

    /// Lets work that it has stopped go on for a moment. [`Brake::applied`] still says why that was.
    pub fn ease(&self) {
        if self.check().is_some() {
            self.state().eased_until = Some(Instant::now() + EASING);
        }
    }

    pub fn press_again(&self) {
        self.state().eased_until = None;
    }

    /// Gives some work a limit of its own, which holds nothing back afterwards. Also says whether time ran out.
    pub(super) fn within<T>(&self, limit: Option<Duration>, work: impl FnOnce() -> T) -> (T, bool) {
        let outer = self.deadline();
        self.state().deadline = outer.into_iter().chain(limit.map(|it| Instant::now() + it)).min();
        let result = work();
        let mut state = self.state();
        let ran_out = state.applied == Some(Stop::TimedOut);
        state.deadline = outer;
        if ran_out && outer.is_none_or(|it| Instant::now() < it) {
            (state.applied, state.eased_until) = (None, None);
        }
        (result, ran_out)
    }

    /// What [`Brake::check`] has answered. A stop that came too late to be seen has cut nothing short.
    pub fn applied(&self) -> Option<Stop> {
        self.state().applied
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.state().deadline
    }

    pub(super) fn move_deadline(&self, deadline: Instant) {
        self.state().deadline = Some(deadline);
    }

    /// Lets work go on, which nothing but this deadline will stop.
    pub(super) fn release_until(&self, deadline: Instant) {
        *self.state() = State { deadline: Some(deadline), ignores_requests: true, ..State::default() };
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no panic while it is held")
    }
}
