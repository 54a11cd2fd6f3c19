//! The settings that change how symbols are sought and matched.

use std::cell::Cell;

/// The `SYMOPT_*` bits that have an effect here.
pub mod flag {
    pub const CASE_INSENSITIVE: u32 = 0x1;
    pub const UNDNAME: u32 = 0x2;
    pub const LOAD_LINES: u32 = 0x10;
    pub const LOAD_ANYTHING: u32 = 0x40;
    pub const NO_UNQUALIFIED_LOADS: u32 = 0x100;
    pub const PUBLICS_ONLY: u32 = 0x4000;
    pub const NO_PUBLICS: u32 = 0x8000;
    pub const DEBUG: u32 = 0x8000_0000;
}

/// As in WinDbg's engine.
const DEFAULT_FLAGS: u32 = 0x30327;

pub struct SymbolOptions {
    /// All but `LOAD_LINES`, which is the session's `lines` setting.
    pub flags: Cell<u32>,
    /// What `ss` adds to a name that is not found without it.
    pub suffix: Cell<Option<char>>,
    pub shows_inlines: Cell<bool>,
}

impl Default for SymbolOptions {
    fn default() -> Self {
        SymbolOptions { flags: DEFAULT_FLAGS.into(), suffix: None.into(), shows_inlines: true.into() }
    }
}

impl SymbolOptions {
    pub fn has(&self, flag: u32) -> bool {
        self.flags.get() & flag != 0
    }

    pub fn set(&self, flag: u32, is_on: bool) {
        self.flags.update(|flags| if is_on { flags | flag } else { flags & !flag });
    }
}
