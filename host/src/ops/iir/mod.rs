//! Recursive filters, which run as their impulse response, and zero phase for any filter.

mod call;
mod cpu;
mod gpu;
mod poles;
pub(crate) mod recursion;
pub(crate) mod response;
mod wide;
pub(crate) mod zero_phase;
