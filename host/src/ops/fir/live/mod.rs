//! Filtering against a deadline, a block at a time.

pub(crate) mod cpu;
pub(crate) mod engine;
