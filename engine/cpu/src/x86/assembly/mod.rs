//! Assembles one x86 or x64 instruction. Every form that `iced-x86` knows for the name is tried, and the
//! shortest that fits is kept.

mod encode;
mod operand;
mod spelling;
mod statement;
#[cfg(test)]
mod tests;

use iced_x86::Mnemonic;
use wdbg_model::Arch;

use encode::Encoding;
use operand::Operand;
use statement::Statement;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AssembleError {
    #[error("An instruction is missing.")]
    NoInstruction,
    #[error("An operand is missing.")]
    NoOperand,
    #[error("'{0}' is not an {1} instruction.")]
    UnknownInstruction(String, Arch),
    #[error("'{0}' is not an {1} register.")]
    UnknownRegister(String, Arch),
    #[error("'{0}' cannot be evaluated.")]
    BadExpression(String),
    #[error("'{0}' is not an address of the form [base+index*scale+number], with a scale of 1, 2, 4 or 8.")]
    BadAddress(String),
    #[error("The size of the memory operand is unclear. Put a size such as 'dword ptr' before it.")]
    NeedsSize,
    #[error("A number is too large for this instruction, or an address is out of its reach.")]
    OutOfRange,
    #[error("'lock' needs an instruction that reads, changes and writes memory.")]
    CannotLock,
    #[error("No form of '{0}' takes these operands.")]
    BadOperands(String),
}

type Result<T> = std::result::Result<T, AssembleError>;

/// Where an instruction will be, and how to read the constants in it.
#[derive(Clone, Copy)]
struct Site<'a> {
    arch: Arch,
    address: u64,
    value_of: &'a dyn Fn(&str) -> Option<u64>,
}

/// The bytes of an instruction at `address`. `value_of` evaluates a MASM expression, and must refuse one that
/// has text left over.
pub fn assemble(
    arch: Arch,
    address: u64,
    text: &str,
    value_of: &dyn Fn(&str) -> Option<u64>,
) -> Result<Vec<u8>> {
    let site = Site { arch, address: arch.truncate(address), value_of };
    let statement = Statement::parse(text, site)?;
    let mut encodings = statement.encodings(site);
    if statement.operands.iter().any(|it| matches!(it, Operand::Memory(memory) if memory.size.is_none())) {
        settle_size(&mut encodings, arch)?;
    }
    // A 16-bit `push` or `ret` may be shorter, but it does something else.
    let best = encodings.into_iter().min_by_key(|it| (it.form.operand_size() == 16, it.bytes.len()));
    match best {
        Some(best) if statement.prefixes.lock && !best.can_lock => Err(AssembleError::CannotLock),
        Some(best) => Ok(best.bytes),
        None => Err(diagnose(statement, site)),
    }
}

/// Memory without a size has a pointer's for the stack and for branches, and otherwise must have only one.
fn settle_size(encodings: &mut Vec<Encoding>, arch: Arch) -> Result<()> {
    use Mnemonic::*;
    let size = |encoding: &Encoding| encoding.form.memory_size().size() as u64;
    encodings.retain(|it| {
        !matches!(it.form.mnemonic(), Push | Pop | Call | Jmp) || size(it) == arch.pointer_size()
    });
    let is_clear = encodings.array_windows().all(|[one, other]| size(one) == size(other));
    if is_clear { Ok(()) } else { Err(AssembleError::NeedsSize) }
}

/// Why nothing fits. If something would with other numbers, then they are the cause.
fn diagnose(mut statement: Statement, site: Site) -> AssembleError {
    let fits_with = |number| {
        statement.operands.iter_mut().for_each(|operand| match operand {
            Operand::Number { value, .. } => *value = number,
            Operand::Memory(memory) => memory.displacement = 0,
            Operand::Register(_) | Operand::Far { .. } => {}
        });
        !statement.encodings(site).is_empty()
    };
    if [0, site.address].into_iter().any(fits_with) {
        AssembleError::OutOfRange
    } else if statement.readings().iter().all(|(name, _)| spelling::forms(name, site.arch).next().is_none()) {
        AssembleError::UnknownInstruction(statement.name, site.arch)
    } else {
        AssembleError::BadOperands(statement.name)
    }
}
