//! The engine's target as our services, with what has been read kept until the target moves.

use std::{
    cell::{OnceCell, RefCell},
    io,
    path::{self, Path},
    rc::Rc,
};

use wdbg_formats::windows::read_context;
use wdbg_model::{
    Arch, Events, Exception, Extensions, ForeignCommand, Host, Memo, Memory, MemoryMap, Module, Modules,
    Process, ProcessInfo, ReadAt, Region, Registers, Show, System, SystemInfo, Target, Thread, Threads,
    at_most, read_pieces,
};

use super::{
    engine::{Source, failure},
    inspection::View,
    install::Installation,
    replay::Replay,
    worker::Worker,
};

const PAGE: u64 = 0x1000;
const PAGES_KEPT: usize = 4096;

pub struct Services {
    pub worker: Worker,
    pub arch: Arch,
    moment: RefCell<Rc<Moment>>,
    /// Reading an image's headers is slow, and a trace stops often.
    known_modules: RefCell<Rc<[Module]>>,
}

struct Moment {
    /// Each up to its first hole.
    pages: Memo<u64, Vec<u8>>,
    registers: Memo<u32, Registers>,
    threads: OnceCell<Rc<[Thread]>>,
    modules: OnceCell<[Rc<[Module]>; 2]>,
    regions: OnceCell<Rc<[Region]>>,
}

/// Of a kernel's dump, it offers nothing but the engine's commands.
pub fn open(path: &str, folder: Option<&str>) -> io::Result<Target> {
    let installation = Installation::find(folder)?;
    let is_trace = Path::new(path).extension().is_some_and(|it| it.eq_ignore_ascii_case("run"));
    if let Some(problem) = installation.replay_problem().filter(|_| is_trace) {
        return Err(io::Error::other(problem));
    }
    let services = Services::start(&installation, Source::File(path::absolute(path)?))?;
    let (is_kernel, is_trace) = services
        .worker
        .ask(move |engine| Ok((engine.is_kernel().map_err(failure)?, is_trace || engine.is_trace())))?;
    let arch = services.arch;
    let mut target = match is_trace {
        true => {
            Target::new(arch, "Time travel trace", "Time Travel Trace: Only recorded memory is available")
        }
        false => Target::new(arch, "Dump", "Dump File: Read by WinDbg's engine"),
    };
    target.extensions = Some(services.clone());
    if is_kernel {
        return Ok(target);
    }
    target.user_mode = Some(Rc::new(()));
    target.system = Some(services.clone());
    target.process = Some(services.clone());
    target.memory = Some(services.clone());
    target.modules = Some(services.clone());
    target.threads = Some(services.clone());
    if is_trace {
        let replay = Rc::new(Replay::new(services)?);
        target.execution = Some(replay.clone());
        target.time_travel = Some(replay);
    } else {
        // A trace has no list of regions.
        target.memory_map = Some(services.clone());
        target.events = services.exception().map(|_| services as _);
    }
    Ok(target)
}

impl Default for Moment {
    fn default() -> Self {
        let (threads, modules, regions) = Default::default();
        Moment { pages: Memo::new(PAGES_KEPT), registers: Memo::new(1024), threads, modules, regions }
    }
}

impl Services {
    pub fn start(installation: &Installation, source: Source) -> io::Result<Rc<Self>> {
        let worker = Worker::open(installation.runnable_folder()?, source)?;
        let arch = worker.ask(|engine| Ok(engine.arch()))?.ok_or_else(|| {
            io::Error::other("This target has a processor other than x64, x86 and ARM64. Open it in WinDbg.")
        })?;
        Ok(Rc::new(Services { worker, arch, moment: RefCell::default(), known_modules: RefCell::default() }))
    }

    pub fn forget(&self) {
        self.moment.take();
    }

    fn moment(&self) -> Rc<Moment> {
        self.moment.borrow().clone()
    }

    /// What cannot be had is empty.
    pub fn look<T: Default + Send + 'static>(&self, read: impl FnOnce(View) -> T + Send + 'static) -> T {
        let arch = self.arch;
        self.worker.ask(move |engine| Ok(read(View { engine, arch }))).unwrap_or_default()
    }

    pub fn bytes(&self, address: u64, size: usize) -> Vec<u8> {
        self.look(move |view| {
            let mut bytes = vec![0; size];
            let count = view.read_at(address, &mut bytes);
            bytes.truncate(count);
            bytes
        })
    }

    fn module_lists(&self) -> [Rc<[Module]>; 2] {
        let read = || {
            let (loaded, unloaded) = self.look(|view| view.modules().unwrap_or_default());
            let known = self.known_modules.take();
            let complete = |new: Module| {
                let same = known.iter().find(|it| (it.base, it.image) == (new.base, new.image));
                same.cloned().or_else(|| self.look(|view| Some(view.completed(new))))
            };
            let loaded: Rc<[_]> = loaded.into_iter().filter_map(complete).collect();
            self.known_modules.replace(loaded.clone());
            [loaded, unloaded.into()]
        };
        self.moment().modules.get_or_init(read).clone()
    }
}

impl System for Services {
    fn system(&self) -> SystemInfo {
        self.look(|view| view.engine.system_info())
    }
}

impl Process for Services {
    fn process(&self) -> ProcessInfo {
        ProcessInfo { id: self.look(|view| view.engine.process_id()), times: None }
    }
}

impl ReadAt for Services {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let moment = self.moment();
        read_pieces(address, into, |at, into| {
            let (page, offset) = (at - at % PAGE, at % PAGE);
            let into = at_most(into, PAGE - offset);
            let read_page = || self.bytes(page, PAGE as usize);
            match moment.pages.with(page, read_page, |bytes| bytes.read_at(offset, into)) {
                // Dumps and traces have pieces of pages too.
                0 => self.bytes(at, into.len()).read_at(0, into),
                count => count,
            }
        })
    }
}

impl Memory for Services {
    fn next_readable(&self, address: u64) -> Option<u64> {
        self.look(move |view| view.next_readable(address))
    }
}

impl MemoryMap for Services {
    fn regions(&self) -> Rc<[Region]> {
        self.moment().regions.get_or_init(|| self.look(|view| view.regions()).into()).clone()
    }
}

impl Modules for Services {
    fn loaded(&self) -> Rc<[Module]> {
        let [loaded, _] = self.module_lists();
        loaded
    }

    fn unloaded(&self) -> Rc<[Module]> {
        let [_, unloaded] = self.module_lists();
        unloaded
    }
}

impl Threads for Services {
    fn threads(&self) -> Rc<[Thread]> {
        self.moment()
            .threads
            .get_or_init(|| self.look(|view| view.threads().unwrap_or_default()).into())
            .clone()
    }

    fn registers(&self, index: usize) -> Registers {
        let Some(id) = self.threads().get(index).map(|it| it.id) else { return Registers::new(self.arch) };
        let read =
            || read_context(self.arch, &&self.look(move |view| view.context(id).unwrap_or_default())[..]);
        self.moment().registers.get(id, read)
    }
}

impl Events for Services {
    fn exception(&self) -> Option<Exception> {
        let (thread_id, record, context) = self.look(|view| view.stored_exception())?;
        let registers = Some(read_context(self.arch, &&context[..])).filter(|it| it.ip().is_some());
        Some(Exception { thread_id, record, registers, assertion: None })
    }
}

impl Extensions for Services {
    fn run(&self, command: &ForeignCommand, host: &dyn Host, show: Show) -> io::Result<()> {
        let command = command.clone();
        let result = self.worker.attend(host, show, move |engine| engine.run_foreign(&command));
        // It may have moved a trace, or mapped an image.
        self.forget();
        result
    }
}
