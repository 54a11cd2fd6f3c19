//! What is particular to a recording: positions, jumps between them, and searches through all of it.

use std::collections::BTreeSet;

use wdbg_model::{Call, Destination, Found, Module, Position};

use super::{
    Reason,
    machine::{Interruption, Machine, Moved, POLL},
};
use crate::{
    LineKind, Session,
    error::{Error, Result},
    output::Output,
};

impl Session {
    /// `None` unless the target is a recording that can tell.
    pub fn position(&self) -> Option<Position> {
        self.target.time_travel().ok()?.position().ok()
    }

    pub(crate) fn show_position(&self, out: &mut Output) -> Result {
        self.position().map_or(Ok(()), |it| out.text("Time Travel Position: ").position(it).end())
    }

    /// Goes there past every breakpoint, and shows the stop.
    pub(crate) fn seek(&mut self, out: &mut Output, to: &Destination) -> Result {
        if self.control.reply.is_some() {
            return Err("An event's commands cannot jump to a position.".into());
        }
        let (service, before) = (self.target.time_travel()?, self.position());
        if let (Destination::Position(position), Ok(lifetime)) = (to, service.lifetime()) {
            // Modules load before the first instruction and unload after the last, and their events have links.
            let nearest = (*position).max(*lifetime.start()).min(*lifetime.end());
            if nearest != *position {
                let end = if nearest < *position { "end" } else { "start" };
                out.aside(
                    LineKind::Notice,
                    format_args!("*** {position} is beyond the {end} of the recording."),
                );
                return self.seek(out, &Destination::Position(nearest));
            }
            out.line(format_args!("Setting position: {position}"))?;
        }
        service.seek(to)?;
        let (stops, result) = (self.stop_count(), self.drive(out, |machine| machine.arrive()));
        match (to, self.position(), &result) {
            (Destination::Position(_), ..) => {}
            (Destination::Nearest { .. }, after, Ok(())) if after == before => {
                out.aside(LineKind::Notice, "*** Nothing was found in that direction.")
            }
            (_, Some(position), Ok(())) => out.line(format_args!("Setting position: {position}"))?,
            _ => {}
        }
        self.show_any_stop(out, stops, result)
    }

    /// An extension may travel too. The target is then taken to have come from a jump to where it is.
    pub(crate) fn follow_foreign_move(&mut self, before: Option<Position>, out: &mut Output) -> Result {
        match self.position().filter(|&now| Some(now) != before) {
            Some(now) => self.seek(out, &Destination::Position(now)),
            None => Ok(()),
        }
    }

    /// Takes in the modules that have come and gone without an event, and gives those that have come.
    pub(super) fn follow_recorded_modules(&mut self) -> Result<Vec<Module>> {
        let (old, new) = (
            Vec::from_iter(self.modules.loaded.iter().map(|it| it.info.clone())),
            self.target.modules()?.loaded(),
        );
        let missing_from = |list: &[Module], all: &[Module]| {
            let present = BTreeSet::from_iter(list.iter().map(|it| (it.base, it.image.timestamp)));
            Vec::from_iter(all.iter().filter(|it| !present.contains(&(it.base, it.image.timestamp))).cloned())
        };
        let (come, gone) = (missing_from(&old, &new), missing_from(&new, &old));
        if !(come.is_empty() && gone.is_empty()) {
            // The back end may or may not have kept those in a module that has gone.
            self.remove_traps_but(&BTreeSet::new());
            gone.iter().for_each(|module| self.leave_module(module));
            self.follow_modules()?;
        }
        Ok(come)
    }

    /// Each name is a `module!function`, or a function of the program.
    pub(crate) fn find_calls(&self, names: &[String]) -> Result<Found<Call>> {
        let service = self.target.time_travel()?;
        let qualified = |name: &String| match (name.split_once('!'), self.modules.program()) {
            (None, Some(program)) => format!("{}!{name}", program.name),
            _ => name.clone(),
        };
        let names = Vec::from_iter(names.iter().map(qualified));
        // The back end then finds the symbols in our cache, even those from a server that only we can sign in to.
        for module in names.iter().filter_map(|name| self.modules.named(name.split_once('!')?.0)) {
            module.symbols();
        }
        Ok(service.calls(&names, &self.foreign_paths(), self.host.clone()))
    }
}

impl Machine<'_> {
    /// Waits for a seek. An errand waits too, since a seek that is halted cannot be taken up again.
    fn arrive(&mut self) -> Moved<Reason> {
        let execution = self.session.execution()?;
        let (event, reason) = loop {
            match execution.wait(POLL).transpose() {
                Some(event) => break (event, Ok(Reason::Arrived)),
                None if self.session.host.is_cancelled() => {
                    break (execution.halt(), Err(Error::Cancelled.into()));
                }
                None => {}
            }
        };
        let last_thread = self.session.last_stop().map_or(0, |it| it.thread_id);
        let thread_id = event.as_ref().map_or(last_thread, |it| it.thread_id);
        self.session.forget_moment();
        self.session.enter_event(thread_id);
        self.session.control.passes_exception = false;
        self.session.control.resting = self.ip_of(thread_id).map(|ip| (thread_id, ip)).into_iter().collect();
        for module in self.session.follow_recorded_modules()? {
            self.out.aside(LineKind::Text, self.session.load_line(&module));
        }
        event.map_err(|error| Interruption::Failure(error.into())).and(reason)
    }
}

impl Output {
    /// With a link that goes there.
    pub(crate) fn position(&mut self, position: Position) -> &mut Self {
        self.link(position, format_args!("!tt {position}"))
    }
}
