//! How x86 is made to stop: its debug registers, its trap flag and its breakpoint instruction.

use wdbg_model::{Access, AccessKind, Registers, Trap, registers::x86::DEBUG};

pub const INT3: u8 = 0xcc;
pub const TRAP_FLAG: u64 = 1 << 8;
/// The places of DR6 and DR7 in [`DEBUG`].
pub const STATUS: usize = 4;
pub const CONTROL: usize = 5;
/// Both in the order of their codes in DR7.
const KINDS: [AccessKind; 4] =
    [AccessKind::Execute, AccessKind::Write, AccessKind::Port, AccessKind::ReadOrWrite];
const SIZES: [u8; 4] = [1, 2, 8, 4];

/// What DR0 to DR3 watch. A trap without an access is on execution.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Slots([Option<Trap>; 4]);

impl Slots {
    pub fn of(registers: &Registers) -> Self {
        let control = registers.get(DEBUG[CONTROL]).unwrap_or(0) as usize;
        Slots(std::array::from_fn(|index| {
            let condition = control >> (16 + 4 * index);
            let access = Some(Access { kind: KINDS[condition & 3], size: SIZES[condition >> 2 & 3] });
            Some(Trap { address: registers.get(DEBUG[index])?, access })
                .filter(|_| control >> (2 * index) & 3 != 0)
        }))
    }

    pub fn numbered(self) -> impl Iterator<Item = (usize, Trap)> {
        self.0.into_iter().enumerate().filter_map(|(index, slot)| Some((index, slot?)))
    }

    /// Says whether there was room.
    pub fn add(&mut self, trap: Trap) -> bool {
        self.0.contains(&Some(trap))
            || self.0.iter_mut().find(|it| it.is_none()).map(|it| *it = Some(trap)).is_some()
    }

    pub fn clear_where(&mut self, is_gone: impl Fn(Trap) -> bool) {
        self.0 = self.0.map(|slot| slot.filter(|&it| !is_gone(it)));
    }

    /// Those that DR6 says have been met.
    pub fn met(self, registers: &Registers) -> impl Iterator<Item = Trap> + use<> {
        let status = registers.get(DEBUG[STATUS]).unwrap_or(0);
        self.numbered().filter(move |(index, _)| status >> index & 1 == 1).map(|it| it.1)
    }

    /// To registers in which none is enabled. The other slots keep their addresses.
    pub fn add_to(self, registers: &mut Registers) {
        let mut control = registers.get(DEBUG[CONTROL]).unwrap_or(0);
        for (index, Trap { address, access }) in self.numbered() {
            let Access { kind, size } = access.unwrap_or(Access { kind: AccessKind::Execute, size: 1 });
            let kind = KINDS.iter().position(|&it| it == kind).unwrap_or(0);
            let size = SIZES.iter().position(|&it| it == size).unwrap_or(3);
            control &= !(0xf << (16 + 4 * index));
            control |= 1 << (2 * index) | ((size << 2 | kind) as u64) << (16 + 4 * index);
            registers.set(DEBUG[index], Some(address));
        }
        registers.set(DEBUG[CONTROL], Some(control));
    }
}
