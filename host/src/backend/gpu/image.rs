//! Separable filters over an image.

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::Lines;
use firnace_kernels::grid::separable::{self, SeparableArguments};

use super::engine::{Engine, Typed};
use super::job::{Job, array, parts, shape};
use crate::backend::accelerator::Queue;
use crate::error::Result;
use crate::problem::{FilterIndex, ImageProblem, Problem, Strides};

impl<T: Packed, H: Plain> Typed<T, H> {
    /// Both filters in one launch.
    pub(super) fn separable(
        &self,
        along_rows: &Self,
        queue: &mut Queue,
        problem: &ImageProblem,
        [input, output]: [u64; 2],
    ) -> Result<()> {
        let &ImageProblem { samples, start, length, input_pitch, output_pitch } = problem;
        let lines = Lines {
            input: array(
                input,
                [1, samples[0], samples[1]],
                Strides { outer: 0, along: input_pitch },
            ),
            output: array(
                output,
                [1, length[0], length[1]],
                Strides { outer: 0, along: output_pitch },
            ),
            extent: self.extent(samples[0]),
            origin: self.origin(start[0]),
            length: length[0] as i64,
            lookahead: 0,
        };
        let job = Job { lines, outer: 1, inner: length[1], filters: FilterIndex::default() };
        let taps = [self.planner.taps, along_rows.planner.taps];
        let across = length[1].div_ceil(separable::tile_columns::<T>(taps[1]) as usize);
        let arguments = SeparableArguments {
            lines: job.across_image(self.ahead(), separable::HEIGHT),
            filters: [self.tables.reversed(job.filters)?, along_rows.tables.reversed(job.filters)?],
            row_extent: along_rows.extent(samples[1]),
            row_origin: along_rows.origin(start[1]),
            row_length: length[1] as i64,
            tiles_across: across as u32,
        };
        let shared_bytes = separable::shared_bytes::<H>(taps);
        let shape = shape(
            &[length[0].div_ceil(separable::HEIGHT as usize), across],
            separable::THREADS,
            shared_bytes,
        )?;
        queue.launch(self.planner.kernels.direct.separable, shape, &arguments, &[job.writes()])
    }
}

/// One filter after the other, on as many rows at a time as half of `scratch_bytes` holds.
pub(super) fn in_two_passes(
    engines: [&dyn Engine; 2],
    sample_bytes: usize,
    scratch_bytes: usize,
    queue: &mut Queue,
    problem: &ImageProblem,
    [input, output]: [u64; 2],
) -> Result<()> {
    let &ImageProblem { samples, start, length, input_pitch, output_pitch } = problem;
    let row_bytes = samples[1] * sample_bytes;
    let band = (scratch_bytes / 2 / row_bytes).clamp(1, length[0]);
    let down_columns = |first: usize, rows: usize| Problem {
        samples: samples[0],
        start: start[0] + first as i64,
        length: rows,
        outer: 1,
        inner: samples[1],
        input: Strides { outer: 0, along: input_pitch },
        output: Strides { outer: 0, along: samples[1] },
        filters: FilterIndex::default(),
    };
    let along_rows = |rows: usize| Problem {
        samples: samples[1],
        start: start[1],
        length: length[1],
        outer: rows,
        inner: 1,
        input: Strides { outer: samples[1], along: 1 },
        output: Strides { outer: output_pitch, along: 1 },
        filters: FilterIndex::default(),
    };
    let first_pass = engines[0].recipe(&down_columns(0, band), scratch_bytes / 2)?;
    let second_pass = engines[1].recipe(&along_rows(band), scratch_bytes / 2)?;

    let band_bytes = (band * row_bytes).next_multiple_of(256);
    let between =
        queue.scratch(band_bytes + first_pass.scratch_bytes().max(second_pass.scratch_bytes()))?;
    let scratch = between + band_bytes as u64;
    parts(length[0], band).try_for_each(|(first, rows)| {
        let output = output + (first * output_pitch * sample_bytes) as u64;
        engines[0].run(
            queue,
            &first_pass,
            &down_columns(first, rows),
            [input, between, scratch],
        )?;
        engines[1].run(queue, &second_pass, &along_rows(rows), [between, output, scratch])
    })
}
