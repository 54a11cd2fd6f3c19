//! The values that the debugger offers under names that start with `$`.

use wdbg_formats::windows::read_peb_address;
use wdbg_model::{Window, registers::x86};

use crate::{Session, error::Result};

pub const TEMPORARY_COUNT: usize = 20;

/// The number of one of `$t0` to `$t19`.
pub fn temporary_index(name: &str) -> Option<usize> {
    (0..TEMPORARY_COUNT).find(|index| name.eq_ignore_ascii_case(&format!("$t{index}")))
}

impl Session {
    /// `None` if there is none of that name.
    pub(super) fn pseudo_register(&self, name: &str) -> Result<Option<u64>> {
        let name = name.to_ascii_lowercase();
        let record = || self.exception().map(|exception| exception.record);
        let (value, lacking) = match name.as_str() {
            "$ip" => (self.registers()?.ip(), "the instruction pointer"),
            "$csp" => (self.registers()?.sp(), "the stack pointer"),
            "$retreg" => (self.registers()?.get(x86::AX), "the integer registers"),
            "$eventip" => {
                (self.thread_registers(self.event_thread().unwrap_or(0))?.ip(), "the instruction pointer")
            }
            "$scopeip" => (self.current_frame()?.map(|frame| frame.physical.ip), "the current frame"),
            "$ra" => {
                let exit = self.current_frame()?.and_then(|frame| frame.physical.exit);
                (exit.map(|exit| exit.return_address), "the caller's frame")
            }
            "$frame" => (Some(self.scope.frame as u64), ""),
            "$tid" => (Some(self.thread()?.id.into()), ""),
            "$tpid" => (self.process_id().map(u64::from), "the process id"),
            "$teb" | "$thread" => (Some(self.thread()?.teb), ""),
            "$peb" | "$proc" => {
                let teb = Window::new(self.memory()?, self.thread()?.teb, u64::MAX);
                (read_peb_address(self.arch(), &teb), "the thread's TEB")
            }
            "$exentry" => (self.modules.program().and_then(|it| it.entry_point()), "the program's image"),
            "$ptrsize" => (Some(self.arch().pointer_size()), ""),
            "$pagesize" => (Some(0x1000), ""),
            "$exr_code" => (Some(record()?.code.into()), ""),
            "$exr_numparams" => (Some(record()?.parameter_count.into()), ""),
            _ => {
                return Ok(
                    match name.strip_prefix("$exr_param").and_then(|index| index.parse::<usize>().ok()) {
                        Some(index) => record()?.parameters.get(index).copied(),
                        None => temporary_index(&name).map(|index| self.temporaries[index]),
                    },
                );
            }
        };
        Ok(Some(
            value
                .ok_or_else(|| format!("{name} is unavailable: it needs {lacking}, which the dump lacks."))?,
        ))
    }
}
