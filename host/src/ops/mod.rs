//! A folder for each operation: its meaning, its code for the CPU, and its steps on a GPU.

// With neither CUDA nor the simulator, nothing ever makes a queue.
#![cfg_attr(not(any(feature = "cuda", feature = "simulator")), allow(dead_code))]

pub(crate) mod fir;
pub(crate) mod iir;
pub(crate) mod polynomial;
pub(crate) mod rank;
pub(crate) mod resample;
pub(crate) mod spectral;
