//! Unwinding from every instruction of two programs, against the callers that a tracer saw them have.
//! `test/fixtures/src/tracer.c` describes the traces.

use std::collections::BTreeMap;
use std::fs;

use crate::builder::{Cpu, Dump, Module, Thread};
use crate::support::{Frame, fixture, frames, hex};

const X64_PRESERVED: [&str; 8] = ["rbx", "rbp", "rsi", "rdi", "r12", "r13", "r14", "r15"];

type Registers = BTreeMap<String, u64>;

#[derive(Clone, Default)]
struct Stop {
    registers: Registers,
    stack: BTreeMap<u64, u64>,
    /// Outermost first.
    callers: Vec<Caller>,
}

#[derive(Clone)]
struct Caller {
    pc: u64,
    sp: u64,
    registers: Registers,
}

struct Program {
    name: &'static str,
    cpu: Cpu,
    base: u64,
    pc: &'static str,
    sp: &'static str,
}

const X64: Program = Program { name: "x64-steps", cpu: Cpu::X64, base: 0x1_4000_0000, pc: "rip", sp: "rsp" };
const X86: Program = Program { name: "x86-steps", cpu: Cpu::X86, base: 0x40_0000, pc: "eip", sp: "esp" };

impl Program {
    /// Runs `check` on the session's text at each stop, and reports all stops at which it finds a fault.
    fn check_each_stop(&self, commands: &[&str], check: impl Fn(&Stop, &str) -> Result<(), String>) {
        let (stops, files) = (self.stops(), fixture(self.name));
        let top = stops[0].registers[self.sp];
        let fault_at = |stop: &Stop| {
            let text = self.dump(stop, top).open().with("-y", &files).with("-i", &files).text(commands);
            let stack = &text[text.find("Child").unwrap_or(0)..];
            check(stop, &text).err().map(|fault| format!("{:x}: {fault}\n{stack}", stop.registers[self.pc]))
        };
        let faults: Vec<_> = stops.iter().filter_map(fault_at).collect();
        assert!(
            faults.is_empty(),
            "{}\n{} of {} stops are wrong",
            faults.join("\n"),
            faults.len(),
            stops.len()
        );
    }

    fn stops(&self) -> Vec<Stop> {
        let trace = fs::read_to_string(fixture(self.name).join("steps.trace")).unwrap();
        let mut stop = Stop::default();
        let next = |line: &str| {
            line.split(' ').for_each(|word| stop.apply(word));
            stop.clone()
        };
        trace.lines().map(next).collect()
    }

    fn dump(&self, stop: &Stop, top: u64) -> Dump {
        let (sp, word_size) = (stop.registers[self.sp], self.cpu.word_size());
        let mut thread = Thread::new(self.cpu, 1, stop.registers[self.pc], sp, &[]);
        thread.context =
            stop.registers.iter().fold(thread.context, |context, (name, &value)| context.set(name, value));
        thread.stack = vec![0; (top - sp) as usize + word_size];
        for (address, &value) in stop.stack.range(sp..) {
            thread.stack[(address - sp) as usize..][..word_size].copy_from_slice(&self.cpu.words(&[value]));
        }
        let module = Module::of_image(&format!("{}/steps.exe", self.name), self.base);
        Dump::of_thread(thread, &[module])
    }
}

impl Stop {
    fn apply(&mut self, word: &str) {
        let number = |text| hex(text).unwrap();
        match word.split_once('=') {
            None => drop(self.callers.pop()),
            Some(("call", place)) => {
                let (pc, sp) = place.split_once(',').unwrap();
                self.callers.push(Caller {
                    pc: number(pc),
                    sp: number(sp),
                    registers: self.registers.clone(),
                });
            }
            Some((name, value)) => match name.strip_prefix('@') {
                Some(address) => drop(self.stack.insert(number(address), number(value))),
                None => drop(self.registers.insert(name.into(), number(value))),
            },
        }
    }

    fn check_return_addresses(&self, frames: &[Frame]) -> Result<(), String> {
        let expected = self.callers.iter().rev().map(|caller| caller.pc).chain([0]);
        let found = frames.iter().map(|frame| frame.return_address.unwrap_or(0));
        same("return addresses", found.collect(), expected.collect())
    }
}

fn same(what: &str, found: Vec<u64>, expected: Vec<u64>) -> Result<(), String> {
    if found == expected { Ok(()) } else { Err(format!("{what} should be {expected:x?}")) }
}

fn register(text: &str, name: &str) -> Option<u64> {
    hex(text.rsplit_once(&format!("{name}="))?.1.get(..16)?)
}

#[test]
fn x64_callers_are_exact_at_every_instruction() {
    X64.check_each_stop(&["k"], |stop, text| {
        let frames = frames(text);
        stop.check_return_addresses(&frames)?;
        let expected = stop.callers.iter().rev().map(|caller| caller.sp).collect();
        same("stack pointers", frames[1..].iter().filter_map(|frame| frame.stack).collect(), expected)?;

        // Only the caller of the function with a version 3 record may be a guess. A stop in that
        // function can be read from its epilogue, but one in its callee has to be labelled.
        let unknown = frames.iter().position(|frame| frame.site.starts_with("steps!version3"));
        match unknown {
            None if frames.iter().any(|frame| frame.guessed) => Err("nothing should be guessed".into()),
            Some(index) if index > 0 && !frames[index + 1].guessed => {
                Err("the guess should be labelled".into())
            }
            _ => Ok(()),
        }
    });
}

#[test]
fn x64_callers_get_their_registers_back_at_every_instruction() {
    X64.check_each_stop(&["k", ".frame /r 1", ".frame /r 2", ".frame /r 3"], |stop, text| {
        let answers = text.split("> .frame").skip(1);
        let is_guess = text.contains("steps!version3");
        stop.callers.iter().rev().zip(answers).filter(|_| !is_guess).try_for_each(|(caller, answer)| {
            let found = X64_PRESERVED.iter().filter_map(|name| register(answer, name)).collect();
            let expected = X64_PRESERVED.iter().map(|&name| caller.registers[name]).collect();
            same(&format!("{X64_PRESERVED:?} at {:x}", caller.pc), found, expected)
        })
    });
}

#[test]
fn x86_callers_are_right_at_every_instruction() {
    X86.check_each_stop(&["k"], |stop, text| stop.check_return_addresses(&frames(text)));
}
