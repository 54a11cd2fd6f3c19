//! What `dx` knows without NatVis: Windows's own types, the debugger's state, and WinDbg's links.

use crate::support::{Console, assert_contains, fixture, wdbg};

fn types() -> Console {
    wdbg(fixture("x64-types/types.dmp"))
}

#[test]
fn a_link_of_windbg_runs_only_for_this_process() {
    let gone = "Error: Specified target and/or process are no longer available.";
    types().check([
        ("dx -id 0,0 -r0 point", "point            [Type: Point]"),
        ("dx -r0 -id 0,0 point", "point            [Type: Point]"),
        ("dx -id 0,1 point", gone),
        ("dx -id 0,0,ffffe001 point", gone),
    ]);
    assert_contains(&types().answer("dx -id point"), "Syntax error");
}

#[test]
fn a_guid_shows_in_braces() {
    let [plain, pointer, raw, field] =
        types().run(["dx guid", "dx &guid", "dx -n guid", "dx guid.Data2"]).answers;
    let line = "guid             : {12345678-9ABC-DEF0-0102-030405060708} [Type: _GUID]";
    assert_eq!(plain, format!("{line}\n    [<Raw View>]     [Type: _GUID]"));
    assert_contains(&pointer, " : {12345678-9ABC-DEF0-0102-030405060708} [Type: _GUID *]");
    assert_contains(&raw, &format!("{line}\n    [+0x000] Data1            : 0x12345678"));
    assert_contains(&field, ": 0x9abc");
}

#[test]
fn an_hresult_shows_its_name() {
    types().check([
        ("dx (HRESULT)0x80070005", "(HRESULT)0x80070005 : 0x80070005 (ERROR_ACCESS_DENIED) [Type: HRESULT]"),
        ("dx (HRESULT)0", "(HRESULT)0       : 0x00000000 (S_OK) [Type: HRESULT]"),
        ("dx (HRESULT)0x81234567", "(HRESULT)0x81234567 : 0x81234567 [Type: HRESULT]"),
    ]);
}

#[test]
fn a_table_has_no_column_for_the_raw_view() {
    let table = wdbg(fixture("x64-containers/containers.dmp")).answer("dx -g g_map");
    assert_contains(&table, "= first");
    assert!(!table.contains("Raw View"), "{table}");
}

#[test]
fn dtx_says_when_it_reverts_to_dt() {
    let [dtx, dt] = types().run(["dtx point", "dt point"]).answers;
    assert_contains(&dtx, &format!("Reverting to dt.\n{dt}"));
}

#[test]
fn pseudo_registers_are_in_groups() {
    let cases = [
        ("General.ptrsize", ": 0x8 "),
        ("Errors.exr_code", ": 0xc0000005 "),
        ("Errors.exr_param0", ": 0x1 "),
        ("RegisterAliases.ip", ": 0x14000"),
        ("Temporaries.t19", ": 0x0 "),
    ];
    let commands = cases.map(|(path, _)| format!("dx Debugger.State.PseudoRegisters.{path}"));
    for (answer, (_, value)) in types().run(commands.each_ref().map(String::as_str)).answers.iter().zip(cases)
    {
        assert_contains(answer, value);
    }
}

#[test]
fn a_variable_can_be_removed() {
    let [.., wrong, left] = types()
        .run(["dx @$x = 1", "dx @$y = 2", "dx @$vars.Remove(\"x\")", "dx @$vars.Remove(1)", "dx @$vars"])
        .answers;
    assert_eq!(wrong, "Error: First argument to 'Remove' must be a string key name");
    assert_eq!(Vec::from_iter(left.lines().skip(1)), ["    y                : 2"]);
}
