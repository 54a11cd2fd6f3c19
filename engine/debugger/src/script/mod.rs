//! Running lines, and the commands nested in them.

mod aliases;
mod block;
mod check;
pub mod inert;
mod interpreter;

pub use aliases::Aliases;
pub use block::Block;
pub use check::check;
pub use interpreter::{Input, Interpreter};
