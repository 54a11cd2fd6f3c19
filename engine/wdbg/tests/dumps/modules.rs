//! The lists of loaded and unloaded modules.

use crate::builder::{Cpu, Dump, MODULE_LIST, Module, Thread, edit, le, set_u32, stream_offset};
use crate::support::{assert_contains, sites};

fn with_modules(modules: &[Module]) -> Dump {
    Dump::new(Cpu::X64).threads(&[Thread::idle(1)]).modules(modules)
}

fn dll(name: &str, base: u64, size: u32) -> Module {
    Module::new(&format!(r"C:\Program Files\App\{name}.dll"), base, size)
}

/// What `dps` calls each address.
fn names(dump: Dump, addresses: &[u64]) -> Vec<String> {
    let dump = dump.memory(&[(0x5000, &Cpu::X64.words(addresses))]);
    let rows = dump.open().answer(&format!("dps 5000 L{}", addresses.len()));
    rows.lines().map(|row| row.split_whitespace().nth(2).unwrap_or_default().into()).collect()
}

#[test]
fn modules_are_listed_by_address() {
    let modules = [dll("high", 0x7ffc_0000_0000, 0x3000), dll("low", 0x40_0000, 0x2000)];
    let padded = Dump::new(Cpu::X64).pad_lists().threads(&[Thread::idle(1)]).modules(&modules);
    for dump in [with_modules(&modules), padded] {
        let [list, details] = dump.open().run(["lm", "lmv m high"]).answers;
        let rows: Vec<_> = list.lines().skip(1).collect();
        assert!(rows[0].starts_with("00000000`00400000 00000000`00402000   low "), "{list}");
        assert!(rows[1].starts_with("00007ffc`00000000 00007ffc`00003000   high "), "{list}");
        assert_contains(&details, r"Image path: C:\Program Files\App\high.dll");
        assert_contains(&details, "Timestamp:        Mon Jan  1 00:00:00 2024 (65920080)");
    }
}

#[test]
fn a_module_with_a_bad_size_costs_no_other() {
    for bad in [dll("bad", 0x50_0000, 0), dll("bad", u64::MAX - 0xfff, 0x2000)] {
        let dump = with_modules(&[dll("before", 0x40_0000, 0x1000), bad, dll("after", 0x60_0000, 0x1000)]);
        dump.open().run([]).assert_notice(&["module"]);
        assert_eq!(names(dump, &[0x40_0010, 0x60_0010, 0x10]), ["before+0x10", "after+0x10", ""]);
    }
}

#[test]
fn a_module_with_a_lost_name_keeps_its_place() {
    let dump = with_modules(&[dll("lost", 0x40_0000, 0x1000), dll("kept", 0x60_0000, 0x1000)]);
    edit(dump.path(), |bytes| {
        let name_rva = stream_offset(bytes, MODULE_LIST) + 4 + 20;
        set_u32(bytes, name_rva, 0x7fff_0000);
    });
    let list = dump.open().answer("lm");
    assert_contains(&list, "00000000`00400000 00000000`00401000");
    assert_contains(&list, "00000000`00600000 00000000`00601000   kept");
}

#[test]
fn where_modules_overlap_each_ends_at_the_next_base() {
    let dump = with_modules(&[
        dll("upper", 0x40_2000, 0x4000),
        dll("lower", 0x40_0000, 0x4000),
        dll("first", 0x50_0000, 0x1000),
        dll("second", 0x50_0000, 0x2000),
    ]);
    dump.open().run([]).assert_notice(&["overlap"]);
    assert_eq!(
        names(dump, &[0x40_3000, 0x40_5000, 0x50_0010, 0x50_1010]),
        ["upper+0x1000", "upper+0x3000", "first+0x10", "second+0x1010"]
    );
}

#[test]
fn unloaded_modules_are_a_history_in_which_every_entry_stays() {
    let unloaded = |name, base| Module::new(name, base, 0x2000);
    let history =
        [unloaded("one.dll", 0x50_0000), unloaded("two.dll", 0x50_1000), unloaded("one.dll", 0x50_0000)];
    let list = Dump::idle().unloaded_modules(&history).open().answer("lm");
    assert_contains(
        &list,
        "Unloaded modules:\n\
         00000000`00500000 00000000`00502000   one.dll \n\
         00000000`00501000 00000000`00503000   two.dll \n\
         00000000`00500000 00000000`00502000   one.dll",
    );
}

#[test]
fn a_loaded_module_wins_over_an_unloaded_one() {
    let dump = Dump::idle().unloaded_modules(&[Module::new("gone.dll", 0x3f_f000, 0x3000)]);
    assert_eq!(names(dump, &[0x3f_f010, 0x40_0010]), ["<Unloaded_gone.dll>+0x10", "app+0x10"]);
}

#[test]
fn the_walk_goes_on_through_an_unloaded_module() {
    // On x64 a return address lies eight bytes past a multiple of sixteen.
    let thread = Thread::new(Cpu::X64, 1, 0x50_1010, 0x9_0008, &[0x50_1020, 0, 0x40_1030, 0]);
    let gone = Module::new("gone.dll", 0x50_0000, 0x2000);
    let dump =
        Dump::of_thread(thread, &[dll("app", 0x40_0000, 0x2000)]).unloaded_modules(&[gone.clone(), gone]);
    let stack = dump.open().stack("k");
    assert_eq!(sites(&stack), ["<Unloaded_gone.dll>+0x1010", "<Unloaded_gone.dll>+0x1020", "app+0x1030"]);
}

#[test]
fn a_code_view_record_without_a_name_or_an_id_is_accepted() {
    let code_view = [&b"RSDS"[..], &le![0u128, 1u32, 0u8]].concat();
    let plugin = Module { code_view, ..Module::of_image("x64-exports/plugin.dll", 0x1_4000_0000) };
    let dump = with_modules(&[plugin]).beside(&["x64-exports/plugin.dll"]);
    assert_eq!(names(dump, &[0x1_4000_1044]), ["plugin!PluginRun+0x4"]);
}
