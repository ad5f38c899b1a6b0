//! The kernels' numbers of twice the precision of `f64`, with the host's complex type.
//!
//! The crates for this add comparisons to `f64` itself, which breaks type inference in our users' programs.

use std::ops::{Add, Div, Mul, Sub};

use firnace_kernels::Complex;
use firnace_kernels::thread::wide;
use num_complex::Complex64;

#[derive(Clone, Copy)]
pub(super) struct Wide(wide::Wide<Complex<f64>>);

impl Wide {
    pub fn rounded(self) -> Complex64 {
        let Complex { re, im } = self.0.rounded();
        Complex64::new(re, im)
    }

    /// The sum of `terms`, of which a narrow filter's nearly cancel.
    pub fn total(terms: impl IntoIterator<Item = Complex64>) -> Self {
        terms.into_iter().fold(Self::default(), |sum, term| sum + term.into())
    }
}

impl Default for Wide {
    fn default() -> Self {
        Complex64::ZERO.into()
    }
}

impl From<Complex64> for Wide {
    fn from(value: Complex64) -> Self {
        Self(Complex::new(value.re, value.im).into())
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Wide {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl<F: Into<Self>> Mul<F> for Wide {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: F) -> Self {
        Self(self.0 * factor.into().0)
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let quotient = self.rounded().fdiv(divisor.rounded());
        Self::total([quotient, (self - divisor * quotient).rounded().fdiv(divisor.rounded())])
    }
}
