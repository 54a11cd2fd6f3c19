//! What a Breakpad file knows of source files.

impl crate::source::Sources for super::Breakpad {}
