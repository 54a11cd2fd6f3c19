//! Where a kernel that knows of no debugger must be stopped, to see what KD would have told.
//!
//! Prints and the news of drivers all go through `int 2d`, whose handler is in the IDT. Not every function that raises
//! it is exported.

use crate::slots::INT3;
use wdbg_formats::kernel::{Anchors, export, gate};
use wdbg_formats::pe::{self, Headers};
use wdbg_model::registers::x86;
use wdbg_model::{Access, AccessKind, BugCheck, ImageId, Module, ReadAt, ReadExt, Registers, Trap, Window};

/// Where a processor starts, as a linear address.
const RESET_VECTOR: u64 = 0xffff_fff0;
const CR0_PROTECTED: u64 = 1;
const BREAKPOINT_VECTOR: u64 = 3;
const SERVICE_VECTOR: u64 = 0x2d;

/// In order of importance, for a processor that has no room for all.
#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    Reset,
    BugCheck,
    Breakpoint,
    Service,
}

pub struct Hooks(Vec<(Hook, u64)>);

/// What `int 2d` asks of a debugger.
pub enum Service {
    Print(String),
    Load(Module),
    Unload { base: u64 },
}

impl Hooks {
    pub fn find(memory: &impl ReadAt, anchors: &Anchors, registers: &Registers) -> Self {
        let image = Window::new(memory, anchors.base, u32::MAX.into());
        let bug_check = Headers::read(&image).and_then(|it| export(&it, &image, "KeBugCheckEx"));
        let places = [
            (Hook::Reset, Some(RESET_VECTOR)),
            (Hook::BugCheck, bug_check.and_then(|it| anchors.base.checked_add(it))),
            (Hook::Breakpoint, gate(registers, memory, BREAKPOINT_VECTOR)),
            (Hook::Service, gate(registers, memory, SERVICE_VECTOR)),
        ];
        Hooks(places.into_iter().filter_map(|(hook, address)| Some((hook, address?))).collect())
    }

    /// Processor breakpoints, since PatchGuard stops a kernel whose code has been changed.
    pub fn traps(&self) -> impl Iterator<Item = (Hook, Trap)> {
        let access = Some(Access { kind: AccessKind::Execute, size: 1 });
        self.0.iter().map(move |&(hook, address)| (hook, Trap { address, access }))
    }

    pub fn at(&self, registers: &Registers) -> Option<Hook> {
        if registers.get(x86::CR0)? & CR0_PROTECTED == 0 && registers.ip()? == RESET_VECTOR & 0xffff {
            return Some(Hook::Reset);
        }
        self.0.iter().find(|it| Some(it.1) == registers.ip() && it.0 != Hook::Reset).map(|it| it.0)
    }
}

impl Hook {
    pub fn subject(self) -> &'static str {
        match self {
            Hook::Reset => "resets",
            Hook::BugCheck => "bug checks",
            Hook::Breakpoint => "breakpoint instructions",
            Hook::Service => "debug prints and the loading of drivers",
        }
    }
}

/// The arguments of `KeBugCheckEx`.
pub fn bug_check(memory: &impl ReadAt, registers: &Registers) -> Option<BugCheck> {
    let [first, second, third] = [x86::DX, x86::general(8), x86::general(9)].map(|it| registers.get(it));
    let fourth = memory.u64(registers.sp()?.wrapping_add(0x28)).unwrap_or(0);
    Some(BugCheck { code: registers.get(x86::CX)? as u32, parameters: [first?, second?, third?, fourth] })
}

/// The registers as they were at the breakpoint instruction, and the address after that. One in user mode is left
/// to Windows.
pub fn before_breakpoint(memory: &impl ReadAt, registers: &Registers) -> Option<(Registers, u64)> {
    let frame = Window::new(memory, registers.sp()?, 0x28);
    let next = frame.u64(0).filter(|_| frame.u16(8).is_some_and(|selector| selector & 3 == 0))?;
    let length = if memory.u8(next.wrapping_sub(1))? == INT3 { 1 } else { 2 };
    let mut before = registers.clone();
    before.set(x86::IP, Some(next.wrapping_sub(length)));
    before.set(x86::FLAGS, Some(frame.u64(0x10)?));
    before.set(x86::SP, Some(frame.u64(0x18)?));
    Some((before, next))
}

pub fn service(memory: &impl ReadAt, registers: &Registers) -> Option<Service> {
    let (first, second) = (registers.get(x86::CX)?, registers.get(x86::DX)?);
    let text =
        |address, length: u16| String::from_utf8_lossy(&memory.bytes_up_to(address, length.into())).into();
    // A `KD_SYMBOLS_INFO`. A process's images may be announced too.
    let image = Window::new(memory, second, 0x18);
    let base = || image.u64(0).filter(|it| it >> 63 == 1);
    match registers.get(x86::AX)? as u32 {
        1 => Some(Service::Print(text(first, second as u16))),
        3 => {
            let (base, size) = (base()?, image.u32(0x14)?);
            let path = text(memory.u64(first.wrapping_add(8))?, memory.u16(first)?);
            let module = Module { base, path, image: ImageId { timestamp: 0, size }, ..Module::default() };
            Some(Service::Load(pe::completed(module, &Window::new(memory, base, size.into()))))
        }
        4 => Some(Service::Unload { base: base()? }),
        _ => None,
    }
}
