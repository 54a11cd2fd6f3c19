//! Hyper-V checkpoints, which `test/kernel/checkpoint` writes.

mod container;
mod finding;
mod levels;
pub mod order;

use self::order::Order;
use crate::kernel::writer::{Format, KernelDump, Machine, Paging, SERVICE_ROOT, USER_TEXT};
use crate::support::{Console, assert_contains};

const COMMANDS: [&str; 20] = [
    "lm",
    ".bugcheck",
    "r",
    "k",
    "!process 0 7",
    "!thread",
    "!running -it",
    "!stacks 2",
    "!prcb",
    "!irql",
    "!object \\Driver",
    "!drvobj widget 7",
    "!devstack Widget0",
    "!irp nt!CrashIrp 1",
    "!poolused 2",
    "!pte @$ip",
    "!vtop 0 @$csp",
    "da 7ffd0f00",
    "~1s; k",
    "dt nt!_KPRCB @$prcb",
];

#[track_caller]
fn assert_same_answers(dump: Console, checkpoint: Console) {
    let (expected, found) = (dump.run(COMMANDS), checkpoint.run(COMMANDS));
    assert_contains(&expected.answers[4], "service.exe");
    for ((command, expected), found) in COMMANDS.iter().zip(expected.answers).zip(found.answers) {
        assert_eq!(found, expected, "{command}");
    }
    assert_eq!(found.notices, expected.notices);
}

#[test]
fn kernel_commands_answer_as_on_a_dump_of_the_same_machine() {
    let kinds = [
        (Machine::X64, Paging::FourLevel),
        (Machine::X64, Paging::FiveLevel),
        (Machine::X86, Paging::Pae),
        (Machine::X86, Paging::TwoLevel),
    ];
    for (machine, paging) in kinds {
        let Some(dump) = KernelDump::new(machine).map(|it| it.with_paging(paging)) else { return };
        let Some(order) = Order::of_dump(&dump) else { return };
        assert_same_answers(dump.save(Format::Full).open(), order.write().open());
    }
}

#[test]
fn a_guest_that_shows_a_blue_screen_is_analyzed() {
    let Some(order) = KernelDump::new(Machine::X64).and_then(|it| Order::of_dump(&it)) else { return };
    let switch = format!(".context {SERVICE_ROOT:x}; da {USER_TEXT:x}");
    let text = order.write().open().text(&["!analyze -v", &switch]);
    for part in ["Bugcheck code 000000D1", "There is no VTL1", "IMAGE_NAME:  widget.sys", "\"service.exe\""] {
        assert_contains(&text, part);
    }
}

#[test]
fn every_register_comes_from_its_own_place() {
    let Some(mut order) = Order::of_guest("idle") else { return };
    let names = "rax rcx rdx rbx rsp rbp rsi rdi r8 r15 rip es cs ss ds fs gs ldtr tr cr2 cr8 dr0 dr1 dr2 dr3 dr6 \
                 dr7 gdtr gdtl idtr idtl fpcw mxcsr";
    let values = Vec::from_iter(names.split(' ').zip(0x101..));
    order.registers(1, 0).extend(values.iter().map(|&(name, value)| (name.into(), value)));
    order.registers(1, 0).insert("xmm15".into(), 0x1234);
    let line = Vec::from_iter(values.iter().map(|(name, _)| format!(".printf \"%x \", @{name}"))).join("; ");
    let [_, found, vector] = order.write().open().run(["~1s", &line, "r xmm15:uq"]).answers;
    assert_eq!(found.trim(), Vec::from_iter(values.iter().map(|it| format!("{:x}", it.1))).join(" "));
    assert_contains(&vector, "0000000000001234");
}
