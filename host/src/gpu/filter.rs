//! A filter on a GPU: its kernels, its tables, and its latest recipes.

use std::sync::Arc;

use super::cache::{Arena, Recent};
use super::call::{Call, VolumeCall};
use super::engine::{Engine, engine};
pub(crate) use super::planner::Needs;
use super::planner::{KernelRecipe, Recipe, Schedule};
use super::taps::Tables;
use super::tuning::Tuning;
use crate::error::Result;
use crate::problem::{Batch, Filter, Part, Problem, Volume};
use crate::runtime::{Allocator, Foreign, Launcher};
use crate::size::Bytes;

pub(crate) struct GpuFilter {
    pub(super) engine: Box<dyn Engine>,
    pub(super) tables: Tables,
    /// The scratch memory that a call may take.
    pub(super) limit: usize,
    /// More for a kernel of several dimensions, whose pieces take five launches each.
    kernel_limit: usize,
    recipes: Recent<Problem, Recipe>,
    kernel_recipes: Recent<Volume, KernelRecipe>,
    /// Of the calls in which it is the first of several filters.
    pub(super) schedules: Recent<Volume, Schedule>,
}

impl GpuFilter {
    /// Tables are made when a call first needs them.
    pub fn new(
        allocator: &Allocator,
        filter: Filter,
        taps: Option<Arc<Bytes>>,
        tuning: &Tuning,
        baked: Option<Foreign>,
    ) -> Self {
        let (recipes, kernel_recipes, schedules) = Default::default();
        Self {
            engine: engine(&filter, allocator.stream().gpu().facts(), tuning.kernel, baked),
            tables: Tables::new(allocator.clone(), filter, taps),
            limit: tuning.scratch_bytes.min(allocator.budget() / 4),
            // kernel-101 6.9 floors in 256 MiB, and 6.1 in 1 GiB.
            kernel_limit: tuning.scratch_bytes.saturating_mul(4).min(allocator.budget() / 4),
            recipes,
            kernel_recipes,
            schedules,
        }
    }

    /// For taps that each call brings, with their tables in that call's workspace.
    pub fn per_call(allocator: &Allocator, filter: Filter, tuning: &Tuning) -> Result<Self> {
        let tables = Tables::per_call(allocator.clone(), filter)?;
        Ok(Self { tables, ..Self::new(allocator, filter, None, tuning, None) })
    }

    pub fn table_arena(&self) -> Option<&Arena> {
        self.tables.arena.as_deref()
    }

    pub fn held_bytes(&self) -> usize {
        self.tables.held_bytes()
    }

    /// Queues the taking of new taps, whose rows lie `pitch` apart from `address` on.
    pub fn replace_taps(
        &self,
        launcher: Launcher<'_>,
        address: u64,
        pitch: usize,
        correlate: bool,
    ) -> Result<()> {
        self.tables.replace(launcher, address, pitch, correlate)
    }

    pub fn needs(&self, problem: &Problem) -> Result<Needs> {
        Ok(self.recipe(problem)?.needs)
    }

    pub fn describe(&self, problem: &Problem) -> Result<String> {
        Ok(self.recipe(problem)?.to_string())
    }

    /// `addresses` are those of the input, the output and the scratch memory that the call needs.
    pub fn launch(&self, launcher: Launcher<'_>, batch: &Batch, addresses: [u64; 3]) -> Result<()> {
        let recipe = self.recipe(&batch.first)?;
        batch.parts().try_for_each(|part| self.launch_part(launcher, &recipe, part, addresses))
    }

    /// The same three for its taps as a kernel of several dimensions.
    pub fn kernel_needs(&self, volume: &Volume) -> Result<Needs> {
        Ok(self.kernel_recipe(volume)?.needs)
    }

    pub fn describe_kernel(&self, volume: &Volume) -> Result<String> {
        Ok(self.kernel_recipe(volume)?.to_string())
    }

    pub fn launch_kernel(
        &self,
        launcher: Launcher<'_>,
        volume: &Volume,
        [input, output, scratch]: [u64; 3],
    ) -> Result<()> {
        let call = VolumeCall {
            launcher,
            tables: &self.tables,
            volume,
            addresses: [input, output],
            scratch,
        };
        self.engine.launch_kernel(&self.kernel_recipe(volume)?, &call)
    }

    pub(super) fn launch_part(
        &self,
        launcher: Launcher<'_>,
        recipe: &Recipe,
        part: Part,
        [input, output, scratch]: [u64; 3],
    ) -> Result<()> {
        let call =
            Call { launcher, tables: &self.tables, problem: part.problem, input, output, scratch };
        self.engine.launch(recipe, &call.at(part))
    }

    pub(super) fn choose(&self, problem: &Problem, limit: usize) -> Result<Recipe> {
        let mut recipe = self.engine.choose(problem, limit)?;
        recipe.needs.table_bytes = recipe.needs.table_bytes.saturating_add(self.tables.bytes());
        Ok(recipe)
    }

    fn recipe(&self, problem: &Problem) -> Result<Recipe> {
        // A stream's chunks differ in their phase, on which no choice depends.
        let mut problem = *problem;
        problem.conversion.shift.phase = problem.conversion.shift.turns().into();
        self.recipes.get(&problem, || self.choose(&problem, self.limit))
    }

    fn kernel_recipe(&self, volume: &Volume) -> Result<KernelRecipe> {
        self.kernel_recipes.get(volume, || {
            let mut recipe = self.engine.choose_kernel(volume, self.kernel_limit)?;
            recipe.needs.table_bytes = recipe.needs.table_bytes.saturating_add(self.tables.bytes());
            Ok(recipe)
        })
    }
}
