//! Runs any [`Operation`], on the CPU or on a GPU. It knows none of them by name.
//!
//! An operation reduces a user's arrays to a [`Call`]. [`placement`] picks the CPU or a GPU for it. On a GPU
//! the call is a list of [`Step`]s, which [`run`] reads to explain it, to size its workspace and to launch it.
//! Host data gets there through [`transfer`], and whatever must fit in memory is sized by a [`Cutter`].
//!
//! A *piece* is a box of a call's outputs with the input that it reads. *Tables* are device memory that a plan
//! keeps between calls, such as taps and spectra. *Scratch* memory lasts for one call, and lies in a *workspace*.

// With neither CUDA nor the simulator, nothing ever makes a queue.
#![cfg_attr(not(any(feature = "cuda", feature = "simulator")), allow(dead_code))]

pub(crate) mod arguments;
pub(crate) mod boxes;
mod budget;
pub(crate) mod cache;
mod cards;
mod cutter;
mod explanation;
mod operation;
mod placement;
pub(crate) mod pool;
mod queue;
mod run;
pub(crate) mod simd;
pub(crate) mod sizes;
mod step;
#[cfg(all(test, feature = "simulator"))]
mod tests;
pub(crate) mod threads;
mod transfer;
mod tuning;
mod workspace;

#[cfg(feature = "cuda")]
pub(crate) use cards::adopt;
pub(crate) use cards::{list, open, opened};
pub(crate) use cutter::{Cutter, LAUNCH_OUTPUTS, launch_shape, launches};
pub use explanation::Explanation;
pub(crate) use operation::{AnyCall, Arrays, Call, Operation, any_call};
pub(crate) use placement::{CpuCost, Placement, name_of};
pub(crate) use queue::Queue;
pub(crate) use run::{Operands, in_pieces};
pub(crate) use step::{Address, Addresses, Launchable, Requirements, Step, TakeStep};
pub(crate) use transfer::Piece;
#[cfg(feature = "unstable")]
pub(crate) use transfer::Transfer;
pub use tuning::Tuning;
