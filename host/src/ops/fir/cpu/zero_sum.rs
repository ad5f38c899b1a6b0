//! Taps that sum to zero, such as a derivative's, give exactly zero on a plateau.
//!
//! A chain of FMAs leaves its rounding errors there, which a threshold at zero takes for an edge.

use super::weighted_sum::WeightedSum;
use crate::array::Filter;
use crate::exec::simd::{Real, vectorised};

/// The outputs whose windows are examined together.
const GROUP: usize = 128;

/// Taps whose direct sum of a flat window should be zero, and may not be.
#[derive(Clone, Copy)]
pub(super) struct ZeroSum {
    tap_parts: usize,
    /// A bound on that sum, over the magnitude of the window's sample.
    residue: f64,
}

impl ZeroSum {
    /// Only for a plan of one filter and one phase, where every output has all of the `taps`.
    pub fn of<R: Real>(filter: &Filter, taps: &[R]) -> Option<Self> {
        let Filter { len, count, up, tap_parts, .. } = *filter;
        if count > 1 || up > 1 {
            return None;
        }
        let taps = &taps[..len * tap_parts];
        let cancels = |part: usize| {
            let tap = |index: usize| -> f64 { taps[index * tap_parts + part].into() };
            // Mirrored taps come first, so that an antisymmetric filter cancels without rounding.
            let pairs: f64 = (0..len / 2).map(|index| tap(index) + tap(len - 1 - index)).sum();
            let middle = if len % 2 == 1 { tap(len / 2) } else { 0.0 };
            pairs + middle == 0.0
        };
        if !(0..tap_parts).all(cancels) || (tap_parts == 1 && never_rounds(taps)) {
            return None;
        }
        let eps = if size_of::<R>() == 4 { f64::from(f32::EPSILON) } else { f64::EPSILON };
        let norm: f64 = taps.iter().map(|&tap| f64::abs(tap.into())).sum();
        (norm > 0.0).then_some(Self { tap_parts, residue: taps.len() as f64 * eps * norm })
    }

    /// Sets those outputs of a sum over `values` to zero whose windows are flat.
    #[inline(always)]
    fn clear<R: Real>(self, values: &[R], offsets: &[usize], outputs: &mut [R]) {
        let (residue, len) = (R::round_from(self.residue), outputs.len());
        let oldest = values[offsets[0]..].iter().zip(&values[offsets[self.tap_parts - 1]..]);
        let mut residues = 0;
        for (&output, (&plain, &rotated)) in outputs.iter().zip(oldest) {
            let is_small = output.abs() <= residue * (plain.abs() + rotated.abs());
            residues |= u32::from(is_small & (output != R::zero()));
        }
        if residues == 0 {
            return;
        }
        let mut changes = [R::zero(); GROUP];
        for (&own, &next) in offsets.iter().zip(&offsets[self.tap_parts..]) {
            let pairs = values[own..][..len].iter().zip(&values[next..][..len]);
            for (change, (&own, &next)) in changes.iter_mut().zip(pairs) {
                *change = *change + (own - next).abs();
            }
        }
        for (output, change) in outputs.iter_mut().zip(changes) {
            *output = if change == R::zero() { change } else { *output };
        }
    }
}

/// Whether each running sum of the taps is zero or a power of two, as a central difference's is.
fn never_rounds<R: Real>(taps: &[R]) -> bool {
    let mut sum = 0_f64;
    taps.iter().all(|&tap| {
        sum += Into::<f64>::into(tap);
        sum.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
    })
}

/// [`WeightedSum::write`], for weights that may have a `zero_sum`.
pub(super) fn write<R: Real>(sum: WeightedSum<'_, R>, zero_sum: Option<ZeroSum>, output: &mut [R]) {
    let (values, offsets) = (sum.values, sum.offsets);
    sum.write(output);
    let Some(zero_sum) = zero_sum else { return };
    vectorised(
        #[inline(always)]
        || {
            for (group, outputs) in output.chunks_mut(GROUP).enumerate() {
                zero_sum.clear(&values[group * GROUP..], offsets, outputs);
            }
        },
    );
}
