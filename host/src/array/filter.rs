//! A filter without its taps.

use std::ops::Range;

use num_complex::Complex64;

use super::settings::{Edge, Method};
use crate::size::even_part;

pub(crate) const MAX_TAPS: usize = 1 << 26;
pub(crate) const MAX_RATE: usize = 1 << 24;

/// The settings of a plan, with its types as values, so that the backends are compiled only once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Filter {
    /// The taps in one filter, at least 1.
    pub len: usize,
    /// The number of filters.
    pub count: usize,
    /// How many of each filter's stored taps come before these. They are stored last first.
    pub skipped: usize,
    pub up: usize,
    pub down: usize,
    pub edge: Edge<Complex64>,
    pub method: Method,
    /// Whether the user asked for [`Method::Fft`], whose outputs then stand whatever their windows hold.
    pub is_plain: bool,
    /// Whether it gives some of a signal's outputs, and other calls may give theirs by another method.
    pub in_chunks: bool,
    /// Whether taps of zero are no part of a window.
    pub skips_zeros: bool,
    /// The exact sum of real taps in `f32`, if a GPU is to sum by parts. 1 also promises that none is negative.
    pub gain: Option<f64>,
    /// Whether it is a long mean of real samples with equal weights, which needs no look at its taps.
    pub is_box: bool,
    /// Whether it serves one call only, which must then repay its tables.
    pub once: bool,
    /// Whether it stands for the phases of an up-sampling filter.
    pub is_phase: bool,
    /// A recipe's own number of [partial sums](Self::partial_sums), where the filter [allows that](Self::sums_in_any_order).
    pub chains: Option<usize>,
    /// The size of a real number: 4 or 8.
    pub real_bytes: usize,
    /// The reals in a sample: 1 or 2.
    pub parts: usize,
    /// The reals in a tap: at most `parts`.
    pub tap_parts: usize,
}

impl Filter {
    /// One tap: each output depends on the real sample at its own index alone.
    pub fn pointwise(real_bytes: usize) -> Self {
        Self {
            len: 1,
            count: 1,
            skipped: 0,
            up: 1,
            down: 1,
            edge: Edge::Zero,
            method: Method::Direct,
            is_plain: false,
            in_chunks: false,
            skips_zeros: false,
            gain: None,
            is_box: false,
            once: false,
            is_phase: false,
            chains: None,
            real_bytes,
            parts: 1,
            tap_parts: 1,
        }
    }

    pub fn sample_bytes(&self) -> usize {
        self.parts * self.real_bytes
    }

    pub fn tap_bytes(&self) -> usize {
        self.tap_parts * self.real_bytes
    }

    /// The phases that have any taps.
    pub fn phases(&self) -> usize {
        self.up.min(self.len)
    }

    /// Whether it up-samples, and every phase has a tap.
    pub fn splits_into_phases(&self) -> bool {
        (2..=self.len).contains(&self.up)
    }

    /// The chains that a GPU splits each direct sum into, so that threads can share a long one.
    ///
    /// It depends on the rates alone, so that the bits do not depend on the kernel or the layout.
    pub fn partial_sums(&self) -> usize {
        self.chains.unwrap_or(match (self.up, self.down / self.up) {
            (1, down @ 6..) => down,
            (2.., ratio @ 12..) => 1 << ratio.ilog2().min(5),
            _ => 1,
        })
    }

    /// Whether each of those is one phase of a decimation. Otherwise they number a power of two.
    pub fn has_chains_of_phases(&self) -> bool {
        self.partial_sums() == self.down
    }

    /// Whether its direct sums need not give the bits of other kernels'.
    pub fn sums_in_any_order(&self) -> bool {
        self.method == Method::Auto && !self.sums_plateaus()
    }

    /// The chains that are added up together, so that blocks can share a very long sum.
    pub fn sums_per_block(&self) -> usize {
        let partial_sums = self.partial_sums();
        if partial_sums <= 128 { partial_sums } else { even_part(partial_sums, 64) }
    }

    /// Whether some flat windows may be summed directly, so that all must give that sum's very bits.
    pub fn sums_plateaus(&self) -> bool {
        self.in_chunks || self.skips_zeros
    }

    pub fn keeps_rate(&self) -> bool {
        (self.up, self.down) == (1, 1)
    }

    /// The most samples that one output reads.
    pub fn reach(&self) -> usize {
        self.len.div_ceil(self.up)
    }

    /// The phases repeat after this many outputs, and this many samples.
    pub fn period(&self) -> (usize, usize) {
        let divisor = num_integer::gcd(self.up, self.down);
        (self.up / divisor, self.down / divisor)
    }

    /// The samples under `outputs` outputs from `start` on, those past the signal's ends included.
    pub fn window(&self, start: i64, outputs: usize) -> Range<i64> {
        let after =
            |output: usize| (start + (output * self.down) as i64).div_euclid(self.up as i64) + 1;
        after(0) - self.reach() as i64..after(outputs - 1)
    }

    /// The length of the longest [`window`](Self::window) of that many outputs.
    pub fn span(&self, outputs: usize) -> usize {
        ((outputs - 1) * self.down).div_ceil(self.up) + self.reach()
    }

    /// The value past the signal's ends, where the edge rule has one.
    pub fn fill(&self) -> Complex64 {
        if let Edge::Constant(value) = self.edge { value } else { Complex64::ZERO }
    }
}
