//! `wdbg --sk`, through the reference providers, on the guest's stand-in for the Secure Kernel.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::dialogue::{Dialogue, eventually};
use crate::guest::{Guest, Request};
use crate::support::{Console, assert_contains, frames, shared, sites};
use crate::toolchain::has_programs;

const WDBG: &str = env!("CARGO_BIN_EXE_wdbg");
const ENTRY: &str = "securekernel!IumInvokeSecureService";
const CONTROL: &str = "control_transport";
const MEMORY: &str = "live_transport";

struct Bench {
    guest: Guest,
    folder: TempDir,
    profile: Value,
}

impl Bench {
    fn start(calls: Request) -> Option<Self> {
        let (guest, folder) = (Guest::start()?, tempfile::tempdir().unwrap());
        guest.serve(calls);
        let link = format!("--link {:?}", folder.path().join("link"));
        let control = format!("--gdb {} --entry {:#x}", guest.address, guest.symbol(ENTRY));
        let profile = json!({
            "vm_id": "0c4f7a52-9d1e-4b36-8a70-5e2d91c3b6f4",
            CONTROL: format!("{WDBG:?} sk-provider control {control} {link}"),
            MEMORY: format!("{WDBG:?} sk-provider memory {link}"),
        });
        Some(Bench { guest, folder, profile })
    }

    fn new() -> Option<Self> {
        Self::start(Request::StartSecureCalls)
    }

    fn with_writes(mut self) -> Self {
        self.profile["allow_memory_writes"] = true.into();
        self
    }

    fn trigger(&self) -> PathBuf {
        self.folder.path().join("trigger")
    }

    /// The command that starts a fault.
    fn spoil(&self) -> String {
        format!(".logopen {}", self.trigger().display())
    }

    fn save(&self, profile: &Value) -> String {
        let path = self.folder.path().join("profile.json");
        fs::write(&path, profile.to_string()).unwrap();
        path.display().to_string()
    }

    fn console(&self) -> Console {
        Console::of(self.guest.wdbg(&["--sk", &self.save(&self.profile)]))
    }

    fn spoilt(&self, provider: &str, fault: &str) -> Command {
        let meddle = concat!(env!("CARGO_MANIFEST_DIR"), "/../../test/kernel/guest/meddle");
        let mut profile = self.profile.clone();
        let line = profile[provider].as_str().unwrap();
        profile[provider] = format!("python3 {meddle:?} {fault} {:?} {line}", self.trigger()).into();
        fs::remove_file(self.trigger()).ok();
        self.guest.wdbg(&["--sk", &self.save(&profile)])
    }

    fn spoilt_from_the_start(&self, provider: &str, fault: &str) -> Console {
        let command = self.spoilt(provider, fault);
        fs::write(self.trigger(), "").unwrap();
        Console::of(command)
    }

    /// With the connection string of `wdbg kd-serve`.
    fn serve(&self) -> (Dialogue, String) {
        let mut server = Dialogue::start(self.guest.wdbg(&["kd-serve", "--sk", &self.save(&self.profile)]));
        server.read_to("windbg -k ");
        let connection = server.read_to("\n");
        (server, connection)
    }

    fn is_paused(&self) -> bool {
        !self.guest.monitor("info status").contains("running")
    }
}

#[test]
fn stops_steps_reads_and_resumes() {
    let Some(bench) = Bench::new() else { return };
    let [modules, secret, hit, stack, argument, out, _, again, counted, root] = bench
        .console()
        .run([
            "lm1m",
            "da securekernel!SkSecret",
            "bp securekernel!SkAdd; g",
            "k",
            "? @rcx",
            "r $t0 = @$ra; gu; ? @rip - @$t0",
            "r $t1 = poi(SkCallCount)",
            "g; t; ? @rip - SkAdd",
            "? poi(SkCallCount) - @$t1",
            "? @cr3",
        ])
        .answers;
    assert_eq!(modules, "securekernel\nskci");
    assert_contains(&bench.console().text(&[]), "Connected to Windows x64 target");
    assert_contains(&secret, "only VTL1 sees this");
    assert_contains(&hit, "Breakpoint 0 hit\nsecurekernel!SkAdd:");
    let stack = sites(&frames(&stack)).join(" ");
    assert!(stack.starts_with(&format!("securekernel!SkAdd {ENTRY}+")), "{stack}");
    assert_contains(&argument, "Evaluate expression: 256 =");
    assert_contains(&out, "Evaluate expression: 0 =");
    assert_contains(&again, "Evaluate expression: 4 =");
    assert_contains(&counted, "Evaluate expression: 3 =");
    assert_contains(&root, &format!("{:08x}", bench.guest.symbol("SECURE_ROOT")));
    bench.guest.assert_runs();
}

#[test]
fn debug_registers_watch_data_and_run_out() {
    let Some(bench) = Bench::new() else { return };
    let five =
        "bc *; bp SkAdd; bp SkAdd+4; bp SkCallNormalMode; bp KiSystemCall64; bp skci!SkciValidateImage; g";
    let [_, first, second, full, fewer] = bench
        .console()
        .run([
            "ba w8 SkCallCount",
            "g; r $t0 = poi(SkCallCount)",
            "g; ? poi(SkCallCount) - @$t0",
            five,
            "bc 0 1; g",
        ])
        .answers;
    assert_contains(&first, &format!("Breakpoint 0 hit\n{ENTRY}+"));
    assert_contains(&second, "Evaluate expression: 1 =");
    assert_contains(&full, "each breakpoint takes a debug register, and all four are in use");
    assert_contains(&fewer, " hit\n");
}

#[test]
fn another_processor_in_the_same_code_is_not_stopped_for() {
    let Some(bench) = Bench::start(Request::StartSecureCallsOnBoth) else { return };
    for vp in ["0", "1"] {
        let log = format!(r#"bp {ENTRY} 1 ".printf \"on %d\\n\", dwo(@rcx+4)"; g; g; g; g; g; g"#);
        let text = bench.console().with("--vp", vp).answer(&log);
        assert_eq!(text.matches(&format!("on {vp}\n")).count(), 6, "{text}");
    }
    assert_contains(&bench.console().with("--vp", "2").refusal(), "The machine has no processor 2.");
    bench.guest.assert_runs();
}

#[test]
fn nothing_is_written_unless_the_profile_allows_it() {
    let Some(mut bench) = Bench::new() else { return };
    let writes = ["eb SkSecret 'O'", "?? SkSecret[1] = 'N'", "!eb 9000 5a", "r rbx = 1234"];
    let look = "da SkSecret; !db 9000 L1; r rbx";
    let before = bench.console().answer("da SkSecret; !db 9000 L1");
    let [eb, assignment, physical, register, after] =
        bench.console().run([writes[0], writes[1], writes[2], writes[3], look]).answers;
    [eb, assignment, physical].iter().for_each(|it| assert_contains(it, "does not allow writes to memory"));
    assert_contains(&register, "does not allow writes to registers");
    assert!(after.starts_with(&before) && !after.ends_with("1234"), "{after}");

    bench = bench.with_writes();
    bench.profile["allow_register_writes"] = true.into();
    let all = format!("r $t0 = @rbx; {}; {look}; r rbx = @$t0", writes.join("; "));
    let [after, root, debug] = bench.console().run([&all, "r cr3 = 0", "r dr0 = 1"]).answers;
    ["ONly VTL1", " 5a ", "rbx=0000000000001234"].iter().for_each(|it| assert_contains(&after, it));
    assert_contains(&root, "cannot write cr3");
    assert_contains(&debug, "Set a breakpoint with ba");
    assert_contains(&bench.console().answer("da SkSecret"), "ONly VTL1");
}

#[test]
fn with_writes_breakpoints_are_many_and_never_show() {
    let Some(bench) = Bench::new().map(Bench::with_writes) else { return };
    let [before, _, hit, after] = bench
        .console()
        .run([
            "db SkAdd L4",
            "bp SkCallNormalMode \"gc\"; bp KiSystemCall64 \"gc\"; bp SkpReturnToNormalMode \"gc\"; bp SkAdd \"gc\"",
            "bp skci!SkciValidateImage \"db SkAdd L4\"; g",
            "db SkAdd L4",
        ])
        .answers;
    assert_contains(&hit, &format!("{before}\nskci!SkciValidateImage:"));
    assert_eq!(after, before);
    // An `int 3` that was left would halt it for good.
    assert_eq!(bench.console().answer("db SkAdd L4"), before);
    bench.guest.assert_runs();
}

#[test]
fn an_int3_of_its_own_is_an_exception_that_can_be_passed() {
    let Some(bench) = Bench::new().map(Bench::with_writes) else { return };
    // `int 3; xor eax, eax; ret`
    let patch = "eb KiSystemCall64+1 31 c0 c3; eb KiSystemCall64 cc";
    let [_, first, second] =
        bench.console().run([patch, "g; r $t0 = poi(SkCallCount)", "g; ? poi(SkCallCount) - @$t0"]).answers;
    assert_contains(&first, "Break instruction exception");
    assert_contains(&second, "Evaluate expression: 3 =");
}

#[test]
fn a_provider_that_is_not_as_agreed_is_refused() {
    let Some(bench) = Bench::new() else { return };
    for (provider, fault, cause) in [
        (CONTROL, "serves-other", "serves processor 1, which was not asked for"),
        (CONTROL, "cannot-await", "lacks the operation await_stop"),
        (CONTROL, "rambles", "a line of more than 64 KiB"),
        (CONTROL, "babbles", "a line that is no message"),
        (MEMORY, "dies", "The memory provider has ended, saying \"the driver is gone\""),
        (MEMORY, "has-other-root", "disagree on VTL1's CR3"),
        (MEMORY, "refuses-reads", "No Secure Kernel is found"),
    ] {
        assert_contains(&bench.spoilt_from_the_start(provider, fault).refusal(), cause);
        eventually(|| !bench.is_paused());
    }
}

#[test]
fn a_provider_that_goes_wrong_loses_the_target() {
    let Some(bench) = Bench::new() else { return };
    for (provider, fault, cause) in [
        (CONTROL, "serves-other", "The control provider has answered for another target."),
        (CONTROL, "reuses-epoch", "The control provider has issued an epoch for the second time."),
        (CONTROL, "dies", "The control provider has ended, saying \"the driver is gone\"."),
        (MEMORY, "babbles", "with \"OK 3\". Nothing is left armed."),
    ] {
        let text = Console::of(bench.spoilt(provider, fault)).text(&[&bench.spoil(), "t", "r rip"]);
        assert_contains(&text, "The target is lost: ");
        assert_contains(&text, cause);
        eventually(|| !bench.is_paused());
    }
}

#[test]
fn a_provider_that_hangs_is_given_up_on() {
    let Some(bench) = Bench::new() else { return };
    let spoil = format!("bp SkAdd \"{}; gc\"; g", bench.spoil());
    let text = Console::of(bench.spoilt(CONTROL, "hangs")).text(&[&spoil]);
    let armed = format!("dr0 at {:#x}", bench.guest.symbol("securekernel!SkAdd"));
    assert_contains(&text, &format!("has not answered for 10s. Still armed in VTL1: {armed}"));
    bench.guest.assert_runs();
}

#[test]
fn a_frugal_memory_provider_is_enough_to_read() {
    let Some(bench) = Bench::new().map(Bench::with_writes) else { return };
    let console = bench.spoilt_from_the_start(MEMORY, "is-frugal");
    let [hit, secret, write] = console.run(["bp SkAdd; g", "da SkSecret", "eb SkSecret 0"]).answers;
    assert_contains(&hit, "Breakpoint 0 hit");
    assert_contains(&secret, "only VTL1 sees this");
    assert_contains(&write, "offers no writes");
}

#[test]
fn an_int3_that_cannot_be_taken_out_is_named_and_the_machine_is_held() {
    let Some(bench) = Bench::new().map(Bench::with_writes) else { return };
    let spoil = format!("bp SkAdd \"{}\"; g", bench.spoil());
    let text = Console::of(bench.spoilt(MEMORY, "refuses-writes")).text(&[&spoil, "q"]);
    let armed = format!(
        "Still armed in VTL1: an int 3 at {:#x} (physical ",
        bench.guest.symbol("securekernel!SkAdd")
    );
    let (physical, rest) =
        text.split_once(&armed).unwrap_or_else(|| panic!("{text}")).1.split_once(')').unwrap();
    assert!(rest.starts_with(" in place of the byte 0x48; the hold on the processor."), "{text}");
    assert_contains(&bench.guest.monitor(&format!("xp /1bx {physical}")), "0xcc");
    assert!(bench.is_paused());
}

#[test]
fn a_failure_to_leave_is_told_at_q_and_at_the_end_of_the_input() {
    let Some(bench) = Bench::new() else { return };
    let told = "has ended, saying \"the driver is gone\". Still armed in VTL1: the hold on the processor.";
    assert_contains(&Console::of(bench.spoilt(CONTROL, "dies")).text(&[&bench.spoil(), "q"]), told);
    let output = Console::of(bench.spoilt(CONTROL, "dies")).output(&[&bench.spoil()]);
    assert_contains(&String::from_utf8_lossy(&output.stderr), told);
}

#[test]
fn a_pause_whose_reply_is_garbled_may_hold_the_processor() {
    let Some(bench) = Bench::new() else { return };
    let refusal = bench.spoilt_from_the_start(CONTROL, "garbles-pause").refusal();
    assert_contains(&refusal, "Still armed in VTL1: perhaps a hold on the processor.");
}

#[test]
fn a_trap_flag_that_a_step_copies_is_cleared_or_named() {
    let Some(mut bench) = Bench::new().map(Bench::with_writes) else { return };
    // What the fault disguises, and then `pop rax; xor eax, eax; ret`.
    bench.console().answer("eb KiSystemCall64 68 46 03 00 00 41 bb 46 03 00 00 58 31 c0 c3");
    let steps = r#"ba e1 KiSystemCall64; g; bc *; t; t; .printf "[%x %x]\n", poi(@rsp), @r11"#;
    let run = |bench: &Bench, commands: &[&str]| {
        bench.spoilt_from_the_start(MEMORY, "copies-trap-flag").text(commands)
    };
    let text = run(&bench, &[steps, "q"]);
    assert!(text.contains("[246 246]") && !text.contains("Still armed"), "{text}");

    bench.profile["allow_memory_writes"] = false.into();
    let text = run(&bench, &[steps, "q"]);
    assert_contains(&text, "[346 246]");
    let start = bench.guest.symbol("securekernel!KiSystemCall64");
    assert_contains(&text, &format!("VTL1: perhaps a copy of the trap flag, from the step at {start:#x}."));
    bench.guest.assert_runs();

    // As `popf` would bring it back.
    bench.profile["allow_register_writes"] = true.into();
    let text = run(&bench, &[steps, "r efl = @efl | 100; g", "? @efl & 100", "q"]);
    assert!(text.contains("Evaluate expression: 0 =") && !text.contains("Still armed"), "{text}");
}

#[test]
fn a_bad_profile_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let whole = |control: &str| json!({ "vm_id": "x", CONTROL: control, MEMORY: "false" }).to_string();
    for (text, cause) in [
        ("{\n\"vm_id\": 5}".into(), "line 2"),
        (r#"{"vm_id": "x"}"#.into(), "missing field `control_transport`"),
        (r#"{"allow_memory_write": true}"#.into(), "unknown field `allow_memory_write`"),
        (whole("./absent"), "The control provider, \"./absent\", cannot be started"),
        (format!("\u{feff}{}", whole("echo windbg-mcp-sk-control/1")), "speaks \"windbg-mcp-sk-control/1\""),
        // No shell reads it.
        (whole("true ; echo windbg-mcp-sk-control/1"), "The control provider has ended."),
        (whole("yes"), "has printed 64 lines"),
    ] {
        let (path, mut command) = (folder.path().join("profile.json"), Command::new(WDBG));
        fs::write(&path, text).unwrap();
        command.arg("--offline");
        assert_contains(&Console::of(command).with("--sk", &path).refusal(), cause);
    }
}

#[test]
fn kd_serve_offers_it_to_our_client_under_the_same_policy() {
    let Some(bench) = Bench::new() else { return };
    let (_server, connection) = bench.serve();
    let [hit, step, write, secret] = Console::of(bench.guest.wdbg(&["-k", &connection]))
        .run(["bp securekernel!SkAdd; g", "t", "eb securekernel!SkSecret 0", "da securekernel!SkSecret"])
        .answers;
    assert_contains(&hit, "Breakpoint 0 hit\nsecurekernel!SkAdd:");
    assert_contains(&step, "securekernel!SkAdd+0x4:");
    assert_contains(&write, "Unable to write memory");
    assert_contains(&secret, "only VTL1 sees this");
    bench.guest.assert_runs();
}

#[test]
fn microsofts_engine_stops_steps_and_reads_it() {
    let Some((shared, bench)) = shared().filter(|_| has_programs(&["wine"])).zip(Bench::new()) else {
        return;
    };
    let (_server, connection) = bench.serve();
    let [add, secret] = ["securekernel!SkAdd", "securekernel!SkSecret"].map(|it| bench.guest.symbol(it));
    let mut cdb = Command::new(shared.join("oracle/cdb"));
    cdb.args(["-k", &connection]).arg("-y").arg(&bench.guest.folder);
    for command in [&format!("bp {add:#x}"), "g", "t", "r rip", "k", &format!("da {secret:#x}"), "bc *"] {
        cdb.args(["-c", command]);
    }
    let text = String::from_utf8_lossy(&cdb.output().unwrap().stdout).into_owned();
    let expected =
        ["Breakpoint 0 hit", &format!("rip={:016x}", add + 4), "!IumInvokeSecureService+", "only VTL1"];
    expected.iter().for_each(|it| assert_contains(&text, it));
}
