//! What a PDB knows of source files.

impl crate::source::Sources for super::Pdb {}
