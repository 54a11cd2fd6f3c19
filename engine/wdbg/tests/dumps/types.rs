//! Types and their layouts.
