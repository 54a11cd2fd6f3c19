//! One thing going wrong should cost that thing alone, and only once.

use super::*;

#[test]
fn a_redirect_to_a_dead_host_costs_only_its_file() {
    let dead = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let server = Server::new(move |request| match request.is_for(&PDB) {
        true => Reply::file(request, &PDB.bytes),
        false => Reply::redirect(format!("http://{dead}/blob")),
    });
    let text = Case::new().asking(&server).text(&[TEXT_PROBE, NAME_PROBE]);
    assert_line(&text, &["***", &format!("redirected to http://{dead}"), "cannot be reached"]);
    assert_contains(&text, NAME);
}

#[test]
fn a_transfer_that_cannot_be_resumed_is_not_waited_for_again() {
    let server = pdb_server(|_| Reply::ok(&PDB.bytes).stall(1000));
    let text = Case::new().asking(&server).env("WINDBG_VSCODE_SYMBOL_TIMEOUT", "0.3").text(&[NAME_PROBE; 3]);
    assert_eq!(server.offsets(&PDB), [0]);
    assert_lacks(&text, "to continue");
}

#[test]
fn a_breakpad_file_at_hand_serves_while_the_pdb_is_still_to_come() {
    let (case, server) = (Case::new(), pdb_server(|request| Reply::file(request, &PDB.bytes).stall(1000)));
    let symbols = format!("MODULE windows x86_64 {} crash.pdb\nFUNC 1000 40 0 at_hand\n", PDB.key());
    fs::write(case.beside().join("crash.sym"), symbols).unwrap();
    let answer = case.asking(&server).env("WINDBG_VSCODE_SYMBOL_TIMEOUT", "0.3").answer("? crash!at_hand");
    assert_contains(&answer, NAME);
}

#[test]
fn headers_in_the_dump_do_not_pass_for_the_image() {
    let module = Module::of_image("x64-crash/crash.exe", BASE);
    let dump = Dump::new(Cpu::X64).threads(&[Thread::idle(1)]).modules(&[module]);
    let case = Case::of(&dump.memory(&[(BASE, &IMAGE.bytes[..0x400])]).path());
    assert_contains(&case.offline().answer("!lmi crash"), "Image missing");
    case.asking(&Server::holding(&[&IMAGE, &PDB])).text(&[".reload"]);
    case.assert_cached(&[&IMAGE, &PDB]);
}

#[test]
fn a_credential_that_may_read_nothing_is_reported() {
    let server = Server::new(|_| Reply::status(403));
    let profile =
        format!(r#"{{"endpoint": "{server}", "kind": "personalAccessToken", "variable": "TOKEN"}}"#);
    let case = Case::new();
    assert_refused(
        case.asking(&server).env("WINDBG_VSCODE_SYMBOL_AUTHENTICATION", &profile).env("TOKEN", "x"),
        "403",
    );
}

#[test]
fn a_mistyped_address_is_neither_a_folder_nor_shown() {
    for path in ["'srv*http://127.0.0.1:1/SECRET'", "srv http://127.0.0.1:1/SECRET"] {
        let case = Case::new();
        assert_lacks(
            &case.offline().with("-y", path).text(&[".sympath", NAME_PROBE, "!sym report"]),
            "SECRET",
        );
    }
}
