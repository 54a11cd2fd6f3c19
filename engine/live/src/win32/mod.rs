//! A process of this machine, through the Win32 debug API.

mod api;

pub use api::processes;
