//! The command line.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::{Server, kd_serve};
use crate::kernel::writer::{Format, KernelDump, Machine};
use crate::support::{Console, assert_contains, fixture};

#[test]
fn what_cannot_be_served_is_refused_with_the_cause() {
    let dump = fixture("x64-crash/crash.dmp");
    let refusal = |flags: &[&str]| Console::of(kd_serve(flags)).with("-z", &dump);
    for (flags, cause) in [
        (&[][..], "a Windows kernel"),
        (&["--listen", "0.0.0.0:0"], "--allow-remote"),
        (&["--listen", "5000"], "HOST:PORT"),
        (&["--listen", r"\\.\pipe\kd"], "only Windows has named pipes"),
        (&["--listen", dump.to_str().unwrap()], "already there"),
        (&["--kdnet", "127.0.0.1:50000"], "needs a key in WINDBG_VSCODE_KDNET_KEY"),
        (&["-c", "k"], "no program, process or commands"),
    ] {
        assert_contains(&refusal(flags).refusal(), cause);
    }
    let message =
        refusal(&["--kdnet", "127.0.0.1:50000"]).env("WINDBG_VSCODE_KDNET_KEY", "secret.2.3").refusal();
    assert!(message.contains("four groups") && !message.contains("secret"), "{message}");
}

#[test]
fn a_socket_is_its_owners_alone_and_goes_with_the_server() {
    let Some(dump) = KernelDump::new(Machine::X64).map(|it| it.save(Format::Small)) else { return };
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("kd");
    let server =
        Server::start(kd_serve(&["-z", dump.path().to_str().unwrap(), "--listen", path.to_str().unwrap()]));
    assert_eq!(server.connection, format!("com:pipe,port={}", path.display()));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_contains(&server.interrupt(), "KD has no password");
    assert!(!path.exists());
}
