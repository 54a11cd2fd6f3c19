//! A host for the engine within a test, for what the console cannot show.

use std::{
    cell::{Cell, RefCell},
    fs, io,
    path::Path,
    rc::Rc,
    time::Duration,
};

use wdbg_debugger::{Action, Frontend, Line, Link, Options, Session};
use wdbg_model::{Cancelled, Connection, Host, HostFile, Notices, Target};
use wdbg_symstore::{Batch, Fetched, Fetcher, Settings};

/// Reads real files, keeps what is printed, and fails the test if it is asked to download.
#[derive(Default)]
pub struct Recorder {
    pub output: RefCell<String>,
    /// The commands of the links in the output.
    pub links: RefCell<Vec<String>>,
    /// What a connection leads to.
    pub back_end: RefCell<Option<Target>>,
    pub progress: RefCell<String>,
    pub listed: RefCell<Vec<String>>,
    /// How many more checks pass before a cancel.
    pub patience: Cell<Option<u32>>,
}

impl Recorder {
    pub fn open(dump: &Path, options: Options) -> (Session, Rc<Recorder>) {
        let recorder = Rc::new(Recorder::default());
        let options = Options { path: dump.to_str().unwrap().into(), ..options };
        (Session::open(recorder.clone(), options).unwrap(), recorder)
    }
}

pub fn offline() -> Options {
    Options { symbols: Settings { offline: true, ..Settings::default() }, ..Options::default() }
}

/// With a server that a command would ask.
pub fn with_server() -> Options {
    Options { symbol_path: "srv*http://127.0.0.1/never-asked".into(), ..Options::default() }
}

impl Host for Recorder {
    fn open(&self, path: &str) -> io::Result<HostFile> {
        let bytes: Rc<[u8]> = fs::read(path)?.into();
        Ok(HostFile { size: bytes.len() as u64, reader: Box::new(bytes) })
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.listed.borrow_mut().push(folder.into());
        let entries = fs::read_dir(folder).into_iter().flatten();
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn is_cancelled(&self) -> bool {
        self.patience.replace(self.patience.get().map(|it| it.saturating_sub(1))) == Some(0)
    }

    fn progress(&self, message: &str) {
        self.progress.borrow_mut().push_str(message);
    }
}

impl Fetcher for Recorder {
    fn fetch(&self, _: Batch) -> Result<Vec<Fetched>, Cancelled> {
        panic!("a download was started")
    }
}

impl Frontend for Recorder {
    fn connect(&self, _: &Connection, _: Notices) -> Result<Target, String> {
        Ok(self.back_end.take().expect("a back end was started"))
    }

    fn withdraw_cancel(&self) {
        self.patience.set(None);
    }

    fn show(&self, line: Line) {
        for span in &line.spans {
            if let Some(Link::Command { command }) = &span.link {
                self.links.borrow_mut().push(command.clone());
            }
        }
        self.output.borrow_mut().extend(line.spans.iter().map(|span| &*span.text).chain(["\n"]));
    }

    fn act(&self, action: Action) {
        self.output.borrow_mut().push_str(&format!("{action:?}\n"));
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn create(&self, path: &str, _: bool) -> io::Result<Box<dyn io::Write>> {
        Ok(Box::new(fs::File::create(path)?))
    }
}
