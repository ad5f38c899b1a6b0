//! Problems on a GPU: one code for CUDA and the simulator.
//!
//! The [`planner`] asks each family of [`kernels`] for an offer, and the cheapest is the recipe. A
//! [`call`] brings the stream, the addresses and the [`taps`] that it is launched with.

mod analysis;
pub(crate) mod call;
mod costs;
mod engine;
mod filter;
mod kernels;
mod padded;
mod passes;
mod planner;
mod taps;
mod transform;
mod twiddles;

pub(crate) use filter::GpuFilter;
#[cfg(feature = "unstable")]
pub(crate) use kernels::names as kernel_names;
pub(crate) use padded::copy;
pub(crate) use passes::Passes;
pub(crate) use taps::Tables;
