//! Types and their layouts.

mod display;
mod names;
mod request;

use super::{
    Run, run,
    table::{Command, Effect::*, row},
};
use crate::{args::Args, error::Result, expression::Expression, values::text::Preferences};

#[derive(Default)]
pub struct State {
    pub preferences: Preferences,
    /// What `.` stands for.
    last_name: String,
}

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&["dt"], "dt [-a[Count]] [-b] [-c] [-d] [-e] [-h] [-i] [-o] [-p] [-r[Depth]] [-s Size] [-t] [-v] [-z] [-n] [-y] [Module!]Name [Field]... [Address] [-l Link]",
        "Shows a type's layout, a variable, or the memory at an address as a type. -r opens what is inside, -a shows an array, -l follows a list, and a name with * lists the matches.",
        "dt _TEB @$teb ClientId.", display::parse)
        .effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(&["dtx"], "dtx [-a] [-h] [-r[Depth]] [Module!]Name Address",
        "Shows the memory at an address as a type, in the way of dx.",
        "dtx _PEB @$peb", display::parse)
        .effects(&[ChangesState, RevealsMemory, RevealsPaths, LoadsSymbols]),
    row(&[".enable_unicode"], ".enable_unicode 0 | 1",
        "Sets whether arrays of unsigned short, and pointers to them, show as text.",
        ".enable_unicode 1", preference)
        .effects(&[ChangesState]),
    row(&[".enable_long_status"], ".enable_long_status 0 | 1",
        "Sets whether signed 32-bit values show in the radix rather than in decimal.",
        ".enable_long_status 1", preference)
        .effects(&[ChangesState]),
    row(&[".force_radix_output"], ".force_radix_output 0 | 1",
        "Sets whether all signed values show in the radix rather than in decimal.",
        ".force_radix_output 1", preference)
        .effects(&[ChangesState]),
];

fn preference(name: &'static str, args: &mut Args) -> Result<Run> {
    let wanted = Expression::parse(args)?;
    run(move |session, _| {
        let is_on = session.evaluate(&wanted)? != 0;
        let preferences = &mut session.memory_state.types.preferences;
        match name {
            ".enable_unicode" => preferences.words_are_text = is_on,
            ".enable_long_status" => preferences.longs_use_radix = is_on,
            _ => preferences.integers_use_radix = is_on,
        }
        Ok(())
    })
}
