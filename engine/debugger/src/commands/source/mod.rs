//! Source files.

mod files;
mod find;
mod list;
mod lookup;
mod open;
mod options;
mod path;

use std::{cell::RefCell, collections::HashMap, rc::Rc};

pub use find::EDITOR_PREFIX;
pub use list::show_at_instruction;

use self::{
    files::Current,
    options::{Context, SHOWS_CODE, SHOWS_ONLY_CODE, STEPS_BY_LINE},
};
use super::table::{Command, Effect::*, row};
use crate::{Frontend, Options};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["ls"], "ls [.] [First] [, Count]",
        "Lists lines of the current source file, or with . of the current instruction's. Numbers are decimal; a negative First goes back.",
        "ls 20, 5", list::lines)
        .effects(&[ChangesState, RevealsPaths, LoadsSymbols, UsesFiles]),
    row(&["lsa"], "lsa [.] Address [, First [, Count]]",
        "Lists the source around an address. First counts from that line, in decimal.",
        "lsa ., -2, 5", list::around)
        .effects(&[ChangesState, RevealsPaths, LoadsSymbols, UsesFiles]),
    row(&["lsc"], "lsc",
        "Shows the current source file, and the line at which ls goes on.",
        "lsc", files::show_current)
        .effects(&[RevealsPaths]),
    row(&["lsf"], "lsf File",
        "Loads a source file and makes it the current one.",
        "lsf main.cpp", files::load)
        .effects(&[ChangesState, RevealsPaths, UsesFiles]),
    row(&["lsf-"], "lsf- File",
        "Unloads a source file.",
        "lsf- main.cpp", files::unload)
        .effects(&[ChangesState]),
    row(&["lse"], "lse",
        "Opens the current source file in the editor, at the line that was last listed or marked.",
        "lse", open::current)
        .effects(&[RevealsPaths, UsesFiles]),
    row(&[".open"], ".open [-m Address] File | -a Address",
        "Opens a source file in the editor: by name, in the module at an address (-m), or at an address's line (-a).",
        ".open -a .", open::named)
        .effects(&[ChangesState, RevealsPaths, LoadsSymbols, UsesFiles]),
    row(&["lsp"], "lsp [-a] [Total | Before After]",
        "Shows or sets how many source lines come with the current instruction; -a also sets that for ls and lsa.",
        "lsp -a 4 6", options::context)
        .effects(&[ChangesState]),
    row(&["l+", "l-"], "l{+|-}[l|o|s|t|*]",
        "Turns an option on or off: l shows the current instruction's line number and s its source; o and t are for stepping.",
        "l+s", options::change)
        .effects(&[ChangesState]).letters_may_follow(),
    row(&[".srcpath", ".lsrcpath"], ".srcpath[+] [Folder[;Folder]...]",
        "Shows, sets or extends (+) the folders in which source files are sought.",
        ".srcpath+ src", path::set)
        .effects(&[ChangesState, RevealsPaths, UsesFiles]),
    row(&[".srcfix", ".lsrcfix"], ".srcfix[+] [Folder]",
        "Lets source files be downloaded, without a question, from any server that a PDB names. + keeps the source path.",
        ".srcfix+", path::fix)
        .effects(&[ChangesState, RevealsPaths, UsesFiles]),
    row(&[".srcnoisy"], ".srcnoisy [0|1|2|3]",
        "Shows each step of the search for a source file: 1 in folders, 2 on servers, 3 both.",
        ".srcnoisy 3", path::noisy)
        .effects(&[ChangesState]),
];

pub struct SourceView {
    pub path: Vec<String>,
    pub workspace_folders: Vec<String>,
    /// The bits of `l+` and of `.srcnoisy`.
    options: u32,
    noise: u64,
    at_instruction: Context,
    in_listings: Context,
    current: Option<Current>,
    /// The files that `lsf` has loaded. They are tried first, and read afresh when needed.
    loaded: Vec<String>,
    /// By recorded path, what the last search found. It spares `l+s` a search at each instruction.
    found: RefCell<HashMap<Rc<str>, Option<String>>>,
    /// By server, whether the user agreed to downloads from it.
    consents: RefCell<HashMap<String, bool>>,
}

impl SourceView {
    pub fn steps_by_line(&self) -> bool {
        self.options & STEPS_BY_LINE != 0
    }

    pub fn shows_only_source(&self) -> bool {
        self.options & (SHOWS_CODE | SHOWS_ONLY_CODE) == SHOWS_CODE | SHOWS_ONLY_CODE
    }

    pub fn new(options: &Options, host: &dyn Frontend) -> Self {
        let mut view = SourceView {
            path: Vec::new(),
            workspace_folders: options.workspace_folders.clone(),
            options: 0,
            noise: 0,
            at_instruction: Context { before: 0, after: 1 },
            in_listings: Context { before: 4, after: 6 },
            current: None,
            loaded: Vec::new(),
            found: RefCell::default(),
            consents: RefCell::default(),
        };
        view.extend_path(&options.source_path);
        view.extend_path(&host.variable("_NT_SOURCE_PATH").unwrap_or_default());
        view
    }
}
