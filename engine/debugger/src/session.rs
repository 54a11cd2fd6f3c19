//! Opening a target, and the state that commands share.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{HashMap, HashSet},
    io,
    rc::Rc,
};

use serde::{Deserialize, Serialize};
use ts_rs::TS;
use wdbg_cpu::NamedRegister;
use wdbg_model::{
    Arch, Connection, Edits, File, Host, Layers, Memory, Module, Notice, Notices, PageCache, RangeMap,
    ReadAt, ReadExt, Registers, Target,
};
use wdbg_symstore::Store;

use crate::{
    Frontend,
    commands::{self, Positions, breakpoints::filter::Filters},
    control::Control,
    error::{Error, Result},
    expression::{Syntax, Variables},
    log::Log,
    modules::{LoadedModule, ModuleSet},
    natvis::Visualizers,
    objects::{UserVariables, Wish},
    output::Output,
    scope::Scope,
    script::{Aliases, Interpreter},
    strings::Encoding,
    wow64::Side,
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The dump. With a connection, only the file beside which symbols are sought.
    pub path: String,
    pub connection: Option<Connection>,
    /// The trust level of a checkpoint, if not the lowest.
    pub trust_level: Option<u8>,
    /// Each path is the environment's if it is empty.
    pub symbol_path: String,
    pub image_path: String,
    pub source_path: String,
    /// Where the editor has the user's own files.
    pub workspace_folders: Vec<String>,
    pub symbols: wdbg_symstore::Settings,
    /// Whether output shows source lines, as after `.lines -e`.
    pub lines: bool,
    /// Symbol and image files that must not be opened.
    pub set_aside: Vec<String>,
}

/// Why a dump did not open. Each message ends with what to do next.
#[derive(Debug, thiserror::Error)]
pub enum OpenFailure {
    #[error("The file does not exist. Check its path; it may have been moved or deleted.")]
    NotFound,
    #[error("The file cannot be read: permission is denied. Give your account read access, or open a copy.")]
    Denied,
    #[error(
        "The file is locked by another program. Wait until the dump has been written, and open it again."
    )]
    Locked,
    #[error("This is a folder. Open one of the dump files in it.")]
    Folder,
    #[error("The file cannot be read: {0}. Check the disk or share that it is on, or open a local copy.")]
    Unreadable(io::Error),
    #[error(transparent)]
    Format(#[from] wdbg_formats::OpenError),
    #[error("{0}")]
    Connection(String),
}

/// Enough of a session to carry on in a new one, if the engine dies.
#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    thread: u32,
    frame: u32,
    exception_context: bool,
    /// Whether the 32-bit side of a WoW64 process is shown.
    guest: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    trust_level: Option<u8>,
    lines: bool,
    symbol_path: String,
    image_path: String,
    source_path: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The line ran, or its error was shown.
    Done,
    Cancelled,
    Quit,
}

pub struct Settings {
    pub radix: u32,
    pub syntax: Syntax,
    pub lines: bool,
    pub links: bool,
    pub register_mask: u32,
    pub frame_count: usize,
}

pub struct Session {
    pub(crate) path: String,
    pub(crate) host: Rc<dyn Frontend>,
    pub(crate) file: Option<File>,
    pub(crate) target: Target,
    /// Of a WoW64 process, the side that is not shown.
    pub(crate) other_side: Option<Side>,
    /// That of the side that it opened on, which is the one to analyze.
    pub(crate) first_arch: Arch,
    pub(crate) modules: ModuleSet,
    /// The damage that was found on opening.
    pub(crate) problems: Vec<String>,
    /// See [`Session::discreetly`].
    pub(crate) is_discreet: bool,
    pub(crate) scope: Scope,
    /// The `EPROCESS` that `.process` chose.
    pub(crate) implicit_process: Option<u64>,
    pub(crate) settings: Settings,
    pub(crate) positions: Positions,
    pub(crate) code_options: commands::code::Options,
    pub(crate) source: commands::source::SourceView,
    pub(crate) set_up: commands::breakpoints::SetUp,
    pub(crate) control: Control,
    pub(crate) variables: Variables,
    pub(crate) user_variables: UserVariables,
    pub(crate) wish: Wish,
    pub(crate) evaluation_depth: Cell<usize>,
    /// The bytes of the long strings that `dx` has made for this line or request.
    pub(crate) text_made: Cell<usize>,
    pub(crate) visualizers: Visualizers,
    pub(crate) aliases: Aliases,
    pub(crate) interpreter: Interpreter,
    pub(crate) log: Rc<RefCell<Option<Log>>>,
    pub(crate) memory_state: commands::memory::State,
    pub(crate) edits: Rc<Edits>,
    pub(crate) edited_registers: HashMap<usize, Registers>,
    /// Where the threads' stacks are.
    pub(crate) stacks: OnceCell<RangeMap<()>>,
    notices: Notices,
    previous_line: String,
}

impl Session {
    pub fn open(host: Rc<dyn Frontend>, mut options: Options) -> Result<Self, OpenFailure> {
        let (cache, notices) = (PageCache::default(), Notices::default());
        if let Some(Connection::Dbgeng { path, .. }) = &options.connection {
            options.path.clone_from(path);
        }
        let (file, mut target) = match &options.connection {
            None | Some(Connection::Dbgeng { .. }) => {
                let file = open_dump(&*host, &options.path, &cache, &notices)?;
                crate::foreign::open(&*host, file, &mut options, &notices)?
            }
            Some(connection) => {
                (None, host.connect(connection, notices.clone()).map_err(OpenFailure::Connection)?)
            }
        };
        if let Some(level) = options.trust_level {
            target = crate::kernel::levels::view(&target, level).map_err(OpenFailure::Connection)?;
        }
        let edits = with_edits(&mut target);
        let source = commands::source::SourceView::new(&options, &*host);
        let paths = [&*options.symbol_path, &options.image_path];
        let mut store = Store::new(host.clone(), cache, &notices, &options.path, paths, &options.symbols);
        store.set_aside = options.set_aside;
        let modules = ModuleSet::open(&mut target, store, host.clone(), notices);
        let mut session = Session {
            aliases: Aliases::for_dump(&options.path),
            path: options.path,
            source,
            edits,
            other_side: target.execution.is_none().then(|| Side::guest_of(&target)).flatten(),
            ..Session::new(host, file, target, modules)
        };
        session.settings.lines = options.lines;
        session.control.connection = options.connection;
        if session.is_live() {
            session.set_up.filters = Filters::for_live_target();
        }
        session.choose_first_side();
        if options.trust_level.is_some() {
            session.settle_on(0);
        }
        let text = |(Notice::Warning(text) | Notice::Trace(text))| text;
        session.problems = session.notices.take().into_iter().map(text).collect();
        Ok(session)
    }

    /// With nothing that a user has done.
    pub(crate) fn new(
        host: Rc<dyn Frontend>,
        file: Option<File>,
        target: Target,
        modules: ModuleSet,
    ) -> Self {
        let mut session = Session {
            path: String::new(),
            other_side: None,
            first_arch: target.arch,
            problems: Vec::new(),
            is_discreet: false,
            scope: Scope::default(),
            implicit_process: None,
            settings: Settings {
                radix: 16,
                syntax: Syntax::Masm,
                lines: false,
                links: true,
                register_mask: wdbg_cpu::default_mask(target.arch),
                frame_count: 0x100,
            },
            positions: Positions::default(),
            code_options: Default::default(),
            source: commands::source::SourceView::new(&Options::default(), &*host),
            set_up: Default::default(),
            control: Control::default(),
            variables: Variables::default(),
            user_variables: UserVariables::default(),
            wish: Wish::default(),
            evaluation_depth: Cell::new(0),
            text_made: Cell::new(0),
            visualizers: Visualizers::default(),
            aliases: Aliases::default(),
            interpreter: Interpreter::default(),
            log: Rc::default(),
            memory_state: Default::default(),
            edits: Rc::default(),
            edited_registers: HashMap::new(),
            stacks: OnceCell::new(),
            notices: modules.finder().notices.clone(),
            previous_line: String::new(),
            host,
            file,
            target,
            modules,
        };
        session.scope.thread = session.event_thread().unwrap_or(0);
        session
    }

    /// What cdb prints on opening a dump.
    pub fn show_banner(&self) {
        let mut out = self.output();
        // Only a cancel can fail this, and then the rest is unwanted.
        commands::banner(self, &mut out).ok();
        out.flush();
    }

    pub fn prompt(&self) -> String {
        match &self.interpreter.input {
            Some(input) => input.prompt(self),
            None if self.target.is_gone => "NoTarget>".into(),
            None if let Ok(kernel) = self.kernel() => match kernel.processors.len() {
                1 => "kd>".into(),
                _ => format!("{}: kd>", self.scope.thread),
            },
            None => format!("0:{:03}{}>", self.scope.thread, if self.is_guest() { ":x86" } else { "" }),
        }
    }

    /// What entering `line` runs: an empty one repeats the one before.
    pub fn effective_line<'a>(&'a self, line: &'a str) -> &'a str {
        if line.trim().is_empty() && self.interpreter.input.is_none() { &self.previous_line } else { line }
    }

    pub fn execute(&mut self, line: &str) -> Outcome {
        let line = self.effective_line(line).to_owned();
        if self.interpreter.input.is_none() {
            self.previous_line.clone_from(&line);
        }
        self.run_top_level(|session, out| {
            out.log(&format!("{} {line}", session.prompt()));
            session.run_line(&line, out)
        })
    }

    /// Runs a file a line at a time, as `$<` does.
    pub fn run_script(&mut self, path: &str) -> io::Result<Outcome> {
        let text = self.read_text(path)?;
        Ok(self.run_top_level(|session, out| commands::scripts::files::run_lines(session, out, &text)))
    }

    /// Copies all further commands and output to a file, as `.logopen` and `.logappend` do.
    pub fn open_log(&mut self, path: &str, appends: bool) -> io::Result<()> {
        Log::open(&*self.host, path, appends, Encoding::Narrow).map(|log| drop(self.log.replace(Some(log))))
    }

    /// Runs something with only the files that are already on this machine.
    pub fn without_downloads<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let was_allowed = self.modules.store().may_download.replace(false);
        let result = run(self);
        self.modules.store().may_download.set(was_allowed);
        result
    }

    /// For another debugger, which cannot wait for a download. Image files fill the holes only of a target that cannot
    /// run, since the session does not learn what becomes of any other.
    pub fn lend_target<T>(&mut self, borrow: impl FnOnce(&Target) -> T) -> T {
        let memory = if self.is_live() { self.modules.shared_captured() } else { self.target.memory.clone() };
        self.without_downloads(|it| borrow(&Target { memory, ..it.target.clone() }))
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let context = self.scope.context.as_ref();
        let store = self.modules.store();
        Checkpoint {
            thread: self.scope.thread as u32,
            frame: if context.is_none_or(|it| it.is_exception) { self.scope.frame as u32 } else { 0 },
            exception_context: context.is_some_and(|it| it.is_exception),
            guest: self.is_guest(),
            trust_level: self.target.trust_levels().ok().map(|it| it.current()),
            lines: self.settings.lines,
            symbol_path: store.symbol_path.clone(),
            image_path: store.image_path.clone(),
            source_path: self.source.path.clone(),
        }
    }

    /// Returns to a checkpoint's thread, frame and paths.
    pub fn restore(&mut self, checkpoint: &Checkpoint) {
        checkpoint.trust_level.and_then(|level| self.switch_level(level).ok());
        if checkpoint.guest != self.is_guest() {
            self.switch_sides();
        }
        if self.target.threads().is_ok_and(|it| (checkpoint.thread as usize) < it.threads().len()) {
            self.scope = Scope::of_thread(checkpoint.thread as usize);
        }
        let saved = self.exception().ok().and_then(|exception| exception.registers);
        if let Some(registers) = saved.filter(|_| checkpoint.exception_context) {
            self.scope.set_context(registers, true);
        }
        self.scope.frame = checkpoint.frame as usize;
        self.settings.lines = checkpoint.lines;
        self.source.path.clone_from(&checkpoint.source_path);
        let mut store = self.modules.store_mut();
        (store.symbol_path, store.image_path) =
            (checkpoint.symbol_path.clone(), checkpoint.image_path.clone());
    }

    /// Whether its file has been written to since it was opened.
    pub fn dump_has_changed(&self) -> bool {
        self.file.as_ref().is_some_and(File::has_changed)
    }

    pub(crate) fn warn_if_changed(&self) {
        if self.dump_has_changed() {
            self.notices.add(
                "The dump has been written to since it was opened, so this may be wrong. Open it again once it is complete.",
            );
        }
    }

    /// Adds those modules whose base no other has.
    pub(crate) fn add_modules(&mut self, additions: Vec<Module>) {
        let mut list: Vec<_> = self.modules.loaded.iter().map(|module| module.info.clone()).collect();
        let mut bases: HashSet<_> = list.iter().map(|module| module.base).collect();
        list.extend(additions.into_iter().filter(|module| bases.insert(module.base)));
        if list.len() > self.modules.loaded.len() {
            self.modules = self.modules.with_list(&mut self.target, list.into());
        }
    }

    /// `indices` are in rising order.
    pub(crate) fn remove_modules(&mut self, indices: &[usize]) {
        let kept =
            self.modules.loaded.iter().zip(0..).filter(|(_, index)| indices.binary_search(index).is_err());
        self.modules =
            self.modules.with_list(&mut self.target, kept.map(|(module, _)| module.info.clone()).collect());
    }

    pub(crate) fn arch(&self) -> Arch {
        self.target.arch
    }

    /// Whether the target has Windows' structures, such as TEBs and exception records, and its conventions.
    pub(crate) fn has_windows(&self) -> bool {
        self.target.require(wdbg_model::Service::Windows).is_ok()
    }

    /// What a name stands for, on this target.
    pub(crate) fn named_register(&self, name: &str) -> Option<NamedRegister> {
        let of_kernel = || NamedRegister::find_in_kernel(self.arch(), name).filter(|_| self.has_kernel());
        NamedRegister::find(self.arch(), name).or_else(of_kernel)
    }

    pub(crate) fn memory(&self) -> Result<&dyn Memory> {
        Ok(self.target.memory()?)
    }

    /// Memory, which is all holes if the target has none.
    pub(crate) fn readable(&self) -> &dyn Memory {
        self.target.memory().unwrap_or(&*self.edits)
    }

    /// Changes a live target's memory or else the session's copy, all or nothing. As in a process, what is not there cannot be written.
    pub(crate) fn write_memory(&self, address: u64, bytes: &[u8]) -> Result {
        self.memory()?.bytes(address, bytes.len() as u64).ok_or(Error::MEMORY)?;
        self.forget_code();
        if let Some(execution) = &self.target.execution {
            return Ok(execution
                .write_memory(address, bytes)
                .map_err(|error| format!("Unable to write memory: {error}"))?);
        }
        Ok(self.edits.write(address, bytes).map_err(|full| full.to_string())?)
    }

    /// Drops what a write to memory could make wrong.
    pub(crate) fn forget_code(&self) {
        self.modules.loaded.iter().for_each(LoadedModule::forget_function_entries);
        self.modules.last_frame.take();
    }

    /// Runs something that must not write memory. If it tries to, nothing changes and this gives `None`.
    pub(crate) fn without_writes<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> Option<T> {
        // Writes go to these, which lie over no memory.
        let (edits, execution) = (std::mem::take(&mut self.edits), self.target.execution.take());
        let result = run(self);
        self.target.execution = execution;
        std::mem::replace(&mut self.edits, edits).next_readable(0).is_none().then_some(result)
    }

    /// The line at an address, if output is to show lines.
    pub(crate) fn shown_line(&self, address: u64) -> Option<wdbg_symbols::SourceLine> {
        self.settings.lines.then(|| self.modules.line(address)).flatten()
    }

    pub fn process_id(&self) -> Option<u32> {
        self.target.process().ok()?.process().id
    }

    pub(crate) fn output(&self) -> Output {
        let mut out = Output::new(self.host.clone(), self.notices.clone(), self.log.clone());
        out.is_discreet = self.is_discreet;
        out
    }
}

/// Lays an empty set of edits over a target's memory.
pub(crate) fn with_edits(target: &mut Target) -> Rc<Edits> {
    let edits = Rc::new(Edits::default());
    target.memory = Some(match target.memory.take() {
        Some(lower) => Rc::new(Layers { upper: edits.clone(), lower }),
        None => edits.clone(),
    });
    edits
}

fn open_dump(host: &dyn Host, path: &str, cache: &PageCache, notices: &Notices) -> Result<File, OpenFailure> {
    let file = host.open(path).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => OpenFailure::NotFound,
        io::ErrorKind::PermissionDenied => OpenFailure::Denied,
        io::ErrorKind::ResourceBusy => OpenFailure::Locked,
        io::ErrorKind::IsADirectory => OpenFailure::Folder,
        _ => OpenFailure::Unreadable(error),
    })?;
    let file = cache.add(file);
    Ok(wdbg_formats::archive::dump_in(&file, host, notices)?.map_or(file, |it| cache.add(it)))
}
