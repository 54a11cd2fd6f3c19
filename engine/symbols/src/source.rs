//! What a symbol file knows of source files.

pub trait Sources {}

impl Sources for crate::Exports {}
