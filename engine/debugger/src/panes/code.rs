//! A disassembly window's rows.

use wdbg_cpu::{Callee, Flow, Instruction, Layout};
use wdbg_model::{ReadExt, file_name};

use super::rows::{Cell, CellMark, Origin, Row, Rows, Viewport, edit_mark, last_address};
use crate::{
    Session,
    commands::code::{
        backward::{RUN_UP, start_before},
        listing::Listing,
    },
    output::printable,
};

const NARROW: Layout = Layout { hides_bytes: true, is_wide: false };

pub fn rows(session: &Session, viewport: &Viewport) -> Rows {
    let listing = Listing::of(session, session.readable());
    let current = session.current_frame().ok().flatten().map(|frame| frame.physical.ip);
    let next = |&address: &u64| {
        let size = listing.decode(address).map_or(1, |instruction| instruction.size());
        let next = address.checked_add(size).filter(|&next| next <= last_address(session))?;
        // What comes before the current instruction may be data, and must not swallow it.
        Some(current.filter(|current| (address + 1..next).contains(current)).unwrap_or(next))
    };
    let previous =
        |&address: &u64| start_before(&listing, address, 1).ok()?.or_else(|| address.checked_sub(1));
    let step: &dyn Fn(&u64) -> Option<u64> = if viewport.skip < 0 { &previous } else { &next };
    let mut origin = viewport.origin(session);
    if let Origin::Position(_) = viewport.origin {
        let mut in_step = std::iter::successors(Some(origin.saturating_sub(RUN_UP)), next);
        origin = in_step.find(|&address| address >= origin).unwrap_or(origin);
    }
    let skipped =
        std::iter::successors(Some(origin), step).take(usize::from(viewport.skip.unsigned_abs()) + 1);
    let start = skipped.last().unwrap_or(origin);

    let (mut is_hole, mut last_line) = (true, None);
    let rows = std::iter::successors(Some(start), next).take(viewport.count()).map(|address| {
        let fit = |it: Instruction| if viewport.is_narrow { it.with_layout(NARROW) } else { it };
        let instruction = listing.decode(address).map(fit);
        is_hole &= instruction.is_none();
        let mut cells = vec![Cell::new(' ', None)];
        match &instruction {
            Some(instruction) => cells.extend(instruction_cells(&listing, instruction)),
            None => cells.push(Cell::new(listing.unreadable(address), Some(CellMark::Hole))),
        }
        let line = listing.shown_line(address).map(|it| format!("{} @ {}", file_name(&it.path), it.line));
        if line != last_line {
            cells.extend(line.iter().map(|line| Cell::new(format_args!("  ; {line}"), Some(CellMark::Note))));
            last_line = line;
        }
        let function = session.modules.locate(address).known().filter(|it| it.start == address);
        Row {
            heading: function.map(|it| printable(format_args!("{it}:"))),
            is_current: current == Some(address),
            ..Row::new(session, address, cells)
        }
    });
    let rows = rows.collect();
    Rows::new(session, start, rows, is_hole)
}

fn instruction_cells(listing: &Listing, instruction: &Instruction) -> Vec<Cell> {
    let (session, text) = (listing.session, listing.text(instruction));
    let cell = |text: &str| Cell::new(text, edit_mark(session, instruction.address(), instruction.size()));
    // The address that is printed, and where it leads.
    let branch = match instruction.flow() {
        Flow::Call(Callee::Through(slot)) => Some(slot).zip(session.readable().pointer(session.arch(), slot)),
        _ => instruction.branch_target().map(|target| (target, target)),
    };
    let linked = branch.and_then(|(printed, target)| {
        let digits = session.arch().format(printed);
        let (before, after) = text.rsplit_once(&digits)?;
        Some(vec![cell(before), cell(&digits).leading_to(target, true), cell(after)])
    });
    linked.unwrap_or_else(|| vec![cell(&text)])
}
