//! Black-box tests: each runs the real `wdbg` on a dump and reads what it prints.

mod analysis;
mod bad_input;
mod breakpad;
mod builder;
mod code;
mod commands;
mod conformance;
mod console;
mod corpus;
mod examine;
mod images;
mod live_only;
mod memory;
mod meta;
mod modules;
mod mutations;
mod process;
mod second_opinion;
mod set_up;
mod source;
mod stacks;
mod steps;
mod support;
mod symbols;
mod threads;
mod typing;
