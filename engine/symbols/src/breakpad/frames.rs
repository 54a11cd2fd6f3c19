//! `STACK WIN` records, which copy a PDB's frame data, and `STACK CFI` records.

use super::text::{Fields, Lines};
use crate::{CallerRules, FrameLayout, FrameRule};

pub fn layout(mut fields: Fields, rva: u32) -> Option<FrameLayout> {
    let [_stack, _win, kind] = [(); 3].map(|()| fields.word());
    let [start, size, prologue, _epilogue, parameters, saved_registers, locals, _most_pushed, has_program] =
        [(); 9].map(|()| fields.hex());
    let rule = match (kind, has_program?) {
        (_, 1..) => FrameRule::Program(fields.rest().into()),
        (b"3", _) => FrameRule::FramePointer,
        _ => FrameRule::Omitted {
            saves_ebp: fields.hex()? != 0,
            in_prologue: kind == b"0" && rva.checked_sub(start?)? < prologue?,
        },
    };
    Some(FrameLayout {
        code_left: start?.saturating_add(size?).saturating_sub(rva),
        prologue: prologue?,
        locals: locals?,
        parameters: parameters?,
        saved_registers: saved_registers?,
        rule,
    })
}

/// The rules of a `STACK CFI INIT` record, as the records that follow it have changed them by `rva`.
pub fn caller_rules(mut lines: Lines, rva: u32) -> Option<CallerRules> {
    let mut rules = CallerRules::new();
    let mut first = lines.next()?;
    let [_stack, _cfi, _init, _start, _size] = [(); 5].map(|()| first.word());
    apply(&first.rest(), &mut rules);
    while let Some(mut line) = lines.next() {
        if line.0.is_empty() {
            continue;
        }
        if !(line.take("STACK") && line.take("CFI") && line.hex().is_some_and(|start| start <= rva)) {
            break;
        }
        apply(&line.rest(), &mut rules);
    }
    Some(rules).filter(|rules| !rules.is_empty())
}

/// Reads rules such as `.cfa: $rsp 8 + .ra: .cfa 8 - ^`.
fn apply(text: &str, rules: &mut CallerRules) {
    let words: Vec<_> = text.split_whitespace().collect();
    for rule in words.chunk_by(|_, next| !next.ends_with(':')) {
        if let Some(name) = rule[0].strip_suffix(':') {
            rules.insert(name.trim_start_matches('$').to_owned(), rule[1..].join(" "));
        }
    }
}
