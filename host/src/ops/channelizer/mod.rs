//! Splitting one line into bands, by a polyphase filter bank.

pub(crate) mod bands;
pub(crate) mod call;
mod cpu;
mod gpu;
pub(crate) mod operation;
