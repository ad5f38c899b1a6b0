//! What work costs on a GPU, in cycles of its clock.
//!
//! Each family of kernels counts its own bytes and instructions, beside the measurements that the
//! counts are fitted to: `firnace bench` on an H100, in *copies*, which are multiples of the time to
//! copy the same bytes. This file scales them to any GPU.
//!
//! A constant's name ends in its unit. `SLOTS` are issue slots, each one instruction of one thread. `CYCLES` are
//! those of one multiprocessor, and of those `LATENCY_CYCLES` pass once, however many blocks overlap.

use crate::array::Filter;
use crate::ops::fir::problem::Problem;
use crate::runtime::DeviceProperties;

// Counted.
pub(super) const SECTOR_BYTES: f64 = 32.0;
const LINE_BYTES: f64 = 128.0;
/// The `f32` and the `f64` multiply-adds that a multiprocessor of an H100 does in a cycle.
const H100_F32_LANES: f64 = 128.0;
const H100_F64_LANES: f64 = 64.0;

// Fitted.
/// The share of its peak bandwidth that a GPU reaches in a copy: 256 MiB take an H100 0.180 ms.
const COPY_EFFICIENCY: f64 = 0.89;
/// The gap between two launches.
const LAUNCH_MICROSECONDS: f64 = 2.0;
/// For each sector and each cache line that a warp touches.
const SECTOR_CYCLES: f64 = 0.8;
const LINE_CYCLES: f64 = 0.5;
/// For converting each real of a sample, and for shifting a sample in frequency.
const CONVERT_SLOTS: f64 = 6.0;
const SHIFT_SLOTS: f64 = 26.0;
/// What a block of [`Costs::threads`] lasts beside its arithmetic.
const LATENCY_CYCLES: f64 = 2000.0;

#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub properties: DeviceProperties,
    double: bool,
    /// The real multiply-adds of one tap on one sample.
    products_per_tap: f64,
    /// The real multiply-adds of one tap on a sample of the tap's own type.
    own_products: f64,
}

impl Costs {
    pub fn new(properties: DeviceProperties, filter: &Filter) -> Self {
        let products_per_tap = (filter.parts * filter.tap_parts) as f64;
        Self {
            properties,
            double: filter.real_bytes == 8,
            products_per_tap,
            own_products: filter.tap_parts.pow(2) as f64,
        }
    }

    /// For kernels that take the lines of [`Problem::of_tap_type`].
    pub fn of_tap_type(self) -> Self {
        Self { products_per_tap: self.own_products, ..self }
    }

    /// Memory and arithmetic overlap, but not perfectly where they are alike.
    pub fn overlapped(one: f64, other: f64) -> f64 {
        (one.powi(8) + other.powi(8)).sqrt().sqrt().sqrt()
    }

    /// The cycles that scattering adds to a load or a store of `size` bytes, when threads take
    /// `together` neighbours of every `apart`.
    pub fn touch(&self, together: usize, apart: usize, size: usize) -> f64 {
        let (run, gap) = ((together * size) as f64, (apart.saturating_sub(together) * size) as f64);
        let sectors = SECTOR_CYCLES * gap.min(SECTOR_BYTES - size as f64) / SECTOR_BYTES;
        (sectors + LINE_CYCLES * gap.min(LINE_BYTES) / LINE_BYTES) * size as f64 / run
    }

    /// The issue slots that a problem's conversions add for each sample that is loaded.
    pub fn converting(problem: &Problem) -> f64 {
        let Problem { conversion, filter, .. } = problem;
        let shift = if conversion.shift.turns() { SHIFT_SLOTS } else { 0.0 };
        if conversion.is_none() { 0.0 } else { CONVERT_SLOTS * filter.parts as f64 + shift }
    }

    /// The cycles in `time` microseconds.
    pub fn microseconds(&self, time: f64) -> f64 {
        time * f64::from(self.properties.megahertz)
    }

    /// A launch whose blocks take `busy` cycles in all, and `alone` each on an idle multiprocessor.
    pub fn launch(&self, busy: f64, alone: f64) -> f64 {
        self.microseconds(LAUNCH_MICROSECONDS)
            + alone
            + busy / f64::from(self.properties.multiprocessors)
    }

    /// The cycles for which moving `bytes` keeps one multiprocessor busy.
    pub fn memory(&self, bytes: f64) -> f64 {
        let DeviceProperties { multiprocessors, megahertz, gigabytes_per_second, .. } =
            self.properties;
        let per_microsecond = COPY_EFFICIENCY * 1e3 * f64::from(gigabytes_per_second.max(1));
        bytes * f64::from(multiprocessors) * f64::from(megahertz) / per_microsecond
    }

    /// The cycles for which filling `slots` issue slots keeps one multiprocessor busy.
    pub fn arithmetic(&self, slots: f64) -> f64 {
        slots / f64::from(self.properties.f32_lanes)
    }

    /// The issue slots of one real multiply-add.
    pub fn multiply(&self) -> f64 {
        let DeviceProperties { f32_lanes, f64_lanes, .. } = self.properties;
        if self.double { f64::from(f32_lanes) / f64::from(f64_lanes) } else { 1.0 }
    }

    /// The issue slots of weighing `samples` by one tap each.
    pub fn products(&self, samples: f64) -> f64 {
        samples * self.products_per_tap * self.multiply()
    }

    /// How many times the cycles of an H100 this GPU needs for floating-point work.
    pub fn slowdown(&self) -> f64 {
        match self.double {
            true => H100_F64_LANES / f64::from(self.properties.f64_lanes),
            false => H100_F32_LANES / f64::from(self.properties.f32_lanes),
        }
    }

    /// A launch of `threads` that each move `bytes` and fill `slots` issue slots.
    pub fn threads(&self, threads: f64, bytes: f64, slots: f64) -> f64 {
        let each = Self::overlapped(self.memory(bytes), self.arithmetic(slots));
        self.launch(threads * each, LATENCY_CYCLES + slots)
    }
}
