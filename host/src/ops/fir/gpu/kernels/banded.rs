//! Short sums at any rate and in any layout, as the product of two matrices.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::banded::{BandedArguments, BandedTile, GROUP, THREADS};
use firnace_kernels::thread::index::Divisor;

use super::family::{Family, Kernels, Offer, cheapest, widths};
use super::repeats::Repeating;
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::{shape, vector};
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::Problem;

pub const NAMES: [&str; 1] = ["banded"];

/// Lines that fill a sector store their sums straight from the registers.
const WIDE_BYTES: usize = 32;

// Counted.
/// A thread moves up to four vectors at a time.
const MOST_MOVED_SAMPLES: f64 = 16.0;

// Fitted.
const THREAD_SLOTS: f64 = 600.0;
const STAGE_SLOTS: f64 = 250.0;
/// For each sample that is loaded or stored, and for each group of them that a thread moves at a time.
const MOVE_SLOTS: f64 = 4.0;
const MOVE_GROUP_SLOTS: f64 = 130.0;
/// For laying out each tap of the band.
const BAND_TAP_SLOTS: f64 = 16.0;
/// The least share of a block that its busiest warp holds up.
const BUSIEST_WARP_SHARE: f64 = 0.5;
const ARITHMETIC_RATIO: f64 = 1.05;
/// For each stage after the first.
const STAGE_CYCLES: f64 = 1000.0;
/// With two blocks to a multiprocessor, little of the memory's time hides behind arithmetic:
/// short-rows-8-3 1.27 and short-rows-64-31 1.67, before the tenth that prefetching saves.
const EXPOSED_MEMORY_SHARE: f64 = 0.7;
const LEAST_COPIES: f64 = 1.25;
const LATENCY_CYCLES: f64 = 2000.0;
const STAGE_LATENCY_CYCLES: f64 = 2000.0;

#[derive(Clone, Copy, Debug)]
pub struct Banded {
    repeating: Repeating,
    tile: BandedTile,
}

impl Family for Banded {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow(NAMES[0], Method::Direct, problem)?.of_tap_type();
        if problem.filter.partial_sums() > 1 && !problem.filter.sums_in_any_order() {
            return None;
        }
        let (lines, pair) =
            (problem.of_tap_type(), problem.filter.parts / problem.filter.tap_parts);
        // Two blocks share a multiprocessor, if that leaves room for their sums.
        let room = (kernels.properties.shared_bytes_per_block / 2 - 1024).max(48 << 10);
        cheapest([1, 2, 4, 8].into_iter().flat_map(|groups| {
            let columns = BandedTile::columns::<H>(groups) as usize;
            let widest = if problem.filters.per_inner == 0 { columns } else { pair };
            Repeating::ways(problem, groups as usize * GROUP).flat_map(move |repeating| {
                widths(lines.inner, widest).map(move |width| {
                    let runs = (columns / width).min(repeating.of(&lines).count as usize) as u32;
                    let (is_wide, width) = (width * size_of::<H>() >= WIDE_BYTES, width as u32);
                    let tile = BandedTile { width, runs, groups, stage: 0, band: 0, is_wide };
                    Self { repeating, tile }.staged::<H>(&costs, &lines, room)
                })
            })
        }))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (tile, lines) = (self.tile, call.problem.of_tap_type());
        let blocks @ [strips, tiles, sets, _] = self.blocks(&lines);
        let shape = shape(&blocks, THREADS, tile.shared_bytes::<H>())?;
        let arguments = BandedArguments {
            any: call
                .any_lines(shape.blocks, if tile.runs > 1 { strips * tiles } else { strips })?,
            repeats: self.repeating.of(&lines),
            tile,
            blocks: [strips, tiles, sets].map(|count| Divisor::new(count as u32)),
        };
        call.launch(kernels.direct.any.banded, shape, &arguments)
    }
}

impl Banded {
    fn blocks(&self, lines: &Problem) -> [usize; 4] {
        let (tile, repeats) = (self.tile, self.repeating.of(lines));
        [
            lines.inner.div_ceil(tile.width as usize),
            repeats.period.div_ceil(tile.groups * GROUP as u32) as usize,
            repeats.count.div_ceil(tile.runs) as usize,
            self.repeating.outer(lines),
        ]
    }

    /// Gives the tile as few stages as fit in `room`, and counts its cost.
    fn staged<H>(mut self, costs: &Costs, lines: &Problem, room: u32) -> Offer<Self> {
        let BandedTile { width, runs, groups, .. } = self.tile;
        let outputs = (groups as usize * GROUP).min(self.repeating.of(lines).period as usize);
        let span = |outputs: usize| self.repeating.span(lines, outputs) as u32;
        let (rows, band) = (span(outputs), span(outputs.min(GROUP)));
        let (columns, laid, room) =
            (width * runs, groups * GROUP as u32, room / size_of::<H>() as u32);
        let longest = (room / (columns + laid))
            .max(room.saturating_sub(laid.saturating_mul(band)) / columns)
            - 1;
        let stages = rows.div_ceil(longest);
        self.tile.stage = rows.div_ceil(stages);
        self.tile.band = band.min(self.tile.stage);
        if self.tile.shared_bytes::<H>() > room * size_of::<H>() as u32 {
            return None;
        }

        let blocks: f64 = self.blocks(lines).into_iter().map(|count| count as f64).product();
        let [width, runs, rows, band, stages] = [width, runs, rows, band, stages].map(f64::from);
        let (each, threads) = (vector::<H>() as f64, f64::from(THREADS));
        let (loads, stores) = (width * runs * rows, width * runs * outputs as f64);
        let warps = outputs.div_ceil(GROUP) as f64 * (width * runs / (32.0 * each)).ceil();
        let row = costs.products(GROUP as f64 * each) + each + GROUP as f64 / each + 1.0;
        // A stage lasts as long as its busiest warp, which hides little if the others have no rows in it.
        let longest_path = (stages * f64::from(self.tile.band)).min(rows);
        let products = (32.0 * warps * band).max(BUSIEST_WARP_SHARE * threads * longest_path) * row;
        // Threads move samples across the runs or along the rows.
        let moving = |rows: f64| {
            let group = if runs >= 2.0 * each { runs } else { rows };
            MOVE_SLOTS + MOVE_GROUP_SLOTS / group.min(MOST_MOVED_SAMPLES)
        };
        let slots = threads * (THREAD_SLOTS + STAGE_SLOTS * stages)
            + loads * moving(rows)
            + stores * moving(outputs as f64)
            + BAND_TAP_SLOTS * band * outputs as f64
            + products;
        let touch = |along: usize| costs.touch(width as usize, along, size_of::<H>());
        let touched = loads * touch(lines.input.along) + stores * touch(lines.output.along);
        let block =
            ARITHMETIC_RATIO * costs.arithmetic(slots) + touched + STAGE_CYCLES * (stages - 1.0);
        let memory = costs.memory(lines.bytes());
        let busy = (blocks * block + EXPOSED_MEMORY_SHARE * memory).max(LEAST_COPIES * memory);
        Some((self, costs.launch(busy, LATENCY_CYCLES + STAGE_LATENCY_CYCLES * stages + block)))
    }
}

impl fmt::Display for Banded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let BandedTile { width, runs, groups, .. } = self.tile;
        let outputs = groups * GROUP as u32;
        write!(
            f,
            "kernel {} on {outputs} outputs of {width} lines by {runs} {}",
            NAMES[0], self.repeating
        )
    }
}
