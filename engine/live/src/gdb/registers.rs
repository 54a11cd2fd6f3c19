//! Which registers a stub has, from its target description, and their values.

use std::io;

use wdbg_model::registers::{arm64, x86};
use wdbg_model::{Arch, Register, Registers};

use super::client::{Answer, Client, is_refusal};
use super::packets::nonsense;
use super::xml::{self, Element};

/// Of the documents that make up a description.
const INCLUDE_LIMIT: u32 = 64;
const ELEMENT_LIMIT: usize = 1 << 16;
/// In the order of their numbers in instructions.
const GENERAL: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const SPECIAL: [(&str, Register); 23] = [
    ("rip", x86::IP),
    ("eip", x86::IP),
    ("eflags", x86::FLAGS),
    ("cs", x86::CS),
    ("ss", x86::SS),
    ("ds", x86::DS),
    ("es", x86::ES),
    ("fs", x86::FS),
    ("gs", x86::GS),
    ("fctrl", x86::FP_CONTROL),
    ("fstat", x86::FP_STATUS),
    ("ftag", x86::FP_TAG),
    ("fiseg", x86::FP_IP_SELECTOR),
    ("fioff", x86::FP_IP),
    ("foseg", x86::FP_DATA_SELECTOR),
    ("fooff", x86::FP_DATA),
    ("fop", x86::FP_OPCODE),
    ("mxcsr", x86::MXCSR),
    ("cr0", x86::CR0),
    ("cr2", x86::CR2),
    ("cr3", x86::CR3),
    ("cr4", x86::CR4),
    ("cr8", x86::CR8),
];
const SPECIAL_ARM64: [(&str, Register); 5] = [
    ("sp", arm64::SP),
    ("pc", arm64::PC),
    ("cpsr", arm64::CPSR),
    ("fpsr", arm64::FPSR),
    ("fpcr", arm64::FPCR),
];

/// The registers of whichever thread is selected.
pub struct Layout {
    pub arch: Arch,
    /// In order of their numbers, which is that of a `g` packet.
    slots: Vec<Slot>,
}

struct Slot {
    name: String,
    /// `None` for one that the model lacks.
    register: Option<Register>,
    number: u32,
    /// In characters of a `g` packet.
    offset: usize,
    length: usize,
}

impl Layout {
    /// `expected` is the processor that a stub is taken to have if it does not say.
    pub fn read(client: &Client, expected: Option<Arch>) -> io::Result<Self> {
        let mut elements = Vec::new();
        include(client, "target.xml", &mut elements, &mut 0)?;
        let arch = match elements.iter().find(|it| it.name == "architecture").map(|it| &*it.text) {
            Some("i386:x86-64") => Some(Arch::X64),
            Some("i386" | "i8086") => Some(Arch::X86),
            Some("aarch64") => Some(Arch::Arm64),
            Some(other) => {
                return Err(io::Error::other(format!(
                    "The stub's processor is {:.32}. Only x64, x86 and ARM64 can be debugged.",
                    other.escape_debug().to_string()
                )));
            }
            None => None,
        };
        let (mut described, mut next) = (Vec::new(), 0u32);
        for register in elements.iter().filter(|it| it.name == "reg") {
            let number = register.get("regnum").map_or(Some(next), |it| it.parse().ok());
            let bits =
                register.get("bitsize").and_then(|it| it.parse::<u32>().ok()).filter(|&it| it <= 1 << 20);
            let (number, bits) = number.zip(bits).ok_or_else(|| nonsense("a register of no known size"))?;
            described.push((number, register.get("name").unwrap_or_default().to_owned(), bits));
            next = number.saturating_add(1);
        }
        let by_name = described.iter().find_map(|it| match &*it.1 {
            "rip" => Some(Arch::X64),
            "eip" => Some(Arch::X86),
            "x30" => Some(Arch::Arm64),
            _ => None,
        });
        let arch = arch.or(by_name).or(expected).ok_or_else(|| {
            io::Error::other("The stub does not say what its processor is. Name its program's ELF file too.")
        })?;
        if described.is_empty() {
            described = (0..).zip(usual(arch)).map(|(number, (name, bits))| (number, name, bits)).collect();
        }
        described.sort();
        let slots = described.into_iter().scan(0, |end, (number, name, bits)| {
            let (offset, length) = (*end, 2 * bits.div_ceil(8) as usize);
            *end += length;
            Some(Slot { register: register_named(arch, &name), name, number, offset, length })
        });
        Ok(Layout { arch, slots: slots.collect() })
    }

    pub fn values(&self, client: &Client) -> io::Result<Registers> {
        let (mut registers, all) = (Registers::new(self.arch), client.ask("g")?);
        if is_refusal(&all) {
            return Ok(registers);
        }
        if !all.iter().all(|it| it.is_ascii_hexdigit() || *it == b'x') {
            return Err(client.senseless(b"g"));
        }
        let mut may_ask = true;
        for (slot, register) in self.known() {
            let value = match all.get(slot.offset..slot.offset + slot.length) {
                Some(digits) => value_of(digits),
                None if may_ask => {
                    let reply = client.ask(format!("p{:x}", slot.number))?;
                    may_ask = !reply.is_empty();
                    value_of(&reply)
                }
                None => None,
            };
            registers.set_wide(register, value);
        }
        Ok(registers)
    }

    /// Writes those that differ.
    pub fn change(&self, client: &Client, old: &Registers, new: &Registers) -> io::Result<()> {
        for (slot, register) in self.known() {
            if let Some(value) = new.get_wide(register).filter(|&it| Some(it) != old.get_wide(register)) {
                slot.write(client, value)?;
            }
        }
        Ok(())
    }

    /// Sets the register by which Linux knows that a thread is in a system call, and gives what it held.
    pub fn replace_system_call(&self, client: &Client, number: u128) -> io::Result<Option<u128>> {
        let Some(slot) = self.slots.iter().find(|it| it.name.starts_with("orig_")) else { return Ok(None) };
        let old = slot.read(client)?;
        slot.write(client, number).map(|()| old)
    }

    /// Where the thread's own variables are.
    pub fn thread_pointer(&self, client: &Client) -> Option<u64> {
        self.named(client, if self.arch == Arch::Arm64 { "tpidr" } else { "fs_base" })
    }

    /// By the stub's name for it.
    pub fn named(&self, client: &Client, name: &str) -> Option<u64> {
        Some(self.slots.iter().find(|it| it.name == name)?.read(client).ok()?? as u64)
    }

    pub fn set_named(&self, client: &Client, name: &str, value: u64) -> io::Result<()> {
        let slot = self.slots.iter().find(|it| it.name == name);
        slot.ok_or_else(|| io::Error::other(format!("The stub has no {name}.")))?.write(client, value.into())
    }

    fn known(&self) -> impl Iterator<Item = (&Slot, Register)> {
        self.slots.iter().filter_map(|it| Some((it, it.register?)))
    }
}

impl Slot {
    fn read(&self, client: &Client) -> io::Result<Option<u128>> {
        Ok(client.ask("g")?.get(self.offset..self.offset + self.length).and_then(value_of))
    }

    fn write(&self, client: &Client, value: u128) -> io::Result<()> {
        let digits =
            format!("{:0<1$.1$}", hex::encode(value.to_le_bytes()), self.length.min(u16::MAX.into()));
        let mut answer = client.order(format!("P{:x}={digits}", self.number))?;
        if answer == Answer::Unsupported
            && let mut all = client.ask("g")?
            && let Some(place) = all.get_mut(self.offset..self.offset + digits.len())
        {
            place.copy_from_slice(digits.as_bytes());
            answer = client.order([b"G", &all[..]].concat())?;
        }
        let refusal = || io::Error::other(format!("The stub refuses to change {}.", self.name));
        (answer == Answer::Done).then_some(()).ok_or_else(refusal)
    }
}

fn include(client: &Client, name: &str, all: &mut Vec<Element>, count: &mut u32) -> io::Result<()> {
    *count += 1;
    for element in xml::elements(&client.read_object("features", name)?.unwrap_or_default())? {
        if *count > INCLUDE_LIMIT || all.len() > ELEMENT_LIMIT {
            return Err(nonsense("a target description that does not end"));
        }
        match element.get("href").filter(|_| element.name == "xi:include") {
            Some(name) => include(client, name, all, count)?,
            None => all.push(element),
        }
    }
    Ok(())
}

/// `None` for the crosses that stand for a value that the stub does not have.
fn value_of(digits: &[u8]) -> Option<u128> {
    let bytes = hex::decode(digits).ok().filter(|it| !it.is_empty())?;
    Some(bytes.iter().take(16).rfold(0, |value, &it| value << 8 | u128::from(it)))
}

fn register_named(arch: Arch, name: &str) -> Option<Register> {
    let numbered = |prefix, limit| name.strip_prefix(prefix)?.parse::<u8>().ok().filter(|&it| it < limit);
    let special = |table: &[(&str, Register)]| table.iter().find(|it| it.0 == name).map(|it| it.1);
    if arch == Arch::Arm64 {
        // With SVE, each vector is the low part of a longer one.
        let vector = || numbered("v", 32).or(numbered("z", 32)).map(arm64::v);
        return numbered("x", 31).map(arm64::x).or_else(vector).or_else(|| special(&SPECIAL_ARM64));
    }
    let prefix = if arch == Arch::X64 { "r" } else { "e" };
    let general = GENERAL.iter().position(|&it| name.strip_prefix(prefix) == Some(it)).map(|it| it as u8);
    (general.or(numbered("r", 16)).map(x86::general))
        .or_else(|| numbered("xmm", 16).map(x86::xmm))
        .or_else(|| numbered("st", 8).map(x86::st))
        .or_else(|| special(&SPECIAL))
}

/// What GDB assumes of a stub that describes none, with their sizes in bits.
fn usual(arch: Arch) -> Vec<(String, u32)> {
    let named = |names: &str, bits| Vec::from_iter(names.split(' ').map(|it| (it.to_owned(), bits)));
    let numbered = |prefix, numbers: std::ops::Range<u8>, bits| {
        Vec::from_iter(numbers.map(|it| (format!("{prefix}{it}"), bits)))
    };
    let rest_of_x86 = |vectors| {
        let control = named("fctrl fstat ftag fiseg fioff foseg fooff fop", 32);
        let (segments, vectors) = (named("eflags cs ss ds es fs gs", 32), numbered("xmm", 0..vectors, 128));
        [segments, numbered("st", 0..8, 80), control, vectors, named("mxcsr", 32)].concat()
    };
    match arch {
        Arch::X86 => [named("eax ecx edx ebx esp ebp esi edi eip", 32), rest_of_x86(8)].concat(),
        Arch::X64 => {
            let first = named("rax rbx rcx rdx rsi rdi rbp rsp", 64);
            [first, numbered("r", 8..16, 64), named("rip", 64), rest_of_x86(16)].concat()
        }
        Arch::Arm64 => {
            let general = [numbered("x", 0..31, 64), named("sp pc", 64), named("cpsr", 32)].concat();
            [general, numbered("v", 0..32, 128), named("fpsr fpcr", 32)].concat()
        }
    }
}
