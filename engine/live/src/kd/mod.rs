//! KD, the protocol that a Windows kernel speaks to its debugger.

mod address;
mod client;
pub mod link;
pub mod messages;
pub mod net;
pub mod packet;
pub mod serial;
mod server;
mod transport;

pub use self::{
    client::connect,
    server::{Listener, Presence, serve},
};
