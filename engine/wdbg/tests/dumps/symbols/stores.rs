//! The layouts and packagings that real stores use.

use std::io::{Cursor, Write};

use super::*;
use crate::builder::le;
use crate::support::{shared, sites};

fn cabinet(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut builder = cab::CabinetBuilder::new();
    builder.add_folder(cab::CompressionType::MsZip).add_file(name);
    let mut writer = builder.build(Cursor::new(Vec::new())).unwrap();
    writer.next_file().unwrap().unwrap().write_all(bytes).unwrap();
    writer.finish().unwrap().into_inner()
}

/// The `cab` crate cannot write LZX, so this has one block of the uncompressed kind.
fn lzx_cabinet(bytes: &[u8]) -> Vec<u8> {
    let size = bytes.len() as u32;
    let bits = 3 << 28 | size << 4;
    let stream = [le![(bits >> 16) as u16, bits as u16, 1u32, 1u32, 1u32], bytes.into()].concat();
    let (first, rest) = stream.split_at(16 + 0x8000);
    let frames = [first].into_iter().chain(rest.chunks(0x8000)).zip(bytes.chunks(0x8000));
    let blocks: Vec<_> = frames
        .map(|(data, plain)| [&le![0u32, data.len() as u16, plain.len() as u16], data].concat())
        .collect();
    let member = [&le![size, 0u32, 0u16, 0x21u16, 0u16, 0x20u16], &b"crash.pdb\0"[..]].concat();
    let start = 44 + member.len() as u32;
    let end = start + blocks.concat().len() as u32;
    let header = le![0u32, end, 0u32, 44u32, 0u32, 0x103u16, 1u16, 1u16, 0u16, 0u32];
    [b"MSCF".into(), header, le![start, blocks.len() as u16, 0x1503u16], member, blocks.concat()].concat()
}

fn zip(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    writer.write_all(bytes).unwrap();
    writer.finish().unwrap().into_inner()
}

fn pointer_to(target: &Path) -> Entry {
    PDB.sibling("file.ptr", format!("PATH:{}\r\n", target.display()))
}

#[test]
fn a_key_is_asked_for_in_its_classic_case_and_then_in_others() {
    let case = Case::with_record(|module| (module.timestamp, module.size) = (0xabc_def0, 0xab000));
    let server = Server::holding(&[]);
    case.asking(&server).answer(TEXT_PROBE);
    let keys = ["0ABCDEF0ab000", "0ABCDEF0AB000", "0abcdef0ab000"];
    assert_eq!(server.targets()[..3], keys.map(|key| format!("/store/crash.exe/{key}/crash.exe")));

    let (case, server) = (Case::new(), Server::holding(&[&PDB.at(PDB.path.to_lowercase())]));
    assert_named(case.asking(&server));
    case.assert_cached(&[&PDB]);
    PDB.at(PDB.path.to_uppercase()).write(case.folder("store"));
    assert_named(case.online(&format!("srv*{}", case.folder("store"))));
}

#[test]
fn a_store_of_two_tiers_is_recognised_once() {
    let [image, pdb] = [&IMAGE, &PDB].map(|entry| entry.at(format!("cr/{}", entry.path)));
    let mark = PDB.at("index2.txt").holding("");
    let (case, server) = (Case::new(), Server::holding(&[&mark, &image, &pdb]));
    assert_contains(&case.asking(&server).answer("k"), "crash!runJukebox");
    assert_eq!(server.offsets(&mark).len(), 1);
    assert!(server.offsets(&PDB).is_empty());
    case.assert_cached(&[&IMAGE, &PDB]);

    let store = case.folder("store");
    mark.write(&store);
    assert_named(case.online(&format!("srv*{store}*{server}")));
    assert!(pdb.is_in(&store));
    assert_named(case.offline().with("-y", store));
}

#[test]
fn a_server_that_answers_403_for_what_it_lacks_is_searched_to_the_end() {
    let packed = PDB.sibling("crash.pd_", cabinet("crash.pdb", &PDB.bytes));
    let server =
        Server::new(move |it| if it.is_for(&packed) { Reply::ok(&packed.bytes) } else { Reply::status(403) });
    assert_named(Case::new().asking(&server));
}

#[test]
fn cabinets_and_zip_files_are_expanded_into_the_cache() {
    let escaping = [cabinet(r"..\..\..\out.pdb", &PDB.bytes), zip("../../../out.pdb", &PDB.bytes)];
    let plain = [cabinet("crash.pdb", &PDB.bytes), lzx_cabinet(&PDB.bytes), zip("crash.pdb", &PDB.bytes)];
    for packed in plain.into_iter().chain(escaping).map(|bytes| PDB.sibling("crash.pd_", bytes)) {
        let case = Case::new();
        assert_named(case.asking(&Server::holding(&[&packed])));
        case.assert_cached(&[&PDB]);
        assert_eq!(files(&case.root).len(), 2);

        let case = Case::new();
        packed.write(case.folder("store"));
        assert_named(case.offline().with("-y", format!("srv*{}", case.folder("store"))));
        case.assert_cached(&[&PDB]);
    }
}

#[test]
fn a_real_cabinet_is_expanded() {
    let Some(folder) = shared().map(|shared| shared.join("corpus/pdb/basic32-cab")) else { return };
    let module = Module::of_image(folder.join("basic32.dll").to_str().unwrap(), 0x1000_0000);
    let dump = Dump::of_thread(Thread::new(Cpu::X86, 1, 0x1000, 0x5000, &[0]), &[module]);
    assert_contains(&dump.open().with("-y", folder).answer("ld basic32; lm"), "(private pdb symbols)");
}

/// The corpus's only LZX cabinet holds a dump, which is refused once it has been expanded.
#[test]
fn a_real_lzx_cabinet_is_expanded() {
    let Some(folder) = shared().map(|shared| shared.join("corpus/user/kdlib-x64-vframe")) else { return };
    let packed = fs::read(folder.join("targetapp_test_cv_allreg_amd64.cab")).unwrap();
    assert_refused(Case::new().asking(&Server::holding(&[&PDB.sibling("crash.pd_", packed)])), "not a PDB");
}

#[test]
fn a_damaged_or_wrong_archive_is_refused() {
    let (sound, mut scrambled) = (cabinet("crash.pdb", &PDB.bytes), lzx_cabinet(&PDB.bytes));
    scrambled[78..200].fill(0x25);
    let mut misplaced = sound.clone();
    misplaced[51] = 1;
    let archives = [
        (misplaced, "cannot be expanded"),
        (sound[..sound.len() / 2].into(), "cannot be expanded"),
        (scrambled, "cannot be expanded"),
        (zip("crash.pdb", &PDB.bytes)[..1000].into(), "cannot be expanded"),
        (cabinet("crash.pdb", &WRONG_PDB.bytes), "does not match"),
    ];
    for (bytes, reason) in archives {
        let case = Case::new();
        assert_refused(case.asking(&Server::holding(&[&PDB.sibling("crash.pd_", bytes)])), reason);
        case.assert_cached(&[]);
    }
}

#[test]
fn a_pointer_in_a_configured_store_is_followed_even_to_a_cabinet() {
    for target in [PDB.at("crash.pdb"), PDB.at("crash.pd_").holding(cabinet("crash.pdb", &PDB.bytes))] {
        let case = Case::new();
        pointer_to(&target.write(case.folder("drop")).with_extension("pdb")).write(case.folder("store"));
        assert_named(case.offline().with("-y", format!("srv*{}", case.folder("store"))));
    }
}

#[test]
fn a_pointer_from_a_web_server_leads_only_into_a_configured_folder() {
    let case = Case::new();
    let target = PDB.at("build 7/crash.pdb").write(case.folder("drops"));
    let open = |folder: &str, target: &Path| {
        case.online(&format!("{};srv*{}", case.folder(folder), Server::holding(&[&pointer_to(target)])))
    };
    fs::create_dir(case.folder("drop")).unwrap();
    assert_refused(open("drop", &target), "points to");
    assert_refused(open("drop", case.folder("drop/../drops/build 7/crash.pdb").as_ref()), "points to");
    case.assert_cached(&[]);
    assert_named(open("drops", &target));
}

#[test]
fn a_pointer_beside_the_dump_is_never_followed() {
    let case = Case::new();
    let pointer = pointer_to(&PDB.write(case.folder("private")));
    pointer.write(case.beside());
    pointer.at("file.ptr").write(case.beside());
    assert_lacks(&case.offline().answer(NAME_PROBE), NAME);
}

#[test]
fn a_pointer_may_say_why_a_file_is_gone() {
    let server = Server::holding(&[&PDB.sibling("file.ptr", "MSG: Expired \x1b[2Jin March")]);
    let text = Case::new().asking(&server).text(&[NAME_PROBE, "!sym report"]);
    assert_line(&text, &["***", "Expired", "in March"]);
    assert_lacks(&text, "\x1b");
}

#[test]
fn a_breakpad_server_gives_names_lines_inlines_and_unwind_rules() {
    let records = "FILE 0 play.cpp\nINLINE_ORIGIN 0 tune\nFUNC 1000 20 0 play\nINLINE 0 7 0 0 1008 8\n1000 20 42 0\n\
        FUNC 1100 20 0 main\nSTACK CFI INIT 1000 20 .cfa: $rsp 16 + .ra: .cfa 8 - ^\n";
    let sym =
        |key: &str| PDB.sibling("crash.sym", format!("MODULE windows x86_64 {key} crash.pdb\n{records}"));
    let thread = Thread::new(Cpu::X64, 1, BASE + 0x100a, 0x5000, &[BASE + 0x1105, BASE + 0x1110, 0]);
    let case = Case::of(&Dump::of_thread(thread, &[Module::of_image("x64-crash/crash.exe", BASE)]).path());
    assert_refused(case.asking(&Server::holding(&[&sym(WRONG_PDB.key())])), "does not match");

    let stack = case.asking(&Server::holding(&[&sym(PDB.key())])).stack(".lines -e; k");
    let expected = ["crash!tune+0x2 [play.cpp @ 42]", "crash!play+0xa [play.cpp @ 7]", "crash!main+0x10"];
    assert_eq!(sites(&stack)[..3], expected);
    assert!(!stack[2].guessed);
    case.assert_cached(&[&sym(PDB.key())]);
}

#[test]
fn an_msfz_pdb_is_asked_for_and_cached_apart() {
    let msf = ms_pdb_msf::Msf::open(&fixture("x64-crash/crash.pdb")).unwrap();
    let mut msfz = ms_pdb_msfz::MsfzWriter::new(std::io::Cursor::new(Vec::new())).unwrap();
    msfz.reserve_num_streams(msf.num_streams() as usize);
    for index in 1..msf.num_streams() {
        let stream = msf.read_stream_to_vec(index).unwrap();
        std::io::Write::write_all(&mut msfz.stream_writer(index).unwrap(), &stream).unwrap();
    }
    let compressed = PDB.sibling("msfz0/crash.pdb", msfz.finish().unwrap().1.into_inner());
    let bytes = compressed.bytes.clone();
    let server = pdb_server(move |request| match request.header("accept") {
        Some(types) if types.contains("application/msfz0") => Reply::ok(&bytes),
        _ => Reply::status(404),
    });
    let case = Case::new();
    assert_named(case.asking(&server));
    case.assert_cached(&[&compressed]);
    assert_named(case.offline());
}
