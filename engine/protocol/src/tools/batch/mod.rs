//! `debug_batch`: steps with checks, and a cleanup that runs beside the target, where no lost client can skip it.

mod actions;
mod captures;
mod changes;
mod plan;
mod report;

use std::time::{Duration, Instant};

use serde_json::Value;
use wdbg_debugger::Session;

use self::{
    actions::{Done, evaluate},
    captures::Captures,
    changes::{Identity, Observed},
    plan::{Check, Plan, Step},
    report::{Outcome, Report, Rollback, StepReport, StepResult},
};
use super::{
    Access, Brake, Category, Tool, ToolResult,
    live::{self, TargetState},
    name_of, schema, with_arguments,
};

/// The time that is kept for `always`, unless that is more than half of it.
const RESERVE: Duration = Duration::from_secs(30);
/// With less, a step might run and its cleanup not.
const LEAST_BUDGET: Duration = Duration::from_millis(500);
/// How much of a step's output is reported.
const SHOWN_BYTES: usize = 2000;
const SHOWN_BYTES_OF_FAILURE: usize = 8000;

pub const NAME: &str = "debug_batch";

/// Its host calls [`run`].
pub static TOOLS: &[Tool] = &[Tool {
    name: NAME,
    title: "Run Steps with Cleanup",
    description: "Runs steps in order, each with optional checks, and stops at the first that fails. Then runs the \
                  `always` steps, for which time is reserved, even after a failure, a timeout, an interrupt or a \
                  disconnect. Use it when something must be put back: save a value with an eval step's capture, and \
                  restore it in `always` as {{name}}. Nothing else is undone. A target that is still running \
                  is broken into first. If a step ends or replaces the process, `always` is not attempted. The \
                  report says where the batch stopped, whether all of `always` ran, and how the target is left.",
    access: Access::Destructive,
    input: schema::<Plan>,
    output: Some(schema::<Report>),
    run: None,
}];

/// `brake` is what cancels the session's commands. Both blocks end by its deadline.
pub fn run(session: &mut Session, arguments: Value, brake: &Brake) -> ToolResult {
    with_arguments(arguments, |plan: Plan| {
        if let Err(why) = plan.validate() {
            return Category::InvalidArgument.because(format!("Nothing was run. {why}.")).into();
        }
        if let Some(Err(failure)) = plan.runs_target().then(|| live::ensure_live(session)) {
            return Category::InvalidArgument
                .because(format!(
                    "Nothing was run: resume, run_to and leave_running need a live target. {}",
                    failure.error.message
                ))
                .into();
        }
        let asked = Duration::from_millis(plan.timeout_ms.unwrap_or(u32::MAX).into());
        let budget = brake.deadline().map_or(asked, |it| asked.min(it - Instant::now()));
        if budget < LEAST_BUDGET {
            return Category::NotRun
                .because("Nothing was run: earlier calls left too little time. Try again.")
                .into();
        }
        let report =
            Runner { identity: Identity::of(session), session, brake, captures: Captures::default() }
                .run(&plan, budget);
        let is_error = !(report.committed && report.rollback_complete);
        ToolResult { is_error, ..ToolResult::with_data(report.to_string(), &report) }
    })
}

/// Whether the host must now set the target running, as this result says that it is.
pub fn leaves_running(result: &ToolResult) -> bool {
    result.structured.as_ref().is_some_and(|it| it["target_state"] == name_of(&TargetState::Running))
}

struct Runner<'a> {
    session: &'a mut Session,
    brake: &'a Brake,
    captures: Captures,
    identity: Identity,
}

impl Runner<'_> {
    fn run(&mut self, plan: &Plan, budget: Duration) -> Report {
        let start = Instant::now();
        let reserve = if plan.always.is_empty() { Duration::ZERO } else { RESERVE.min(budget / 2) };

        self.brake.move_deadline(start + budget - reserve);
        let mut steps = Vec::new();
        let mut at = None;
        for (step, position) in plan.steps.iter().zip(1..) {
            let report = if at.is_none() { self.step(step) } else { skipped(step, "the batch had stopped") };
            at = at.or((report.result != StepResult::Ok || self.loss().is_some()).then_some(position));
            steps.push(report);
        }
        let (loss, stop) = (self.loss(), self.brake.applied().map(Outcome::from));
        let outcome = at.map_or(Outcome::Committed, |_| loss.or(stop).unwrap_or(Outcome::Failed));

        // The time that breaking in took is not taken from the reserve.
        let has_broken_in = stop.is_some() && live::was_broken_into(self.session);
        let end = (start + budget).max(if has_broken_in { Instant::now() + reserve } else { start });
        self.brake.release_until(end);
        let always: Vec<_> = plan.always.iter().map(|step| self.step(step)).collect();
        let rollback_complete = always.iter().all(|step| step.result == StepResult::Ok);
        let rollback = match rollback_complete {
            _ if always.is_empty() => Rollback::NotSupplied,
            _ if loss.is_some() => Rollback::NotAttempted,
            true => Rollback::Complete,
            false => Rollback::Incomplete,
        };
        let is_wanted = !matches!(outcome, Outcome::Interrupted | Outcome::Abandoned);
        let may_run = is_wanted && rollback_complete && self.loss().is_none() && self.session.can_run();
        let running = (plan.leave_running && may_run).then_some(TargetState::Running);
        let target_state = running.or(TargetState::of(self.session));
        Report {
            outcome,
            at,
            committed: at.is_none(),
            rollback,
            rollback_complete,
            target_state,
            steps,
            always,
        }
    }

    /// A restore that cannot be aimed at the process that it was written for is worse than none.
    fn loss(&self) -> Option<Outcome> {
        self.identity.loss(self.session)
    }

    fn step(&mut self, step: &Step) -> StepReport {
        if self.loss().is_some() {
            return skipped(step, "the session no longer has the process that the batch began on");
        }
        self.brake.press_again();
        if self.brake.check().is_some() {
            return skipped(step, "it was stopped before it began");
        }
        let action = match self.captures.fill(&step.action) {
            Ok(action) => action,
            Err(why) => return skipped(step, &why),
        };
        let before = Observed::of(self.session);
        let Done { mut output, value, error, shortfall, changed } = action.run(self.session, self.brake);
        let mut changes = before.map(|it| it.changes(self.session)).unwrap_or_default();
        changes.extend(changed.filter(|&it| changes.is_empty() || it != "session"));
        let changed = (!changes.is_empty()).then(|| changes.join(", "));
        if let Some((name, value)) = step.capture.as_ref().zip(value) {
            self.captures.set(name, value);
        }
        let judge = || {
            if step.expect.is_empty() {
                Ok(shortfall.map(Into::into))
            } else {
                self.first_unmet(step, &output)
            }
        };
        let (result, detail) = match error.map_or_else(judge, Err) {
            Ok(None) => (StepResult::Ok, None),
            Ok(unmet) => (StepResult::Unmet, unmet),
            Err(error) => (StepResult::Failed, Some(error)),
        };
        let limit = if result == StepResult::Ok { SHOWN_BYTES } else { SHOWN_BYTES_OF_FAILURE };
        let output_truncated = output.len() > limit;
        output.truncate(output.floor_char_boundary(limit));
        let label = step.name.clone().unwrap_or_else(|| action.to_string());
        let value = value.map(|it| format!("{it:#018x}"));
        StepReport { label, result, detail, changed, value, output, output_truncated }
    }

    /// An error is a check that could not be made.
    fn first_unmet(&self, step: &Step, output: &str) -> Result<Option<String>, String> {
        let output = output.to_lowercase();
        let has = |text: &str| output.contains(&text.to_lowercase());
        for check in self.captures.fill(&step.expect)? {
            let unmet = match check {
                Check::Contains { text } => (!has(&text)).then(|| format!("the output lacks \"{text}\"")),
                Check::NotContains { text } => has(&text).then(|| format!("the output has \"{text}\"")),
                Check::Eval { expr, equals } => {
                    let (found, wanted) = (evaluate(self.session, &expr)?, evaluate(self.session, &equals)?);
                    (found != wanted).then(|| format!("{expr} is {found:#x}, not {wanted:#x}"))
                }
            };
            if unmet.is_some() {
                return Ok(unmet);
            }
        }
        Ok(None)
    }
}

fn skipped(step: &Step, why: &str) -> StepReport {
    StepReport {
        label: step.name.clone().unwrap_or_else(|| step.action.to_string()),
        result: StepResult::Skipped,
        detail: Some(why.into()),
        changed: None,
        value: None,
        output: String::new(),
        output_truncated: false,
    }
}
