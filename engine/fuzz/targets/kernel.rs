//! Kernel dumps of every type and checkpoints, their page tables, and the kernel's objects.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use wdbg_fuzz::{Damage, Subjects, is_kernel_dump};

const SUBJECTS: Subjects = Subjects {
    is_wanted: is_kernel_dump,
    commands: &[
        "vertarget\n.bugcheck\n.dumpdebug\n.enumtag\nlmv\nr",
        "!analyze -v",
        "kv\n~1s\nk\n!running -t\n!pcr\n!prcb\n!irql",
        "!pte @$ip\n!pte @$csp\n!vtop 0 @$csp\n!db 1000\ns -d @$csp L1000 0",
        "!process 0 7\n.process /p /r\n!peb",
        "!thread\n.thread\n!stacks 2",
        "!object \\\n!object \\Driver\n!object \\Device 7",
        "!drvobj widget 7\n!devobj Widget0\n!devstack Widget0",
        "!irp nt!CrashIrp 1\n!ioctlmap widget!DriverEntry",
        ".vtl 1\nlmv\nk\n.vtl 0",
        "!poolused 2\n!pool ffffc00000102100\n!poolfind *",
        "!sysinfo smbios\n!sysinfo machineid\n!sysinfo cpuinfo\n!errrec @$bug_param2",
    ],
};

fuzz_target!(|input: &[u8]| Damage::run(input));
fuzz_mutator!(|input: &mut [u8], size: usize, limit: usize, seed: u32| {
    SUBJECTS.mutate(input, size, limit, seed)
});
