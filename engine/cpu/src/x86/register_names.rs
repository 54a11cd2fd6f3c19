//! The names of registers, of their parts and of the flags.

use wdbg_model::{Arch, Register, Registers, registers::x86::*};

use crate::float;

const LEGACY: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const FLAG_BITS: [(&str, u32); 11] = [
    ("cf", 0),
    ("pf", 2),
    ("af", 4),
    ("zf", 6),
    ("sf", 7),
    ("tf", 8),
    ("if", 9),
    ("df", 10),
    ("of", 11),
    ("vif", 19),
    ("vip", 20),
];
const SPECIAL: [(&str, Register); 15] = [
    ("cs", CS),
    ("ds", DS),
    ("es", ES),
    ("fs", FS),
    ("gs", GS),
    ("ss", SS),
    ("fpcw", FP_CONTROL),
    ("fpsw", FP_STATUS),
    ("fptw", FP_TAG),
    ("fopcode", FP_OPCODE),
    ("fpipsel", FP_IP_SELECTOR),
    ("fpdpsel", FP_DATA_SELECTOR),
    ("fpip", FP_IP),
    ("fpdp", FP_DATA),
    ("mxcsr", MXCSR),
];
pub const DEBUG_NAMES: [&str; 6] = ["dr0", "dr1", "dr2", "dr3", "dr6", "dr7"];

/// What a name stands for: some bits of a register.
#[derive(Clone, Copy, Debug)]
pub struct NamedRegister {
    pub(super) register: Register,
    shift: u32,
    pub bits: u32,
    pub kind: RegisterKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterKind {
    /// Shown with all its digits.
    Whole,
    /// Shown without leading zeros.
    Part,
    X87,
    Vector,
}

impl NamedRegister {
    pub fn find(arch: Arch, name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let is_x64 = arch == Arch::X64;
        let word = 8 * arch.pointer_size() as u32;
        let whole = |register, bits| NamedRegister { register, shift: 0, bits, kind: RegisterKind::Whole };
        let part = |register, shift, bits| NamedRegister { register, shift, bits, kind: RegisterKind::Part };
        let numbered = |name: &str, prefix, limit| {
            let digits = name.strip_prefix(prefix)?;
            digits.parse().ok().filter(|number: &u8| *number < limit && number.to_string() == digits)
        };
        let xmm_count = if is_x64 { 16 } else { 8 };

        for (legacy, register) in LEGACY.into_iter().zip((0..).map(general)).chain([("ip", IP)]) {
            let byte_of =
                |suffix| legacy.strip_suffix('x').is_some_and(|it| name.strip_suffix(suffix) == Some(it));
            return Some(match name.strip_suffix(legacy) {
                Some("r") if is_x64 => whole(register, 64),
                Some("e") if is_x64 => part(register, 0, 32),
                Some("e") => whole(register, 32),
                Some("") => part(register, 0, 16),
                _ if byte_of('l') => part(register, 0, 8),
                _ if byte_of('h') => part(register, 8, 8),
                _ if is_x64 && legacy != "ip" && !legacy.ends_with('x') && name == format!("{legacy}l") => {
                    part(register, 0, 8)
                }
                _ => continue,
            });
        }
        for (suffix, bits) in [("", 64), ("d", 32), ("w", 16), ("b", 8)].into_iter().filter(|_| is_x64) {
            if let Some(number @ 8..) = name.strip_suffix(suffix).and_then(|name| numbered(name, "r", 16)) {
                return Some(if bits == 64 {
                    whole(general(number), 64)
                } else {
                    part(general(number), 0, bits)
                });
            }
        }
        let lanes = [("/0", 0, 32), ("/1", 32, 32), ("/2", 64, 32), ("/3", 96, 32)];
        for (suffix, shift, bits) in [("l", 0, 64), ("h", 64, 64)].into_iter().chain(lanes) {
            if let Some(number) = name.strip_suffix(suffix).and_then(|name| numbered(name, "xmm", xmm_count))
            {
                return Some(NamedRegister { shift, ..whole(xmm(number), bits) });
            }
        }
        let special_bits =
            |register| if is_x64 && ![FP_IP, FP_DATA, MXCSR].contains(&register) { 16 } else { 32 };
        let of_kind = |kind, register, bits| NamedRegister { kind, ..whole(register, bits) };
        None.or(SPECIAL.iter().find(|it| it.0 == name).map(|it| whole(it.1, special_bits(it.1))))
            .or(FLAG_BITS.iter().find(|it| it.0 == name).map(|it| part(FLAGS, it.1, 1)))
            .or(DEBUG_NAMES.iter().position(|it| *it == name).map(|index| whole(DEBUG[index], word)))
            .or(numbered(&name, "xmm", xmm_count)
                .map(|number| of_kind(RegisterKind::Vector, xmm(number), 128)))
            .or(numbered(&name, "st", 8).map(|number| of_kind(RegisterKind::X87, st(number), 80)))
            .or(numbered(&name, "mm", 8).map(|number| whole(st(number), 64)))
            .or(match name.as_str() {
                "efl" => Some(whole(FLAGS, 32)),
                "fl" => Some(part(FLAGS, 0, 16)),
                "iopl" => Some(part(FLAGS, 12, 2)),
                _ => None,
            })
    }

    pub fn get(self, registers: &Registers) -> Option<u128> {
        registers.get_wide(self.register).map(|value| value >> self.shift & self.mask())
    }

    /// Whether the value fitted, and the rest of the register was there to keep.
    pub fn set(self, registers: &mut Registers, value: u128) -> bool {
        let is_all = self.kind != RegisterKind::Part && self.shift == 0;
        let old = registers.get_wide(self.register).or(is_all.then_some(0)).filter(|_| value <= self.mask());
        let new = old.map(|old| old & !(self.mask() << self.shift) | value << self.shift);
        new.inspect(|&new| registers.set_wide(self.register, Some(new))).is_some()
    }

    /// The value as `r NAME` shows it. An unknown one has `?` for each digit.
    pub fn format(self, registers: &Registers) -> String {
        let digits = self.bits.div_ceil(4) as usize;
        let Some(value) = self.get(registers) else { return "?".repeat(digits) };
        match self.kind {
            RegisterKind::Whole => format!("{value:0digits$x}"),
            RegisterKind::Part => format!("{value:x}"),
            RegisterKind::X87 => {
                let (sign, exponent, mantissa) = (value >> 79, value >> 64 & 0x7fff, value as u64);
                format!("{} ({sign}:{exponent:04x}:{mantissa:016x})", float::extended(value))
            }
            RegisterKind::Vector => floats(value).map(|lane| format!("{lane:>12}")).join(" "),
        }
    }

    fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }
}

/// A vector's four floats, highest first.
pub fn floats(value: u128) -> [String; 4] {
    [96, 64, 32, 0].map(|shift| float::general(f32::from_bits((value >> shift) as u32).into(), 6))
}
