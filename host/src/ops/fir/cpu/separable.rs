//! A filter for each axis, piece by piece, so that the arrays between the passes stay in cache.

use bytemuck::{cast_slice, cast_slice_mut};

use super::converted;
use super::engine::CpuEngine;
use super::recipe::CpuRecipe;
use crate::array::{Edge, Volume};
use crate::error::Result;
use crate::exec::boxes;
use crate::exec::simd::Real;
use crate::ops::fir::problem::Part;

/// The filtered axes, with a recipe for each and the nanoseconds that it takes on the whole array.
pub(crate) fn recipes(volume: &Volume) -> impl Iterator<Item = (usize, CpuRecipe, f64)> {
    volume.filtered().filter_map(|axis| {
        let step = volume.step(axis..axis + 1);
        let recipe = CpuRecipe::choose(&step.lines().1.next()?.problem);
        let ns = recipe.ns_per_output * step.outputs() as f64;
        Some((axis, recipe, ns))
    })
}

pub(super) fn run<'a, R: Real>(
    engine: &(dyn Fn(usize) -> &'a CpuEngine<R> + Sync),
    whole: &Volume,
    input: &[u8],
    output: &mut [u8],
) -> Result<()> {
    let (mut volume, mut shape, mut ns) = (whole.clone(), boxes::shape(whole, 3), 0.0);
    for (index, (axis, recipe, time)) in recipes(whole).enumerate() {
        // Every piece takes the method that suits the whole array.
        volume.axes[axis].filter.method = recipe.method();
        ns += time;
        if index > 0 && whole.axes[axis].filter.edge == Edge::Wrap {
            // The pieces at its ends would need all of it anyway.
            shape[axis] = whole.axes[axis].length;
        }
    }
    let last = whole.filtered().next_back();
    boxes::for_each(&volume, &shape, ns, output, &|outputs, output| {
        let (piece, offsets) = volume.part(outputs);
        engine(0).scratch.lend(|scratch| {
            let [mut spare, mut held] = scratch.between_passes.each_mut();
            let mut len = None;
            for axis in piece.filtered() {
                let step = piece.step(axis..axis + 1);
                let from = len.map_or(Ok(&input[offsets.input..]), |len| {
                    held.take(len).map(|held| cast_slice(held))
                })?;
                let reals = *len.insert(step.outputs() * step.types().parts);
                let to = if Some(axis) == last {
                    &mut *output
                } else {
                    cast_slice_mut(spare.take(reals)?)
                };
                let (number, mut parts) = step.lines();
                parts.try_for_each(|Part { problem, offsets }| {
                    converted::run_piece(
                        engine(number),
                        &problem,
                        &from[offsets.input..],
                        &mut to[offsets.output..],
                    )
                })?;
                std::mem::swap(&mut spare, &mut held);
            }
            Ok(())
        })
    })
}
