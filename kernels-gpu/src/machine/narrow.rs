//! The types that a real number is stored as, and the conversions between the two.

use super::element::Element;
use super::half::{Bf16, F16};
use super::number::Real;

/// Half floats convert to and from `f32` only.
pub trait Narrow: Element {
    /// The value as an `R`, which is exact.
    fn widen<R: Real>(self) -> R;
    /// The nearest value, or the even one of two. Integers saturate, and take NaN as 0.
    fn narrow<R: Real>(value: R) -> Self;
}

impl<F: Real> Narrow for F {
    #[inline(always)]
    fn widen<R: Real>(self) -> R {
        match const { size_of::<R>() == size_of::<F>() } {
            true => R::from_parts(|_| self.part(0)),
            false => R::from_f64(self.to_f64()),
        }
    }

    #[inline(always)]
    fn narrow<R: Real>(value: R) -> Self {
        value.widen()
    }
}

macro_rules! narrow {
    ($($type:ty: $widen:expr, $single:expr, $narrow:expr;)*) => {$(
        impl Narrow for $type {
            #[inline(always)]
            fn widen<R: Real>(self) -> R {
                $widen(self)
            }

            #[inline(always)]
            fn narrow<R: Real>(value: R) -> Self {
                $narrow($single(value)) as _
            }
        }
    )*};
}

#[cfg(target_arch = "nvptx64")]
use super::ptx::float::{round_to_i8, round_to_i16, round_to_u8, round_to_u16};
// A cast from a float saturates as the GPU's instruction does.
#[cfg(not(target_arch = "nvptx64"))]
use self::{
    rounded as round_to_i8, rounded as round_to_i16, rounded as round_to_u8,
    rounded as round_to_u16,
};

#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn rounded(value: f32) -> f32 {
    value.round_ties_even()
}

/// An `f32` that rounds to the same small integer as `value`. The nearest one may be a tie where `value` is none.
#[inline(always)]
fn for_rounding<R: Real>(value: R) -> f32 {
    /// A sum of this size has no bits for a fraction.
    const ROUNDS: f64 = (3_u64 << 51) as f64;
    match const { size_of::<R>() == 8 } {
        true => (value.to_f64() + ROUNDS - ROUNDS).widen(),
        false => value.widen(),
    }
}

/// A small integer as an `R`.
#[inline(always)]
fn from_integer<R: Real>(integer: impl Into<f32> + Into<f64>) -> R {
    match const { size_of::<R>() == 8 } {
        true => Into::<f64>::into(integer).widen(),
        false => Into::<f32>::into(integer).widen(),
    }
}

narrow! {
    u8: from_integer, for_rounding, round_to_u8;
    i8: from_integer, for_rounding, round_to_i8;
    u16: from_integer, for_rounding, round_to_u16;
    i16: from_integer, for_rounding, round_to_i16;
    F16: |half: F16| half.to_f32().widen(), Narrow::widen::<f32>, F16::from_f32;
    Bf16: |half: Bf16| half.to_f32().widen(), Narrow::widen::<f32>, Bf16::from_f32;
}
