//! `ln`.

use crate::{
    Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    output::Output,
};

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let browses = args.eat("-D") || args.eat("/D");
    if args.eat("/") {
        return Err(Error::SYNTAX);
    }
    let address = args.optional(Expression::parse)?;
    run(move |session, out| {
        let address = address.as_ref().map_or_else(|| session.ip(), |address| session.address(address))?;
        if browses {
            out.link("Browse module", format_args!("lmDv a {address:#x}")).end()?;
            out.link("Set bu breakpoint", format_args!("bu {address:#x}")).end()?;
            out.end()?;
        }
        show(session, out, address)
    })
}

pub fn show(session: &Session, out: &mut Output, address: u64) -> Result {
    let (modules, arch) = (&session.modules, session.arch());
    let here = modules.locate(address);
    let Some(module) = modules.at(address).filter(|_| here.symbol.is_some()) else { return Ok(()) };
    if let Some(source) = session.shown_line(address) {
        out.source(format_args!("{}({})", source.path, source.line), &source);
        let offset = module.rva(address).wrapping_sub(source.start);
        out.line(if offset == 0 { String::new() } else { format!("+{offset:#x}") })?;
    }
    for (index, location) in [here.clone()].into_iter().chain(modules.locate_next(address)).enumerate() {
        let is_data = modules.query(location.address, |symbols, rva| symbols.is_code(rva)) == Some(false);
        out.text(format_args!("{}({})   ", if index == 0 { "" } else { "|  " }, arch.format(location.start)));
        out.link(&location, format_args!("{} {:#x}", if is_data { "db" } else { "u" }, location.address));
        out.text(if index == 0 { "   " } else { "" });
    }
    out.end()?;
    if here.start != address {
        return Ok(());
    }
    out.line("Exact matches:")?;
    for found in module.matches_at(address)? {
        out.text("    ").link(found.name(), found.link()).line(found.description(session))?;
    }
    Ok(())
}
