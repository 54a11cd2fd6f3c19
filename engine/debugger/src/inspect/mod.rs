//! Threads, frames and variables as data, for a debug adapter.
