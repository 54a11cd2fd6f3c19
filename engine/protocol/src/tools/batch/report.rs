//! What became of a batch.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::tools::{Stop, live::TargetState, name_of};

#[derive(Serialize, JsonSchema)]
pub struct Report {
    pub outcome: Outcome,
    /// The position of the step at which the batch stopped, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<usize>,
    /// Whether all of `steps` ran and passed their checks.
    pub committed: bool,
    pub rollback: Rollback,
    /// False if any of `always` failed or did not run.
    pub rollback_complete: bool,
    /// How a live target is left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_state: Option<TargetState>,
    pub steps: Vec<StepReport>,
    pub always: Vec<StepReport>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Committed,
    Failed,
    TimedOut,
    Interrupted,
    Abandoned,
    /// The session now has another process than the batch began on.
    TargetReplaced,
    /// It has none: that has exited, or was killed, detached from or lost.
    TargetUncertain,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rollback {
    NotSupplied,
    Complete,
    Incomplete,
    /// The process that it was meant for is no longer there to be reached.
    NotAttempted,
}

#[derive(Serialize, JsonSchema)]
pub struct StepReport {
    pub label: String,
    pub result: StepResult,
    /// Why it is not ok.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// What it was seen to change (target, execution, registers, breakpoints), and then the first of memory, files
    /// and session that its commands are able to change, with commas between them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<String>,
    /// That of an eval step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    pub output: String,
    /// Whether only the start of the output is given. The checks saw all of it.
    pub output_truncated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepResult {
    Ok,
    Failed,
    Unmet,
    Skipped,
}

impl From<Stop> for Outcome {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::TimedOut => Outcome::TimedOut,
            Stop::Interrupted => Outcome::Interrupted,
            Stop::Abandoned => Outcome::Abandoned,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let heading = |name: String| name.to_uppercase().replace('_', " ");
        let at = self.at.map_or(String::new(), |at| format!(" at step {at}"));
        writeln!(f, "BATCH: {}{at}", heading(name_of(&self.outcome)))?;
        writeln!(f, "rollback: {}", heading(name_of(&self.rollback)))?;
        if self.rollback == Rollback::NotAttempted {
            writeln!(f, "If the first process still runs, it has whatever the steps changed in it.")?;
        }
        self.target_state.iter().try_for_each(|it| writeln!(f, "target: {}", heading(name_of(it))))?;
        for (block, steps) in [("step", &self.steps), ("always", &self.always)] {
            for (step, position) in steps.iter().zip(1..) {
                writeln!(f, "\n{block} {position} {}: {}", heading(name_of(&step.result)), step.label)?;
                let notes = [
                    step.detail.clone(),
                    step.changed.as_ref().map(|it| format!("may have changed: {it}")),
                    step.output_truncated.then(|| "only the start of its output follows".into()),
                ];
                notes.iter().flatten().try_for_each(|note| writeln!(f, "  ({note})"))?;
                step.output.lines().try_for_each(|line| writeln!(f, "  {line}"))?;
            }
        }
        Ok(())
    }
}
