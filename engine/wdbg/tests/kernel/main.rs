//! `wdbg` on machines that run, or were saved while they ran: KD, GDB stubs, checkpoints and the Secure Kernel.
#![cfg(target_os = "linux")]

#[path = "../live/dialogue.rs"]
mod dialogue;
#[expect(dead_code, reason = "the tests of dumps use the rest")]
#[path = "../dumps/kernel"]
mod kernel {
    pub mod containers;
    pub mod images;
    pub mod tables;
    pub mod writer;
}
#[path = "../dumps/mutation.rs"]
mod mutation;
#[expect(dead_code, reason = "the tests of dumps use the rest")]
#[path = "../dumps/support.rs"]
mod support;
#[expect(dead_code, reason = "the tests of dumps use the rest")]
#[path = "../dumps/toolchain.rs"]
mod toolchain;
#[expect(dead_code, reason = "the tests of live processes use the rest")]
#[path = "../live/wine.rs"]
mod wine;

mod checkpoints;
mod client;
#[allow(dead_code, reason = "not every request has a test of its own")]
mod guest;
mod local;
mod profiles;
mod secure;
mod serve;
mod session;
mod stub;
