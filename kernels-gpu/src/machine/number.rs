//! The numbers that kernels compute with.

use core::ops::{Add, Mul, Neg, Sub};

use super::element::Element;
use super::element::sealed::Parts;

/// The constant for zero, which every [`Element`] has.
pub trait Plain: Element {
    /// The value whose bits are all zero.
    const ZERO: Self = Self::ZERO_BITS;
}

impl<T: Element> Plain for T {}

/// A real or complex floating-point number.
pub trait Number: Plain + Add<Output = Self> + Sub<Output = Self> + Neg<Output = Self> {
    /// The type of its real part.
    type Real: Real;
    /// Not a number, in every part.
    const NAN: Self;

    /// Whether no part is infinite or NaN.
    fn is_finite(self) -> bool;
    /// `self * factor + addend` for a real factor, by one FMA a part.
    #[must_use]
    fn scale_add(self, factor: Self::Real, addend: Self) -> Self;
    /// `self * factor + addend`, by FMAs alone.
    #[must_use]
    fn fma(self, factor: Self, addend: Self) -> Self;
}

/// `f32` or `f64`.
pub trait Real: Number<Real = Self> + Mul<Output = Self> + PartialOrd {
    /// The nearest value to `value`.
    fn from_f64(value: f64) -> Self;
    /// The same value in `f64`.
    fn to_f64(self) -> f64;
}

macro_rules! real {
    ($type:ident) => {
        impl Number for $type {
            type Real = Self;
            const NAN: Self = $type::NAN;

            #[inline(always)]
            fn is_finite(self) -> bool {
                $type::is_finite(self)
            }

            #[inline(always)]
            fn scale_add(self, factor: Self, addend: Self) -> Self {
                self.fma(factor, addend)
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                #[cfg(target_arch = "nvptx64")]
                return core::$type::math::mul_add(self, factor, addend);
                #[cfg(not(target_arch = "nvptx64"))]
                return $type::mul_add(self, factor, addend);
            }
        }

        impl Real for $type {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as _
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    };
}

real!(f32);
real!(f64);

/// A complex number, laid out like `num_complex::Complex`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Complex<R> {
    /// The real part.
    pub re: R,
    /// The imaginary part.
    pub im: R,
}

impl<R: Real> Complex<R> {
    /// `re + i * im`.
    #[inline(always)]
    pub const fn new(re: R, im: R) -> Self {
        Self { re, im }
    }

    /// The complex conjugate.
    #[inline(always)]
    #[must_use]
    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// Both parts times `factor`.
    #[inline(always)]
    #[must_use]
    pub fn scale(self, factor: R) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }

    /// The square of its magnitude.
    #[inline(always)]
    pub fn norm_sqr(self) -> R {
        self.re.fma(self.re, self.im * self.im)
    }
}

impl<R: Real> Element for Complex<R> {}

impl<R: Real> Parts for Complex<R> {
    const ZERO_BITS: Self = Self::new(R::ZERO, R::ZERO);
    const PART_BYTES: usize = R::PART_BYTES;

    #[inline(always)]
    fn part(self, index: usize) -> u64 {
        if index == 0 { self.re.part(0) } else { self.im.part(0) }
    }

    #[inline(always)]
    fn from_parts(part: impl Fn(usize) -> u64) -> Self {
        Self::new(R::from_parts(|_| part(0)), R::from_parts(|_| part(1)))
    }
}

impl<R: Real> Number for Complex<R> {
    type Real = R;
    const NAN: Self = Self::new(R::NAN, R::NAN);

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.re.is_finite() & self.im.is_finite()
    }

    #[inline(always)]
    fn scale_add(self, factor: R, addend: Self) -> Self {
        Self::new(self.re.fma(factor, addend.re), self.im.fma(factor, addend.im))
    }

    #[inline(always)]
    fn fma(self, factor: Self, addend: Self) -> Self {
        let partial = self.scale_add(factor.re, addend);
        Self::new((-self.im).fma(factor.im, partial.re), self.re.fma(factor.im, partial.im))
    }
}

impl<R: Real> Add for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl<R: Real> Sub for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl<R: Real> Neg for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.re, -self.im)
    }
}

impl<R: Real> Mul for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::new(
            (-self.im).fma(other.im, self.re * other.re),
            self.re.fma(other.im, self.im * other.re),
        )
    }
}
