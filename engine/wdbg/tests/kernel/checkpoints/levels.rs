//! The two trust levels of the guest that really ran.

use std::path::Path;

use super::container::place_of;
use super::order::{Order, guest_symbol, taken};
use crate::support::{Console, assert_contains, fixture, sites, wdbg};

fn level(file: &Path, number: &str) -> Console {
    wdbg(file).with("--vtl", number)
}

#[test]
fn the_secure_kernel_is_an_ordinary_session() {
    let Some(file) = taken().map(|it| it.join("idle.vmrs")) else { return };
    let stack = level(&file, "1").stack("k");
    let functions = Vec::from_iter(sites(&stack).into_iter().map(|it| it.split('+').next().unwrap()));
    assert_eq!(functions, ["securekernel!SkpReturnToNormalMode", "securekernel!SkiDispatchLoop"]);

    let commands = ["lm 1m", "da securekernel!SkSecret", "da nt!SkSecret", "x nt!SkAdd", "~1s; k"];
    let session = level(&file, "1").run(commands);
    let [modules, secret, by_nt, function, other] = session.answers;
    assert_eq!((&*modules, &session.notices[..]), ("securekernel\nskci", &[][..]));
    assert_contains(&secret, "only VTL1 sees this");
    assert_eq!(secret, by_nt);
    assert_contains(&function, "securekernel!SkAdd");
    assert_contains(&other, "not captured");
}

#[test]
fn what_reads_nts_structures_refuses_the_secure_kernel() {
    let Some(file) = taken().map(|it| it.join("idle.vmrs")) else { return };
    let commands =
        ["!process 0 0", "!process", "!thread", ".process", "!pcr", "!object \\", "!drvobj a", "!poolused"];
    for (command, answer) in commands.iter().zip(level(&file, "1").run(commands).answers) {
        assert!(answer.contains("This is the Secure Kernel"), "{command}: {answer}");
    }
}

#[test]
fn a_session_moves_between_the_levels() {
    let Some(file) = taken().map(|it| it.join("idle.vmrs")) else { return };
    assert_contains(
        &wdbg(&file).text(&[]),
        "This is VTL0, the normal kernel. .vtl 1 switches to the Secure Kernel.",
    );
    let read = format!("db {:x} L4", guest_symbol("securekernel!SkSecret"));
    let commands = [&read, "~1s; .vtl 1", &read, "ln @rip", ".vtl 2", ".vtl 0", &read, "lm 1m"];
    let [before, _, secret, place, missing, _, after, modules] = wdbg(&file).run(commands).answers;
    assert_contains(&before, "?? ?? ?? ??");
    assert_contains(&secret, "only");
    assert_contains(&place, "securekernel!SkpReturnToNormalMode");
    assert_eq!((&*missing, after), ("This checkpoint has no VTL2.", before));
    assert!(modules.starts_with("nt\nwidget\nhoard"), "{modules}");
}

#[test]
fn a_target_without_vtl1_says_why() {
    let Some(file) = taken().map(|it| it.join("plain.vmrs")) else { return };
    assert_contains(&level(&file, "1").refusal(), "(VBS) was off");
    assert_contains(&wdbg(&file).answer(".vtl 1"), "(VBS) was off");
    assert_contains(&level(&fixture("x64-crash/crash.dmp"), "1").refusal(), "Only a Hyper-V checkpoint");
}

#[test]
fn a_broken_record_of_the_processors_is_not_blamed_on_vbs() {
    let Some(order) = Order::of_guest("idle") else { return };
    // The size of the last chunk of the first processor's VTL0.
    let written = order.write().edited(|bytes| {
        let at = place_of(bytes, b"\0\xb0\0\x30\x60\0\0\0");
        bytes[at + 7] = 1;
    });
    let session = written.open().run([".vtl", ".vtl 1"]);
    session.assert_notice(&["record of the processors"]);
    session.answers.iter().for_each(|it| assert_contains(it, "No registers of VTL1 could be read"));
}

#[test]
fn vtl1_opens_on_a_processor_that_has_it_and_claims_no_version() {
    let Some(mut order) = Order::of_guest("idle") else { return };
    order.processors.reverse();
    let written = order.write();
    let text = written.open().with("--vtl", "1").text(&["k"]);
    assert_contains(&text, "securekernel!SkiDispatchLoop");
    assert_contains(&text, "Windows Kernel MP (2 procs)");
}
