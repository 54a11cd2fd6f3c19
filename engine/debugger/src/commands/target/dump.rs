//! `.dump`.

use std::io;

use wdbg_formats::write::{Capture, Extra, WriteError};

use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, run, scripts::logs::stamped},
    error::{Error, Result},
    files::cause,
    output::Output,
};

const EVERYTHING: &[Extra] =
    &[Extra::AllMemory, Extra::Regions, Extra::Handles, Extra::UnloadedModules, Extra::ThreadTimes];

/// The letters of `/m`: what each adds, and how to say so.
const LETTERS: &[(char, &[Extra], &str)] = &[
    ('a', EVERYTHING, "the same as fFhut"),
    ('A', EVERYTHING, "the same as a"),
    ('f', &[Extra::AllMemory], "all readable memory"),
    ('F', &[Extra::Regions], "the map of memory regions"),
    ('h', &[Extra::Handles], "handles"),
    ('u', &[Extra::UnloadedModules], "unloaded modules"),
    ('t', &[Extra::ThreadTimes], "thread times and start addresses"),
    ('i', &[Extra::ReferencedMemory], "memory that stacks and registers point to"),
    ('p', &[Extra::EnvironmentBlocks], "the TEBs, the PEB and the command line"),
    ('w', &[Extra::PrivateMemory], "private writable memory, such as heaps"),
    ('d', &[Extra::DataSections], "the writable sections of modules"),
    ('c', &[Extra::CodeSections], "the code of modules"),
    ('R', &[Extra::NoPaths], "no folders in the lists of modules"),
];

#[derive(Default)]
struct Request {
    path: String,
    extras: Vec<Extra>,
    comment: Option<String>,
    overwrites: bool,
    is_unique: bool,
    /// Whether it asks for the format from before minidumps.
    is_legacy: bool,
}

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    if args.eat("/?") || args.eat("-?") {
        args.expect_end()?;
        return run(|_, out| usage(out));
    }
    let mut request = Request::default();
    while let Some(switch) = switch(args) {
        request.read_switch(switch, args)?;
    }
    let is_quoted = args.is_at_quote();
    request.path = args.text().trim().into();
    args.expect_end()?;
    if request.path.is_empty() {
        return Err(Error::CaretPhrase("Dump file name missing from"));
    }
    if !is_quoted && request.path.contains(" /") {
        return Err("The options of .dump go before the file's name, as in .dump /ma full.dmp.".into());
    }
    run(move |session, out| request.write(session, out))
}

/// The case of its letters matters. A word with anything but letters is a path from the root.
fn switch<'a>(args: &mut Args<'a>) -> Option<&'a str> {
    let is_letters = |it: &&str| !it.is_empty() && it.chars().all(|c| c.is_ascii_alphabetic());
    let word = args.skip_space().rest().split(|c: char| c.is_whitespace() || c == ';').next()?;
    word.strip_prefix(['/', '-']).filter(is_letters).inspect(|_| args.advance(word.len()))
}

fn usage(out: &mut Output) -> Result {
    out.lines(
        "Usage: .dump [options] filename\n  /o - Overwrite a file that exists\n  \
         /u - Add the process id and the time to the name\n  /c <comment> - Add a comment\n  \
         /f - The same as /ma\n  /m - Modules, threads, stacks and the exception (default). Letters after it add:",
    )?;
    LETTERS.iter().try_for_each(|(letter, _, what)| out.line(format_args!("      {letter} - {what}")))
}

impl Request {
    fn read_switch(&mut self, switch: &str, args: &mut Args) -> Result {
        let refuse = |why: &str| Err(format!(".dump /{switch} is not supported: {why}.").into());
        match switch.to_ascii_lowercase().as_str() {
            "o" => self.overwrites = true,
            "u" => self.is_unique = true,
            "c" => self.comment = Some(args.word().ok_or(Error::CaretPhrase("Comment missing from"))?.into()),
            // All the processes: a session has one.
            "a" => {}
            "f" => {
                self.is_legacy = true;
                self.extras.extend(EVERYTHING);
            }
            "b" | "ba" => {
                return refuse("write the dump, and put it in a .zip or .cab file, which opens here too");
            }
            "k" | "ka" => return refuse("only dumps of user-mode processes are written"),
            "j" | "xc" | "xr" | "xp" | "xt" => {
                return refuse("the dump gets the exception that the target stopped at");
            }
            "fy" => return refuse("AVX registers are not read"),
            lower if lower.starts_with('m') => {
                for letter in switch[1..].chars() {
                    match LETTERS.iter().find(|it| it.0 == letter) {
                        Some((_, extras, _)) => self.extras.extend(*extras),
                        None if letter == 'y' => return refuse("AVX registers are not read"),
                        None if letter == 'r' => {
                            return refuse("stacks are written with all of their values");
                        }
                        None => return Err(Error::SYNTAX),
                    }
                }
            }
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    fn write(&self, session: &mut Session, out: &mut Output) -> Result {
        if session.has_kernel() {
            return Err("This target is a kernel, and .dump writes only dumps of user-mode processes.".into());
        }
        let path = if self.is_unique { stamped(session, &self.path) } else { self.path.clone() };
        let uncreated = |why: &str| Error::from(format!("Unable to create file '{path}' - {why}."));
        match session.host.open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            _ if self.overwrites => {}
            Err(error) => return Err(uncreated(&cause(&error))),
            Ok(_) => return Err(uncreated("it exists. Add /o to overwrite it")),
        }

        // All that can be refused is, before a file is emptied.
        let plan = match capture(session)?.plan(&self.extras, self.comment.as_deref(), &*session.host) {
            Err(WriteError::Cancelled) => return Err(Error::Cancelled),
            plan => plan.map_err(|error| uncreated(&error.to_string()))?,
        };
        let mut file = session.host.create(&path, false).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => uncreated("its folder does not exist"),
            _ => uncreated(&cause(&error)),
        })?;
        if self.is_legacy {
            out.aside(
                LineKind::Notice,
                "*** WARNING: The old format of /f is not written. This is .dump /ma.",
            );
        }
        if !plan.lacks.is_empty() {
            let lacks = plan.lacks.join(", ");
            out.aside(
                LineKind::Notice,
                format_args!("*** WARNING: The dump will lack what the target lacks: {lacks}."),
            );
        }
        let announced =
            out.line(format_args!("Creating {path} - mini user dump")).or(Err(WriteError::Cancelled));
        out.flush();
        let why = match announced.and_then(|()| plan.write(&mut file, &*session.host)) {
            Ok(()) => return out.line("Dump successfully written"),
            Err(WriteError::Cancelled) => {
                out.aside(
                    LineKind::Notice,
                    "*** WARNING: The dump was cancelled, and its file is incomplete.",
                );
                return Err(Error::Cancelled);
            }
            Err(WriteError::Io(error)) => cause(&error),
            Err(error) => error.to_string(),
        };
        Err(format!("Unable to write the dump, file is incomplete: {why}.").into())
    }
}

/// The target as the session shows it, but without the image files, which were never part of it.
fn capture(session: &mut Session) -> Result<Capture> {
    session.thread_registers(session.scope.thread)?;
    let mut target = session.on_side(session.native_arch(), |it| it.target.clone());
    target.memory = session.modules.shared_captured();
    let mut capture = Capture::of(target, session.host.now())?;
    for (thread, registers) in session.all_edited_registers() {
        capture.set_registers(thread, &registers);
    }
    if let Some(context) = session.scope.context.as_ref().filter(|it| it.is_exception) {
        capture.set_exception_registers(&context.registers);
    }
    if session.target.execution.is_some() {
        capture.break_in(session.thread()?.id);
    }
    Ok(capture)
}
