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
mod files;
mod frontend;
pub mod inspect;
pub mod language;
mod layouts;
mod locals;
mod log;
mod modules;
mod natvis;
mod objects;
mod output;
pub mod panes;
mod range;
mod scope;
mod script;
mod segments;
mod session;
mod stack;
mod strings;
mod summary;
mod time;
mod values;
mod wildcard;

pub use commands::{Command, Effect, GROUPS, Group, commands, reference_page};
pub use frontend::{Action, Frontend};
pub use output::{Line, LineKind, Link, Span};
pub use session::{Checkpoint, OpenFailure, Options, Outcome, Session};
pub use summary::{ExceptionSummary, Summary};
