//! The point on the unit circle at a phase, by FMAs alone, so that every machine gives the same bits.

use core::f64::consts::FRAC_PI_2;

use crate::{Complex, Real};

/// `1 / n!`, with the sign that it has in the series of the sine or the cosine.
const SERIES: [f64; 18] = {
    let (mut series, mut n) = ([1.0; 18], 2);
    while n < series.len() {
        series[n] = -series[n - 2] / (n * (n - 1)) as f64;
        n += 1;
    }
    series
};

/// A frequency shift. Both numbers are fractions of a turn, in units of 2^-64, and so never drift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Shift {
    /// The phase at sample 0.
    pub phase: u64,
    /// What each sample adds to it.
    pub step: u64,
}

impl Shift {
    /// This shift, with sample `index` counted as 0.
    #[inline(always)]
    #[must_use]
    pub fn from(self, index: i64) -> Self {
        Self { phase: self.phase.wrapping_add(self.step.wrapping_mul(index as u64)), ..self }
    }

    /// Whether it changes any sample.
    #[inline(always)]
    pub fn turns(self) -> bool {
        self.phase | self.step != 0
    }
}

/// A fraction of a turn in units of 2^-96, so that any 32-bit multiple of it is right to the last bit of an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Angle {
    high: u64,
    low: u32,
}

impl Angle {
    /// No turn.
    pub const ZERO: Self = Self { high: 0, low: 0 };

    /// `numerator / denominator` turns.
    pub const fn new(numerator: i64, denominator: u32) -> Self {
        let units =
            ((numerator.rem_euclid(denominator as i64) as u128) << 96) / denominator as u128;
        Self { high: (units >> 32) as u64, low: units as u32 }
    }

    /// The point at `multiple` times this angle.
    #[inline(always)]
    pub fn times<R: Real>(self, multiple: u32) -> Complex<R> {
        // Rounding up undoes the rounding down in `new`, so that quarter turns are exact.
        let carry = (u64::from(multiple) * u64::from(self.low) + u64::from(u32::MAX)) >> 32;
        phasor(self.high.wrapping_mul(multiple.into()).wrapping_add(carry))
    }
}

/// `exp(2 pi i phase / 2^64)`. It is exact at quarter turns.
#[inline(always)]
pub fn phasor<R: Real>(phase: u64) -> Complex<R> {
    let (high, is_single) = ((phase >> 32) as u32, const { size_of::<R>() == 4 });
    // What is left beside the nearest quarter turn.
    let angle = if is_single {
        let angle = (high << 2) as i32 as f32 * const { (FRAC_PI_2 / 4_294_967_296.0) as f32 };
        R::from_parts(|_| angle.to_bits().into())
    } else {
        R::from_f64((phase << 2) as i64 as f64 * const { FRAC_PI_2 / u64::MAX as f64 })
    };
    let (square, terms) = (angle * angle, if is_single { 5 } else { 9 });
    let [mut cosine, mut sine] = [SERIES[2 * terms - 2], SERIES[2 * terms - 1]].map(R::from_f64);
    // A plain loop, since a host would not inline `unroll!` into its vector code.
    for step in 2..terms + 1 {
        cosine = cosine.fma(square, R::from_f64(SERIES[2 * (terms - step)]));
        sine = sine.fma(square, R::from_f64(SERIES[2 * (terms - step) + 1]));
    }
    let (sine, quarters) = (sine * angle, high.wrapping_add(1 << 29) >> 30);
    let point =
        if quarters & 1 == 0 { Complex::new(cosine, sine) } else { Complex::new(-sine, cosine) };
    if quarters & 2 == 0 { point } else { -point }
}
