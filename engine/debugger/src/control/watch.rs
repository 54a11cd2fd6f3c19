//! `wt`: steps through a function and all that it calls, and counts their instructions.

use std::collections::BTreeMap;

use wdbg_cpu::{Detour, Flow};

use super::machine::{Machine, Moved};
use crate::{Session, error::Result, output::Output};

#[derive(Default)]
pub struct WatchOptions {
    pub end: Option<u64>,
    /// Deeper calls are stepped over.
    pub depth: Option<u64>,
    /// If there are any, only the calls made from these modules are followed.
    pub modules: Vec<String>,
    pub ignored_modules: Vec<String>,
    pub hides_ignored: bool,
    pub hides_calls: bool,
    pub hides_summary: bool,
    pub shows_call_sites: bool,
    pub results: Option<Results>,
}

#[derive(Clone, Copy)]
pub enum Results {
    Register,
    Typed,
}

/// A function that is running.
struct Call {
    name: String,
    start: u64,
    /// Counts of instructions.
    own: u64,
    of_callees: u64,
    /// The return address, and the stack pointer before the call. The first function's are unknown.
    exit: Option<(u64, u64)>,
}

struct Watch<'a> {
    options: &'a WatchOptions,
    calls: Vec<Call>,
    /// How many instructions each invocation of each function took.
    totals: BTreeMap<String, Totals>,
    system_calls: BTreeMap<String, u64>,
}

struct Totals {
    invocations: u64,
    least: u64,
    most: u64,
    sum: u64,
}

impl Machine<'_> {
    pub fn watch(&mut self, options: &WatchOptions) -> Moved {
        let mut watch =
            Watch { options, calls: Vec::new(), totals: BTreeMap::new(), system_calls: BTreeMap::new() };
        let (ip, sp) = (self.ip()?, self.sp()?);
        self.foreign_events = 0;
        let site = self.session.modules.locate(ip);
        let call = self.instruction_at(ip).filter(|it| matches!(it.flow(), Flow::Call(_)));
        let followed = match (options.end, call) {
            (Some(end), _) => self.follow(&mut watch, 0, (end, 0)),
            (None, _) if site.symbol.is_some() && site.start == ip => {
                let exit = self.session.stack(self.registers()?, 1)?.first().and_then(|it| it.physical.exit);
                let end = exit.map_or(0, |it| it.return_address);
                self.out.line(format_args!(
                    "Tracing {site} to return address {}",
                    self.session.arch().format(end)
                ))?;
                self.follow(&mut watch, 0, (end, sp))
            }
            (None, Some(call)) => {
                let exit = (call.next_address(), self.stack_after(Some(&call))?);
                self.step_into().and_then(|()| self.follow(&mut watch, 1, exit))
            }
            (None, None) => self.step_over(),
        };
        // What was counted before a breakpoint or a break-in is still worth having.
        self.session.host.withdraw_cancel();
        while !watch.calls.is_empty() {
            watch.end_call(self.session, self.out, false)?;
        }
        watch.summarize(self.out, self.foreign_events)?;
        followed
    }

    /// `counted` instructions have already run.
    fn follow(&mut self, watch: &mut Watch, counted: u64, (end, stack): (u64, u64)) -> Moved {
        watch.begin_call(self.session, self.ip()?, None);
        watch.count(counted);
        loop {
            let from = self.ip()?;
            let instruction = self.instruction_at(from);
            let sp = self.stack_after(instruction.as_ref())?;
            let (flow, next) =
                instruction.as_ref().map_or((Flow::Unknown, 0), |it| (it.flow(), it.next_address()));
            let is_call = matches!(flow, Flow::Call(_));
            let enters = is_call && watch.follows_calls_from(self.session, from);
            if enters { self.step_into() } else { self.step_over() }?;
            watch.count(1);
            if instruction.is_some_and(|it| it.detour() == Some(Detour::SystemCall)) {
                watch.note_system_call();
            }
            let ip = self.ip()?;
            if ip == end && self.sp()? >= stack {
                return Ok(());
            }
            if enters && ip != next {
                self.enter(watch, from, (next, sp))?;
            } else if flow == Flow::Return && watch.calls.len() > 1 {
                watch.end_call(self.session, self.out, true)?;
            } else if watch.calls.last().is_some_and(|it| it.start != self.session.modules.locate(ip).start) {
                let exit = watch.calls.last().and_then(|it| it.exit);
                watch.end_call(self.session, self.out, false)?;
                watch.begin_call(self.session, ip, exit);
                self.leave_if_unwatched(watch)?;
            }
        }
    }

    fn enter(&mut self, watch: &mut Watch, site: u64, exit: (u64, u64)) -> Moved {
        let ip = self.ip()?;
        if self.session.modules.at(ip).is_none()
            || watch.options.hides_ignored && watch.ignores(self.session, ip)
        {
            return self.return_to(exit.0, exit.1);
        }
        watch.show_line(self.out, "")?;
        if watch.options.shows_call_sites && !watch.options.hides_calls {
            self.out.line(format_args!("{:22}call at {} ", "", self.session.arch().format(site)))?;
        }
        watch.begin_call(self.session, ip, Some(exit));
        self.leave_if_unwatched(watch)
    }

    /// Code outside all modules is the system's way into the kernel, or into the other side of WoW64.
    fn leave_if_unwatched(&mut self, watch: &mut Watch) -> Moved {
        let ip = self.ip()?;
        let is_unwatched = self.session.modules.at(ip).is_none()
            || watch.is_named(self.session, ip, &watch.options.ignored_modules)
                && watch.options.modules.is_empty();
        if let Some((address, stack)) = watch.calls.last().and_then(|it| it.exit).filter(|_| is_unwatched) {
            self.return_to(address, stack)?;
            watch.end_call(self.session, self.out, true)?;
        }
        Ok(())
    }
}

impl Watch<'_> {
    fn is_named(&self, session: &Session, address: u64, names: &[String]) -> bool {
        session
            .modules
            .at(address)
            .is_some_and(|it| names.iter().any(|name| name.eq_ignore_ascii_case(&it.name)))
    }

    fn ignores(&self, session: &Session, address: u64) -> bool {
        match &self.options.modules[..] {
            [] => self.is_named(session, address, &self.options.ignored_modules),
            modules => !self.is_named(session, address, modules),
        }
    }

    fn follows_calls_from(&self, session: &Session, address: u64) -> bool {
        !self.ignores(session, address) && self.options.depth.is_none_or(|it| self.calls.len() as u64 <= it)
    }

    fn count(&mut self, instructions: u64) {
        self.calls.last_mut().into_iter().for_each(|it| it.own += instructions);
    }

    fn note_system_call(&mut self) {
        self.calls
            .last()
            .into_iter()
            .for_each(|it| *self.system_calls.entry(it.name.clone()).or_default() += 1);
    }

    fn begin_call(&mut self, session: &Session, address: u64, exit: Option<(u64, u64)>) {
        let site = session.modules.locate(address);
        self.calls.push(Call { name: site.name(), start: site.start, own: 0, of_callees: 0, exit });
    }

    fn end_call(&mut self, session: &mut Session, out: &mut Output, has_returned: bool) -> Result {
        let start = self.calls.last().map_or(0, |it| it.start);
        let result =
            self.options.results.filter(|_| has_returned).and_then(|form| session.result_text(start, form));
        self.show_line(out, &result.unwrap_or_default())?;
        let Some(Call { name, own, of_callees, .. }) = self.calls.pop() else { return Ok(()) };
        self.calls.last_mut().into_iter().for_each(|caller| caller.of_callees += own + of_callees);
        let totals =
            self.totals.entry(name).or_insert(Totals { invocations: 0, least: own, most: 0, sum: 0 });
        *totals = Totals {
            invocations: totals.invocations + 1,
            least: totals.least.min(own),
            most: totals.most.max(own),
            sum: totals.sum + own,
        };
        Ok(())
    }

    fn show_line(&self, out: &mut Output, ending: &str) -> Result {
        let Some(Call { name, own, of_callees, .. }) =
            self.calls.last().filter(|_| !self.options.hides_calls)
        else {
            return Ok(());
        };
        let depth = self.calls.len() - 1;
        out.line(format_args!(
            "{own:5} {of_callees:5} [{depth:3}] {}{name}{ending}",
            "  ".repeat(depth.min(100))
        ))
    }

    fn summarize(&self, out: &mut Output, foreign_events: u64) -> Result {
        if !self.options.hides_calls {
            out.end()?;
        }
        if self.options.hides_summary {
            return Ok(());
        }
        let count: u64 = self.totals.values().map(|it| it.sum).sum();
        let events = count.saturating_sub(1) + foreign_events;
        out.lines(&format!(
            "{count} instructions were executed in {events} events ({foreign_events} from other threads)\n\n"
        ))?;
        out.line(format_args!("{:43} Invocations MinInst MaxInst AvgInst", "Function Name"))?;
        for (name, Totals { invocations, least, most, sum }) in &self.totals {
            out.line(format_args!("{name:47.47}{invocations:8}{least:8}{most:8}{:8}", sum / invocations))?;
        }
        let count: u64 = self.system_calls.values().sum();
        out.lines(&format!(
            "\n{count} system {} executed\n\n",
            if count == 1 { "call was" } else { "calls were" }
        ))?;
        if count > 0 {
            out.line("Calls  System Call")?;
            self.system_calls
                .iter()
                .try_for_each(|(name, count)| out.line(format_args!("{count:5}  {name}")))?;
            out.end()?;
        }
        Ok(())
    }
}
