//! A filter with the kernels for its types.
//!
//! The types are chosen at run time, so the planner and the launches are compiled once, here, and
//! not again in every crate that makes a plan.

use std::any::Any;

use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::signal::{Extent, Rule};
use firnace_kernels::grid::direct::DirectArguments;
use firnace_kernels::{Plain, variants};
use num_complex::Complex64;

use super::job::{Ahead, Job};
use super::tables::{Tables, TapReader, rounded};
use crate::backend::accelerator::{Accelerator, Foreign, LazyKernel, Queue};
use crate::error::Result;
use crate::plan::{Kernels, Planner, Recipe, Rows};
use crate::problem::{ImageProblem, Problem};
use crate::settings::{Edge, Method};

/// A filter, with its types as values.
pub(super) struct Settings {
    pub accelerator: Accelerator,
    pub double: bool,
    pub complex_samples: bool,
    pub complex_taps: bool,
    pub taps: usize,
    pub filters: usize,
    pub up: usize,
    pub down: usize,
    pub edge: Edge<Complex64>,
    pub method: Method,
    pub forced: Option<&'static str>,
    pub baked: Option<Foreign>,
    pub tap: TapReader,
}

impl Settings {
    pub fn engine(self) -> Box<dyn Engine> {
        use variants::*;
        macro_rules! with {
            ($direct:ident, $samples:ident, $points:ident) => {
                self.with(Kernels { direct: &$direct, samples: &$samples, points: &$points })
            };
        }
        match (self.double, self.complex_samples, self.complex_taps) {
            (false, false, _) => with!(F32_BY_F32, FOR_F32, FOR_C32),
            (false, true, false) => with!(C32_BY_F32, FOR_C32, FOR_C32),
            (false, true, true) => with!(C32_BY_C32, FOR_C32, FOR_C32),
            (true, false, _) => with!(F64_BY_F64, FOR_F64, FOR_C64),
            (true, true, false) => with!(C64_BY_F64, FOR_C64, FOR_C64),
            (true, true, true) => with!(C64_BY_C64, FOR_C64, FOR_C64),
        }
    }

    fn with<T: Packed, H: Plain>(self, kernels: Kernels<T, H>) -> Box<dyn Engine> {
        let Self { accelerator, taps, filters, up, down, edge, method, forced, baked, tap, .. } =
            self;
        let fill = if let Edge::Constant(value) = edge { rounded(value) } else { T::ZERO };
        let facts = accelerator.facts();
        Box::new(Typed {
            planner: Planner {
                kernels,
                facts,
                taps: taps as u32,
                filters,
                up,
                down,
                method,
                forced,
            },
            tables: Tables::new(accelerator, tap, taps, filters),
            baked: baked.and_then(Foreign::taking),
            rule: edge.rule(),
            fill,
        })
    }
}

pub(super) trait Engine: Any + Send + Sync {
    fn recipe(&self, problem: &Problem, scratch_bytes: usize) -> Result<Recipe>;

    fn table_bytes(&self, recipe: &Recipe) -> usize;

    /// `addresses` are those of the input, the output and the recipe's scratch memory.
    fn run(
        &self,
        queue: &mut Queue,
        recipe: &Recipe,
        problem: &Problem,
        addresses: [u64; 3],
    ) -> Result<()>;

    /// Filters an image in one pass, or returns `false` if these two filters do not suit that.
    fn run_separable(
        &self,
        along_rows: &dyn Engine,
        queue: &mut Queue,
        problem: &ImageProblem,
        addresses: [u64; 2],
    ) -> Result<bool>;
}

/// The engine for samples `T` and taps `H`.
pub(super) struct Typed<T: Packed, H: 'static> {
    pub planner: Planner<T, H>,
    pub tables: Tables,
    /// A direct kernel with these very taps compiled in.
    pub baked: Option<LazyKernel<DirectArguments<T, H>>>,
    rule: Rule,
    fill: T,
}

impl<T: Packed, H: Plain> Typed<T, H> {
    pub fn extent(&self, samples: usize) -> Extent<T> {
        Extent { samples: samples as i64, rule: self.rule, fill: self.fill }
    }

    /// The index of the oldest sample under an output whose newest is `start`.
    pub fn origin(&self, start: i64) -> i64 {
        start - i64::from(self.planner.taps - 1)
    }

    pub fn ahead(&self) -> Ahead {
        Ahead::near::<T>(self.planner.facts)
    }

    pub fn job(&self, problem: &Problem, addresses: [u64; 2]) -> Job<T> {
        Job::new(problem, self.extent(problem.samples), self.origin(problem.start), addresses)
    }

    pub fn rows(&self, queue: &mut Queue, rows: &Rows, job: &Job<T>, scratch: u64) -> Result<()> {
        match *rows {
            Rows::Direct { threads, stage } => self.direct(queue, job, threads, stage),
            Rows::Decimate { threads, phases, stage } => {
                self.decimate(queue, job, threads, phases, stage)
            }
            Rows::Polyphase { threads, period } => self.polyphase(queue, job, threads, period),
            Rows::Fft(ref transforms) => self.transforms(queue, job, transforms, scratch),
        }
    }
}

impl<T: Packed, H: Plain> Engine for Typed<T, H> {
    fn recipe(&self, problem: &Problem, scratch_bytes: usize) -> Result<Recipe> {
        let baked =
            self.baked.as_ref().and_then(|kernel| self.planner.baked(problem, kernel.name()));
        baked.map_or_else(|| self.planner.recipe(problem, scratch_bytes), Ok)
    }

    fn table_bytes(&self, recipe: &Recipe) -> usize {
        match recipe.rows() {
            Some(Rows::Fft(transforms)) => self.tables.transform_bytes::<T::Real>(transforms),
            Some(Rows::Polyphase { .. }) => self.tables.phases_bytes::<H>(self.planner.up),
            _ => self.tables.reversed_bytes::<H>(),
        }
    }

    fn run(
        &self,
        queue: &mut Queue,
        recipe: &Recipe,
        problem: &Problem,
        [input, output, scratch]: [u64; 3],
    ) -> Result<()> {
        let job = self.job(problem, [input, output]);
        match *recipe {
            Recipe::Simple => self.simple(queue, &job),
            Recipe::Baked { threads, .. } => self.baked(queue, &job, threads),
            Recipe::Column { threads, walk } => self.column(queue, &job, threads, walk),
            Recipe::Rows(ref rows) => self.rows(queue, rows, &job, scratch),
            Recipe::Staged { ref piece, ref rows } => {
                self.staged(queue, &job, piece, rows, scratch)
            }
        }
    }

    fn run_separable(
        &self,
        along_rows: &dyn Engine,
        queue: &mut Queue,
        problem: &ImageProblem,
        addresses: [u64; 2],
    ) -> Result<bool> {
        match (along_rows as &dyn Any).downcast_ref::<Self>() {
            Some(along_rows) if self.planner.fuses_with(&along_rows.planner) => {
                self.separable(along_rows, queue, problem, addresses).map(|()| true)
            }
            _ => Ok(false),
        }
    }
}
