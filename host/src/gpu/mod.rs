//! Problems on a GPU: one code for CUDA and the simulator.
//!
//! The [`planner`] asks each family of [`kernels`] for an offer, and the cheapest is the recipe. A
//! [`call`] brings the stream, the addresses and the [`taps`] that it is launched with.

// With neither CUDA nor the simulator, nothing ever makes a queue.
#![cfg_attr(not(any(feature = "cuda", feature = "simulator")), allow(dead_code))]

mod analysis;
mod arrays;
mod bands;
mod cache;
mod call;
mod costs;
mod engine;
mod filter;
mod kernels;
mod levels;
mod padded;
mod passes;
mod planner;
mod queue;
mod sizes;
mod taps;
mod transfer;
mod transform;
mod tuning;
mod twiddles;
mod workspace;

pub(crate) use cache::Arena;
pub(crate) use filter::{GpuFilter, Needs};
#[cfg(feature = "unstable")]
pub(crate) use kernels::names as kernel_names;
pub(crate) use levels::{restore_levels, subtract_levels};
pub(crate) use padded::copy;
pub(crate) use passes::Passes;
pub(crate) use queue::Queue;
pub(crate) use transfer::{Piece, Transfer};
pub use tuning::Tuning;
