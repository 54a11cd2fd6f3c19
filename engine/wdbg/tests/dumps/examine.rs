//! Listing and naming symbols: `x`, `ln`, `ss` and `.symopt`.

use std::fs;

use crate::support::{Console, assert_contains, corpus, fixture, folder_with, hex, sites, wdbg};

fn jukebox() -> Console {
    wdbg(fixture("x64-crash/crash.dmp"))
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().collect()
}

fn without_addresses(text: &str) -> Vec<&str> {
    text.lines().map(|line| line.split_once(' ').unwrap().1.trim()).collect()
}

#[test]
fn x_describes_functions_variables_publics_and_inlined_calls() {
    for dump in ["x64-crash/crash.dmp", "x86-crash/crash.dmp"] {
        let [function, variables, public, inlined] = wdbg(fixture(dump))
            .run(["x crash!playAll", "x /n crash!g_[fpv]*", "x crash!_imp_*Sleep", "x crash!*::gain"])
            .answers;
        assert_eq!(
            without_addresses(&function),
            ["crash!playAll (class jukebox::Player *, struct jukebox::Playlist *, int)"]
        );
        assert_eq!(
            without_addresses(&variables)[..2],
            [
                "crash!g_favourites = struct jukebox::Track [2]",
                "crash!g_playlists = struct jukebox::Playlist [3]"
            ]
        );
        assert_contains(&variables, "crash!g_version = char [14]");
        assert!(public.ends_with("Sleep = <no type information>"), "{public}");
        assert_contains(
            &inlined,
            "crash!jukebox::Track::gain =  (inline caller) crash!jukebox::Mixer::setVolume+",
        );
    }
}

#[test]
fn x_gives_the_addresses_that_expressions_do() {
    let [listed, evaluated] = jukebox().run(["x /0 crash!runJukebox", "? crash!runJukebox"]).answers;
    assert_eq!(hex(listed.trim()).unwrap(), hex(evaluated.rsplit(' ').next().unwrap()).unwrap());
}

#[test]
fn x_reads_patterns_as_windbg_does() {
    let found = [
        "CRASH!PLAYALL",
        "cr*!__playAll",
        "crash!jukebox__Player__play",
        "crash![p]l?yAl+ ",
        "@!\"crash!playAll\"",
    ];
    let answers = jukebox()
        .run(found.map(|pattern| format!("x /1 {pattern}")).each_ref().map(|it| it.trim_end()))
        .answers;
    assert_eq!(
        answers,
        ["crash!playAll", "crash!playAll", "crash!jukebox::Player::play", "crash!playAll", "crash!playAll"]
    );

    let [nothing, unknown, modules, locals] =
        jukebox().run(["x crash!play", "x nosuch!*", "x cr*!", "x"]).answers;
    assert_eq!(nothing, "");
    assert_contains(&unknown, "^ Couldn't resolve");
    assert_eq!(modules.lines().count(), 2, "{modules}");
    assert_contains(&modules, "module name");
    assert_contains(&locals, "this = 0x");
}

#[test]
fn x_sorts_and_filters() {
    let [by_address, backwards, by_name, by_size, sized, code, data] = jukebox()
        .run([
            "x /a /0 crash!*",
            "x /A /0 crash!*",
            "x /N /1 crash!*Work*",
            "x /z /v crash!g_*",
            "x /s 4 /1 crash!g_*",
            "x /f /n /1 crash!*work*",
            "x /d /1 crash!*work*",
        ])
        .answers;
    assert!(lines(&by_address).len() > 20 && lines(&by_address).is_sorted(), "{by_address}");
    assert!(backwards.lines().eq(by_address.lines().rev()));
    assert_eq!(lines(&by_name), ["crash!workerMain", "crash!startWorkers", "crash!g_workers"]);
    let sizes =
        Vec::from_iter(by_size.lines().map(|line| hex(line.split_whitespace().nth(3).unwrap()).unwrap()));
    assert_eq!(sizes, [4, 8, 14, 16, 24, 24, 24, 48, 48, 72]);
    assert_eq!(sized, "crash!g_tracksPlayed");
    assert_eq!(lines(&code), ["crash!startWorkers", "crash!workerMain"]);
    assert_eq!(data, "crash!g_workers");
}

#[test]
fn x_has_each_layout() {
    let [verbose, quoted, compact, twice_sorted, wrong] = jukebox()
        .run([
            "x /v /t crash!g_album",
            "x /q /2 crash!start",
            "x /p crash!start",
            "x /a /n crash!*",
            "x /V crash!*",
        ])
        .answers;
    assert!(verbose.starts_with("prv global "), "{verbose}");
    assert!(
        verbose.ends_with("   10 struct jukebox::Album crash!g_album = struct jukebox::Album"),
        "{verbose}"
    );
    assert_eq!(without_addresses(&quoted), ["@!\"crash!start\""]);
    assert_eq!(without_addresses(&compact), ["crash!start(void)"]);
    assert_contains(&twice_sorted, "^ Syntax error");
    assert_contains(&wrong, "^ Syntax error");
}

#[test]
fn x_lists_exports_and_takes_the_address_that_links_give() {
    let host = || wdbg(fixture("x64-exports/host.dmp"));
    let [listed, module] = host().run(["x /v plugin!*", "lm m plugin"]).answers;
    let is_export = |line: &str| line.starts_with("pub func") && line.ends_with("(<no parameter info>)");
    assert!(!listed.is_empty() && listed.lines().all(is_export), "{listed}");
    let base = hex(module.lines().nth(1).unwrap().split(' ').next().unwrap()).unwrap();
    assert_eq!(host().answer(&format!("x /v {base:#x}!*")), listed);
}

#[test]
fn x_and_ln_read_breakpad_files() {
    let identity = jukebox().answer("!lmi crash");
    let key = identity.split_whitespace().find(|word| word.len() == 33).expect(&identity);
    let folder = folder_with(&["x64-crash/crash.dmp"]);
    let symbols = "FUNC 1000 20 0 Mixer::mute(int)\nFUNC 1020 10 0 main\nPUBLIC 1100 0 mutex_lock\n";
    fs::write(folder.path().join("crash.sym"), format!("MODULE windows x86_64 {key} crash.pdb\n{symbols}"))
        .unwrap();
    let [listed, nearest] =
        wdbg(folder.path().join("crash.dmp")).run(["x /1 crash!*mute*", "ln crash!main"]).answers;
    assert_eq!(lines(&listed), ["crash!Mixer::mute", "crash!mutex_lock"]);
    assert!(nearest.ends_with("Exact matches:\n    crash!main (<no parameter info>)"), "{nearest}");
}

#[test]
fn ln_describes_what_starts_at_an_address() {
    let [variable, within, public, browsing] = jukebox()
        .run(["ln crash!g_album", "ln crash!g_album+1", "ln crash!Sleep", "ln /D crash!start"])
        .answers;
    assert!(variable.ends_with("Exact matches:\n    crash!g_album = struct jukebox::Album"), "{variable}");
    assert!(within.contains("crash!g_album+0x1") && !within.contains("Exact"), "{within}");
    assert!(public.ends_with("Exact matches:"), "{public}");
    assert!(
        browsing.starts_with("Browse module\n") && browsing.ends_with("crash!start (void)"),
        "{browsing}"
    );
}

#[test]
fn folded_functions_and_calls_inlined_across_object_files_are_named() {
    let Some(corpus) = corpus() else { return };
    let crash = || wdbg(corpus.join("user/sentry-x86-av/mini.dmp"));
    assert!(crash().answer("ln 2a2eb6").split_once("Exact matches:\n").unwrap().1.lines().count() > 1);
    let frames = crash().stack("k = @ebp @esp 2a12fd 2");
    assert_eq!(sites(&frames), ["crash!std::_Deallocate", "crash!std::allocator<wchar_t>::deallocate+0x9"]);
}

#[test]
fn ss_lets_a_name_leave_off_its_suffix() {
    let [before, _, state, suffixed, whole, _, other] = jukebox()
        .run([
            "? crash!CreateEvent",
            "ss w",
            "ss",
            "? crash!CreateEvent",
            "? crash!CreateEventW",
            "ss a",
            "? crash!CreateEvent",
        ])
        .answers;
    assert_eq!(state, "w - wide");
    assert!(whole.starts_with("Evaluate expression") && suffixed == whole, "{suffixed}");
    assert!([before, other].iter().all(|answer| answer.starts_with("Couldn't resolve")));
}

#[test]
fn symopt_shares_its_state_with_lines_and_sym() {
    let transcript = jukebox().run([
        ".lines -e",
        "!sym noisy",
        ".symopt",
        ".symopt- 0x80000010",
        "!sym",
        "k 1",
        ".symopt 8",
    ]);
    let [_, _, shown, changed, noise, stack, _] = &transcript.answers;
    assert!(
        shown.starts_with("Symbol options are 0x80030337:\n  0x00000001 - SYMOPT_CASE_INSENSITIVE"),
        "{shown}"
    );
    assert!(changed.starts_with("Symbol options are 0x30327:"), "{changed}");
    assert!(noise.starts_with("quiet") && !stack.contains("crash.cpp"), "{noise}\n{stack}");
    transcript.assert_notice(&["symopt_no_cpp", "no effect"]);
}

#[test]
fn symopt_changes_what_names_match() {
    let after = |option: &str, command: &str| jukebox().run([option, command]).answers[1].clone();
    assert_eq!(after(".symopt- 1", "x /1 crash!PLAY*"), "");
    assert_eq!(after(".symopt- 1", "x /1 crash!play*"), "crash!playAll");
    assert_contains(&after(".symopt- 1", "? crash!PLAYALL"), "Couldn't resolve");
    assert_eq!(after(".symopt- 2; .symopt+ 4000", "x /1 crash!*runJukebox*"), "crash!?runJukebox@@YAHXZ");
    assert_eq!(after(".symopt+ 8000", "x /1 crash!*Sleep"), "");
}

#[test]
fn symopt_lets_a_bare_name_load_other_modules() {
    let host = || wdbg(fixture("x64-exports/host.dmp"));
    let export = host().answer("x /1 plugin!*").lines().next().unwrap().replace("plugin!", "? ");
    let [_, before, _, after] = host().run(["r @$ip = host", &export, ".symopt- 100", &export]).answers;
    assert_contains(&before, "Couldn't resolve");
    assert_contains(&after, "Evaluate expression");
}

#[test]
fn symopt_can_accept_another_builds_symbols() {
    let folder = folder_with(&["x64-crash/crash.dmp"]);
    fs::copy(fixture("x64-exports/host.pdb"), folder.path().join("crash.pdb")).unwrap();
    let transcript = wdbg(folder.path().join("crash.dmp")).run([
        "x /1 crash!start",
        ".symopt+ 0x40; .reload crash.exe",
        "x /1 crash!start",
    ]);
    assert_eq!([&transcript.answers[0], &transcript.answers[2]], ["", "crash!start"]);
    transcript.assert_notice(&["another build"]);
}

#[test]
fn sorting_by_name_mixes_the_modules() {
    let Some(corpus) = corpus() else { return };
    let folder = corpus.join("made/shop-x64-debug");
    let answer = wdbg(folder.join("shop.dmp")).answer("x /1 /n kernel*!Sleep*");
    let names = Vec::from_iter(answer.lines().map(|line| line.split_once('!').unwrap().1));
    assert!(answer.contains("kernel32!") && answer.contains("kernelbase!") && names.is_sorted(), "{answer}");
}
