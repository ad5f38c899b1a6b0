//! Overlap-save by transforms too long for a block: outer passes through scratch memory, around
//! the kernel that does shorter ones.

use std::fmt;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::Lines;
use firnace_kernels::grid::multipass::{PassArguments, THREADS, WIDE, mark_words, shared_bytes};
use firnace_kernels::grid::overlap_save::{self, Cut};
use firnace_kernels::variants::SampleKernels;
use firnace_kernels::{Complex, Footprint, Plain, Real, Span};

use super::family::{Family, Kernels, Offer, cheapest};
use super::overlap_save::{Segments, block_cycles, launch_blocks};
use crate::error::Result;
use crate::gpu::call::{Ahead, Call, shape};
use crate::gpu::costs::Costs;
use crate::gpu::spectrum::Transform;
use crate::problem::{Filter, Method, Problem, parts};

/// By outer passes, then by doublings of the block's transform.
#[rustfmt::skip]
pub const NAMES: [&str; 15] = [
    "3-pass-1024", "3-pass-2048", "3-pass-4096", "3-pass-8192", "3-pass-16384",
    "wide-3-pass-1024", "wide-3-pass-2048", "wide-3-pass-4096", "wide-3-pass-8192", "wide-3-pass-16384",
    "5-pass-1024", "5-pass-2048", "5-pass-4096", "5-pass-8192", "5-pass-16384",
];

/// The numbers of outer passes that are tried, and whether they are wide.
const OUTER_PASSES: [(u32, bool); 5] = [(1, false), (1, true), (2, false), (3, false), (4, false)];

/// Positions within a transform are 32-bit.
const LONGEST_TRANSFORM: u32 = 1 << 29;

/// The multiply-adds of an outer pass, for each point.
const PASS_PRODUCTS: f64 = 24.0;

/// The copies of its points that a block's transform costs between outer passes. It reads as much
/// spectrum as it does points, but finds some of the points still cached.
const fn inner_copies(double: bool, points: u32) -> f64 {
    match (double, points) {
        // f32-32768 3.57
        (false, 1024) => 1.11,
        // f32-32768 3.37, f32-131072 3.58
        (false, 4096) => 1.13,
        // f32-200000 3.80, f32-524288 4.27
        (false, 8192) => 1.33,
        // f32-524288 4.42, f32-1048576 4.88
        (false, _) => 1.7,
        // f64-16384 3.24
        (true, 2048) => 0.95,
        // f64-131072 3.94
        (true, 4096) => 1.06,
        // f64-131072 4.15
        (true, _) => 1.48,
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Multipass {
    segments: Segments,
    /// The transforms in scratch memory at a time.
    batch: usize,
    scratch_bytes: usize,
}

fn name(radices: Radices, levels: u32, wide: bool) -> &'static str {
    let index =
        5 * (levels - 1 + u32::from(wide || levels > 1)) + (radices.points() / 1024).ilog2();
    NAMES.get(index as usize).unwrap_or(&"multi-pass")
}

impl Family for Multipass {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        // It cannot win while a quarter of the smallest single launch's transform holds the filter.
        if problem.filter.len <= 256 && kernels.forced.is_none() {
            return None;
        }
        let fits = |radices: &Radices| kernels.fit(overlap_save::shared_bytes::<T>(*radices));
        let inner = kernels.points.overlap_save.iter().map(|(radices, _)| *radices).filter(fits);
        cheapest(inner.flat_map(|radices| {
            OUTER_PASSES.map(|(levels, wide)| {
                let costs = kernels.allow(name(radices, levels, wide), Method::Fft, problem)?;
                let outer_radix = kernels.samples.outer_radix;
                let rows = outer_radix.pow(levels) * if wide { WIDE } else { 1 };
                let points =
                    rows.checked_mul(radices.points()).filter(|&n| n <= LONGEST_TRANSFORM)?;
                let transform = Transform { radices, levels, outer_radix, wide, points };
                Self::offer_of(kernels, &costs, transform, problem, limit)
            })
        }))
    }

    fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        let Problem { outer, length, filters, .. } = call.problem;
        let per_row = self.segments.per_row(&call.problem);
        // The inner pass sees a transform as a row, so a batch must take its filters at one stride.
        let regular = filters.per_outer == 0 || per_row == 1;
        for rows in parts(outer, if regular { (self.batch / per_row).max(1) } else { 1 }) {
            for outputs in parts(length, self.batch.min(per_row) * self.segments.step as usize) {
                self.launch_batch(kernels, &call.part([rows.clone(), outputs, 0..1]))?;
            }
        }
        Ok(())
    }

    fn method(&self) -> Method {
        Method::Fft
    }

    fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    fn table_bytes(&self, problem: &Problem) -> usize {
        self.segments.table_bytes(problem)
    }
}

impl Multipass {
    fn offer_of<T: Packed, H>(
        kernels: &Kernels<T, H>,
        costs: &Costs,
        transform: Transform,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        let (segments, Transform { radices, levels, points, .. }) =
            (Segments::new::<T>(transform, problem)?, transform);
        let point_bytes = size_of::<Complex<T::Real>>();
        let each = points as usize * point_bytes
            + 4 * mark_words::<T>(points, problem.filter.len as u32) as usize;
        let count = problem.outer.saturating_mul(segments.per_row(problem));
        let batches = count.div_ceil((limit / each).max(1));
        let batch = count.div_ceil(batches);

        let points = count as f64 * f64::from(points) / batches as f64;
        let bytes = points * point_bytes as f64;
        let [busy, alone, _] = block_cycles::<T>(kernels.facts, costs, radices);
        let copies = costs.memory(2.0 * inner_copies(point_bytes > 8, radices.points()) * bytes);
        let inner = costs.launch(copies.max(busy * points / f64::from(radices.points())), alone);
        let arithmetic = costs.arithmetic(points * PASS_PRODUCTS * costs.multiply());
        let pass = |moved: f64| costs.launch(costs.memory(1.03 * moved).max(arithmetic), 4000.0);
        let outermost = pass(bytes + (problem.outputs() * size_of::<T>()) as f64 / batches as f64);
        let outer = outermost + f64::from(levels - 1) * pass(2.0 * bytes);
        let cycles = batches as f64 * (costs.launch(0.0, 0.0) + inner + 2.0 * outer);
        let recipe = Self { segments, batch, scratch_bytes: batch * each };
        Some((recipe, segments.deterred(problem, recipe.scratch_bytes > limit, cycles)))
    }

    fn launch_batch<T: Packed, H>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        let transform @ Transform { radices, levels, outer_radix, .. } = self.segments.transform;
        let cut = self.segments.cut(&call.problem, call.lines::<T>());
        let count = call.problem.outer as u64 * u64::from(cut.transforms);
        let points =
            Span::<Complex<T::Real>>::new(call.scratch, count * u64::from(transform.points));
        let marks = call.scratch + points.len() * size_of::<Complex<T::Real>>() as u64;
        let marks = Span::new(marks, count * mark_words::<T>(transform.points, cut.window));
        let passes = Passes { transform, points, marks };
        let mut spectra = call.tables.spectra::<T>(&call.problem, &transform)?;
        if call.problem.outer == 1 {
            spectra.per_outer = 0;
        }
        let inner_pass = |level: u32, direction| {
            let length = transform.points / outer_radix.pow(level);
            let (call, cut) = passes.in_place(call, length, length);
            passes.launch(kernels.points, &call, cut, level, direction)
        };

        call.launcher.fill_zero(marks.address(), marks.len() as usize * 4)?;
        passes.launch(kernels.samples, call, cut, 0, Direction::Split)?;
        (1..levels).try_for_each(|level| inner_pass(level, Direction::Split))?;
        let (blocks, mut inner) = passes.in_place(call, transform.points, radices.points());
        // Along the rows is up to 3% faster with a spectrum of 4 MiB, level with 8, and slower with 16.
        let spectrum_bytes = u64::from(transform.points) * size_of::<Complex<T::Real>>() as u64;
        let rows = if spectrum_bytes <= kernels.facts.l2_bytes / 8 { 0 } else { count as u32 };
        inner.lines = match rows {
            0 => blocks.rows(Ahead::FAR),
            _ => {
                let ahead = Ahead::NEAR.samples::<Complex<T::Real>>(kernels.facts) as u64;
                let steps = ahead.div_ceil(count * u64::from(inner.step));
                Lines { lookahead: steps as i64 * i64::from(inner.step), ..inner.lines }
            }
        };
        launch_blocks(kernels.points, &blocks, radices, inner, spectra, [radices.points(), rows])?;
        (1..levels).rev().try_for_each(|level| inner_pass(level, Direction::Merge))?;
        passes.launch(kernels.samples, call, cut, 0, Direction::Merge)
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Split,
    Merge,
}

/// The transforms that are in scratch memory.
struct Passes<R> {
    transform: Transform,
    points: Span<Complex<R>>,
    marks: Span<u32>,
}

impl<R: Real> Passes<R> {
    /// The points as rows of `length`, each cut into transforms of `step` that are done in place.
    fn in_place<'a>(&self, call: &Call<'a>, length: u32, step: u32) -> (Call<'a>, Cut<Complex<R>>) {
        let filter = Filter { parts: 2, ..Filter::pointwise(size_of::<R>()) };
        let shape = [self.points.len() as usize / length as usize, length as usize, 1];
        let (problem, address) =
            (Problem::dense(filter, shape, 0, shape[1]), self.points.address());
        let call = Call { problem, input: address, output: address, ..*call };
        (call, Cut { lines: call.lines(), transforms: length / step, step, window: 0 })
    }

    fn launch<T: Packed<Real = R>>(
        &self,
        kernels: &SampleKernels<T>,
        call: &Call<'_>,
        cut: Cut<T>,
        level: u32,
        direction: Direction,
    ) -> Result<()> {
        let Self { transform: Transform { outer_radix, wide, .. }, points, marks } = *self;
        let length = self.transform.points / outer_radix.pow(level);
        let (twiddles, columns) =
            (call.tables.outer_twiddles(length, outer_radix)?, length / outer_radix);
        let arguments = PassArguments { cut, points, twiddles, marks, columns, wide };
        let blocks = [call.problem.outer, cut.transforms as usize, (columns / THREADS) as usize];
        let shape = shape(&blocks, THREADS, shared_bytes::<T>(outer_radix))?;
        match direction {
            Direction::Split => {
                let writes = [Footprint::of(points), Footprint::any(marks)];
                call.launcher.launch(kernels.split, shape, &arguments, &writes)
            }
            Direction::Merge if wide => call.launch(kernels.merge, shape, &arguments),
            Direction::Merge => call.launch(kernels.merge, shape.with_shared_bytes(0), &arguments),
        }
    }
}

impl fmt::Display for Multipass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transform { radices, levels, wide, .. } = self.segments.transform;
        self.segments.describe(name(radices, levels, wide), f)
    }
}
