//! Finding kernels in memory that is as real Windows leaves it.

use std::process::Command;

use wdbg_formats::kernel::{Anchors, find_nt};
use wdbg_model::{Arch, ReadAt, at_most, read_pieces};

use super::assert_same_answers;
use super::order::{Order, digits, guest_symbol, taken};
use crate::dialogue::Dialogue;
use crate::kernel::tables::{PAGE, number};
use crate::kernel::writer::{Format, KernelDump, Machine};
use crate::support::{Console, assert_contains, wdbg};

const FRAME: u64 = 0xff_ffff_f000;

/// As Windows does at start-up, unless it is to be debugged.
fn encoded_block(dump: &KernelDump, wait_never: u64) -> Vec<u8> {
    let (wait_always, flag) = (0x5ca1_ab1e_0dd5_eed5_u64, dump.symbol("CmNtCSDVersion") + 3);
    let encode = |word: &[u8]| {
        let mixed = flag ^ (wait_always ^ number(word)).swap_bytes();
        (wait_never ^ mixed.rotate_right(wait_never as u32 % 64)).to_le_bytes()
    };
    dump.read(dump.symbol("KdDebuggerDataBlock"), 0x380).chunks(8).flat_map(encode).collect()
}

/// The pages of an image that pass a test, at each of some addresses.
struct Mappings<'a>(&'a [u8], &'a [u64], &'a dyn Fn(u64) -> bool);

impl ReadAt for Mappings<'_> {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let Mappings(image, bases, is_present) = self;
        read_pieces(address, into, |at, into| {
            let rva = bases.iter().filter_map(|&base| at.checked_sub(base)).min();
            let rva = rva.filter(|&it| is_present(it / PAGE));
            rva.map_or(0, |it| image.read_at(it, at_most(into, PAGE - at % PAGE)))
        })
    }
}

fn anchors_of(dump: &KernelDump) -> Option<Anchors> {
    let [module_list, debugger_data] =
        ["PsLoadedModuleList", "KdDebuggerDataBlock"].map(|it| dump.symbol(it));
    Some(Anchors { base: dump.images[0].base, module_list, debugger_data, build: 0 })
}

#[test]
fn an_encoded_data_block_serves_as_a_plain_one() {
    let Some(mut dump) = KernelDump::new(Machine::X64) else { return };
    let plain = dump.save(Format::Full);
    dump.write(dump.symbol("KdDebuggerDataBlock"), &encoded_block(&dump, 0x9e37_79b9_7f4a_7c15));
    let Some(checkpoint) = Order::of_dump(&dump).map(|it| it.write()) else { return };
    assert_same_answers(plain.open(), checkpoint.open());
    let tag = "db nt!KdDebuggerDataBlock+10 L4";
    assert!(plain.open().answer(tag).contains("KDBG") && !checkpoint.open().answer(tag).contains("KDBG"));

    let program = || Command::new(env!("CARGO_BIN_EXE_wdbg"));
    let (mut server, mut client) = (program(), program());
    server.args(["kd-serve", "--offline", "--listen", "127.0.0.1:0", "-z"]).arg(checkpoint.path());
    let mut server = Dialogue::start(server);
    server.read_to("Listening on 127.0.0.1:");
    let connection = format!("com:ipport={},port=127.0.0.1", server.read_to("\n").trim());
    client.args(["--offline", "-k", &connection]);
    let read = format!("db {:x} L4", dump.symbol("KdDebuggerDataBlock") + 0x10);
    assert_contains(&Console::of(client).answer(&read), "KDBG");
}

#[test]
fn the_block_is_found_under_every_rotation() {
    let Some(dump) = KernelDump::new(Machine::X64) else { return };
    let (base, mut image) = (dump.images[0].base, dump.images[0].mapped.clone());
    let block = (dump.symbol("KdDebuggerDataBlock") - base) as usize;
    for rotation in 0..64 {
        image[block..][..0x380].copy_from_slice(&encoded_block(&dump, 0xd1b5_4a32_d192_ed00 | rotation));
        let memory = Mappings(&image, &[base], &|_| true);
        assert_eq!(find_nt(&memory, &[base + PAGE], Arch::X64), anchors_of(&dump), "{rotation}");
    }
}

#[test]
fn neither_a_second_mapping_nor_holes_nor_wrong_hints_mislead() {
    let Some(dump) = KernelDump::new(Machine::X64) else { return };
    let (base, image) = (dump.images[0].base, &dump.images[0].mapped);
    let (alias, last) = (base - 0x123_4000, image.len() as u64 - 1);
    let needed =
        ["PsLoadedModuleList", "KernelModule", "KdDebuggerDataBlock"].map(|it| dump.symbol(it) - base);
    let is_present =
        |page| page == 0 || needed.iter().any(|it| [it / PAGE, (it + 0x50) / PAGE].contains(&page));
    let memory = Mappings(image, &[base, alias], &is_present);
    let wrong = [0x7ffe_0000, u64::MAX, alias + last];
    assert_eq!(find_nt(&memory, &wrong, Arch::X64), None);
    assert_eq!(find_nt(&memory, &[&wrong[..], &[base + last]].concat(), Arch::X64), anchors_of(&dump));
}

#[test]
fn processors_in_user_mode_with_shadow_tables_still_show_the_kernel() {
    let Some(file) = taken().map(|it| it.join("user.vmrs")) else { return };
    let [root, modules, process, own] =
        wdbg(file).run(["r cr3", "lm 1m", "!process -1 0", "u 401000 L1"]).answers;
    assert_eq!(root, format!("cr3={:016x}", guest_symbol("SHADOW_ROOT")));
    assert!(modules.starts_with("nt\nwidget\nhoard"), "{modules}");
    assert_contains(&process, "Image: app.exe");
    assert_contains(&own, "pause");
}

#[test]
fn both_kernels_are_found_without_their_data_blocks() {
    let Some(mut order) = Order::of_guest("idle") else { return };
    order.pages.values_mut().for_each(|page| *page = page.replace(&digits(b"KDBG"), "00000000"));
    let commands = ["lm 1m", "db nt!KdDebuggerDataBlock+10 L4", ".vtl 1", "lm 1m"];
    let session = order.write().open().run(commands);
    session.assert_notice(&["debugger data block"]);
    let [normal, tag, _, secure] = session.answers;
    assert_contains(&tag, "00 00 00 00");
    assert_eq!([normal, secure], ["nt\nwidget\nhoard", "securekernel\nskci"]);
}

#[test]
fn without_hints_the_secure_kernel_is_found_in_tables_that_map_themselves_and_it_twice() {
    let Some(mut order) = Order::of_guest("idle") else { return };
    order.registers(0, 1).extend([("rip".into(), 0), ("idtr".into(), 0)]);
    let (root, base) = (guest_symbol("SECURE_ROOT"), guest_symbol("SECURE_BASE"));
    let slot = |table: u64, shift: u32| table + (base >> shift) % 512 * 8;
    let directory = [39, 30].into_iter().fold(root, |table, shift| order.word(slot(table, shift)) & FRAME);
    (256..300).for_each(|index| order.put(root + index * 8, &(root | 0x63).to_le_bytes()));
    let table = order.pages[&((order.word(slot(directory, 21)) & FRAME) / PAGE)].clone();
    order.pages.insert(0x1fff, table);
    order.put(slot(directory, 21) - 8, &(0x1fff * PAGE + 0x63).to_le_bytes());
    let second = format!("da {:x} L2", base - (2 << 20));
    let [found, second] = order.write().open().with("--vtl", "1").run(["? securekernel", &second]).answers;
    assert_contains(&second, "MZ");
    assert_contains(&found, "fffff800`60000000");
}

#[test]
fn a_guest_with_no_windows_has_memory_and_registers() {
    let Some(mut order) = Order::of_guest("idle") else { return };
    order.pages.values_mut().filter(|it| it.starts_with("4d5a")).for_each(|it| it.replace_range(..4, "0000"));
    let session = order.write().open().run(["u @rip L1", "!process 0 0", ".vtl 1"]);
    session.assert_notice(&["no windows kernel", "vtl0"]);
    session.assert_notice(&["no secure kernel", "vtl1"]);
    assert_contains(&session.answers[0], "ret");

    (0..2).for_each(|it| order.registers(it, 0).extend([("cr0".into(), 0x10)]));
    order.put(0x7c00, b"boot");
    let session = order.write().open().run(["da 7c00 L4"]);
    session.assert_notice(&["physical"]);
    assert_contains(&session.answers[0], "boot");
}
