//! `record_trace`.

use std::{
    io,
    path::Path,
    time::{Duration, Instant},
};

use wdbg_live::dbgeng::recorder::{POLL, Recorder, Subject};
use wdbg_model::Launch;
use wdbg_protocol::tools::{
    Category, ToolResult, live,
    time_travel::{RecordTrace, Recorded},
};

use super::session::Answer;

/// The recorder is left to itself, so a call that is cancelled or runs out of time loses no trace.
pub async fn record(arguments: RecordTrace, longest_wait: Duration) -> Answer {
    let RecordTrace { out_dir, target, pid, working_directory: folder, environment, timeout_ms } = arguments;
    let subject = match (target.as_deref().map(Launch::of_line), pid) {
        (Some(launch), None) if !launch.program.is_empty() => {
            Subject::Launch(Launch { folder, environment: environment.unwrap_or_default(), ..launch })
        }
        (None, Some(pid)) if folder.is_none() && environment.is_none() => Subject::Attach(pid),
        _ => {
            return Err(
                Category::InvalidArgument.because("Give a program in `target`, or else only a `pid`.")
            );
        }
    };
    let failure = |error: io::Error| Category::Debugger.because(error.to_string());
    let mut recording =
        Recorder::find(None).and_then(|it| it.start(&subject, Path::new(&out_dir))).map_err(failure)?;
    let deadline = Instant::now() + live::wait_of(timeout_ms).min(longest_wait);
    let complete = loop {
        match recording.is_complete().map_err(failure)? {
            false if Instant::now() < deadline => tokio::time::sleep(POLL).await,
            complete => break complete,
        }
    };
    let [trace, log] = [recording.trace, recording.log].map(|it| it.display().to_string());
    let recorded = Recorded { trace, log, complete };
    Ok(ToolResult::with_data(recorded.to_string(), &recorded))
}
