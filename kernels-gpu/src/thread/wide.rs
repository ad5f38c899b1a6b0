//! Real or complex numbers in twice the precision of `f64`, as a value and its rounding error.

use core::ops::{Add, Mul, Sub};

use crate::Complex;
use crate::block::segment::Packed;

/// The number `value + error`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the formula names the fields")]
pub struct Wide<T> {
    pub value: T,
    pub error: T,
}

impl<T: Packed<Real = f64>> Wide<T> {
    /// The nearest `T`.
    #[inline(always)]
    pub fn rounded(self) -> T {
        self.value + self.error
    }

    /// Exact, by Knuth's two-sum.
    #[inline(always)]
    fn sum(a: T, b: T) -> Self {
        let value = a + b;
        let from_b = value - a;
        Self { value, error: (a - (value - from_b)) + (b - from_b) }
    }

    /// Exact, since an FMA rounds once.
    #[inline(always)]
    fn product(a: T, b: f64) -> Self {
        let value = a.scale_add(b, T::ZERO);
        Self { value, error: a.scale_add(b, -value) }
    }
}

impl<T: Packed<Real = f64>> From<T> for Wide<T> {
    #[inline(always)]
    fn from(value: T) -> Self {
        Self { value, error: T::ZERO }
    }
}

impl<T: Packed<Real = f64>> Add for Wide<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let Self { value, error } = Self::sum(self.value, other.value);
        Self::sum(value, error + self.error + other.error)
    }
}

impl<T: Packed<Real = f64>> Sub for Wide<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.add(Self { value: -other.value, error: -other.error })
    }
}

impl<T: Packed<Real = f64>> Mul for Wide<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (own, factor) = (self.value.point(), other.value.point());
        let mut product = Self::product(self.value, factor.re);
        if const { T::PER_POINT == 1 } {
            product =
                product + Self::product(T::unpack(0, Complex::new(-own.im, own.re)), factor.im);
        }
        Self::sum(
            product.value,
            self.value.fma(other.error, self.error.fma(other.value, product.error)),
        )
    }
}
