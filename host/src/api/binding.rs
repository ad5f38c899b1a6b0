//! What the Python package needs beyond the public API. It may change in any release.

use std::sync::Arc;

pub use firnace_kernels::grid::separable::Join;

use super::fir::Fir;
use super::fir_nd::FirNd;
pub use super::line::reach;
pub use super::plan_nd::{separable, two_terms};
pub use super::rank::rank_filter;
pub use super::spectra::{inverse_spectra, spectra};
pub use super::state::{apply_bytes_with_state, state_len};
use super::streaming::Streaming;
use super::taps::Taps;
pub use crate::array::Element;
use crate::array::{Method, Sample};
pub use crate::design::gaussian::MAX_DERIVATIVE;
use crate::device::Device;
use crate::error::Result;
use crate::exec::Placement;
pub use crate::interrupt::Interrupt;
use crate::ops::fir::pairing::Pairing;
use crate::ops::iir::cascade::PerCall;
use crate::ops::iir::causal::CallState;
use crate::ops::iir::pass::StateKind;
pub use crate::ops::iir::recursion::MAX_SECTIONS;
use crate::ops::iir::recursion::Recursion;
pub use crate::ops::rank::{Order, RankSettings, Window};
pub use crate::ops::spectral::{BandMatrix, Quantity, SpectralSettings};
pub use crate::plan::{AnyHandle, AnyPlan};
use crate::{exec, size};

/// Like [`Device::auto`], but it takes only the GPU that `in_use` names, and so starts no CUDA.
///
/// It asks at each call that a GPU would speed up, until there is one.
pub fn auto_device(in_use: fn() -> Option<usize>) -> Device {
    Device(Arc::new(Placement::automatic(Some(in_use))))
}

/// Frees the device memory that host calls share, and gives all that was freed back to the driver.
pub fn trim_cards() -> Result<()> {
    exec::opened().iter().try_for_each(|queue| queue.trim())
}

/// Rows of taps that each call of a handle brings, by [`AnyHandle::set_taps_at`].
///
/// Their tables lie in the workspace, so that nothing is kept from call to call. Each call must
/// first give one to [`AnyHandle::set_workspace`].
///
/// The `shape` is that of one row, or of a row for each line.
pub fn taps_per_call(shape: &[usize], taps: Element) -> Result<Fir> {
    match *shape {
        [rows, len] => Ok(Fir::of(Taps::per_call([rows, len], taps.parts)?, Pairing::PerLine)),
        _ => {
            let len = size::product("the number of taps", shape)?;
            Ok(Fir::of(Taps::per_call([1, len], taps.parts)?, |_| Pairing::Shared))
        }
    }
}

/// [`taps_per_call`] for a kernel of several dimensions.
pub fn kernel_per_call(shape: &[usize], taps: Element) -> Result<FirNd> {
    FirNd::of(shape, || taps_per_call(&[size::product("the number of taps", shape)?], taps))
}

/// Recursive filters of `sections` each, whose coefficients each call of a handle brings, in double precision.
///
/// A section is a numerator and a denominator of these `lengths`, up to 3. The filter runs forwards from rest, or from a state.
pub fn recursion_per_call(
    [filters, sections]: [usize; 2],
    lengths: [usize; 2],
    coefficients: Element,
) -> Result<Fir> {
    let shape = PerCall { filters, lengths, parts: coefficients.parts };
    Recursion::per_call(shape, sections).map(Fir::of_recursion)
}

/// A stream of plain samples, for a plan along one axis or a channelizer's. `T` is the plan's type.
pub fn streaming<T: Sample>(plan: &AnyPlan, channels: usize) -> Result<Streaming<T>> {
    Streaming::new(plan, channels)
}

/// A recursive filter whose calls each leave a state, and go on from one if it `resumes`.
///
/// That is SciPy's `zi`, or else a stream's own, with which it recovers from a NaN.
pub fn with_state(mut filter: Fir, is_scipys: bool, resumes: bool) -> Fir {
    let kind = if is_scipys { StateKind::SciPy } else { StateKind::Stream };
    filter.state = Some(CallState { kind, resumes });
    filter.method(Method::Auto)
}

/// Taps whose zeros are no part of the window, as in SciPy's `ndimage.convolve`. They keep their rate.
pub fn without_zeros(mut filter: Fir) -> Fir {
    filter.skips_zeros = true;
    filter
}

/// [`without_zeros`] for a kernel of several dimensions.
pub fn kernel_without_zeros(mut kernel: FirNd) -> FirNd {
    kernel.flat.skips_zeros = true;
    kernel
}

/// One row of real taps on the host, which keep their rate and whose exact sum is `gain`. A GPU sums `f32`
/// samples by parts, and so gives what sums in `f64` would on a plateau or under an offset.
///
/// A gain of 1 promises weights that fall off from the middle. Any other is always summed directly.
pub fn by_parts(mut filter: Fir, gain: f64) -> Fir {
    filter.gain = Some(gain);
    filter
}

/// One row of taps that are all `1 / len`, and keep their rate. Their cost then does not grow with their number.
pub fn box_mean(mut filter: Fir) -> Fir {
    filter.is_box = true;
    filter
}

/// Taps that may well serve one call only, which must then repay their tables.
pub fn once(filter: Fir) -> Fir {
    filter.once()
}

/// [`once`] for a kernel of several dimensions.
pub fn kernel_once(mut kernel: FirNd) -> FirNd {
    kernel.flat = kernel.flat.once();
    kernel
}

/// Taps whose calls each give a part of one result, so that a plateau must not depend on their methods.
pub fn in_chunks(mut filter: Fir) -> Fir {
    filter.in_chunks = true;
    filter
}
