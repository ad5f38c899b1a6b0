//! Decimation by large factors, with each sum shared among threads.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::folded::{FoldedArguments, TAP_VECTORS, THREADS, VECTORS, shared_bytes};
use firnace_kernels::grid::phases::Chains;

use super::family::{Family, Kernels, Offer, cheapest, widths};
use super::repeats::Repeating;
use crate::error::Result;
use crate::gpu::call::Call;
use crate::gpu::costs::Costs;
use crate::gpu::sizes::{count, shape, vector};
use crate::problem::{Edge, Method, Problem};

pub const NAMES: [&str; 2] = ["decimate", "thin"];

#[derive(Clone, Copy, Debug)]
pub struct Folded {
    /// Those of `thin`, or `None` for `decimate`.
    repeating: Option<Repeating>,
    /// Its width, lanes and groups.
    block: [u32; 3],
}

/// The chains that meet both a tap and a sample.
fn chains(problem: &Problem) -> Chains {
    let (filter, fold) = (&problem.filter, problem.filter.fold());
    let (first, count) = match filter.edge {
        _ if filter.up > 1 => (0, fold),
        Edge::Zero if problem.samples < filter.len => {
            ((-problem.window().start).rem_euclid(fold as i64) as usize, problem.samples)
        }
        _ => (0, filter.len),
    };
    Chains::new(fold as u32, first as u32, count as u32)
}

impl Family for Folded {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        if problem.filter.fold() == 1 {
            return None;
        }
        let (lines, chains, slides) =
            (problem.of_tap_type(), chains(problem).count, problem.filter.up == 1);
        let ways =
            slides.then_some(None).into_iter().chain(Repeating::ways(problem, VECTORS).map(Some));
        cheapest(ways.flat_map(|repeating| {
            let costs = kernels.allow(name(repeating), Method::Direct, problem);
            let widest = if slides { THREADS } else { THREADS / chains };
            widths(lines.inner, widest as usize).flat_map(move |width| {
                let most = THREADS / width as u32;
                (0..if slides { 4 } else { 1 }).map(move |halvings| {
                    let lanes =
                        chains.div_ceil(chains.div_ceil((most.min(chains) >> halvings).max(1)));
                    let recipe = Self { repeating, block: [width as u32, lanes, most / lanes] };
                    let cycles = recipe.cycles::<H>(&costs?.of_tap_type(), &lines, chains);
                    kernels.fit(shared_bytes(recipe.block, 2)).then_some((recipe, cycles))
                })
            })
        }))
    }

    fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        let (lines, block @ [width, lanes, groups]) = (call.problem.of_tap_type(), self.block);
        let (units @ [_, tiles, _], chains) = (self.units::<H>(&lines), chains(&call.problem));
        let arguments = FoldedArguments {
            any: call.any_lines()?,
            chains,
            repeats: self.repeating.unwrap_or(Repeating::Lines).of(&lines),
            tiles: tiles as u32,
            units: count(&units)?,
            block,
        };
        let blocks = arguments.units.div_ceil(width * groups) as usize;
        let threads = (width * lanes * groups).next_multiple_of(32);
        let shape = shape(&[blocks], threads, shared_bytes(block, chains.count.div_ceil(lanes)))?;
        let any = kernels.direct.any;
        call.launch(
            if self.repeating.is_some() { any.thin } else { any.decimate },
            shape,
            &arguments,
        )
    }
}

fn name(repeating: Option<Repeating>) -> &'static str {
    NAMES[usize::from(repeating.is_some())]
}

impl Folded {
    /// Across the columns, along a line or a period, and over the rest.
    fn units<H>(&self, lines: &Problem) -> [usize; 3] {
        let Some(repeating) = self.repeating else {
            return [lines.inner, lines.length.div_ceil(VECTORS * vector::<H>()), lines.outer];
        };
        let repeats = repeating.of(lines);
        let sets = (repeats.count as usize).div_ceil(vector::<H>());
        [lines.inner, (repeats.period as usize).div_ceil(VECTORS), sets * repeating.outer(lines)]
    }

    fn cycles<H>(&self, costs: &Costs, lines: &Problem, chains: u32) -> f64 {
        let [width, lanes, groups] = self.block;
        let (filter, each) = (&lines.filter, vector::<H>() as f64);
        let (sums, rounds) = (VECTORS as f64 * each, f64::from(chains.div_ceil(lanes)));
        // For one chain of a unit: its loads, its issue slots, and how often it waits for memory.
        let [loads, slots, waits] = match self.repeating {
            None => {
                let terms = filter.len.div_ceil(filter.down) as f64;
                let turns = (terms / (TAP_VECTORS as f64 * each)).ceil();
                let loads = turns * sums + terms;
                let at_edges = (2.0 * (sums + terms) / lines.length as f64).min(1.0);
                let slots =
                    (3.0 + 12.0 * at_edges) * loads + 4.0 * terms + costs.products(sums * terms);
                [loads, 100.0 + slots, turns * (1.0 + 4.0 * at_edges)]
            }
            Some(repeating) => {
                let steps = repeating.span(lines, VECTORS).div_ceil(filter.fold()) as f64;
                [steps * each, 400.0 + steps * (50.0 + 5.0 * each + costs.products(sums)), steps]
            }
        };
        let units: f64 = self.units::<H>(lines).into_iter().map(|count| count as f64).product();
        let blocks = (units / f64::from(width * groups)).ceil();
        let threads = f64::from((width * lanes * groups).next_multiple_of(32));
        let dense = width as usize == lines.input.along;
        let (together, along) = match dense {
            true => ((width * lanes) as usize, filter.down * lines.input.along),
            false => ((width as usize).min(lines.inner), lines.input.along),
        };
        let touched = f64::from(width * lanes * groups)
            * loads
            * costs.touch(together, along, size_of::<H>());
        let adding = 4.0 * f64::from(lanes) * (sums / f64::from(lanes)).ceil() + 2.0 * sums;
        let round = costs.arithmetic(threads * (slots + adding)) + touched;
        let alone = rounds * (slots + 3.0 * adding + 700.0 * waits);
        let block =
            (rounds * round + costs.arithmetic(threads * 300.0)).max(alone * threads / 512.0);
        costs.launch(
            Costs::overlapped(blocks * block, costs.memory(lines.bytes())),
            2000.0 + 0.5 * alone,
        )
    }
}

impl fmt::Display for Folded {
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
