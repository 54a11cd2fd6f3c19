//! Whether a thread that meets a trap has hit a breakpoint, and what follows.

use std::{collections::BTreeSet, io};

use wdbg_model::Trap;

use super::{
    Reason,
    machine::{Interruption, Machine, Moved},
};
use crate::{
    LineKind, Session,
    args::Args,
    commands::breakpoints::breakpoint::{Breakpoint, Restrictions, StackDepth},
    error::{Error, Result},
    expression::{Expression, NoNames},
    stack::FRAME_LIMIT,
};

impl Machine<'_> {
    /// The thread is the current one. Succeeds if the target is to carry on as before.
    pub fn meet(&mut self, thread_id: u32, traps: &[Trap]) -> Moved {
        self.end_any_call(thread_id)?;
        if let Some(trap) = traps.iter().find(|it| it.is_on_code()) {
            self.session.control.resting.insert(thread_id, trap.address);
        }
        let recorded = self.record_traces(thread_id, traps);
        self.hit_breakpoints(thread_id, traps).and(recorded)
    }

    fn hit_breakpoints(&mut self, thread_id: u32, traps: &[Trap]) -> Moved {
        let breakpoints = &self.session.set_up.breakpoints;
        // The thread gets past all those on its instruction together, so to meet one is to meet them all.
        let of_trap = |&trap: &Trap| {
            let is_met = move |own: Trap| own == trap || own.is_on_code() && trap.is_on_code();
            breakpoints
                .at(Some(trap.address))
                .filter(move |(_, it)| it.is_enabled && is_met(Trap { access: it.access, ..trap }))
        };
        let met = BTreeSet::from_iter(traps.iter().flat_map(of_trap).map(|(id, _)| id));
        let mut hits = Vec::new();
        for id in met {
            hits.extend(self.count_pass(id, thread_id)?.map(|breakpoint| (id, breakpoint)));
        }
        let Some((first, breakpoint)) = hits.first() else { return Ok(()) };
        let unentered = self
            .session
            .ip()
            .ok()
            .and_then(|ip| self.session.line_of(breakpoint, ip))
            .filter(|_| breakpoint.line.is_some());
        self.session.control.unentered_inlines = unentered.map_or(0, |it| it.0);
        self.session.note_event(format!("Hit breakpoint {first}"));
        let reason = Reason::Breakpoint(hits.iter().map(|it| it.0).collect());
        self.session.note_reason(reason.clone());

        // Each has its commands run, whatever the others decide.
        let (mut stops, mut order) = (false, None);
        for (id, breakpoint) in hits {
            if breakpoint.is_one_shot {
                self.session.set_up.breakpoints.remove(id);
            }
            if let Some(message) = &breakpoint.message {
                self.out.aside(LineKind::Text, self.session.interpolate(message));
                continue;
            }
            if breakpoint.commands.is_none() {
                self.out.aside(LineKind::Text, format_args!("Breakpoint {id} hit"));
            }
            match self.run_commands(breakpoint.commands) {
                Err(Interruption::Order(given)) => order = Some(given),
                result => stops |= !result?,
            }
        }
        if stops {
            Err(Interruption::Stop(reason))
        } else {
            order.map_or(Ok(()), |it| Err(Interruption::Order(it)))
        }
    }

    /// The breakpoint, if this pass is a hit. So is one whose condition cannot be evaluated.
    fn count_pass(&mut self, id: u32, thread_id: u32) -> Moved<Option<Breakpoint>> {
        let breakpoint = self.session.set_up.breakpoints.get(id).cloned();
        let Some(breakpoint) = breakpoint.filter(|it| self.session.is_meant(&it.restrictions, thread_id))
        else {
            return Ok(None);
        };
        if breakpoint.passes_left > 1 {
            self.session.set_up.breakpoints.change(id, |it| it.passes_left -= 1);
            return Ok(None);
        }
        match self.session.conditions_hold(&breakpoint) {
            Ok(hold) => Ok(hold.then_some(breakpoint)),
            Err(error) => {
                let message = error.message(&Args::new("")).ok_or(error)?;
                let text = format!("The condition of breakpoint {id} cannot be evaluated: {message}");
                self.out.aside(LineKind::Error, text);
                Ok(Some(Breakpoint { commands: None, message: None, ..breakpoint }))
            }
        }
    }
}

impl Session {
    pub(super) fn breakpoint_traps(&self) -> BTreeSet<Trap> {
        let enabled = self.set_up.breakpoints.all().map(|it| it.1).filter(|it| it.is_enabled);
        let traps = enabled.flat_map(|it| it.addresses().map(|address| Trap { address, access: it.access }));
        traps.chain(self.call_returns().map(Trap::software)).chain(self.control.traces.traps()).collect()
    }

    pub(super) fn refused_trap(&self, trap: Trap, error: &io::Error) -> Error {
        let address = self.arch().format(trap.address);
        let mut owners = self.set_up.breakpoints.at(Some(trap.address));
        Error::Message(match owners.find(|(_, it)| it.is_enabled && it.access == trap.access) {
            Some((id, _)) => format!(
                "Unable to insert breakpoint {id} at {address}: {error} Delete it with bc {id}, or disable it with bd {id}."
            ),
            None => format!("Unable to insert a breakpoint at {address}: {error}"),
        })
    }

    fn is_meant(&self, restrictions: &Restrictions, thread_id: u32) -> bool {
        restrictions.thread_id.is_none_or(|it| it == thread_id)
            && restrictions.kernel_thread.is_none_or(|it| self.current_thread() == Ok(it))
            && restrictions.kernel_process.is_none_or(|it| self.current_process() == Ok(it))
    }

    fn conditions_hold(&self, breakpoint: &Breakpoint) -> Result<bool> {
        let depth = || Ok::<_, Error>(self.stack(self.registers()?, FRAME_LIMIT)?.len() as u64);
        let is_at_depth = match breakpoint.restrictions.depth {
            None => true,
            Some(StackDepth::Below(limit)) => depth()? < limit,
            Some(StackDepth::Above(limit)) => depth()? > limit,
        };
        let syntax = self.settings.syntax;
        let of_model = |text: &String| {
            Args::apart(text, syntax, |args| {
                let object = self.evaluate_model(&Expression::parse_model(args)?, &NoNames)?;
                let number = object.value().and_then(|it| it.number(self.readable()).ok());
                Ok(number.ok_or("It is unavailable, or no number.")?.is_true())
            })
        };
        let plain = |text: &String| {
            Args::apart(text, syntax, |args| Ok(self.evaluate(&Expression::parse(args)?)? != 0))
        };
        Ok(is_at_depth
            && breakpoint.restrictions.condition.as_ref().map_or(Ok(true), of_model)?
            && breakpoint.guard.as_ref().map_or(Ok(true), plain)?)
    }

    /// Puts the value of each expression in braces in its place.
    fn interpolate(&mut self, message: &str) -> String {
        let (mut text, mut rest) = (String::new(), message);
        while let Some((before, (expression, after))) =
            rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let purpose = crate::inspect::Purpose::Watch;
            let value = self.inspect(&mut Default::default(), self.selection(), expression, purpose, false);
            text.extend([
                before,
                &value.map_or_else(|_| format!("<{expression} is unavailable>"), |it| it.value),
            ]);
            rest = after;
        }
        text + rest
    }
}
