//! The tools for the Secure Kernel.

pub mod capture;
pub mod live;
