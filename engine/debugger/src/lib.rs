//! A debugging session: WinDbg's command language over a target's services.
//!
//! Analysis yields typed results ([`Summary`], `stack`, `analysis`); the `commands` render them as WinDbg's
//! text, with links. Nothing reads that text back.

mod analysis;
mod args;
mod commands;
pub mod control;
mod discreet;
mod error;
mod exception;
mod expression;
mod files;
mod foreign;
mod frontend;
mod hardware;
mod heap;
pub mod inspect;
pub mod ioctl;
mod kernel;
pub mod language;
mod layouts;
mod locals;
mod locks;
mod log;
mod modules;
mod natvis;
mod objects;
mod output;
pub mod panes;
pub mod parallel;
mod pool;
mod range;
pub mod report;
mod scope;
mod script;
mod segments;
mod session;
mod stack;
mod strings;
mod summary;
mod time;
mod transcript;
mod values;
mod wildcard;
mod windows;
mod wow64;

pub use commands::source::EDITOR_PREFIX;
pub use commands::{Command, Effect, GROUPS, Group, commands, reference_page};
pub use discreet::{Refusal, discreet_commands};
pub use files::decode as decode_text;
pub use frontend::{Action, Errand, Frontend, needs_sidecar};
pub use output::{Line, LineKind, Link, Span, printable};
pub use session::{Checkpoint, OpenFailure, Options, Outcome, Session};
pub use summary::{BugCheckArgument, BugCheckSummary, ExceptionSummary, Summary};
pub use transcript::Transcript;
