//! Disassembly.

use crate::builder::{Cpu, Dump, Module, Thread};
use crate::support::{Console, assert_contains, corpus, fixture, wdbg};

const CODE: u64 = 0x1000;

fn x64() -> Console {
    wdbg(fixture("x64-crash/crash.dmp"))
}

/// An x86 dump that has only these bytes at its instruction pointer, and no symbols.
fn with_code(hex: &str) -> Dump {
    let hex = hex.replace(' ', "");
    let code = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
    with_bytes(&Vec::from_iter(code))
}

fn with_bytes(code: &[u8]) -> Dump {
    let thread = Thread::new(Cpu::X86, 1, CODE, 0x7000_0000, &[0; 8]);
    Dump::new(Cpu::X86).memory(&[(CODE, code)]).threads(&[thread]).one_module()
}

/// A dump of the program that has every shape of unwind data.
fn steps() -> Dump {
    let module = Module::of_image("x64-steps/steps.exe", 0x1_4000_0000);
    Dump::of_thread(Thread::idle(1), &[module]).beside(&["x64-steps/steps.exe", "x64-steps/steps.pdb"])
}

/// Expected lines are indented by eight spaces.
#[track_caller]
fn assert_lines(actual: &str, expected: &str) {
    let expected: Vec<_> = expected.lines().skip(1).map(|line| line.get(8..).unwrap_or_default()).collect();
    assert_eq!(actual, expected.join("\n"));
}

fn headings(listing: &str) -> Vec<&str> {
    listing.lines().filter(|line| line.ends_with(':')).collect()
}

#[test]
fn u_stops_at_a_hole_and_uu_crosses_it() {
    let dump = with_code("90 b801");
    let [stopped, crossed, continued, before] =
        dump.open().run(["u", "uu 1000 L3", "uu", "u 1000 L-1"]).answers;
    assert!(stopped.ends_with("^ Memory access error in 'u'"), "{stopped}");
    assert_lines(
        &crossed,
        "
        00001000 90              nop
        00001001 b801            ???
        00001003 ??              ???",
    );
    assert!(continued.starts_with("00001004 ??") && continued.lines().count() == 8, "{continued}");
    assert!(before.starts_with("00000fff ??"), "{before}");
}

#[test]
fn ur_decodes_16_bit_code() {
    assert_lines(
        &with_code("b83412 8b00 74f9 ea5be000f0").open().answer("ur 1000 L4"),
        "
        00001000 b83412          mov     ax,1234h
        00001003 8b00            mov     ax,word ptr [bx+si]
        00001005 74f9            je      1000
        00001007 ea5be000f0      jmp     F000:E05B",
    );
}

#[test]
fn physical_listings_name_what_they_need() {
    for answer in x64().run(["up", "up 1000 L2", "ux", "ux fff0"]).answers {
        assert_contains(&answer, "needs physical memory");
    }
}

#[test]
fn ub_ends_on_the_instructions_that_u_shows() {
    let forward = x64().answer("u crash!playAll L24");
    let lines: Vec<_> = forward.lines().skip(1).collect();
    let commands = lines[8..].iter().map(|line| format!("ub {}", line.split(' ').next().unwrap()));
    let commands: Vec<_> = commands.collect();
    let backward = x64().text(&Vec::from_iter(commands.iter().map(String::as_str)));
    for eight in lines[..lines.len() - 1].windows(8) {
        assert_contains(&backward, &format!(":\n{}\n0:000>", eight.join("\n")));
    }
}

#[test]
fn ub_works_at_the_edge_of_captured_memory_and_says_when_it_cannot() {
    let commands = ["ub 1006 L2", "u", "ub 1003 L1", "ub 1006 L9", "ub 1000 1006", "ub 1006 L?10001"];
    let [edge, next, inside, too_many, range, limit] =
        with_code("90 b890909090 c3").open().run(commands).answers;
    assert_eq!(edge, "00001000 90              nop\n00001001 b890909090      mov     eax,90909090h");
    assert!(next.starts_with("00001006 c3"), "{next}");
    assert_eq!(inside, "00001002 90              nop");
    assert_eq!(too_many, "                ^ Unable to find valid previous instruction for 'ub 1006 l9'");
    assert_contains(&range, "^ ub requires a length 'ub 1000 1006'");
    assert_contains(&limit, "at most 0x10000");
}

#[test]
fn uf_shows_the_blocks_that_jumps_reach() {
    let dump = with_code("7403 40 eb02 c3 cc 48 ebfb");
    let [blocks, longer] = dump.open().run(["uf /i 1000", "uf -m 1000"]).answers;
    assert_lines(
        &blocks,
        "
        6 instructions scanned

        00001000 7403            je      00001005

        00001002 40              inc     eax
        00001003 eb02            jmp     00001007

        00001005 c3              ret

        00001007 48              dec     eax
        00001008 ebfb            jmp     00001005",
    );
    assert_contains(&longer, "00001005\n00001002 40");
}

#[test]
fn uf_says_when_code_may_be_missing() {
    for (code, shown) in
        [("90 ffe0 90", 2), ("90 ff2500100000", 2), ("90 ffff", 1), ("90 b801", 1), ("eb70", 1)]
    {
        let answer = with_code(code).open().answer("uf 1000");
        assert!(answer.starts_with("Flow analysis was incomplete"), "{answer}");
        assert_eq!(answer.lines().count(), 1 + shown, "{answer}");
    }
    assert_eq!(with_code("c3").open().answer("uf 2000"), "No code found, aborting");
}

#[test]
fn uf_is_bounded() {
    let transcript = with_bytes(&vec![0x90; 1 << 20]).open().run(["uf /c /i 1000"]);
    transcript.assert_notice(&["uf stops after 200000"]);
    assert_contains(&transcript.answers[0], "00001000, 200000 instructions\n    no calls found");
}

#[test]
fn uf_shows_the_whole_function_with_its_lines() {
    let commands = ["uf crash!playAll", "uf /o crash!playAll+51", ".lines -e", "uf crash!playAll"];
    let [whole, from_inside, _, with_lines] = x64().run(commands).answers;
    let offsets = ["", "+0x1b", "+0x30", "+0x51", "+0x5a", "+0x6e", "+0x70"];
    assert_eq!(headings(&whole), offsets.map(|offset| format!("crash!playAll{offset}:")));
    assert_eq!(from_inside, whole);
    assert_contains(
        &with_lines,
        "\n\ncrash!playAll+0x6e [C:\\src\\crash.cpp @ 78]:\n   78 00000001`400010ae 31c9            xor     ecx,ecx\n\n",
    );
}

#[test]
fn uf_finds_the_start_of_separated_code_by_its_unwind_data() {
    let dump = steps();
    let [whole, from_cold] = dump.open().run(["uf steps!chained", "uf steps!chained_cold"]).answers;
    assert!(headings(&whole).contains(&"steps!chained_cold:"), "{whole}");
    assert_eq!(from_cold, whole);
}

#[test]
fn uf_lists_calls() {
    assert_lines(
        &x64().answer("uf /c /i crash!runJukebox"),
        "
        crash!runJukebox (00000001`400011d0), 15 instructions
          crash!runJukebox+0x1b (00000001`400011eb):
            call to crash!startWorkers (00000001`40001130)
          crash!runJukebox+0x32 (00000001`40001202):
            call to crash!playAll (00000001`40001040)",
    );
    assert_lines(
        &with_code("ff10 ff150f100000 ff1500200000 c3 78563412").open().answer("uf /c /D /O 1000"),
        "
        Options 00001000
          00001000:
            Options unresolvable call: call    dword ptr [eax]
          00001002:
            Options call to 12345678
          00001008:
            Options call to 00002000",
    );
}

#[test]
fn uf_refuses_bad_arguments() {
    let [letter, case, none] = x64().run(["uf /z 1", "uf /C 1", "uf /c"]).answers;
    assert_eq!(letter, "          ^ Unknown uf option in 'uf /z 1'");
    assert_contains(&case, "Unknown uf option");
    assert_eq!(none, "Address expression missing from '<EOL>'");
}

#[test]
fn uf_follows_tail_calls_and_stops_at_calls_that_never_return() {
    let Some(corpus) = corpus() else { return };
    let answer = wdbg(corpus.join("made/python-pool/pool.dmp")).answer("uf python311!PyFloat_FromDouble");
    assert!(headings(&answer).contains(&"python311!_PyErr_NoMemory:"), "{answer}");
    assert!(answer.ends_with("call    python311!_Py_FatalErrorFunc (00000001`80269c20)"), "{answer}");
}

#[test]
fn a_search_carries_on_from_its_last_match() {
    let commands =
        ["# INC", "#", "# dec", "# \"c*e[ac]x\" 1000 L3", "# ret 1000 L2", "# hlt 1000", "# \"inc"];
    let [first, again, other, all, none, end, unquoted] =
        with_code("40 90 41 48 c3").open().run(commands).answers;
    let (eax, ecx) = ("00001000 40              inc     eax", "00001002 41              inc     ecx");
    assert_eq!(first, format!("Search address set to 00001000 \n{eax}"));
    assert_eq!(again, ecx);
    assert_eq!(other, "00001003 48              dec     eax");
    assert_eq!((all, none), (format!("{eax}\n{ecx}"), String::new()));
    assert_contains(&end, "^ Memory access error");
    assert_contains(&unquoted, "^ Trailing quote missing");
}

#[test]
fn a_search_sees_symbols() {
    let answer = x64().answer("# call*playAll crash!playAll");
    assert!(answer.starts_with("crash!playAll+0x62:\n00000001`400010a2 e899ffffff "), "{answer}");
}

#[test]
fn asm_options_change_the_columns() {
    let line = |options: &str| {
        let [_, listing] = x64().run([options, "u crash!playAll L1"]).answers;
        listing.lines().last().unwrap().to_owned()
    };
    assert_eq!(line(".asm verbose"), "00000001`40001040 4157            push    r15");
    assert_eq!(line(".asm NO_CODE_BYTES"), "00000001`40001040 push    r15");
    assert_eq!(line(".asm ignore_output_width"), "00000001`40001040 4157                    push    r15");
    assert_eq!(line(".asm source_line no_code_bytes"), "   74 00000001`40001040 push    r15");

    let commands = [".asm", ".asm source_line no_code_bytes bytes", ".ecxr", ".asm- source_line"];
    let [default, set, registers, cleared] = x64().run(commands).answers;
    assert_eq!(default, "Assembly options: <default>");
    assert_eq!(set, "Unknown assembly option 'bytes'\nAssembly options: no_code_bytes source_line");
    assert_contains(&registers, " mov     ");
    assert!(!registers.contains("8b4"), "{registers}");
    assert_eq!(cleared, "Assembly options: no_code_bytes");
}

#[test]
fn fnent_shows_unwind_codes() {
    let [entry, none] = x64().run([".fnent crash!playAll+4", ".fnent 0"]).answers;
    assert_contains(&entry, " for:\n(00000001`40001040)   crash!playAll+0x4   |");
    assert_contains(
        &entry,
        "\n\nBeginAddress      = 00000000`00001040\nEndAddress        = 00000000`000010c1\n",
    );
    assert_contains(&entry, ", 10 bytes\n  version 1, flags 0, prolog b, codes 6\n");
    assert!(entry.ends_with("\n  05: offs 2, unwind op 0, op info f\tUWOP_PUSH_NONVOL reg: r15."), "{entry}");
    assert_eq!(none, "No function entry for 00000000`00000000");
}

#[test]
fn fnent_shows_every_kind_of_unwind_data() {
    let dump = steps();
    let addresses = dump.open().answer("x /0 steps!*");
    let commands: Vec<_> = addresses.lines().map(|address| format!(".fnent {address}")).collect();
    let text = dump.open().text(&Vec::from_iter(commands.iter().map(String::as_str)));
    for part in [
        "frame reg 5 (rbp), frame offs 20h\n",
        "  handler routine: steps!leaf (",
        "\tUWOP_SET_FPREG.",
        "\tUWOP_ALLOC_LARGE FrameOffset: ",
        "\tUWOP_SAVE_XMM128 FrameOffset: ",
        "\tUWOP_PUSH_MACHFRAME.",
        "\tUWOP_EPILOG Length: ",
        "\tUWOP_EPILOG Offset from end: ",
    ] {
        assert_contains(&text, part);
    }
    assert_eq!(dump.open().answer(".fnent steps!chained_cold").matches("\n\nChained info:\n").count(), 3);
}

#[test]
fn fnent_shows_an_x86_frame_record() {
    let answer = wdbg(fixture("x86-crash/crash.dmp")).answer(".fnent crash!playAll+20");
    assert_contains(&answer, "\n\nOffStart:  00001040\nProcSize:  0x67\nPrologue:  0x0\n");
    assert!(
        answer.ends_with("Params:    0n3 (0xc bytes)\nLocals:    0n0 (0x0 bytes)\nRegisters: 0n4"),
        "{answer}"
    );
}
