//! What the Python package needs beyond the public API. It may change in any release.

use std::sync::Arc;

use super::channelizer::ChannelizerPlan;
use super::device::Device;
use super::fir::Fir;
use super::fir_nd::FirNd;
use super::plan::Plan;
use super::plan_nd::{Filters, PlanNd};
use super::prepared::Prepared;
use super::taps::Taps;
use crate::dispatch::{self, Placement};
use crate::error::Result;
pub use crate::interrupt::Interrupt;
use crate::problem::{Pairing, Sample};
use crate::size;

/// Like [`Device::auto`], but it takes only the card that `in_use` names, and so starts no CUDA.
///
/// It asks at each call that a card would speed up, until there is one.
pub fn auto_device(in_use: fn() -> Option<usize>) -> Device {
    Device(Arc::new(Placement::automatic(Some(in_use))))
}

/// Frees the device memory that host calls share, and gives all that was freed back to the driver.
pub fn trim_cards() -> Result<()> {
    dispatch::opened().iter().try_for_each(|queue| queue.trim())
}

/// Rows of taps that each call of a handle brings, by [`Prepared::set_taps`].
///
/// Their tables lie in the workspace, so that nothing is kept from call to call. Each call must
/// first give one of [`workspace_len`] to [`Prepared::set_workspace`].
pub fn taps_per_call<H: Sample>(shape: [usize; 2], is_per_line: bool) -> Result<Fir> {
    let pair = if is_per_line { Pairing::PerLine } else { |_| Pairing::Shared };
    Ok(Fir::of(Taps::per_call::<H>(shape)?, pair))
}

/// [`taps_per_call`] for a kernel of several dimensions.
pub fn kernel_per_call<H: Sample>(shape: &[usize]) -> Result<FirNd> {
    let len = size::product("the number of taps", shape)?;
    FirNd::of(shape, || taps_per_call::<H>([1, len], false))
}

/// The bytes that [`Prepared::set_workspace`] takes.
pub fn workspace_len<T: Sample, I, O>(prepared: &Prepared<'_, T, I, O>) -> usize {
    prepared.workspace_bytes
}

/// A plan, as a cache weighs it.
pub trait HeldBytes {
    /// The memory that it keeps between calls, on the host and on a card together.
    fn held_bytes(&self) -> usize;
}

impl<T: Sample, I, O> HeldBytes for Plan<T, I, O> {
    fn held_bytes(&self) -> usize {
        self.response.as_ref().map_or_else(|| self.engines.held_bytes(), |all| all.held_bytes())
    }
}

impl<T: Sample, I, O> HeldBytes for PlanNd<T, I, O> {
    fn held_bytes(&self) -> usize {
        match &self.filters {
            Filters::Passes(passes) => passes.iter().map(|engines| engines.held_bytes()).sum(),
            Filters::Kernel(engines) => engines.held_bytes(),
        }
    }
}

impl<T: Sample, I> HeldBytes for ChannelizerPlan<T, I> {
    fn held_bytes(&self) -> usize {
        self.prototype.held_bytes()
    }
}

/// A handle keeps the tables of its call alive, whether or not its plan is.
impl<T: Sample, I, O> HeldBytes for Prepared<'_, T, I, O> {
    fn held_bytes(&self) -> usize {
        self.task.engines().iter().map(|engines| engines.held_bytes()).sum()
    }
}
