//! What a Windows kernel knows, as data.

pub mod bug_checks;
pub mod drivers;
pub mod fault;
pub mod irp;
pub mod levels;
pub mod namespace;
pub mod processes;
pub mod processors;
pub mod records;
pub mod threads;

use std::rc::Rc;

use wdbg_model::{BugCheck, KernelInfo, Processor, ReadExt, Service, kd};

use crate::{Session, error::Result};

const NAME_SIZE: usize = 15;
/// In every version of Windows, a process's name is within this many bytes of its pointer to the PEB.
const NAME_REACH: u64 = 0x80;

impl Session {
    pub(crate) fn kernel(&self) -> Result<Rc<KernelInfo>> {
        Ok(self.target.kernel()?.info())
    }

    /// For what reads processes, threads, objects or pools.
    pub(crate) fn nt(&self) -> Result<Rc<KernelInfo>> {
        self.target.require(Service::Nt)?;
        self.kernel()
    }

    pub fn has_kernel(&self) -> bool {
        self.target.kernel.is_some()
    }

    /// That which a kernel has stopped with, if it has crashed.
    pub(crate) fn bug_check(&self) -> Option<BugCheck> {
        Some(self.kernel().ok()?.bug_check).filter(|it| it.code != 0)
    }

    pub(crate) fn current_processor(&self) -> Result<Processor> {
        Ok(self.kernel()?.processors.get(self.scope.thread).copied().unwrap_or_default())
    }

    pub(crate) fn pcr_address(&self) -> Result<Option<u64>> {
        let offset = self.kernel()?.data.offset(kd::PCR_CONTAINED_PRCB);
        Ok(self.current_processor()?.prcb.zip(offset).map(|(prcb, offset)| prcb.wrapping_sub(offset)))
    }

    /// The address of an `ETHREAD`.
    pub(crate) fn current_thread(&self) -> Result<u64> {
        self.nt()?;
        Ok(self
            .scope
            .implicit_thread
            .or(self.current_processor()?.thread)
            .ok_or("Unable to get the current thread data")?)
    }

    /// The address of an `EPROCESS`.
    pub(crate) fn current_process(&self) -> Result<u64> {
        let own =
            || Ok(self.process_of(self.current_thread()?).ok_or("Unable to get the current process data")?);
        self.implicit_process.map_or_else(own, Ok)
    }

    /// The one that a thread was attached to.
    pub(crate) fn process_of(&self, thread: u64) -> Option<u64> {
        self.kernel_pointer(thread, kd::THREAD_APC_PROCESS)
    }

    /// A field that the debugger data block knows of.
    pub(crate) fn kernel_pointer(&self, base: u64, field: kd::Offset) -> Option<u64> {
        self.readable().pointer(self.arch(), base.checked_add(self.kernel().ok()?.data.offset(field)?)?)
    }

    /// Without loaded symbols, it is the longest text near where the name should be.
    pub(crate) fn process_name(&self, process: u64) -> Option<String> {
        let name_at = |offset: u64| {
            let bytes = self.readable().array::<NAME_SIZE>(process.checked_add(offset)?)?;
            let (name, padding) = bytes.split_at(bytes.iter().position(|&it| it == 0).unwrap_or(NAME_SIZE));
            let is_name = name.iter().all(|&it| it == b' ' || it.is_ascii_graphic())
                && padding.iter().all(|&it| it == 0);
            (is_name && name.len() > 1).then(|| String::from_utf8_lossy(name).into_owned())
        };
        let has_symbols = self.modules.named("nt").is_some_and(|it| it.has_debug_file());
        if has_symbols
            && let Ok(field) = self.layout("nt", "_EPROCESS").and_then(|it| it.field("ImageFileName"))
        {
            return name_at(field.offset);
        }
        let peb = self.kernel().ok()?.data.offset(kd::PROCESS_PEB)?;
        (peb.saturating_sub(NAME_REACH)..peb + NAME_REACH)
            .step_by(4)
            .filter_map(name_at)
            .max_by_key(String::len)
    }

    /// That of the process that the machine stopped in.
    pub(crate) fn stopped_process_name(&self) -> Option<String> {
        let thread = self.kernel().ok()?.processors.get(self.event_thread().unwrap_or(0))?.thread?;
        self.process_name(self.process_of(thread)?)
    }
}
