//! A filter on a GPU: its kernels, its tables, and its latest recipes.

use std::sync::{Arc, Mutex};

use super::call::Call;
use super::engine::{Engine, engine};
use super::planner::Recipe;
use super::taps::Tables;
use super::tuning::Tuning;
use crate::error::Result;
use crate::lock::lock;
use crate::problem::{Batch, Filter, Image, Method, Problem, parts};
use crate::runtime::{Allocator, Foreign, Launcher};
use crate::size::Bytes;

/// Choosing takes longer than a launch, so this many choices are remembered.
const REMEMBERED: usize = 4;

pub(crate) struct GpuFilter {
    engine: Box<dyn Engine>,
    tables: Tables,
    /// The scratch memory that a call may take.
    limit: usize,
    recipes: Mutex<[Option<(Problem, usize, Recipe)>; REMEMBERED]>,
}

/// What a call needs, and the method that it takes.
pub(crate) struct Needs {
    /// [`Method::Fft`] if any pass goes by it.
    pub method: Method,
    pub scratch_bytes: usize,
    pub table_bytes: usize,
    /// The planner's estimate, where it compared several recipes.
    #[cfg_attr(not(feature = "unstable"), allow(dead_code))]
    pub microseconds: f64,
}

/// An image goes through two passes in bands of this many rows, by these recipes.
struct Bands(usize, [Recipe; 2]);

impl GpuFilter {
    /// Tables are made when a call first needs them.
    pub fn new(
        allocator: &Allocator,
        filter: Filter,
        taps: Option<Arc<Bytes>>,
        tuning: &Tuning,
        baked: Option<Foreign>,
    ) -> Self {
        Self {
            engine: engine(&filter, allocator.stream().gpu().facts(), tuning.kernel, baked),
            tables: Tables::new(allocator.clone(), filter, taps),
            limit: tuning.scratch_bytes.min(allocator.budget() / 4),
            recipes: Mutex::default(),
        }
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
        let Recipe { method, scratch_bytes, table_bytes, microseconds, .. } =
            self.recipe(problem, self.limit)?;
        Ok(Needs { method, scratch_bytes, table_bytes, microseconds })
    }

    pub fn describe(&self, problem: &Problem) -> Result<String> {
        Ok(self.recipe(problem, self.limit)?.to_string())
    }

    /// `addresses` are those of the input, the output and the scratch memory that the call needs.
    pub fn launch(&self, launcher: Launcher<'_>, batch: &Batch, addresses: [u64; 3]) -> Result<()> {
        let recipe = self.recipe(&batch.first, self.limit)?;
        let call = self.call(launcher, batch.first, addresses);
        batch.parts().try_for_each(|part| self.engine.launch(&recipe, &call.at(part)))
    }

    /// As [`GpuFilter::needs`], with `self` down the columns and `along` along the rows.
    pub fn image_needs(&self, along: &Self, image: &Image) -> Result<Needs> {
        if self.engine.fuse(&*along.engine, image).is_some() {
            let table_bytes = self.tables.bytes() + along.tables.bytes();
            return Ok(Needs {
                method: Method::Direct,
                scratch_bytes: 0,
                table_bytes,
                microseconds: 0.0,
            });
        }
        let Bands(rows, [first, second]) = self.bands(along, image)?;
        let between = image.band(0..rows).0.bytes_between().next_multiple_of(256);
        Ok(Needs {
            method: if first.method == Method::Fft { first.method } else { second.method },
            scratch_bytes: between + first.scratch_bytes.max(second.scratch_bytes),
            table_bytes: first.table_bytes + second.table_bytes,
            microseconds: 0.0,
        })
    }

    pub fn describe_image(&self, along: &Self, image: &Image) -> Result<String> {
        if let Some(fused) = self.engine.fuse(&*along.engine, image) {
            return Ok(fused.to_string());
        }
        let Bands(_, [first, second]) = self.bands(along, image)?;
        Ok(format!("{first}; then {second}"))
    }

    pub fn launch_image(
        &self,
        along: &Self,
        launcher: Launcher<'_>,
        image: &Image,
        [input, output, between]: [u64; 3],
    ) -> Result<()> {
        let calls = |Image(passes): Image, output, scratch| {
            let first = self.call(launcher, passes[0], [input, between, scratch]);
            [first, along.call(launcher, passes[1], [between, output, scratch])]
        };
        if let Some(fused) = self.engine.fuse(&*along.engine, image) {
            return self.engine.launch_fused(&fused, calls(*image, output, 0).each_ref());
        }
        let Bands(rows, recipes) = self.bands(along, image)?;
        let scratch = between + image.band(0..rows).0.bytes_between().next_multiple_of(256) as u64;
        parts(image.shape()[0], rows).try_for_each(|rows| {
            let (band, offset) = image.band(rows);
            let [first, second] = calls(band, output + offset as u64, scratch);
            self.engine.launch(&recipes[0], &first)?;
            along.engine.launch(&recipes[1], &second)
        })
    }

    /// Half of the scratch memory holds a band between the passes, and half is the passes' own.
    fn bands(&self, along: &Self, image: &Image) -> Result<Bands> {
        let rows = (self.limit / 2 / image.band(0..1).0.bytes_between()).clamp(1, image.shape()[0]);
        let Image([first, second]) = image.band(0..rows).0;
        Ok(Bands(
            rows,
            [self.recipe(&first, self.limit / 2)?, along.recipe(&second, self.limit / 2)?],
        ))
    }

    fn call<'a>(
        &'a self,
        launcher: Launcher<'a>,
        problem: Problem,
        [input, output, scratch]: [u64; 3],
    ) -> Call<'a> {
        Call { launcher, tables: &self.tables, problem, input, output, scratch }
    }

    fn recipe(&self, problem: &Problem, limit: usize) -> Result<Recipe> {
        let mut recipes = lock(&self.recipes);
        let known = recipes.iter().flatten().find(|known| (&known.0, known.1) == (problem, limit));
        if let Some(&(.., recipe)) = known {
            return Ok(recipe);
        }
        let mut recipe = self.engine.choose(problem, limit)?;
        recipe.table_bytes = recipe.table_bytes.saturating_add(self.tables.bytes());
        recipes.rotate_right(1);
        recipes[0] = Some((*problem, limit, recipe));
        Ok(recipe)
    }
}
