//! Finds a function's code by following its jumps. Like WinDbg, it follows tail calls and not jump tables.

use std::collections::{BTreeMap, BTreeSet};

use wdbg_cpu::{Callee, Flow, Instruction};

use super::listing::Listing;
use crate::{Session, error::Result};

/// Far more than any real function has. Data that is taken for code could otherwise run on for gigabytes.
pub const INSTRUCTION_LIMIT: usize = 200_000;

#[derive(Default)]
pub struct Blocks {
    /// In rising order, the addresses that are reached other than from the instruction above.
    starts: BTreeSet<u64>,
    /// Each instruction, and the one that it runs into.
    steps: BTreeMap<u64, Option<u64>>,
    /// The places that were reached but hold no instruction.
    dead_ends: BTreeSet<u64>,
    has_unknown_jump: bool,
}

impl Blocks {
    /// With `allows_exits`, a conditional jump does not end its block.
    pub fn find(listing: &Listing, entry: u64, allows_exits: bool) -> Result<Self> {
        let mut blocks = Blocks { starts: [entry].into(), ..Blocks::default() };
        let mut pending = vec![entry];
        while let Some(address) = pending.pop().filter(|_| !blocks.is_cut_short()) {
            listing.session.host.check_cancelled()?;
            if blocks.steps.contains_key(&address) {
                blocks.starts.insert(address);
                continue;
            }
            let Some(instruction) = listing.decode(address).filter(Instruction::is_valid) else {
                blocks.dead_ends.insert(address);
                continue;
            };
            let flow = instruction.flow();
            let runs_on = matches!(flow, Flow::Next | Flow::Call(_) | Flow::Branch(_))
                && !ends_function(listing.session, &instruction)
                && !never_returns(listing.session, flow);
            let next = runs_on.then(|| instruction.next_address());
            if let Flow::Branch(target) | Flow::Jump(target) = flow {
                blocks.starts.insert(target);
                blocks.starts.extend(next.filter(|_| !allows_exits));
                pending.push(target);
            }
            blocks.has_unknown_jump |= flow == Flow::Unknown;
            blocks.steps.insert(address, next);
            pending.extend(next);
        }
        Ok(blocks)
    }

    pub fn is_complete(&self) -> bool {
        self.dead_ends.is_empty() && !self.has_unknown_jump && !self.is_cut_short()
    }

    pub fn is_cut_short(&self) -> bool {
        self.steps.len() >= INSTRUCTION_LIMIT
    }

    /// How many places were looked at.
    pub fn scanned(&self) -> usize {
        self.steps.len() + self.dead_ends.len()
    }

    pub fn starts(&self) -> impl Iterator<Item = u64> {
        self.starts.iter().copied().filter(|start| self.steps.contains_key(start))
    }

    /// The addresses of the instructions in one block.
    pub fn block(&self, start: u64) -> impl Iterator<Item = u64> {
        let is_inside = |next: &u64| self.steps.contains_key(next) && !self.starts.contains(next);
        std::iter::successors(Some(start), move |address| self.steps[address].filter(is_inside))
    }
}

fn never_returns(session: &Session, flow: Flow) -> bool {
    let Flow::Call(Callee::At(callee)) = flow else { return false };
    session.modules.query(callee, |symbols, rva| Some(symbols.never_returns(rva))) == Some(true)
}

/// Whether the symbols say that nothing follows, as after a call to an imported `exit`.
fn ends_function(session: &Session, instruction: &Instruction) -> bool {
    let is_last = session.modules.query(instruction.address(), |symbols, rva| {
        let symbol = symbols.symbol_at(rva)?;
        Some(symbols.offset_in(&symbol, rva) + instruction.size() as i64 == i64::from(symbol.size?))
    });
    is_last == Some(true)
}
