//! Short filters down columns.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::block::strip::ROWS;
use firnace_kernels::grid::column::{ColumnArguments, RESIDENT, THREADS, height, shared_bytes};

use super::family::{Family, Kernels, Offer};
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::{shape, vector};
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["column"];

// Counted.
/// A thread loads and stores 16 bytes for each of its rows.
const THREAD_BYTES: f64 = (32 * ROWS) as f64;

// Fitted to columns-17 1.09, columns-65 1.40, columns-129 2.8.
const THREAD_SLOTS: f64 = 500.0;
const PRODUCT_RATIO: f64 = 1.7;
/// The time to start a walk, and to load each tile's height of the filter's rows, in tiles.
const WALK_START_TILES: f64 = 0.5;
const HALO_TILES: f64 = 0.25;
/// For fewer columns than a tile is wide, whose loads overlap no sums: f32-67702-89-46-1-1 2.69.
const PARTIAL_TILE_RATIO: f64 = 1.5;

#[derive(Clone, Copy, Debug)]
pub struct Column {
    threads: u32,
    /// The rows that one block goes down.
    walk: u32,
}

impl Family for Column {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow(NAMES[0], Method::Direct, problem)?;
        let Problem { filter, length, outer, inner, filters, .. } = *problem;
        let threads = 32 * length.div_ceil(ROWS).min(THREADS as usize / 32) as u32;
        let (taps, height, width) = (filter.len as u32, height(threads), 32 * vector::<T>());
        let suits = filter.keeps_rate() && filters.per_inner == 0 && !problem.is_rows();
        if !suits || taps > 1024 || !kernels.fit(shared_bytes::<H>(threads, taps)) {
            return None;
        }
        let (tiles, strips) =
            (length.div_ceil(height as usize), (outer * inner.div_ceil(width)) as f64);

        // A longer walk loads the filter's rows less often, but may leave the last round of blocks
        // half empty. It is quick only on tiles of full width.
        let (longest, ratio) =
            if inner < width { (1, PARTIAL_TILE_RATIO) } else { (taps.clamp(8, 64) as usize, 1.0) };
        let at_once = f64::from(RESIDENT * kernels.properties.multiprocessors);
        let start = WALK_START_TILES + HALO_TILES * f64::from(taps / height);
        let rounds = |walk: usize| (strips * tiles.div_ceil(walk) as f64 / at_once).ceil();
        let time = |walk: &usize| rounds(*walk) * (*walk as f64 + start);
        let walk = (1..=tiles.min(longest)).min_by(|a, b| time(a).total_cmp(&time(b)))?;

        let slots = THREAD_SLOTS
            + PRODUCT_RATIO * costs.products((filter.len * ROWS * vector::<T>()) as f64);
        let cycles = costs.threads(strips * tiles as f64 * f64::from(threads), THREAD_BYTES, slots);
        Some((Self { threads, walk: walk as u32 * height }, ratio * cycles))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (Self { threads, walk }, Problem { filter, length, outer, inner, .. }) =
            (*self, call.problem);
        let blocks = [length.div_ceil(walk as usize), inner.div_ceil(32 * vector::<T>())];
        let arguments = ColumnArguments {
            lines: call.lines(),
            filters: call.tables.reversed(&call.problem)?,
            inner: inner as i64,
            blocks: blocks.map(|count| count as u32),
            walk,
        };
        let shared_bytes = shared_bytes::<H>(threads, filter.len as u32);
        let shape = shape(&[outer, blocks[0], blocks[1]], threads, shared_bytes)?;
        call.launch(kernels.direct.sliding.column, shape, &arguments)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {} in blocks of {}", NAMES[0], self.threads)
    }
}
