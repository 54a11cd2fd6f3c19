//! The commands that set paths, load symbols and explain what happened.

use super::*;

const MICROSOFT: &str = "https://msdl.microsoft.com/download/symbols";

#[test]
fn sympath_shows_replaces_and_extends() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    let append = format!(".sympath+ srv*{server}");
    let commands = [".sympath", ".sympath second;third", NAME_PROBE, &append, NAME_PROBE];
    let [shown, replaced, before, extended, after] = case.online("first").run(commands).answers;
    assert_contains(&shown, "Symbol search path is: first\n");
    assert_contains(&replaced, "Symbol search path is: second;third\n");
    assert_contains(&extended, &format!("Symbol search path is: second;third;srv*{}", server.origin));
    assert_lacks(&before, NAME);
    assert_contains(&after, NAME);
}

#[test]
fn a_quoted_path_leaves_the_rest_of_the_line_to_other_commands() {
    let case = Case::new();
    PDB.write(case.folder("a b"));
    assert_contains(
        &case.offline().answer(&format!(".sympath \"{}\"; {NAME_PROBE}", case.folder("a b"))),
        NAME,
    );
}

#[test]
fn symfix_names_microsofts_server_and_a_cache() {
    let case = Case::new();
    let cache = case.folder("fixed cache");
    PDB.write(&cache);
    let append = format!(".sympath \"mine\"; .symfix+ \"{cache}\"; .sympath; {NAME_PROBE}");
    let [fixed, appended] = case.offline().with("-y", "old").run([".symfix; .sympath", &append]).answers;
    assert_contains(&fixed, "Symbol search path is: srv*\n");
    assert_line(&fixed, &["Expanded", case.cache.to_str().unwrap(), MICROSOFT]);
    assert_contains(&appended, &format!("is: mine;srv*{cache}*{MICROSOFT}"));
    assert_contains(&appended, NAME);
}

#[test]
fn exepath_finds_an_image_that_was_missing() {
    let case = Case::new();
    IMAGE.at("crash.exe").write(case.folder("bin"));
    let append = format!(".exepath+ {}", case.folder("bin"));
    let [_, before, shown, after] =
        case.offline().run([".exepath first", TEXT_PROBE, &append, TEXT_PROBE]).answers;
    assert_lacks(&before, TEXT);
    assert_contains(&shown, &format!("Executable image search path is: first;{}", case.folder("bin")));
    assert_contains(&after, TEXT);
}

#[test]
fn reload_and_ld_fetch_the_modules_that_they_name() {
    for command in [".reload /f crash.exe", ".reload CRASH", ".reload -f cr*", "ld crash", "ld /f crash.exe"]
    {
        let (case, server) = (Case::new(), Server::holding(&[&IMAGE, &PDB]));
        let [_, list] = case.asking(&server).run([command, "lm"]).answers;
        assert_line(&list, &["crash", "(private pdb symbols)"]);
        assert_line(&list, &["ntdll", "(deferred)"]);
        assert_eq!(server.targets().len(), 2, "{command}: {:#?}", server.targets());
        case.assert_cached(&[&IMAGE, &PDB]);
    }
}

#[test]
fn reload_without_a_name_seeks_every_module() {
    let (case, server) = (Case::new(), Server::holding(&[&IMAGE, &PDB]));
    let [summary, list] = case.asking(&server).run([".reload", "lm"]).answers;
    assert_contains(&summary, "1 of 4 modules");
    assert_lacks(&list, "deferred");
}

#[test]
fn ld_and_reload_say_what_they_did_not_do() {
    let commands = ["ld crash", "ld crash", "ld ntdll", "ld absent", ".reload absent.dll", ".reload /z"];
    let expected =
        ["Symbols loaded for crash", "already loaded", "No symbols", "No modules", "not found", "Syntax"];
    let answers = wdbg(fixture("x64-crash/crash.dmp")).run(commands).answers;
    answers.iter().zip(expected).for_each(|(answer, part)| assert_contains(answer, part));
}

#[test]
fn reload_l_lists_without_seeking_and_u_unloads() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    assert_contains(&case.asking(&server).answer(".reload /l"), "kernel32");
    assert!(server.targets().is_empty());
    let [_, unloaded, list] = case.asking(&server).run(["ld crash", ".reload /u crash.exe", "lm"]).answers;
    assert_eq!(unloaded, "Unloaded crash.exe");
    assert_lacks(&list, "pdb symbols");
}

#[test]
fn reload_o_replaces_what_the_cache_holds() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    let padded = PDB.holding([&PDB.bytes[..], &[0; 4096]].concat());
    padded.write(&case.cache);
    case.asking(&server).answer(".reload /f crash");
    case.assert_cached(&[&padded]);
    case.asking(&server).answer(".reload /f /o crash");
    case.assert_cached(&[&PDB]);
}

#[test]
fn reload_o_falls_back_on_the_cache() {
    let case = Case::new();
    PDB.write(&case.cache);
    assert_contains(&case.asking(&Server::holding(&[])).text(&[".reload /o crash", NAME_PROBE]), NAME);
}

#[test]
fn reload_i_takes_another_builds_pdb_with_a_label_and_never_caches_it() {
    let case = Case::with_record(|module| module.code_view[4] ^= 1);
    PDB.at("crash.pdb").write(case.folder("build"));
    let console = case.online(&format!("cache*;{}", case.folder("build")));
    let commands =
        [NAME_PROBE, ".reload /i crash.exe", NAME_PROBE, "lm", "!sym report", ".reload", NAME_PROBE];
    let session = console.run(commands);
    session.assert_notice(&["crash.exe", "another build"]);
    let [before, _, forced, list, report, _, after] = session.answers;
    assert_eq!([before, forced, after].map(|answer| answer.contains(NAME)), [false, true, false]);
    assert_line(&list, &["crash", " M ", "pdb symbols"]);
    assert_contains(&report, "crash: symbols from another build");
    case.assert_cached(&[]);
}

#[test]
fn noisy_mode_shows_each_step_until_quiet() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    let commands = ["!sym noisy", NAME_PROBE, "!sym quiet", ".reload ntdll", ".reload /v ntdll", "!sym"];
    let [noisy, steps, quiet, silent, verbose, mode] = case.asking(&server).run(commands).answers;
    assert!(noisy.starts_with("noisy mode") && quiet.starts_with("quiet mode") && mode == quiet);
    assert_line(&steps, &["SYMSRV:", case.cache.to_str().unwrap(), "not found"]);
    assert_line(&steps, &["SYMSRV:", &server.origin, &PDB.path, "found"]);
    assert_lacks(&silent, "SYMSRV:");
    assert_line(&verbose, &["SYMSRV:", "ntdll.dll", "HTTP 404"]);
}

#[test]
fn the_report_tells_what_was_wanted_where_it_was_sought_and_why_it_was_refused() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB.holding(&PDB.bytes[..20_000])]));
    let wrong = WRONG_PDB.at("crash.pdb").write(case.folder("old"));
    let console = case.online(&format!("{};srv*{server}", case.folder("old")));
    let [_, report] = console.run(["k", "!sym report"]).answers;
    assert_line(&report, &["Wanted", "crash.exe", IMAGE.key()]);
    assert_line(&report, &["Wanted", "crash.pdb", PDB.key()]);
    assert_line(&report, &[case.beside().to_str().unwrap(), "crash.pdb", "not found"]);
    assert_line(&report, &[wrong.to_str().unwrap(), "refused", WRONG_PDB.key()]);
    assert_line(&report, &["server 1", &IMAGE.path, "HTTP 404"]);
    assert_line(&report, &["server 1", &PDB.path, "refused", "cut off"]);
    assert_line(&report, &["Wanted", "ntdll.dll"]);
}

#[test]
fn a_missing_image_and_a_missing_pdb_are_told_apart() {
    let verdicts = [(&PDB, "crash: private symbols; image missing\n"), (&IMAGE, "crash: PDB missing\n")];
    for (present, verdict) in verdicts {
        let (case, server) = (Case::new(), Server::holding(&[present]));
        assert_contains(&case.asking(&server).answer("k; !sym report"), verdict);
    }
}

#[test]
fn lmi_describes_a_module_by_name_or_address() {
    let [by_name, by_address, absent] =
        wdbg(fixture("x64-crash/crash.dmp")).run(["!lmi crash", "!lmi 140001000", "!lmi absent"]).answers;
    assert_eq!(by_name, by_address);
    assert_line(&by_name.replace('-', ""), &["GUID", &PDB.key()[..32]]);
    assert_line(&by_name, &["Image Type", "FILE", "crash.exe"]);
    assert_line(&by_name, &["Symbol Type", "PDB", "crash.pdb"]);
    assert_contains(&absent, "not found");
}

#[test]
fn chksym_compares_the_loaded_pdb_or_a_named_one() {
    let check = |folder: &str| format!("!chksym crash \"{}\"", fixture(folder).join("crash.pdb").display());
    let commands = ["!chksym crash", &check("x86-crash"), &check("absent")];
    let [loaded, other, absent] = wdbg(fixture("x64-crash/crash.dmp")).run(commands).answers;
    assert!(loaded.ends_with("\nMATCH: crash.pdb and crash.exe"), "{loaded}");
    assert_contains(&other, "sig MISMATCH");
    assert_contains(&absent, "cannot be read");
    let older = Case::with_record(|module| module.code_view[20] += 1);
    assert_contains(&older.offline().answer(&check("x64-crash")), "age MISMATCH");
}
