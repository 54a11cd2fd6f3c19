//! Where symbols are sought: `.sympath`, `.symfix` and `.exepath`.

use wdbg_symstore::{MICROSOFT_SERVER, redact};

use crate::{
    Session,
    args::Args,
    commands::{Command, Run, run},
    error::Result,
    modules::LoadedModule,
};

pub fn search_path(name: &str, args: &mut Args) -> Result<Run> {
    let (is_images, appends) = (name == ".exepath", args.eat("+"));
    let text = args.optional(|args| Ok(take_path(args).to_owned()))?;
    run(move |session, out| {
        if let Some(text) = &text {
            change_path(session, is_images, appends, text);
        }
        let store = session.modules.store();
        let (label, path) =
            if is_images { ("Executable image", &store.image_path) } else { ("Symbol", &store.symbol_path) };
        let or_empty = |text: String| if text.is_empty() { "<empty>".to_owned() } else { text };
        out.line(format_args!("{label} search path is: {}", or_empty(redact(path))))?;
        out.line(format_args!("Expanded {label} search path is: {}", or_empty(store.expand(path).join(";"))))
    })
}

/// A path has semicolons of its own. It ends only at one that is plainly followed by a command, as in
/// `.sympath+ C:\symbols; .reload`.
pub fn take_path<'a>(args: &mut Args<'a>) -> &'a str {
    let rest = args.skip_space().rest();
    let is_command = |text: &str| {
        let word = text.trim_start().split([' ', ';']).next().unwrap_or_default();
        text.starts_with([' ', '.', '!'])
            && !word.contains(['/', '\\'])
            && Command::take(&mut Args::new(text)).is_some()
    };
    let mut ends = rest.match_indices(';').map(|(index, _)| index);
    let end = ends.find(|&index| is_command(&rest[index + 1..])).unwrap_or(rest.len());
    args.take_length(end).trim_end()
}

pub fn fix(_: &str, args: &mut Args) -> Result<Run> {
    let appends = args.eat("+");
    let cache = args.text().trim();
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
        module.lacks_image_file() || module.state_if_sought().is_some_and(|state| !state.has_debug_file())
    };
    session.modules.loaded.iter_mut().filter(lacks_a_file).for_each(LoadedModule::forget);
}
