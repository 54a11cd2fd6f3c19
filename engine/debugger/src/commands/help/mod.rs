//! The table, as help.

pub mod reference;

use super::table::{Command, row};

#[rustfmt::skip]
pub static ROWS: &[Command] = &[
    row(&[".help", ".hh"], ".help [Group | Command]",
        "Lists the commands, or describes a group or one of them.",
        ".help memory", reference::parse),
];
