//! Decimation by large factors, with each sum shared among threads.

use std::fmt;

use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::phases::Chains;
use firnace_kernels::grid::split_sum::{
    STEPS, SplitSumArguments, THREADS, TotalArguments, VECTORS, shared_bytes,
};
use firnace_kernels::variants::AnyKernels;
use firnace_kernels::{Footprint, Plain, Span};

use super::family::{Family, Kernels, Offer, cheapest, widths};
use super::repeats::Repeating;
use crate::array::{Edge, Filter, Method};
use crate::error::Result;
use crate::exec::sizes::{count, shape, vector};
use crate::ops::fir::gpu::call::DeviceProblem;
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::{Problem, Strides};
use crate::size::even_part;

pub const NAMES: [&str; 2] = ["sliding-decimate", "sparse-decimate"];

// Counted: one chain of `sliding_decimate`, each of its sums, and each term beside its products.
const SLIDING_CHAIN_SLOTS: f64 = 150.0;
const SLIDING_SUM_SLOTS: f64 = 3.0;
const SLIDING_TERM_SLOTS: f64 = 6.0;
// Counted: one chain of `sparse_decimate`, each of its steps beside the products, and each load.
const SPARSE_CHAIN_SLOTS: f64 = 900.0;
const SPARSE_STEP_SLOTS: f64 = 70.0;
const SPARSE_LOAD_SLOTS: f64 = 5.0;
// Counted: adding up one vector of sums, each lane beside its additions, and a thread's start.
const TOTAL_SLOTS: f64 = 40.0;
const TOTAL_LANE_SLOTS: f64 = 2.0;
const THREAD_SLOTS: f64 = 800.0;

// Fitted.
/// The share of issue slots that each of [`NAMES`] fills, scattered loads aside.
const ISSUE_RATES: [f64; 2] = [0.66, 0.58];
/// Where a warp lies along a line, its taps scatter as its samples do. This is fitted to each count of
/// lanes, for factors of 25 to 2000.
const DENSE_LOAD_RATIO: f64 = 2.0;
/// Sliding along a strip of many interleaved lines: resample-1-12-channels-385.
const SLIDING_STRIP_RATIO: f64 = 1.35;
/// For a block that runs alone: each slot of adding up, and each wait for memory.
const TOTAL_SLOT_CYCLES: f64 = 3.0;
const WAIT_CYCLES: f64 = 700.0;
/// The threads of a multiprocessor whose waits overlap.
const RESIDENT_THREADS: f64 = 512.0;
/// The share of a block's time that the last blocks add to a launch.
const TAIL_SHARE: f64 = 0.5;
const LATENCY_CYCLES: f64 = 2000.0;
/// For the kernel that adds the subtotals.
const SUBTOTALS_LATENCY_CYCLES: f64 = 4000.0;

#[derive(Clone, Copy, Debug)]
pub struct SplitSum {
    /// The repeats of `sparse_decimate`, or `None` for `sliding_decimate`.
    repeating: Option<Repeating>,
    /// Its width, lanes and groups.
    block: [u32; 3],
    /// The largest part that is launched at once, and the size of its subtotals, if it has several.
    most: [usize; 3],
    scratch_bytes: usize,
    /// As in a [`Filter`].
    chains: Option<usize>,
}

/// The chains that are tried where the order is free. A chain for each phase is short on a short line, and its start
/// then costs more than its terms.
const FREE_CHAINS: [usize; 3] = [4, 16, 64];

fn with_chains(problem: &Problem, chains: Option<usize>) -> Problem {
    Problem { filter: Filter { chains, ..problem.filter }, ..*problem }
}

/// The subtotals with a chain that meets both a tap and a sample, and those chains.
fn chains(problem: &Problem) -> [Chains; 2] {
    let (filter, partial_sums, sums_per_block) =
        (&problem.filter, problem.filter.partial_sums(), problem.filter.sums_per_block());
    let (first, count) = match filter.edge {
        _ if !filter.has_chains_of_phases() => (0, partial_sums),
        Edge::Zero if problem.samples < filter.len => {
            ((-problem.window().start).rem_euclid(partial_sums as i64) as usize, problem.samples)
        }
        _ => (0, filter.len),
    };
    let chains = |partial_sums: usize, first: usize, count: usize| {
        Chains::new(partial_sums as u32, first as u32, count as u32)
    };
    if sums_per_block == partial_sums {
        return [chains(1, 0, 1), chains(partial_sums, first, count)];
    }
    // However the run lies, and if it wraps around a short last subtotal.
    [
        chains(
            partial_sums.div_ceil(sums_per_block),
            first / sums_per_block,
            count.div_ceil(sums_per_block) + 2,
        ),
        chains(sums_per_block, 0, sums_per_block),
    ]
}

impl Family for SplitSum {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        if problem.filter.partial_sums() == 1 {
            return None;
        }
        let is_free = problem.filter.sums_in_any_order();
        let others = FREE_CHAINS
            .into_iter()
            .filter(|&chains| is_free && chains < problem.filter.down)
            .map(Some);
        cheapest(
            [None]
                .into_iter()
                .chain(others)
                .map(|chains| Self::offer_of(kernels, &with_chains(problem, chains), limit)),
        )
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (any, call) = (
            kernels.direct.any,
            DeviceProblem { problem: with_chains(&call.problem, self.chains), ..*call },
        );
        call.parts(self.most).try_for_each(|call| {
            let [subtotals, _] = chains(&call.problem);
            if subtotals.count == 1 {
                return self.launch_sums(any, &call, call.writes());
            }
            let (mut sums, lines) =
                (DeviceProblem { output: call.scratch, ..call }, call.problem.of_tap_type());
            sums.problem.output = Strides::dense(call.problem.length, call.problem.inner);
            let arguments = TotalArguments {
                sums: Span::new(call.scratch, u64::from(subtotals.count) * lines.outputs() as u64),
                subtotals: subtotals.count,
                output: DeviceProblem { problem: lines, ..call }.lines().output,
                shape: [lines.outer, lines.length, lines.inner].map(|len| len as u32),
            };
            self.launch_sums(any, &sums, Footprint::of(arguments.sums))?;
            call.launch(
                any.total,
                shape(&[lines.outputs().div_ceil(THREADS as usize)], THREADS, 0)?,
                &arguments,
            )
        })
    }

    fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }
}

fn name(repeating: Option<Repeating>) -> &'static str {
    NAMES[usize::from(repeating.is_some())]
}

impl SplitSum {
    fn offer_of<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        limit: usize,
    ) -> Offer<Self> {
        let (lines, [subtotals, chains]) =
            (problem.of_tap_type(), chains(problem).map(|chains| chains.count));
        let each = if subtotals > 1 { subtotals as usize * size_of::<T>() } else { 0 };
        let parts = (problem.outputs() as f64 * each as f64 / (limit / 2).max(1) as f64).ceil();
        let most = problem.cut_in(parts as usize);
        let (scratch_bytes, slides) =
            (most.iter().product::<usize>() * each, problem.filter.has_chains_of_phases());
        let ways =
            slides.then_some(None).into_iter().chain(Repeating::ways(problem, VECTORS).map(Some));
        cheapest(ways.flat_map(|repeating| {
            let costs =
                kernels.allow(name(repeating), Method::Direct, problem).map(Costs::of_tap_type);
            let widest = if slides { THREADS } else { THREADS / chains };
            widths(lines.inner, widest as usize).flat_map(move |width| {
                let room = THREADS / width as u32;
                // Halves rounded either way, since 63 chains fill warps best in rounds of 32.
                let halves = move |halvings: u32| {
                    [room.min(chains) >> halvings, room.min(chains).div_ceil(1 << halvings)]
                };
                (0..4).flat_map(halves).take(if slides { 8 } else { 1 }).map(move |most_lanes| {
                    let lanes = even_part(chains as usize, most_lanes as usize) as u32;
                    let recipe = Self {
                        repeating,
                        block: [width as u32, lanes, room / lanes],
                        most,
                        scratch_bytes,
                        chains: problem.filter.chains,
                    };
                    let totals = costs?.launch(
                        costs?.memory(2.0 * scratch_bytes as f64),
                        SUBTOTALS_LATENCY_CYCLES,
                    );
                    let cycles = recipe.cycles::<H>(&costs?, &lines, [subtotals, chains])
                        + 2.0 * parts * totals;
                    kernels.fit(shared_bytes(recipe.block, 2)).then_some((recipe, cycles))
                })
            })
        }))
    }

    /// Writes the outputs' subtotals, one array after another.
    fn launch_sums<H: Plain>(
        &self,
        kernels: &AnyKernels<H>,
        call: &DeviceProblem<'_>,
        writes: Footprint,
    ) -> Result<()> {
        let (lines, block @ [width, lanes, groups]) = (call.problem.of_tap_type(), self.block);
        let ([inner, tiles, rest], [subtotals, chains]) =
            (self.units::<H>(&lines), chains(&call.problem));
        let units = count(&[inner, subtotals.count as usize, tiles, rest])?;
        let together =
            inner * subtotals.count as usize * if self.repeating.is_some() { tiles } else { 1 };
        let blocks = units.div_ceil(width * groups);
        let mut any = call.any_lines(blocks, together.div_ceil((width * groups) as usize))?;
        let (per_subtotal, span) = (lines.outputs() as u64, &mut any.lines.output.span);
        *span =
            Span::new(span.address(), span.len() + u64::from(subtotals.count - 1) * per_subtotal);
        let repeats = self.repeating.unwrap_or(Repeating::Lines).of(&lines);
        let arguments = SplitSumArguments {
            any,
            subtotals,
            chains,
            per_subtotal: per_subtotal as i64,
            repeats,
            tiles: tiles as u32,
            units,
            block,
        };
        let threads = (width * lanes * groups).next_multiple_of(32);
        let shape =
            shape(&[blocks as usize], threads, shared_bytes(block, chains.count.div_ceil(lanes)))?;
        let kernel = if self.repeating.is_some() {
            kernels.sparse_decimate
        } else {
            kernels.sliding_decimate
        };
        call.launcher.launch(kernel, shape, &arguments, &[writes])
    }

    /// Across the columns, along a line or a period, and over the rest.
    fn units<H>(&self, lines: &Problem) -> [usize; 3] {
        let Some(repeating) = self.repeating else {
            return [lines.inner, lines.length.div_ceil(VECTORS * vector::<H>()), lines.outer];
        };
        let repeats = repeating.of(lines);
        let sets = (repeats.count as usize).div_ceil(vector::<H>());
        [lines.inner, (repeats.period as usize).div_ceil(VECTORS), sets * repeating.outer(lines)]
    }

    fn cycles<H>(&self, costs: &Costs, lines: &Problem, [subtotals, chains]: [u32; 2]) -> f64 {
        let [width, lanes, groups] = self.block;
        let (filter, each) = (&lines.filter, vector::<H>() as f64);
        let (sums, rounds) = (VECTORS as f64 * each, f64::from(chains.div_ceil(lanes)));
        let dense = width as usize == lines.input.along;
        // For one chain of a unit: its loads, its issue slots, and how often it waits for memory.
        let [loads, slots, waits] = match self.repeating {
            None => {
                let terms = filter.len.div_ceil(filter.down) as f64;
                let slots = SLIDING_CHAIN_SLOTS
                    + SLIDING_SUM_SLOTS * sums
                    + terms * (SLIDING_TERM_SLOTS + costs.products(sums));
                [if dense { DENSE_LOAD_RATIO } else { 1.0 } * (sums + terms), slots, 1.0]
            }
            Some(repeating) => {
                let turns =
                    repeating.span(lines, VECTORS).div_ceil(filter.partial_sums() * STEPS) as f64;
                let steps = turns * STEPS as f64;
                let step = SPARSE_STEP_SLOTS + SPARSE_LOAD_SLOTS * each + costs.products(sums);
                [steps * each, SPARSE_CHAIN_SLOTS + steps * step, turns]
            }
        };
        let units: f64 = self.units::<H>(lines).into_iter().map(|count| count as f64).product();
        let blocks = (units * f64::from(subtotals) / f64::from(width * groups)).ceil();
        let threads = f64::from((width * lanes * groups).next_multiple_of(32));
        let (together, along) = match dense {
            true => ((width * lanes) as usize, filter.down * lines.input.along),
            false => ((width as usize).min(lines.inner), lines.input.along),
        };
        let touched = f64::from(width * lanes * groups)
            * loads
            * costs.touch(together, along, size_of::<H>());
        let adding = (VECTORS as u32).div_ceil(lanes) as f64
            * (TOTAL_SLOTS + f64::from(lanes) * (TOTAL_LANE_SLOTS + each));
        // Only the warps with a unit's first lanes add up.
        let adding_share =
            (f64::from(32.max(VECTORS as u32 * width)) / f64::from(width * lanes)).min(1.0);
        let rate = ISSUE_RATES[usize::from(self.repeating.is_some())];
        let round = costs.arithmetic(threads * (slots + adding * adding_share)) / rate + touched;
        let alone = rounds * (slots + TOTAL_SLOT_CYCLES * adding + WAIT_CYCLES * waits);
        let block = (rounds * round + costs.arithmetic(threads * THREAD_SLOTS))
            .max(alone * threads / RESIDENT_THREADS);
        let ratio = if dense || self.repeating.is_some() { 1.0 } else { SLIDING_STRIP_RATIO };
        costs.launch(
            Costs::overlapped(ratio * blocks * block, costs.memory(lines.bytes())),
            LATENCY_CYCLES + TAIL_SHARE * alone,
        )
    }
}

impl fmt::Display for SplitSum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, lanes, _] = self.block;
        write!(
            f,
            "kernel {} with {lanes} threads to a sum, {width} lines wide",
            name(self.repeating)
        )?;
        self.repeating.map_or(Ok(()), |repeating| write!(f, ", over {repeating}"))
    }
}
