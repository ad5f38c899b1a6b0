//! A filter on a GPU: its kernels, its tables, and its latest recipes.

use std::fmt;

use super::call::{DeviceProblem, DeviceVolume};
use super::engine::{GpuEngine, engine};
use super::planner::{KernelRecipe, PassSchedule, Recipe};
use super::taps::Tables;
use crate::array::Volume;
use crate::error::Result;
use crate::exec::cache::Recent;
use crate::exec::{Addresses, Launchable, Requirements, Tuning};
use crate::ops::fir::pairing::Batch;
use crate::ops::fir::problem::Problem;
use crate::runtime::{Allocator, Foreign, Launcher};

/// Recipes are known by their problem and by the scratch memory that they may take.
pub(crate) struct GpuFilter {
    pub(super) engine: Box<dyn GpuEngine>,
    pub tables: Tables,
    /// The scratch memory that a call may take where there is no budget.
    scratch_bytes: usize,
    recipes: Recent<(Problem, usize), Recipe>,
    kernel_recipes: Recent<(Volume, usize), KernelRecipe>,
    /// Of the calls in which it is the first of several filters.
    pub(super) schedules: Recent<(Volume, usize), PassSchedule>,
}

impl GpuFilter {
    pub fn new(tables: Tables, tuning: &Tuning, baked: Option<Foreign>) -> Self {
        let (recipes, kernel_recipes, schedules) = Default::default();
        let engine = engine(&tables.filter, tables.properties(), tuning.kernel, baked);
        let scratch_bytes = tuning.scratch_bytes;
        Self { engine, tables, scratch_bytes, recipes, kernel_recipes, schedules }
    }

    /// The scratch memory that a call may take.
    pub fn scratch_limit(&self, allocator: &Allocator) -> usize {
        allocator.scratch_limit(self.scratch_bytes)
    }

    pub fn for_lines(&self, batch: Batch, allocator: &Allocator) -> Result<LineKernels<'_>> {
        let (mut problem, limit) = (batch.first, self.scratch_limit(allocator));
        // A stream's chunks differ in their phase, on which no choice depends.
        problem.conversion.shift.phase = problem.conversion.shift.turns().into();
        let recipe = self.recipes.get(&(problem, limit), || self.engine.choose(&problem, limit))?;
        Ok(LineKernels { filter: self, recipe, batch })
    }

    /// For its taps as a kernel of several dimensions.
    pub fn for_kernel<'a>(
        &'a self,
        volume: &'a Volume,
        allocator: &Allocator,
    ) -> Result<VolumeKernels<'a>> {
        // Its pieces take five launches each: kernel-101 takes 6.9 copies in 256 MiB, and 6.1 in 1 GiB.
        let limit = allocator.scratch_limit(self.scratch_bytes.saturating_mul(4));
        let choose = || self.engine.choose_kernel(volume, limit);
        let recipe = self.kernel_recipes.get(&(volume.clone(), limit), choose)?;
        Ok(VolumeKernels { filter: self, recipe, volume })
    }

    /// A recipe's own tables, and those of the taps.
    fn with_taps(&self, own: Requirements) -> Requirements {
        Requirements { table_bytes: own.table_bytes.saturating_add(self.tables.bytes()), ..own }
    }
}

/// The kernels that filter one axis.
pub(crate) struct LineKernels<'a> {
    pub(super) filter: &'a GpuFilter,
    pub(super) recipe: Recipe,
    pub(super) batch: Batch,
}

impl Launchable for LineKernels<'_> {
    fn requirements(&self) -> Requirements {
        let each = self.filter.with_taps(self.recipe.requirements);
        Requirements { microseconds: each.microseconds * self.batch.count as f64, ..each }
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let (GpuFilter { engine, tables, .. }, problem) = (self.filter, self.batch.first);
        let Addresses { input, output, scratch, .. } = at;
        let first = DeviceProblem { launcher, tables, problem, input, output, scratch };
        self.batch.parts().try_for_each(|part| engine.launch(&self.recipe, &first.at(part)))
    }
}

impl fmt::Display for LineKernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.recipe.fmt(f)
    }
}

/// The kernels that apply taps of several dimensions.
pub(crate) struct VolumeKernels<'a> {
    filter: &'a GpuFilter,
    recipe: KernelRecipe,
    volume: &'a Volume,
}

impl Launchable for VolumeKernels<'_> {
    fn requirements(&self) -> Requirements {
        self.filter.with_taps(self.recipe.requirements)
    }

    fn launch(&self, launcher: Launcher<'_>, at: Addresses) -> Result<()> {
        let (GpuFilter { engine, tables, .. }, volume) = (self.filter, self.volume);
        let (addresses, scratch) = (at.arrays(), at.scratch);
        engine.launch_kernel(
            &self.recipe,
            &DeviceVolume { launcher, tables, volume, addresses, scratch },
        )
    }
}

impl fmt::Display for VolumeKernels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.recipe.fmt(f)
    }
}
