//! A debugging session: WinDbg's command language over a target's services.
//!
//! Analysis yields typed results ([`Summary`], `stack`, `analysis`); the `commands` render them as WinDbg's
//! text, with links. Nothing reads that text back.

mod analysis;
mod args;
mod commands;
mod error;
mod exception;
mod expression;
mod modules;
mod output;
mod range;
mod scope;
mod session;
mod stack;
mod summary;
mod time;
mod wildcard;

pub use commands::{COMMANDS, Command, Effect, Group, reference_page};
pub use output::{Action, Frontend, Line, LineKind, Link, Span};
pub use session::{Checkpoint, OpenFailure, Options, Outcome, Session};
pub use summary::{ExceptionSummary, Summary};
