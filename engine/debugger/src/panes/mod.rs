//! Memory, code and modules as data, for the windows that show them.
