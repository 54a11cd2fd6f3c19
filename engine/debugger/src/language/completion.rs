//! What may be typed at a place.

use std::{collections::HashSet, ops::Range, rc::Rc};

use serde::Serialize;
use ts_rs::TS;
use wdbg_model::Arch;

use super::{
    place::{Place, Role},
    registers, syntax,
};
use crate::{Command, GROUPS, Session, commands::commands, modules::LoadedModule};

const ITEM_LIMIT: usize = 1000;
/// Lower, because each one may cost a search through a large PDB.
const SYMBOL_LIMIT: usize = 200;

#[derive(Debug, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Completions {
    /// What an item replaces. It ends at the cursor.
    pub range: Range<usize>,
    pub items: Vec<Completion>,
    /// Whether more would fit than are listed.
    pub is_partial: bool,
}

#[derive(Debug, Serialize, TS)]
pub struct Completion {
    pub text: String,
    pub kind: CompletionKind,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum CompletionKind {
    Command,
    Switch,
    Module,
    Symbol,
    Register,
    Alias,
}

/// For a script, which has no modules, and whose aliases are those that its text defines.
pub fn complete(text: &str, cursor: usize) -> Completions {
    let mut offer = Offer::new(text, cursor, Arch::X64);
    offer.add_aliases(defined_aliases(text));
    offer.finish()
}

impl Session {
    /// Neither downloads nor changes what any command will print.
    pub fn complete(&mut self, line: &str, cursor: usize) -> Completions {
        // The values and instructions that `e` and `a` ask for are not commands.
        if self.interpreter.input.is_some() {
            return Completions { range: cursor..cursor, items: Vec::new(), is_partial: false };
        }
        let mut offer = Offer::new(line, cursor, self.arch());
        offer.add_aliases(self.aliases.names());
        if offer.takes_names() {
            self.offer_names(&mut offer);
        }
        offer.finish()
    }

    fn offer_names(&mut self, offer: &mut Offer) {
        if let Some((module, start)) = offer.typed.split_once('!') {
            let module = if module.is_empty() { self.modules.program() } else { self.modules.named(module) };
            if let Some(base) = module.map(|it| it.info.base) {
                self.offer_symbols(offer, base, start);
            }
            return;
        }
        for module in &self.modules.loaded {
            // Completing a whole name goes on to its symbols.
            let bang = if module.name.eq_ignore_ascii_case(offer.typed) { "!" } else { "" };
            offer.add(&format!("{}{bang}", module.name), CompletionKind::Module, module.file_name());
        }
        if let Some(base) = self.modules.program().map(|it| it.info.base)
            && offer.items.is_empty()
            && offer.typed.starts_with(|c: char| c.is_alphabetic() || c == '_')
        {
            self.offer_symbols(offer, base, offer.typed);
        }
    }

    fn offer_symbols(&mut self, offer: &mut Offer, base: u64, start: &str) {
        let find = |module: &LoadedModule| module.names_starting_with(start, SYMBOL_LIMIT + 1);
        let Some(module) = self.modules.loaded.iter().find(|it| it.info.base == base) else { return };
        let (name, info) = (module.name.clone(), module.info.clone());
        let symbols = if module.has_debug_file() {
            find(module)
        } else {
            // A copy does the search, so that the module stays deferred and its warnings wait for a command.
            let memory = self.target.memory.clone();
            let copy = self.modules.with_list(&mut self.target, Rc::new([info]));
            self.target.memory = memory;
            copy.loaded.iter().flat_map(find).collect()
        };
        self.modules.finder().notices.take();

        offer.is_partial = symbols.len() > SYMBOL_LIMIT;
        let qualifier = if offer.typed.contains('!') { format!("{name}!") } else { String::new() };
        let takes_pattern = offer.command().is_some_and(syntax::takes_pattern);
        for symbol in symbols.iter().take(SYMBOL_LIMIT) {
            let text = match takes_pattern || symbol.chars().all(|c| c.is_alphanumeric() || "_:".contains(c))
            {
                true => format!("{qualifier}{symbol}"),
                false => {
                    let Some(quoted) = crate::modules::quoted_name(&format!("{name}!{symbol}")) else {
                        continue;
                    };
                    quoted
                }
            };
            offer.push(text, CompletionKind::Symbol, "");
        }
    }
}

struct Offer<'a> {
    place: Place,
    typed: &'a str,
    items: Vec<Completion>,
    is_partial: bool,
}

impl<'a> Offer<'a> {
    /// Starts with all that needs no session.
    fn new(text: &'a str, cursor: usize, arch: Arch) -> Self {
        let place = Place::of(text, cursor);
        let mut offer =
            Offer { typed: &text[place.start..cursor], place, items: Vec::new(), is_partial: false };
        match offer.place.role {
            Role::Command => offer.add_commands(),
            Role::Selected(selector) => offer.add_selected(selector),
            Role::Argument(command) => {
                for (switch, detail) in command.into_iter().flat_map(syntax::switches) {
                    offer.add(switch, CompletionKind::Switch, detail);
                }
                offer.add_registers(arch);
                offer.add_topics();
            }
            Role::Alias | Role::Text => {}
        }
        offer
    }

    fn command(&self) -> Option<&'static Command> {
        if let Role::Argument(command) = self.place.role { command } else { None }
    }

    fn expects(&self, placeholder: &str) -> bool {
        self.command().is_some_and(|command| syntax::mentions(command, placeholder))
    }

    fn takes_names(&self) -> bool {
        matches!(self.place.role, Role::Argument(command) if command.is_none_or(syntax::takes_names))
    }

    fn add_commands(&mut self) {
        let named =
            || commands().flat_map(|command| command.names.iter().map(move |&name| (name, command.help)));
        named().for_each(|(name, help)| self.add(name, CompletionKind::Command, help));
        if self.items.is_empty() {
            for (name, help) in named().filter(|(name, _)| name.starts_with(['!', '.'])) {
                if self.begins(&name[1..]) {
                    self.push(name.into(), CompletionKind::Command, help);
                }
            }
        }
    }

    fn add_selected(&mut self, selector: char) {
        for command in commands() {
            for name in command.names {
                let name = name.strip_prefix(selector).or(command.takes_threads.then_some(name));
                if let Some(name) = name.filter(|name| name.starts_with(char::is_alphabetic)) {
                    self.add(name, CompletionKind::Command, command.help);
                }
            }
        }
    }

    fn add_registers(&mut self, arch: Arch) {
        if self.takes_names() && (self.expects("Register") || !self.typed.is_empty()) {
            let at = if self.typed.starts_with('@') { "@" } else { "" };
            for (name, help) in registers::all(arch) {
                self.add(&format!("{at}{name}"), CompletionKind::Register, &help);
            }
        }
    }

    fn add_topics(&mut self) {
        if self.expects("Topic") {
            self.add_commands();
            for group in GROUPS {
                self.add(&group.name.to_lowercase(), CompletionKind::Switch, "A group of commands");
            }
        }
    }

    fn add_aliases(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>) {
        if self.command().is_some_and(syntax::takes_alias)
            || matches!(self.place.role, Role::Alias)
            || !self.typed.is_empty()
        {
            names.into_iter().for_each(|name| self.add(name.as_ref(), CompletionKind::Alias, "An alias"));
        }
    }

    fn begins(&self, text: &str) -> bool {
        text.get(..self.typed.len()).is_some_and(|start| start.eq_ignore_ascii_case(self.typed))
    }

    fn add(&mut self, text: &str, kind: CompletionKind, detail: &str) {
        if self.begins(text) {
            self.push(text.into(), kind, detail);
        }
    }

    /// A name from a dump or a PDB must not be able to drive a terminal, or to add a command to the line.
    fn push(&mut self, text: String, kind: CompletionKind, detail: &str) {
        let is_unsafe = kind == CompletionKind::Symbol && text.contains([';', '{', '}']);
        if !is_unsafe && !text.contains(char::is_control) {
            self.items.push(Completion { text, kind, detail: crate::output::printable(detail) });
        }
    }

    fn finish(mut self) -> Completions {
        let mut seen = HashSet::new();
        self.items.retain(|item| seen.insert(item.text.clone()));
        let is_partial = self.is_partial || self.items.len() > ITEM_LIMIT;
        self.items.truncate(ITEM_LIMIT);
        let range = self.place.start..self.place.start + self.typed.len();
        Completions { range, items: self.items, is_partial }
    }
}

fn defined_aliases(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n', ';', '\u{feff}']).flat_map(|it| it.split("{ ")).filter_map(|command| {
        let mut words = command.split_whitespace();
        words.next().filter(|word| word.eq_ignore_ascii_case("as"))?;
        let name = words.find(|word| !word.starts_with('/'))?;
        // Without a value, it is still being typed.
        words.next()?;
        Some(name.trim_start_matches("${").trim_start_matches("/v:").trim_end_matches('}'))
    })
}
