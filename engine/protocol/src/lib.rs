//! The JSON-RPC 2.0 protocol between an editor and the engine, over any transport.
//!
//! The engine serves one request at a time and streams notifications meanwhile. A cancel cannot be a message,
//! since nothing is listening then: the transport sets the flag behind [`wdbg_model::Host::is_cancelled`].

mod client;
pub mod dap;
mod messages;
mod server;
pub mod sidecar;
pub mod tools;
pub mod typing;

pub use client::{Responder, Transport};
pub use messages::*;
pub use server::Server;
