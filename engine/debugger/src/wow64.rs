//! The two sides of a WoW64 process. They share memory and modules, and the session shows one at a time.

use std::{
    collections::HashMap,
    mem::{swap, take},
    rc::Rc,
};

use wdbg_model::{Arch, Events, Registers, Target, Threads};

use crate::{Session, commands::Positions, layouts, modules::LoadedModule, scope::Scope, values::Type};

pub struct Side {
    pub arch: Arch,
    threads: Option<Rc<dyn Threads>>,
    events: Option<Rc<dyn Events>>,
    edited_registers: HashMap<usize, Registers>,
    register_mask: u32,
}

impl Side {
    pub fn guest_of(host: &Target) -> Option<Self> {
        let Target { arch, threads, events, .. } = wdbg_formats::wow64::guest(host)?;
        Some(Side::new(arch, threads, events))
    }

    pub fn unedited(&self) -> Self {
        Side::new(self.arch, self.threads.clone(), self.events.clone())
    }

    fn new(arch: Arch, threads: Option<Rc<dyn Threads>>, events: Option<Rc<dyn Events>>) -> Self {
        let register_mask = wdbg_cpu::default_mask(arch);
        Side { arch, threads, events, edited_registers: HashMap::new(), register_mask }
    }
}

impl Session {
    /// Whether the 32-bit side of a WoW64 process is shown.
    pub(crate) fn is_guest(&self) -> bool {
        self.other_side.is_some() && self.arch() == Arch::X86
    }

    /// That of the machine, whichever side is shown.
    pub(crate) fn native_arch(&self) -> Arch {
        self.other_side.as_ref().filter(|_| self.is_guest()).map_or(self.arch(), |it| it.arch)
    }

    /// The register edits of both sides, by thread. The 32-bit ones come last, as they may be a part of the others.
    pub(crate) fn all_edited_registers(&self) -> Vec<(usize, Registers)> {
        let other = self.other_side.iter().flat_map(|side| &side.edited_registers);
        let mut all =
            Vec::from_iter(other.chain(&self.edited_registers).map(|(&index, it)| (index, it.clone())));
        all.sort_by_key(|(_, registers)| registers.arch == Arch::X86);
        all
    }

    /// That of the side that is shown. The 32-bit one is listed second, and so has its base in its name.
    pub(crate) fn own_ntdll(&self) -> Option<&LoadedModule> {
        let mut both =
            self.modules.loaded.iter().filter(|it| it.file_name().eq_ignore_ascii_case("ntdll.dll"));
        if self.is_guest() { both.nth(1) } else { self.modules.named("ntdll") }
    }

    /// One of Windows' own structures, as the side that is shown has it.
    pub(crate) fn system_type(&self, name: &str) -> Option<Type> {
        let real = self.own_ntdll().and_then(|ntdll| self.type_in(ntdll, name));
        real.filter(|it| it.size() != 0).or_else(|| layouts::built_in(self.arch()).find(name))
    }

    pub(crate) fn switch_sides(&mut self) {
        let Some(other) = &mut self.other_side else { return };
        swap(&mut other.arch, &mut self.target.arch);
        swap(&mut other.threads, &mut self.target.threads);
        swap(&mut other.events, &mut self.target.events);
        swap(&mut other.edited_registers, &mut self.edited_registers);
        swap(&mut other.register_mask, &mut self.settings.register_mask);
        self.scope = Scope::of_thread(self.scope.thread);
        self.positions = Positions::default();
        self.stacks.take();
    }

    /// Runs something on one side, and then returns to where the user was.
    pub(crate) fn on_side<T>(&mut self, arch: Arch, run: impl FnOnce(&mut Self) -> T) -> T {
        if arch == self.arch() {
            return run(self);
        }
        let place = (self.scope.clone(), take(&mut self.positions));
        self.switch_sides();
        let result = run(self);
        self.switch_sides();
        (self.scope, self.positions) = place;
        result
    }

    /// The program's own code is on the 32-bit side, so a session starts there unless that has nothing to show.
    pub(crate) fn choose_first_side(&mut self) {
        if self.other_side.is_none() || wdbg_formats::wow64::faulted_in_native_code(&self.target) {
            return;
        }
        if self.on_side(Arch::X86, |it| it.has_any_registers()) {
            self.switch_sides();
            self.first_arch = Arch::X86;
        } else {
            self.modules.finder().notices.add(
                "This is a 64-bit dump of a 32-bit process, and lacks its 32-bit registers. Take a full dump, or use a 32-bit tool.",
            );
        }
    }

    fn has_any_registers(&self) -> bool {
        let of_a_thread =
            |all: &dyn Threads| (0..all.threads().len()).any(|it| all.registers(it).ip().is_some());
        self.exception().is_ok_and(|it| it.registers.is_some())
            || self.target.threads().is_ok_and(of_a_thread)
    }
}
