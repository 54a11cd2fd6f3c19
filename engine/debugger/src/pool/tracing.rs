//! What one driver allocates while the machine runs. The breakpoints are on its own calls, since one in an allocator
//! would stop the machine at every allocation of every driver.

use wdbg_cpu::operations::{Transfer, transfers_to};
use wdbg_model::{Arch, ReadExt, Trap};

use super::Tag;
use crate::{
    Session,
    control::{Probe, Sequel, TraceRecord, TraceSite},
    heap::PAGE,
    inspect::{Failure, Result},
    modules::LoadedModule,
};

const NAME: &str = "pool_trace";

/// Each takes a type or flags, a size, and perhaps a tag.
struct Allocator {
    name: &'static str,
    has_flags: bool,
    has_tag: bool,
}

const ALLOCATORS: [Allocator; 7] = [
    Allocator { name: "ExAllocatePool", has_flags: false, has_tag: false },
    Allocator { name: "ExAllocatePoolWithQuota", has_flags: false, has_tag: false },
    Allocator { name: "ExAllocatePoolWithTag", has_flags: false, has_tag: true },
    Allocator { name: "ExAllocatePoolWithQuotaTag", has_flags: false, has_tag: true },
    Allocator { name: "ExAllocatePoolWithTagPriority", has_flags: false, has_tag: true },
    Allocator { name: "ExAllocatePool2", has_flags: true, has_tag: true },
    Allocator { name: "ExAllocatePool3", has_flags: true, has_tag: true },
];

pub struct PoolTraceStart {
    /// The address of each call, and what it calls.
    pub armed: Vec<(u64, &'static str)>,
    /// The calls that could not be given a breakpoint, and why.
    pub refused: Vec<(u64, String)>,
    /// Of the driver's code, which could not be searched.
    pub absent_bytes: u64,
}

pub struct PoolTrace {
    pub allocations: Vec<Allocation>,
    pub is_armed: bool,
    pub is_full: bool,
}

pub struct Allocation {
    pub allocator: &'static str,
    pub return_address: Option<u64>,
    pub size: Option<u64>,
    pub tag: Option<Tag>,
    pub flags: Option<u64>,
    pub pool_type: Option<u64>,
    /// Zero if it failed, and `None` until it returns.
    pub address: Option<u64>,
    pub processor: u32,
    pub thread: Option<u64>,
}

impl Session {
    pub fn start_pool_trace(&mut self, driver: &str, capacity: usize) -> Result<PoolTraceStart> {
        self.kernel().and(self.execution())?;
        let kernel = self.modules.named("nt").ok_or("The kernel is not among the modules.")?;
        let driver = self
            .modules
            .named(driver)
            .ok_or("No driver of that name is listed. If it has been loaded, refresh the modules.")?;
        let entries =
            ALLOCATORS.iter().flat_map(|it| kernel.find(it.name).into_iter().map(move |at| (at, it)));
        let (targets, allocators): (Vec<_>, Vec<_>) = entries.unzip();
        let (calls, absent_bytes) = self.calls_within(driver, &targets)?;
        let site = |call: &Transfer| {
            let index = targets.iter().position(|&it| it == call.target)?;
            Some(allocators[index].site(self.arch(), call))
        };
        let sites = Vec::from_iter(calls.iter().filter_map(site));
        if sites.is_empty() {
            let absent = (absent_bytes > 0)
                .then(|| format!(" {absent_bytes:#x} bytes of its code are paged out or discarded."));
            return Err(Failure::Message(format!(
                "{} has no call of a pool allocator.{}",
                driver.name,
                absent.unwrap_or_default()
            )));
        }
        let refused = self.start_trace(NAME, sites, capacity)?;
        let armed = self.read_trace(NAME).into_iter().flat_map(|it| &it.sites);
        Ok(PoolTraceStart {
            armed: armed.map(|it| (it.trap.address, it.label)).collect(),
            refused: refused.into_iter().map(|(site, why)| (site.trap.address, why)).collect(),
            absent_bytes,
        })
    }

    pub fn stop_pool_trace(&mut self) {
        self.stop_trace(NAME);
    }

    pub fn pool_trace(&self) -> Option<PoolTrace> {
        let trace = self.read_trace(NAME)?;
        let allocation = |record: &TraceRecord| {
            let allocator = ALLOCATORS.iter().find(|it| it.name == trace.sites[record.site].label)?;
            let [return_address, kind, size, tag] = [0, 1, 2, 3].map(|it| record.readings.get(it)?.value);
            Some(Allocation {
                allocator: allocator.name,
                return_address,
                size,
                tag: tag.map(Tag::from_value),
                flags: kind.filter(|_| allocator.has_flags),
                pool_type: kind.filter(|_| !allocator.has_flags).map(|it| u64::from(it as u32)),
                address: record.sequel.as_ref().and_then(|it| it.first()?.value),
                processor: record.thread_id,
                thread: record.kernel_thread,
            })
        };
        let allocations = trace.records.iter().filter_map(allocation).collect();
        Some(PoolTrace { allocations, is_armed: trace.is_armed(), is_full: trace.is_full() })
    }

    /// In the machine's own memory: an image file would show code where no breakpoint can be put.
    fn calls_within(&self, driver: &LoadedModule, targets: &[u64]) -> Result<(Vec<Transfer>, u64)> {
        let memory = self.modules.captured().ok_or("The machine's memory cannot be read.")?;
        let headers =
            driver.headers().ok_or("The driver's headers cannot be read, and its image was not found.")?;
        let (mut calls, mut absent_bytes) = (Vec::new(), 0);
        for section in headers.sections.iter().filter(|it| it.is_code) {
            let size = u64::from(driver.info.image.size);
            let [start, end] = [section.range.start, section.range.end]
                .map(|it| driver.info.base.saturating_add(it.min(size)));
            let pages =
                Vec::from_iter((start..end).step_by(PAGE as usize).map(|at| (at, memory.u8(at).is_some())));
            for run in pages.chunk_by(|a, b| a.1 == b.1) {
                self.host.check_cancelled().map_err(|_| Failure::Cancelled)?;
                let (from, is_resident) = run[0];
                let to = end.min(from.saturating_add(run.len() as u64 * PAGE));
                match is_resident {
                    true => calls.extend(transfers_to(self.arch(), memory, from..to, targets)),
                    false => absent_bytes += to - from,
                }
            }
        }
        Ok((calls, absent_bytes))
    }
}

impl Allocator {
    /// Its probes are the return address, and then the arguments.
    fn site(&self, arch: Arch, call: &Transfer) -> TraceSite {
        let return_address = match call.return_address {
            Some(address) => format!("{address:#x}"),
            None => if arch == Arch::Arm64 { "@lr" } else { "poi(@$csp)" }.into(),
        };
        let argument = |index: usize| match arch {
            Arch::X64 => ["@rcx", "@rdx", "@r8"][index].into(),
            Arch::Arm64 => format!("@x{index}"),
            // The flags have 64 bits, and at a jump the return address is on top.
            Arch::X86 => {
                let slot = index
                    + usize::from(self.has_flags && index > 0)
                    + usize::from(call.return_address.is_none());
                format!("dwo(@esp+{:#x})", 4 * slot)
            }
        };
        let arguments = (0..2 + usize::from(self.has_tag)).map(argument);
        TraceSite {
            label: self.name,
            trap: Trap::software(call.address),
            condition: None,
            probes: [return_address.clone()].into_iter().chain(arguments).map(Probe::Value).collect(),
            sequel: Some(Sequel { place: return_address, probes: vec![Probe::Value("@$retreg".into())] }),
        }
    }
}
