//! Where breakpoints are, as modules come and go; and breakpoints as data, for editors and tools.

use std::{collections::HashSet, mem};

use wdbg_model::{Access, ImageFormat, Module};
use wdbg_symbols::SourceLine;
use wdbg_symstore::{Mode, shared_parts};

use crate::{
    Session,
    args::Args,
    commands::breakpoints::{
        breakpoint::{Breakpoint, Restrictions},
        set,
    },
    error::Result,
    expression::{Expression, Syntax},
    inspect,
    modules::quoted_name,
    output::printable,
    script::Block,
};

#[derive(Clone, Debug, Default)]
pub struct BreakpointRequest {
    /// It gets this one if that is free.
    pub id: Option<u32>,
    pub place: BreakpointPlace,
    pub access: Option<Access>,
    /// As for `/w`.
    pub condition: Option<String>,
    pub passes: Option<u32>,
    pub thread_id: Option<u32>,
    pub is_one_shot: bool,
    pub commands: Option<String>,
    /// Printed in place of stopping, with the value of each `{expression}`.
    pub message: Option<String>,
}

#[derive(Clone, Debug)]
pub enum BreakpointPlace {
    /// As for `bu`.
    Expression(String),
    /// A name, even one that reads as a number or has a template's brackets. It may have an offset.
    Function(String),
    /// As [`Session::function_places`] finds them.
    Bodies(String),
    /// In every function that has code for it. The path's last parts are matched to those that symbols record.
    Line { path: String, line: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BreakpointRow {
    pub id: u32,
    pub address: Option<u64>,
    pub site: Option<String>,
    pub reference: Option<String>,
    pub line: Option<(String, u32)>,
    pub is_enabled: bool,
    pub is_one_shot: bool,
    pub access: Option<Access>,
    pub passes: u32,
    pub passes_left: u32,
    pub thread_id: Option<u32>,
    pub condition: Option<String>,
    pub commands: Option<String>,
}

impl Default for BreakpointPlace {
    fn default() -> Self {
        BreakpointPlace::Expression(".".into())
    }
}

impl Session {
    pub fn breakpoint_rows(&self) -> Vec<BreakpointRow> {
        self.set_up.breakpoints.all().map(|(id, it)| self.row(id, it)).collect()
    }

    /// It never replaces another. A name or line that no module has yet is kept for one that loads later.
    pub fn add_breakpoint(&mut self, request: &BreakpointRequest) -> inspect::Result<BreakpointRow> {
        let passes = request.passes.unwrap_or(1).max(1);
        let mut breakpoint = Breakpoint {
            is_on_bodies: matches!(request.place, BreakpointPlace::Bodies(_)),
            access: request.access,
            restrictions: Restrictions {
                thread_id: request.thread_id,
                condition: request.condition.clone(),
                ..Restrictions::default()
            },
            is_enabled: true,
            is_one_shot: request.is_one_shot,
            passes,
            passes_left: passes,
            commands: request.commands.clone().filter(|it| !it.trim().is_empty()).map(Block),
            message: request.message.clone(),
            ..Breakpoint::default()
        };
        if let Some(condition) = &request.condition {
            Args::apart(condition, Syntax::Masm, |args| {
                Expression::parse_model(args).and_then(|_| inspect::expect_nothing_more(args))
            })?;
        }
        match &request.place {
            BreakpointPlace::Expression(text) | BreakpointPlace::Function(text) => {
                let is_name = matches!(request.place, BreakpointPlace::Function(_))
                    && !text.starts_with(|it: char| it.is_ascii_digit())
                    && !text.contains(['+', '`', '*']);
                let text = &quoted_name(text.trim()).filter(|_| is_name).unwrap_or(text.clone());
                let syntax = self.settings.syntax;
                let resolve = |args: &mut Args| {
                    let expression = Expression::parse(args)?;
                    inspect::expect_nothing_more(args)?;
                    set::resolve(self, &expression, text)
                };
                breakpoint.address = Args::apart(text, syntax, resolve)?;
                breakpoint.reference = Some(text.trim().to_owned());
            }
            BreakpointPlace::Bodies(name) => {
                breakpoint.set_addresses(self.function_places(name));
                breakpoint.reference = Some(name.clone());
            }
            BreakpointPlace::Line { path, line } => {
                self.peek_at_symbols();
                breakpoint.set_addresses(self.line_places(path, *line)?);
                breakpoint.reference = Some(format!("`{path}:{line}`"));
                breakpoint.line = Some((path.clone(), *line));
            }
        }
        if let Some(problem) =
            breakpoint.access.and_then(|it| set::problem_with(self, it, breakpoint.address.unwrap_or(0)))
        {
            return Err(problem.into());
        }
        let breakpoints = &mut self.set_up.breakpoints;
        let id = request.id.filter(|&it| breakpoints.get(it).is_none());
        let id = id.unwrap_or_else(|| breakpoints.first_free_id());
        let row = self.row(id, &breakpoint);
        set::insert(self, id, breakpoint)?;
        Ok(row)
    }

    /// Where a breakpoint on the line would be.
    pub fn addresses_of_line(&mut self, path: &str, line: u32) -> inspect::Result<Vec<u64>> {
        self.peek_at_symbols();
        Ok(self.line_places(path, line)?)
    }

    pub fn remove_breakpoint(&mut self, id: u32) -> bool {
        self.set_up.breakpoints.remove(id).is_some()
    }

    /// Finds the places of those whose symbols or modules were missing before.
    pub(crate) fn resolve_breakpoints(&mut self) -> Result {
        let waiting =
            self.set_up.breakpoints.all().filter(|(_, it)| it.address.is_none() || it.line.is_some());
        let waiting = Vec::from_iter(
            waiting.map(|(id, it)| (id, it.reference.clone().unwrap_or_default(), it.line.clone())),
        );
        if self.is_live() && waiting.iter().any(|(_, text, _)| !names_module(text)) {
            self.peek_at_symbols();
        }
        for (id, text, line) in waiting {
            self.host.check_cancelled()?;
            let addresses = match line {
                Some((path, line)) => self.line_places(&path, line)?,
                None if self.set_up.breakpoints.get(id).is_some_and(|it| it.is_on_bodies) => {
                    self.function_places(&text)
                }
                None => self.addresses_if_known(&text),
            };
            self.set_up.breakpoints.change(id, |it| it.set_addresses(addresses));
        }
        Ok(())
    }

    /// A name without a module is not worth downloading the symbols of each module that loads.
    pub(super) fn addresses_if_known(&mut self, text: &str) -> Vec<u64> {
        let evaluate = |session: &mut Self| match session.places_of_line(text) {
            places if !places.is_empty() => places,
            _ => Vec::from_iter(Args::apart(text, session.settings.syntax, |args| {
                session.address(&Expression::parse(args)?).map(|it| session.implementation(it))
            })),
        };
        self.load_shared_names(text);
        if names_module(text) || !self.is_live() { evaluate(self) } else { self.quietly(evaluate) }
    }

    /// As in WinDbg, a breakpoint on an address goes with its module, and one on a name waits for it to come back.
    pub(super) fn leave_module(&mut self, module: &Module) {
        let range = module.range();
        self.control.traps.retain(|it| it.access.is_some() || !range.contains(&it.address));
        self.control.traces.disarm_within(&range);
        let inside =
            self.set_up.breakpoints.all().filter(|(_, it)| it.addresses().any(|it| range.contains(&it)));
        for (id, is_named) in Vec::from_iter(inside.map(|(id, it)| (id, it.reference.is_some()))) {
            match is_named {
                true => drop(self.set_up.breakpoints.change(id, |it| it.set_addresses(Vec::new()))),
                // The module is still there at another time.
                false if self.can_run_backwards() => {}
                false => drop(self.set_up.breakpoints.remove(id)),
            }
        }
    }

    /// Keeps them for the next process, which may load its modules elsewhere, or have been rebuilt.
    pub(super) fn unresolve_breakpoints(&mut self) {
        self.control.traces.disarm_within(&(0..u64::MAX));
        for (id, old) in Vec::from_iter(self.set_up.breakpoints.all().map(|(id, it)| (id, it.clone()))) {
            let by_place = || {
                let (site, module) = (self.modules.locate(old.address?), self.modules.at(old.address?)?);
                let by_name = quoted_name(&site.name()).filter(|_| module.has_debug_file());
                let name_is_clear = self.modules.resolve(&site.name(), None) == [site.start];
                Some(match by_name.filter(|_| name_is_clear) {
                    Some(name) => format!("{name}+{:#x}", site.address.wrapping_sub(site.start)),
                    None => format!("{}+{:#x}", module.name, module.rva(site.address)),
                })
            };
            // Thread ids, heaps and stacks do not carry over.
            let is_lasting =
                |it: &String| old.restrictions.thread_id.is_none() && (old.is_on_bodies || !is_number(it));
            match old.reference.clone().or_else(by_place).filter(is_lasting) {
                Some(reference) => {
                    let mut new = Breakpoint { reference: Some(reference), passes_left: old.passes, ..old };
                    new.set_addresses(Vec::new());
                    self.set_up.breakpoints.insert(id, new);
                }
                None => drop(self.set_up.breakpoints.remove(id)),
            }
        }
    }

    /// The first address that a line has in each function, and in each copy of an inlined one.
    fn line_places(&self, path: &str, line: u32) -> Result<Vec<u64>> {
        let mut addresses = Vec::new();
        for (module, recorded) in self.files_with_symbols(path) {
            let starts = module.symbols().map(|file| file.symbols.line_starts(&recorded, line, &*self.host));
            addresses.extend(starts.transpose()?.into_iter().flatten().map(|rva| module.address(rva)));
        }
        Ok(self.first_in_each_function(addresses))
    }

    /// The same for a line in backticks. None if the text is anything else.
    pub(crate) fn places_of_line(&self, text: &str) -> Vec<u64> {
        let line = text.strip_prefix('`').and_then(|it| it.strip_suffix('`')).filter(|it| !it.contains('`'));
        self.first_in_each_function(line.and_then(|it| self.line_addresses(it).ok()).unwrap_or_default())
    }

    fn first_in_each_function(&self, mut addresses: Vec<u64>) -> Vec<u64> {
        let mut functions = HashSet::new();
        let function = |address| {
            (self.modules.locate(address).start, self.modules.locate_inline(address).map(|it| it.start))
        };
        addresses.retain(|&address| functions.insert(function(address)));
        addresses
    }

    /// Loads the symbols that are on this machine, once for each module.
    fn peek_at_symbols(&mut self) {
        let were_peeked_at =
            self.modules.loaded.iter_mut().map(|it| mem::replace(&mut it.was_peeked_at, true));
        let new = Vec::from_iter(were_peeked_at.enumerate().filter(|it| !it.1).map(|it| it.0));
        self.quietly(|session| session.modules.load(&new, Mode::default()));
    }

    /// ELF libraries export their names to the whole process, so `malloc` needs no module, nor any debug file.
    /// Says whether `text` may have such a name, and there were more to load.
    pub(crate) fn load_shared_names(&mut self, text: &str) -> bool {
        if !self.is_live() || names_module(text) || text.starts_with('`') {
            return false;
        }
        let all = self.modules.loaded.iter().enumerate();
        let wanted =
            all.filter(|(_, it)| it.info.format == ImageFormat::Elf && it.state_if_sought().is_none());
        let (wanted, notices) = (Vec::from_iter(wanted.map(|it| it.0)), self.modules.finder().notices.take());
        self.without_downloads(|session| session.modules.load(&wanted, Mode::default()));
        self.modules.finder().notices.replace(notices);
        !wanted.is_empty()
    }

    /// Runs something without downloads or warnings. Modules for which it finds no symbols stay deferred.
    fn quietly<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let deferred = Vec::from_iter(self.modules.loaded.iter().map(|it| it.state_if_sought().is_none()));
        let notices = self.modules.finder().notices.take();
        let result = self.without_downloads(run);
        self.modules.defer_again(&deferred);
        self.modules.finder().notices.replace(notices);
        result
    }

    /// The line of a breakpoint at one of its addresses, and how many inlined calls lie within that line there.
    pub(super) fn line_of(&self, breakpoint: &Breakpoint, address: u64) -> Option<(usize, SourceLine)> {
        let inlined = self.modules.inlines(address).into_iter().map(|(_, it)| it.line);
        let lines = inlined
            .chain([self.modules.line(address)])
            .enumerate()
            .filter_map(|(depth, it)| Some((depth, it?)));
        let asked = breakpoint.line.as_ref();
        let fits = |it: &SourceLine| {
            asked.is_none_or(|(path, line)| shared_parts(&it.path, path) > 0 && it.line >= *line)
        };
        lines.filter(|it| fits(&it.1)).min_by_key(|it| asked.map(|_| it.1.line))
    }

    fn row(&self, id: u32, breakpoint: &Breakpoint) -> BreakpointRow {
        let line = |address| self.line_of(breakpoint, address).map(|(_, it)| (printable(it.path), it.line));
        BreakpointRow {
            id,
            address: breakpoint.address,
            site: breakpoint.address.and_then(|it| self.modules.locate(it).known()).map(printable),
            reference: breakpoint.reference.clone(),
            line: breakpoint.address.and_then(line),
            is_enabled: breakpoint.is_enabled,
            is_one_shot: breakpoint.is_one_shot,
            access: breakpoint.access,
            passes: breakpoint.passes,
            passes_left: breakpoint.passes_left,
            thread_id: breakpoint.restrictions.thread_id,
            condition: breakpoint.restrictions.condition.clone().or(breakpoint.guard.clone()),
            commands: breakpoint.commands.as_ref().map(|it| it.0.clone()),
        }
    }
}

fn is_number(text: &str) -> bool {
    Args::apart(text, Syntax::Masm, Expression::parse).is_ok_and(|it| it.literal().is_some())
}

fn names_module(text: &str) -> bool {
    text.trim_start_matches("@!").contains('!')
}
