//! Hyper-V's checkpoints and saved states: `.vmrs` files. Each trust level of the guest is a target of its own.

mod memory;
mod processors;
mod store;
mod xpress;

use std::{collections::BTreeSet, rc::Rc};

use wdbg_model::{
    File, Notices, Paging, ReadExt, Registers, Target, Thread, TrustLevels, file_name, file_stem,
    registers::x86,
};

pub(crate) use self::store::SIGNATURE;
use self::{
    memory::GuestMemory,
    processors::{Levels, Processors},
    store::Store,
};
use crate::{
    OpenError, TextLines,
    kernel::{Anchors, PageTables, RunningKernel, find_nt_on, find_secure_kernel, hints},
    snapshot::Snapshot,
};

const PARTITION_STATE: &str = "savedstate/savedVM/partition_state";
const CURRENT_VERSION: u32 = 0x400;
/// How many processors' tables are searched for the Secure Kernel.
const SEARCH_LIMIT: usize = 4;

/// Why a checkpoint is not a target.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "This Hyper-V file holds no memory. It is a production checkpoint, a configuration, or the file of a machine that runs or is off. Run Set-VM -CheckpointType Standard, take a checkpoint of the running machine, and open its .vmrs file."
    )]
    NoMemory,
    #[error(
        "This Hyper-V checkpoint seems to be encrypted, and only its host has the key. Shut the machine down, run Set-VMSecurity -EncryptStateAndVmMigrationTraffic $false, and take another."
    )]
    Encrypted,
    #[error(
        "This is a saved state in Hyper-V's old form, a .bin and a .vsv file, which cannot be read here. Convert the pair to a dump with vm2dmp, or run Update-VMVersion and take another checkpoint."
    )]
    Old,
    #[error(
        "Hyper-V had not finished writing this checkpoint: its replay log has changes that are not in the file yet. Copy it again once the checkpoint is complete."
    )]
    Unfinished,
    #[error(
        "This Hyper-V checkpoint is of an ARM64 machine, and only x64 and x86 are supported. Take a dump of the guest instead."
    )]
    Arm64,
    #[error("This Hyper-V checkpoint is damaged: {0}. Copy it again, or take another.")]
    Damaged(&'static str),
}

struct Machine {
    memory: Rc<GuestMemory>,
    levels: Levels,
    declared: BTreeSet<u8>,
    notices: Notices,
}

struct Level {
    machine: Rc<Machine>,
    number: u8,
}

pub(crate) fn open(file: File, _: &str, notices: Notices) -> Result<Target, OpenError> {
    Ok(Level { machine: Rc::new(Machine::read(&file, &Store::read(&file)?, notices)?), number: 0 }.target())
}

/// Hyper-V named both files of the pair after a GUID. The `.bin` is bare memory, with no signature.
pub(crate) fn is_of_old_pair(path: &str) -> bool {
    let (name, groups) = (file_name(path).to_ascii_lowercase(), file_stem(path).split('-').map(str::len));
    name.ends_with(".vsv") || name.ends_with(".bin") && groups.eq([8, 4, 4, 4, 12])
}

pub(crate) fn describe(file: File) -> Result<TextLines, OpenError> {
    let store = Store::read(&file)?;
    let Machine { memory, levels, .. } = Machine::read(&file, &store, Notices::default())?;
    let version = |number: u32| format!("{}.{}", number >> 8, number & 0xff);
    let configuration = store.get("savedstate/VmVersion").and_then(|it| it.value.u32(0));
    let (blocks, compressed) = memory.block_counts();
    let mut lines = vec![
        "----- Hyper-V Checkpoint".into(),
        format!("Container version      {}", version(store.version)),
        format!("Configuration version  {}", configuration.map_or("unknown".into(), version)),
        format!("Keys                   {}", store.key_count()),
        format!("Damaged tables         {}", store.damaged_tables),
        format!("Pending writes         {}", store.pending_writes),
        format!("Blocks of memory       {blocks} of 1 MiB, {compressed} of them compressed"),
        String::new(),
        "Physical start    Physical end      Offset among the blocks".into(),
    ];
    lines.extend(
        memory.ranges.iter().map(|(it, at)| format!("{:016x}  {:016x}  {at:016x}", it.start, it.end)),
    );
    lines.extend([String::new(), "  VP  VTL  Instruction       Page tables".into()]);
    for (level, processors) in levels {
        lines.extend(processors.iter().enumerate().filter_map(|(index, it)| {
            Some(format!("{index:4}  {level:3}  {:016x}  {:016x}", it.ip()?, it.get(x86::CR3)?))
        }));
    }
    Ok(Box::new(lines.into_iter()))
}

impl Machine {
    fn read(file: &File, store: &Store, notices: Notices) -> Result<Self, OpenError> {
        let missing = store.full_size.saturating_sub(file.size());
        let processors = store.get(PARTITION_STATE).map(|it| processors::read(&it.value));
        let (Processors { levels, declared, is_whole }, memory) =
            match (processors, GuestMemory::read(store, notices.clone())) {
                (Some(Ok(processors)), Some(memory)) => (processors, memory),
                (Some(Err(refusal @ (Refusal::Encrypted | Refusal::Arm64))), _) => Err(refusal)?,
                _ if missing > 0 => Err(OpenError::CutOff(file.size()))?,
                _ if store.pending_writes > 0 => Err(Refusal::Unfinished)?,
                _ if store.version < CURRENT_VERSION || store.get("savedVM").is_some() => Err(Refusal::Old)?,
                _ if store.damaged_tables > 0 => Err(Refusal::Damaged("some of its keys cannot be read"))?,
                (Some(Err(refusal)), _) => Err(refusal)?,
                (None, Some(_)) => Err(Refusal::Damaged("it has no record of the processors"))?,
                (_, None) => Err(Refusal::NoMemory)?,
            };
        crate::memory::report_missing(missing, &notices);
        if store.pending_writes > 0 {
            notices.add(
                "Hyper-V had not finished writing this checkpoint. The changes in its replay log are not applied, so parts may be out of date.",
            );
        }
        if store.damaged_tables > 0 && missing == 0 {
            notices
                .add("Some of the checkpoint's keys are damaged. The memory that they held reads as '??'.");
        } else if memory.lacks_blocks && missing == 0 {
            notices.add("The checkpoint lacks blocks of the memory that it lists. They read as '??'.");
        }
        if !is_whole {
            notices.add(
                "The checkpoint's record of the processors cannot be followed to its end. Processors, trust levels or registers may be missing.",
            );
        }
        Ok(Machine { memory: memory.into(), levels, declared, notices })
    }

    fn tables(&self, registers: &Registers) -> Option<PageTables> {
        PageTables::of(registers, self.memory.clone())
    }

    /// The tables to read through, and the kernel in them.
    fn search(&self, level: u8) -> Option<(PageTables, Option<Anchors>)> {
        let paging =
            Vec::from_iter(self.levels[&level].iter().filter(|it| self.tables(it).is_some()).cloned());
        let first = self.tables(paging.first()?)?;
        let anchors = match level {
            0 => find_nt_on(&first, &paging),
            _ => paging.iter().take(SEARCH_LIMIT).find_map(|registers| {
                first.set_root(registers.get(x86::CR3)?);
                find_secure_kernel(&first, &hints(registers, &first))
            }),
        };
        Some((first, anchors))
    }
}

impl Level {
    fn target(self) -> Target {
        let (machine, number) = (self.machine.clone(), self.number);
        let registers = machine.levels[&number].clone();
        let (arch, count) = (registers[0].arch, registers.len());
        let threads = (0..count).map(|it| Thread { id: it as u32, ..Thread::default() }).collect();
        let snapshot = Rc::new(Snapshot { threads, registers, ..Snapshot::empty(arch) });
        let kind = if number == 1 { "Hyper-V checkpoint, VTL1" } else { "Hyper-V checkpoint" };
        let mut target = Target {
            physical_memory: Some(machine.memory.clone()),
            threads: Some(snapshot.clone()),
            events: Some(snapshot.clone()),
            modules: Some(snapshot),
            trust_levels: Some(Rc::new(self)),
            ..Target::new(arch, kind, "Hyper-V Checkpoint: All of the guest's memory is available")
        };
        let Some((tables, anchors)) = machine.search(number) else {
            machine.notices.add("No processor had paging on, so addresses are physical ones.");
            return Target { memory: Some(machine.memory.clone()), ..target };
        };
        let tables = Rc::new(tables);
        target.paging = Some(tables.clone());
        let Some(anchors) = anchors else {
            let wanted = if number == 0 { "Windows" } else { "Secure" };
            machine.notices.add(format!(
                "No {wanted} kernel was found in VTL{number}, so there are only memory and registers."
            ));
            return Target { memory: Some(tables), ..target };
        };
        if number == 0 && anchors.debugger_data == 0 {
            machine.notices.add(
                "The kernel's debugger data block was not found, so its processes and threads are unknown.",
            );
        }
        let kernel = RunningKernel::new(arch, tables, anchors, machine.notices.clone());
        kernel.note_stop(count);
        kernel.serve(target)
    }
}

impl TrustLevels for Level {
    fn current(&self) -> u8 {
        self.number
    }

    fn enabled(&self) -> Vec<u8> {
        self.machine.levels.keys().copied().collect()
    }

    fn was_off(&self, number: u8) -> bool {
        !self.machine.declared.is_empty() && !self.machine.declared.contains(&number)
    }

    fn view(&self, number: u8) -> Option<Target> {
        self.machine
            .levels
            .contains_key(&number)
            .then(|| Level { machine: self.machine.clone(), number }.target())
    }
}
