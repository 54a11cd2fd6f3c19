//! Commands that need a live target.
