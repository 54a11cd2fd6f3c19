//! A Windows kernel that speaks KD, as a target.
//!
//! `line` holds the conversation, and `debuggee` knows whether the kernel is stopped. `events` says why it is.

mod debuggee;
mod events;
mod line;
mod memory;
mod registers;
mod services;
mod spaces;
mod traps;

use std::{
    io,
    time::{Duration, Instant},
};

use wdbg_formats::pe;
use wdbg_model::{Arch, Host, KernelConnection, Notices, Target};

use self::{
    debuggee::Debuggee,
    line::{Line, News},
};
use super::{
    address::Address,
    messages::{Call, Manipulate, StateChange},
};

const POLL: Duration = Duration::from_millis(50);
/// If the first request has no answer by then, the two ends have not agreed on ids after all.
const FIRST_ANSWER_LIMIT: Duration = Duration::from_secs(3);

/// Waits for the kernel, however long that takes, and stops it.
pub fn connect(connection: &KernelConnection, host: &dyn Host, notices: Notices) -> io::Result<Target> {
    let (mut line, start, mut shown) = (Line::open(Address::parse(connection)?)?, Instant::now(), None);
    let (state, arch) = loop {
        if host.is_cancelled() {
            let seconds = start.elapsed().as_secs();
            return Err(io::Error::other(format!("The wait for {connection} was ended after {seconds} s.")));
        }
        let seconds = start.elapsed().as_secs();
        if shown.replace(seconds) != Some(seconds) {
            let awaited = if line.is_open() { "answer" } else { "appear" };
            host.progress(&format!("Waiting for {connection} to {awaited}: {seconds} s"));
        }
        if let Some(News::Stopped(state)) = line.listen(POLL)?
            && let Some(arch) = ask_arch(&mut line, &state)?
        {
            break (state, arch);
        }
    };
    let mut debuggee = Debuggee::new(line, arch, notices);
    debuggee.enter(state)?;
    services::target(debuggee)
}

fn ask_arch(line: &mut Line, state: &StateChange) -> io::Result<Option<Arch>> {
    let answer = line.ask_within(Manipulate::new(state.processor, Call::version()), FIRST_ANSWER_LIMIT);
    let Ok(Some(Manipulate { call: Call::GetVersion { machine, .. }, .. })) = answer else {
        line.start_over();
        return line.failure().map_or(Ok(None), Err);
    };
    let refusal =
        || io::Error::other(format!("The target's processor, {machine:#x}, is not x64, x86 or ARM64."));
    pe::arch_of(machine).map(Some).ok_or_else(refusal)
}
