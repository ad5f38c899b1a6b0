//! Problems on the CPU.
//!
//! A call is cut into tiles that fit in cache ([`tiles`]). A tile's samples are gathered with their edges
//! ([`frames`]), filtered ([`direct`] or [`fft`], as [`recipe`] decides) and scattered to the output.
//!
//! Calls of several dimensions, and those that [`convert`], are first cut into [`pieces`].
//!
//! Sums see arrays of `f32` or `f64`, in which a complex sample is two neighbours.

pub(crate) mod bands;
pub(crate) mod convert;
mod converted;
mod direct;
mod engine;
mod few_outputs;
mod fft;
mod frames;
mod levels;
pub(crate) mod live;
mod neighbours;
mod pieces;
mod polynomial;
mod recipe;
mod scratch;
mod separable;
mod simd;
mod stencil;
mod terms;
pub(crate) mod threads;
mod tiles;
mod weighted_sum;

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use self::engine::Engine;
pub(crate) use self::levels::{restore_levels, subtract_levels};
pub(crate) use self::polynomial::evaluate_polynomial;
pub(crate) use self::recipe::Recipe;
pub(crate) use self::separable::recipes as separable_recipes;
pub(crate) use self::stencil::Stencil;
use crate::error::Result;
use crate::problem::{Bands, Filter, Part, Problem, Volume, parts};
use crate::size::Bytes;

/// A filter with its tables and scratch memory, which are made on first use and kept.
pub(crate) struct CpuFilter(Precision);

enum Precision {
    Single(Engine<f32>),
    Double(Engine<f64>),
}

macro_rules! with_engine {
    ($filter:expr, |$engine:ident| $body:expr) => {
        match &$filter.0 {
            Precision::Single($engine) => $body,
            Precision::Double($engine) => $body,
        }
    };
}

impl CpuFilter {
    pub fn new(filter: Filter, taps: Arc<Bytes>) -> Self {
        Self(match filter.real_bytes {
            4 => Precision::Single(Engine::new(filter, taps)),
            _ => Precision::Double(Engine::new(filter, taps)),
        })
    }

    pub fn held_bytes(&self) -> usize {
        with_engine!(self, |engine| engine.held_bytes())
    }

    /// Runs in the caller's rayon pool, or on the calling thread alone if the problem is small.
    pub fn run(&self, problem: &Problem, input: &[u8], output: &mut [u8]) -> Result<()> {
        with_engine!(self, |engine| match problem.conversion.is_none() {
            true => engine.run(problem, cast_slice(input), cast_slice_mut(output)),
            false => converted::run(engine, problem, input, output),
        })
    }

    /// The same for a kernel of several dimensions.
    pub fn run_kernel(&self, volume: &Volume, input: &[u8], output: &mut [u8]) -> Result<()> {
        with_engine!(self, |engine| Stencil::choose(volume).run(engine, volume, input, output))
    }

    /// The same for its taps as a channelizer's prototype.
    pub fn run_bands(&self, bands: &Bands, input: &[u8], output: &mut [u8]) -> Result<()> {
        with_engine!(self, |engine| bands::run(engine, bands, input, output))
    }

    /// The same for one of `filters` along each axis.
    pub fn run_passes(
        filters: &[&Self],
        volume: &Volume,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        macro_rules! with {
            ($precision:ident) => {{
                let engine = |number: usize| match &filters[number].0 {
                    Precision::$precision(engine) => engine,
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
        let (input, output) = (&input[offsets[0]..], &mut output[offsets[1]..]);
        match problem.filter.real_bytes {
            4 => converted::copy::<f32>(&problem, input, cast_slice_mut(output)),
            _ => converted::copy::<f64>(&problem, input, cast_slice_mut(output)),
        }
    }
}
