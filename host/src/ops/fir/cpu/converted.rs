//! Lines in another format, piece by piece, so that the plain samples stay in cache.

use bytemuck::{cast_slice, cast_slice_mut};

use super::convert;
use super::engine::CpuEngine;
use super::recipe::CpuRecipe;
use crate::array::Volume;
use crate::error::Result;
use crate::exec::boxes;
use crate::exec::simd::Real;
use crate::ops::fir::problem::{ALONG, Part, Problem};

pub(super) fn run<R: Real>(
    engine: &CpuEngine<R>,
    problem: &Problem,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let (mut problem, recipe) = (*problem, CpuRecipe::choose(problem));
    // Every piece takes the method that suits the whole.
    problem.filter.method = recipe.method();
    let volume = Volume::from(&problem);
    let mut shape = boxes::shape(&volume, 4);
    shape[ALONG] = shape[ALONG].next_multiple_of(recipe.tile[ALONG]).min(problem.length);
    let ns = recipe.ns_per_output * problem.outputs() as f64;
    boxes::for_each(&volume, &shape, ns, output, &|outputs, output| {
        let Part { problem, offsets } = problem.part([0, 1, 2].map(|axis| outputs[axis].clone()));
        run_piece(engine, &problem, &input[offsets.input..], output)
    })
}

/// Converts the samples, sums, and converts the outputs, as far as `problem` asks for each.
pub(super) fn run_piece<R: Real>(
    engine: &CpuEngine<R>,
    problem: &Problem,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let (load, sum, store) = problem.in_steps();
    let reals = |copy: &Problem| copy.outputs() * copy.filter.parts;
    engine.scratch.lend(|scratch| {
        let samples = match &load {
            Some(load) => {
                let samples = scratch.samples.take(reals(load))?;
                copy(load, input, samples);
                samples
            }
            None => cast_slice(input),
        };
        let Some(store) = &store else { return engine.run(&sum, samples, cast_slice_mut(output)) };
        let results = scratch.results.take(reals(store))?;
        engine.run(&sum, samples, results)?;
        convert::scatter(&store.into(), results, output);
        Ok(())
    })
}

/// Runs a problem of one tap, which is 1, into plain samples without gaps.
pub(super) fn copy<R: Real>(problem: &Problem, input: &[u8], output: &mut [R]) {
    let volume = Volume::from(problem);
    convert::gather(&volume, &[0, 1, 2].map(|axis| volume.axes[axis].window()), input, output);
}
