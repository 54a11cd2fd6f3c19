//! Commands about the dump and the debugger.
