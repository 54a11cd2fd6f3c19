//! The kernel's processes, and whose memory the session sees.

use std::time::Duration;

use wdbg_model::{ReadExt, kd};

use super::records::{Chain, Record};
use crate::{Session, error::Result, time};

const PROCESS_OBJECT: u8 = 3;

/// What is `None` is not in the dump, or needs symbols.
pub struct Process {
    pub address: u64,
    pub name: Option<String>,
    pub id: Option<u64>,
    pub parent_id: Option<u64>,
    /// `Some(None)` if it is in no session.
    pub session: Option<Option<u64>>,
    pub peb: Option<u64>,
    pub directory_base: Option<u64>,
    pub object_table: Option<u64>,
    pub device_map: Option<u64>,
    pub token: Option<u64>,
    pub elapsed: Option<Duration>,
    pub user_time: Option<Duration>,
    pub kernel_time: Option<Duration>,
    pub virtual_size: Option<u64>,
    pub peak_virtual_size: Option<u64>,
    pub base_priority: Option<u64>,
    pub commit_charge: Option<u64>,
}

impl Session {
    fn process_record(&self, address: u64) -> Result<Record<'_>> {
        self.record("_EPROCESS", address).of_type(PROCESS_OBJECT, "a process object")
    }

    pub(crate) fn kernel_process(&self, address: u64) -> Result<Process> {
        let (process, size) = (self.process_record(address)?, self.arch().pointer_size());
        let session = process.get("Session").and_then(|session| {
            let mut id = ["_MM_SESSION_SPACE", "_PSP_SESSION_SPACE"].into_iter();
            if session == 0 {
                Some(None)
            } else {
                id.find_map(|it| self.record(it, session).get("SessionId")).map(Some)
            }
        });
        let now = self.target.system().ok().and_then(|it| it.system().captured_at).map(time::to_file_time);
        let elapsed = now.zip(process.link("CreateTime")).and_then(|(now, created)| now.checked_sub(created));
        Ok(Process {
            address,
            name: self.process_name(address),
            id: process.get("UniqueProcessId"),
            parent_id: process.known("InheritedFromUniqueProcessId", kd::PROCESS_PARENT_ID, size),
            session,
            peb: process.known("Peb", kd::PROCESS_PEB, size),
            directory_base: process
                .known("Pcb.DirectoryTableBase", kd::PROCESS_DIRECTORY_BASE, size)
                .map(|it| self.arch().truncate(it)),
            object_table: process.get("ObjectTable"),
            // The low bits of these two count references.
            device_map: process.get("DeviceMap").map(|it| it & !(2 * size - 1)),
            token: process.get("Token").map(|it| it & !(2 * size - 1)),
            elapsed: elapsed.map(|it| Duration::from_micros(it / 10)),
            user_time: self.duration_of(process.get("Pcb.UserTime")),
            kernel_time: self.duration_of(process.get("Pcb.KernelTime")),
            virtual_size: process.get("VirtualSize"),
            peak_virtual_size: process.get("PeakVirtualSize"),
            base_priority: process.get("Pcb.BasePriority"),
            commit_charge: process.get("CommitCharge"),
        })
    }

    /// Of a count of the clock's ticks.
    pub(super) fn duration_of(&self, ticks: Option<u64>) -> Option<Duration> {
        let increment = self.readable().u32(self.kernel().ok()?.data.address(kd::KE_TIME_INCREMENT)?)?;
        Some(Duration::from_micros(ticks?.checked_mul(increment.into()).filter(|_| increment != 0)? / 10))
    }

    /// Where the list cannot be followed, those that were running are still found.
    pub(crate) fn kernel_processes(&self) -> Result<Chain> {
        let listed = self.list("processes", self.nt()?.process_list, "_EPROCESS", "ActiveProcessLinks");
        let running = self.running_threads()?.into_iter().filter_map(|it| self.process_of(it));
        Chain::or_else(listed, running)
    }

    /// By its address or its id.
    pub(crate) fn find_process(&self, wanted: u64) -> Result<u64> {
        if self.is_kernel_address(wanted) {
            return Ok(wanted);
        }
        let (all, process) = (self.kernel_processes()?, self.record("_EPROCESS", 0));
        let found = all.items.iter().find(|&&it| process.at(it).get("UniqueProcessId") == Some(wanted));
        found.copied().ok_or_else(|| all.not_found(&format!("No process was found with the id {wanted:x}.")))
    }

    pub(super) fn is_kernel_address(&self, address: u64) -> bool {
        address >> (8 * self.arch().pointer_size() - 1) != 0
    }

    /// The file names on the loader's list, if the dump has the process's memory.
    pub(crate) fn user_modules(&self, process: &Process) -> Vec<String> {
        let names = || {
            let loader = self.structure("_PEB", process.peb?).follow("Ldr", "_PEB_LDR_DATA")?;
            let list = loader.list("InLoadOrderModuleList", "_LDR_DATA_TABLE_ENTRY", "InLoadOrderLinks");
            Some(list.entries.iter().filter_map(|it| it.text("BaseDllName")).collect())
        };
        self.in_process(process.address, names).ok().flatten().unwrap_or_default()
    }

    /// Runs something with a process's memory in view.
    pub(crate) fn in_process<T>(&self, process: u64, run: impl FnOnce() -> T) -> Result<T> {
        let paging = self.target.paging()?;
        let outer = paging.root();
        self.view_memory_of(process)?;
        let result = run();
        paging.set_root(outer);
        Ok(result)
    }

    /// A small dump has no page tables to change.
    pub(crate) fn view_memory_of(&self, process: u64) -> Result {
        let root = self.kernel_process(process)?.directory_base;
        if self.target.paging().is_err() {
            return Ok(());
        }
        root.and_then(|root| self.set_page_tables(root).ok()).ok_or_else(|| {
            format!("Process {} has invalid page directories", self.arch().format(process)).into()
        })
    }

    /// Ends a `.process`. Where the dump lacks the tables of the processor's own, the last ones stay in use.
    pub(crate) fn return_to_own_process(&mut self) {
        self.implicit_process = None;
        let root =
            self.current_process().ok().and_then(|it| self.kernel_pointer(it, kd::PROCESS_DIRECTORY_BASE));
        // The Secure Kernel has no such processes.
        let root = root.or_else(|| self.nt().err().and_then(|_| self.processors_root()));
        root.and_then(|it| self.set_page_tables(it).ok());
    }

    /// Every process's tables map the kernel, and with any that do not, nothing could be read.
    pub(crate) fn set_page_tables(&self, root: u64) -> Result {
        let paging = self.target.paging()?;
        let lost = || {
            format!(
                "No page tables that map the kernel are at {root:x}. !process 0 0 gives each process's DirBase."
            )
        };
        paging.translate(root, self.kernel()?.module_list).physical.ok_or_else(lost)?;
        paging.set_root(root);
        Ok(())
    }
}
