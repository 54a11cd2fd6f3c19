//! The cdb-compatible console.

use std::{
    cell::RefCell,
    io::{self, BufRead, IsTerminal},
    rc::Rc,
    sync::atomic::Ordering,
};

use anyhow::{Context, Result, ensure};
use rustyline::error::ReadlineError;
use wdbg_debugger::{
    Options, Outcome, Session,
    control::{Reason, Stopped},
};
use wdbg_model::Connection;

use crate::{
    cli::Cli,
    host::NativeHost,
    line_editor,
    terminal::{INTERRUPTED, Terminal},
};

struct Console {
    /// The line editor also needs it, for completion.
    session: RefCell<Session>,
    host: Rc<NativeHost<Terminal>>,
    quits_on_exit: bool,
}

pub fn run(cli: Cli) -> Result<()> {
    let host = NativeHost::new(Terminal::new());
    // A slip in the script's name should not cost the old log, or start a program.
    if let Some(path) = &cli.script {
        wdbg_live::files::open(path).with_context(|| format!("cannot read {path}"))?;
    }
    let mut session = open(&host, &cli)?;
    if let Some(path) = &cli.log {
        session.open_log(path, false).with_context(|| format!("cannot write {path}"))?;
    }
    session.show_banner();

    let console = Console { session: RefCell::new(session), host, quits_on_exit: cli.quits_on_exit };
    match console.serve(cli.commands, cli.script) {
        // Whatever read the output has seen enough.
        Err(error)
            if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        result => result,
    }
}

pub fn open(host: &Rc<NativeHost<Terminal>>, cli: &Cli) -> Result<Session> {
    let connection = cli.connection()?;
    // Killed during its wait for a kernel, the debugger might leave the machine paused.
    if matches!(connection, Some(Connection::Kernel { .. } | Connection::KernelProfile { .. })) {
        catch_interrupts()?;
    }
    let (path, attempt) = match (&connection, cli.dump.as_deref().unwrap_or_default()) {
        (Some(Connection::Launch(launch)), _) => (&*launch.program, format!("start {}", launch.program)),
        (Some(Connection::Attach { process_id }), _) => ("", format!("attach to process {process_id}")),
        (Some(Connection::Gdb { address, program }), _) => {
            (program.as_deref().unwrap_or_default(), format!("connect to {address}"))
        }
        (Some(Connection::SecureKernel(it)), _) => ("", format!("reach the Secure Kernel of {}", it.profile)),
        (Some(_), "") => ("", "attach to the kernel".into()),
        (_, dump) => (dump, format!("open {dump}")),
    };
    let (source_path, options) =
        (cli.srcpath.clone().unwrap_or_default(), cli.search.clone().options_for(path));
    let options = Options { lines: cli.lines, source_path, connection, trust_level: cli.vtl, ..options };
    let mut session = host.open_session(options).with_context(|| format!("cannot {attempt}"))?;
    for command in cli.filter_commands() {
        let answer = session.transcript(&command, usize::MAX);
        ensure!(!answer.failed, "{}", answer.text.trim());
    }
    if cli.detaches_on_quit {
        session.detach_on_quit();
    }
    Ok(session)
}

pub fn catch_interrupts() -> Result<()> {
    match ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed)) {
        Err(ctrlc::Error::MultipleHandlers) => Ok(()),
        result => Ok(result?),
    }
}

impl Console {
    fn serve(&self, commands: Option<String>, script: Option<String>) -> Result<()> {
        let is_interactive = io::stdin().is_terminal() && io::stdout().is_terminal();
        // On Windows, programs that drive cdb cancel a command with Ctrl+Break. Anywhere, it is how they break in.
        if is_interactive || cfg!(windows) || self.session.borrow().can_run() {
            catch_interrupts()?;
        }
        self.host.ui.defer_termination()?;
        let started = self.session.borrow_mut().start();
        let mut outcome = self.finish(started)?;
        if let Some(line) = commands.filter(|_| outcome != Outcome::Quit) {
            self.host.ui.print(&format!("{} {line}\n", self.session.borrow().prompt()));
            outcome = self.execute(&line)?;
        }
        if let Some(path) = script.filter(|_| outcome == Outcome::Done) {
            let ran = self.session.borrow_mut().run_script(&path);
            outcome = self.finish(ran.with_context(|| format!("cannot read {path}"))?)?;
        }
        match outcome {
            Outcome::Quit => Ok(()),
            _ if is_interactive => self.serve_user(),
            _ => self.serve_pipe(),
        }
    }

    fn serve_user(&self) -> Result<()> {
        let mut editor = line_editor::for_session(&self.session)?;
        loop {
            self.host.ui.flush()?;
            let prompt = format!("{} ", self.session.borrow().prompt());
            let line = match editor.readline(&prompt) {
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(()),
                line => line?,
            };
            editor.add_history_entry(&line)?;
            // A paste may hold several lines.
            for line in line.trim_end().split('\n') {
                if self.execute(line.trim_end_matches('\r'))? == Outcome::Quit {
                    return Ok(());
                }
            }
        }
    }

    /// The prompt goes out before the line is read, because programs that drive cdb wait for it.
    fn serve_pipe(&self) -> Result<()> {
        let mut lines = io::stdin().lock().split(b'\n');
        loop {
            self.host.ui.print(&format!("{} ", self.session.borrow().prompt()));
            self.host.ui.flush()?;
            let Some(bytes) = lines.next().transpose()? else {
                self.host.ui.print("\n");
                return Ok(self.host.ui.flush()?);
            };
            let (line, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
            let line = line.trim_end_matches('\r');
            self.host.ui.print(&format!("{line}\n"));
            if self.execute(line)? == Outcome::Quit {
                return Ok(());
            }
        }
    }

    fn execute(&self, line: &str) -> io::Result<Outcome> {
        INTERRUPTED.store(false, Ordering::Relaxed);
        let outcome = self.session.borrow_mut().execute(line);
        self.finish(outcome)
    }

    fn finish(&self, outcome: Outcome) -> io::Result<Outcome> {
        // The next line's completion must not be cancelled too.
        INTERRUPTED.store(false, Ordering::Relaxed);
        self.host.ui.flush()?;
        let has_exited =
            matches!(self.session.borrow().last_stop(), Some(Stopped { reason: Reason::Exited(_), .. }));
        Ok(if has_exited && self.quits_on_exit || self.host.ui.is_terminated() {
            Outcome::Quit
        } else {
            outcome
        })
    }
}
