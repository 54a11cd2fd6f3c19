//! Search paths as people type them, and the caches that they name.

use super::*;

#[test]
fn a_lone_dump_gets_its_stack_from_a_server_and_then_from_the_cache() {
    let (case, server) = (Case::new(), Server::holding(&[&IMAGE, &PDB]));
    let expected = wdbg(fixture("x64-crash/crash.dmp")).answer("k");
    assert_contains(&expected, "crash!runJukebox");
    assert_eq!(case.asking(&server).answer("k"), expected);
    case.assert_cached(&[&IMAGE, &PDB]);
    assert_eq!(case.asking(&server).answer("k"), expected);
    assert_eq!([&IMAGE, &PDB].map(|entry| server.offsets(entry)), [[0], [0]]);

    let asked = server.targets();
    assert_eq!(case.offline().answer("k"), expected);
    assert_eq!(case.offline().with("-y", format!("srv*{server}")).answer("k"), expected);
    assert_eq!(server.targets(), asked);
}

#[test]
fn every_spelling_of_a_server_and_its_cache_works() {
    let server = Server::holding(&[&PDB]);
    let spellings = [
        "srv*DIR*URL",
        "SRV*DIR/*URL/",
        r"srv*BACKSLASHED\*URL",
        r#""srv*DIR*URL""#,
        r#"srv*"DIR"*"URL""#,
        " ;; srv* DIR * URL ;",
        "symsrv*symsrv.dll*DIR*URL",
        "cache*DIR;srv*URL",
        r#""CACHE*DIR/" ; "srv*URL""#,
        "cache*DIR;URL",
    ];
    for spelling in spellings {
        let case = Case::new();
        let folder = case.folder("My Symbols é");
        let path =
            spelling.replace("URL", &server.to_string()).replace("BACKSLASHED", &folder.replace('/', r"\"));
        assert_named(case.online(&path.replace("DIR", &folder)));
        assert!(PDB.is_in(&folder), "{spelling}");
        case.assert_cached(&[]);
    }
}

#[test]
fn a_path_that_names_no_usable_cache_gets_the_default() {
    let server = Server::holding(&[&PDB]);
    let from_a_guide = cfg!(unix).then_some(r"srv*c:\symbols*");
    for prefix in ["", "srv*", "srv**", "cache*;srv*"].into_iter().chain(from_a_guide) {
        let case = Case::new();
        assert_named(case.online(&format!("{prefix}{server}")));
        case.assert_cached(&[&PDB]);
    }
}

#[test]
fn a_folder_may_be_typed_in_any_way() {
    let case = Case::new();
    let folder = case.folder("build output");
    PDB.at("crash.pdb").write(&folder);
    let backslashed = folder.replace('/', r"\");
    for path in [format!("\"{folder}/\""), format!(r"{backslashed}\"), format!("nowhere; {folder} ;")] {
        assert_named(case.offline().with("-y", &path));
        assert_contains(&case.offline().text(&[&format!(".sympath {path}"), NAME_PROBE]), NAME);
    }
    assert_named(case.offline().env("HOME", case.root.path()).with("-y", "~/build output"));
    case.assert_cached(&[]);
}

#[test]
fn every_store_of_a_cascade_gets_a_copy() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    let [near, team, other] = ["near", "team", "other"].map(|name| case.folder(name));
    assert_named(case.online(&format!("srv*{near}*{team}*{server}")));
    assert_named(case.online(&format!("srv*{other}*{team}*{server}")));
    assert!([near, team, other].iter().all(|store| PDB.is_in(store)));
    assert_eq!(server.offsets(&PDB), [0]);
}

#[test]
fn a_cache_element_serves_only_what_is_to_its_right() {
    let case = Case::new();
    let [cache, build] = ["own", "build"].map(|name| case.folder(name));
    PDB.at("crash.pdb").write(&build);
    assert_named(case.online(&format!("{build};cache*{cache}")));
    assert!(files(&cache).is_empty());
    assert_named(case.online(&format!("cache*{cache};{build}")));
    assert!(PDB.is_in(&cache));
}

#[test]
fn a_cache_that_cannot_be_made_is_passed_over_for_the_next() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    let (blocked, team) = (case.dump.join("cache"), case.folder("team"));
    assert_refused(case.online(&format!("srv*{}*{server}", blocked.display())), "cache cannot be written");
    assert_named(case.online(&format!("srv*{}*{team}*{server}", blocked.display())));
    assert!(PDB.is_in(&team));
}

#[test]
fn the_nt_variables_stand_in_for_the_flags() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    let [images, symbols] = ["images", "symbols"].map(|name| case.folder(name));
    IMAGE.at("crash.exe").write(&images);
    assert_named(case.online(&format!("srv*{symbols}*{server}")));
    let console = case.offline().env("_NT_SYMBOL_PATH", format!("srv*{symbols}*{server}"));
    let [name, text] =
        console.env("_NT_EXECUTABLE_IMAGE_PATH", &images).run([NAME_PROBE, TEXT_PROBE]).answers;
    assert_contains(&name, NAME);
    assert_contains(&text, TEXT);
}

#[test]
fn listed_servers_are_asked_after_the_path_until_one_has_the_file() {
    let case = Case::new();
    let [own, empty, full, spare] = [&[][..], &[], &[&*PDB], &[&*PDB]].map(Server::holding);
    let console = case.asking(&own).env("WINDBG_VSCODE_SYMBOL_SERVERS", format!("{empty}; {full}/ ;{spare}"));
    let [_, report] = console.run([NAME_PROBE, "!sym report"]).answers;
    assert_line(&report, &["server 1", &own.origin, "HTTP 404"]);
    assert_line(&report, &["server 2", &empty.origin, "HTTP 404"]);
    assert_line(&report, &["server 3", &full.origin, "found"]);
    assert!(spare.targets().is_empty());
}

#[test]
fn a_bad_address_or_timeout_is_reported_and_the_rest_works() {
    let (case, server) = (Case::new(), Server::holding(&[&PDB]));
    let console = case.online(&format!("srv*http://127.0.0.1:port/;srv*{server}"));
    let text = console.env("WINDBG_VSCODE_SYMBOL_TIMEOUT", "soon").text(&[NAME_PROBE]);
    assert_line(&text, &["server 1", "not valid"]);
    assert_line(&text, &["WINDBG_VSCODE_SYMBOL_TIMEOUT", "ignored"]);
    assert_contains(&text, NAME);
}
