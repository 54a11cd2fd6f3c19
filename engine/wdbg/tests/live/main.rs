//! `wdbg.exe` on real processes, under Wine.
#![cfg(target_os = "linux")]

mod adapter;
mod breakpoints;
mod build;
#[expect(dead_code, reason = "the tests of dumps use the rest")]
#[path = "../dumps/dap/client.rs"]
mod client;
mod dbgeng;
mod dialogue;
mod events;
mod process;
mod reference;
mod stepping;
mod stress;
#[expect(dead_code, reason = "the tests of dumps use the rest")]
#[path = "../dumps/support.rs"]
mod support;
#[expect(dead_code, reason = "the tests of dumps use the rest")]
#[path = "../dumps/toolchain.rs"]
mod toolchain;
mod wine;
mod writing;
