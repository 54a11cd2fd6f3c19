//! A target that another debugging engine reads, and the commands that are passed on to that engine.

use std::rc::Rc;

use wdbg_formats::OpenError;
use wdbg_model::{
    Cancelled, Connection, File, ForeignCommand, Module, Modules, Notices, Registers, SearchPaths, Target,
    Thread, Threads,
};

use crate::{
    Effect, Frontend, OpenFailure, Options, Session, args::Args, commands::commands, error::Result,
    output::Output, script::inert,
};

/// Commands of the engine itself that extensions need.
const LOADERS: [&str; 6] = [".load", ".loadby", ".unload", ".unloadall", ".chain", ".cordll"];

/// A file is given to the other engine if the options say so, or if it is a trace. The options then do say so.
pub fn open(
    host: &dyn Frontend,
    file: File,
    options: &mut Options,
    notices: &Notices,
) -> Result<(Option<File>, Target), OpenFailure> {
    let own = wdbg_formats::open(file.clone(), &options.path, notices.clone());
    if matches!(own, Err(OpenError::Trace)) || options.path.to_ascii_lowercase().ends_with(".run") {
        options.connection.get_or_insert(Connection::Dbgeng { path: options.path.clone(), folder: None });
    }
    let Some(connection) = &options.connection else { return Ok((Some(file), own?)) };
    let engines = host.connect(connection, notices.clone()).map_err(OpenFailure::Connection)?;
    Ok(match own {
        Ok(own) if engines.time_travel.is_none() => (Some(file), completed(engines, own)),
        _ => (None, engines),
    })
}

/// The engine's target, with what its interfaces do not give taken from our own reading of the same dump.
fn completed(engines: Target, own: Target) -> Target {
    if own.kernel.is_some() {
        return Target { extensions: engines.extensions, ..own };
    }
    let modules =
        engines.modules.clone().zip(own.modules).map(|(engines, own)| Rc::new(Both { engines, own }) as _);
    let threads =
        engines.threads.clone().zip(own.threads).map(|(engines, own)| Rc::new(Both { engines, own }) as _);
    Target {
        kind: own.kind,
        coverage: own.coverage,
        system: own.system,
        process: own.process,
        modules: modules.or(engines.modules),
        threads: threads.or(engines.threads),
        // It makes regions up for a dump that has no list of them.
        memory_map: own.memory_map.and(engines.memory_map),
        events: engines.events.or(own.events),
        handles: own.handles,
        handle_objects: own.handle_objects,
        ..engines
    }
}

struct Both<T: ?Sized> {
    engines: Rc<T>,
    own: Rc<T>,
}

impl Modules for Both<dyn Modules> {
    /// A small dump names each module's PDB, though it lacks the image's headers.
    fn loaded(&self) -> Rc<[Module]> {
        let own = self.own.loaded();
        let mut all = Vec::from_iter(self.engines.loaded().iter().map(|module| {
            let (index, own) =
                own.iter().enumerate().find(|it| it.1.base == module.base).unwrap_or((usize::MAX, module));
            (index, Module { pdb: own.pdb.clone(), version: own.version.clone(), ..module.clone() })
        }));
        all.sort_by_key(|it| it.0);
        all.into_iter().map(|it| it.1).collect()
    }

    fn unloaded(&self) -> Rc<[Module]> {
        self.engines.unloaded()
    }
}

impl Threads for Both<dyn Threads> {
    fn threads(&self) -> Rc<[Thread]> {
        let own = self.own.threads();
        let complete = |(index, thread): (usize, &Thread)| {
            let own = own.get(index).filter(|it| it.id == thread.id).unwrap_or(thread);
            Thread { id: thread.id, teb: thread.teb, ..own.clone() }
        };
        self.engines.threads().iter().enumerate().map(complete).collect()
    }

    fn registers(&self, index: usize) -> Registers {
        self.engines.registers(index)
    }
}

impl Session {
    /// Whether the command at the cursor is for the other engine. One that names its DLL is, even if we have it too.
    pub(crate) fn is_foreign(&self, args: &Args) -> bool {
        let word = args.rest().split(|c: char| c.is_whitespace() || c == ';').next().unwrap_or_default();
        let is_ours = |name: &str| commands().flat_map(|it| it.names).any(|it| it.eq_ignore_ascii_case(name));
        self.target.extensions.is_some()
            && !self.is_discreet
            && match word.starts_with('!') {
                true => {
                    !is_ours(word) && word.len() > 1 && !word.to_ascii_lowercase().starts_with("!wow64exts.")
                }
                false => LOADERS.iter().any(|it| it.eq_ignore_ascii_case(word)),
            }
    }

    pub(crate) fn pass_on(&mut self, args: &mut Args, out: &mut Output) -> Result {
        let typed = args.raw_text().trim();
        // The other engine knows nothing of inert text, and ends a command at a line's end too.
        let text = inert::restore(typed);
        let structure = |text: &str| text.matches([';', '"', '{', '}']).count();
        if structure(&text) != structure(typed) || text.contains(['\r', '\n']) {
            return Err(
                "Text from the target that has a semicolon, a quote or a brace is not passed on.".into()
            );
        }
        let extensions =
            self.target.extensions.clone().ok_or("There is no engine to pass the command on to.")?;
        let command = ForeignCommand {
            text,
            thread: self.scope.thread,
            arch: self.arch(),
            paths: self.foreign_paths(),
        };
        if let Some(transcript) = &mut out.transcript {
            transcript.effects.extend([Effect::RunsCommands, Effect::RevealsMemory, Effect::ChangesState]);
        }
        let before = self.position();
        let result = extensions.run(&command, &*self.host, &mut |line| out.line(line).map_err(|_| Cancelled));
        self.follow_foreign_move(before, out)?;
        Ok(result?)
    }

    pub(crate) fn foreign_paths(&self) -> SearchPaths {
        self.modules.store().paths_for_another_engine()
    }
}
