//! Seeking symbols again, or now: `.reload` and `ld`.

use wdbg_formats::binary::{self, Binary};
use wdbg_formats::pe::Headers;
use wdbg_model::{ImageFormat, ImageId, Module, Window, file_name, file_stem};
use wdbg_symstore::Mode;

use crate::{
    Session,
    args::Args,
    commands::{Run, run, symbols::module_list},
    error::{Error, Result},
    expression::Expression,
    modules::{LoadedModule, flag},
    output::Output,
    script::Block,
    wildcard::Pattern,
};

const EXPLICIT: Mode =
    Mode { is_explicit: true, is_local: false, accepts_mismatch: false, overwrites: false };

struct Reload {
    action: Action,
    mode: Mode,
    is_verbose: bool,
    is_literal: bool,
    is_for_kernel: bool,
    name: Option<String>,
    /// After `=`: the base, and perhaps the size and the timestamp.
    placement: Vec<Expression>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Load,
    LoadUnloaded,
    List,
    Unload,
}

pub fn reload(_: &str, args: &mut Args) -> Result<Run> {
    if args.eat("-?") || args.eat("/?") {
        return run(|session, out| Block(".help .reload".into()).run(session, out));
    }
    let mut reload = Reload {
        action: Action::Load,
        mode: EXPLICIT,
        is_verbose: false,
        is_literal: false,
        is_for_kernel: false,
        name: None,
        placement: Vec::new(),
    };
    while let Some(switch) = args.switch() {
        match switch.as_str() {
            "i" => reload.mode.accepts_mismatch = true,
            "o" => reload.mode.overwrites = true,
            "l" => reload.action = Action::List,
            "u" => reload.action = Action::Unload,
            "unl" => reload.action = Action::LoadUnloaded,
            "v" => reload.is_verbose = true,
            "w" => reload.is_literal = true,
            // A dump has one list of modules, and a reload here is never lazy.
            "d" | "f" | "s" | "user" => {}
            "n" => reload.is_for_kernel = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    let name =
        args.quoted_text().unwrap_or_else(|| args.take_text(|c| c.is_whitespace() || ";=".contains(c)));
    reload.name = Some(name.to_owned()).filter(|name| !name.is_empty());
    for separator in ["=", ",", ","] {
        if reload.name.is_none() || !args.eat(separator) {
            break;
        }
        reload.placement.push(Expression::parse(args)?);
    }
    run(move |session, out| reload.run(session, out))
}

impl Reload {
    fn run(&self, session: &mut Session, out: &mut Output) -> Result {
        if self.is_for_kernel && !session.has_kernel() {
            return Err("/n reloads kernel symbols, and this is not a kernel target.".into());
        }
        let pattern = Pattern::new(self.name.as_deref().map_or("*", file_name));
        let matches = |text: &str| match self.name.as_deref().filter(|_| self.is_literal) {
            Some(name) => file_name(name).eq_ignore_ascii_case(text),
            None => pattern.matches(text),
        };
        let is_named = |module: &Module| matches(file_name(&module.path)) || matches(file_stem(&module.path));
        if matches!(self.action, Action::Load | Action::LoadUnloaded) {
            session.reread_modules()?;
            let additions = self.additions(session, &is_named)?;
            session.add_modules(additions);
        }
        let chosen = select(session, |module| is_named(&module.info) || matches(&module.name));
        if let Some(name) = self.name.as_ref().filter(|_| chosen.is_empty()) {
            return Err(format!("\"{name}\" was not found in the image list.").into());
        }
        match self.action {
            Action::List => module_list::show_plain(session, out, &chosen),
            Action::Unload => {
                let names: Vec<_> =
                    chosen.iter().map(|&it| session.modules.loaded[it].file_name().to_owned()).collect();
                session.remove_modules(&chosen);
                names.iter().try_for_each(|name| out.line(format_args!("Unloaded {name}")))
            }
            Action::Load | Action::LoadUnloaded => {
                let order = crash_first(session, &chosen)?;
                let was_noisy = session.modules.options().has(flag::DEBUG);
                session.modules.options().set(flag::DEBUG, was_noisy || self.is_verbose);
                load_afresh(session, &order, self.mode);
                session.modules.options().set(flag::DEBUG, was_noisy);
                summarise(session, out, &chosen)
            }
        }
    }

    /// The modules that should be in the list: the dump's own, unloaded ones, or one that the user places.
    fn additions(&self, session: &Session, is_named: &dyn Fn(&Module) -> bool) -> Result<Vec<Module>> {
        let listed = session.target.modules()?;
        let (loaded, unloaded) = (listed.loaded(), listed.unloaded());
        let values = self.placement.iter().map(|it| session.address(it)).collect::<Result<Vec<_>>>()?;
        let (Some(&base), Some(name)) = (values.first(), &self.name) else {
            let source = if self.action == Action::LoadUnloaded { unloaded } else { loaded };
            return Ok(source.iter().filter(|module| is_named(module)).cloned().collect());
        };
        let known = loaded.iter().chain(&*unloaded).find(|module| is_named(module));
        // An ELF or Mach-O image is known by its id: the listed module's, that in memory, or the named file's.
        let module = Module { base, path: name.clone(), ..Module::default() };
        let in_memory = session.modules.shared_captured().map(|it| binary::completed(module, it));
        let in_file = || Some(Binary::slices(&session.modules.store().open(name).ok()?).pop()?.module(name));
        let described = known.cloned().or(in_memory.filter(|it| it.image.size != 0)).or_else(in_file);
        if let Some(module) = described.filter(|it| it.format != ImageFormat::Pe) {
            let size = values.get(1).map_or(module.image.size, |&it| it as u32);
            return Ok(vec![Module { base, image: ImageId { size, timestamp: 0 }, ..module }]);
        }
        let captured =
            Headers::read(&Window::new(session.memory()?, base, u64::MAX)).map(|headers| headers.id);
        let id = known.map(|module| module.image).or(captured);
        let size = values.get(1).map(|&it| it as u32).or(id.map(|id| id.size));
        let timestamp = values.get(2).map(|&it| it as u32).or(id.map(|id| id.timestamp));
        let (size, timestamp) = size
            .zip(timestamp)
            .ok_or("The dump has no headers at that address. Give all of Module=Address,Size,Timestamp.")?;
        let image = ImageId { timestamp, size };
        let pdb = known.filter(|module| module.image == image).and_then(|module| module.pdb.clone());
        Ok(vec![Module { base, path: name.clone(), image, pdb, ..Module::default() }])
    }
}

/// The modules that already show on the crashing stack are the ones most worth waiting for.
fn crash_first(session: &mut Session, chosen: &[usize]) -> Result<Vec<usize>> {
    let mut order = chosen.to_vec();
    if chosen.len() > 1 {
        let frames = session.without_downloads(Session::analyze)?.frames;
        // Whatever that walk had to say is about to be out of date.
        session.modules.finder().notices.take();
        order.sort_by_cached_key(|&index| {
            let range = session.modules.loaded[index].info.range();
            frames.iter().position(|frame| range.contains(&frame.site.address)).unwrap_or(usize::MAX)
        });
    }
    Ok(order)
}

fn load_afresh(session: &mut Session, indices: &[usize], mode: Mode) {
    indices.iter().for_each(|&index| session.modules.loaded[index].forget());
    session.modules.store().retry_misses();
    session.modules.load(indices, mode);
}

fn summarise(session: &Session, out: &mut Output, chosen: &[usize]) -> Result {
    let count = chosen.iter().filter(|&&index| session.modules.loaded[index].has_debug_file()).count();
    out.text(format_args!("Symbols are loaded for {count} of {} modules.", chosen.len()));
    if count < chosen.len() {
        out.text(" ").link("!sym report", "!sym report").text(" tells where the rest were sought.");
    }
    out.end()
}

pub fn load(_: &str, args: &mut Args) -> Result<Run> {
    let takes_file = |args: &mut Args| {
        args.switch().map(|it| if it == "f" { Ok(()) } else { Err(Error::SYNTAX) }).transpose()
    };
    let mut by_file = takes_file(args)?.is_some();
    let mut name = args.word().ok_or(Error::SYNTAX)?.to_owned();
    if takes_file(args)?.is_some() {
        (by_file, name) = (true, args.word().ok_or(Error::SYNTAX)?.to_owned());
    }
    run(move |session, out| {
        let pattern = Pattern::new(&name);
        let chosen = select(session, |module| {
            pattern.matches(if by_file { module.file_name() } else { &module.name })
        });
        if chosen.is_empty() {
            return Err(format!("No modules matched '{name}'").into());
        }
        let missing: Vec<_> =
            chosen.iter().copied().filter(|&index| !session.modules.loaded[index].has_debug_file()).collect();
        load_afresh(session, &missing, EXPLICIT);
        for index in chosen {
            let module = &session.modules.loaded[index];
            let verdict = match module.symbols() {
                _ if missing.binary_search(&index).is_err() => "Symbols already loaded",
                Some(_) => "Symbols loaded",
                None => "No symbols found",
            };
            out.line(format_args!("{verdict} for {}", module.name))?;
        }
        Ok(())
    })
}

fn select(session: &Session, is_chosen: impl Fn(&LoadedModule) -> bool) -> Vec<usize> {
    session
        .modules
        .loaded
        .iter()
        .enumerate()
        .filter(|(_, module)| is_chosen(module))
        .map(|(index, _)| index)
        .collect()
}
