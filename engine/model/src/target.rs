use std::rc::Rc;

use crate::{
    Arch, Execution, Extensions, HandleObjects, Kernel, Memory, ModelSpecificRegisters, Paging,
    PhysicalMemory, Platform, Ports, TimeTravel, TrustLevels, services::*,
};

/// The one answer for a command that the target cannot serve.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MissingService {
    #[error("This command needs {}, which this target does not have.{}", .0.description(), .0.explanation())]
    Absent(Service),
    #[error("There is no process now. Start one with .restart, .create or .attach.")]
    Gone,
}

macro_rules! services {
    ($($field:ident: $service:ident, $description:literal;)*) => {
        /// Something to debug. Commands ask it for services, never for what kind of target it is.
        #[derive(Clone)]
        pub struct Target {
            pub arch: Arch,
            pub platform: Platform,
            /// What to call it, such as "User mini dump".
            pub kind: &'static str,
            /// The banner's sentence on how much of the target is at hand.
            pub coverage: &'static str,
            /// Its processor's name, if only the size of its pointers is known. `arch` is then one that has that size.
            pub unknown_processor: Option<&'static str>,
            /// Whether it only stands for a process that has ended, or been left.
            pub is_gone: bool,
            $(pub $field: Option<Rc<dyn $service>>,)*
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Service {
            $($service,)*
            /// Windows' own structures in memory. The platform says whether they are there.
            Windows,
            /// A kernel that is not the Secure Kernel.
            Nt,
        }

        impl Service {
            pub fn description(self) -> &'static str {
                match self {
                    $(Service::$service => $description,)*
                    Service::Windows => "Windows' own structures",
                    Service::Nt => "the NT kernel",
                }
            }
        }

        impl Target {
            /// A target with no services yet.
            pub fn new(arch: Arch, kind: &'static str, coverage: &'static str) -> Self {
                let platform = Platform::default();
                Target { arch, platform, kind, coverage, unknown_processor: None, is_gone: false, $($field: None,)* }
            }

            pub fn require(&self, service: Service) -> Result<(), MissingService> {
                match service {
                    $(Service::$service => self.$field().map(drop),)*
                    Service::Windows if self.platform == Platform::Windows => Ok(()),
                    Service::Nt if !self.kernel()?.info().is_secure => Ok(()),
                    Service::Windows | Service::Nt => Err(MissingService::Absent(service)),
                }
            }

            $(pub fn $field(&self) -> Result<&dyn $service, MissingService> {
                let missing = if self.is_gone { MissingService::Gone } else { MissingService::Absent(Service::$service) };
                self.$field.as_deref().ok_or(missing)
            })*
        }
    };
}

services! {
    system: System, "system information";
    process: Process, "process information";
    memory: Memory, "memory";
    modules: Modules, "a module list";
    threads: Threads, "a thread list";
    recorded_stack: RecordedStack, "a recorded stack";
    events: Events, "an exception record";
    memory_map: MemoryMap, "memory region information";
    invocation: Invocation, "a record of how its process was started";
    annotations: Annotations, "annotations";
    handles: Handles, "handle information";
    handle_objects: HandleObjects, "the state of handles' objects";
    physical_memory: PhysicalMemory, "physical memory";
    user_mode: UserMode, "a user-mode process of its own";
    paging: Paging, "page tables";
    trust_levels: TrustLevels, "saved trust levels";
    kernel: Kernel, "a Windows kernel";
    execution: Execution, "a live process";
    time_travel: TimeTravel, "a time-travel recording";
    extensions: Extensions, "WinDbg's own engine";
    ports: Ports, "I/O ports";
    model_specific_registers: ModelSpecificRegisters, "model-specific registers";
}

impl Service {
    /// For the services that no dump has, whatever was put in it.
    fn explanation(self) -> &'static str {
        match self {
            Service::Execution => " A dump is a snapshot of one moment, and cannot run.",
            Service::TimeTravel => {
                " Neither a dump nor a live process can go back in time: open a trace, a .run file."
            }
            Service::Nt => " This is the Secure Kernel, which has none of NT's structures. They are in VTL0.",
            Service::TrustLevels => " Only a Hyper-V checkpoint, a .vmrs file, has them.",
            Service::Paging => " Only a kernel dump that is not a small one has them.",
            Service::Ports | Service::ModelSpecificRegisters => {
                " They belong to a running machine's hardware, which no dump records."
            }
            _ => "",
        }
    }
}
