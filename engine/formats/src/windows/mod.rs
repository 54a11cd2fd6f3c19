//! Structures that Windows keeps in memory, and that dump files embed.

mod context;
mod trap_frame;

use std::{ops::Range, time::Duration};

pub use context::{
    context_arch, context_size, is_x64_context, read_context, read_special_registers, read_unflagged_context,
    special_registers_size, write_context, write_special_registers,
};
pub use trap_frame::{read_trap_frame, trap_frame_ip_offset};
use wdbg_model::{Arch, ExceptionRecord, ReadAt, ReadExt, SystemInfo, Window};

const MAXIMUM_PARAMETERS: u32 = 15;
pub const FROM_1601_TO_1970: Duration = Duration::from_secs(11_644_473_600);

/// The `VER_SUITE_*` bits, lowest first.
const SUITES: [&str; 16] = [
    "SmallBusiness",
    "Enterprise",
    "BackOffice",
    "CommunicationServer",
    "TerminalServer",
    "SmallBusinessRestricted",
    "EmbeddedNT",
    "DataCenter",
    "SingleUserTS",
    "Personal",
    "Blade",
    "EmbeddedRestricted",
    "SecurityAppliance",
    "StorageServer",
    "ComputeServer",
    "WHServer",
];

/// A `VER_NT_*` value and the suites, as in `WinNt, suite: SingleUserTS`.
pub fn product_name(product_type: u8, suite_mask: u16) -> String {
    let products = ["WinNt", "LanManNt", "Server"];
    let product = usize::from(product_type).checked_sub(1).and_then(|index| products.get(index));
    let suites = SUITES.iter().enumerate().filter(|(bit, _)| suite_mask >> bit & 1 == 1);
    let suites: String = suites.flat_map(|(_, suite)| [" ", suite]).collect();
    format!("{}{}{suites}", product.unwrap_or(&"Unknown"), if suites.is_empty() { "" } else { ", suite:" })
}

/// An `EXCEPTION_RECORD` of the target's pointer size.
pub fn read_exception_record(arch: Arch, record: &impl ReadAt) -> Option<ExceptionRecord> {
    let field = |index: u64| 8 + index * arch.pointer_size();
    let parameter_count = record.u32(field(2))?;
    let parameters = 0..u64::from(parameter_count.min(MAXIMUM_PARAMETERS));
    Some(ExceptionRecord {
        code: record.u32(0)?,
        flags: record.u32(4)?,
        address: record.pointer(arch, field(1))?,
        parameter_count,
        parameters: parameters.map_while(|index| record.pointer(arch, field(3 + index))).collect(),
        ..ExceptionRecord::default()
    })
}

/// From a TEB's `StackLimit` to its `StackBase`.
pub fn read_stack_bounds(arch: Arch, teb: &impl ReadAt) -> Option<Range<u64>> {
    Some(teb.pointer(arch, 2 * arch.pointer_size())?..teb.pointer(arch, arch.pointer_size())?)
}

/// A TEB's `ProcessEnvironmentBlock`.
pub fn read_peb_address(arch: Arch, teb: &impl ReadAt) -> Option<u64> {
    teb.pointer(arch, 12 * arch.pointer_size())
}

/// What `KUSER_SHARED_DATA` says, which is at the same address in every process.
pub fn shared_system_info(memory: &impl ReadAt) -> SystemInfo {
    read_shared_data(&Window::new(memory, 0x7ffe_0000, 0x1000))
}

pub(crate) fn read_shared_data(page: &impl ReadAt) -> SystemInfo {
    SystemInfo {
        uptime: page.u64(0x8).map(ticks),
        captured_at: page.u64(0x14).and_then(since_1970),
        product_type: page.u8(0x264).unwrap_or(0),
        suite_mask: page.u16(0x2d0).unwrap_or(0),
        processor_count: page.u32(0x3c0).unwrap_or(0),
        ..SystemInfo::default()
    }
}

/// Windows counts time in units of 100 ns.
pub fn ticks(count: u64) -> Duration {
    Duration::new(count / 10_000_000, (count % 10_000_000 * 100) as u32)
}

pub fn since_1970(file_time: u64) -> Option<Duration> {
    ticks(file_time).checked_sub(FROM_1601_TO_1970)
}
