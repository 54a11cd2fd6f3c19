//! Standard output, as a session's front end.

use std::{
    cell::{Cell, RefCell},
    io::{self, BufWriter, IsTerminal, Stdout, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use signal_hook::{consts::SIGTERM, flag};
use wdbg_debugger::{Action, Errand, Line};
use wdbg_live::Stdio;

use crate::host::Ui;

/// Set by Ctrl+C.
pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);

const TERMINATING: &[i32] = &[
    SIGTERM,
    #[cfg(unix)]
    signal_hook::consts::SIGHUP,
];

pub struct Terminal {
    screen: RefCell<BufWriter<Stdout>>,
    /// The first write that failed. It stops the running command.
    failure: RefCell<Option<io::Error>>,
    is_interactive: bool,
    shows_progress: Cell<bool>,
    /// Whether no target runs, and so none has breakpoints in it.
    is_at_rest: Arc<AtomicBool>,
    is_terminated: Arc<AtomicBool>,
}

impl Terminal {
    pub fn new() -> Self {
        Terminal {
            screen: RefCell::new(BufWriter::new(io::stdout())),
            failure: RefCell::default(),
            is_at_rest: Arc::new(true.into()),
            is_terminated: Arc::default(),
            is_interactive: io::stdout().is_terminal(),
            shows_progress: Cell::new(false),
        }
    }

    pub fn print(&self, text: &str) {
        self.erase_progress();
        self.note(self.screen.borrow_mut().write_all(text.as_bytes()));
    }

    pub fn flush(&self) -> io::Result<()> {
        self.erase_progress();
        self.screen.borrow_mut().flush()?;
        self.failure.take().map_or(Ok(()), Err)
    }

    fn note(&self, written: io::Result<()>) {
        if let Err(error) = written {
            self.failure.borrow_mut().get_or_insert(error);
        }
    }

    /// Sends an escape sequence or a passing remark, which a pipe should not get.
    fn decorate(&self, text: &str) {
        if self.is_interactive {
            let mut screen = self.screen.borrow_mut();
            self.note(screen.write_all(text.as_bytes()).and_then(|()| screen.flush()));
        }
    }

    /// From now on, a signal that would end `wdbg` while its target runs is a cancel that lasts.
    pub fn defer_termination(&self) -> io::Result<()> {
        for &signal in TERMINATING {
            flag::register_conditional_default(signal, self.is_at_rest.clone())?;
            flag::register(signal, self.is_terminated.clone())?;
        }
        Ok(())
    }

    pub fn is_terminated(&self) -> bool {
        self.is_terminated.load(Ordering::Relaxed)
    }

    fn erase_progress(&self) {
        if self.shows_progress.take() {
            self.decorate("\r\x1b[K");
        }
    }
}

impl Ui for Terminal {
    fn is_cancelled(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed) || self.is_terminated() || self.failure.borrow().is_some()
    }

    fn progress(&self, message: &str) {
        self.erase_progress();
        self.decorate(&message.replace(char::is_control, "."));
        self.shows_progress.set(true);
    }

    /// What came before should not wait behind a download.
    fn downloading(&self, _: bool) {
        self.note(self.flush());
    }

    /// A program that shared piped input would take the commands for its own.
    fn program_stdio(&self) -> Stdio {
        if self.is_interactive && io::stdin().is_terminal() { Stdio::Shared } else { Stdio::Captured }
    }

    fn running(&self, is_running: bool) {
        self.is_at_rest.store(!is_running && !self.is_terminated(), Ordering::Relaxed);
    }

    fn while_running(&self) -> Option<Errand> {
        self.note(self.flush());
        None
    }

    fn withdraw_cancel(&self) {
        INTERRUPTED.store(false, Ordering::Relaxed);
    }

    fn show(&self, line: Line) {
        line.spans.iter().for_each(|span| self.print(&span.text));
        self.print("\n");
    }

    fn act(&self, action: Action) {
        match action {
            Action::Clear => self.decorate("\x1b[2J\x1b[H"),
            Action::Quit => self.print("quit:\n"),
            // The command has printed the place.
            Action::OpenSource { .. } => {}
        }
    }

    /// Piped input is commands, and never an answer.
    fn confirm(&self, question: &str) -> bool {
        if !self.is_interactive || !io::stdin().is_terminal() {
            return false;
        }
        self.print(&format!("{question} (y/n) "));
        self.note(self.flush());
        let mut answer = String::new();
        self.note(io::stdin().read_line(&mut answer).map(drop));
        ["y", "yes"].contains(&&*answer.trim().to_lowercase())
    }
}
