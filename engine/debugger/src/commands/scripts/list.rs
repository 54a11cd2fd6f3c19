//! `!list`.

use super::each::help;
use crate::{
    Session,
    args::Args,
    commands::{Run, memory::list::Links, run},
    error::{Error, Result},
    expression::Expression,
    script::Block,
};

pub fn parse(name: &str, args: &mut Args) -> Result<Run> {
    // All the arguments may be in one pair of quotes, to hide their semicolons.
    let Some(text) = args.escaped_text()? else { return unquoted(name, args) };
    let command = Args::apart(&text, args.syntax, |args| unquoted(name, args))?;
    run(move |session, out| match command(session, out) {
        Err(error @ Error::At(..)) => Err(error.message(&Args::new(&text)).unwrap_or_default().into()),
        result => result,
    })
}

fn unquoted(name: &str, args: &mut Args) -> Result<Run> {
    let (mut field, mut commands, mut arguments) = (None, String::from("dp"), String::new());
    let (mut echoes, mut limit) = (false, None);
    while let Some(switch) = args.switch() {
        match switch.as_str() {
            "t" => field = Some(args.word().ok_or(Error::SYNTAX)?.to_owned()),
            "x" => commands = args.escaped_text()?.ok_or(Error::SYNTAX)?,
            "a" => arguments = args.escaped_text()?.ok_or(Error::SYNTAX)?,
            "e" => echoes = true,
            "m" => limit = Some(Expression::parse_operand(args)?),
            "h" => return help(name),
            _ => return Err(Error::SYNTAX),
        }
    }
    let start = Expression::parse(args)?;
    run(move |session, out| {
        let limit = session.evaluate_if_given(&limit)?.unwrap_or(u64::MAX);
        let mut links = Links::new(
            session.address(&start)?,
            field.as_deref().map_or(Ok(0), |path| link_offset(session, path))?,
        );
        for _ in 0..limit {
            let Some(entry) = links.next(session) else { break };
            session.variables.list_entry = entry;
            let address = if commands.contains("$extret") { String::new() } else { format!(" {entry:#x}") };
            let block = Block(format!("{commands}{address} {arguments}"));
            if echoes {
                out.line(block.0.trim_end())?;
            }
            block.run(session, out)?;
            out.end()?;
        }
        Ok(())
    })
}

/// Of `[Module!]Type.Field`.
fn link_offset(session: &Session, path: &str) -> Result<u64> {
    let (name, field) =
        path.split_once('.').ok_or("-t takes a type and its field, as in _LIST_ENTRY.Flink.")?;
    let ty = session.find_type(name).ok_or_else(|| format!("Symbol {name} not found."))?;
    Ok(session.field_offset(&ty, field).ok_or_else(|| format!("{name} has no field {field}."))?)
}
