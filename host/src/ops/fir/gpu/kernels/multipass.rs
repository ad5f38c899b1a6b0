//! Overlap-save by transforms too long for a block: outer passes through scratch memory, around
//! the kernel that does shorter ones.

use std::fmt;

use firnace_kernels::block::fft::Radices;
use firnace_kernels::block::screen::Screen;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::lines::Lines;
use firnace_kernels::grid::multipass::WIDE;
use firnace_kernels::grid::overlap_save::{self, Segmentation};
use firnace_kernels::{Complex, Plain, Span};

use super::family::{Family, Kernels, Offer, cheapest};
use super::overlap_save::launch_blocks;
use super::segments::{BlockCost, Segments, block_cycles};
use crate::array::{Filter, Method};
use crate::error::Result;
use crate::exec::sizes::of_size;
use crate::ops::fir::gpu::call::{DeviceProblem, PrefetchDistance};
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::gpu::transform::{OuterPasses, Transform};
use crate::ops::fir::problem::Problem;
use crate::size::{even_part, parts};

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

// Counted.
/// The multiply-adds of an outer pass, for each point.
const PASS_PRODUCTS: f64 = 24.0;

// Fitted.
const PASS_COPIES: f64 = 1.03;
const PASS_LATENCY_CYCLES: f64 = 4000.0;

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
    /// For a bank, which keeps those of its one row apart: the filters that weigh them at a time.
    filters: Option<usize>,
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
        let is_short = problem.filter.len <= 256 && kernels.forced.is_none();
        if is_short || !problem.is_rows() || problem.filter.up > 1 {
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

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let Problem { outer, length, filters, .. } = call.problem;
        let segments = self.segments.of_part::<T>(&call.problem);
        let per_row = segments.per_line(&call.problem);
        let rows = match self.filters {
            Some(_) => outer,
            // The inner pass sees a transform as a row, so a batch must take its filters at one stride.
            None if filters.per_outer == 0 || per_row == 1 => (self.batch / per_row).max(1),
            None => 1,
        };
        for rows in parts(outer, rows) {
            for outputs in parts(length, self.batch.min(per_row) * segments.step as usize) {
                self.launch_batch(kernels, segments, &call.part([rows.clone(), outputs, 0..1]))?;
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
            (Segments::new(kernels, (transform, problem.is_bank()), problem, 0)?, transform);
        let point_bytes = size_of::<Complex<T::Real>>();
        let each = points as usize * point_bytes + segments.scratch_bytes;
        let (per_row, room) = (segments.per_line(problem), (limit / each).max(1));
        let count = problem.outer.saturating_mul(per_row);
        let (batch, filters) = match problem.is_bank() {
            true => {
                let batch = even_part(per_row, room / (problem.outer.min(8) + 1));
                (batch, Some(even_part(problem.outer, room / batch - 1)))
            }
            false => (even_part(count, room), None),
        };
        let batches = (count as f64 / (batch * filters.unwrap_or(1)) as f64).ceil();

        let points = count as f64 * f64::from(points) / batches;
        let bytes = points * point_bytes as f64;
        let BlockCost { busy, alone, .. } = block_cycles::<T>(kernels.properties, costs, radices);
        let copies = costs.memory(2.0 * inner_copies(point_bytes > 8, radices.points()) * bytes);
        let inner = costs.launch(copies.max(busy * points / f64::from(radices.points())), alone);
        let arithmetic = costs.arithmetic(points * PASS_PRODUCTS * costs.multiply());
        let pass = |moved: f64| {
            costs.launch(costs.memory(PASS_COPIES * moved).max(arithmetic), PASS_LATENCY_CYCLES)
        };
        let outermost = pass(bytes + (problem.outputs() * size_of::<T>()) as f64 / batches);
        let outer = outermost + f64::from(levels - 1) * pass(2.0 * bytes);
        let splits = if filters.is_some() { 1.0 / problem.outer as f64 } else { 1.0 };
        let cycles = batches * (2.0 * costs.launch(0.0, 0.0) + inner + (1.0 + splits) * outer);
        let scratch_bytes = batch * each * (1 + filters.unwrap_or(0));
        let cycles = segments.with_tables(costs, problem, scratch_bytes > limit, cycles);
        Some((Self { segments, batch, filters, scratch_bytes }, cycles))
    }

    /// Scratch memory holds the points of the input, then those of a bank's outputs, then the records.
    fn launch_batch<T: Packed, H>(
        &self,
        kernels: &Kernels<T, H>,
        segments: Segments,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (transform, outer) = (segments.transform, call.problem.outer);
        let rows = if self.filters.is_some() { 1 } else { outer };
        let count = (segments.per_line(&call.problem) * rows) as u64;
        let len = count * u64::from(transform.points);
        let after =
            |rows: usize| call.scratch + rows as u64 * len * size_of::<Complex<T::Real>>() as u64;
        let records = after(1 + self.filters.unwrap_or(0));
        let cut = segments.cut::<T>(call, records);
        let passes = OuterPasses {
            launcher: call.launcher,
            twiddles: &call.tables.twiddles,
            kernels: kernels.points,
            transform,
            points: Span::new(call.scratch, len),
        };
        call.launcher.fill_zero(records, 4 * cut.screen.records.len() as usize)?;
        passes.split(kernels.samples, cut)?;
        let Some(filters) = self.filters else {
            self.weigh(kernels, call, [count as usize, transform.points as usize], call.scratch)?;
            passes.merge(kernels.samples, cut, call.writes())?;
            return segments.repair.launch(kernels, call, cut);
        };
        parts(outer, filters).try_for_each(|rows| {
            let passes =
                OuterPasses { points: Span::new(after(1), rows.len() as u64 * len), ..passes };
            let part = call.part([rows, 0..call.problem.length, 0..1]);
            self.weigh(kernels, &part, [part.problem.outer, len as usize], after(1))?;
            let cut = segments.cut(&part, records);
            passes.merge(kernels.samples, cut, part.writes())?;
            segments.repair.launch(kernels, &part, cut)
        })
    }

    /// The blocks' pass over `rows` of `len` points, from the start of scratch memory to `output`.
    fn weigh<T: Packed, H>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
        [rows, len]: [usize; 2],
        output: u64,
    ) -> Result<()> {
        let Transform { radices, points, .. } = self.segments.transform;
        let kernel = of_size(kernels.points.overlap_save, radices).name();
        let mut spectra = self.segments.spectra(call, kernel)?.filters;
        if call.problem.outer == 1 {
            spectra.per_outer = 0;
        }
        let filter = Filter { parts: 2, ..Filter::pointwise(size_of::<T::Real>()) };
        let mut problem = Problem::dense(filter, [rows, len, 1], 0, len);
        let (step, point_bytes) = (radices.points(), size_of::<Complex<T::Real>>() as u64);
        // Along the rows is up to 3% faster with a spectrum of 4 MiB, level with 8, and slower with 16.
        let along = self.filters.is_some()
            || u64::from(points) * point_bytes <= kernels.properties.l2_bytes / 8;
        if self.filters.is_some() {
            problem.input.outer = 0;
        }
        let blocks = DeviceProblem { problem, input: call.scratch, output, ..*call };
        let lines = if along {
            blocks.rows(PrefetchDistance::FAR)
        } else {
            let ahead =
                PrefetchDistance::NEAR.samples::<Complex<T::Real>>(kernels.properties) as usize;
            Lines {
                lookahead: (ahead.div_ceil(rows * step as usize) * step as usize) as i64,
                ..blocks.lines()
            }
        };
        let cut = Segmentation {
            lines,
            transforms: (len / step as usize) as u32,
            step,
            window: 0,
            screen: Screen::NONE,
        };
        let order = [points / step - 1, if along { 0 } else { rows as u32 }];
        launch_blocks(kernels.points, &blocks, radices, cut, spectra, order)
    }
}

impl fmt::Display for Multipass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transform { radices, levels, wide, .. } = self.segments.transform;
        self.segments.describe(name(radices, levels, wide), f)
    }
}
