//! Serial ports, pipes and TCP: when they work, are not there, spoil packets, close and go silent.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use tempfile::TempDir;

use super::relay::{OF_A_LINE, Relay};
use super::{GLANCE, assert_same, attach, command, serve_dump, tcp, x64_dump};
use crate::dialogue::Dialogue;
use crate::support::{Console, assert_contains};

fn join(mut from: impl Read + Send + 'static, mut to: impl Write + Send + 'static) {
    thread::spawn(move || io::copy(&mut from, &mut to));
}

#[test]
fn a_serial_port() {
    let Some(saved) = x64_dump() else { return };
    let (server, pty) = (serve_dump(&saved, &[]), nix::pty::openpty(None, None).unwrap());
    let (master, stream) = (File::from(pty.master), TcpStream::connect(&server.address).unwrap());
    stream.set_nodelay(true).unwrap();
    join(master.try_clone().unwrap(), stream.try_clone().unwrap());
    join(stream, master);
    let device = nix::unistd::ttyname(&pty.slave).unwrap();
    assert_same(attach(&format!("com:port={},baud=115200", device.display()), &saved), &saved, GLANCE);
}

#[test]
fn a_pipe_is_waited_for_only_with_reconnect() {
    let Some(saved) = x64_dump() else { return };
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("my vm").display().to_string();
    let connection = format!(" COM: Pipe, Port=\"{path}\", resets=0");
    assert_contains(&attach(&connection, &saved).refusal(), "add ,reconnect");

    let mut debugger = Dialogue::start(command(&format!("{connection},reconnect"), folder.path()));
    thread::sleep(std::time::Duration::from_millis(500));
    let _server = serve_dump(&saved, &["--listen", &path]);
    debugger.send("lm");
    assert_contains(&debugger.finish().1, "widget");
}

#[test]
fn what_cannot_be_opened_is_refused_with_its_cause() {
    let folder = TempDir::new().unwrap();
    let hangs_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hangs_up.local_addr().unwrap().to_string();
    thread::spawn(move || hangs_up.accept().map(drop));
    for (connection, cause) in [
        (format!("com:port={}/ttyS9", folder.path().display()), "The serial port cannot be opened"),
        (r"com:pipe,port=\\.\pipe\kd,reconnect".into(), "only Windows has named pipes"),
        (tcp(&address), "The target closed the connection"),
        ("1394:channel=1".into(), "not supported"),
    ] {
        assert_contains(&Console::of(command(&connection, folder.path())).refusal(), cause);
    }
}

fn through_faults(seed: u64) {
    let Some(saved) = x64_dump() else { return };
    let server = serve_dump(&saved, &[]);
    let relay = Relay::of_tcp(&server.address).spoil(OF_A_LINE, 25, seed);
    assert_same(attach(&tcp(&relay.address.to_string()), &saved), &saved, GLANCE);
    relay.assert_each_fault_was_made_twice();
}

#[test]
fn packets_may_be_dropped_repeated_and_damaged() {
    thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || through_faults(seed))));
}

#[test]
fn a_target_that_goes_silent_is_given_up() {
    let Some(saved) = x64_dump() else { return };
    let server = serve_dump(&saved, &[]);
    let relay = Relay::of_tcp(&server.address);
    let mut debugger =
        Dialogue::start(command(&tcp(&relay.address.to_string()), saved.path().parent().unwrap()));
    debugger.send(".echo attached");
    debugger.read_to("\nattached");
    relay.mute();
    debugger.send("s -a nt L?10000000 \"absent\"");
    debugger.send("? 6 * 7");
    let (_, rest) = debugger.finish();
    assert_contains(&rest, "The target has not answered for 15 s");
    assert_contains(&rest, "Evaluate expression: 42");
}
