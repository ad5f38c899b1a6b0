//! Resampling along rows, a whole period between a thread's outputs.

use std::fmt;

use firnace_kernels::Plain;
use firnace_kernels::block::segment::Packed;
use firnace_kernels::grid::polyphase::{PolyphaseArguments, VECTORS, shared_bytes};
use num_integer::Integer;

use super::family::{Family, Kernels, Offer};
use crate::array::Method;
use crate::error::Result;
use crate::exec::sizes::{shape, vector};
use crate::ops::fir::gpu::call::{DeviceProblem, PrefetchDistance};
use crate::ops::fir::problem::Problem;
use crate::size::even_part;

pub const NAMES: [&str; 1] = ["polyphase"];

// Counted.
/// A thread loads and stores 16 bytes for each vector.
const THREAD_BYTES: f64 = (32 * VECTORS) as f64;

// Fitted to resample-160-147 1.53, resample-160-441 3.33.
const THREAD_SLOTS: f64 = 600.0;
/// The least for each tap. Shared memory sets the pace, and moves the same bytes for every type.
const TAP_SLOTS: f64 = 74.0;
/// What is left of that for complex samples, where a whole warp reads the same one.
const BROADCAST_SHARE: f64 = 0.4;

#[derive(Clone, Copy, Debug)]
pub struct Polyphase {
    threads: u32,
    period: u32,
}

impl Family for Polyphase {
    fn offer<T: Packed, H: Plain>(
        kernels: &Kernels<T, H>,
        problem: &Problem,
        _: usize,
    ) -> Offer<Self> {
        let costs = kernels.allow(NAMES[0], Method::Direct, problem)?;
        let filter = &problem.filter;
        let (up, down, taps) = (filter.up as u32, filter.down as u32, filter.reach() as u32);
        let room = kernels.tile_bytes();
        let suits = filter.splits_into_phases()
            && filter.period().0 == filter.up
            && filter.partial_sums() == 1;
        if !problem.is_rows() || !suits || up.max(down) > 1 << 14 || taps > room {
            return None;
        }
        let shortest = filter.period().0 as u32;
        let fits = |period: &u32| shared_bytes::<T>(period * down / up, taps) <= room;
        let period = (1..=(256 / shortest).max(1)).rev().map(|n| n * shortest).find(fits)?;
        let threads = even_part(period as usize, 256).next_multiple_of(32) as u32;
        let blocks =
            problem.outer * problem.length.div_ceil(VECTORS * vector::<T>() * period as usize);
        let products = costs.products((VECTORS * vector::<T>()) as f64);
        // Samples further apart meet in the banks of shared memory.
        let least = if filter.parts == 2 && up > 256 * down { BROADCAST_SHARE } else { 1.0 };
        let conflicts = (f64::from(down) / f64::from(up)).max(least);
        let slots = THREAD_SLOTS + products.max(TAP_SLOTS * conflicts) * f64::from(taps);
        let all = blocks as f64 * f64::from(period.next_multiple_of(threads));
        Some((Self { threads, period }, costs.threads(all, THREAD_BYTES, slots)))
    }

    fn launch<T: Packed, H: Plain>(
        &self,
        kernels: &Kernels<T, H>,
        call: &DeviceProblem<'_>,
    ) -> Result<()> {
        let (Self { threads, period }, Problem { filter, length, outer, .. }) =
            (*self, call.problem);
        let (up, down) = (filter.up as u32, filter.down as u32);
        let tiles = length.div_ceil(VECTORS * vector::<T>() * period as usize);
        let filters = call.tables.interleaved(&call.problem)?;
        // Output `m` has the phase of column `first + m`, where `first * down = origin`, modulo `up`.
        let (origin, rate) = (call.problem.start + 1 - filter.len as i64, i64::from(up));
        let first_column = (origin % rate * i64::from(down).extended_gcd(&rate).x).rem_euclid(rate);
        let first_phase = [(-origin).rem_euclid(rate), first_column].map(|index| index as u32);
        let first_sample = Integer::div_ceil(&origin, &rate);
        let lines = call.rows(PrefetchDistance::NEAR);
        let arguments = PolyphaseArguments {
            lines,
            filters,
            first_sample,
            first_phase,
            tiles: tiles as u32,
            up,
            down,
            period,
        };
        let shared_bytes = shared_bytes::<T>(period * down / up, filter.reach() as u32);
        call.launch(
            kernels.direct.polyphase,
            shape(&[outer, tiles], threads, shared_bytes)?,
            &arguments,
        )
    }

    fn table_bytes(&self, Problem { filter, .. }: &Problem) -> usize {
        filter.count * filter.reach() * filter.up * filter.tap_bytes()
    }
}

impl fmt::Display for Polyphase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {} in blocks of {}", NAMES[0], self.threads)
    }
}
