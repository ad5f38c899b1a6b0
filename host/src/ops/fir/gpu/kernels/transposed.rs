//! Piece by piece through scratch memory, around a kernel for rows: columns are turned into rows and
//! back, and a transform's outputs are decimated on the way out.

use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::{Array, Lines};
use firnace_kernels::grid::transpose::{THREADS, TransposeArguments, shared_bytes, tile_len};
use firnace_kernels::{Footprint, Kernel, Plain};

use super::family::{Family, Kernels, Offer, cheapest};
use super::list::LineKernel;
use crate::array::{Filter, InOut, Method};
use crate::error::Result;
use crate::exec::Cutter;
use crate::exec::sizes::shape;
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::{FilterIndex, Problem, Strides};

/// Rows in scratch memory start on cache lines, and pieces are whole tiles wide.
const ALIGNMENT: usize = 32;

// Fitted to interleaved stereo with 17 taps 3.4, of which the filter is 1.0.
/// What a block of the copies costs however little it moves.
const TILE_CYCLES: f64 = 1000.0;
/// What a copy takes, over the time to move its bytes one way.
const COPY_TRAFFIC_RATIO: f64 = 2.3;
const COPY_LATENCY_CYCLES: f64 = 2000.0;

/// The largest part of a call that is in scratch memory at a time.
#[derive(Clone, Copy, Debug)]
pub struct Transposed {
    /// Its `outer`, `length` and `inner`.
    shape: [usize; 3],
    /// The distances between its rows of samples and of outputs. Rows are read in place, with 0.
    pitches: InOut<usize>,
    /// The sizes of those two arrays.
    bytes: InOut<usize>,
    /// Every how many outputs one is kept.
    decimation: usize,
}

impl Transposed {
    /// With the kernel for its rows.
    pub fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<(Self, LineKernel)> {
        let Filter { len, up, down, method, .. } = problem.filter;
        // Transforms need scratch memory for their records, and those of a long filter for their points.
        let for_transforms = limit / if len > 1024 { 4 } else { 64 };
        let offer = |decimation| {
            let piece = Self::new(problem, decimation, limit - for_transforms);
            let [outer, length, inner] = piece.shape;
            let as_rows = piece.as_rows(&Problem { outer, length, inner, ..*problem });
            let (rows, cycles) = LineKernel::offer(kernels, &as_rows, for_transforms)?;
            let whole = problem.shape();
            let pieces: f64 =
                (0..3).map(|axis| whole[axis].div_ceil(piece.shape[axis]) as f64).product();
            let costs = Costs::new(kernels.properties, &problem.filter);
            let blocks = outer as f64 * inner.div_ceil(ALIGNMENT) as f64;
            let copy = |bytes: usize| {
                let memory = costs.memory(COPY_TRAFFIC_RATIO * bytes as f64);
                costs.launch(memory.max(blocks * TILE_CYCLES), COPY_LATENCY_CYCLES)
            };
            let copies: f64 =
                piece.bytes.map(|bytes| if bytes > 0 { copy(bytes) } else { 0.0 }).sum();
            Some(((piece, rows), pieces * (cycles + copies)))
        };
        let decimates = up == 1 && down > 1 && method != Method::Direct;
        cheapest([
            (!problem.is_rows()).then(|| offer(1)).flatten(),
            decimates.then(|| offer(down)).flatten(),
        ])
    }

    pub fn scratch_bytes(&self) -> usize {
        self.bytes.sum()
    }

    pub fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
        launch_rows: impl Fn(&DeviceProblem<'_>) -> Result<()>,
    ) -> Result<()> {
        call.parts(self.shape)
            .try_for_each(|piece| self.launch_piece(kernels, &piece, &launch_rows))
    }

    fn launch_piece<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
        launch_rows: impl Fn(&DeviceProblem<'_>) -> Result<()>,
    ) -> Result<()> {
        let (piece, problem) = (self, &call.problem);
        let output = call.scratch + piece.bytes.input as u64;
        let scratch = output + piece.bytes.output as u64;
        let mut rows = DeviceProblem { problem: piece.as_rows(problem), output, scratch, ..*call };
        if piece.pitches.input > 0 {
            rows.input = call.scratch;
            let (length, output) = (rows.problem.samples, rows.problem.input);
            let copies = DeviceProblem {
                problem: Problem { length, output, ..rows.problem },
                output: rows.input,
                ..rows
            };
            let origin = (problem.start - rows.problem.start) / problem.filter.up as i64;
            let lines = Lines {
                input: call.lines().input,
                extent: call.lines().extent,
                origin,
                ..copies.lines()
            };
            transpose(
                call,
                kernels.samples.gather,
                lines,
                [problem.outer, problem.inner],
                copies.writes(),
            )?;
        }
        launch_rows(&rows)?;

        let input = Array { along: piece.decimation as i64, ..rows.lines().output };
        let lines = Lines { input, origin: 0, ..call.lines() };
        // The lines of a bank down columns lie side by side, and so leave as one wider image.
        let side_by_side = problem.output.outer == problem.inner;
        let images =
            if side_by_side { [1, problem.lines()] } else { [problem.outer, problem.inner] };
        transpose(call, kernels.samples.scatter, lines, images, call.writes())
    }

    fn new(problem: &Problem, decimation: usize, bytes: usize) -> Self {
        let filter = &problem.filter;
        let in_place = problem.inner == 1 && problem.input.along == 1;
        let pitches = |length: usize| {
            let input = if in_place { 0 } else { filter.span(length) };
            let output = (length - 1) * decimation + 1;
            InOut { input, output }.map(|pitch| pitch.next_multiple_of(ALIGNMENT))
        };
        let mut cutter = Cutter::new(&problem.shape(), |piece| {
            let line = pitches(piece[1]).sum();
            [piece[0], piece[2], filter.sample_bytes()]
                .into_iter()
                .fold(line, usize::saturating_mul)
        });
        // The rows of a piece must take their filters at a constant stride.
        let filters = problem.filters;
        let is_regular =
            problem.inner == 1 || filters.per_outer == filters.per_inner * problem.inner;
        cutter.shrink(0, 1, if is_regular { bytes } else { 0 });
        // Lines are shortened before a tile's width of them is given up, but stay as long as the filter.
        if problem.inner >= 2 * ALIGNMENT {
            cutter.shrink_by_units(2, ALIGNMENT, 1, bytes);
        }
        cutter.shrink(1, filter.len.div_ceil(filter.down), bytes);
        cutter.shrink(2, 1, bytes);
        let [outer, length, inner] = [0, 1, 2].map(|axis| cutter.piece[axis]);
        let pitches = pitches(length);
        let bytes = pitches.map(|pitch| outer * inner * pitch * filter.sample_bytes());
        Self { shape: [outer, length, inner], pitches, bytes, decimation }
    }

    /// A piece's `problem` as the kernel for rows sees it.
    fn as_rows(&self, problem: &Problem) -> Problem {
        let mut rows = *problem;
        if self.pitches.input > 0 {
            // Whole lines go without their edges, which the kernels for rows can add.
            let window = problem.window();
            if window.start > 0 || window.end < problem.samples as i64 {
                rows = problem.on_copy_of(&window);
            }
            rows.input = Strides { outer: self.pitches.input, along: 1 };
        }
        if self.decimation > 1 {
            // A transform gives every output, and the copy out of scratch memory drops the others.
            rows.filter = Filter { down: 1, method: Method::Fft, ..rows.filter };
            rows.length = (rows.length - 1) * self.decimation + 1;
        }
        let FilterIndex { first, per_outer, per_inner } = problem.filters;
        let per_outer = if problem.inner == 1 { per_outer } else { per_inner };
        let (output, filters) = (
            Strides { outer: self.pitches.output, along: 1 },
            FilterIndex { first, per_outer, per_inner: 0 },
        );
        Problem { outer: problem.lines(), inner: 1, output, filters, ..rows }
    }
}

/// Launches one of the two kernels on `outer` images of `inner` columns.
fn transpose<T: Plain>(
    call: &DeviceProblem<'_>,
    kernel: &Kernel<TransposeArguments<T>>,
    lines: Lines<T>,
    [outer, inner]: [usize; 2],
    writes: Footprint,
) -> Result<()> {
    let width = inner.min(32).next_power_of_two();
    let tiles =
        [(lines.length as usize).div_ceil(tile_len::<T>() as usize / width), inner.div_ceil(width)];
    let arguments = TransposeArguments {
        lines,
        inner: inner as i64,
        tiles: tiles.map(|count| count as u32),
        width_log2: width.ilog2(),
    };
    let shape = shape(&[outer, tiles[0], tiles[1]], THREADS, shared_bytes::<T>())?;
    call.launcher.launch(kernel, shape, &arguments, &[writes])
}
