//! A credential goes to its own endpoint and nowhere else.

use super::*;

const TOKEN: &str = "SeCrEt-Token";
/// The token, after an empty user name.
const BASIC: &str = "Basic OlNlQ3JFdC1Ub2tlbg==";
const EVERYTHING: [&str; 6] = ["!sym noisy", NAME_PROBE, "k", "!sym report", "!lmi crash", "lmv"];

fn guarded(credential: &'static str) -> Server {
    pdb_server(move |request| match request.header("authorization") == Some(credential) {
        true => Reply::ok(&PDB.bytes),
        false => Reply::status(401),
    })
}

fn with_profile(console: Console, endpoint: &str, fields: &str) -> Console {
    console.env("WINDBG_VSCODE_SYMBOL_AUTHENTICATION", format!(r#"[{{"endpoint": "{endpoint}", {fields}}}]"#))
}

fn with_token(console: Console, endpoint: &str) -> Console {
    let fields = r#""kind": "personalAccessToken", "variable": "TEST_TOKEN""#;
    with_profile(console, endpoint, fields).env("TEST_TOKEN", format!("{TOKEN}\r\n"))
}

fn credentials(server: &Server) -> Vec<String> {
    assert!(!server.requests().is_empty());
    server.requests().iter().filter_map(|request| request.header("authorization").map(String::from)).collect()
}

#[track_caller]
fn assert_secret(text: &str) {
    assert_lacks(&text.to_lowercase(), &TOKEN.to_lowercase());
    assert_lacks(text, &BASIC[6..]);
}

#[test]
fn a_refusal_is_reported_and_not_retried() {
    let server = guarded(BASIC);
    assert_refused(Case::new().asking(&server), "HTTP 401");
    assert_eq!(server.offsets(&PDB).len(), 1);
}

#[test]
fn a_token_goes_only_to_the_endpoint_of_its_profile() {
    let (case, private, other) = (Case::new(), guarded(BASIC), Server::holding(&[]));
    let console = case.online(&format!("srv*{other};srv*{private}/below;srv*{private}2;srv*{private}"));
    let text = with_token(console, &format!("{private}/").replace("http", "HTTP")).text(&EVERYTHING);
    assert_contains(&text, NAME);
    assert_secret(&text);
    assert_eq!(credentials(&other), [""; 0]);
    for request in private.requests() {
        let is_elsewhere = ["/store/below/", "/store2/"].iter().any(|base| request.target.starts_with(base));
        assert_eq!(request.header("authorization").is_none(), is_elsewhere, "{request:?}");
    }
}

#[test]
fn a_token_crosses_no_redirect_even_on_one_server() {
    let blobs = Server::new(|_| Reply::ok(&PDB.bytes));
    let blob = format!("{}/blob?signature={TOKEN}", blobs.origin);
    let server = Server::new(move |request| {
        Reply::redirect(if request.is_for(&PDB) { "/store/moved" } else { &blob })
    });
    let text = with_token(Case::new().asking(&server), &server.to_string()).text(&EVERYTHING[..2]);
    assert_contains(&text, NAME);
    assert_secret(&text);
    assert_eq!(credentials(&server), [BASIC]);
    assert_eq!(credentials(&blobs), [""; 0]);
}

#[test]
fn a_token_in_the_address_is_sent_as_typed_and_never_shown_or_stored() {
    let addresses = [
        (format!("http://HOST/{TOKEN}/"), format!("/{TOKEN}/{}", PDB.path)),
        (format!("http://HOST/a?Key={TOKEN}%2B"), format!("/a/{}?Key={TOKEN}%2B", PDB.path)),
        (format!("http://:{TOKEN}@HOST"), format!("/{}", PDB.path)),
    ];
    for (address, target) in addresses {
        let server =
            Server::new(
                move |it| if it.target == target { Reply::ok(&PDB.bytes) } else { Reply::status(401) },
            );
        let (case, address) = (Case::new(), address.replace("HOST", &server.origin["http://".len()..]));
        let text = case.online(&format!("srv*{address}")).text(&EVERYTHING);
        assert_contains(&text, NAME);
        assert_secret(&text);
        assert_eq!(credentials(&server).contains(&BASIC.into()), address.contains('@'));
        case.assert_cached(&[&PDB]);
    }
}

#[test]
fn sympath_hides_a_token_in_an_address() {
    let address = format!("http://user:{TOKEN}@127.0.0.1/{TOKEN}?key={TOKEN}");
    let shown = Case::new().offline().env("WINDBG_VSCODE_SYMBOL_SERVERS", address).answer(".sympath");
    assert_contains(&shown, "http://127.0.0.1");
    assert_secret(&shown);
}

#[test]
fn a_faulty_profile_is_explained_without_being_quoted() {
    let (case, server) = (Case::new(), guarded(BASIC));
    let profiles = [
        (format!(r#""kind": "{TOKEN}""#), "Profile 1"),
        (TOKEN.into(), "not JSON"),
        (r#""kind": "personalAccessToken""#.into(), "\"variable\""),
        (format!(r#""kind": "personalAccessToken", "variable": "{TOKEN}""#), "is not set"),
        (r#""kind": "azureCli", "argument": "scope", "audience": "a & b""#.into(), "audience"),
    ];
    for (fields, problem) in profiles {
        let text = with_profile(case.asking(&server), &server.to_string(), &fields).text(&[NAME_PROBE]);
        assert_contains(&text, problem);
        assert_secret(&text);
    }
    assert_contains(&with_token(case.offline(), "http://symbols.invalid").text(&[]), "only over https");
}

#[test]
#[cfg(unix)]
fn the_azure_cli_is_asked_once_for_a_bearer_token() {
    let (case, server) = (Case::new(), guarded("Bearer SeCrEt-Token"));
    let open = |script: &str| {
        // A shell writes it, since a file that this process has open for writing may not be run.
        let write = r#"mkdir -p "$0"; printf '#!/bin/sh\n%s\n' "$1" > "$0/az"; chmod +x "$0/az""#;
        let written =
            std::process::Command::new("sh").args(["-c", write, &case.folder("bin"), script]).status();
        assert!(written.unwrap().success());
        let fields = r#""kind": "azureCli", "argument": "scope", "audience": "api://symbols/.default""#;
        with_profile(case.asking(&server), &server.to_string(), fields).env("PATH", case.folder("bin"))
    };
    let calls = || fs::read_to_string(case.folder("bin/az.calls")).unwrap();
    assert_line(&open(r#"echo >> "$0.calls"; exit 1"#).text(&["k"]), &["***", "az login"]);
    assert_eq!(calls().lines().count(), 1);
    assert_refused(open("").env("PATH", case.folder("empty")), "not installed");
    assert_eq!(server.targets(), [""; 0]);

    let text = open(&format!(r#"echo "$@" >> "$0.calls"; echo {TOKEN}"#)).text(&[
        ".reload",
        NAME_PROBE,
        "!sym report",
    ]);
    assert_contains(&text, NAME);
    assert_secret(&text);
    assert_line(&calls(), &["account get-access-token", "--scope api://symbols/.default"]);
    assert_eq!(calls().lines().count(), 2);
}
