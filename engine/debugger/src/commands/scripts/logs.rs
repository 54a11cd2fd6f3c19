//! `.logopen`, `.logappend`, `.logclose` and `.logfile`.

use wdbg_model::file_name;

use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    files,
    log::Log,
    output::Output,
    strings::Encoding,
    time,
};

pub fn open(name: &str, args: &mut Args) -> Result<Run> {
    let appends = name == ".logappend";
    let mut switches = String::new();
    // A switch is one letter. Anything longer is a path from the root.
    while let Some(word) =
        Args::new(args.rest()).word().filter(|it| it.len() == 2 && it.starts_with('/') || it.starts_with('-'))
    {
        args.word();
        let letter = word[1..].to_ascii_lowercase();
        switches += Some(&letter)
            .filter(|it| it.len() == 1 && if appends { "u" } else { "tud" }.contains(*it))
            .ok_or(Error::SYNTAX)?;
    }
    let path = args.text().trim().to_owned();
    args.expect_end()?;
    if switches.contains('d') && !path.is_empty() {
        return Err(Error::SYNTAX);
    }
    let encoding = if switches.contains('u') { Encoding::Utf16 } else { Encoding::Narrow };
    run(move |session, out| {
        let path = match path.as_str() {
            _ if switches.contains('d') => format!("{}.log", file_name(&session.path)),
            "" => "dbgeng.log".into(),
            path => path.into(),
        };
        let path = if switches.contains('t') { stamped(session, &path) } else { path };
        out.flush();
        let log = Log::open(&*session.host, &path, appends, encoding);
        let log = log.map_err(|it| format!("Log file could not be opened: {}.", files::cause(&it)))?;
        // The old log may be this same file, which has just been emptied.
        let old = session.log.borrow_mut().take_if(|old| old.path == path);
        old.iter().try_for_each(|_| out.line(format_args!("Closing open log file {path}")))?;
        close_open(session, out)?;
        session.log.replace(Some(log));
        out.line(format_args!("Opened log file '{path}'"))
    })
}

/// With the process id and the time before its extension.
pub fn stamped(session: &Session, path: &str) -> String {
    let extension = file_name(path).rfind('.').map_or(0, |dot| file_name(path).len() - dot);
    let (stem, extension) = path.split_at(path.len() - extension);
    let now = time::format(session.host.now(), "%F_%H-%M-%S-%3f");
    format!("{stem}_{:04x}_{now}{extension}", session.process_id().unwrap_or(0))
}

pub fn close(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| close_open(session, out))
}

fn close_open(session: &Session, out: &mut Output) -> Result {
    let Some(path) = session.log.borrow().as_ref().map(|log| log.path.clone()) else { return Ok(()) };
    out.line(format_args!("Closing open log file {path}"))?;
    out.flush();
    session.log.take();
    Ok(())
}

pub fn status(_: &str, _: &mut Args) -> Result<Run> {
    run(|session, out| {
        let status = session.log.borrow().as_ref().map(|log| {
            let mode = if log.appends { " for append" } else { "" };
            format!(
                "Log '{}' open{mode}{}",
                log.path,
                if log.encoding == Encoding::Utf16 { ", Unicode" } else { "" }
            )
        });
        out.line(status.as_deref().unwrap_or("No log file open"))
    })
}
