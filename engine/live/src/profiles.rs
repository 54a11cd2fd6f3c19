//! Kernel connections by name, so that a key need never be typed.

use std::io;

use wdbg_model::KernelConnection;

pub fn find(name: &str) -> io::Result<KernelConnection> {
    Err(io::Error::other(format!("There is no profile called {name}.")))
}
