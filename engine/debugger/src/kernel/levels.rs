//! Virtual trust levels: the normal kernel in VTL0, and the Secure Kernel in VTL1.

use std::rc::Rc;

use wdbg_formats::pe::Headers;
use wdbg_model::{KernelInfo, Target, registers::x86};

use crate::{Session, error::Result, inspect, scope::Scope, session::with_edits};

/// The same machine at another level.
pub(crate) fn view(target: &Target, level: u8) -> std::result::Result<Target, String> {
    let levels = target.trust_levels().map_err(|it| it.to_string())?;
    levels.view(level).ok_or_else(|| match level {
        1 if !levels.was_off(1) => "No registers of VTL1 could be read from this checkpoint.".into(),
        1 => "This checkpoint has no VTL1, because virtualization-based security (VBS) was off in the guest."
            .into(),
        _ => format!("This checkpoint has no VTL{level}."),
    })
}

impl Session {
    /// It stays on the same processor, if that has the level. Edits are dropped, since the same address is other memory there.
    pub(crate) fn switch_level(&mut self, level: u8) -> Result {
        if self.target.trust_levels()?.current() == level {
            return Ok(());
        }
        let processor = self.scope.thread;
        self.target = view(&self.target, level)?;
        self.edits = with_edits(&mut self.target);
        self.modules = self.modules.for_target(&mut self.target);
        self.edited_registers.clear();
        self.control.note_new_target();
        self.forget_moment();
        self.settle_on(processor);
        Ok(())
    }

    /// Or on the first that has registers at this level, if that one has none.
    pub(crate) fn settle_on(&mut self, processor: usize) {
        let known = self.processors_with_registers();
        self.scope =
            Scope::of_thread(known.iter().find(|&&it| it == processor).or(known.first()).map_or(0, |&it| it));
        self.return_to_own_process();
    }

    fn processors_with_registers(&self) -> Vec<usize> {
        self.registers_of_threads().iter().zip(0..).filter(|it| it.0.ip().is_some()).map(|it| it.1).collect()
    }

    /// The root of the page tables that the current processor was using.
    pub(crate) fn processors_root(&self) -> Option<u64> {
        self.target.threads().ok()?.registers(self.scope.thread).get(x86::CR3)
    }

    pub fn secure_kernel(&self) -> inspect::Result<Rc<KernelInfo>> {
        let advice = match self.target.trust_levels() {
            Ok(levels) if levels.current() == 1 => "None was found in this checkpoint's VTL1.",
            Ok(levels) if levels.enabled().contains(&1) => "Switch to it with the command .vtl 1.",
            _ => "Open one with open_sk_capture or open_sk_debugger.",
        };
        let refusal =
            || inspect::Failure::Message(format!("This session is not on a Secure Kernel. {advice}"));
        self.kernel().ok().filter(|it| it.is_secure).ok_or_else(refusal)
    }

    pub fn physical_address(&self, address: u64) -> Option<u64> {
        let paging = self.target.paging().ok()?;
        paging.translate(paging.root(), address).physical
    }

    /// As `~Ns` does, if that processor has registers at this level.
    pub fn select_processor(&mut self, index: usize) -> inspect::Result<()> {
        let known = self.processors_with_registers();
        if !known.contains(&index) {
            return Err(inspect::Failure::Message(format!(
                "Processor {index} has no registers at this trust level. Those that have are {known:?}."
            )));
        }
        self.scope = Scope::of_thread(index);
        self.return_to_own_process();
        Ok(())
    }

    /// Checks that a file is of the kernel's own build, and from now on seeks images and symbols beside it.
    pub fn use_kernel_image(&mut self, path: &str) -> inspect::Result<()> {
        let refuse = |why| inspect::Failure::Message(format!("{path} is not the guest's kernel: {why}."));
        let file =
            self.modules.store().open(path).map_err(|it| refuse(format!("it cannot be read: {it}")))?;
        let given = Headers::read(&file).ok_or_else(|| refuse("it is no PE image".into()))?.id;
        let own =
            self.modules.at(self.kernel()?.base).ok_or("The kernel is not among the modules.")?.info.image;
        if given != own {
            return Err(refuse(format!(
                "it has timestamp {:08x} and size {:#x}, and the one in memory has {:08x} and {:#x}",
                given.timestamp, given.size, own.timestamp, own.size
            )));
        }
        let mut store = self.modules.store_mut();
        store.image_path =
            format!("{};{}", wdbg_symstore::parent(path), store.image_path).trim_end_matches(';').into();
        Ok(())
    }
}
