//! Breakpoints, event filters and thread state.
