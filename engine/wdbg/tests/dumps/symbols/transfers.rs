//! Transfers that break, stall, move or cannot be stored.

use std::io::Write;
use std::sync::Barrier;
use std::thread;

use super::*;

const PART: usize = 30_000;
/// A resumed transfer asks for its last byte again.
const RESUMED: usize = PART - 1;

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn whole(request: &Request) -> Reply {
    Reply::file(request, &PDB.bytes)
}

/// Asserts that the PDB arrives, alone and whole. Returns where each request for it began.
#[track_caller]
fn fetch(reply: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Vec<usize> {
    let (case, server) = (Case::new(), pdb_server(reply));
    assert_named(case.asking(&server));
    case.assert_cached(&[&PDB]);
    server.offsets(&PDB)
}

/// The first answer breaks off, and `later` gives the others.
#[track_caller]
fn fetch_after_cut(later: fn(&Request) -> Reply) -> Vec<usize> {
    fetch(move |request| if request.repeat == 0 { whole(request).cut(PART) } else { later(request) })
}

fn impatient(console: Console) -> Console {
    console.env("WINDBG_VSCODE_SYMBOL_TIMEOUT", "0.9")
}

fn silent() -> Server {
    Server::new(|_| {
        loop {
            thread::park()
        }
    })
}

fn stalling_once() -> Server {
    pdb_server(|request| if request.repeat == 0 { whole(request).stall(PART) } else { whole(request) })
}

#[test]
fn a_cut_transfer_is_resumed_for_as_long_as_data_comes() {
    assert_eq!(fetch_after_cut(whole), [0, RESUMED]);
    assert_eq!(fetch(|request| whole(request).cut(10_001)), Vec::from_iter((0..8).map(|part| part * 10_000)));
    let dated = |request: &Request| {
        whole(request).without("ETag").header("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")
    };
    assert_eq!(fetch(move |request| dated(request).cut(40_001)), [0, 40_000]);
}

#[test]
fn parts_of_two_versions_are_never_joined() {
    for size in [PDB.bytes.len(), 200_000] {
        let offsets = fetch(move |request| match request.repeat {
            0 => Reply::file(request, &vec![7; size]).cut(size / 2),
            _ => whole(request).header("ETag", "\"second\""),
        });
        assert_eq!(offsets, [0, size / 2 - 1, 0]);
    }
}

#[test]
fn without_a_strong_validator_a_transfer_starts_over() {
    let replies: [fn(&Request) -> Reply; 2] =
        [|it| whole(it).without("ETag"), |it| whole(it).header("ETag", "W/\"a\"")];
    for reply in replies {
        assert_eq!(fetch(move |it| if it.repeat == 0 { reply(it).cut(PART) } else { reply(it) }), [0, 0]);
    }
}

#[test]
fn a_server_may_ignore_or_refuse_a_range() {
    assert_eq!(fetch_after_cut(|_| Reply::ok(&PDB.bytes).header("ETag", "\"first\"")), [0, RESUMED]);
    assert_eq!(
        fetch_after_cut(|it| if it.offset() > 0 { Reply::status(416) } else { whole(it) }),
        [0, RESUMED, 0]
    );
}

#[test]
fn a_body_may_be_chunked_compressed_or_ended_by_closing() {
    assert_eq!(fetch(|_| Reply::ok(&PDB.bytes).chunked()), [0]);
    assert_eq!(fetch(|_| Reply::ok(&PDB.bytes).without("Content-Length")), [0]);
    assert_eq!(fetch(|_| Reply::ok(&gzip(&PDB.bytes)).header("Content-Encoding", "gzip").chunked()), [0]);
    let mislabelled =
        |reply: Reply| reply.header("Content-Encoding", "gzip").header("Content-Type", "text/html");
    assert_eq!(fetch(move |_| mislabelled(Reply::ok(&gzip(&PDB.bytes)))), [0]);
    let encoded = gzip(&PDB.bytes);
    let half = encoded.len() / 2 + 2;
    assert_eq!(
        fetch(move |it| Reply::file(it, &encoded).header("Content-Encoding", "gzip").cut(half)),
        [0, half - 1]
    );
}

#[test]
fn a_server_that_always_breaks_off_is_given_up_and_leaves_nothing() {
    let (case, server) = (Case::new(), pdb_server(|_| Reply::ok(&PDB.bytes).chunked().cut(PART)));
    assert_refused(case.asking(&server), "broke off");
    case.assert_cached(&[]);
}

#[test]
fn a_busy_server_is_tried_again_but_not_for_ever() {
    assert_eq!(
        fetch(|request| if request.repeat == 0 { Reply::status(503) } else { whole(request) }),
        [0, 0]
    );
    let server = pdb_server(|_| Reply::status(503));
    assert_refused(Case::new().asking(&server), "HTTP 503");
    assert_eq!(server.offsets(&PDB).len(), 3);
}

#[test]
fn a_busy_server_is_not_waited_for_file_after_file() {
    let server = Server::new(|_| Reply::status(503));
    assert_line(&Case::new().asking(&server).text(&["k"]), &["***", "HTTP 503"]);
    let retried = server.requests().into_iter().filter(|request| request.repeat > 0);
    assert_eq!(retried.count(), 2, "{:#?}", server.targets());
}

#[test]
fn one_dropped_connection_is_forgiven_and_a_dead_server_is_passed_over() {
    assert_eq!(fetch(|request| if request.repeat == 0 { Reply::hang_up() } else { whole(request) }), [0, 0]);
    let (dead, next) = (Server::new(|_| Reply::hang_up()), Server::holding(&[&IMAGE, &PDB]));
    let text = Case::new().online(&format!("srv*{dead};srv*{next}")).text(&["k"]);
    assert_line(&text, &["server 1", "cannot be reached"]);
    assert_contains(&text, "crash!runJukebox");
    assert_eq!(dead.targets().len(), 2);
}

#[test]
fn after_a_stall_the_next_server_is_asked() {
    let (case, stalling, next) = (Case::new(), stalling_once(), Server::holding(&[&PDB]));
    let text = impatient(case.online(&format!("srv*{stalling};srv*{next}"))).text(&[NAME_PROBE]);
    assert_line(&text, &["server 1", "nothing for 0.9 s"]);
    assert_contains(&text, NAME);
    case.assert_cached(&[&PDB]);
}

#[test]
fn a_server_that_never_answers_is_waited_for_once() {
    let (silent, next) = (silent(), Server::holding(&[&IMAGE, &PDB]));
    let text = impatient(Case::new().online(&format!("srv*{silent};srv*{next}"))).text(&["k"]);
    assert_line(&text, &["server 1", "did not answer"]);
    assert_contains(&text, "crash!runJukebox");
    assert_eq!(silent.targets().len(), 1);
}

#[test]
fn one_reload_waits_for_a_silent_server_once() {
    let server = silent();
    impatient(Case::new().asking(&server)).answer(".reload crash");
    assert_eq!(server.targets().len(), 1, "{:#?}", server.targets());
}

#[test]
fn the_next_command_continues_a_stalled_transfer() {
    let (case, server) = (Case::new(), stalling_once());
    let [first, report, second] =
        impatient(case.asking(&server)).run([NAME_PROBE, "!sym report", NAME_PROBE]).answers;
    assert_lacks(&first, NAME);
    assert_line(&report, &["server 1", "sent nothing"]);
    assert_contains(&second, NAME);
    assert_eq!(server.offsets(&PDB), [0, RESUMED]);
}

#[test]
fn the_next_process_continues_a_stalled_transfer() {
    let (case, server) = (Case::new(), stalling_once());
    assert_refused(impatient(case.asking(&server)), "again to continue");
    assert!(!case.cache.join(&PDB.path).exists());
    assert_named(case.asking(&server));
    assert_eq!(server.offsets(&PDB), [0, RESUMED]);
    case.assert_cached(&[&PDB]);
}

#[test]
fn processes_that_fetch_one_file_into_one_cache_all_get_it() {
    const COUNT: usize = 3;
    for length in [PDB.bytes.len(), PART] {
        let (case, together) = (Case::new(), Barrier::new(COUNT));
        let server = pdb_server(move |request| {
            if request.repeat < COUNT {
                together.wait();
            }
            whole(request).cut(length)
        });
        thread::scope(|scope| {
            for _ in 0..COUNT {
                scope.spawn(|| assert_named(case.asking(&server)));
            }
        });
        case.assert_cached(&[&PDB]);
    }
}

#[test]
fn a_redirected_transfer_resumes_from_the_original_address() {
    let blobs = Server::new(|request| match (&*request.target, request.repeat) {
        ("/blob?signature=0", 0) => whole(request).cut(PART),
        (_, 0) => whole(request),
        _ => Reply::status(403),
    });
    let origin = blobs.origin.clone();
    assert_eq!(
        fetch(move |it| Reply::redirect(format!("{origin}/blob?signature={}", it.repeat))),
        [0, RESUMED]
    );
    assert_eq!(Vec::from_iter(blobs.requests().iter().map(Request::offset)), [0, RESUMED]);
}

#[test]
fn a_redirect_leads_neither_to_a_file_nor_round_for_ever() {
    let case = Case::new();
    let local = format!("file://{}", PDB.write(case.folder("private")).display());
    assert_refused(case.asking(&pdb_server(move |_| Reply::redirect(&local))), "redirected");
    assert_refused(case.asking(&pdb_server(|_| Reply::redirect("crash.pdb"))), "redirected more than");
    case.assert_cached(&[]);
}

#[test]
#[cfg(unix)]
fn a_full_disk_is_reported_and_leaves_no_scrap() {
    let replies: [fn(&Request) -> Reply; 2] = [whole, |_| Reply::ok(&gzip(&PDB.bytes))];
    for server in replies.map(pdb_server) {
        let (case, mut limited) = (Case::new(), std::process::Command::new("sh"));
        limited.args(["-c", r#"trap '' XFSZ; ulimit -f 40; exec "$0" "$@""#, env!("CARGO_BIN_EXE_wdbg")]);
        let console =
            Console::new(limited, &case.dump).with("-y", format!("srv*{server}")).cache(&case.cache);
        assert_refused(console, "cache cannot be written");
        case.assert_cached(&[]);
        assert_named(case.asking(&server));
    }
}
