//! What a family of kernels is given, and what it provides.

use std::fmt::Display;

use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::direct::DirectArguments;
use firnace_kernels::variants::{DirectKernels, SampleKernels};
use firnace_kernels::{Complex, Plain};

use crate::array::{Filter, Method};
use crate::error::Result;
use crate::exec::sizes::vector;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::Problem;
use crate::runtime::{DeviceProperties, LazyKernel};
use crate::size::even_part;

/// What a tiled kernel takes at most, so that several blocks share a multiprocessor.
const TILE_BYTES: u32 = 56 << 10;

/// The kernels that can sum by parts, and those that can pass over taps of zero.
const BY_PARTS: [&str; 5] = ["simple", "direct", "column", "separable", "separable-planes"];
const WITHOUT_ZEROS: [&str; 2] = ["simple", "stencil"];
/// About half of the kernel `box`'s tile along a row in `f64`.
const LONGEST_BOX: usize = 2048;

/// Whether `box` is the filter's only kernel, so that a plateau has one value in calls of any shape.
pub fn is_box(filter: &Filter) -> bool {
    filter.is_box && filter.len <= LONGEST_BOX
}

/// The kernels that one filter may use on one GPU, for samples `T` and taps `H`.
pub struct Kernels<T: Packed, H: 'static> {
    pub direct: &'static DirectKernels<T, H>,
    pub samples: &'static SampleKernels<T>,
    /// For the inner passes of a long transform.
    pub points: &'static SampleKernels<Complex<T::Real>>,
    /// A direct kernel with this filter's taps compiled in.
    pub baked: Option<LazyKernel<DirectArguments<T, H>>>,
    pub properties: DeviceProperties,
    /// The name of a kernel that must be used.
    pub forced: Option<&'static str>,
}

/// A recipe and the cycles that it is expected to take.
pub type Offer<R> = Option<(R, f64)>;

pub fn cheapest<R>(offers: impl IntoIterator<Item = Offer<R>>) -> Offer<R> {
    offers.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1))
}

/// A way to run problems. A value of it is a recipe: plain data, which prints as its explanation.
///
/// A recipe also runs any part of the problem that it was offered for.
pub trait Family: Copy + Display {
    /// Its fastest recipe. That takes more than `scratch_bytes` only if the filter's length demands it.
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        scratch_bytes: usize,
    ) -> Offer<Self>;

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()>;

    fn method(&self) -> Method {
        Method::Direct
    }

    fn scratch_bytes(&self) -> usize {
        0
    }

    /// At least the device memory that its tables take, beside that of the taps.
    fn table_bytes(&self, _: &Problem) -> usize {
        0
    }
}

impl<T: Packed, H> Kernels<T, H> {
    /// `Some` unless a conversion, the filter's settings or a forced kernel rules out the kernel `name`.
    pub fn allow(&self, name: &str, method: Method, problem: &Problem) -> Option<Costs> {
        self.allow_converting(name, method, &problem.filter)
            .filter(|_| problem.conversion.is_none())
    }

    /// [`Self::allow`] for a kernel that can convert.
    pub fn allow_converting(&self, name: &str, method: Method, filter: &Filter) -> Option<Costs> {
        let suits = [Method::Auto, method].contains(&filter.method);
        let is_box = is_box(filter);
        let can_sum = match (filter.gain, filter.skips_zeros) {
            _ if is_box => name == "box",
            (Some(_), _) => BY_PARTS.contains(&name),
            (None, true) => WITHOUT_ZEROS.contains(&name),
            (None, false) => true,
        };
        (suits
            && (can_sum || (method == Method::Fft && !is_box))
            && self.forced.is_none_or(|forced| forced == name))
        .then(|| Costs::new(self.properties, filter))
    }

    /// Whether a kernel's instance that converts is wanted. A baked kernel must run, and does not.
    pub fn should_convert(&self, problem: &Problem) -> bool {
        !problem.conversion.is_none() && self.baked.is_none()
    }

    pub fn fit(&self, shared_bytes: u32) -> bool {
        shared_bytes <= self.properties.shared_bytes_per_block
    }

    pub fn tile_bytes(&self) -> u32 {
        TILE_BYTES.min(self.properties.shared_bytes_per_block)
    }
}

/// The threads in a block and in all, when each sums `vectors` vectors of a row's outputs.
pub fn row_tiles<T>(problem: &Problem, vectors: usize, most: u32) -> (u32, f64) {
    let runs = problem.length.div_ceil(vectors * vector::<T>());
    let threads = runs.min(most as usize).next_multiple_of(32);
    (threads as u32, problem.outer as f64 * runs.next_multiple_of(threads) as f64)
}

/// How many of `lines` neighbours a block might take: all of them, or even shares of up to `most`.
pub fn widths(lines: usize, most: usize) -> impl Iterator<Item = usize> {
    let limits = (0..=most.min(lines.next_power_of_two()).ilog2()).rev().take(4);
    let narrower = limits.map(|power| 1 << power).filter(move |&width| width < lines && width > 1);
    let widest = even_part(lines, most);
    std::iter::once(widest).chain(narrower.filter(move |&width| width != widest))
}
