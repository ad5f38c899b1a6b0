//! Splitting lines into bands, by a polyphase filter bank.
//!
//! Sample `n` belongs to *branch* `n % bands`. For each output time, the products of taps and samples are summed
//! by branch, and one DFT of those sums gives a *frame*: an output of every band.

mod bands;
mod cpu;
mod gpu;
pub(crate) mod operation;
