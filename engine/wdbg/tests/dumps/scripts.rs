//! Aliases, control flow, script files and logs.

use std::fs;

use tempfile::TempDir;

use crate::builder::{Dump, Module, Thread};
use crate::support::{Console, assert_contains, fixture, sample, wdbg};

fn with_files(files: &[(&str, &[u8])]) -> (TempDir, Console) {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let console = sample("x64").within(&folder);
    (folder, console)
}

#[test]
fn an_alias_is_replaced_where_it_stands_alone_and_when_a_block_is_entered() {
    sample("x64").check([
        ("as greet .echo hello; .echo there", ""),
        ("greet", "hello\nthere"),
        ("aS /x v 5 + 1; .echo v; .block { .echo v (v) ${v}x }", "v\n0x6 (v) 0x6x"),
        (".echo ${/d:v}${/d:w} [${/f:w}] ${/n:v} ${/n:w} ${/v:v} ${w}", "10 [] v ${/n:w} ${/v:v} ${w}"),
        ("aS v \"a;b\"", ""),
        ("ad greet", ""),
        ("al", "  Alias            Value  \n -------          ------- \n v                a;b "),
        ("; ad ${/v:v}; al", "No aliases"),
        ("ad v", "          ^ No information found error in 'ad v'"),
        ("r $.u1=2", ""),
        ("r $.u1=7+$u1", ""),
        (".echo x$u1$u2 $ntsym", "x7+2 ntdll"),
    ]);
}

#[test]
fn an_alias_takes_its_value_from_memory_a_file_the_environment_or_output() {
    let (_folder, console) = with_files(&[("value.txt", b"from a file")]);
    console.env("FLAVOUR", "mint").check([
        ("aS /ma v1 crash!g_version; aS /mu v2 crash!g_listener; aS /f v3 value.txt; aS /e v4 FLAVOUR", ""),
        ("eq @rsp 7 crash!g_version a crash!g_listener; aS /msa v5 @rsp; aS /msu v6 @rsp+10", ""),
        ("as /c v7 .echo one; .echo two", ""),
        (
            ".echo ${v1}|${v2}|${v3}|${v4}|${v5}|${v6}|${v7}",
            "Jukebox 2.4.1|Night shift|from a file|mint|Jukebox|Night|one\ntwo",
        ),
    ]);
}

#[test]
fn conditions_and_loops() {
    sample("x64").check([
        (".if (0) { .echo a } .elsif (1) { .echo b } .else { .echo c }; .echo d", "b\nd"),
        ("j 0 '.echo a; .echo b'; '.echo c; .echo d'; .echo ignored", "c\nd"),
        (".for (r $t0 = 0; 1; r $t0 = @$t0 + 1) { .if (@$t0 == 1) { .continue }; .if (@$t0 == 3) { .break }; .printf \"%d\", @$t0 }", "02"),
        (".while (@$t0) { r $t0 = @$t0 - 1; .printf \"%d\", @$t0 }; .do { .echo ! } (0)", "210!"),
        ("r $t0 = @$t0 + 1; z (@$t0 < 2); .echo end", "redo [1] r $t0 = @$t0 + 1; z (@$t0 < 2); .echo end\nend"),
        (".catch { ? nosuch; .echo a }; .catch { .leave; .echo b }; .echo c", "Couldn't resolve error at 'nosuch; .echo a '\nc"),
        (".block { ? nosuch }; .echo a", "Couldn't resolve error at 'nosuch '"),
        (".break", "            ^ .break outside of scope error in '.break'"),
        ("$$ one; .echo two; * three; .echo four", "two"),
    ]);
}

#[test]
fn foreach_takes_words_from_output_text_or_a_file() {
    let (_folder, console) = with_files(&[("words.txt", b"\xef\xbb\xbfa\r\nb\tc")]);
    console.check([
        (".foreach /pS 1 /ps 1 (w { dw crash L3 }) { .echo <${w}> }", "<5a4d>\n<0001>"),
        (".foreach /s (w \"a b\") { .foreach /s (v \"1 2\") { .echo ${w}${v}; .break } }", "a1\nb1"),
        (".foreach /f (w \"words.txt\") { .echo w }; .echo w", "a\nb\nc\nw"),
        (".foreach /pS 1 (w { da crash!g_version L7 }) { .printf \"%d\", $scmp(${w}, \"Jukebox\") }", "0"),
    ]);
}

#[test]
fn extensions_run_commands_for_each_frame_module_and_entry() {
    let commands = [
        "kn; .frame 1",
        "!for_each_frame .printf \"%x\\n\", @$frame",
        "? @$frame",
        "lm1m",
        "!for_each_module \".echo @#ModuleName; .if ( @#End - @#Base != @#Size ) { .echo wrong }\"",
        "eq @rsp @rsp+10 1 @rsp+20 2 @rsp+10 3; !list -t ntdll!_LIST_ENTRY.Flink -x \".printf \\\"%d\\\", poi(@$extret+8)\" @rsp",
        "!list \"-e -m 1 -x \\\"dq\\\" -a \\\"L1\\\" crash\"",
    ];
    let [stack, frames, after, names, modules, list, echoed] = sample("x64").run(commands).answers;
    let numbers = Vec::from_iter(frames.lines().filter(|line| line.len() == 1));
    assert!(
        numbers.len() == stack.lines().count() - 2 && numbers.is_sorted() && numbers[1] == "1",
        "{frames}"
    );
    assert!(after.ends_with('1'), "{after}");
    assert_eq!([modules, list], [names, "1\n2\n3".into()]);
    assert_eq!(echoed, "dq 0x140000000 L1\n00000001`40000000  00000001`00785a4d\n");
}

#[test]
fn text_from_the_dump_stays_text() {
    let hostile = "a\"};.echo RAN;{\"";
    let dump =
        Dump::of_thread(Thread::idle(1), &[Module::new(&format!("C:\\{hostile}.exe"), 0x40_0000, 0x1000)]);
    let answer = dump.open().answer("!for_each_module .echo @#ImageName");
    assert_eq!(answer, format!("C:\\{hostile}.exe"));
    sample("x64").check([
        (r#"eza @rsp "a\"};.echo RAN;{\""; aS /ma s @rsp"#, ""),
        (".if ($spat(\"${s}\", \"*RAN;*\")) { .echo \"${s}\" }", hostile),
        (".foreach (w { .printf \"%ma\", @rsp }) { .echo w }", "a\"};.echo\nRAN;{\""),
    ]);
}

#[test]
fn a_mistake_costs_no_file_and_no_log() {
    let (folder, console) = with_files(&[("keep", b"kept")]);
    let wrong = [
        ".writemem keep crash L0",
        ".logopen \"keep\" junk",
        ".logopen /d keep",
        ".logopen -tu keep",
        ".logopen no/folder",
    ];
    let text = console.text(&[&[".logopen log"], &wrong[..], &[".logfile"]].concat());
    assert_contains(&text, "Log 'log' open");
    assert_contains(
        &sample("x64").within(&folder).with("-logo", "keep").with("-cf", "missing").refusal(),
        "cannot read",
    );
    assert_eq!(fs::read_to_string(folder.path().join("keep")).unwrap(), "kept");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn aliases_reach_neither_the_debuggers_own_commands_nor_past_an_apostrophe() {
    let commands = [
        "kd 1",
        "as dds .echo HIJACK",
        "kd 1",
        "eza @rsp \"it's\"; aS /ma s @rsp",
        "j 1 '.echo ${s}'; '.echo no'",
        ".printf \"%.65535e\", 0",
    ];
    let [before, _, after, _, quoted, long] = sample("x64").run(commands).answers;
    assert_eq!([after, quoted], [before, "it's".into()]);
    assert!(long.ends_with("0e+000"), "{long}");
    assert!(!sample("x64").answer("!for_each_module .reload /f @#ImageName").contains("C:."));
}

#[test]
fn the_checker_knows_of_input_lines_and_quiet_mode() {
    let problems =
        wdbg_debugger::language::diagnose("a 1000\r\nmov eax,1\r\n\r\neb 1000\n41\n\nsq\nr eax 1\nfrob");
    assert!(problems.len() == 1 && problems[0].message.contains("frob"), "{problems:?}");
}

#[test]
fn a_path_in_an_alias_is_still_that_path() {
    let folder = TempDir::with_prefix("{a;b}").unwrap();
    fs::copy(fixture("x64-crash/crash.dmp"), folder.path().join("crash.dmp")).unwrap();
    fs::write(folder.path().join("script"), ".printf \"${$arg0}\"").unwrap();
    let answer = wdbg(folder.path().join("crash.dmp")).answer("$$>a<${$CurrentDumpPath}/script");
    assert_eq!(answer, format!("{}/script", folder.path().display()));
}

#[test]
fn printf_is_cs_with_the_debuggers_additions() {
    sample("x64").check([
        (r#".printf "%d %u %#x %I64X %o %c|%5d|%-5d|%+05d|%.3d|%*d%%", -1, -1, 10, -1, 8, 41, 3, 3, 3, 3, 2, 1"#,
            "-1 4294967295 0x10 FFFFFFFFFFFFFFFF 10 A|    3|3    |+0003|003| 1%"),
        (r#".printf "%.2f %lf %e %g", 3fc00000, 3ff80000`00000000, @@(1500.0), @@(0.25f)"#, "1.50 1.500000 1.500000e+003 0.25"),
        (r#".printf "%p %y\n%.7ma %mu\t\"\\", 1, crash!g_version + 1, crash!g_version, crash!g_listener"#,
            "0000000000000001 crash!g_version+0x1 (00000001`40004001)\nJukebox Night shift\t\"\\"),
        (r#".printf /D "<b>a</b> <link cmd=\"? 2>1\">b</link> &lt;%c", '<'"#, "a b <<"),
        (r#".printf "%d %d", 1"#, r#"                        ^ Comma expected in '.printf "%d %d", 1'"#),
    ]);
}

const PROGRAM: &str = "$$ Counts.\n.for (r $t0 = 0; @$t0 < 2; r $t0 = @$t0 + 1)\n{\n  .if (@$t0)\n  {\n    .echo é ${$arg1}\n  }\n\n  .else\n  {\n    .echo ${/d:$arg2}\n  }\n}\n";

#[test]
fn a_script_runs_as_one_block_however_it_was_saved() {
    let crlf = PROGRAM.replace('\n', "\r\n");
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{crlf}").encode_utf16().flat_map(to_bytes))
    };
    let forms = [
        PROGRAM.into(),
        PROGRAM.replace('\n', "\r").into(),
        format!("\u{feff}{crlf}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for bytes in forms {
        let (_folder, console) = with_files(&[("my script.txt", &bytes)]);
        console.check([
            ("$$>a<\"my script.txt\" \"one two\"; .echo end", "0\né one two\nend"),
            ("$$><my script.txt; .echo end", "0\né ${$arg1}\nend"),
            ("$><my script.txt", "0\né ${$arg1}"),
        ]);
    }
}

#[test]
fn a_script_run_by_lines_echoes_them_and_outlives_an_error() {
    let (_folder, console) =
        with_files(&[("a;b", b"as x1 hello\r\n\r\n? nosuch\r\n$$<inner; .echo x1"), ("inner", b".echo in")]);
    let lines = "0:000> as x1 hello\n0:000> ? nosuch\nCouldn't resolve error at 'nosuch'\n0:000> $$<inner; .echo x1\n0:000> .echo in\nin\nhello\n";
    assert_contains(&console.text(&["$<a;b"]), lines);
}

#[test]
fn what_cannot_end_is_stopped_at_a_stated_limit() {
    let (_folder, console) = with_files(&[
        ("again", b"$$><again"),
        ("wide", b".\0e\0"),
        ("large", &[&b"$$><large;*"[..], &[b'x'; 4 << 20]].concat()),
    ]);
    console.check([
        ("$$><again; .echo after", "Blocks and scripts nest more than 256 deep."),
        (".while (1) { aS ${/v:w} ${w}${w}${w}${w}${w}${w}${w}${w}${w}${w}${w}${w}${w}${w}${w}${w} }", "With its aliases replaced, the line is longer than 16 MiB."),
        ("$$><large", "The blocks and scripts that are running hold more than 48 MiB."),
        ("$<missing", "Command file execution failed for 'missing': it was not found."),
        ("$<wide", "Command file execution failed for 'wide': it is not text, or is UTF-16 without a byte-order mark."),
    ]);
}

#[test]
fn a_log_gets_commands_output_and_errors() {
    let (folder, console) = with_files(&[("old.log", b"kept\n")]);
    console.check([
        (".logopen a b.log", "Opened log file 'a b.log'"),
        (".echo é; ? nosuch", "é\nCouldn't resolve error at 'nosuch'"),
        (".logappend old.log", "Closing open log file a b.log\nOpened log file 'old.log'"),
        (".logopen /u /d; .logfile", "Closing open log file old.log\nOpened log file 'crash.dmp.log'\nLog 'crash.dmp.log' open, Unicode"),
        (".logclose; .logfile", "Closing open log file crash.dmp.log\nNo log file open"),
        (".logopen no/folder", "Log file could not be opened: it was not found."),
    ]);
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    assert_eq!(
        String::from_utf8(read("a b.log")).unwrap(),
        "Opened log file 'a b.log'\n0:000> .echo é; ? nosuch\né\nCouldn't resolve error at 'nosuch'\n0:000> .logappend old.log\nClosing open log file a b.log\n"
    );
    assert!(
        read("old.log").starts_with(b"kept\nOpened") && read("crash.dmp.log").starts_with(b"\xff\xfeO\0p\0")
    );
    let stamped = sample("x64").within(&folder).answer(".logopen /t run.txt");
    assert!(stamped.contains("'run_") && stamped.contains("_20") && stamped.ends_with(".txt'"), "{stamped}");
}

#[test]
fn a_backslash_is_itself_in_a_string_after_an_at_sign() {
    sample("x64").check([
        (r#".echo @"a\n;b""#, r"a\n;b"),
        (r#".printf @"%d\n", 1"#, r"1\n"),
        (r#".foreach /s (w @"a\b c") { .echo w }"#, "a\\b\nc"),
        (r#"aS path @"C:\new\""#, ""),
        (r#".if ($spat(@"${path}", "*new*")) { .echo @"${path}" }"#, r"C:\new\"),
        (r#"s -[1]a crash!g_version L10 @"box""#, "0x00000001`40004004"),
    ]);
    assert_contains(&sample("x64").answer(r#".printf @"open"#), "Trailing quote missing");
}

#[test]
fn a_script_can_leave_the_temporaries_as_it_found_them() {
    let [pushed, popped, empty, full] = sample("x64")
        .run([
            "r $t0 = 1; .push /r; r $t0 = 2; .push /r /q; .push; r $t0 = 3",
            ".pop; r $t0; .pop /r /q; r $t0; .pop /r; r $t0",
            ".pop /r",
            ".while (1) { .push /r /q }",
        ])
        .answers;
    assert_eq!(pushed, "Pushed pseudo-register temporaries");
    assert_eq!(
        popped,
        "$t0=0000000000000003\n$t0=0000000000000002\nPopped pseudo-register temporaries\n$t0=0000000000000001"
    );
    assert_contains(&empty, "No pseudo temp state to pop");
    assert_eq!(full, "At most 1024 states can be pushed.");
}

#[test]
fn a_script_can_name_ntdll_and_print_the_time() {
    let [name, time] = sample("x64").run([".echo $ntdllsym", ".echotime"]).answers;
    assert_eq!(name, "ntdll");
    assert!(time.starts_with("Debugger (not debuggee) time: ") && time.ends_with("(UTC + 0:00)"), "{time}");
}

#[test]
fn printf_rounds_a_half_away_from_zero() {
    let command = r#".printf "%.0f %.2f %.1e %.20f", @@(2.5), @@(-0.125), @@(1.25), @@(0.5)"#;
    assert_eq!(sample("x64").answer(command), "3 -0.13 1.3e+000 0.50000000000000000000");
}
