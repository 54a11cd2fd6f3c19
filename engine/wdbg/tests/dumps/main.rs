//! Black-box tests: each runs the real `wdbg` on a dump and reads what it prints.

mod analysis;
mod bad_input;
mod breakpad;
mod builder;
mod commands;
mod conformance;
mod console;
mod corpus;
mod images;
mod memory;
mod modules;
mod mutations;
mod process;
mod second_opinion;
mod stacks;
mod steps;
mod support;
mod symbols;
mod threads;
