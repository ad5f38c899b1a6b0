//! What work costs on a card, in cycles of its clock.
//!
//! Each family of kernels counts its own bytes and instructions, beside the measurements that the
//! counts are fitted to: `firnace bench` on an H100, in floors. This file scales them to any card.

use crate::array::Filter;
use crate::ops::fir::problem::Problem;
use crate::runtime::Facts;

/// The share of its peak bandwidth that a card reaches in a copy: 256 MiB take an H100 0.180 ms.
const COPY_EFFICIENCY: f64 = 0.89;

/// The gap between two launches, in microseconds.
const LAUNCH: f64 = 2.0;

/// The cycles of a multiprocessor for each sector and each cache line that a warp touches.
const SECTOR: f64 = 0.8;
const LINE: f64 = 0.5;

#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub facts: Facts,
    double: bool,
    /// The real multiply-adds of one tap on one sample.
    products_per_tap: f64,
    /// The same for a sample of the tap's own type.
    own_products: f64,
}

impl Costs {
    pub fn new(facts: Facts, filter: &Filter) -> Self {
        let products_per_tap = (filter.parts * filter.tap_parts) as f64;
        Self {
            facts,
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
        (SECTOR * gap.min(32.0 - size as f64) / 32.0 + LINE * gap.min(128.0) / 128.0) * size as f64
            / run
    }

    /// The issue slots that a problem's conversions add for each sample that is loaded.
    pub fn converting(problem: &Problem) -> f64 {
        let Problem { conversion, filter, .. } = problem;
        let shift = if conversion.shift.turns() { 26.0 } else { 0.0 };
        if conversion.is_none() { 0.0 } else { 6.0 * filter.parts as f64 + shift }
    }

    pub fn microseconds(&self, time: f64) -> f64 {
        time * f64::from(self.facts.megahertz)
    }

    /// A launch whose blocks take `busy` cycles in all, and `alone` each on an idle multiprocessor.
    pub fn launch(&self, busy: f64, alone: f64) -> f64 {
        self.microseconds(LAUNCH) + alone + busy / f64::from(self.facts.multiprocessors)
    }

    /// The cycles for which moving `bytes` keeps one multiprocessor busy.
    pub fn memory(&self, bytes: f64) -> f64 {
        let Facts { multiprocessors, megahertz, gigabytes_per_second, .. } = self.facts;
        let per_microsecond = COPY_EFFICIENCY * 1e3 * f64::from(gigabytes_per_second.max(1));
        bytes * f64::from(multiprocessors) * f64::from(megahertz) / per_microsecond
    }

    /// The same for threads that fill `slots` issue slots in all.
    pub fn arithmetic(&self, slots: f64) -> f64 {
        slots / f64::from(self.facts.lanes[0])
    }

    /// The issue slots of one real multiply-add.
    pub fn multiply(&self) -> f64 {
        let [single, double] = self.facts.lanes.map(f64::from);
        if self.double { single / double } else { 1.0 }
    }

    /// The issue slots of weighing `samples` by one tap each.
    pub fn products(&self, samples: f64) -> f64 {
        samples * self.products_per_tap * self.multiply()
    }

    /// How many times the cycles of an H100 this card needs for floating-point work.
    pub fn slowdown(&self) -> f64 {
        let h100_lanes = if self.double { 64.0 } else { 128.0 };
        h100_lanes / f64::from(self.facts.lanes[usize::from(self.double)])
    }

    /// A launch of `threads` that each move `bytes` and fill `slots` issue slots.
    pub fn threads(&self, threads: f64, bytes: f64, slots: f64) -> f64 {
        let each = Self::overlapped(self.memory(bytes), self.arithmetic(slots));
        self.launch(threads * each, 2000.0 + slots)
    }
}
