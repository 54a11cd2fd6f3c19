//! `.dump` of a live process.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{assert_contains, frames, shared, sites, wdbg};
use crate::wine::{PROCESSORS, Wine, windows_path, wine};

const CODE: &str = "db ticker!twice L40";

/// Writes a plain dump and a full one where `commands` stop, and compares them with the process.
fn compare(wine: &Wine, processor: &str, commands: &str, functions: &[&str], exception: &str) {
    let (program, folder) = (wine.build(processor, "ticker.exe"), TempDir::new().unwrap());
    let [plain, full] = ["plain.dmp", "full.dmp"].map(|name| folder.path().join(name));
    let write = format!(".dump {}; .dump /ma {}", windows_path(&plain), windows_path(&full));
    let console = wine.console(&[&windows_path(&program), "crash"]);
    let live = console.run([commands, "r", "k", "~", "!address -summary", &write]);
    let [_, registers, stack, threads, regions, written] = &live.answers;
    assert_eq!(written.matches("Dump successfully written").count(), 2, "{written}");
    assert!(live.notices.iter().all(|it| !it.contains("lack")), "{:?}", live.notices);

    // The debugger shows its own hold on a thread, which is not the process's.
    let threads = &threads.replace("Suspend: 1", "Suspend: 0");
    assert_eq!(registers.contains("00001234 "), commands.contains("eax=1234"));
    let own = |text: &str| {
        let frames = frames(text).into_iter().take(functions.len());
        Vec::from_iter(frames.map(|it| (it.stack, it.return_address, it.site)))
    };
    let live_frames = frames(stack);
    sites(&live_frames).iter().zip(functions).for_each(|(site, function)| assert_contains(site, function));
    let files = program.parent().unwrap();
    for dump in [&plain, &full] {
        let console = wdbg(dump).with("-y", files).with("-i", files);
        let [now, record, list, walk] = console.run(["r", ".exr -1", "~", ".ecxr; k"]).answers;
        assert_eq!((&now, &list, own(&walk)), (registers, threads, own(stack)), "{processor} {dump:?}");
        assert_contains(&record, exception);
        if let Some(theirs) = microsofts(dump, files) {
            assert_eq!(own(&theirs), own(stack), "{processor} {dump:?}\n{theirs}");
        }
    }

    let [code, map, handles, times] =
        wdbg(&full).with("-y", files).run([CODE, "!address -summary", "!handle", "!runaway"]).answers;
    // The file's code has none of the breakpoints.
    assert_eq!((&code, &map), (&wdbg(&program).answer(CODE), regions));
    assert_contains(&handles, "Handles");
    assert_contains(&times, "days");
}

fn microsofts(dump: &Path, files: &Path) -> Option<String> {
    let mut cdb = Command::new(shared()?.join("oracle/cdb"));
    cdb.arg("-z").arg(dump).arg("-y").arg(files).arg("-i").arg(files).args(["-c", ".ecxr", "-c", "k"]);
    Some(String::from_utf8_lossy(&cdb.output().unwrap().stdout).into())
}

#[test]
fn at_a_breakpoint() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        let commands = "bp ticker!twice \"gc\"; bp ticker!tick \"gc\"; bp ticker!print 2; g; r eax=1234";
        compare(&wine, processor, commands, &["!print", "!tick", "!main"], "80000003");
    }
}

#[test]
fn at_a_crash() {
    let Some(wine) = wine() else { return };
    for processor in PROCESSORS {
        compare(&wine, processor, "bp ticker!twice \"gc\"; g", &["!crash", "!main"], "c0000005");
    }
}

#[test]
fn from_a_breakpoints_commands_while_the_traps_are_in_place() {
    let Some(wine) = wine() else { return };
    let (program, folder) = (wine.build("x64", "ticker.exe"), TempDir::new().unwrap());
    let dump = folder.path().join("hit.dmp");
    let set = format!("bp ticker!tick \"gc\"; bp ticker!twice \".dump {}\"; g", dump.display());
    assert_contains(&wine.launch("x64", "ticker").answer(&set), "Dump successfully written");
    let code = "db ticker!twice L1; db ticker!tick L1";
    assert_eq!(wdbg(&dump).with("-y", program.parent().unwrap()).answer(code), wdbg(&program).answer(code));
}

#[test]
fn private_memory_has_no_images() {
    let Some(wine) = wine() else { return };
    let folder = TempDir::new().unwrap();
    let dump = folder.path().join("private.dmp");
    let commands =
        [".dvalloc /b 50000000 1000; ed 50000000 1234", &format!(".dump /mw {}", windows_path(&dump))];
    wine.launch("x64", "ticker").run(commands);
    wdbg(&dump).check([
        ("dd 50000000 L1", "00000000`50000000  00001234"),
        ("dd ticker L1", "00000001`40000000  ????????"),
    ]);
}
