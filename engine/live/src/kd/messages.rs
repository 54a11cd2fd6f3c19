//! What packets say. Addresses are as on the wire, where a 32-bit one has its sign extended.

use wdbg_formats::windows::{context_size, read_exception_record};
use wdbg_model::{Arch, ExceptionRecord, ReadExt, Registers, Window, registers::x86};

use super::packet::{PAYLOAD_LIMIT, Packet};

/// The most data that go with a [`Manipulate`].
pub const DATA_LIMIT: usize = PAYLOAD_LIMIT - MANIPULATE_SIZE;
/// The most text that goes with a [`DebugIo`].
pub const TEXT_LIMIT: usize = PAYLOAD_LIMIT - DEBUG_IO_SIZE;
/// A state change has this many bytes of code. The kernel first removes every breakpoint within them.
pub const REPORTED_CODE: u64 = 16;
/// A kernel's table holds this many breakpoints. Their handles start at 1.
pub const BREAKPOINT_LIMIT: usize = 32;

const MANIPULATE_SIZE: usize = 56;
const STATE_CHANGE_SIZE: usize = 240;
const REPORT_OFFSET: usize = 192;
const DEBUG_IO_SIZE: usize = 16;
const FILE_IO_SIZE: usize = 64;

const EXCEPTION: u32 = 0x3030;
const LOAD_SYMBOLS: u32 = 0x3031;
const COMMAND_STRING: u32 = 0x3032;
const PRINT_STRING: u32 = 0x3230;
const GET_STRING: u32 = 0x3231;

/// `NTSTATUS` values.
pub mod status {
    pub const SUCCESS: u32 = 0;
    pub const CONTINUE: u32 = 0x1_0002;
    pub const EXCEPTION_NOT_HANDLED: u32 = 0x8001_0001;
    pub const BREAKPOINT: u32 = 0x8000_0003;
    pub const SINGLE_STEP: u32 = 0x8000_0004;
    pub const WAKE_SYSTEM_DEBUGGER: u32 = 0x8000_0007;
    pub const NO_MORE_ENTRIES: u32 = 0x8000_001a;
    pub const UNSUCCESSFUL: u32 = 0xc000_0001;
    pub const INVALID_PARAMETER: u32 = 0xc000_000d;
    pub const NO_SUCH_FILE: u32 = 0xc000_000f;
    pub const ACCESS_DENIED: u32 = 0xc000_0022;
    pub const NOT_SUPPORTED: u32 = 0xc000_00bb;

    pub fn is_success(status: u32) -> bool {
        status.cast_signed() >= 0
    }
}

/// The addresses in control space of x64 and ARM64. All but the special registers hold a pointer.
pub mod control {
    pub const PCR: u64 = 0;
    pub const PRCB: u64 = 1;
    pub const SPECIAL_REGISTERS: u64 = 2;
    pub const THREAD: u64 = 3;
}

/// On x86, control space is a `KPROCESSOR_STATE`: the context, and then these.
pub fn special_registers_address(arch: Arch) -> u64 {
    if arch == Arch::X86 { context_size(arch) } else { control::SPECIAL_REGISTERS }
}

/// An address as it goes on the wire. [`Arch::truncate`] undoes it.
pub fn extended(arch: Arch, address: u64) -> u64 {
    if arch == Arch::X86 { address as i32 as u64 } else { address }
}

#[derive(Clone, Debug)]
pub enum Message {
    StateChange(StateChange),
    Manipulate(Manipulate),
    DebugIo(DebugIo),
    FileIo(FileIo),
}

impl Message {
    /// `None` if it is cut short, or of a kind that needs no answer and is not known here.
    pub fn read(packet: &Packet) -> Option<Self> {
        let bytes = &packet.payload[..];
        match packet.kind {
            Packet::STATE_CHANGE => StateChange::read(bytes).map(Message::StateChange),
            Packet::MANIPULATE => Manipulate::read(bytes).map(Message::Manipulate),
            Packet::DEBUG_IO => DebugIo::read(bytes).map(Message::DebugIo),
            Packet::FILE_IO => FileIo::read(bytes).map(Message::FileIo),
            _ => None,
        }
    }
}

/// A host's request, or the answer, which is the same with its results filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manipulate {
    pub processor: u16,
    pub status: u32,
    pub call: Call,
    /// What is read or written: memory, a context, or a pattern.
    pub data: Vec<u8>,
}

macro_rules! calls {
    ($($(#[$doc:meta])* $number:literal $name:ident { $($field:ident: $type:ident @ $at:literal),* })*) => {
        /// In those that move bytes, `count` is how many were asked for, and `done` how many were moved. A transfer
        /// that stops short has an error for its status, and the bytes so far.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Call {
            $($(#[$doc])* $name { $($field: $type),* },)*
            Other(u32),
        }

        impl Call {
            pub fn number(self) -> u32 {
                match self {
                    $(Call::$name { .. } => $number,)*
                    Call::Other(number) => number,
                }
            }

            fn read(number: u32, fields: &[u8]) -> Option<Self> {
                Some(match number {
                    $($number => Call::$name { $($field: fields.$type($at)?),* },)*
                    _ => Call::Other(number),
                })
            }

            fn write(self, fields: &mut [u8]) {
                match self {
                    $(Call::$name { $($field),* } => { $(put(fields, $at, &$field.to_le_bytes());)* })*
                    Call::Other(_) => {}
                }
            }
        }
    };
}

calls! {
    0x3130 ReadVirtual { address: u64 @ 0, count: u32 @ 8, done: u32 @ 12 }
    0x3131 WriteVirtual { address: u64 @ 0, count: u32 @ 8, done: u32 @ 12 }
    0x3132 GetContext {}
    /// A kernel refuses it until the context has been read at this stop.
    0x3133 SetContext { flags: u32 @ 0 }
    0x3134 WriteBreakpoint { address: u64 @ 0, handle: u32 @ 8 }
    0x3135 RestoreBreakpoint { handle: u32 @ 0 }
    /// It has no answer.
    0x3136 Continue { status: u32 @ 0 }
    0x3137 ReadControl { address: u64 @ 0, count: u32 @ 8, done: u32 @ 12 }
    0x3138 WriteControl { address: u64 @ 0, count: u32 @ 8, done: u32 @ 12 }
    0x3139 ReadPort { port: u64 @ 0, size: u32 @ 8, value: u32 @ 12 }
    0x313a WritePort { port: u64 @ 0, size: u32 @ 8, value: u32 @ 12 }
    /// It has no answer.
    0x313b Reboot {}
    /// It has no answer. [`Call::resume`] says what the controls are.
    0x313c Continue2 { status: u32 @ 0, first_control: u32 @ 4, second_control: u32 @ 8 }
    0x313d ReadPhysical { address: u64 @ 0, count: u32 @ 8, done: u32 @ 12 }
    0x313e WritePhysical { address: u64 @ 0, count: u32 @ 8, done: u32 @ 12 }
    0x3144 ReadPortEx { size: u32 @ 0, interface: u32 @ 4, bus: u32 @ 8, space: u32 @ 12, port: u64 @ 16, value: u32 @ 24 }
    0x3145 WritePortEx { size: u32 @ 0, interface: u32 @ 4, bus: u32 @ 8, space: u32 @ 12, port: u64 @ 16, value: u32 @ 24 }
    /// `major` is 0xf for a free build, and `minor` the build's number. `data_list` is the head of a list whose first
    /// entry is the debugger data block. The three `*_count`s are of the kinds that the kernel knows.
    0x3146 GetVersion {
        major: u16 @ 0, minor: u16 @ 2, protocol: u8 @ 4, secondary: u8 @ 5, flags: u16 @ 6, machine: u16 @ 8,
        packet_count: u8 @ 10, change_count: u8 @ 11, call_count: u8 @ 12,
        base: u64 @ 16, module_list: u64 @ 24, data_list: u64 @ 32
    }
    /// It has no answer.
    0x3149 CauseBugCheck {}
    /// The answer is a state change from that processor.
    0x3150 SwitchProcessor {}
    /// A kernel reads them on the processor that stopped, whichever is named.
    0x3152 ReadMsr { number: u32 @ 0, value: u64 @ 4 }
    0x3153 WriteMsr { number: u32 @ 0, value: u64 @ 4 }
    /// The answer has the match in `address`.
    0x3156 Search { address: u64 @ 0, length: u64 @ 8, pattern_size: u32 @ 16 }
    /// It has no answer.
    0x315a ClearInternalBreakpoints {}
    0x315b Fill { address: u64 @ 0, length: u32 @ 8, flags: u16 @ 12, pattern_size: u16 @ 14 }
    0x315c QueryMemory { address: u64 @ 0, space: u32 @ 16, flags: u32 @ 20 }
    0x315f GetContextEx { offset: u32 @ 0, count: u32 @ 4, done: u32 @ 8 }
    /// A request's `done` is the size of the whole context, which takes effect with its last piece.
    0x3160 SetContextEx { offset: u32 @ 0, count: u32 @ 4, done: u32 @ 8 }
}

impl Call {
    /// A [`Call::GetVersion`] with nothing filled in.
    pub fn version() -> Self {
        Call::read(0x3146, &[0; MANIPULATE_SIZE]).expect("it has room for every field")
    }

    /// With `steps`, the processor that stopped runs one instruction. `dr7` goes to every processor of x86 and x64.
    pub fn resume(arch: Arch, status: u32, steps: bool, dr7: u32) -> Self {
        let (first_control, second_control) =
            if arch == Arch::Arm64 { (0, steps.into()) } else { (steps.into(), dr7) };
        Call::Continue2 { status, first_control, second_control }
    }

    /// The last two arguments of [`Call::resume`], if this is such a call.
    pub fn controls(self, arch: Arch) -> Option<(bool, u32)> {
        let Call::Continue2 { first_control, second_control, .. } = self else { return None };
        Some(if arch == Arch::Arm64 {
            (second_control != 0, 0)
        } else {
            (first_control != 0, second_control)
        })
    }
}

impl Manipulate {
    pub fn new(processor: u16, call: Call) -> Self {
        Manipulate { processor, status: status::SUCCESS, call, data: Vec::new() }
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let (head, data) = bytes.split_at_checked(MANIPULATE_SIZE)?;
        let call = Call::read(head.u32(0)?, &head[16..])?;
        Some(Manipulate { processor: head.u16(6)?, status: head.u32(8)?, call, data: data.into() })
    }
}

impl From<Manipulate> for Packet {
    fn from(Manipulate { processor, status, call, data }: Manipulate) -> Self {
        let mut payload = head(MANIPULATE_SIZE, call.number(), processor);
        put(&mut payload, 8, &status.to_le_bytes());
        call.write(&mut payload[16..]);
        payload.extend(data);
        Packet { kind: Packet::MANIPULATE, payload }
    }
}

/// A target has stopped, and waits for requests.
#[derive(Clone, Debug)]
pub struct StateChange {
    pub processor: u16,
    pub processor_count: u32,
    /// The `KTHREAD` that was running.
    pub thread: u64,
    /// After a breakpoint instruction of x86 or x64, it is at that instruction, as the context's is.
    pub ip: u64,
    pub change: Change,
    /// From [`control_report`].
    pub report: Vec<u8>,
}

#[derive(Clone, Debug)]
pub enum Change {
    Exception {
        record: ExceptionRecord,
        is_first_chance: bool,
    },
    /// The unloading of a base of all ones, with no path, means that the machine is about to restart.
    Module {
        path: String,
        base: u64,
        size: u32,
        checksum: u32,
        is_unloaded: bool,
    },
    /// A driver asks the debugger to run a command.
    Command {
        name: String,
        command: String,
    },
    Other(u32),
}

impl StateChange {
    fn read(bytes: &[u8]) -> Option<Self> {
        let change = match bytes.u32(0)? {
            EXCEPTION => Change::Exception {
                record: read_exception_record(Arch::X64, &Window::new(bytes, 32, 152))?,
                is_first_chance: bytes.u32(184)? != 0,
            },
            // Older kernels have a shorter report, so the path is found from the end.
            LOAD_SYMBOLS => Change::Module {
                path: texts(bytes.get(bytes.len().checked_sub(bytes.u32(32)? as usize)?..)?).next()?,
                base: bytes.u64(40)?,
                checksum: bytes.u32(56)?,
                size: bytes.u32(60)?,
                is_unloaded: bytes.u8(64)? != 0,
            },
            COMMAND_STRING => {
                let mut texts = texts(bytes.get(STATE_CHANGE_SIZE..).unwrap_or_default());
                Change::Command { name: texts.next()?, command: texts.next().unwrap_or_default() }
            }
            other => Change::Other(other),
        };
        Some(StateChange {
            processor: bytes.u16(6)?,
            processor_count: bytes.u32(8)?,
            thread: bytes.u64(16)?,
            ip: bytes.u64(24)?,
            change,
            report: bytes.bytes_up_to(REPORT_OFFSET as u64, (STATE_CHANGE_SIZE - REPORT_OFFSET) as u64),
        })
    }
}

impl From<StateChange> for Packet {
    fn from(state: StateChange) -> Self {
        let mut payload = head(STATE_CHANGE_SIZE, 0, state.processor);
        let mut set = |at, bytes: &[u8]| put(&mut payload, at, bytes);
        set(8, &state.processor_count.to_le_bytes());
        set(16, &state.thread.to_le_bytes());
        set(24, &state.ip.to_le_bytes());
        set(REPORT_OFFSET, &state.report);
        let (kind, text) = match state.change {
            Change::Exception { record, is_first_chance } => {
                set(32, &record.code.to_le_bytes());
                set(36, &record.flags.to_le_bytes());
                set(48, &record.address.to_le_bytes());
                set(56, &record.parameter_count.to_le_bytes());
                (64..184).step_by(8).zip(record.parameters).for_each(|(at, it)| set(at, &it.to_le_bytes()));
                set(184, &[is_first_chance.into()]);
                (EXCEPTION, String::new())
            }
            Change::Module { mut path, base, size, checksum, is_unloaded } => {
                path.truncate(path.floor_char_boundary(PAYLOAD_LIMIT - STATE_CHANGE_SIZE - 1));
                path.extend((!path.is_empty()).then_some('\0'));
                set(32, &(path.len() as u32).to_le_bytes());
                set(40, &base.to_le_bytes());
                // All ones for a module that is no process's, and zero where there is no module.
                set(48, &[if path.is_empty() { 0 } else { 0xff }; 8]);
                set(56, &checksum.to_le_bytes());
                set(60, &size.to_le_bytes());
                set(64, &[is_unloaded.into()]);
                (LOAD_SYMBOLS, path)
            }
            Change::Command { name, command } => (COMMAND_STRING, format!("{name}\0{command}\0")),
            Change::Other(kind) => (kind, String::new()),
        };
        set(0, &kind.to_le_bytes());
        payload.extend(text.bytes());
        Packet { kind: Packet::STATE_CHANGE, payload }
    }
}

/// A few registers and the next [`REPORTED_CODE`] bytes, which spare a host some requests.
pub fn control_report(registers: &Registers, code: &[u8]) -> Vec<u8> {
    const HAS_SEGMENTS: u8 = 1;
    const IS_KERNEL_CODE: u8 = 2;
    let mut report = vec![0; STATE_CHANGE_SIZE - REPORT_OFFSET];
    let (count_at, flags_at, segments_at, kernel_code) = match registers.arch {
        Arch::X86 => (8, 36, 28, 0x08),
        Arch::X64 => (20, 16, 40, 0x10),
        Arch::Arm64 => (16, 0, 0, 0),
    };
    report[count_at] = code.len() as u8;
    put(&mut report, count_at + 4, code);
    if registers.arch != Arch::Arm64 {
        let (word, [.., dr6, dr7]) = (registers.arch.pointer_size() as usize, x86::DEBUG);
        let segments = [x86::CS, x86::DS, x86::ES, x86::FS].into_iter().zip((segments_at..).step_by(2));
        let others = [(dr6, 0, word), (dr7, word, word), (x86::FLAGS, flags_at, 4)];
        for (register, at, size) in segments.map(|(register, at)| (register, at, 2)).chain(others) {
            put(&mut report, at, &registers.get(register).unwrap_or(0).to_le_bytes()[..size]);
        }
        let is_kernel_code = registers.get(x86::CS) == Some(kernel_code);
        report[count_at + 2] = if is_kernel_code { HAS_SEGMENTS | IS_KERNEL_CODE } else { HAS_SEGMENTS };
    }
    report
}

/// From `DbgPrint` or `DbgPrompt`. The target goes on by itself after a print, and waits for an answer to a prompt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugIo {
    pub processor: u16,
    pub text: Vec<u8>,
    /// Of a prompt, the most bytes that the answer may have. Of an answer, those that it has.
    pub answer_size: Option<u32>,
}

impl DebugIo {
    fn read(bytes: &[u8]) -> Option<Self> {
        let (head, text) = bytes.split_at_checked(DEBUG_IO_SIZE)?;
        let answer_size = head.u32(12).filter(|_| head.u32(0) == Some(GET_STRING));
        Some(DebugIo { processor: head.u16(6)?, text: text.into(), answer_size })
    }
}

impl From<DebugIo> for Packet {
    fn from(DebugIo { processor, text, answer_size }: DebugIo) -> Self {
        let mut payload = head(DEBUG_IO_SIZE, answer_size.map_or(PRINT_STRING, |_| GET_STRING), processor);
        put(&mut payload, 8, &(text.len() as u32).to_le_bytes());
        put(&mut payload, 12, &answer_size.unwrap_or(0).to_le_bytes());
        payload.extend(text);
        Packet { kind: Packet::DEBUG_IO, payload }
    }
}

/// A target asks its host for a file, as it does for each driver in case `.kdfiles` replaces it, and waits for the answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileIo {
    pub operation: u32,
    pub status: u32,
}

impl FileIo {
    fn read(bytes: &[u8]) -> Option<Self> {
        Some(FileIo { operation: bytes.u32(0)?, status: bytes.u32(4)? })
    }
}

impl From<FileIo> for Packet {
    fn from(FileIo { operation, status }: FileIo) -> Self {
        let mut payload = head(FILE_IO_SIZE, operation, 0);
        put(&mut payload, 4, &status.to_le_bytes());
        Packet { kind: Packet::FILE_IO, payload }
    }
}

fn head(size: usize, kind: u32, processor: u16) -> Vec<u8> {
    let mut bytes = vec![0; size];
    put(&mut bytes, 0, &kind.to_le_bytes());
    put(&mut bytes, 6, &processor.to_le_bytes());
    bytes
}

fn put(into: &mut [u8], at: usize, bytes: &[u8]) {
    into[at..][..bytes.len()].copy_from_slice(bytes);
}

fn texts(bytes: &[u8]) -> impl Iterator<Item = String> {
    bytes.split(|&it| it == 0).map(|it| String::from_utf8_lossy(it).into_owned())
}
