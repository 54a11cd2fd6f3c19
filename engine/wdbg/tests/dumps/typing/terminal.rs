//! The console on a pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
    process::Command,
    sync::mpsc,
    thread,
    time::Duration,
};

use nix::pty::{Winsize, openpty};

use crate::support::{fixture, isolate};

/// It turns a hang into a failure and measures nothing.
const HANG: Duration = Duration::from_secs(120);

#[test]
fn tab_completes_and_a_second_tab_lists() {
    let terminal = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
    command.arg("-z").arg(fixture("x64-crash/crash.dmp")).arg("--offline").env("TERM", "xterm");
    let _cache = isolate(&mut command);
    let mut child =
        command.stdin(terminal.slave.try_clone().unwrap()).stdout(terminal.slave).spawn().unwrap();
    drop(command);

    let mut keyboard = File::from(terminal.master);
    let (mut screen, (sender, shown)) = (keyboard.try_clone().unwrap(), mpsc::channel());
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut buffer) {
            sender.send(String::from_utf8_lossy(&buffer[..length]).into_owned()).ok();
        }
    });
    let mut expect = |keys: &str, wanted: &str| {
        keyboard.write_all(keys.as_bytes()).unwrap();
        let mut text = String::new();
        // Keys are sent only at a prompt, since the terminal itself would take them at other times.
        while !text.split_once(wanted).is_some_and(|(_, after)| after.contains("0:000> ")) {
            text += &shown.recv_timeout(HANG).unwrap_or_else(|_| {
                child.kill().ok();
                panic!("no {wanted:?} in {text:?}")
            });
        }
    };
    expect("", "");
    expect(".lastev\t; da cra\t\tg_vers\t\r", "\"Jukebox");
    expect(".symf\t\x15.sym\t\t", "Sets the symbol path to Microsoft's server");
    keyboard.write_all(b"\x15q\r").unwrap();
    assert!(child.wait().unwrap().success());
}
