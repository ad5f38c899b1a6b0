//! Decimation along rows, phase by phase.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::decimate::{DecimateArguments, Tiling, shared_bytes};
use firnace_kernels::grid::lines::TAP_ALIGNMENT;
use firnace_kernels::thread::index::Divisor;

use super::family::{Family, Kernels, Offer, row_tiles};
use crate::array::{InOut, Method};
use crate::error::Result;
use crate::exec::sizes::{count, shape, vector};
use crate::ops::fir::gpu::call::{DeviceProblem, PrefetchDistance};
use crate::ops::fir::gpu::costs::Costs;
use crate::ops::fir::problem::Problem;
use crate::size::even_part;

pub const NAMES: [&str; 1] = ["decimate"];

// Fitted to decimate-8 1.21, decimate-80-4016 4.4.
const THREAD_SLOTS: f64 = 300.0;
const PHASE_SLOTS: f64 = 250.0;
const PRODUCT_RATIO: f64 = 2.2;
/// Where the phases take several rounds.
const ROUNDS_RATIO: f64 = 1.55;

// Fitted to tune-cu8-10 4.4, for `Tiling::TUNING`.
const TUNING_THREAD_SLOTS: f64 = 1100.0;
const TUNING_PHASE_SLOTS: f64 = 140.0;
const TUNING_PRODUCT_RATIO: f64 = 1.3;
const TUNING_CONVERT_RATIO: f64 = 1.6;

/// The most phases at a time under [`Tiling::TUNING`]. More would leave room for fewer than 16 warps.
const TUNING_PHASES: u32 = 5;

#[derive(Clone, Copy, Debug)]
pub struct Decimate {
    vectors: usize,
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
        let tunes = converts && T::PER_POINT == 1;
        let Tiling { vectors, threads, has_stages, .. } =
            if tunes { Tiling::TUNING } else { Tiling::PLAIN };
        let (threads, all) = row_tiles::<T>(problem, vectors, threads);
        if !problem.is_rows()
            || problem.filter.up > 1
            || (down == 1 && !converts)
            || problem.filter.sums_per_block() != problem.filter.down
        {
            return None;
        }
        let stage =
            taps.div_ceil(down).min(512 * vector::<T>() as u32).next_multiple_of(TAP_ALIGNMENT);
        let live = down.min(taps);
        let most = match tunes {
            _ if stage * down < taps => has_stages.then_some(1)?,
            true => TUNING_PHASES,
            false => live.min(8).next_power_of_two(),
        };
        let fits = |&phases: &u32| {
            (tunes || phases.is_power_of_two())
                && shared_bytes::<T, H>(threads * vectors as u32, phases, stage)
                    <= kernels.tile_bytes()
        };
        let most = (1..=most).rev().find(fits).unwrap_or(1);
        let phases = if tunes { even_part(live as usize, most as usize) as u32 } else { most };

        let outputs = (vectors * vector::<T>()) as f64;
        let (products, converting) =
            (costs.products(f64::from(taps) * outputs), outputs * Costs::converting(problem));
        let slots = if tunes {
            let loaded = f64::from(live.next_multiple_of(phases));
            TUNING_THREAD_SLOTS
                + TUNING_PHASE_SLOTS * f64::from(live)
                + TUNING_PRODUCT_RATIO * products
                + TUNING_CONVERT_RATIO * loaded * converting
        } else {
            let rounds = if live > phases { ROUNDS_RATIO } else { 1.0 };
            (THREAD_SLOTS + PHASE_SLOTS * f64::from(live) + PRODUCT_RATIO * products) * rounds
                + f64::from(live) * converting
        };
        let InOut { input, output } = problem.sizes().map(|size| size as f64);
        let bytes = (f64::from(live) * input + output) * outputs;
        Some((Self { vectors, threads, phases, stage }, costs.threads(all, bytes, slots)))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let Self { vectors, threads, phases, stage } = *self;
        let tiles = call.aligned_tiles::<T>(threads, vectors);
        let arguments = DecimateArguments {
            lines: call.rows(PrefetchDistance::NEAR),
            filters: call.tables.reversed(&call.problem)?,
            tiles: Divisor::new(count(&[tiles])?),
            down: Divisor::new(call.problem.filter.down as u32),
            phases: Divisor::new(phases),
            loaders: Divisor::new(threads / phases),
            stage,
        };
        let shape = shape(
            &[call.problem.outer, tiles],
            threads,
            shared_bytes::<T, H>(threads * vectors as u32, phases, stage),
        )?;
        match kernels.direct.converting.filter(|_| !call.problem.conversion.is_none()) {
            Some(kernel) => call.launch(kernel, shape, &call.converting(arguments)),
            None => call.launch(kernels.direct.decimate, shape, &arguments),
        }
    }
}

impl fmt::Display for Decimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {} in blocks of {}", NAMES[0], self.threads)
    }
}
