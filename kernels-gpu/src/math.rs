//! Functions of `f32` and `f64` that give the same bits on a GPU and on a host, NaN payloads aside.
//!
//! A `no_std` crate lacks most of the floats' own methods, and those of `std` differ between systems.
//! Here the square root and the roundings are exact, and single instructions or nearly so. The others
//! come from the `libm` crate, which is plain arithmetic in Rust.
//!
//! ```
//! use firnace_kernels::{Complex, math};
//!
//! fn polar(z: Complex<f32>) -> (f32, f32) {
//!     (math::sqrt(z.re * z.re + z.im * z.im), math::atan2(z.im, z.re))
//! }
//!
//! assert_eq!(polar(Complex::new(-3.0, 0.0)), (3.0, core::f32::consts::PI));
//! ```

use crate::Real;
#[cfg(target_arch = "nvptx64")]
use crate::machine::ptx::float as extremes;

/// What the GPU's instructions do.
#[cfg(not(target_arch = "nvptx64"))]
mod extremes {
    macro_rules! extremes {
        ($($name:ident: $type:ty, $wins:ident;)*) => {$(
            #[inline]
            pub fn $name(a: $type, b: $type) -> $type {
                if b.is_nan() || !a.is_nan() && a.total_cmp(&b).$wins() { a } else { b }
            }
        )*};
    }

    extremes! {
        min_f32: f32, is_lt;
        min_f64: f64, is_lt;
        max_f32: f32, is_gt;
        max_f64: f64, is_gt;
    }

    #[inline]
    pub fn larger_magnitude(a: f32, b: f32) -> f32 {
        max_f32(a.abs(), b.abs())
    }
}

pub(crate) use extremes::larger_magnitude;

/// The exact operations. Stable Rust has them in `std` only.
#[cfg(target_arch = "nvptx64")]
macro_rules! exact {
    ($type:ident, $name:ident) => {
        core::$type::math::$name
    };
}

#[cfg(not(target_arch = "nvptx64"))]
macro_rules! exact {
    ($type:ident, $name:ident) => {
        $type::$name
    };
}

macro_rules! functions {
    ($($(#[$attribute:meta])* $name:ident($($argument:ident),+) = $narrow:expr, $wide:expr;)*) => {$(
        $(#[$attribute])*
        #[inline(always)]
        #[must_use]
        pub fn $name<R: Real>($($argument: R),+) -> R {
            let bits = match const { size_of::<R>() } {
                4 => $narrow($(f32::from_bits($argument.part(0) as u32)),+).to_bits().into(),
                _ => $wide($(f64::from_bits($argument.part(0))),+).to_bits(),
            };
            R::from_parts(|_| bits)
        }
    )*};
}

functions! {
    /// The square root, correctly rounded.
    sqrt(x) = exact!(f32, sqrt), exact!(f64, sqrt);
    /// `1 / x`, correctly rounded.
    reciprocal(x) = f32::recip, f64::recip;
    /// The magnitude.
    abs(x) = f32::abs, f64::abs;
    /// The smaller number. It passes over a NaN, and takes -0 as less than 0, which `f32::min` leaves open.
    min(a, b) = extremes::min_f32, extremes::min_f64;
    /// The larger number. It passes over a NaN, and takes 0 as more than -0.
    max(a, b) = extremes::max_f32, extremes::max_f64;
    /// Rounds down.
    floor(x) = exact!(f32, floor), exact!(f64, floor);
    /// Rounds up.
    ceil(x) = exact!(f32, ceil), exact!(f64, ceil);
    /// Rounds towards zero.
    trunc(x) = exact!(f32, trunc), exact!(f64, trunc);
    /// Rounds to the nearest whole number, and halves away from zero.
    round(x) = exact!(f32, round), exact!(f64, round);
    /// Rounds to the nearest whole number, and halves to the even one. It is cheaper than [`round`].
    round_ties_even(x) = exact!(f32, round_ties_even), exact!(f64, round_ties_even);
    /// `e` to the power `x`.
    exp(x) = libm::expf, libm::exp;
    /// The natural logarithm.
    ln(x) = libm::logf, libm::log;
    /// The sine of `x` radians, however large.
    sin(x) = libm::sinf, libm::sin;
    /// The cosine of `x` radians, however large.
    cos(x) = libm::cosf, libm::cos;
    /// The angle of the point `(x, y)`, from -π to π.
    atan2(y, x) = libm::atan2f, libm::atan2;
}
