//! ntoseye as the debugger, over a serial socket and over KDNET. It asks Microsoft's symbol server unbidden, so the test
//! runs itself again in a network namespace that has only loopback.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Server, kd_serve};
use crate::guest::{Guest, Request};
use crate::support::{Console, assert_contains};
use crate::toolchain::{has_programs, run};

const VERSION: &str = "0.52.0";
const INSIDE: &str = "WDBG_TEST_IS_IN_NAMESPACE";
/// Any port is free in a new namespace.
const HOST: &str = "127.0.0.1:50000";
const KEY: &str = "1a2b.3c4d.5e6f.z";
/// Switches loopback on, and then runs its arguments.
const SET_UP: &str = "import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x49))
os.execv(sys.argv[1], sys.argv[1:])";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("ntoseye-{VERSION}"))
}

#[test]
fn it_controls_a_machine_that_runs() {
    if env::var_os(INSIDE).is_some() {
        return debug_the_guest();
    }
    if !has_programs(&["python3", "unshare", "clang-19", "lld-link-19", "qemu-system-x86_64"]) {
        return;
    }
    if !Command::new("unshare").args(["-rn", "true"]).status().unwrap().success() {
        assert!(env::var_os("CI").is_none_or(|it| it.is_empty()), "no network namespace can be made");
        return eprintln!("Skipped, because no network namespace can be made");
    }
    if !folder().join("bin/ntoseye").exists() {
        let mut pip = Command::new("python3");
        pip.args("-m pip install -q --no-deps --only-binary=:all: --upgrade --target".split(' '))
            .arg(folder());
        run(pip.arg(format!("ntoseye=={VERSION}")));
    }
    let mut again = Command::new("unshare");
    again.args(["-rn", "python3", "-c", SET_UP]).arg(env::current_exe().unwrap()).env(INSIDE, "1");
    let output = again.args(["--exact", std::thread::current().name().unwrap()]).output().unwrap();
    assert_contains(&String::from_utf8_lossy(&output.stdout), "ok. 1 passed");
}

fn debug_the_guest() {
    let (guest, home) = (Guest::start().unwrap(), TempDir::new().unwrap());
    let socket = home.path().join("kd").display().to_string();
    let transports = [
        (["--listen", &socket], vec!["-b", "kd", "--connect", &socket]),
        (["--kdnet", HOST], vec!["-b", "kdnet", "--connect", HOST, "--kdnet-key", KEY]),
    ];
    for (ours, theirs) in transports {
        let mut command = kd_serve(&["--gdb", &guest.address]);
        command.args(ours);
        let server = Server::with_key(command, KEY);
        let [compute, print] = [Request::Compute, Request::Print].map(Request::command);
        let mut ntoseye = Command::new(folder().join("bin/ntoseye"));
        ntoseye
            .args(theirs)
            .args("--memory-source kd --kd-handshake-timeout 60 --batch --sympath-append".split(' '));
        ntoseye.arg(&guest.folder).env("PYTHONPATH", folder()).env("HOME", home.path());
        let commands = [
            "lm",
            "db nt!NtBuildLab",
            "bp nt!Square",
            &compute,
            "g",
            "k",
            "t",
            "bc *",
            "ba e1 nt!KiRequestDone",
            "g",
            &print,
            "g",
            "k",
            "bc *",
            "~1s",
            "k",
        ];
        ntoseye.args(commands.into_iter().flat_map(|it| ["-c", it]));
        let text = Console::of(ntoseye).text(&[]);
        for part in [
            "widget.sys",
            "19041.1.test",
            "nt!SumOfSquares+",
            "nt!Square+",
            "nt!KiRequestDone",
            "nt!KiIdleLoop+",
        ] {
            assert_contains(&text, part);
        }
        guest.assert_runs();
        assert!(!server.interrupt().contains(KEY));
    }
    assert_eq!(guest.read("nt!RequestsDone"), 4);
}
