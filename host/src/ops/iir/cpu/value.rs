//! The numbers that a recursion computes with.

use bytemuck::Pod;
use num_complex::Complex64;

/// `f64` under real coefficients, which take a complex line as two real ones, or else `Complex64`.
pub(crate) trait Value: Pod + Default + Send + Sync {
    const PARTS: usize;
    const NAN: Self;

    /// It drops the imaginary part for a real type.
    fn of(value: Complex64) -> Self;
    fn complex(self) -> Complex64;
    /// `self * factor + addend`, by FMAs alone.
    fn fma(self, factor: Self, addend: Self) -> Self;

    #[inline(always)]
    fn times(self, factor: Self) -> Self {
        self.fma(factor, Self::default())
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        let Complex64 { re, im } = self.complex();
        (re.abs() < f64::INFINITY) & (im.abs() < f64::INFINITY)
    }

    /// A state that has died away would linger in subnormal numbers, which are slow.
    #[inline(always)]
    fn flushed(self) -> Self {
        if self.complex().l1_norm() < f64::MIN_POSITIVE { Self::default() } else { self }
    }
}

impl Value for f64 {
    const PARTS: usize = 1;
    const NAN: Self = f64::NAN;

    #[inline(always)]
    fn of(value: Complex64) -> Self {
        value.re
    }

    #[inline(always)]
    fn complex(self) -> Complex64 {
        self.into()
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

impl Value for Complex64 {
    const PARTS: usize = 2;
    const NAN: Self = Self::new(f64::NAN, f64::NAN);

    #[inline(always)]
    fn of(value: Complex64) -> Self {
        value
    }

    #[inline(always)]
    fn complex(self) -> Complex64 {
        self
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::new(
            (-self.im).mul_add(factor.im, self.re.mul_add(factor.re, addend.re)),
            self.re.mul_add(factor.im, self.im.mul_add(factor.re, addend.im)),
        )
    }
}
