//! An instruction's prefixes and name.

use iced_x86::{Code, Mnemonic, Register};

use super::{Instruction, lower_case};

/// What the last operand of `cmpps` and its kin stands for. Only AVX has more than eight.
const PREDICATES: &str = "eq lt le unord neq nlt nle ord eq_uq nge ngt false neq_oq ge gt true \
    eq_os lt_oq le_oq unord_s neq_us nlt_uq nle_uq ord_s eq_us nge_uq ngt_uq false_os neq_os ge_oq gt_oq true_us";

/// On these, WinDbg reads a repeat prefix as a hint to elide the lock.
const LOCKABLE: &[Mnemonic] = {
    use Mnemonic::*;
    &[Adc, Add, And, Bt, Btc, Btr, Bts, Cmpxchg, Cmpxchg8b, Dec, Inc, Neg, Not, Or, Sbb, Sub, Xadd, Xchg, Xor]
};

const RENAMED: &[(Code, &str)] = &[
    (Code::INVALID, "???"),
    (Code::Int3, "int"),
    (Code::Xlat_m8, "xlat"),
    (Code::Retfq, "retfq"),
    (Code::Retfq_imm16, "retfq"),
    (Code::Sysexitq, "sysexit"),
    (Code::Getsecq, "getsec"),
    (Code::Fneni, "feni"),
    (Code::Fndisi, "fdisi"),
    (Code::Fnsetpm, "fsetpm"),
    (Code::Fstpnce_sti, "fstp1"),
    (Code::Fcom_st0_sti_DCD0, "fcom2"),
    (Code::Fcomp_st0_sti_DCD8, "fcomp3"),
    (Code::Fxch_st0_sti_DDC8, "fxch4"),
    (Code::Fcomp_st0_sti_DED0, "fcomp5"),
    (Code::Fxch_st0_sti_DFC8, "fxch7"),
    (Code::Fstp_sti_DFD0, "fstp8"),
    (Code::Fstp_sti_DFD8, "fstp9"),
];

impl Instruction {
    pub(super) fn mnemonic(&self) -> String {
        let lock = if self.decoded.has_lock_prefix() { "lock " } else { "" };
        format!("{}{lock}{}{}", self.repeat_prefix(), self.branch_hint(), self.name())
    }

    /// The condition of a vector comparison, which goes into its name in place of an operand.
    pub(super) fn predicate(&self) -> Option<&'static str> {
        use Mnemonic::*;
        let count = match self.decoded.mnemonic() {
            Cmpps | Cmppd | Cmpss | Cmpsd if !self.decoded.is_string_instruction() => 8,
            Vcmpps | Vcmppd | Vcmpss | Vcmpsd => 32,
            _ => return None,
        };
        PREDICATES.split(' ').take(count).nth(self.decoded.immediate8().into())
    }

    /// The register that opcode 90 names. With a prefix, WinDbg calls it `xchg` and not `nop`.
    pub(super) fn exchanged_with_itself(&self) -> Option<Register> {
        match self.decoded.code() {
            Code::Nopw => Some(Register::AX),
            Code::Nopd if self.decoded.len() > 1 => Some(Register::EAX),
            Code::Nopq => Some(Register::RAX),
            _ => None,
        }
    }

    pub(super) fn is_cache_hint(&self) -> bool {
        self.name_starts_with(&["prefetch", "clflush", "clwb", "invlpg"])
    }

    /// Whether the name, less the `v` of AVX, starts in one of these ways.
    pub(super) fn name_starts_with(&self, starts: &[&str]) -> bool {
        let name = lower_case(self.decoded.mnemonic());
        starts.iter().any(|start| name.trim_start_matches('v').starts_with(start))
    }

    fn name(&self) -> String {
        let decoded = &self.decoded;
        let mut name = lower_case(decoded.mnemonic());
        if let Some(predicate) = self.predicate() {
            name.insert_str(name.len() - 2, predicate);
        }
        match RENAMED.iter().find(|(code, _)| *code == decoded.code()) {
            Some((_, name)) => name.to_string(),
            None if decoded.is_string_instruction() => name[..name.len() - 1].into(),
            None if self.is_wide_movd() => name.replace('q', "d"),
            None if self.exchanged_with_itself().is_some() => "xchg".into(),
            None if matches!(&*name, "aam" | "aad") && decoded.immediate8() != 10 => name + "b",
            None if name.contains("pcmpestr") => name.replace("64", ""),
            None => name.replace("reserved", ""),
        }
    }

    fn repeat_prefix(&self) -> &'static str {
        use Mnemonic::*;
        let decoded = &self.decoded;
        let is_branch = matches!(decoded.mnemonic(), Call | Jmp | Ret) || decoded.is_jcc_short_or_near();
        let compares =
            matches!(decoded.mnemonic(), Cmpsb | Cmpsw | Cmpsd | Cmpsq | Scasb | Scasw | Scasd | Scasq);
        let can_lock = LOCKABLE.contains(&decoded.mnemonic()) || self.exchanged_with_itself().is_some();
        match (decoded.has_repe_prefix(), decoded.has_repne_prefix()) {
            (_, true) if can_lock => "xacquire ",
            (true, _) if can_lock || decoded.mnemonic() == Mov => "xrelease ",
            (true, _) if compares || decoded.has_lock_prefix() => "repe ",
            (true, _) => "rep ",
            (_, true) if is_branch => "bnd ",
            (_, true) => "repne ",
            _ => "",
        }
    }

    fn branch_hint(&self) -> &'static str {
        let decoded = &self.decoded;
        let takes_hint =
            decoded.is_jcc_short_or_near() || decoded.is_jcx_short() || decoded.is_jmp_short_or_near();
        match (takes_hint, decoded.segment_prefix()) {
            (true, Register::CS) => "hnt ",
            (true, Register::DS) => "ht ",
            _ => "",
        }
    }
}
