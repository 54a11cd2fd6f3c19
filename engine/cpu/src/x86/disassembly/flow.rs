//! Where execution goes after an instruction.

use iced_x86::{FlowControl, Mnemonic, OpKind, Register};

use super::Instruction;
use crate::instruction::{Callee, Detour, Flow};

impl Instruction {
    pub fn flow(&self) -> Flow {
        let target = self.branch_target();
        match self.decoded.flow_control() {
            _ if self.decoded.mnemonic() == Mnemonic::Call => Flow::Call(
                target
                    .map(Callee::At)
                    .or(self.fixed_address().map(Callee::Through))
                    .unwrap_or(Callee::Unknown),
            ),
            FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend => {
                target.map_or(Flow::Next, Flow::Branch)
            }
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => {
                target.map_or(Flow::Unknown, Flow::Jump)
            }
            FlowControl::Return => Flow::Return,
            _ => Flow::Next,
        }
    }

    pub fn detour(&self) -> Option<Detour> {
        let decoded = &self.decoded;
        let is_repeated = decoded.has_rep_prefix() || decoded.has_repne_prefix();
        match (decoded.mnemonic(), decoded.immediate8()) {
            // 2c is Windows' failed assertion.
            (Mnemonic::Int3, _) | (Mnemonic::Int, 3 | 0x2c) => Some(Detour::Breakpoint),
            (Mnemonic::Syscall | Mnemonic::Sysenter, _) | (Mnemonic::Int, 0x2e | 0x80) => {
                Some(Detour::SystemCall)
            }
            _ => (is_repeated && decoded.is_string_instruction()).then_some(Detour::Repeat),
        }
    }

    /// The address of the first operand, if no register has a part in it.
    fn fixed_address(&self) -> Option<u64> {
        let decoded = &self.decoded;
        let is_fixed = decoded.op0_kind() == OpKind::Memory
            && (decoded.memory_base() == Register::None || decoded.is_ip_rel_memory_operand())
            && decoded.memory_index() == Register::None
            && !matches!(decoded.segment_prefix(), Register::FS | Register::GS);
        is_fixed.then(|| decoded.memory_displacement64())
    }
}
