//! Problems on the CPU.
//!
//! A call is cut into tiles that fit in cache ([`tiles`]). A tile's samples are gathered with their edges
//! ([`frames`]), filtered ([`direct`] or [`fft`], as [`recipe`] decides) and scattered to the output.
//!
//! Everything below this file sees arrays of `f32` or `f64`, in which a complex sample is two neighbours.

mod direct;
mod engine;
mod few_outputs;
mod fft;
mod frames;
mod polynomial;
mod recipe;
mod scratch;
mod separable;
mod simd;
pub(crate) mod threads;
mod tiles;
mod weighted_sum;

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use self::engine::Engine;
pub(crate) use self::polynomial::evaluate_polynomial;
pub(crate) use self::recipe::Recipe;
use crate::error::Result;
use crate::problem::{Filter, Image, Problem};
use crate::size::Bytes;

/// A filter with its tables and scratch memory, which are made on first use and kept.
pub(crate) struct CpuFilter(Precision);

enum Precision {
    Single(Engine<f32>),
    Double(Engine<f64>),
}

impl CpuFilter {
    pub fn new(filter: Filter, taps: Arc<Bytes>) -> Self {
        Self(match filter.real_bytes {
            4 => Precision::Single(Engine::new(filter, taps)),
            _ => Precision::Double(Engine::new(filter, taps)),
        })
    }

    /// Runs in the caller's rayon pool, or on the calling thread alone if the problem is small.
    pub fn run(&self, problem: &Problem, input: &[u8], output: &mut [u8]) -> Result<()> {
        match &self.0 {
            Precision::Single(engine) => {
                engine.run(problem, cast_slice(input), cast_slice_mut(output))
            }
            Precision::Double(engine) => {
                engine.run(problem, cast_slice(input), cast_slice_mut(output))
            }
        }
    }

    /// Filters an image down its columns with `self`, then along its rows.
    pub fn run_image(
        &self,
        along: &Self,
        image: &Image,
        input: &[u8],
        output: &mut [u8],
    ) -> Result<()> {
        match (&self.0, &along.0) {
            (Precision::Single(first), Precision::Single(second)) => {
                separable::run([first, second], image, cast_slice(input), cast_slice_mut(output))
            }
            (Precision::Double(first), Precision::Double(second)) => {
                separable::run([first, second], image, cast_slice(input), cast_slice_mut(output))
            }
            _ => unreachable!("both filters have one sample type"),
        }
    }
}
