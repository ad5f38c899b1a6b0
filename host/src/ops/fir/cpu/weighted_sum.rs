//! The inner loop of every direct filter: a weighted sum of shifted copies of one array.
//!
//! ```text
//! output[i] = sum over j of weights[j] * values[offsets[j] + i]
//! ```
//!
//! Each output is one chain of FMAs from zero, in the order of `j`. So its bits depend neither on the lane
//! or register tile that it falls in, nor on the machine's vector width.

use bytemuck::Zeroable;
use pulp::{Arch, Simd, WithSimd};

use crate::array::InOut;
use crate::exec::simd::{MAX_LANES, Real, lanes, prefetch, store, vectors};

/// Enough sums in flight to hide an FMA's latency, and few enough for 16 registers.
const WIDE: usize = 12;
const NARROW: usize = 4;

pub(crate) struct WeightedSum<'a, R> {
    pub weights: &'a [R],
    /// With `Some(pitch)`, output `i` has weights of its own: `weights[j * pitch + i]`.
    pub lane_pitch: Option<usize>,
    pub values: &'a [R],
    pub offsets: &'a [usize],
    /// `Some(step)` promises that `offsets[j]` is `j * step`.
    pub even_step: Option<usize>,
    /// How far ahead to fetch the values and the output, where they are the caller's and so not in cache.
    pub ahead: Option<InOut<usize>>,
}

impl<R: Real> WeightedSum<'_, R> {
    /// `output` holds at least [`MAX_LANES`] values.
    pub fn write(self, output: &mut [R]) {
        debug_assert!(output.len() >= MAX_LANES);
        if self.offsets.is_empty() {
            return output.fill(R::zero());
        }
        Arch::new().dispatch(WriteSum { sum: self, output });
    }

    #[inline(always)]
    fn tile<S: Simd, const N: usize>(&self, simd: S, at: usize) -> [R::Vector<S>; N] {
        let mut sums = [Zeroable::zeroed(); N];
        let (values, weights) = (&self.values[at..], self.weights);
        if let Some(pitch) = self.lane_pitch {
            for (term, &offset) in self.offsets.iter().enumerate() {
                let weights = vectors::<R, S>(weights, term * pitch + at, N);
                let values = vectors::<R, S>(values, offset, N);
                for index in 0..N {
                    sums[index] = R::fma(simd, weights[index], values[index], sums[index]);
                }
            }
        } else {
            for (&weight, &offset) in weights.iter().zip(self.offsets) {
                let (weight, values) = (weight.splat(simd), vectors::<R, S>(values, offset, N));
                for index in 0..N {
                    sums[index] = R::fma(simd, weight, values[index], sums[index]);
                }
            }
        }
        sums
    }

    /// A wide tile with half the loads, where a vector is a whole number of steps long.
    ///
    /// Each odd sum then needs the very vector that its even neighbour needs `lag` terms later. So the odd
    /// sums run `lag` terms behind, and both use one load.
    #[inline(always)]
    fn staggered_tile<S: Simd>(
        &self,
        simd: S,
        at: usize,
        step: usize,
        lag: usize,
    ) -> [R::Vector<S>; WIDE] {
        let mut sums = [Zeroable::zeroed(); WIDE];
        let (weights, terms) = (self.weights, self.weights.len());
        let mut at = at;
        for &weight in &weights[..lag] {
            let (weight, values) = (weight.splat(simd), vectors::<R, S>(self.values, at, WIDE - 1));
            for pair in 0..WIDE / 2 {
                sums[2 * pair] = R::fma(simd, weight, values[2 * pair], sums[2 * pair]);
            }
            at += step;
        }
        for (&even, &odd) in weights[lag..].iter().zip(weights) {
            let (even, odd) = (even.splat(simd), odd.splat(simd));
            let values = vectors::<R, S>(self.values, at, WIDE - 1);
            for pair in 0..WIDE / 2 {
                sums[2 * pair] = R::fma(simd, even, values[2 * pair], sums[2 * pair]);
                sums[2 * pair + 1] = R::fma(simd, odd, values[2 * pair], sums[2 * pair + 1]);
            }
            at += step;
        }
        for &weight in &weights[terms - lag..] {
            let (weight, values) = (weight.splat(simd), vectors::<R, S>(self.values, at, WIDE - 1));
            for pair in 0..WIDE / 2 {
                sums[2 * pair + 1] = R::fma(simd, weight, values[2 * pair], sums[2 * pair + 1]);
            }
            at += step;
        }
        sums
    }
}

struct WriteSum<'a, R> {
    sum: WeightedSum<'a, R>,
    output: &'a mut [R],
}

impl<R: Real> WithSimd for WriteSum<'_, R> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { sum, output } = self;
        let (lanes, len) = (lanes::<R, S>(), output.len());
        let newest = sum.offsets[sum.offsets.len() - 1];
        let fetch_ahead = |output: &[R], at: usize| {
            if let Some(ahead) = sum.ahead {
                prefetch(sum.values, newest + at + ahead.input, WIDE * lanes);
                prefetch(output, at + ahead.output, WIDE * lanes);
            }
        };
        let mut at = 0;
        if let (Some(step), None) = (sum.even_step, sum.lane_pitch)
            && lanes.is_multiple_of(step)
            && lanes / step < sum.weights.len()
        {
            let lag = lanes / step;
            while at + WIDE * lanes <= len {
                fetch_ahead(output, at);
                store::<R, S, WIDE>(output, at, sum.staggered_tile(simd, at, step, lag));
                at += WIDE * lanes;
            }
        }
        while at + WIDE * lanes <= len {
            fetch_ahead(output, at);
            store::<R, S, WIDE>(output, at, sum.tile(simd, at));
            at += WIDE * lanes;
        }
        // The last tile steps back to end with the output, and writes some of the same bits again.
        while at + lanes < len && NARROW * lanes <= len {
            at = at.min(len - NARROW * lanes);
            store::<R, S, NARROW>(output, at, sum.tile(simd, at));
            at += NARROW * lanes;
        }
        while at < len {
            at = at.min(len - lanes);
            store::<R, S, 1>(output, at, sum.tile(simd, at));
            at += lanes;
        }
    }
}

/// One sum, with its terms spread over the lanes.
#[inline(always)]
pub(crate) fn dot<R: Real, S: Simd>(simd: S, weights: &[R], values: &[R]) -> R {
    const CHAINS: usize = 2;
    let group = CHAINS * lanes::<R, S>();
    let (whole, mut chains) = (weights.len() / group * group, [Zeroable::zeroed(); CHAINS]);
    for at in (0..whole).step_by(group) {
        let [weights, values] = [weights, values].map(|all| vectors::<R, S>(all, at, CHAINS));
        for chain in 0..CHAINS {
            chains[chain] = R::fma(simd, weights[chain], values[chain], chains[chain]);
        }
    }
    let mut sums = [R::zero(); CHAINS * MAX_LANES];
    store::<R, S, CHAINS>(&mut sums, 0, chains);
    for ((sum, &weight), &value) in sums.iter_mut().zip(&weights[whole..]).zip(&values[whole..]) {
        *sum = *sum + weight * value;
    }
    let mut half = group / 2;
    while half > 0 {
        for lane in 0..half {
            sums[lane] = sums[lane] + sums[half + lane];
        }
        half /= 2;
    }
    sums[0]
}
