//! Where debuggers come from.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket},
    time::Duration,
};
#[cfg(unix)]
use std::{os::unix::net::UnixListener, path::PathBuf};

use crate::{
    kd::{
        link::{End, Link},
        net::{Key, NetTarget},
        packet::{Arrival, Framing},
        serial::Serial,
        transport::WRITE_LIMIT,
    },
    wire::Wire,
};

pub struct Listener(Door);

enum Door {
    Tcp(TcpListener, SocketAddr),
    #[cfg(unix)]
    Socket(UnixListener, PathBuf),
    #[cfg(windows)]
    Pipe(super::pipe::Pipe, String),
    Net(Box<Caller>),
}

/// On KDNET it is the debugger that listens, and the target that calls until it is answered.
struct Caller {
    socket: UdpSocket,
    host: SocketAddr,
    key: Key,
    call: Option<NetTarget>,
}

impl Listener {
    /// `address` is `HOST:PORT`, or a path. Only with `allows_remote` may the host be any but loopback.
    pub fn bind(address: &str, allows_remote: bool) -> io::Result<Self> {
        if address.contains(['/', '\\']) {
            return Self::bind_path(address);
        }
        let address = resolve(address)?;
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

        if path.starts_with(r"\\") {
            return Err(io::Error::other(
                "only Windows has named pipes. Give HOST:PORT, or the path of a Unix socket.",
            ));
        }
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

    #[cfg(windows)]
    fn bind_path(path: &str) -> io::Result<Self> {
        Ok(Listener(Door::Pipe(super::pipe::Pipe::create(path)?, path.into())))
    }

    /// `host` is the `HOST:PORT` where a debugger that has the key waits for KDNET.
    pub fn call(host: &str, key: Key) -> io::Result<Self> {
        let host = resolve(host)?;
        let own = match host.ip() {
            ip if ip.is_loopback() => ip,
            ip if ip.is_ipv4() => Ipv4Addr::UNSPECIFIED.into(),
            _ => Ipv6Addr::UNSPECIFIED.into(),
        };
        Ok(Listener(Door::Net(Box::new(Caller {
            socket: UdpSocket::bind((own, 0))?,
            host,
            key,
            call: None,
        }))))
    }

    /// With the port that the system chose. For KDNET, it is the debugger's.
    pub fn address(&self) -> String {
        match &self.0 {
            Door::Tcp(_, address) => address.to_string(),
            #[cfg(unix)]
            Door::Socket(_, path) => path.display().to_string(),
            #[cfg(windows)]
            Door::Pipe(_, path) => path.clone(),
            Door::Net(caller) => caller.host.to_string(),
        }
    }

    /// What a debugger takes after `-k`, with words in place of a key and of an unknown host.
    pub fn connection(&self) -> String {
        match &self.0 {
            Door::Tcp(_, address) if address.ip().is_unspecified() => {
                format!("com:ipport={},port=HOST", address.port())
            }
            Door::Tcp(_, address) => format!("com:ipport={},port={}", address.port(), address.ip()),
            Door::Net(caller) => format!("net:port={},key=KEY", caller.host.port()),
            _ => format!("com:pipe,port={}", self.address()),
        }
    }

    /// It does not wait.
    pub(super) fn accept(&mut self) -> io::Result<Option<Link>> {
        let wire = match &mut self.0 {
            Door::Net(caller) => return caller.accept(),
            #[cfg(windows)]
            Door::Pipe(pipe, _) => pipe.accept(),
            Door::Tcp(listener, _) => listener.accept().and_then(|(stream, _)| {
                stream.set_nonblocking(false).and(stream.set_nodelay(true))?;
                stream.set_write_timeout(Some(WRITE_LIMIT))?;
                Ok(Box::new(stream) as Box<dyn Wire>)
            }),
            #[cfg(unix)]
            Door::Socket(listener, _) => listener.accept().and_then(|(stream, _)| {
                stream.set_nonblocking(false)?;
                stream.set_write_timeout(Some(WRITE_LIMIT))?;
                Ok(Box::new(stream) as _)
            }),
        };
        match wire {
            Ok(wire) => Ok(Some(Link::new(Box::new(Serial::new(wire)), End::Target))),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

impl Caller {
    fn accept(&mut self) -> io::Result<Option<Link>> {
        let mut call = match self.call.take() {
            Some(call) => call,
            None => NetTarget::new(self.socket.try_clone()?, Some(self.host), &self.key)?,
        };
        if call.receive(Duration::ZERO)? == Some(Arrival::NewSession) {
            return Ok(Some(Link::new(Box::new(call), End::Target)));
        }
        self.call = Some(call);
        Ok(None)
    }
}

/// A name's IPv4 address comes first, since that is what most debuggers use.
fn resolve(address: &str) -> io::Result<SocketAddr> {
    let advice = |error| io::Error::other(format!("{error}. Give HOST:PORT, such as 127.0.0.1:50000."));
    Ok(address
        .to_socket_addrs()
        .map_err(advice)?
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or(ErrorKind::NotFound)?)
}

#[cfg(unix)]
impl Drop for Listener {
    fn drop(&mut self) {
        if let Door::Socket(_, path) = &self.0 {
            std::fs::remove_file(path).ok();
        }
    }
}
