//! Starting, restarting and leaving a live target, and following its modules.

use std::collections::HashSet;

use wdbg_model::{Connection, Destination, Event, Module, Target};

use super::{
    Control, Order, Reason,
    machine::{Machine, Moved},
};
use crate::{
    Outcome, Session,
    commands::greet_kernel,
    error::{Error, Result},
    output::Output,
    time,
};

impl Session {
    /// Runs a target that has just been opened to its first stop. For a dump it does nothing.
    pub fn start(&mut self) -> Outcome {
        if self.target.execution.is_none() || self.last_stop().is_some() {
            return Outcome::Done;
        }
        self.run_top_level(Session::run_to_first_stop)
    }

    /// Makes `q` do what `qd` does.
    pub fn detach_on_quit(&mut self) {
        self.control.detaches_on_quit = true;
    }

    pub fn was_launched(&self) -> bool {
        matches!(self.control.connection, Some(Connection::Launch(_)))
    }

    /// Whether it was another's stub that was connected to, which knows best whether its target should end with it.
    fn is_through_stub(&self) -> bool {
        matches!(self.control.connection, Some(Connection::Gdb { .. }))
    }

    /// As at `q`.
    pub(crate) fn quit_target(&mut self, detaches: bool) {
        let detaches = detaches || self.control.detaches_on_quit;
        // As in WinDbg. To run on after a bug check would lose what there is to see.
        if !detaches && self.execution().is_ok_and(|it| it.leave_stopped().is_ok()) {
            let notice =
                "*** The machine stays stopped until a debugger attaches again. qd would have let it run.";
            self.output().aside(crate::LineKind::Notice, notice);
            self.note_reason(Reason::Detached);
            return self.release_target();
        }
        let detaches = detaches || self.has_kernel();
        self.leave_target((detaches || !self.is_through_stub()).then_some(!detaches));
    }

    /// Tells of a target that has been lost while it stood still.
    pub(crate) fn notice_loss(&mut self, out: &mut Output) {
        if let Some(error) = self.execution().ok().and_then(|it| it.failure()) {
            self.come_to_rest(out, Reason::Lost(error.to_string()));
        }
    }

    pub(crate) fn restart(&mut self, out: &mut Output) -> Result {
        if let Some(lifetime) = self.lifetime() {
            return self.seek(out, &Destination::Position(*lifetime.start()));
        }
        if self.is_through_stub() && self.can_run() && !self.has_kernel() {
            return Err("A stub cannot be restarted from here. Leave it with .kill, start it again, and .restart connects anew.".into());
        }
        let connection =
            self.control.connection.clone().filter(|it| !matches!(it, Connection::Attach { .. }));
        let connection = connection
            .ok_or("Process attaches cannot be restarted. To start the program, use .kill and .create.")?;
        self.outside_events()?;
        if self.can_run() && self.has_kernel() {
            self.detach(out, false)?;
        } else if self.can_run() {
            self.kill(out)?;
        }
        self.connect(out, connection)
    }

    /// Takes up another target, with the same breakpoints, filters and settings.
    pub(crate) fn connect(&mut self, out: &mut Output, connection: Connection) -> Result {
        self.outside_events()?;
        if self.can_run() {
            return Err(
                "One process is debugged at a time. Leave this one with .detach or .kill first.".into()
            );
        }
        // The last process may hold what the next needs. An image stays open unless there is a next.
        if self.is_live() {
            self.release_target();
        }
        let target = self.host.connect(&connection, self.modules.finder().notices.clone())?;
        self.unresolve_breakpoints();
        if target.arch != self.arch() {
            self.settings.register_mask = wdbg_cpu::default_mask(target.arch);
        }
        (self.first_arch, self.target) = (target.arch, target);
        self.modules = self.modules.for_target(&mut self.target);
        let Control { stop_count, target_count, shows_registers, detaches_on_quit, .. } = self.control;
        self.control = Control {
            connection: Some(connection),
            stop_count,
            target_count: target_count + 1,
            shows_registers,
            detaches_on_quit,
            ..Control::default()
        };
        self.show_connection(out)?;
        if self.has_kernel() {
            self.set_initial_break(true);
            greet_kernel(self, out)?;
        }
        self.run_to_first_stop(out)
    }

    pub(crate) fn show_connection(&self, out: &mut Output) -> Result {
        match &self.control.connection {
            Some(Connection::Launch(launch)) => out.line(format_args!("CommandLine: {launch}")),
            Some(Connection::Attach { .. }) => out.line("*** wait with pending attach"),
            Some(Connection::Gdb { address, .. }) => {
                out.line(format_args!("Connected to the GDB stub at {address}"))
            }
            Some(
                Connection::Kernel { connection }
                | Connection::DbgengKernel { connection: Some(connection), .. },
            ) => out.line(format_args!("Opened {connection}")),
            Some(Connection::KernelProfile { profile }) => {
                out.line(format_args!("Opened the profile {profile}"))
            }
            Some(Connection::DbgengKernel { .. }) => out.line("Opened the local kernel"),
            Some(Connection::SecureKernel(it)) => out.line(format_args!(
                "Connected to VTL1 of processor {} by {}",
                it.vp.unwrap_or(0),
                it.profile
            )),
            _ => out.line(format_args!("Loading Dump File [{}]", self.path)),
        }
    }

    pub(crate) fn reboot(&mut self, out: &mut Output, crashes: bool) -> Result {
        self.outside_events()?;
        self.execution()?
            .reboot(crashes)
            .map_err(|error| format!("Unable to restart or crash the machine: {error}"))?;
        if !crashes {
            let now = time::moment(self.host.now());
            out.line(format_args!("Shutdown occurred at ({now})...unloading all symbol tables."))?;
            out.line("Waiting to reconnect...")?;
        }
        self.run_to_first_stop(out)
    }

    pub(crate) fn detach(&mut self, out: &mut Output, passes_exception: bool) -> Result {
        let execution = self.execution()?;
        // It would run into the program's own `int 3` again, with no debugger there.
        self.control.passes_exception = passes_exception;
        Machine::new(self, out).skip_breakpoint_instruction(false).ok();
        execution.detach(passes_exception).map_err(|error| format!("Unable to detach: {error}"))?;
        self.end(out, Reason::Detached)
    }

    pub(crate) fn kill(&mut self, out: &mut Output) -> Result {
        self.execution()?.kill().map_err(|error| format!("Unable to end the process: {error}"))?;
        self.end(out, Reason::Killed)
    }

    /// Ends a process that was launched and detaches from any other, unless `kills` says which.
    pub fn leave_target(&mut self, kills: Option<bool>) {
        if !self.can_run() || self.can_run_backwards() {
            return;
        }
        if kills.is_none() && self.is_through_stub() {
            self.note_reason(Reason::Detached);
            return self.release_target();
        }
        let out = &mut self.output();
        let result = match kills.unwrap_or(self.was_launched()) {
            true => self.kill(out),
            false => self.detach(out, self.control.passes_exception),
        };
        if let Err(Error::Message(message)) = result {
            out.aside(crate::LineKind::Error, message);
        }
    }

    /// Lets go of the back end, and of the program's files.
    pub(super) fn release_target(&mut self) {
        self.control.left_armed = self.still_armed();
        self.unresolve_breakpoints();
        self.target = Target { is_gone: true, ..Target::new(self.arch(), "No target", "") };
        self.modules = self.modules.for_target(&mut self.target);
        self.set_up.holds = Default::default();
        self.control.traps.clear();
        self.forget_moment();
    }

    /// Reads the list of modules again, and gives those that have come and those that have gone with no event.
    pub(crate) fn reread_modules(&mut self) -> Result<[Vec<Module>; 2]> {
        let Some(modules) = self.target.modules.clone() else { return Ok(Default::default()) };
        let before = modules.loaded();
        modules.refresh();
        let after = modules.loaded();
        let only_in = |these: &[Module], those: &[Module]| {
            let known = HashSet::<_>::from_iter(those.iter().map(|it| (it.base, it.image)));
            Vec::from_iter(these.iter().filter(|it| !known.contains(&(it.base, it.image))).cloned())
        };
        let [come, gone] = [only_in(&after, &before), only_in(&before, &after)];
        gone.iter().for_each(|it| self.leave_module(it));
        if !come.is_empty() || !gone.is_empty() {
            self.follow_modules()?;
        }
        Ok([come, gone])
    }

    /// Takes in the modules that have come and gone, and finds the breakpoints that were waiting for them.
    pub(super) fn follow_modules(&mut self) -> Result {
        self.modules.follow(&mut self.target);
        self.resolve_breakpoints()
    }

    fn end(&mut self, out: &mut Output, reason: Reason) -> Result {
        self.note_reason(reason.clone());
        self.release_target();
        self.come_to_rest(out, reason);
        Ok(())
    }

    fn outside_events(&self) -> Result {
        self.control
            .reply
            .as_ref()
            .map_or(Ok(()), |_| Err("An event's commands cannot start a process.".into()))
    }

    fn run_to_first_stop(&mut self, out: &mut Output) -> Result {
        let stops = self.stop_count();
        let result = self.drive(out, |machine| machine.begin());
        self.show_any_stop(out, stops, result)
    }
}

impl Machine<'_> {
    /// A target is running when it is handed over.
    fn begin(&mut self) -> Moved<Reason> {
        let Event { thread_id, kind } = self.wait(&*self.session.execution()?, None)?;
        self.session.enter_event(thread_id);
        self.respond(thread_id, kind)?;
        self.obey(Order::go(thread_id))
    }
}
