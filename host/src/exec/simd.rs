//! `f32` and `f64` behind one trait, with the few vector operations that the CPU's filters need.

use bytemuck::Pod;
use firnace_kernels::Complex;
use firnace_kernels::thread::phasor::phasor;
use pulp::{Arch, Simd};

/// The most reals in a vector on any machine.
pub(crate) const MAX_LANES: usize = 16;

pub(crate) const CACHE_LINE: usize = 64;
/// How far ahead to fetch, so that memory works while the core computes.
pub(crate) const PREFETCH_BYTES: usize = 2048;

pub(crate) trait Real: rustfft::FftNum + Pod + Default + PartialOrd + Into<f64> {
    type Vector<S: Simd>: Pod;
    const NAN: Self;

    fn round_from(value: f64) -> Self;
    fn is_finite(self) -> bool;
    /// The high word of its magnitude. Those compare as the magnitudes do, with NaN above all.
    fn magnitude_word(self) -> u32;
    fn from_high_word(word: u32) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// A complex sample times the phasor of `phase`, with the kernels' own rounding.
    fn turned(sample: [Self; 2], phase: u64) -> [Self; 2];
    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    /// `a * b + c`, rounded once.
    fn fma<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
    /// Adds up a vector of samples, each of which has as many reals as `total`.
    fn add_up<S: Simd>(simd: S, samples: Self::Vector<S>, total: &mut [Self]);
    /// Multiplies each complex number in `values` by its counterpart in `factors`.
    fn multiply_complex<S: Simd>(simd: S, values: &mut [Self], factors: &[Self]);
}

macro_rules! real {
    ($real:ident, $vector:ident, $splat:ident, $fma:ident, $complex_mul:ident, $sum:ident, $complex_sum:ident) => {
        impl Real for $real {
            type Vector<S: Simd> = S::$vector;
            const NAN: Self = $real::NAN;

            #[inline(always)]
            fn round_from(value: f64) -> Self {
                value as _
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                self.abs() < $real::INFINITY
            }

            #[inline(always)]
            fn magnitude_word(self) -> u32 {
                (u64::from(self.abs().to_bits()) >> (8 * size_of::<Self>() - 32)) as u32
            }

            #[inline(always)]
            fn from_high_word(word: u32) -> Self {
                Self::from_bits((u64::from(word) << (8 * size_of::<Self>() - 32)) as _)
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                $real::mul_add(self, factor, addend)
            }

            #[inline(always)]
            fn turned([re, im]: [Self; 2], phase: u64) -> [Self; 2] {
                let Complex { re, im } = Complex::new(re, im) * phasor(phase);
                [re, im]
            }

            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }

            #[inline(always)]
            fn fma<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$fma(a, b, c)
            }

            #[inline(always)]
            fn add_up<S: Simd>(simd: S, samples: S::$vector, total: &mut [Self]) {
                if let [re, im] = total {
                    let sum = simd.$complex_sum(bytemuck::cast(samples));
                    (*re, *im) = (sum.re, sum.im);
                } else {
                    total[0] = simd.$sum(samples);
                }
            }

            #[inline(always)]
            fn multiply_complex<S: Simd>(simd: S, values: &mut [Self], factors: &[Self]) {
                let factors = bytemuck::cast_slice(factors);
                for (value, &factor) in bytemuck::cast_slice_mut(values).iter_mut().zip(factors) {
                    *value = simd.$complex_mul(*value, factor);
                }
            }
        }
    };
}

real!(f32, f32s, splat_f32s, mul_add_f32s, mul_e_c32s, reduce_sum_f32s, reduce_sum_c32s);
real!(f64, f64s, splat_f64s, mul_add_f64s, mul_e_c64s, reduce_sum_f64s, reduce_sum_c64s);

/// Runs an `#[inline(always)]` closure with the machine's best instructions.
///
/// Without this bound it might be an `FnMut`, which is called through a shim that is compiled without them.
#[inline(always)]
pub(crate) fn vectorised<V>(work: impl FnOnce() -> V) -> V {
    Arch::new().dispatch(work)
}

/// The largest magnitude, to six digits, or NaN if there is one.
pub(crate) fn level_of<R: Real>(reals: &[R]) -> R {
    R::from_high_word(vectorised(
        #[inline(always)]
        || reals.iter().fold(0, |level, real| level.max(real.magnitude_word())),
    ))
}

/// The reals in a vector.
#[inline(always)]
pub(crate) const fn lanes<R: Real, S: Simd>() -> usize {
    size_of::<R::Vector<S>>() / size_of::<R>()
}

/// The `count` vectors that start at `values[at]`.
#[inline(always)]
pub(crate) fn vectors<R: Real, S: Simd>(values: &[R], at: usize, count: usize) -> &[R::Vector<S>] {
    bytemuck::cast_slice(&values[at..at + count * lanes::<R, S>()])
}

#[inline(always)]
pub(crate) fn store<R: Real, S: Simd, const N: usize>(
    values: &mut [R],
    at: usize,
    vectors: [R::Vector<S>; N],
) {
    bytemuck::cast_slice_mut(&mut values[at..at + N * lanes::<R, S>()]).copy_from_slice(&vectors);
}

/// Asks for `values[at..at + len]` to be fetched into cache. That range may lie past the slice's end.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch<R>(values: &[R], at: usize, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        let start = values.as_ptr().wrapping_add(at).cast::<i8>();
        for line in 0..(len * size_of::<R>()).div_ceil(CACHE_LINE) {
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
                start.wrapping_add(line * CACHE_LINE),
            );
        }
    }
}
