//! This machine as a session's host. Each way of running `wdbg` adds only its own [`Ui`].

use std::{
    cell::RefCell,
    env,
    io::{self, Write},
    rc::Rc,
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use wdbg_debugger::{Action, Errand, Frontend, Line, OpenFailure, Options, Session};
use wdbg_live::{Stdio, files};
use wdbg_model::{Cancelled, Connection, Host, HostFile, Notices, Target};
use wdbg_symstore::{Batch, Fetched, Fetcher};

use crate::downloads::{Access, Downloads};

/// The part of [`Frontend`] that depends on who is at the other end.
pub trait Ui {
    fn is_cancelled(&self) -> bool {
        false
    }

    fn show(&self, _line: Line) {}

    fn act(&self, _action: Action) {}

    fn progress(&self, _message: &str) {}

    /// Called before and after each wait for files.
    fn downloading(&self, _has_begun: bool) {}

    /// Called often during such a wait.
    fn download_progress(&self, _message: &str) {}

    /// Asked before the first download.
    fn download_access(&self) -> Access {
        Access::default()
    }

    fn confirm(&self, _question: &str) -> bool {
        false
    }

    fn program_stdio(&self) -> Stdio {
        Stdio::Captured
    }

    fn running(&self, _is_running: bool) {}

    fn while_running(&self) -> Option<Errand> {
        None
    }

    fn withdraw_cancel(&self) {}
}

/// It may outlast its sessions, so that a server is asked only once for a file that it lacks.
pub struct NativeHost<U> {
    pub ui: U,
    dump: RefCell<String>,
    downloads: RefCell<Option<Downloads>>,
}

#[derive(Clone, clap::Args, Serialize, Deserialize)]
pub struct Search {
    /// The symbol path, in WinDbg's syntax [default: _NT_SYMBOL_PATH, or else Microsoft's server]
    #[arg(short = 'y', value_name = "SYMBOLS")]
    pub symbol_path: Option<String>,

    /// The image path [default: _NT_EXECUTABLE_IMAGE_PATH]
    #[arg(short = 'i', value_name = "IMAGES")]
    pub image_path: Option<String>,

    /// Make no network request
    #[arg(long)]
    pub offline: bool,
}

impl Search {
    pub fn options_for(self, dump: &str) -> Options {
        Options {
            path: dump.to_owned(),
            symbol_path: before_variable(self.symbol_path, "_NT_SYMBOL_PATH"),
            image_path: before_variable(self.image_path, "_NT_EXECUTABLE_IMAGE_PATH"),
            symbols: wdbg_symstore::Settings { offline: self.offline, ..Default::default() },
            ..Options::default()
        }
    }
}

/// cdb searches a flag's path and then the environment's. Programs that drive it count on both.
fn before_variable(given: Option<String>, name: &str) -> String {
    let paths = given.into_iter().chain(env::var(name)).filter(|path| !path.trim().is_empty());
    Vec::from_iter(paths).join(";")
}

impl<U: Ui + 'static> NativeHost<U> {
    pub fn new(ui: U) -> Rc<Self> {
        Rc::new(NativeHost { ui, dump: RefCell::default(), downloads: RefCell::default() })
    }

    pub fn open_session(self: &Rc<Self>, options: Options) -> Result<Session, OpenFailure> {
        let dump = options.path.clone();
        Session::open(self.clone(), options).inspect(|_| *self.dump.borrow_mut() = dump)
    }
}

impl<U: Ui> Host for NativeHost<U> {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        files::open(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        files::list(folder)
    }

    fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok()
    }

    fn is_cancelled(&self) -> bool {
        self.ui.is_cancelled()
    }

    fn progress(&self, message: &str) {
        self.ui.progress(message);
    }
}

impl<U: Ui> Fetcher for NativeHost<U> {
    fn fetch(&self, batch: Batch) -> Result<Vec<Fetched>, Cancelled> {
        self.ui.downloading(true);
        let start = || Downloads::new(self.ui.download_access());
        let fetched = self.downloads.borrow_mut().get_or_insert_with(start).fetch(batch, &self.ui);
        self.ui.downloading(false);
        fetched
    }
}

impl<U: Ui> Frontend for NativeHost<U> {
    fn show(&self, line: Line) {
        self.ui.show(line);
    }

    fn act(&self, action: Action) {
        self.ui.act(action);
    }

    fn now(&self) -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn confirm(&self, question: &str) -> bool {
        self.ui.confirm(question)
    }

    fn create(&self, path: &str, appends: bool) -> io::Result<Box<dyn Write>> {
        Ok(Box::new(files::create(path, appends, &self.dump.borrow())?))
    }

    fn connect(&self, connection: &Connection, notices: Notices) -> Result<Target, String> {
        wdbg_live::connect(connection, self.ui.program_stdio(), self, notices)
            .map_err(|error| error.to_string())
    }

    fn running(&self, is_running: bool) {
        self.ui.running(is_running);
    }

    fn while_running(&self) -> Option<Errand> {
        self.ui.while_running()
    }

    fn withdraw_cancel(&self) {
        self.ui.withdraw_cancel();
    }
}
