//! Reads real symbol files, and copies of them that were rewritten or damaged.

mod breakpad;
mod containers;
mod corpus;
mod mutations;
mod separated_code;
mod support;
