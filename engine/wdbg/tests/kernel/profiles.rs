//! Connections by name.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::kernel::writer::{Format, KernelDump, Machine};
use crate::serve::Server;
use crate::support::{Console, assert_contains};

fn attach(name: &str, folder: &TempDir, file: impl AsRef<[u8]>) -> Console {
    let path = folder.path().join("profiles.json");
    fs::write(&path, file).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
    command.args(["--offline", "--profile", name]);
    Console::of(command).env("WINDBG_MCP_PROFILES", path)
}

#[test]
fn a_profile_is_found_however_it_was_saved_or_is_typed() {
    let Some(dump) = KernelDump::new(Machine::X64).map(|it| it.save(Format::Bitmap)) else { return };
    let (server, folder) = (Server::of_dump(&dump.path()), TempDir::new().unwrap());
    let text = format!("\u{feff}\r\n{{\r\n\t\"Lab-VM\": \" {} \"\r\n}}\r\n\r\n", server.connection);
    let wide = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let consoles = [
        attach("Lab-VM", &folder, &text).answer(".bugcheck"),
        attach("lab_vm", &folder, wide).answer(".bugcheck"),
        attach("lab.vm", &folder, "not read")
            .env("WINDBG_MCP_PROFILE_LAB_VM", &server.connection)
            .answer(".bugcheck"),
    ];
    consoles.iter().for_each(|it| assert_contains(it, "Bugcheck code 000000D1"));
}

#[test]
fn a_file_that_is_wrong_or_ambiguous_says_how() {
    let folder = TempDir::new().unwrap();
    for (file, cause) in [
        ("", "There are no profiles"),
        (r#"{"other": "com:port=COM1"}"#, "The profiles are: other."),
        (r#"{"lab": "com:port=COM1", "lab": "com:port=COM2"}"#, "two are called lab"),
        (r#"{"my-lab": "com:port=COM1", "My_Lab": "com:port=COM2"}"#, "two are called my-lab"),
        (r#"{"lab": "com:pipe,port=\\.\pipe\com1"}"#, "each backslash doubled"),
        (r#"{"lab": {"port": 50000}}"#, "the connection of lab is not a string"),
        ("{\n\"lab\": \"com:port=COM1\",\n}", "line 3"),
    ] {
        assert_contains(&attach("lab", &folder, file).refusal(), cause);
    }
}

#[test]
fn a_connection_string_after_the_wrong_flag_is_not_repeated() {
    for flags in [&[][..], &["-z"], &["-p"], &["--profile"], &["kd-serve", "--gdb"]] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wdbg"));
        let output = command.args(flags).args(["net:port=1,key=secret.2.3.4", "--offline"]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(said.contains("goes after -k") && !said.contains("secret"), "{said}");
    }
}
