//! `!list`.

use super::each::help;
use crate::{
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
            link_offset(field.as_deref(), session.arch().pointer_size())?,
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

fn link_offset(field: Option<&str>, pointer_size: u64) -> Result<u64> {
    let name = field.map(|field| field.rsplit('!').next().unwrap_or(field).trim_start_matches('_'));
    match name {
        None | Some("LIST_ENTRY.Flink" | "SINGLE_LIST_ENTRY.Next") => Ok(0),
        Some("LIST_ENTRY.Blink") => Ok(pointer_size),
        Some(name) => Err(format!("The offset of {name} is not known: types are not read from PDBs. Leave out -t, and give the address of the link.").into()),
    }
}
