//! What the engine says of a target at one moment.
//!
//! SAFETY, for every call here: each buffer is as large as the size that is passed with it.

use std::time::Duration;

use wdbg_formats::{
    pe,
    windows::{context_size, since_1970, ticks},
};
use wdbg_model::{Arch, ExceptionRecord, ImageId, Module, ReadAt, Region, SystemInfo, Thread, Times, Window};
use windows::{
    Win32::System::{
        Diagnostics::Debug::{EXCEPTION_RECORD64, Extensions::*},
        Memory::MEMORY_BASIC_INFORMATION64,
    },
    core::Result,
};

use super::engine::{Engine, text};

const HOLES_AT_ONCE: usize = 1024;
const REGION_LIMIT: usize = 1 << 20;
const PATH_LIMIT: usize = 1 << 15;

/// A `CONTEXT` of any processor, with room for extended state.
#[repr(C, align(16))]
struct Context([u8; 0x1000]);

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub engine: &'a Engine,
    pub arch: Arch,
}

impl Engine {
    pub fn arch(&self) -> Option<Arch> {
        unsafe {
            // A WoW64 process may open on its 32-bit side, which the debugger works out for itself.
            let machine = self.control.GetActualProcessorType().ok()?;
            self.control.SetEffectiveProcessorType(machine).ok()?;
            pe::arch_of(machine as u16)
        }
    }

    pub fn is_kernel(&self) -> Result<bool> {
        let (mut class, mut qualifier) = (0, 0);
        unsafe { self.control.GetDebuggeeType(&mut class, &mut qualifier)? };
        Ok(class == DEBUG_CLASS_KERNEL)
    }

    pub fn process_id(&self) -> Option<u32> {
        unsafe { self.system.GetCurrentProcessSystemId().ok() }
    }

    pub fn event_thread(&self) -> Result<u32> {
        unsafe {
            self.system.SetCurrentThreadId(self.system.GetEventThread()?)?;
            self.system.GetCurrentThreadSystemId()
        }
    }

    pub fn system_info(&self) -> SystemInfo {
        let (mut platform, mut version, mut buffer) = (0, [0; 3], [0; 260]);
        let [major, minor, build] = &mut version;
        let mut string = |which| unsafe {
            let found = self.control.GetSystemVersionStringWide(which, Some(&mut buffer), None);
            found.ok().map(|()| text(&buffer)).filter(|it| !it.is_empty())
        };
        let datum = |index| {
            let mut value = 0u32;
            unsafe { self.data.ReadDebuggerData(index, (&raw mut value).cast(), 4, None).ok() };
            value
        };
        let seconds =
            |count: Result<u32>| count.ok().filter(|&it| it != 0).map(|it| Duration::from_secs(it.into()));
        unsafe {
            self.control.GetSystemVersionValues(&mut platform, major, minor, None, Some(build)).ok();
            SystemInfo {
                version,
                service_pack: string(DEBUG_SYSVERSTR_SERVICE_PACK).unwrap_or_default(),
                build_label: string(DEBUG_SYSVERSTR_BUILD),
                processor_count: self.control.GetNumberProcessors().unwrap_or(0),
                product_type: datum(DEBUG_DATA_ProductType) as u8,
                suite_mask: datum(DEBUG_DATA_SuiteMask) as u16,
                captured_at: seconds(self.control.GetCurrentTimeDate()),
                uptime: seconds(self.control.GetCurrentSystemUpTime()),
            }
        }
    }
}

impl View<'_> {
    /// The engine extends the sign of a 32-bit address.
    pub fn offset(self, address: u64) -> u64 {
        if self.arch == Arch::X86 { address as i32 as u64 } else { address }
    }

    fn holds(self, address: u64) -> bool {
        self.arch.truncate(address) == address
    }

    /// The engine may go through a hole a page at a time, so this gives up after a while, and is asked again.
    pub fn next_readable(self, mut address: u64) -> Option<u64> {
        for _ in 0..HOLES_AT_ONCE {
            if self.read_at(address, &mut [0]) == 1 {
                break;
            }
            let next = unsafe { self.engine.data.GetNextDifferentlyValidOffsetVirtual(self.offset(address)) };
            address = Some(self.arch.truncate(next.ok()?)).filter(|&it| it > address)?;
        }
        Some(address)
    }

    pub fn kernel_base(self) -> u64 {
        let mut base = 0u64;
        unsafe {
            self.engine.data.ReadDebuggerData(DEBUG_DATA_KernBase, (&raw mut base).cast(), 8, None).ok()
        };
        self.arch.truncate(base)
    }

    pub fn physical_bytes(self, address: u64, size: usize) -> Vec<u8> {
        let (mut bytes, mut count) = (vec![0u8; size], 0);
        let read = unsafe {
            self.engine.data.ReadPhysical(address, bytes.as_mut_ptr().cast(), size as u32, Some(&mut count))
        };
        bytes.truncate(read.map_or(0, |()| count as usize));
        bytes
    }

    pub fn regions(self) -> Vec<Region> {
        let at = |address: u64| {
            let mut info = MEMORY_BASIC_INFORMATION64::default();
            unsafe { self.engine.data.QueryVirtual(self.offset(address), &mut info).ok()? };
            let start = self.arch.truncate(info.BaseAddress);
            let region = Region {
                range: start..start.checked_add(info.RegionSize)?,
                allocation_base: self.arch.truncate(info.AllocationBase),
                allocation_protection: info.AllocationProtect.0,
                state: info.State.0,
                protection: info.Protect.0,
                kind: info.Type.0,
            };
            (self.holds(address) && region.range.end > address).then_some(region)
        };
        std::iter::successors(at(0), |last| at(last.range.end)).take(REGION_LIMIT).collect()
    }

    /// Those that are loaded, and those that have been unloaded.
    pub fn modules(self) -> Result<(Vec<Module>, Vec<Module>)> {
        let (symbols, mut loaded, mut unloaded) = (&self.engine.symbols, 0, 0);
        unsafe { symbols.GetNumberModules(&mut loaded, &mut unloaded)? };
        let mut buffer = vec![0; PATH_LIMIT];
        let mut module = |index| {
            let mut it = DEBUG_MODULE_PARAMETERS::default();
            unsafe { symbols.GetModuleParameters(1, None, index, &mut it).ok()? };
            let name = unsafe {
                symbols.GetModuleNameStringWide(DEBUG_MODNAME_IMAGE, index, 0, Some(&mut buffer), None)
            };
            let module = Module {
                base: self.arch.truncate(it.Base),
                path: name.map(|()| text(&buffer)).unwrap_or_default(),
                image: ImageId { timestamp: it.TimeDateStamp, size: it.Size },
                checksum: it.Checksum,
                ..Module::default()
            };
            Some(module)
        };
        let mut present = Vec::from_iter((0..loaded).filter_map(&mut module));
        // The engine lists them by address, and the program must come first.
        present.sort_by_key(|it| !it.path.to_ascii_lowercase().ends_with(".exe"));
        Ok((present, (loaded..loaded + unloaded).filter_map(module).collect()))
    }

    /// With what its image says of it.
    pub fn completed(self, module: Module) -> Module {
        let image = Window::new(&self, module.base, module.image.size.into());
        Module { image: module.image, checksum: module.checksum, ..pe::completed(module, &image) }
    }

    pub fn threads(self) -> Result<Vec<Thread>> {
        let system = &self.engine.system;
        let thread = |index| unsafe {
            let (mut engine_id, mut id) = (0, 0);
            system.GetThreadIdsByIndex(index, 1, Some(&mut engine_id), Some(&mut id))?;
            system.SetCurrentThreadId(engine_id)?;
            let teb = self.arch.truncate(system.GetCurrentThreadTeb().unwrap_or(0));
            Ok(Thread { id, teb, ..self.thread_details(engine_id) })
        };
        (0..unsafe { system.GetNumberThreads()? }).map(thread).collect()
    }

    fn thread_details(self, engine_id: u32) -> Thread {
        let (mut basic, mut name) = (DEBUG_THREAD_BASIC_INFORMATION::default(), [0u16; 512]);
        let ask = |which, buffer, size: usize| unsafe {
            self.engine
                .advanced
                .GetSystemObjectInformation(which, 0, engine_id, Some(buffer), size as u32, None)
                .ok()
        };
        ask(DEBUG_SYSOBJINFO_THREAD_BASIC_INFORMATION, (&raw mut basic).cast(), size_of_val(&basic));
        ask(DEBUG_SYSOBJINFO_THREAD_NAME_WIDE, (&raw mut name).cast(), size_of_val(&name));
        let has = |flag| basic.Valid & flag != 0;
        Thread {
            name: Some(text(&name)).filter(|it| !it.is_empty()),
            priority: basic.Priority as i32,
            priority_class: basic.PriorityClass,
            start_address: has(DEBUG_TBINFO_START_OFFSET)
                .then(|| self.arch.truncate(basic.StartOffset))
                .filter(|&it| it != 0),
            affinity: has(DEBUG_TBINFO_AFFINITY).then_some(basic.Affinity).filter(|&it| it != 0),
            times: has(DEBUG_TBINFO_TIMES).then(|| Times {
                created_at: since_1970(basic.CreateTime).unwrap_or_default(),
                kernel: ticks(basic.KernelTime),
                user: ticks(basic.UserTime),
            }),
            ..Thread::default()
        }
    }

    /// A `CONTEXT`.
    pub fn context(self, thread_id: u32) -> Result<Vec<u8>> {
        let (mut context, size) = (Context([0; _]), context_size(self.arch) as u32);
        self.engine.select_thread(thread_id)?;
        unsafe { self.engine.advanced.GetThreadContext((&raw mut context).cast(), size)? };
        Ok(context.0[..size as usize].into())
    }

    /// The one that a dump was taken for: its thread, its record and its `CONTEXT`.
    pub fn stored_exception(self) -> Option<(u32, ExceptionRecord, Vec<u8>)> {
        let (mut kind, mut process, mut thread, mut used, mut id) = (0, 0, 0, 0, 0);
        let (mut context, mut event) = (Context([0; _]), DEBUG_LAST_EVENT_INFO_EXCEPTION::default());
        unsafe {
            let found = self.engine.control.GetStoredEventInformation(
                &mut kind,
                &mut process,
                &mut thread,
                Some((&raw mut context).cast()),
                context_size(self.arch) as u32,
                Some(&mut used),
                Some((&raw mut event).cast()),
                size_of_val(&event) as u32,
                None,
            );
            found.ok().filter(|()| kind == DEBUG_EVENT_EXCEPTION)?;
            self.engine.system.GetThreadIdsByIndex(thread, 1, None, Some(&mut id)).ok()?;
        }
        Some((
            id,
            exception_record(self.arch, &event.ExceptionRecord),
            context.0.get(..used as usize)?.into(),
        ))
    }
}

pub fn exception_record(arch: Arch, raw: &EXCEPTION_RECORD64) -> ExceptionRecord {
    let parameters = raw.ExceptionInformation.iter().take(raw.NumberParameters as usize);
    ExceptionRecord {
        code: raw.ExceptionCode.0 as u32,
        flags: raw.ExceptionFlags,
        address: arch.truncate(raw.ExceptionAddress),
        parameter_count: raw.NumberParameters,
        parameters: parameters.map(|&it| arch.truncate(it)).collect(),
        ..ExceptionRecord::default()
    }
}

impl ReadAt for View<'_> {
    fn read_at(&self, address: u64, into: &mut [u8]) -> usize {
        let (mut count, size) = (0, into.len().try_into().unwrap_or(u32::MAX));
        let (offset, buffer) = (self.offset(address), into.as_mut_ptr().cast());
        let is_read = self.holds(address)
            && unsafe { self.engine.data.ReadVirtual(offset, buffer, size, Some(&mut count)).is_ok() };
        if is_read { count as usize } else { 0 }
    }
}
