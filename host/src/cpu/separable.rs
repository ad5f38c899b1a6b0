//! A separable filter, piece by piece, so that the image between its two passes stays in cache.

use std::ops::Range;

use super::engine::Engine;
use super::recipe::{Recipe, SMALLEST_TASK_NS};
use super::simd::Real;
use super::threads;
use crate::error::Result;
use crate::problem::{Edge, Image, Problem, parts};
use crate::size;

/// The rows and the columns of a piece under short filters.
const PIECE: [usize; 2] = [64, 1024];

pub(super) fn run<R: Real>(
    engines: [&Engine<R>; 2],
    image: &Image,
    input: &[R],
    output: &mut [R],
) -> Result<()> {
    let (mut image, [rows, columns], mut ns) = (*image, image.shape(), 0.0);
    for pass in &mut image.0 {
        // Every piece takes the method that suits the whole image.
        let recipe = Recipe::choose(pass);
        pass.filter.method = recipe.method();
        ns += (rows * columns) as f64 * recipe.ns_per_output;
    }
    let piece = [0, 1].map(|axis| PIECE[axis].max(3 * image.0[axis].filter.len));
    let (reals, pitch) = (image.0[0].filter.parts, image.0[1].output.outer);

    let band = |(index, output): (usize, &mut [R])| {
        let Image([down, along]) = image.band(index * piece[0]..rows.min((index + 1) * piece[0])).0;
        engines[1].scratch.lend(|scratch| {
            parts(columns, piece[1]).try_for_each(|outputs| {
                let first = outputs.start;
                let mut along = along.part([0..along.outer, outputs, 0..1]).problem;
                let strips;
                (strips, along.start) = columns_needed(&along);
                along.samples = strips[0].len() + strips[1].len();
                along.input.outer = along.samples;
                let len =
                    size::product("a piece of the image", &[down.length, along.samples, reals])?;
                let between = scratch.between_passes.take(len)?;
                for (strip, at) in
                    strips.iter().zip([0, strips[0].len()]).filter(|(strip, _)| !strip.is_empty())
                {
                    let mut down = Problem { inner: strip.len(), ..down };
                    down.output.along = along.samples;
                    engines[0].run(
                        &down,
                        &input[strip.start * reals..],
                        &mut between[at * reals..],
                    )?;
                }
                engines[1].run(&along, between, &mut output[first * reals..])
            })
        })
    };
    let output = &mut output[..((rows - 1) * pitch + columns) * reals];
    let band_len = piece[0].saturating_mul(pitch.max(columns) * reals);
    threads::for_chunks(output, band_len, ns >= 2.0 * SMALLEST_TASK_NS, band)
}

/// Up to two strips of columns that, joined, stand in for a whole row: under the outputs of `along`, the
/// edge rule finds the same values in them. Also gives its `start` within the joined strips.
fn columns_needed(along: &Problem) -> ([Range<usize>; 2], i64) {
    let (Range { start: first, end }, Problem { samples, start, .. }) = (along.window(), *along);
    let (len, wraps) = (samples as i64, i64::from(along.filter.edge == Edge::Wrap));
    // The columns from `head` to `tail` are left out.
    let (head, tail) = match (first < 0, end > len) {
        (false, false) => return ([first as usize..end as usize, 0..0], start - first),
        (true, false) => (end.max(1 - first), len + wraps * first),
        (false, true) => (wraps * (end - len), first.min(2 * len - end - 1)),
        (true, true) => (len, len),
    };
    if head >= tail {
        return ([0..samples, 0..0], start);
    }
    let left_out_before = if first < 0 { 0 } else { tail - head };
    ([0..head as usize, tail as usize..samples], start - left_out_before)
}
