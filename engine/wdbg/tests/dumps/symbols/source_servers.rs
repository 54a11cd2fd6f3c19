//! Source Link and `srcsrv` streams.

use std::io::Write;

use super::*;
use crate::source::{CRASH_LINE, PROBE, SOURCE};
use crate::support::{Transcript, corpus};

/// The crash, with more named streams in its PDB, and a cache.
struct Indexed(TempDir);

impl Indexed {
    fn new(streams: &[(&str, &str)]) -> Self {
        let folder = folder_with(&["x64-crash/crash.dmp"]);
        let old = ms_pdb_msf::Msf::open(&fixture("x64-crash/crash.pdb")).unwrap();
        let mut new = ms_pdb_msfz::MsfzWriter::create(&folder.path().join("crash.pdb")).unwrap();
        new.reserve_num_streams(old.num_streams() as usize + streams.len());
        let mut write = |index, bytes: &[u8]| new.stream_writer(index).unwrap().write_all(bytes).unwrap();
        let read = |index| old.read_stream_to_vec(index).unwrap();
        (2..old.num_streams()).for_each(|index| write(index, &read(index)));

        let strings = (2..).find(|&index| read(index).starts_with(&0xeffe_effe_u32.to_le_bytes())).unwrap();
        let (mut names, mut pairs) = (b"/names\0".to_vec(), vec![0, strings]);
        for ((name, text), index) in streams.iter().zip(old.num_streams()..) {
            write(index, text.as_bytes());
            pairs.extend([names.len() as u32, index]);
            names.extend(name.bytes().chain([0]));
        }
        let count = pairs.len() as u32 / 2;
        let table =
            [count, count, 1, (1 << count) - 1, 0].into_iter().chain(pairs).flat_map(u32::to_le_bytes);
        write(
            1,
            &[&read(1)[..28], &(names.len() as u32).to_le_bytes(), &names, &Vec::from_iter(table)].concat(),
        );
        new.finish().unwrap();
        Indexed(folder)
    }

    fn linked(address: &str) -> Self {
        Indexed::new(&[("sourcelink$1", &link(r"C:\\src\\*", address))])
    }

    fn console(&self) -> Console {
        online(self.dump(), self.0.path().to_str().unwrap()).cache(self.cache())
    }

    fn agreed(&self) -> Transcript<1> {
        self.console().with("-srcpath", "srv*").run([PROBE])
    }

    fn dump(&self) -> PathBuf {
        self.0.path().join("crash.dmp")
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }
}

fn link(path: &str, address: &str) -> String {
    format!(r#"{{"documents": {{"{path}": "{address}"}}}}"#)
}

fn srcsrv(variables: &str) -> String {
    let stream = format!(
        "SRCSRV: ini ---\nVERSION=2\nSRCSRV: variables ---\n{variables}\nSRCSRV: source files ---
c:\\src\\other.cpp*MAIN*other.cpp*1\nc:\\SRC\\crash.cpp*MAIN*app/a%20b.cpp*7\nSRCSRV: end ---\n"
    );
    stream.replace('\n', "\r\n")
}

fn source_server() -> Server {
    Server::new(|_| Reply::ok(SOURCE.as_bytes()))
}

#[test]
fn a_file_is_fetched_only_after_consent_and_then_comes_from_the_cache() {
    let server = source_server();
    let case = Indexed::linked(&format!("{server}/*?at=1"));
    // The `y` is a command, and no answer.
    let unasked = case.console().run([PROBE, "y"]);
    unasked.assert_notice(&["crash.cpp was not downloaded from", &server.origin, ".srcfix"]);
    let offline = || wdbg(case.dump()).cache(case.cache());
    offline().run([".srcfix", PROBE]).assert_notice(&["downloads are switched off"]);
    assert!(server.targets().is_empty());

    assert_eq!(case.console().run([PROBE, ".srcfix", PROBE]).answers[2], CRASH_LINE);
    assert_eq!(offline().answer(PROBE), CRASH_LINE);
    assert_eq!(server.targets(), ["/store/crash.cpp?at=1"]);
}

/// `script` gives it a terminal.
#[cfg(target_os = "linux")]
#[test]
fn a_terminal_is_asked_once() {
    for (answer, requests) in [("n\n", 0), ("Y\n", 2)] {
        let server = Server::new(|_| Reply::status(404));
        let case = Indexed::linked(&format!("{server}/*"));
        let line = format!("\"$WDBG\" -z crash.dmp -y . -c '{PROBE}; {PROBE}; q'");
        let mut script = std::process::Command::new("script");
        script
            .args(["-qec", &line, "/dev/null"])
            .env("WDBG", env!("CARGO_BIN_EXE_wdbg"))
            .current_dir(&case.0);
        let _cache = crate::support::isolate(&mut script);
        fs::write(case.0.path().join("input"), answer).unwrap();
        let output = script.stdin(fs::File::open(case.0.path().join("input")).unwrap()).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert_eq!(
            text.matches(&format!("Download source files from {}?", server.origin)).count(),
            1,
            "{text}"
        );
        assert_eq!(server.targets().len(), requests, "{text}");
    }
}

#[test]
fn the_longest_link_of_any_stream_wins() {
    let server = source_server();
    let entries = [(r"c:\\*", "short/*"), (r"c:\\SRC\\*", "long/*"), (r"C:\\src\\crash", "part")];
    let [short, long, part] = entries.map(|(path, address)| link(path, &format!("{server}/{address}")));
    let streams =
        [("sourcelink", &*short), ("sourcelink$1", "{"), ("sourcelink$2", &long), ("sourcelink$3", &part)];
    assert_eq!(Indexed::new(&streams).agreed().answers, [CRASH_LINE]);
    assert_eq!(Indexed::new(&streams[..1]).agreed().answers, [CRASH_LINE]);
    assert_eq!(server.targets(), ["/store/long/crash.cpp", "/store/short/src/crash.cpp"]);
}

#[test]
fn srcsrv_variables_are_expanded_without_the_environment() {
    let server = source_server();
    let variables =
        format!("Main={server}\nSRCSRVTRG=%fnvar%(%var2%)/%var4%/%VAR3%?%fnfile%(%var1%)%SECRET%&%%41");
    let case = Indexed::new(&[("srcsrv", &srcsrv(&variables))]);
    assert_eq!(case.console().env("SECRET", "hunter2").run([".srcfix", PROBE]).answers[1], CRASH_LINE);
    assert_eq!(server.targets(), ["/store/7/app/a%20b.cpp?crash.cpp&%41"]);
}

#[test]
fn a_command_is_never_run_and_no_other_target_is_opened() {
    let folder = TempDir::new().unwrap();
    let mark = folder.path().join("ran");
    for (variables, reason) in [
        (format!("SRCSRVTRG=%targ%\\%var3%\nSRCSRVCMD=mkdir {}", mark.display()), "never run"),
        (format!("SRCSRVTRG={}\nSRCSRVCMD=", fixture("src/crash.cpp").display()), "no web address"),
        ("SRCSRVTRG=%a%\nA=%a%%a%%a%".into(), "no web address"),
    ] {
        let transcript = Indexed::new(&[("srcsrv", &srcsrv(&variables))]).agreed();
        transcript.assert_notice(&["crash.cpp was not downloaded", reason]);
        assert_eq!(transcript.answers, [""]);
    }
    assert!(!mark.exists());
}

#[test]
fn only_the_compiled_file_reaches_the_cache() {
    let fetch = |reply: fn() -> Reply| {
        let case = Indexed::linked(&format!("{}/*", Server::new(move |_| reply())));
        (case.agreed(), case.cache().exists())
    };
    let wrong: [(fn() -> Reply, _); 5] = [
        (|| Reply::ok(b"int main() {}"), "does not match"),
        (|| Reply::ok(b"<html>"), "web page"),
        (|| Reply::ok(&vec![0; 5 << 20]).chunked(), "larger than 4 mib"),
        (|| Reply::ok(SOURCE.as_bytes()).cut(100), "broke off"),
        (|| Reply::status(404), "http 404"),
    ];
    for (reply, reason) in wrong {
        let (transcript, is_cached) = fetch(reply);
        transcript.assert_notice(&["was not downloaded", reason]);
        assert!(!is_cached, "{reason}");
    }
    let (transcript, is_cached) = fetch(|| Reply::ok(SOURCE.replace('\n', "\r\n").as_bytes()));
    assert_eq!((&*transcript.answers[0], is_cached), (CRASH_LINE, true));
}

#[test]
fn a_download_replaces_only_a_local_file_that_differs() {
    let server = source_server();
    for (local, requests) in [(SOURCE, 0), ("edited", 1)] {
        let case = Indexed::linked(&format!("{server}/*"));
        fs::write(case.0.path().join("crash.cpp"), local).unwrap();
        assert_eq!(case.agreed().answers, [CRASH_LINE]);
        assert_eq!(server.targets().len(), requests);
    }
}

#[test]
fn no_credential_goes_with_a_source_request_even_to_the_symbol_server() {
    let server = Server::new(|request| match request.target.ends_with(".cpp") {
        true => Reply::ok(SOURCE.as_bytes()),
        false => Reply::status(404),
    });
    let case = Indexed::linked(&format!("{}/*", server.origin.replace("//", "//user:word@")));
    let profile =
        format!(r#"{{"endpoint": "{}", "kind": "personalAccessToken", "variable": "PAT"}}"#, server.origin);
    let console = online(case.dump(), &format!("srv*{}", server.origin)).env("PAT", "token");
    let console = console.env("WINDBG_VSCODE_SYMBOL_AUTHENTICATION", profile);
    assert_eq!(console.run([".reload /f; .srcfix", PROBE]).answers[1], CRASH_LINE);
    let requests = server.requests();
    assert!(requests.len() > 1);
    for request in requests {
        assert_eq!(
            request.header("authorization").is_none(),
            request.target.ends_with(".cpp"),
            "{request:?}"
        );
    }
}

#[test]
fn mozillas_index_names_its_server() {
    let Some(corpus) = corpus() else { return };
    let folder = corpus.join("pdb/firefox-softokn3");
    let console = wdbg(fixture("x64-crash/crash.dmp")).with("-y", &folder).with("-i", &folder);
    let transcript =
        console.run([".reload /f softokn3.dll=10000000,42000,5EBA81A4", "lsa softokn3!NSC_Initialize"]);
    transcript.assert_notice(&["pkcs11.c was not downloaded from https://hg.mozilla.org:"]);
}
