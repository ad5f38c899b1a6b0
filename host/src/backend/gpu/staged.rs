//! Filtering through rows in scratch memory.

use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::signal::Extent;
use firnace_kernels::grid::lines::{Array, Lines};
use firnace_kernels::grid::transpose::{self, TransposeArguments};
use firnace_kernels::{Footprint, Kernel, Plain};

use super::engine::Typed;
use super::job::{Job, array, parts, shape};
use crate::backend::accelerator::Queue;
use crate::error::Result;
use crate::plan::{Piece, Rows};
use crate::problem::{FilterIndex, Strides};

impl<T: Packed, H: Plain> Typed<T, H> {
    pub(super) fn staged(
        &self,
        queue: &mut Queue,
        job: &Job<T>,
        piece: &Piece,
        rows: &Rows,
        scratch: u64,
    ) -> Result<()> {
        for outer in parts(job.outer, piece.outer) {
            for inner in parts(job.inner, piece.inner) {
                for along in parts(job.length(), piece.length) {
                    let part = job.part([outer, along, inner], self.planner.down);
                    self.piece(queue, &part, piece, rows, scratch)?;
                }
            }
        }
        Ok(())
    }

    fn piece(
        &self,
        queue: &mut Queue,
        job: &Job<T>,
        piece: &Piece,
        rows: &Rows,
        scratch: u64,
    ) -> Result<()> {
        let kernels = self.planner.kernels.samples;
        let count = job.outer * job.inner;
        let in_scratch = |address: u64, length: usize, pitch: usize| {
            array(address, [count, length, 1], Strides { outer: pitch, along: 1 })
        };
        let FilterIndex { first, per_outer, per_inner } = job.filters;
        let per_outer = if job.inner == 1 { per_outer } else { per_inner };
        let filters = FilterIndex { first, per_outer, per_inner: 0 };
        let mut as_rows = Job { lines: job.lines, outer: count, inner: 1, filters };

        if piece.input_pitch > 0 {
            let (up, origin) = (self.planner.up as i64, job.lines.origin);
            let reach = (job.length() - 1) * self.planner.down + self.planner.taps as usize - 1;
            let (first, last) = (origin.div_euclid(up), (origin + reach as i64).div_euclid(up));
            // Whole lines go without their edges, which the kernels for rows can add.
            let whole = job.lines.extent.samples;
            let (first, samples) = if first <= 0 && last >= whole - 1 {
                (0, whole)
            } else {
                (first, last - first + 1)
            };
            let output = in_scratch(scratch, samples as usize, piece.input_pitch);
            let lines = Lines { output, origin: first, length: samples, ..job.lines };
            copy(queue, kernels.gather, &Job { lines, ..*job }, Job { lines, ..as_rows }.writes())?;
            as_rows.lines.input = output;
            as_rows.lines.extent = Extent { samples, ..job.lines.extent };
            as_rows.lines.origin = origin - first * up;
        }

        let outputs = scratch + piece.input_bytes as u64;
        let length = (job.length() - 1) * piece.thinning + 1;
        as_rows.lines.output = in_scratch(outputs, length, piece.output_pitch);
        as_rows.lines.length = length as i64;
        self.rows(queue, rows, &as_rows, outputs + piece.output_bytes as u64)?;

        let input = Array { along: piece.thinning as i64, ..as_rows.lines.output };
        let lines = Lines { input, origin: 0, ..job.lines };
        copy(queue, kernels.scatter, &Job { lines, ..*job }, job.writes())
    }
}

fn copy<T: Plain>(
    queue: &mut Queue,
    kernel: &'static Kernel<TransposeArguments<T>>,
    job: &Job<T>,
    writes: Footprint,
) -> Result<()> {
    let width = job.inner.min(32).next_power_of_two();
    let tiles = [
        job.length().div_ceil(transpose::tile_len::<T>() as usize / width),
        job.inner.div_ceil(width),
    ];
    let arguments = TransposeArguments {
        lines: job.lines,
        inner: job.inner as i64,
        tiles: tiles.map(|count| count as u32),
        width_log2: width.ilog2(),
    };
    let shape = shape(
        &[job.outer, tiles[0], tiles[1]],
        transpose::THREADS,
        transpose::shared_bytes::<T>(),
    )?;
    queue.launch(kernel, shape, &arguments, &[writes])
}
