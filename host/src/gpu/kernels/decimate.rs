//! Decimation along rows, phase by phase.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::decimate::{DecimateArguments, THREADS, VECTORS, shared_bytes};
use firnace_kernels::grid::lines::TAP_ALIGNMENT;

use super::family::{Family, Kernels, Offer, row_tiles};
use crate::error::Result;
use crate::gpu::call::{Ahead, Call};
use crate::gpu::costs::Costs;
use crate::gpu::sizes::{shape, vector};
use crate::problem::{Method, Problem};

pub const NAMES: [&str; 1] = ["decimate"];

#[derive(Clone, Copy, Debug)]
pub struct Decimate {
    threads: u32,
    phases: u32,
    stage: u32,
}

impl Family for Decimate {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let converts = kernels.should_convert(problem) && kernels.direct.converting.is_some();
        let costs = match converts {
            true => kernels.allow_converting(NAMES[0], Method::Direct, &problem.filter)?,
            false => kernels.allow(NAMES[0], Method::Direct, problem)?,
        };
        let (taps, down) = (problem.filter.len as u32, problem.filter.down as u32);
        let (threads, all) = row_tiles::<T>(problem, VECTORS, THREADS);
        if !problem.is_rows()
            || problem.filter.up > 1
            || (down == 1 && !converts)
            || problem.filter.bundle() != problem.filter.down
        {
            return None;
        }
        let stage =
            taps.div_ceil(down).min(512 * vector::<T>() as u32).next_multiple_of(TAP_ALIGNMENT);
        let live = down.min(taps);
        let mut phases = if stage * down < taps { 1 } else { live.min(8).next_power_of_two() };
        if converts && phases > 1 {
            phases = std::env::var("PHASES").map_or(phases, |v| v.parse().unwrap());
        }
        while phases > 1 && shared_bytes::<T, H>(threads, phases, stage) > kernels.tile_bytes() {
            phases /= 2;
        }
        // decimate-8 1.21; decimate-80-4016 4.4.
        let products = costs.products(f64::from(taps) * (VECTORS * vector::<T>()) as f64);
        let slots = (300.0 + 250.0 * f64::from(live) + 2.2 * products)
            * if live > phases { 1.55 } else { 1.0 };
        let [input, output] = problem.sizes().map(|size| size as f64);
        let bytes = (f64::from(live) * input + output) * (VECTORS * vector::<T>()) as f64;
        let slots =
            slots + f64::from(live) * (VECTORS * vector::<T>()) as f64 * Costs::converting(problem);
        Some((Self { threads, phases, stage }, costs.threads(all, bytes, slots)))
    }

    fn launch<T: Packed, H: Plain>(&self, kernels: &Kernels<T, H>, call: &Call<'_>) -> Result<()> {
        let Self { threads, phases, stage } = *self;
        let tiles = call.aligned_tiles::<T>(threads, VECTORS);
        let arguments = DecimateArguments {
            lines: call.rows(Ahead::NEAR),
            filters: call.tables.reversed(&call.problem)?,
            tiles: tiles as u32,
            down: call.problem.filter.down as u32,
            phases,
            stage,
        };
        let shape = shape(
            &[call.problem.outer, tiles],
            threads,
            shared_bytes::<T, H>(threads, phases, stage),
        )?;
        match kernels.direct.converting.filter(|_| !call.problem.conversion.is_none()) {
            Some(kernel) => call.launch_converting(kernel, shape, arguments),
            None => call.launch(kernels.direct.decimate, shape, &arguments),
        }
    }
}

impl fmt::Display for Decimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {} in blocks of {}", NAMES[0], self.threads)
    }
}
