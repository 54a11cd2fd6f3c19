//! Where debuggers come from.

use std::{
    io::{self, ErrorKind},
    net::{SocketAddr, TcpListener, ToSocketAddrs},
};
#[cfg(unix)]
use std::{os::unix::net::UnixListener, path::PathBuf};

use crate::{
    kd::{
        link::{End, Link},
        serial::Serial,
    },
    wire::Wire,
};

pub struct Listener(Door);

enum Door {
    Tcp(TcpListener, SocketAddr),
    #[cfg(unix)]
    Socket(UnixListener, PathBuf),
}

impl Listener {
    /// `address` is `HOST:PORT`, or a path. Only with `allows_remote` may the host be any but loopback.
    pub fn bind(address: &str, allows_remote: bool) -> io::Result<Self> {
        if address.contains(['/', '\\']) {
            return Self::bind_path(address);
        }
        let mut found = address.to_socket_addrs().map_err(|error| {
            io::Error::other(format!(
                "{error}. Give HOST:PORT, such as 127.0.0.1:5000, or a path, such as ./kd."
            ))
        })?;
        // WinDbg reaches only IPv4.
        let address = found.by_ref().min_by_key(SocketAddr::is_ipv6).ok_or(ErrorKind::NotFound)?;
        if !address.ip().is_loopback() && !allows_remote {
            return Err(io::Error::new(
                ErrorKind::PermissionDenied,
                "KD over TCP has no authentication, so anyone who reaches that address would control the target. Listen on 127.0.0.1 and forward the port with ssh, or add --allow-remote.",
            ));
        }
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        Ok(Listener(Door::Tcp(listener, address)))
    }

    #[cfg(unix)]
    fn bind_path(path: &str) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;

        let listener = UnixListener::bind(path).map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => {
                io::Error::other("something is already there. Remove it, or choose another path.")
            }
            _ => error,
        })?;
        listener.set_nonblocking(true)?;
        let listener = Listener(Door::Socket(listener, std::path::absolute(path)?));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
        Ok(listener)
    }

    #[cfg(not(unix))]
    fn bind_path(_: &str) -> io::Result<Self> {
        Err(ErrorKind::Unsupported.into())
    }

    /// With the port that the system chose.
    pub fn address(&self) -> String {
        match &self.0 {
            Door::Tcp(_, address) => address.to_string(),
            #[cfg(unix)]
            Door::Socket(_, path) => path.display().to_string(),
        }
    }

    /// What a debugger takes after `-k`.
    pub fn connection(&self) -> String {
        match &self.0 {
            Door::Tcp(_, address) if address.ip().is_unspecified() => {
                format!("com:ipport={},port=HOST", address.port())
            }
            Door::Tcp(_, address) => format!("com:ipport={},port={}", address.port(), address.ip()),
            #[cfg(unix)]
            Door::Socket(..) => format!("com:pipe,port={}", self.address()),
        }
    }

    /// It does not wait.
    pub(super) fn accept(&mut self) -> io::Result<Option<Link>> {
        let wire = match &self.0 {
            Door::Tcp(listener, _) => listener.accept().and_then(|(stream, _)| {
                stream.set_nonblocking(false).and(stream.set_nodelay(true))?;
                Ok(Box::new(stream) as Box<dyn Wire>)
            }),
            #[cfg(unix)]
            Door::Socket(listener, _) => listener.accept().and_then(|(stream, _)| {
                stream.set_nonblocking(false)?;
                Ok(Box::new(stream) as _)
            }),
        };
        match wire {
            Ok(wire) => Ok(Some(Link::new(Box::new(Serial::new(wire)), End::Target))),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

#[cfg(unix)]
impl Drop for Listener {
    fn drop(&mut self) {
        if let Door::Socket(_, path) = &self.0 {
            std::fs::remove_file(path).ok();
        }
    }
}
