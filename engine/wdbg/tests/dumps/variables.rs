//! Parameters and local variables.
