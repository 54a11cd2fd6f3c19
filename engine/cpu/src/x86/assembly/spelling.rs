//! What the names in a line of assembly stand for.

use std::{collections::HashMap, sync::LazyLock};

use iced_x86::{Code, EncodingKind, OpCodeInfo, Register};
use wdbg_model::Arch;

use super::{Operand, Statement, operand::Memory};
use crate::x86::disassembly::{lower_case, register_name};

/// Each is followed by the name that `u` uses.
#[rustfmt::skip]
const CONDITIONS: &[(&str, &str)] = &[
    ("z", "e"), ("nz", "ne"), ("c", "b"), ("nc", "ae"), ("nae", "b"), ("nb", "ae"), ("na", "be"), ("nbe", "a"),
    ("nge", "l"), ("nl", "ge"), ("ng", "le"), ("nle", "g"), ("pe", "p"), ("po", "np"),
];
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("sal", "shl"), ("retn", "ret"), ("fwait", "wait"), ("movabs", "mov"), ("xlat", "xlatb"), ("aamb", "aam"),
    ("aadb", "aad"), ("icebp", "int1"),
];
const STRING_INSTRUCTIONS: &[&str] = &["movs", "cmps", "stos", "lods", "scas", "ins", "outs"];

pub(super) fn register(name: &str) -> Option<Register> {
    static REGISTERS: LazyLock<HashMap<String, Register>> = LazyLock::new(|| {
        Register::values().filter(|it| it.size() > 0).map(|it| (register_name(it), it)).collect()
    });
    REGISTERS.get(&name.to_lowercase()).copied()
}

/// The bytes in a `dword` and its kin.
pub(super) fn size(keyword: &str) -> Option<usize> {
    Some(match keyword {
        "byte" => 1,
        "word" => 2,
        "dword" => 4,
        "fword" => 6,
        "qword" | "mmword" => 8,
        "tbyte" => 10,
        "oword" | "xmmword" => 16,
        "ymmword" => 32,
        _ => return None,
    })
}

/// The encodings that have a name, in the order of their opcodes.
pub(super) fn forms(name: &str, arch: Arch) -> impl Iterator<Item = &'static OpCodeInfo> {
    static FORMS: LazyLock<HashMap<String, Vec<&OpCodeInfo>>> = LazyLock::new(|| {
        let is_ordinary = |form: &&OpCodeInfo| {
            matches!(form.encoding(), EncodingKind::Legacy | EncodingKind::VEX)
                && form.is_instruction()
                && form.decoder_option() == 0
        };
        let mut forms = HashMap::<_, Vec<_>>::new();
        for form in Code::values().map(Code::op_code).filter(is_ordinary) {
            let name = match form.code() {
                Code::Retfq | Code::Retfq_imm16 => "retfq".into(),
                _ => lower_case(form.mnemonic()),
            };
            forms.entry(name).or_default().push(form);
        }
        forms
    });
    let bits = 8 * arch.pointer_size() as u32;
    FORMS.get(name).into_iter().flatten().copied().filter(move |form| form.is_available_in_mode(bits))
}

impl Statement {
    /// The names and operands by which the encoder may know this instruction. Of two encodings that are as
    /// short, the one from the earlier reading is used.
    pub(super) fn readings(&self) -> Vec<(String, Vec<Operand>)> {
        use Operand::{Number, Register as Reg};
        let name = usual_name(&self.name);
        let is_accumulator = |it: Register| it.is_gpr() && it.number() == 0;
        let widened = |it: Register| Reg(Register::EAX + it.number() as u32);
        let written = (name.clone(), self.operands.clone());
        let with = |operands: &[Operand]| (name.clone(), operands.to_vec());
        match (&*name, &self.operands[..]) {
            ("int", [Number { value: 3, .. }]) => vec![("int3".into(), Vec::new())],
            ("aam" | "aad", []) => vec![with(&[Operand::number(10)])],
            // `u` shows the operands of `xchg` in the opposite order to the encoder's.
            ("xchg", &[left, right]) => vec![with(&[right, left]), written],
            ("test", &[left, right]) => vec![written, with(&[right, left])],
            ("imul", &[left, right @ Number { .. }]) => vec![with(&[left, left, right])],
            ("mul" | "div" | "idiv", &[Reg(implied), source]) if is_accumulator(implied) => match source {
                Operand::Memory(it) if it.size.is_none_or(|size| size == implied.size()) => {
                    vec![with(&[Operand::Memory(Memory { size: Some(implied.size()), ..it })])]
                }
                Reg(it) if it.size() == implied.size() => vec![with(&[source])],
                _ => vec![written],
            },
            // A selector needs no operand-size prefix.
            ("mov", &[Reg(to), Reg(from)]) if to.is_segment_register() && from.is_gpr16() => {
                vec![with(&[Reg(to), widened(from)])]
            }
            ("arpl" | "lldt" | "lmsw" | "ltr" | "verr" | "verw", operands) => {
                let widen = |&operand| match operand {
                    Reg(it) if it.is_gpr16() => widened(it),
                    _ => operand,
                };
                vec![with(&Vec::from_iter(operands.iter().map(widen)))]
            }
            ("movd", _) => vec![written, ("movq".into(), self.operands.clone())],
            (stem, operands) if STRING_INSTRUCTIONS.contains(&stem) => {
                let sized = |suffix| (format!("{stem}{suffix}"), operands.to_vec());
                ['b', 'w', 'd', 'q'].map(sized).into()
            }
            _ => vec![written],
        }
    }
}

fn usual_name(name: &str) -> String {
    let find = |table: &[(&str, &'static str)], key| table.iter().find(|it| it.0 == key).map(|it| it.1);
    let conditional = |stem: &str| Some(format!("{stem}{}", find(CONDITIONS, name.strip_prefix(stem)?)?));
    let renamed = ["j", "set", "cmov", "loop"].into_iter().find_map(conditional);
    renamed.unwrap_or_else(|| find(SYNONYMS, name).unwrap_or(name).into())
}
