//! The five ways to run a script file.

use std::{io, iter};

use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    files,
    output::Output,
    script::{Block, inert},
};

pub fn parse(name: &str, args: &mut Args) -> Result<Run> {
    let path = match name {
        "$$>a<" => args.word().unwrap_or_default(),
        "$$<" | "$$><" => args.text().trim(),
        _ => args.rest_of_line().trim().trim_matches('"'),
    };
    if path.is_empty() {
        return Err(Error::SYNTAX);
    }
    let words = iter::from_fn(|| args.verbatim(Args::word).map(String::from));
    let arguments = iter::once(inert::protect(path)).chain(words).take_while(|_| name == "$$>a<");
    let aliases = Vec::from_iter(arguments.zip(0..).map(|(value, index)| (format!("$arg{index}"), value)));
    let (path, is_one_block) = (path.to_owned(), name.contains('>'));
    run(move |session, out| match session.read_text(&path) {
        Ok(text) if is_one_block => {
            session.with_aliases(aliases.clone(), |session| Block(text.replace('\n', ";")).run(session, out))
        }
        Ok(text) => run_lines(session, out, &text),
        Err(error) => Err(unreadable(&path, &error)),
    })
}

/// As if each were typed, except that a blank one repeats nothing. An error ends only its line.
pub fn run_lines(session: &mut Session, out: &mut Output, text: &str) -> Result {
    for line in text.lines() {
        if session.interpreter.input.is_some() || !line.trim().is_empty() {
            out.finish_line();
            out.aside(LineKind::Echo, format_args!("{} {line}", session.prompt()));
            Error::carry_on(session.run_line(line, out))?;
        }
    }
    Ok(())
}

fn unreadable(path: &str, error: &io::Error) -> Error {
    format!("Command file execution failed for '{path}': {}.", files::cause(error)).into()
}
