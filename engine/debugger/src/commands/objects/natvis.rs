//! `.nvload`, `.nvlist`, `.nvunload` and `.nvunloadall`.

use crate::{
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    natvis::{File, Origin},
    output::Output,
};

pub fn load(_: &str, args: &mut Args) -> Result<Run> {
    let name = name(args)?;
    run(move |session, out| {
        session.load_natvis(&name)?.iter().try_for_each(|file| {
            let path = &file.path;
            match &file.module {
                Some(module) => out.line(format_args!(
                    "Successfully loaded embedded NatVis \"{path}\" in module \"{module}\"."
                )),
                None => out.line(format_args!("Successfully loaded visualizers in \"{path}\"")),
            }
        })
    })
}

pub fn list(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        let files = session.all_natvis_files();
        out.line("Loaded NatVis Files:")?;
        if files.is_empty() {
            out.line("    <None Loaded>")?;
        }
        files.iter().try_for_each(|file| {
            let path = &file.path;
            match &file.module {
                Some(module) => out.line(format_args!("    {module} (embedded NatVis \"{path}\")")),
                None if file.origin == Origin::Workspace => {
                    out.line(format_args!("    {path} (from the workspace)"))
                }
                None => out.line(format_args!("    {path}")),
            }
        })
    })
}

pub fn unload(_: &str, args: &mut Args) -> Result<Run> {
    let name = name(args)?;
    run(move |session, out| {
        let files = session.unload_natvis(Some(&name));
        if files.is_empty() {
            out.line(format_args!("No NatVis named \"{name}\" found."))?;
        }
        files.iter().try_for_each(|file| show_unloaded(out, file))
    })
}

pub fn unload_all(_: &str, args: &mut Args) -> Result<Run> {
    args.expect_end()?;
    run(|session, out| session.unload_natvis(None).iter().try_for_each(|file| show_unloaded(out, file)))
}

fn show_unloaded(out: &mut Output, File { path, module, .. }: &File) -> Result {
    out.text("Successfully unloaded NatVis ");
    match module {
        Some(module) => out.line(format_args!("\"{path}\" embedded in module \"{module}\".")),
        None => out.line(format_args!("at \"{path}\"")),
    }
}

fn name(args: &mut Args) -> Result<String> {
    let name = args.skip_space().text().trim();
    if name.is_empty() { Err(Error::Caret("Non-empty string required")) } else { Ok(name.into()) }
}
