//! What QEMU's stub leaves to its monitor: descriptor tables, the map of memory, ports, and the machine's buttons.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use wdbg_model::registers::x86::{DEBUG, GDTL, GDTR, IDTL, IDTR, LDTR, TR};
use wdbg_model::{Ports, Register, Registers};

use crate::gdb::client::{Answer, Client};
use crate::gdb::replies::number;

/// Each with its label in `info registers`, and which number after that it is.
const REGISTERS: [(Register, &str, usize); 12] = [
    (GDTR, "GDT=", 0),
    (GDTL, "GDT=", 1),
    (IDTR, "IDT=", 0),
    (IDTL, "IDT=", 1),
    (TR, "TR =", 0),
    (LDTR, "LDT=", 0),
    (DEBUG[0], "DR0=", 0),
    (DEBUG[1], "DR1=", 0),
    (DEBUG[2], "DR2=", 0),
    (DEBUG[3], "DR3=", 0),
    (DEBUG[4], "DR6=", 0),
    (DEBUG[5], "DR7=", 0),
];

#[derive(Clone)]
pub struct Monitor(pub Rc<Client>);

impl Monitor {
    /// Those that only the monitor shows. It cannot change them.
    pub fn own_registers() -> impl Iterator<Item = Register> {
        REGISTERS.into_iter().map(|it| it.0)
    }

    /// `cpu` is QEMU's number for the processor.
    pub fn add_registers(&self, cpu: u32, registers: &mut Registers) -> io::Result<()> {
        self.order(&format!("cpu {cpu}"))?;
        let text = self.ask("info registers")?;
        for (register, label, index) in REGISTERS {
            let word = text.split_once(label).and_then(|it| it.1.split_whitespace().nth(index));
            registers.set(register, word.and_then(number));
        }
        Ok(())
    }

    /// Where there is RAM or ROM, in order. Reading anything else may set a device off.
    pub fn memory_ranges(&self) -> io::Result<Vec<Range<u64>>> {
        let text = self.ask("info mtree -f")?;
        let view = text.split("FlatView #").find(|it| it.contains("AS \"memory\"")).unwrap_or_default();
        let range = |line: &str| {
            let (start, last) = line.split_whitespace().next()?.split_once('-')?;
            Some(number(start)?..number(last)?.checked_add(1)?)
        };
        let is_memory = |line: &&str| ["ram):", "rom):", "romd):"].iter().any(|it| line.contains(it));
        Ok(view.lines().filter(is_memory).filter_map(range).collect())
    }

    /// A command that prints nothing unless it fails.
    pub fn order(&self, command: &str) -> io::Result<()> {
        let answer = self.ask(command)?;
        if answer.trim().is_empty() { Ok(()) } else { Err(refusal(&answer)) }
    }

    fn ask(&self, command: &str) -> io::Result<String> {
        let answer = self.0.order(format!("qRcmd,{}", hex::encode(command)))?;
        let text = String::from_utf8_lossy(&self.0.take_output()).into_owned();
        if answer == Answer::Done { Ok(text) } else { Err(io::Error::other("The stub has no monitor.")) }
    }
}

impl Ports for Monitor {
    fn read(&self, port: u16, size: u8) -> io::Result<u32> {
        let answer = self.ask(&format!("i /{} {port:#x}", size_letter(size)))?;
        let value = answer.split_once("= 0x").and_then(|it| number(it.1.trim()));
        value.map(|it| it as u32).ok_or_else(|| refusal(&answer))
    }

    fn write(&self, port: u16, size: u8, value: u32) -> io::Result<()> {
        self.order(&format!("o /{} {port:#x} {value:#x}", size_letter(size)))
    }
}

fn size_letter(size: u8) -> char {
    match size {
        1 => 'b',
        2 => 'h',
        _ => 'w',
    }
}

fn refusal(answer: &str) -> io::Error {
    io::Error::other(format!("QEMU's monitor answers: {:.200}", answer.lines().next().unwrap_or_default()))
}
