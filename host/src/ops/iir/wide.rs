//! Complex numbers in twice the precision of `f64`, as a value and its rounding error.
//!
//! The crates for this add comparisons to `f64` itself, which breaks type inference in our users' programs.

use std::ops::{Add, Div, Mul, Sub};

use num_complex::Complex64;

#[derive(Clone, Copy, Default)]
pub(super) struct Wide {
    value: Complex64,
    error: Complex64,
}

impl Wide {
    pub fn rounded(self) -> Complex64 {
        self.value + self.error
    }

    /// The sum of `terms`, of which a narrow filter's nearly cancel.
    pub fn total(terms: impl IntoIterator<Item = Complex64>) -> Self {
        terms.into_iter().fold(Self::default(), |sum, term| sum + term.into())
    }

    /// Exact, by Knuth's two-sum.
    fn sum(a: Complex64, b: Complex64) -> Self {
        let value = a + b;
        let from_b = value - a;
        Self { value, error: (a - (value - from_b)) + (b - from_b) }
    }

    /// Exact, since an FMA rounds once.
    fn product(a: Complex64, b: f64) -> Self {
        let value = a * b;
        Self {
            value,
            error: Complex64::new(a.re.mul_add(b, -value.re), a.im.mul_add(b, -value.im)),
        }
    }
}

impl From<Complex64> for Wide {
    fn from(value: Complex64) -> Self {
        Self { value, error: Complex64::ZERO }
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self { value, error } = Self::sum(self.value, other.value);
        Self::sum(value, error + self.error + other.error)
    }
}

impl Mul<Complex64> for Wide {
    type Output = Self;

    fn mul(self, factor: Complex64) -> Self {
        let turned = Complex64::new(-self.value.im, self.value.re);
        Self::product(self.value, factor.re)
            + Self::product(turned, factor.im)
            + (self.error * factor).into()
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(Self { value: -other.value, error: -other.error })
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self * other.value + (self.value * other.error).into()
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let quotient = self.rounded().fdiv(divisor.rounded());
        Self::sum(quotient, (self - divisor * quotient).rounded().fdiv(divisor.rounded()))
    }
}
