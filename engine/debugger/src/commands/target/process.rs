//! What the process holds: `!handle` and `!vprot`.

use std::collections::BTreeMap;

use minidump_common::format::{MemoryProtection, MemoryState, MemoryType};
use wdbg_model::Handle;

use crate::{
    args::Args,
    commands::{Run, run},
    error::Result,
    expression::Expression,
    output::Output,
};

const SHOWS_TYPE: u64 = 1;
const SHOWS_BASICS: u64 = 2;
const SHOWS_NAME: u64 = 4;
const PAGE_SIZE: u64 = 0x1000;

pub fn handles(_: &str, args: &mut Args) -> Result<Run> {
    let (wanted, flags) = (args.optional(Expression::parse)?, args.optional(Expression::parse)?);
    let type_name = args.word().map(str::to_owned);
    run(move |session, out| {
        let value_of = |it: &Option<Expression>| session.evaluate_if_given(it);
        let flags = value_of(&flags)?.unwrap_or(SHOWS_TYPE);
        let mut handles = session.target.handles()?.handles();
        if let Some(wanted) = value_of(&wanted)?.filter(|&value| value != 0 && value != u64::MAX) {
            let found = handles.find(|handle| handle.value == wanted);
            return show_handle(
                out,
                &found.ok_or_else(|| format!("The dump has no handle {wanted:x}."))?,
                flags,
            );
        }
        let mut counts = BTreeMap::<_, usize>::new();
        for handle in handles.filter(|handle| type_name.is_none() || handle.type_name == type_name) {
            show_handle(out, &handle, flags)?;
            *counts.entry(handle.type_name.unwrap_or_else(|| "None".into())).or_default() += 1;
        }
        out.line(format_args!("{} Handles", counts.values().sum::<usize>()))?;
        out.line("Type           \tCount")?;
        counts.iter().try_for_each(|(name, count)| out.line(format_args!("{name:<15}\t{count}")))
    })
}

fn show_handle(out: &mut Output, handle: &Handle, flags: u64) -> Result {
    out.text("Handle ")
        .link(format_args!("{:x}", handle.value), format_args!("!handle {:#x} 0xf", handle.value))
        .end()?;
    let fields = [
        (SHOWS_TYPE, "Type", handle.type_name.clone().unwrap_or_else(|| "None".into())),
        (SHOWS_BASICS, "Attributes", format!("{:x}", handle.attributes)),
        (SHOWS_BASICS, "GrantedAccess", format!("{:#x}", handle.granted_access)),
        (SHOWS_BASICS, "HandleCount", handle.handle_count.to_string()),
        (SHOWS_BASICS, "PointerCount", handle.pointer_count.to_string()),
        (SHOWS_NAME, "Name", handle.object_name.clone().unwrap_or_else(|| "<none>".into())),
    ];
    let mut shown = fields.iter().filter(|(flag, ..)| flags & flag != 0);
    shown.try_for_each(|(_, label, value)| out.line(format_args!("  {label:<13}\t{value}")))
}

pub fn protection(_: &str, args: &mut Args) -> Result<Run> {
    let address = Expression::parse(args)?;
    run(move |session, out| {
        let (address, arch) = (session.address(&address)?, session.arch());
        let regions = session.target.memory_map()?.regions();
        let region = regions.iter().find(|region| region.range.contains(&address));
        let region =
            region.ok_or_else(|| format!("The dump describes no region at {}.", arch.format(address)))?;
        let page = (address & !(PAGE_SIZE - 1)).max(region.range.start);

        macro_rules! named {
            ($flags:ident, $bits:expr) => {{
                let names: Vec<_> =
                    $flags::from_bits_retain($bits).iter_names().map(|(name, _)| name).collect();
                format!("{:08x}  {}", $bits, names.join(" + "))
            }};
        }
        let fields = [
            ("BaseAddress:", arch.format_plain(page)),
            ("AllocationBase:", arch.format_plain(region.allocation_base)),
            ("AllocationProtect:", named!(MemoryProtection, region.allocation_protection)),
            ("RegionSize:", arch.format_plain(region.range.end - page)),
            ("State:", named!(MemoryState, region.state)),
            ("Protect:", named!(MemoryProtection, region.protection)),
            ("Type:", named!(MemoryType, region.kind)),
        ];
        fields.iter().try_for_each(|(label, value)| out.line(format_args!("{label:<19}{value}")))
    })
}
