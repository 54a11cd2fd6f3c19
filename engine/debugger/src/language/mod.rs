//! Help while typing, from the command table: diagnostics, hover and completion.
