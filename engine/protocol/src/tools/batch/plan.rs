//! A batch as it is asked for, and the mistakes in it that show before it runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{actions::Action, captures::Captures};

const STEP_LIMIT: usize = 64;
const CHECK_LIMIT: usize = 16;
const LEAST_MS: u32 = 1000;

// Unknown fields are refused throughout: a misspelt `always` or `expect` would otherwise pass for a success.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// Run in order, until one fails. 64 at most.
    pub steps: Vec<Step>,
    /// Run afterwards, however the steps ended. A failure here does not stop the rest. 64 at most.
    #[serde(default)]
    pub always: Vec<Step>,
    /// For both blocks together; at least 1000. The default and the most is the server's timeout.
    pub timeout_ms: Option<u32>,
    /// Afterwards, let a live target run as continue_async does, unless `always` was not completed.
    #[serde(default)]
    pub leave_running: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Step {
    /// A label for the report.
    pub name: Option<String>,
    #[serde(flatten)]
    pub action: Action,
    /// The step fails unless all of these hold after it. 16 at most.
    #[serde(default)]
    pub expect: Vec<Check>,
    /// Keeps an eval step's value, which later steps write as {{name}}.
    pub capture: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "check", rename_all = "snake_case", deny_unknown_fields)]
pub enum Check {
    /// The step's output has this text, in any letter case.
    Contains {
        text: String,
    },
    NotContains {
        text: String,
    },
    /// Two MASM expressions have the same value.
    Eval {
        expr: String,
        equals: String,
    },
}

impl Plan {
    pub fn runs_target(&self) -> bool {
        let mut actions = self.steps.iter().chain(&self.always).map(|step| &step.action);
        self.leave_running || actions.any(|it| matches!(it, Action::Resume { .. } | Action::RunTo { .. }))
    }

    pub fn validate(&self) -> Result<(), String> {
        if self.steps.is_empty() {
            return Err("steps is empty".into());
        }
        if self.timeout_ms.is_some_and(|it| it < LEAST_MS) {
            return Err(format!("timeout_ms is less than {LEAST_MS}"));
        }
        let mut captures = Captures::default();
        for (block, steps) in [("steps", &self.steps), ("always", &self.always)] {
            if steps.len() > STEP_LIMIT {
                return Err(format!("{block} has more than {STEP_LIMIT} steps"));
            }
            for (index, step) in steps.iter().enumerate() {
                step.validate(&mut captures).map_err(|why| format!("{block}[{index}]: {why}"))?;
            }
        }
        Ok(())
    }
}

impl Step {
    fn validate(&self, captures: &mut Captures) -> Result<(), String> {
        if self.expect.len() > CHECK_LIMIT {
            return Err(format!("it has more than {CHECK_LIMIT} checks"));
        }
        captures.fill(&self.action)?;
        match &self.capture {
            Some(_) if !self.action.has_value() => {
                return Err("only an eval step has a value to capture".into());
            }
            Some(name) => captures.declare(name)?,
            None => {}
        }
        captures.fill(&self.expect).map(drop)
    }
}
