//! Live Secure Kernels: the operator's profiles, and a worker that offers one to another debugger.

use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    sync::mpsc::TryRecvError,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use wdbg_live::{
    Stdio,
    kd::{self, Listener, Presence},
};
use wdbg_model::{Connection, Notices};
use wdbg_protocol::tools::{Category, Failure, ToolResult, live::TargetState};

use super::{
    agent::{Agent, answer},
    worker::Note,
};
use crate::{host::NativeHost, subprocess::tell_parent};

pub const KIND: &str = "secure_kernel";

#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub connection: Connection,
    /// How long it may be without a debugger: before the first, and after one.
    pub patience: [Option<Duration>; 2],
}

/// A caller chooses among the operator's profiles, and cannot bring one of its own.
pub fn find_profile(folder: Option<&Path>, name: &str) -> Result<String, Failure> {
    let refusal = |why: String| Category::InvalidArgument.because(why);
    let folder = folder.ok_or_else(|| {
        refusal("No Secure Kernel may be opened. The user allows it by starting the server with --sk-profiles FOLDER.".into())
    })?;
    let entries = fs::read_dir(folder)
        .map_err(|it| refusal(format!("The folder of profiles cannot be read: {it}.")))?;
    let is_json = |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
    let mut profiles = Vec::from_iter(entries.flatten().map(|it| it.path()).filter(is_json));
    profiles.sort();
    let stem = |path: &PathBuf| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let file = folder.join(name).canonicalize().ok();
    let found =
        profiles.iter().find(|it| stem(it) == name || file.is_some() && it.canonicalize().ok() == file);
    found.map(|it| it.to_string_lossy().into_owned()).ok_or_else(|| {
        refusal(format!(
            "The operator has no such profile. There are: {:?}.",
            Vec::from_iter(profiles.iter().map(stem))
        ))
    })
}

/// Its call is answered, with the connection string, as soon as a debugger can connect. It returns with its session.
pub fn offer(host: &NativeHost<Agent>, Offer { connection, patience }: Offer) -> Result<(), Failure> {
    let failed = |error: std::io::Error| Category::Debugger.because(error.to_string());
    let mut listener = Listener::bind("127.0.0.1:0", false).map_err(failed)?;
    let target =
        wdbg_live::connect(&connection, Stdio::Captured, host, Notices::default()).map_err(failed)?;
    let announce = || {
        let is_running = target.execution.as_ref().and_then(|it| it.is_running()) == Some(true);
        host.ui.announce(Some(if is_running { TargetState::Running } else { TargetState::Stopped }));
    };
    announce();
    answer(ToolResult { text: listener.connection(), structured: None, is_error: false });

    let [before, after] = patience.map(|limit| move || limit.map(|it| Instant::now() + it));
    let deadline = Cell::new(before());
    let is_over = || {
        announce();
        let job = host.ui.jobs.try_recv();
        if job.is_ok() {
            answer(Category::Debugger.because("This session belongs to the debugger that it serves.").into());
        }
        matches!(job, Err(TryRecvError::Disconnected))
            || deadline.get().is_some_and(|it| it <= Instant::now())
    };
    let mut tell = |presence| deadline.set(after().filter(|_| presence == Presence::Left));
    let served = kd::serve(&target, &mut listener, &is_over, &mut tell);
    let left = target.execution.iter().try_for_each(|it| it.detach(false));
    tell_parent(&Note::StillArmed(target.execution.iter().flat_map(|it| it.still_armed()).collect()));
    drop((listener, target));

    host.ui.announce(Some(TargetState::Gone));
    let why =
        served.and(left).map_or_else(|it| it.to_string(), |()| "No debugger was connected in time.".into());
    let ended = Category::Debugger.because(format!("The machine has been left. {why} Call end_session."));
    host.ui.jobs.iter().for_each(|_| answer(ended.clone().into()));
    Ok(())
}
