//! From a source line to its code.
