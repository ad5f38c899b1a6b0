//! Problems on the CPU.
//!
//! A call is cut into tiles that fit in cache ([`tiles`]). A tile's samples are gathered with their edges
//! ([`frames`]), filtered ([`direct`], [`fft`] or [`box_mean`], as [`recipe`] decides) and scattered to the output. A transform's
//! outputs first go through [`repair`].
//!
//! Calls of several dimensions, and those that [`convert`], are first cut into [boxes](crate::exec::boxes).
//!
//! A kernel that is not much smaller than its array first tries one transform of the [`whole`].
//!
//! Sums see arrays of `f32` or `f64`, in which a complex sample is two neighbours.

mod box_mean;
pub(crate) mod convert;
mod converted;
pub(crate) mod direct;
pub(crate) mod engine;
mod few_outputs;
mod fft;
mod frames;
mod marks;
mod neighbours;
mod plans;
mod recipe;
mod repair;
pub(crate) mod scratch;
mod separable;
mod stencil;
mod terms;
mod tiles;
pub(crate) mod weighted_sum;
mod whole;
mod zero_sum;

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use self::engine::CpuEngine;
pub(crate) use self::recipe::CpuRecipe;
pub(crate) use self::separable::recipes as separable_recipes;
pub(crate) use self::stencil::CpuStencil;
pub(crate) use self::whole::Whole;
use crate::array::Filter;
use crate::array::Volume;
use crate::error::Result;
use crate::ops::fir::problem::Part;
use crate::ops::fir::problem::Problem;
use crate::size::Bytes;
use crate::size::parts;

/// A filter with its tables and scratch memory, which are made on first use and kept.
pub(crate) enum CpuFilter {
    Single(CpuEngine<f32>),
    Double(CpuEngine<f64>),
}

macro_rules! with_engine {
    ($filter:expr, |$engine:ident| $body:expr) => {
        match $filter {
            CpuFilter::Single($engine) => $body,
            CpuFilter::Double($engine) => $body,
        }
    };
}

impl CpuFilter {
    pub fn new(filter: Filter, taps: Arc<Bytes>) -> Self {
        match filter.real_bytes {
            4 => Self::Single(CpuEngine::new(filter, taps)),
            _ => Self::Double(CpuEngine::new(filter, taps)),
        }
    }

    pub fn held_bytes(&self) -> usize {
        with_engine!(self, |engine| engine.held_bytes())
    }

    /// Runs in the caller's rayon pool, or on the calling thread alone if the problem is small.
    pub fn run(&self, problem: &Problem, input: &[u8], output: &mut [u8]) -> Result<()> {
        if let Some(whole) = Whole::of_lines(problem)
            && self.run_whole(&whole, &problem.into(), input, output)?
        {
            return Ok(());
        }
        with_engine!(self, |engine| match problem.conversion.is_none() {
            true => engine.run(problem, cast_slice(input), cast_slice_mut(output)),
            false => converted::run(engine, problem, input, output),
        })
    }

    /// As [`Whole::run`].
    pub fn run_whole(
        &self,
        whole: &Whole,
        volume: &Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<bool> {
        with_engine!(self, |engine| whole.run(
            volume,
            engine.phases(volume.types().skipped)?.reals,
            input,
            output
        ))
    }

    /// Filters by a kernel of several dimensions.
    pub fn run_kernel(
        &self,
        recipe: &CpuStencil,
        volume: &Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        with_engine!(self, |engine| recipe.run(engine, volume, input, output))
    }

    /// Filters by one of `filters` along each axis.
    pub fn run_passes(
        filters: &[&Self],
        volume: &Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        macro_rules! with {
            ($precision:ident) => {{
                let engine = |number: usize| match filters[number] {
                    CpuFilter::$precision(engine) => engine,
                    _ => unreachable!("all filters have one sample type"),
                };
                separable::run(&engine, volume, input, output)
            }};
        }
        if volume.types().real_bytes == 4 { with!(Single) } else { with!(Double) }
    }
}

/// Runs a problem of one tap, which is 1, into rows of plain samples.
pub(crate) fn copy_rows(problem: &Problem, input: &[u8], output: &mut [u8]) {
    for row in parts(problem.outer, 1) {
        let Part { problem, offsets } = problem.part([row, 0..problem.length, 0..problem.inner]);
        let (input, output) = (&input[offsets.input..], &mut output[offsets.output..]);
        match problem.filter.real_bytes {
            4 => converted::copy::<f32>(&problem, input, cast_slice_mut(output)),
            _ => converted::copy::<f64>(&problem, input, cast_slice_mut(output)),
        }
    }
}
