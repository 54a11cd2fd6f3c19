//! The commands and tools for processors, processes, threads, objects and drivers.

use serde_json::{Value, json};
use wdbg_protocol::tools;

use super::formats::functions;
use super::writer::{Format, KernelDump, Machine, SERVICE_ROOT, Saved, USER_PAGE, USER_TEXT};
use crate::recorder::{Recorder, offline};
use crate::support::{assert_contains, corpus, hex, wdbg};

const POLL_STACK: [&str; 7] = [
    "nt!KiSwapContext",
    "nt!KiSwapThread",
    "nt!KiCommitThreadWait",
    "nt!KeWaitForSingleObject",
    "widget!WidgetPoll",
    "nt!PspSystemThreadStartup",
    "nt!KiStartSystemThread",
];

fn on_each_machine(check: impl Fn(&KernelDump, &Saved)) {
    for dump in Machine::ALL.into_iter().filter_map(KernelDump::new) {
        eprintln!("{:?}", dump.machine);
        check(&dump, &dump.save(Format::Bitmap));
    }
}

/// Where a field is, by the PDB.
fn field(dump: &KernelDump, ty: &str, base: u64, path: &str) -> u64 {
    let answer =
        dump.save(Format::Bitmap).open().answer(&format!("? @@c++(&((nt!{ty} *){base:#x})->{path})"));
    hex(answer.rsplit(' ').next().unwrap()).expect(&answer)
}

/// The session with addresses in the images masked, since they move whenever the kernel's sources change.
fn masked(saved: &Saved, commands: &[&str]) -> String {
    let mut text = saved.open().text(&[&[".lines -d"], commands].concat());
    text = text[text.find(&format!("kd> {}", commands[0])).unwrap()..].to_owned();
    for prefix in ["000000001200", "fffff8001200", "fffff800`1200", "fffff8004560", "fffff800`4560"] {
        let starts = Vec::from_iter(text.match_indices(prefix).map(|it| it.0 + prefix.len()));
        starts.into_iter().for_each(|at| text.replace_range(at..at + 4, "...."));
    }
    text
}

#[test]
fn layouts() {
    let Some(dump) = KernelDump::new(Machine::X64) else { return };
    let saved = dump.save(Format::Bitmap);
    let processes = [
        "!process 0 0",
        "!process",
        "!process 4 4",
        "!thread",
        "!thread -p -t 2bc e",
        "!stacks",
        "!stacks 2 Widget!",
    ];
    insta::assert_snapshot!("processes", masked(&saved, &processes));
    insta::assert_snapshot!(
        "processors",
        masked(&saved, &["!running", "!running -it", "!pcr 1", "!prcb", "!irql"])
    );
    let drivers =
        ["!drvobj widget 7", r"!devobj \Device\00000001", "!devstack Widget0", "!irp nt!CrashIrp 1"];
    insta::assert_snapshot!("drivers", masked(&saved, &drivers));
    let objects =
        [r"!object \", r"!object \driver", r"!object \??\Widget 39", "!object poi(nt!IoDriverObjectType) 11"];
    insta::assert_snapshot!("objects", masked(&saved, &objects));
}

#[test]
fn processes_are_found_by_address_id_name_and_session() {
    on_each_machine(|dump, saved| {
        let commands = [
            "!process nt!ServiceProcess 0",
            "!process 2b8 0",
            "!process 0 0 SERVICE.EXE",
            "!process /s 0 0 0",
        ];
        for answer in saved.open().run(commands).answers {
            assert_eq!(
                answer.matches("PROCESS ").count() - answer.matches("PROCESS DUMP").count(),
                1,
                "{answer}"
            );
            assert_contains(&answer, &format!("PROCESS {:x}\n", dump.symbol("ServiceProcess")));
            assert_contains(
                &answer,
                "SessionId: 0  Cid: 02b8    Peb: 7ffd0000  ParentCid: 0004\n    DirBase: 002cc000",
            );
        }
        saved.open().check([("!process 999", "No process was found with the id 999.")]);
    });
}

#[test]
fn processes_are_found_by_a_module_in_their_own_memory() {
    let Some(mut dump) = KernelDump::new(Machine::X64) else { return };
    let [loader, entry, name] = [0x400, 0x600, 0x800].map(|it| USER_PAGE + it);
    let words = [
        (USER_PAGE + 0x18, loader),
        (loader + 0x10, entry),
        (entry, loader + 0x10),
        (entry + 0x58, 10),
        (entry + 0x60, name),
    ];
    words.into_iter().for_each(|(address, value)| dump.write_pointer(address, value));
    dump.write(name, b"a\0.\0d\0l\0l\0");
    let [found, none] =
        dump.save(Format::Full).open().run(["!process /m a.dll 0 0", "!process /m b.dll 0 0"]).answers;
    assert_eq!((found.matches("Image: ").count(), none.matches("Image: ").count()), (1, 0));
    assert_contains(&found, "Image: app.exe");
}

#[test]
fn a_thread_that_is_switched_out_has_its_stack() {
    on_each_machine(|dump, saved| {
        let commands = [
            ".thread nt!PollThread",
            "k",
            "!thread -1 2",
            ".thread",
            "k",
            "!thread nt!PollThread e",
            "!stacks 1",
        ];
        let [switched, stack, current, _, own, thread, stacks] = saved.open().run(commands).answers;
        assert_eq!(
            switched.replace('`', ""),
            format!("Implicit thread is now {:x}", dump.symbol("PollThread"))
        );
        assert_eq!(functions(&stack), POLL_STACK);
        assert_eq!(functions(&thread), POLL_STACK);
        assert_contains(&current, "Cid 0004.0014");
        assert_contains(&current, &format!("{:x}  SynchronizationEvent", dump.symbol("PollEvent")));
        assert_eq!(functions(&own)[0], "nt!KeBugCheckEx");
        for blocker in
            ["nt!ExpWorkerThread", "widget!WidgetPoll", "Stack paged out", "nt!NtWaitForMultipleObjects"]
        {
            assert_contains(&stacks, &format!("Blocked    {blocker}"));
        }
        saved.open().check([(".thread nt!PagedOutThread", "Kernel stack not resident.")]);
    });
}

#[test]
fn user_memory_follows_the_chosen_process() {
    on_each_machine(|_, saved| {
        let (read, context) = (format!("da {USER_TEXT:x}"), format!(".context {SERVICE_ROOT:x}"));
        let cases = [
            (".process nt!ServiceProcess", "service.exe"),
            (".thread /p nt!ServiceThread", "service.exe"),
            (&context, "service.exe"),
            (".thread nt!ServiceThread", "app.exe"),
            (".process nt!ServiceProcess; .process", "app.exe"),
            (&format!("{context}; .context 0"), "app.exe"),
            ("!process nt!ServiceProcess 17", "app.exe"),
            (".process nt!ServiceProcess; ~0s", "app.exe"),
            (".context 5000", "app.exe"),
            (".process nt!PollThread", "app.exe"),
        ];
        for (command, name) in cases {
            let [_, text] = saved.open().run([command, &read]).answers;
            assert!(text.contains(name), "{command}: {text}");
        }
        let [_, root, process] = saved.open().run([cases[0].0, ".context", "!process -1 0"]).answers;
        assert_eq!(root, "User-mode page directory base is 2cc000");
        assert_contains(&process, "Image: service.exe");
    });
}

#[test]
fn drivers_and_devices_are_found_by_name_path_link_and_address() {
    on_each_machine(|dump, saved| {
        let [driver, device] = ["WidgetDriver", "WidgetDevice"].map(|it| format!("{:x}", dump.pointer(it)));
        for answer in saved
            .open()
            .run(["!drvobj WIDGET 2", r"!drvobj \driver\widget 2", &format!("!drvobj {driver} 2")])
            .answers
        {
            assert_contains(&answer, &format!("Driver object ({driver}) is for:\n \\Driver\\Widget\n"));
            let routine = dump.symbol("WidgetDeviceControl");
            assert_contains(&answer, &format!("{routine:x}\twidget!WidgetDeviceControl\n[0f]"));
        }
        let commands = ["!devobj widget0", r#"!devobj "\\.\Widget""#, "!devobj poi(nt!WidgetDevice)"];
        for answer in saved.open().run(commands).answers {
            assert_contains(
                &answer,
                &format!("({device}) is for:\n Widget0 \\Driver\\Widget DriverObject {driver}\n"),
            );
        }
        let [irp, pcr] = saved.open().run(["!irp nt!CrashIrp", "!pcr 1"]).answers;
        assert_contains(&irp, &format!(">[IRP_MJ_DEVICE_CONTROL(e), N/A(0)]\n            0 e0 {device} "));
        assert_contains(&irp, "Args: 00000020 00000010 00222004 00000000");
        assert_contains(&pcr, &format!("KPCR for Processor 1 at {:x}:", dump.symbol("KiPcr1")));
        saved.open().check([
            ("!drvobj afd", r"Object \Driver\afd not found."),
            ("!drvobj nt", r"Object \Driver\nt not found."),
            (r"!object \Driver\Widget\x", r"Object \Driver\Widget\x not found."),
            (
                &format!("!drvobj {device}"),
                &format!("{device} is not a driver object: its type is 0x3 rather than 0x4."),
            ),
            (&format!("!irp {device}"), &format!("{device} is not an IRP: its type is 0x3 rather than 0x6.")),
            ("!prcb 2", "There is no processor 2: the machine has 2."),
        ]);
    });
}

#[test]
fn damaged_lists_end_with_a_notice() {
    let Some(mut dump) = KernelDump::new(Machine::X64) else { return };
    let [widget, control, filter] =
        ["WidgetDevice", "ControlDevice", "FilterDevice"].map(|it| dump.pointer(it));
    let links = |process| field(&dump, "_EPROCESS", dump.symbol(process), "ActiveProcessLinks");
    let entry = dump.pointer_at(dump.pointer("DriverDirectory") + 19 * 8);
    let target = field(&dump, "_OBJECT_SYMBOLIC_LINK", dump.pointer("WidgetLink"), "LinkTarget");
    let damage = [
        (links("ServiceProcess"), links("AppProcess")),
        (field(&dump, "_KTHREAD", dump.symbol("PollThread"), "ThreadListEntry"), dump.machine.bad_address()),
        (field(&dump, "_DEVICE_OBJECT", control, "NextDevice"), widget),
        (field(&dump, "_DEVICE_OBJECT", filter, "AttachedDevice"), widget),
        (entry, entry),
        (target, 20),
        (target + 8, USER_TEXT),
    ];
    damage.into_iter().for_each(|(address, value)| dump.write_pointer(address, value));
    dump.write(USER_TEXT, &Vec::from_iter(r"\??\Widget".bytes().flat_map(|it| [it, 0])));
    let commands =
        ["!process 0 4", "!drvobj widget", "!devstack Widget0", r"!object \Driver", r"!devobj \??\Widget"];
    let transcript = dump.save(Format::Bitmap).open().run(commands);
    let [processes, _, stack, _, link] = &transcript.answers;
    // Once the list is broken, the idle process is added for its thread that was running.
    assert_eq!((processes.matches("Image: ").count(), processes.matches("THREAD ").count()), (4, 6));
    assert_eq!(stack.matches(r"\Driver\").count(), 3);
    assert_contains(link, "go round in a circle");
    for list in ["processes", "devices leads", "devices above", "directory"] {
        transcript.assert_notice(&[list, "where it has been before"]);
    }
    transcript.assert_notice(&["list of threads", "not in the dump"]);
}

#[test]
fn without_the_kernels_symbols_the_debugger_data_and_a_drivers_types_serve() {
    let Some(dump) = KernelDump::new(Machine::X64) else { return };
    let saved = dump.save(Format::Bitmap).without(&["ntoskrnl.pdb"]);
    let [poll, irp] = ["PollThread", "CrashIrp"].map(|it| dump.symbol(it));
    let commands =
        ["!process 0 0", &format!("!thread {poll:x}"), "!irql", r"!object \", &format!("!irp {irp:x}")];
    let transcript = saved.open().run(commands);
    let [processes, thread, irql, object, irp] = &transcript.answers;
    assert_contains(processes, "Cid: ????    Peb: 7ffd0000  ParentCid: 02b8\n    DirBase: 002bb000");
    assert_contains(thread, "WAIT: (Executive)");
    assert_contains(thread, "widget!WidgetPoll");
    assert_contains(irql, "This needs nt!_KPRCB");
    assert_contains(object, "This needs nt!ObpRootDirectoryObject");
    assert_contains(irp, r"\Driver\Widget");
    transcript.assert_notice(&["nt!_eprocess"]);
}

#[test]
fn a_real_small_dump_without_symbols_shows_the_thread_that_crashed() {
    let Some(corpus) = corpus() else { return };
    let files = walkdir::WalkDir::new(corpus).into_iter().map(|it| it.unwrap().into_path());
    let path = files.into_iter().find(|it| it.ends_with("win10_arm64_mem.dmp")).unwrap();
    let [implicit, thread, process, running, stacks] =
        wdbg(path).run([".thread", "!thread", "!process -1 0", "!running -i", "!stacks"]).answers;
    let address = implicit.rsplit(' ').next().unwrap().replace('`', "");
    assert_contains(&thread, &format!("THREAD {address} "));
    assert_contains(&thread, "RUNNING on processor");
    assert_contains(&process, "    Image: ");
    assert!(!process.contains("<Unknown>"), "{process}");
    assert_contains(&running, &address);
    assert_contains(&stacks, &format!("{address}  RUNNING"));
}

#[test]
fn tools_give_the_same_as_data() {
    on_each_machine(|dump, saved| {
        let (mut session, _) = Recorder::open(&saved.path(), offline());
        let mut call = |name: &str, arguments: Value| {
            let result =
                tools::all().find(|it| it.name == name).unwrap().run.unwrap()(&mut session, arguments);
            result.structured.ok_or(result.text)
        };
        let address = |name| json!(format!("{:#018x}", dump.pointer(name)));

        let driver = call("driver_object", json!({ "name": "widget" })).unwrap();
        assert_eq!(driver["devices"], json!([address("WidgetDevice"), address("ControlDevice")]));
        assert_eq!(driver["dispatch"][14]["major_function"], "IRP_MJ_DEVICE_CONTROL");
        assert_contains(driver["dispatch"][14]["routine"]["symbol"].as_str().unwrap(), "WidgetDeviceControl");

        let device = call("device_object", json!({ "device": address("WidgetDevice") })).unwrap();
        let stack = Vec::from_iter(device["stack"].as_array().unwrap().iter().map(|it| &it["driver_name"]));
        assert_eq!(stack, [r"\Driver\Filter", r"\Driver\Widget", r"\Driver\PnpManager"]);
        assert_eq!(
            (&device["name"], &device["instance_path"]),
            (&json!("Widget0"), &json!(r"ROOT\WIDGET\0000"))
        );

        let irp = call("irp_stack", json!({})).unwrap();
        assert_eq!(call("irp_stack", json!({ "irp": "nt!CrashIrp" })).as_ref(), Ok(&irp));
        let current = irp["locations"].as_array().unwrap().iter().find(|it| it["current"] == true).unwrap();
        assert_eq!(current["device"], address("WidgetDevice"));
        assert_eq!(
            current["control"],
            json!({ "code": "0x00222004", "input_length": 16, "output_length": 32 })
        );

        assert_contains(&call("driver_object", json!({ "name": "absent" })).unwrap_err(), "not found");
    });
}

#[test]
fn a_bug_check_that_names_a_request_a_device_or_a_driver_blames_its_owner() {
    let Some(mut dump) = KernelDump::new(Machine::X64) else { return };
    // Takes the driver off the stack.
    dump.write(dump.symbol("CrashThreadTop"), &[0; 0x400]);
    let [irp, physical, device, driver] = [
        dump.symbol("CrashIrp"),
        dump.pointer("PhysicalDevice"),
        dump.pointer("WidgetDevice"),
        dump.pointer("WidgetDriver"),
    ];
    let cases = [
        ([0x9f, 3, physical, 0, irp], "holds the request"),
        ([0x9f, 1, device, 0, 0], "owns the device"),
        ([0x9f, 2, 0, 0, driver], "has the driver object"),
    ];
    for (bug_check, reason) in cases {
        dump.write(dump.symbol("KiBugCheckData"), &bug_check.map(u64::to_le_bytes).concat());
        let report = dump.save(Format::Bitmap).open().answer("!analyze -v");
        assert_contains(
            &report,
            &format!("The likely driver is widget.sys, with medium confidence: it {reason}"),
        );
    }
}
