//! What `test/kernel/checkpoint/write` is to make a checkpoint from.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::kernel::tables::{PAGE, number};
use crate::kernel::writer::{APP_ROOT, Format, KernelDump, Machine, Paging};
use crate::support::{Console, wdbg};
use crate::toolchain::{has_programs, run};

const BLOCK: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub ranges: Vec<[u64; 2]>,
    /// By frame, in hexadecimal.
    pub pages: BTreeMap<u64, String>,
    /// Each has its registers by level.
    pub processors: Vec<BTreeMap<u8, BTreeMap<String, u64>>>,
    #[serde(default)]
    quirks: Vec<String>,
    #[serde(skip)]
    symbols: PathBuf,
}

pub struct Written {
    folder: TempDir,
    symbols: PathBuf,
}

pub fn script(name: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../test/kernel/checkpoint").join(name));
    command
}

/// The folder in which the guest that really ran has been saved.
pub fn taken() -> Option<&'static Path> {
    static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        has_programs(&["python3", "clang-19", "lld-link-19", "qemu-system-x86_64"]).then_some(())?;
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("checkpoints");
        fs::create_dir_all(&folder).unwrap();
        run(script("take").arg(&folder));
        Some(folder)
    });
    FOLDER.as_deref()
}

pub fn guest_symbol(name: &str) -> u64 {
    let text = fs::read(taken().unwrap().join("symbols.json")).unwrap();
    let symbols: BTreeMap<String, String> = serde_json::from_slice(&text).unwrap();
    u64::from_str_radix(&symbols[name][2..], 16).unwrap()
}

impl Order {
    pub fn of_guest(name: &str) -> Option<Self> {
        let order = serde_json::from_slice(&fs::read(taken()?.join(format!("{name}.json"))).unwrap());
        Some(Order { symbols: taken()?.into(), ..order.unwrap() })
    }

    /// The machine of a dump, with the registers that its processors saved.
    pub fn of_dump(dump: &KernelDump) -> Option<Self> {
        has_programs(&["python3"]).then_some(())?;
        let memory = dump.physical(Format::Full);
        let mut ranges = Vec::<[u64; 2]>::new();
        for run in memory.runs() {
            let (start, end) = (run.start * PAGE / BLOCK * BLOCK, (run.end * PAGE).next_multiple_of(BLOCK));
            match ranges.last_mut().filter(|it| it[1] >= start) {
                Some(last) => last[1] = end,
                None => ranges.push([start, end]),
            }
        }
        Some(Order {
            ranges,
            pages: memory.pages.iter().map(|(&frame, page)| (frame, digits(&page[..]))).collect(),
            processors: (0..2).map(|it| [(0, saved_registers(dump, it))].into()).collect(),
            quirks: Vec::new(),
            symbols: dump.images[0].file.parent()?.into(),
        })
    }

    pub fn with(mut self, quirk: &str) -> Self {
        self.quirks.push(quirk.into());
        self
    }

    pub fn registers(&mut self, processor: usize, level: u8) -> &mut BTreeMap<String, u64> {
        self.processors[processor].get_mut(&level).unwrap()
    }

    /// A 64-bit word of physical memory.
    pub fn word(&self, address: u64) -> u64 {
        let text = &self.pages[&(address / PAGE)][2 * (address % PAGE) as usize..][..16];
        u64::from_str_radix(text, 16).unwrap().swap_bytes()
    }

    pub fn put(&mut self, address: u64, bytes: &[u8]) {
        let page = self.pages.entry(address / PAGE).or_insert_with(|| "00".repeat(PAGE as usize));
        let start = 2 * (address % PAGE) as usize;
        page.replace_range(start..start + 2 * bytes.len(), &digits(bytes));
    }

    pub fn write(&self) -> Written {
        let written = Written { folder: TempDir::new().unwrap(), symbols: self.symbols.clone() };
        let (mut order, file) = (serde_json::to_value(self).unwrap(), written.path().with_extension("json"));
        order["path"] = written.path().to_str().into();
        fs::write(&file, order.to_string()).unwrap();
        run(script("write").arg(&file));
        fs::remove_file(file).unwrap();
        written
    }
}

impl Written {
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("machine.VMRS")
    }

    pub fn open(&self) -> Console {
        wdbg(self.path()).with("-y", &self.symbols)
    }

    pub fn edited(self, change: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = fs::read(self.path()).unwrap();
        change(&mut bytes);
        fs::write(self.path(), bytes).unwrap();
        self
    }
}

pub fn digits(bytes: &[u8]) -> String {
    let digit = |it: u8| char::from_digit(it.into(), 16).unwrap();
    bytes.iter().flat_map(|it| [digit(it >> 4), digit(it & 15)]).collect()
}

/// From the `CONTEXT` in its PRCB.
fn saved_registers(dump: &KernelDump, processor: u64) -> BTreeMap<String, u64> {
    let runs: &[(u64, u64, &str)] = match dump.machine {
        Machine::X86 => &[(0x8c, 4, "gs fs es ds rdi rsi rbx rdx rcx rax rbp rip cs rflags rsp ss")],
        _ => &[
            (0x38, 2, "cs ds es fs gs ss rflags"),
            (0x78, 8, "rax rcx rdx rbx rsp rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15 rip"),
        ],
    };
    // The image's data block is never encoded.
    let field = dump.symbol("KdDebuggerDataBlock") - dump.images[0].base + 0x2bc;
    let context = dump.prcb(processor) + number(&dump.images[0].mapped[field as usize..][..2]);
    let saved = runs.iter().flat_map(|&(start, size, names)| {
        let value = move |index| number(&dump.read(context + start + index * size, size));
        names.split(' ').zip((0..).map(value))
    });
    let cr4 = match dump.paging {
        Paging::FiveLevel => 0x16f8,
        Paging::TwoLevel => 0x6d8,
        _ => 0x6f8,
    };
    let control =
        [("cr0", 0x8005_0033), ("cr3", APP_ROOT), ("cr4", cr4), ("efer", dump.machine.pick(0xd01, 0))];
    saved.chain(control).map(|(name, value)| (name.into(), value)).collect()
}
