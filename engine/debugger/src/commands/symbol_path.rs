//! Where symbols are sought, and seeking them again: `.sympath`, `.symfix`, `.exepath`, `.reload` and `ld`.

use nom::{
    branch::alt,
    bytes::complete::take_till,
    character::complete::char,
    combinator::{eof, peek, rest},
    sequence::{delimited, terminated},
};
use wdbg_symstore::{Disclosure, MICROSOFT_SERVER, Mode, Store};

use super::{Run, module_list, run};
use crate::{
    Session,
    args::Args,
    error::{Error, Result},
    modules::LoadedModule,
    output::Output,
    wildcard::Pattern,
};

const EXPLICIT: Mode = Mode { is_explicit: true, accepts_mismatch: false, overwrites: false };

/// `.sympath` and `.exepath`. A path has semicolons of its own, so unless quoted it takes the rest of the line.
pub fn search_path(name: &str, args: &mut Args) -> Result<Run> {
    let (is_images, appends) = (name == ".exepath", args.eat("+"));
    let command_end = (nom::character::complete::space0, peek(alt((eof, nom::bytes::complete::tag(";")))));
    let quoted = terminated(delimited(char('"'), take_till(|c| c == '"'), char('"')), command_end);
    // After a quoted folder, another folder may follow as well as a command.
    let is_list = args
        .rest()
        .split(';')
        .skip(1)
        .any(|next| next.trim_start().starts_with(['"', '/', '\\', '~']) || next.contains(['*', '\\']));
    let text = match args.is_at_end() {
        true => None,
        false if is_list => args.skip_space().take(rest),
        false => args.skip_space().take(alt((quoted, rest))),
    };
    let text = text.map(|text| text.trim_end().to_owned());
    run(move |session, out| {
        if let Some(text) = &text {
            change_path(session, is_images, appends, text);
        }
        let store = session.modules.store();
        let (label, path) =
            if is_images { ("Executable image", &store.image_path) } else { ("Symbol", &store.symbol_path) };
        let or_empty = |text: String| if text.is_empty() { "<empty>".to_owned() } else { text };
        out.line(format_args!("{label} search path is: {}", or_empty(Store::show(path, Disclosure::Path))))?;
        out.line(format_args!("Expanded {label} search path is: {}", or_empty(store.expand(path).join(";"))))
    })
}

pub fn fix(_: &str, args: &mut Args) -> Result<Run> {
    let appends = args.eat("+");
    let cache = args.quoted_text().or_else(|| args.take(take_till(|c| c == ';'))).unwrap_or_default().trim();
    let element =
        if cache.is_empty() { "srv*".to_owned() } else { format!("srv*{cache}*{MICROSOFT_SERVER}") };
    run(move |session, _| {
        change_path(session, false, appends, &element);
        Ok(())
    })
}

/// Modules that lack a file get another chance on the new path.
fn change_path(session: &mut Session, is_images: bool, appends: bool, text: &str) {
    let mut store = session.modules.store_mut();
    let path = if is_images { &mut store.image_path } else { &mut store.symbol_path };
    *path = if appends && !path.is_empty() { format!("{path};{text}") } else { text.to_owned() };
    store.refresh();
    drop(store);
    let lacks_a_file = |module: &&mut LoadedModule| {
        let lacks_image = module.image_if_sought().is_some() && module.image_path().is_none();
        lacks_image || module.state_if_sought().is_some_and(|state| !state.has_debug_file())
    };
    session.modules.loaded.iter_mut().filter(lacks_a_file).for_each(LoadedModule::forget);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reload {
    Load,
    List,
    Unload,
}

pub fn reload(_: &str, args: &mut Args) -> Result<Run> {
    let (mut action, mut mode) = (Reload::Load, EXPLICIT);
    let (mut is_literal, mut is_verbose) = (false, false);
    while let Some(switch) = args.switch() {
        match switch.as_str() {
            "i" => mode.accepts_mismatch = true,
            "o" => mode.overwrites = true,
            "l" => action = Reload::List,
            "u" => action = Reload::Unload,
            "v" => is_verbose = true,
            "w" => is_literal = true,
            // A dump has one list of modules, and a reload here is never lazy.
            "d" | "f" | "s" | "user" => {}
            "n" => return Err("/n reloads kernel symbols, and this is not a kernel target.".into()),
            "unl" => return Err("Symbols cannot be loaded for an unloaded module.".into()),
            _ => return Err(Error::SYNTAX),
        }
    }
    let name = args.word().map(str::to_owned);
    if name.as_ref().is_some_and(|name| name.contains('=')) {
        return Err("A module's address and size come from the dump, and cannot be given.".into());
    }
    run(move |session, out| {
        let pattern = Pattern::new(name.as_deref().unwrap_or("*"));
        let matches = |text: &str| {
            name.as_ref()
                .filter(|_| is_literal)
                .map_or_else(|| pattern.matches(text), |it| it.eq_ignore_ascii_case(text))
        };
        let chosen = select(session, |module| matches(module.file_name()) || matches(&module.name));
        if let Some(name) = name.as_ref().filter(|_| chosen.is_empty()) {
            return Err(format!("\"{name}\" was not found in the image list.").into());
        }
        if action == Reload::List {
            return module_list::show_plain(session, out, &chosen);
        }
        chosen.iter().for_each(|&index| session.modules.loaded[index].forget());
        session.modules.store().refresh();
        if action == Reload::Unload {
            return chosen.iter().try_for_each(|&it| {
                out.line(format_args!("Unloaded {}", session.modules.loaded[it].file_name()))
            });
        }
        let was_noisy = session.modules.finder().is_noisy.get();
        session.modules.finder().is_noisy.set(was_noisy || is_verbose);
        let loaded = load_crash_first(session, &chosen, mode);
        session.modules.finder().is_noisy.set(was_noisy);
        loaded?;
        summarise(session, out, &chosen)
    })
}

/// The modules that already show on the crashing stack are the ones worth waiting for.
fn load_crash_first(session: &mut Session, chosen: &[usize], mode: Mode) -> Result {
    let mut order = chosen.to_vec();
    if chosen.len() > 1 {
        let frames = session.without_downloads(Session::analyze)?.frames;
        let depth = |&index: &usize| {
            let range = session.modules.loaded[index].info.range();
            frames.iter().position(|frame| range.contains(&frame.site.address)).unwrap_or(usize::MAX)
        };
        order.sort_by_cached_key(depth);
        chosen.iter().for_each(|&index| session.modules.loaded[index].forget());
        session.modules.finder().notices.take();
    }
    session.modules.load(&order, mode);
    Ok(session.host.check_cancelled()?)
}

fn summarise(session: &Session, out: &mut Output, chosen: &[usize]) -> Result {
    let has_debug_file = |&&index: &&usize| {
        session.modules.loaded[index].state_if_sought().is_some_and(|it| it.has_debug_file())
    };
    let count = chosen.iter().filter(has_debug_file).count();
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
        let is_loaded =
            |module: &LoadedModule| module.state_if_sought().is_some_and(|state| state.has_debug_file());
        let missing: Vec<_> =
            chosen.iter().copied().filter(|&index| !is_loaded(&session.modules.loaded[index])).collect();
        missing.iter().for_each(|&index| session.modules.loaded[index].forget());
        session.modules.store().refresh();
        session.modules.load(&missing, EXPLICIT);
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
