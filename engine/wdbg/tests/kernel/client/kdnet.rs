//! The same over KDNET.

use std::net::{SocketAddr, UdpSocket};
use std::thread;

use super::relay::{OF_A_NETWORK, Relay};
use super::running::{check_reboots, console, serve};
use super::{GLANCE, KEY, assert_same, attach, command, serve_dump, x64_dump};
use crate::guest::Guest;
use crate::support::{Console, assert_contains};

fn free_address() -> SocketAddr {
    UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// With `target=`, the debugger listens on loopback alone.
fn net(host: SocketAddr, key: &str) -> String {
    format!("net:port={},key={key},target=127.0.0.1", host.port())
}

#[test]
fn one_debugger_follows_another_and_none_shows_the_key() {
    let (Some(saved), host) = (x64_dump(), free_address()) else { return };
    let _server = serve_dump(&saved, &["--kdnet", &host.to_string()]);
    assert_same(attach(&net(host, KEY), &saved), &saved, GLANCE);

    let commands = ["vertarget", "vercommand", "version", "||", "|", ".detach", ".restart", "lm"];
    let output = attach(&net(host, &KEY.to_uppercase()), &saved).output(&commands);
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_contains(&text, &format!("net:port={}", host.port()));
    assert_contains(text.rsplit("kd> lm").next().unwrap(), "widget");
    assert!(!text.to_lowercase().contains("secret"), "{text}");
}

#[test]
fn a_key_that_is_wrong_or_mistyped_is_not_repeated() {
    let (Some(saved), host) = (x64_dump(), free_address()) else { return };
    let _server = serve_dump(&saved, &["--kdnet", &host.to_string()]);
    for (connection, cause) in [
        (net(host, "1secret.2secret.3secret.5secret"), "The key is wrong"),
        (net(host, "1secret.2secret.3secret"), "four groups"),
        (format!("net:port={KEY},key=1"), "1 to 65535"),
        (format!("ent:port=1,key={KEY}"), "does not start with"),
        (format!("com:port=1,{KEY}"), "unknown setting"),
    ] {
        let message = attach(&connection, &saved).refusal();
        assert!(message.contains(cause) && !message.contains("secret"), "{message}");
    }

    // The shell has split it at a space.
    let mut split = command("net:port=1,", &saved.path());
    split.arg(format!("key={KEY}"));
    let output = Console::of(split).output(&[]);
    assert!(!output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("secret"));
}

fn through_faults(seed: u64) {
    let (Some(saved), host) = (x64_dump(), free_address()) else { return };
    let relay = Relay::of_udp(host).spoil(OF_A_NETWORK, 20, seed);
    let _server = serve_dump(&saved, &["--kdnet", &relay.address.to_string()]);
    assert_same(attach(&net(host, KEY), &saved), &saved, GLANCE);
    relay.assert_each_fault_was_made_twice();
}

#[test]
fn datagrams_may_be_dropped_repeated_damaged_reordered_and_replayed() {
    thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || through_faults(seed))));
}

#[test]
fn each_reboot_brings_a_new_session() {
    let (Some(guest), host) = (Guest::start(), free_address()) else { return };
    let _server = serve(&guest, &["--kdnet", &host.to_string()]);
    check_reboots(console(&net(host, KEY), &guest));
}
