"""Compiles the guest, unless that has been done for these sources."""

import fcntl
import hashlib
import json
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
KERNEL = HERE.parent
BUILDS = KERNEL.parent.parent / "target/tmp/guest"

CONSTANTS = {
    "KERNEL_BASE": 0xFFFF_F800_1200_0000,
    "DRIVER_BASE": 0xFFFF_F800_4560_0000,
    "HOARD_BASE": 0xFFFF_F800_4590_0000,
    "SPROCKET_BASE": 0xFFFF_F800_45A0_0000,
    "SECURE_BASE": 0xFFFF_F800_6000_0000,
    "SKCI_BASE": 0xFFFF_F800_6020_0000,
    "PTE_BASE": 0xFFFF_F680_0000_0000,
    "BAD_ADDRESS": 0xFFFF_A001_DEAD_0010,
    "USER_PAGE": 0x7FFD_0000,
    "SYSTEM_ROOT": 0x1A_A000,
    "APP_ROOT": 0x2B_B000,
    "SERVICE_ROOT": 0x2C_C000,
    "SHADOW_ROOT": 0x2D_D000,
    "SECURE_ROOT": 0x2E_E000,
    "KERNEL_ROOT_FIELD": 0x680,
    "TIMESTAMP": 0x65E0_0000,
}
EXPORTS = "PsLoadedModuleList,DATA PsInitialSystemProcess,DATA KiPcr0,DATA KiPcr1,DATA DbgBreakPoint"


def built():
    """The folder of the images, their PDBs, `boot.elf` and `symbols.json`."""
    sources = sorted(it for it in KERNEL.rglob("*") if it.suffix in (".c", ".h", ".S", ".py"))
    folder = BUILDS / hashlib.sha256(b"".join(it.read_bytes() for it in sources)).hexdigest()[:16]
    BUILDS.mkdir(parents=True, exist_ok=True)
    with open(BUILDS / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "symbols.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / "symbols.json").write_text(json.dumps(build(folder)))
    return folder


def build(folder):
    defines, symbols = dict(CONSTANTS, GUEST=1), dict(CONSTANTS)

    def run(command, *more):
        if subprocess.run([*command.split(), *more], cwd=folder, stdout=2).returncode != 0:
            raise SystemExit("The guest cannot be built.")

    def compile_all(target, flags, sources):
        values = [f"-D{name}={value:#x}" for name, value in defines.items()]
        run(f"clang-19 --target={target} -c -ffreestanding -mgeneral-regs-only {flags}", *values, *sources)
        return [it.with_suffix(".o").name for it in sources]

    def image(name, base, flags, *patterns):
        sources = [it for pattern in patterns for it in sorted(KERNEL.glob(pattern))]
        options = "-g -gcodeview -funwind-tables -fstack-usage -fms-extensions -fomit-frame-pointer -Wno-multichar"
        objects = compile_all("x86_64-pc-windows-msvc", options, sources)
        options = f"/out:{name} /base:{CONSTANTS[base]:#x} /timestamp:{CONSTANTS['TIMESTAMP']} {flags}"
        run(f"lld-link-19 /debug /nodefaultlib /subsystem:native /pdbaltpath:%_PDB% /map {options}", *objects)
        rows = map(str.split, (folder / name).with_suffix(".map").read_text().splitlines())
        own = {it[1]: int(it[2], 16) for it in rows if len(it) > 3 and it[2].startswith("ffff")}
        module = "nt" if name == "ntoskrnl.exe" else Path(name).stem
        symbols.update({f"{module}!{symbol}": address for symbol, address in own.items()})
        return own

    widget = image("widget.sys", "DRIVER_BASE", "/entry:DriverEntry", "driver/*.c")
    facts = {name: value for name, value in widget.items() if name.startswith(("Widget", "DriverEntry"))}
    for place, size, _ in map(lambda it: it.split("\t"), (folder / "widget.su").read_text().splitlines()):
        facts[place.split(":")[-1] + "_FRAME"] = int(size)
    file = (folder / "widget.sys").read_bytes()
    word = lambda at: int.from_bytes(file[at : at + 4], "little")
    defines.update(facts, DRIVER_SIZE=word(word(0x3C) + 0x50))
    exports = "".join(f" /export:{it}" for it in EXPORTS.split())
    image("ntoskrnl.exe", "KERNEL_BASE", "/entry:KiSystemStartup" + exports, "nt/*.[cS]", "guest/nt/*.[cS]")
    del defines["DriverEntry"]
    image("hoard.sys", "HOARD_BASE", "/entry:DriverEntry ntoskrnl.lib", "guest/drivers/hoard.c")
    image("sprocket.sys", "SPROCKET_BASE", "/entry:DriverEntry ntoskrnl.lib", "guest/drivers/sprocket.c")
    skci = image("skci.dll", "SKCI_BASE", "/dll /noentry", "guest/secure/skci.c")
    defines["SkciValidateImage"] = skci["SkciValidateImage"]
    image("securekernel.exe", "SECURE_BASE", "/entry:SkiSystemStartup", "guest/secure/securekernel.c")

    objects = compile_all("i386-elf", "-O1 -fno-pic -fno-strict-aliasing", [HERE / "boot/start.S", HERE / "boot/load.c"])
    run("ld.lld-19 -N -Ttext=0x400000 -o boot.elf", *objects)
    return {name: f"{value:#x}" for name, value in symbols.items()}
