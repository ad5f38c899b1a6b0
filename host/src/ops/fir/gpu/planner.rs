//! Choosing kernels: a pure function from a problem and a GPU's properties to a recipe.

#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;

use super::call::{DeviceProblem, DeviceVolume};
use super::kernels::{
    Family, Flattened, FusedPasses, ImageFft, Kernels, Stencil, Strategy, cheapest,
};
use crate::array::{Filter, Method, PerAxis, Volume};
use crate::error::{Error, Result};
use crate::exec::{LAUNCH_OUTPUTS, Requirements, launch_shape, launches};
use crate::ops::fir::problem::Problem;

/// How a problem runs on a GPU, as plain data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    strategy: Strategy,
    /// The `outer`, `length` and `inner` of the largest part that is launched at once.
    most: [usize; 3],
    pub requirements: Requirements,
}

impl Recipe {
    /// The fastest. It takes more than `scratch_bytes` only if the filter's length demands it.
    pub fn choose<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        scratch_bytes: usize,
    ) -> Result<Self> {
        let (whole, [outer, length, inner]) =
            (problem, problem.cut_in(problem.outputs().div_ceil(LAUNCH_OUTPUTS)));
        let problem = &Problem { outer, length, inner, ..*whole };
        let (strategy, cycles) = Strategy::offer(kernels, problem, scratch_bytes)
            .ok_or_else(|| refusal(kernels.forced, &problem.filter))?;
        let microseconds = cycles / f64::from(kernels.properties.megahertz);
        let requirements = Requirements {
            method: strategy.method(),
            scratch_bytes: strategy.scratch_bytes(),
            table_bytes: strategy.table_bytes(problem),
            microseconds: microseconds * whole.outputs() as f64 / problem.outputs() as f64,
        };
        Ok(Self {
            strategy,
            most: problem.cut_in(launches(kernels.properties, microseconds)),
            requirements,
        })
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        call.parts(self.most).try_for_each(|part| self.strategy.launch(kernels, &part))
    }
}

/// A [`Recipe`] for a kernel of several dimensions.
#[derive(Clone, Debug)]
pub(super) struct KernelRecipe {
    strategy: KernelStrategy,
    pub requirements: Requirements,
}

#[derive(Clone, Debug)]
enum KernelStrategy {
    /// These two with the shape of the largest part that is launched at once.
    Direct(Stencil, PerAxis<usize>),
    Images(ImageFft, PerAxis<usize>),
    Fft(Flattened),
}

impl KernelRecipe {
    pub fn choose<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        volume: &Volume,
        limit: usize,
    ) -> Result<Self> {
        let megahertz = f64::from(kernels.properties.megahertz);
        let most = |cycles| launch_shape(volume, launches(kernels.properties, cycles / megahertz));
        let direct = Stencil::offer_for_kernel(kernels, volume).map(|(stencil, cycles)| {
            ((KernelStrategy::Direct(stencil, most(cycles)), Requirements::NONE), cycles)
        });
        let by_fft = |scratch_bytes, table_bytes| Requirements {
            method: Method::Fft,
            scratch_bytes,
            table_bytes,
            microseconds: 0.0,
        };
        let images = ImageFft::offer(kernels, volume, limit).map(|(images, cycles)| {
            let requirements = by_fft(images.scratch_bytes, images.table_bytes);
            ((KernelStrategy::Images(images, most(cycles)), requirements), cycles)
        });
        let flattened = Flattened::offer(kernels, volume, limit).map(|(flattened, cycles)| {
            let requirements = by_fft(flattened.scratch_bytes, flattened.table_bytes);
            ((KernelStrategy::Fft(flattened), requirements), cycles)
        });
        let filter = Filter { len: volume.taps(), ..*volume.types() };
        let ((strategy, requirements), cycles) = cheapest([direct, images, flattened])
            .ok_or_else(|| refusal(kernels.forced, &filter))?;
        Ok(Self {
            strategy,
            requirements: Requirements { microseconds: cycles / megahertz, ..requirements },
        })
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceVolume<'_>,
    ) -> Result<()> {
        match &self.strategy {
            KernelStrategy::Direct(stencil, most) => {
                call.for_parts(most, |part| stencil.launch_kernel(kernels, part))
            }
            KernelStrategy::Images(images, most) => {
                call.for_parts(most, |part| images.launch(kernels, part))
            }
            KernelStrategy::Fft(flattened) => flattened.launch(kernels, call),
        }
    }
}

/// The recipes for a filter along each of several axes.
#[derive(Clone)]
pub(super) struct PassSchedule {
    /// The shape of the largest part that goes through all stages at a time.
    pub band: PerAxis<usize>,
    /// The size of each of the arrays between the stages, of which there are up to two.
    pub between: usize,
    pub stages: PerAxis<(Range<usize>, PassStage)>,
}

/// One filter, or two in one kernel. They are numbered as in `Role::Pass`.
#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant, reason = "a box would make each warm call allocate")]
pub(super) enum PassStage {
    Single { number: usize, recipe: Recipe },
    Fused { numbers: [usize; 2], recipe: FusedPasses, microseconds: f64 },
}

fn refusal(forced: Option<&'static str>, &Filter { len, up, down, method, .. }: &Filter) -> Error {
    let reason = format!(
        "it does not take these samples in this layout, with {len} taps, rate {up}/{down} and method {method:?}"
    );
    Error::KernelRefused { kernel: forced.unwrap_or("fft"), reason }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.strategy.fmt(f)
    }
}

impl fmt::Display for KernelRecipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.strategy {
            KernelStrategy::Direct(recipe, _) => recipe.fmt(f),
            KernelStrategy::Images(recipe, _) => recipe.fmt(f),
            KernelStrategy::Fft(recipe) => recipe.fmt(f),
        }
    }
}
