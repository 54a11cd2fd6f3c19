//! Opening a checkpoint's Secure Kernel, and reading any Secure Kernel, saved or live.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wdbg_debugger::{Session, inspect::Result};
use wdbg_model::file_name;

use crate::tools::{
    Access, Category, Failure, Tool,
    inspect::{
        memory::{self, Memory},
        query::{Query, address, refuse, row},
        shapes::{Hex, signed},
    },
    schema,
    sessions::Opened,
};

pub const OPEN: &str = "open_sk_capture";

pub static OPENERS: &[Tool] = &[Tool {
    name: OPEN,
    title: "Open Secure Kernel Capture",
    description: "Opens the Secure Kernel (VTL1) in a standard Hyper-V checkpoint, a .vmrs file, in a new session. It \
                  needs no Hyper-V, SDK or image, and nothing runs. Go on with sk_modules, sk_read_memory and \
                  sk_symbol, or any tool that reads a dump. For the normal kernel, give the same file to open_dump.",
    access: Access::Additive,
    input: schema::<OpenCapture>,
    output: Some(schema::<Opened>),
    run: None,
}];

pub static TOOLS: &[Tool] = &[
    row::<ListModules>(
        "sk_modules",
        "Secure Kernel Modules",
        "Lists the modules in the Secure Kernel's own loader list, with the addresses of that list and of its \
         debugger data block.",
        Access::ReadOnly,
    ),
    row::<ReadMemory>(
        "sk_read_memory",
        "Read Secure Kernel Memory",
        "Reads virtual memory of VTL1, and gives the guest physical address and the symbol at its start. It stops \
         at the first byte that cannot be read.",
        Access::ReadOnly,
    ),
    row::<FindSymbol>(
        "sk_symbol",
        "Secure Kernel Symbol",
        "Gives the address of a name in the Secure Kernel, or the name at an address. Give one of the two.",
        Access::ReadOnly,
    ),
];

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenCapture {
    /// The checkpoint's path on the server's machine.
    vmrs: Option<String>,
    /// The guest's securekernel.exe. It is refused unless it is the build in memory. Symbols are sought beside it.
    image: Option<String>,
    /// The virtual processor to start on. The default is the first.
    vp: Option<usize>,
    /// The trust level. The default is 1.
    vtl: Option<u8>,
    /// Has no effect: symbols are loaded when they are first needed.
    symbols: Option<bool>,
    /// Added to the symbol path.
    symbol_path: Option<String>,
    /// Has no effect: the debugger data block and the loader list are always checked against each other.
    cross_check: Option<bool>,
    /// Refused, as `snapshot` is: no Hyper-V host is asked. Give `vmrs`.
    vm: Option<String>,
    snapshot: Option<String>,
    /// Refused, as `vsv` is: that old form cannot be read.
    bin: Option<String>,
    vsv: Option<String>,
    /// Has no effect, as `kit_version` has none: no SDK is used.
    kit: Option<String>,
    kit_version: Option<String>,
}

impl OpenCapture {
    pub fn path(&self) -> std::result::Result<String, Failure> {
        let refusal = match &self.vmrs {
            _ if self.vm.is_some() || self.snapshot.is_some() => {
                "`vm` and `snapshot` cannot be used, since this server does not ask Hyper-V. On the host, \
                 Get-VMSnapshot -VMName NAME gives each checkpoint's Path and Id. Give `vmrs`: PATH\\Snapshots\\ID.vmrs."
            }
            _ if self.bin.is_some() || self.vsv.is_some() => {
                "A .bin and a .vsv file, Hyper-V's old form, cannot be read. Convert the pair to a dump with vm2dmp, or \
                 run Update-VMVersion, take another checkpoint and give `vmrs`."
            }
            Some(path) => return Ok(path.clone()),
            None => "Give `vmrs`, the path of the checkpoint.",
        };
        Err(Category::InvalidArgument.because(refusal))
    }

    pub fn level(&self) -> u8 {
        self.vtl.unwrap_or(1)
    }

    /// What it gives is added to the report.
    pub fn prepare(&self, session: &mut Session) -> Result<&'static str> {
        if let Some(path) = &self.symbol_path {
            let result = crate::tools::call(session, "set_symbol_path", serde_json::json!({ "path": path }));
            if result.is_error {
                return refuse(result.text);
            }
        }
        self.image.iter().try_for_each(|path| session.use_kernel_image(path))?;
        self.vp.into_iter().try_for_each(|index| session.select_processor(index))?;
        let names_kit = self.kit.is_some() || self.kit_version.is_some();
        Ok(if names_kit { "`kit` and `kit_version` were ignored: no SDK is used.\n" } else { "" })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListModules {}

#[derive(Serialize, JsonSchema)]
struct Modules {
    /// That of SkLoadedModuleList.
    head: Hex,
    /// That of KdDebuggerDataBlock, if it was found.
    block: Option<Hex>,
    /// By address.
    modules: Vec<Module>,
}

#[derive(Serialize, JsonSchema)]
struct Module {
    name: String,
    base: Hex,
    size_of_image: u32,
    timestamp: u32,
}

impl Query for ListModules {
    type Answer = Modules;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Modules> {
        let kernel = session.secure_kernel()?;
        notes.extend(session.summary().problems);
        let modules = session.images("*").into_iter().map(|it| it.info).map(|it| Module {
            name: file_name(&it.path).into(),
            base: Hex(it.base),
            size_of_image: it.image.size,
            timestamp: it.image.timestamp,
        });
        let block = Some(kernel.data_address).filter(|&it| it != 0).map(Hex);
        Ok(Modules { head: Hex(kernel.module_list), block, modules: modules.collect() })
    }
}

impl fmt::Display for Modules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Modules in the list at {}: {}.", self.head, self.modules.len())?;
        self.modules
            .iter()
            .try_for_each(|it| writeln!(f, "{} {:#10x} {}", it.base, it.size_of_image, it.name))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadMemory {
    /// 0x and hexadecimal digits, a decimal number, or an expression such as securekernel!SkLoadedModuleList+8.
    address: String,
    /// How many bytes: 65536 at most.
    size: usize,
}

#[derive(Serialize, JsonSchema)]
struct Reading {
    #[serde(flatten)]
    memory: Memory,
    /// The guest physical address of the first byte.
    gpa: Hex,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbol: Option<String>,
}

impl Query for ReadMemory {
    type Answer = Reading;

    fn answer(self, session: &mut Session, notes: &mut Vec<String>) -> Result<Reading> {
        session.secure_kernel()?;
        let (size, start) = (memory::checked_size(self.size)?, address(session, &self.address, usize::MAX)?);
        let Some(gpa) = session.physical_address(start) else {
            return refuse(format_args!("Nothing is mapped at {} in VTL1.", Hex(start)));
        };
        let (memory, place) = (Memory::read(session, start, size, notes)?, session.place(start));
        Ok(Reading { memory, gpa: Hex(gpa), symbol: place.symbol.map(|_| place.text) })
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.symbol.iter().try_for_each(|it| write!(f, "{it}, at "))?;
        write!(f, "GPA {}\n{}", self.gpa, self.memory)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FindSymbol {
    /// A function or variable of securekernel, or module!name.
    name: Option<String>,
    /// 0x and hexadecimal digits, a decimal number, or an expression.
    address: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Symbol {
    /// As module!name.
    symbol: String,
    address: Hex,
    /// From the module's base.
    rva: String,
    /// From the symbol's start.
    displacement: i64,
}

impl Query for FindSymbol {
    type Answer = Symbol;

    fn answer(self, session: &mut Session, _: &mut Vec<String>) -> Result<Symbol> {
        session.secure_kernel()?;
        let at = match (self.name.as_deref().map(str::trim), &self.address) {
            (Some(name), None) if name.contains('!') => address(session, name, 0)?,
            (Some(name), None) => address(session, &format!("nt!{name}"), 0)?,
            (None, Some(text)) => address(session, text, usize::MAX)?,
            _ => return refuse("Give either `name` or `address`."),
        };
        let place = session.place(at);
        match (place.module, place.symbol) {
            (Some((_, rva)), Some((symbol, displacement))) => {
                Ok(Symbol { symbol, address: Hex(at), rva: format!("{rva:#x}"), displacement })
            }
            (Some(_), None) => refuse(format_args!(
                "{} is {}, which no symbol names. If the module has no symbols, call set_symbol_path.",
                Hex(at),
                place.text
            )),
            (None, _) => refuse(format_args!("{} is in no module. sk_modules lists them.", Hex(at))),
        }
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.displacement > 0 { "+" } else { "" };
        let offset = Some(self.displacement).filter(|&it| it != 0).map(signed).unwrap_or_default();
        writeln!(f, "{} {}{sign}{offset} (RVA {})", self.address, self.symbol, self.rva)
    }
}
