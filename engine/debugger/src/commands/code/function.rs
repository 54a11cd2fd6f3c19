//! `uf`.

use wdbg_cpu::{Callee, Flow, Layout};
use wdbg_model::ReadExt;

use super::{
    blocks::{Blocks, INSTRUCTION_LIMIT},
    entry::Image,
    listing::{Listing, show_line_number, show_source},
};
use crate::{
    LineKind, Session,
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
    expression::Expression,
    modules::Location,
    output::Output,
};

#[derive(Default)]
struct Switches {
    only_calls: bool,
    links_callees: bool,
    links_options: bool,
    allows_exits: bool,
    by_address: bool,
    counts: bool,
}

pub fn parse(_: &str, args: &mut Args) -> Result<Run> {
    let mut switches = Switches::default();
    while args.eat("/") || args.eat("-") {
        *match args.rest().chars().next().unwrap_or_default() {
            'c' => &mut switches.only_calls,
            'D' => &mut switches.links_callees,
            'O' => &mut switches.links_options,
            'm' => &mut switches.allows_exits,
            'o' => &mut switches.by_address,
            'i' => &mut switches.counts,
            _ => return Err(Error::Caret("Unknown uf option")),
        } = true;
        args.advance(1);
    }
    let missing = Error::At("Address expression missing from", args.position());
    let address = args.optional(Expression::parse)?.ok_or(missing)?;
    run(move |session, out| {
        let address = session.address(&address)?;
        session.positions.code = Some(address);
        show(&Listing::new(session)?, out, entry_point(session, address), &switches)
    })
}

/// The start of the function at an address. The nearest symbol may not be it, unless more is known of its extent.
fn entry_point(session: &Session, address: u64) -> u64 {
    let start = session.modules.query(address, |symbols, rva| {
        let symbol = symbols.symbol_at(rva)?;
        let is_inside =
            symbol.size.is_some_and(|size| (0..size.into()).contains(&symbols.offset_in(&symbol, rva)));
        // Code that was moved out of a function is beyond its size, but still has its signature.
        let is_known =
            is_inside || symbols.signature_at(rva).is_some() || symbols.frame_layout(rva).is_some();
        is_known.then_some(symbol.start)
    });
    let start = start.or_else(|| Image::at(session, address)?.function_start(address));
    session.modules.at(address).zip(start).map_or(address, |(module, start)| module.address(start))
}

fn show(listing: &Listing, out: &mut Output, entry: u64, switches: &Switches) -> Result {
    let blocks = Blocks::find(listing, entry, switches.allows_exits)?;
    let mut starts: Vec<_> = blocks.starts().collect();
    if starts.is_empty() {
        return Err("No code found, aborting".into());
    }
    if blocks.is_cut_short() {
        out.aside(LineKind::Notice, format_args!("*** uf stops after {INSTRUCTION_LIMIT} instructions."));
    }
    if !blocks.is_complete() {
        out.line("Flow analysis was incomplete, some code may be missing")?;
    }
    if !switches.by_address {
        starts.sort_by_cached_key(|&start| place_as_linked(listing.session, start));
    }
    if switches.only_calls {
        Calls { listing, switches }.show(out, entry, &blocks, &starts)
    } else {
        show_blocks(listing, out, &blocks, &starts, switches.counts)
    }
}

/// The function and the offset in it, which is the order before any tool moved blocks about.
fn place_as_linked(session: &Session, address: u64) -> (u64, i64) {
    let offset =
        session.modules.query(address, |symbols, rva| Some(symbols.offset_in(&symbols.symbol_at(rva)?, rva)));
    offset.map_or((address, 0), |offset| (session.modules.locate(address).start, offset))
}

fn show_blocks(listing: &Listing, out: &mut Output, blocks: &Blocks, starts: &[u64], counts: bool) -> Result {
    if counts {
        out.line(format_args!("{} instructions scanned", blocks.scanned()))?;
    }
    for (index, &start) in starts.iter().enumerate() {
        if index > 0 || counts {
            out.end()?;
        }
        listing.show_function_heading(out, start)?;
        for address in blocks.block(start) {
            listing.shown_line(address).inspect(|source| show_line_number(out, source));
            listing.show_instruction(out, address)?;
        }
    }
    Ok(())
}

/// The listing of `uf /c`.
struct Calls<'a> {
    listing: &'a Listing<'a>,
    switches: &'a Switches,
}

impl Calls<'_> {
    fn show(&self, out: &mut Output, entry: u64, blocks: &Blocks, starts: &[u64]) -> Result {
        self.show_options(out, entry);
        self.show_place(out, self.innermost(entry), "uf");
        out.line(if self.switches.counts {
            format!(", {} instructions", blocks.scanned())
        } else {
            String::new()
        })?;
        let mut has_calls = false;
        let addresses = starts.iter().flat_map(|&start| blocks.block(start));
        for instruction in addresses.filter_map(|address| self.listing.decode(address)) {
            let Flow::Call(callee) = instruction.flow() else { continue };
            has_calls = true;
            self.show_place(out.text("  "), self.listing.session.modules.locate(instruction.address()), "u");
            out.line(":")?;
            out.text("    ");
            let arch = self.listing.session.arch();
            let target = match callee {
                Callee::At(target) => target,
                // Where the dump lacks the pointer, the pointer's own name is the best clue.
                Callee::Through(pointer) => self.listing.memory.pointer(arch, pointer).unwrap_or(pointer),
                Callee::Unknown => {
                    self.show_options(out, instruction.address());
                    let bare = instruction.with_layout(Layout { hides_bytes: true, is_wide: false });
                    out.text("unresolvable call: ").line(self.listing.text(&bare))?;
                    continue;
                }
            };
            self.show_options(out, target);
            self.show_place(
                out.text("call to "),
                self.innermost(target),
                if self.switches.links_callees { "uf /c /D" } else { "uf /c" },
            );
            out.end()?;
        }
        if has_calls { Ok(()) } else { out.line("    no calls found") }
    }

    fn show_options(&self, out: &mut Output, address: u64) {
        if self.switches.links_callees && self.switches.links_options {
            out.link("Options", format_args!("ln /D {address:#x}")).text(" ");
        }
    }

    /// WinDbg names a function here by what is inlined at its start.
    fn innermost(&self, address: u64) -> Location {
        let modules = &self.listing.session.modules;
        modules.locate_inline(address).unwrap_or_else(|| modules.locate(address))
    }

    /// `module!function+0x10 (address) [path @ line]`
    fn show_place(&self, out: &mut Output, place: Location, command: &str) {
        let (session, address) = (self.listing.session, place.address);
        let (digits, command) = (session.arch().format(address), format!("{command} {address:#x}"));
        match place.known() {
            Some(place) => out.link(place, command).text(format_args!(" ({digits})")),
            None => out.link(digits, command),
        };
        self.listing.shown_line(address).inspect(|source| show_source(out, source));
    }
}
