//! `so` and `sq`.

use std::collections::BTreeSet;

use crate::{
    args::Args,
    commands::{Run, run},
    error::{Error, Result},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KernelOption {
    NoExtensionWarning,
    NoVersionCheck,
}

const KERNEL_OPTIONS: [(&str, KernelOption); 2] =
    [("NOEXTWARNING", KernelOption::NoExtensionWarning), ("NOVERSIONCHECK", KernelOption::NoVersionCheck)];

pub fn kernel(_: &str, args: &mut Args) -> Result<Run> {
    let mut options = BTreeSet::new();
    while let Some(word) = args.word() {
        let (_, option) =
            KERNEL_OPTIONS.iter().find(|it| it.0.eq_ignore_ascii_case(word)).ok_or(Error::SYNTAX)?;
        options.insert(*option);
    }
    run(move |session, out| {
        let current = &mut session.set_up.kernel_options;
        if !options.is_empty() {
            current.clone_from(&options);
        }
        let names = Vec::from_iter(KERNEL_OPTIONS.iter().filter(|it| current.contains(&it.1)).map(|it| it.0));
        out.line(format_args!("Options: {}", if names.is_empty() { "none".into() } else { names.join(" ") }))
    })
}

pub fn quiet(name: &'static str, _: &mut Args) -> Result<Run> {
    run(move |session, out| {
        let is_quiet = &mut session.set_up.is_quiet;
        *is_quiet = if name == "sq" { !*is_quiet } else { name == "sqe" };
        out.line(format_args!("Quiet mode is {}", if *is_quiet { "ON" } else { "OFF" }))
    })
}
