//! The planner and the launches behind one type.
//!
//! The types of samples and taps are chosen here at run time, so all that is generic over them is
//! compiled once, and not again in every crate that makes a plan.

use std::any::Any;

use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::separable::Join;
use firnace_kernels::{Plain, variants};

use super::call::{DeviceProblem, DeviceVolume};
use super::kernels::{FusedPasses, Kernels};
use super::planner::{KernelRecipe, Recipe};
use super::taps::Tables;
use crate::array::{Filter, InOut, Volume};
use crate::error::Result;
use crate::ops::fir::problem::Problem;
use crate::runtime::{DeviceProperties, Foreign, Launcher};

/// [`Kernels`] of any types.
pub(super) trait GpuEngine: Any + Send + Sync {
    fn choose(&self, problem: &Problem, scratch_bytes: usize) -> Result<Recipe>;
    fn launch(&self, recipe: &Recipe, call: &DeviceProblem<'_>) -> Result<()>;
    fn choose_kernel(&self, volume: &Volume, scratch_bytes: usize) -> Result<KernelRecipe>;
    fn launch_kernel(&self, recipe: &KernelRecipe, call: &DeviceVolume<'_>) -> Result<()>;
    /// One launch for two filters, or for two terms of such, with its microseconds.
    fn fuse(
        &self,
        along_rows: &dyn GpuEngine,
        volume: &Volume,
        join: Option<Join>,
    ) -> Option<(FusedPasses, f64)>;
    fn launch_fused(
        &self,
        recipe: &FusedPasses,
        launcher: Launcher<'_>,
        tables: &[&Tables],
        volume: &Volume,
        addresses: InOut<u64>,
    ) -> Result<()>;
}

pub(super) fn engine(
    filter: &Filter,
    properties: DeviceProperties,
    forced: Option<&'static str>,
    baked: Option<Foreign>,
) -> Box<dyn GpuEngine> {
    macro_rules! with {
        ($direct:ident, $samples:ident, $points:ident) => {
            Box::new(Kernels {
                direct: &variants::$direct,
                samples: &variants::$samples,
                points: &variants::$points,
                baked: baked.and_then(Foreign::taking),
                properties,
                forced,
            })
        };
    }
    match (filter.real_bytes, filter.parts, filter.tap_parts) {
        _ if filter.gain.is_some() => with!(F32_BY_PARTS, FOR_F32, FOR_C32),
        (4, 1, _) => with!(F32_BY_F32, FOR_F32, FOR_C32),
        (4, _, 1) => with!(C32_BY_F32, FOR_C32, FOR_C32),
        (4, _, _) => with!(C32_BY_C32, FOR_C32, FOR_C32),
        (_, 1, _) => with!(F64_BY_F64, FOR_F64, FOR_C64),
        (_, _, 1) => with!(C64_BY_F64, FOR_C64, FOR_C64),
        _ => with!(C64_BY_C64, FOR_C64, FOR_C64),
    }
}

impl<T: Packed, H: Plain> GpuEngine for Kernels<T, H> {
    fn choose(&self, problem: &Problem, scratch_bytes: usize) -> Result<Recipe> {
        Recipe::choose(self, problem, scratch_bytes)
    }

    fn launch(&self, recipe: &Recipe, call: &DeviceProblem<'_>) -> Result<()> {
        recipe.launch(self, call)
    }

    fn choose_kernel(&self, volume: &Volume, scratch_bytes: usize) -> Result<KernelRecipe> {
        KernelRecipe::choose(self, volume, scratch_bytes)
    }

    fn launch_kernel(&self, recipe: &KernelRecipe, call: &DeviceVolume<'_>) -> Result<()> {
        recipe.launch(self, call)
    }

    fn fuse(
        &self,
        along_rows: &dyn GpuEngine,
        volume: &Volume,
        join: Option<Join>,
    ) -> Option<(FusedPasses, f64)> {
        let (recipe, cycles) =
            FusedPasses::offer([self, (along_rows as &dyn Any).downcast_ref()?], volume, join)?;
        Some((recipe, cycles / f64::from(self.properties.megahertz)))
    }

    fn launch_fused(
        &self,
        recipe: &FusedPasses,
        launcher: Launcher<'_>,
        tables: &[&Tables],
        volume: &Volume,
        addresses: InOut<u64>,
    ) -> Result<()> {
        recipe.launch(self, launcher, tables, volume, addresses)
    }
}
