//! Floats of 16 bits. They are formats for storage: arithmetic is done in `f32`.

use super::element::elements;

macro_rules! half_float {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(u16);

        impl $name {
            /// The value with these bits.
            #[inline(always)]
            pub const fn from_bits(bits: u16) -> Self {
                Self(bits)
            }

            /// The bits of this value.
            #[inline(always)]
            pub const fn to_bits(self) -> u16 {
                self.0
            }
        }

        impl PartialEq for $name {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl core::fmt::Debug for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                self.to_f32().fmt(f)
            }
        }

        elements! { $name as u16: $name::to_bits, $name::from_bits; }
    };
}

half_float! {
    /// An IEEE half-precision float, laid out like `half::f16`.
    ///
    /// ```
    /// use firnace_kernels::F16;
    ///
    /// assert_eq!(F16::from_f32(2049.0).to_f32(), 2048.0);
    /// assert_eq!(F16::from_f32(1e5).to_f32(), f32::INFINITY);
    /// ```
    F16
}

half_float! {
    /// A bfloat16, the upper half of an `f32`, laid out like `half::bf16`.
    ///
    /// ```
    /// use firnace_kernels::Bf16;
    ///
    /// assert_eq!(Bf16::from_f32(259.0).to_f32(), 260.0);
    /// ```
    Bf16
}

impl F16 {
    /// The nearest value, or the even one of two.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        Self(conversions::narrow(value))
    }

    /// The value as an `f32`, which is exact.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        conversions::widen(self.0)
    }
}

impl Bf16 {
    /// The nearest value, or the even one of two.
    // The instruction for this is newer than `sm_75`.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        Self(if value.is_nan() { NAN } else { shift_rounding(value.to_bits(), 16) as u16 })
    }

    /// The value as an `f32`, which is exact.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }
}

/// What a GPU makes of any NaN, in both formats.
const NAN: u16 = 0x7fff;

/// `bits >> count`, rounded to nearest even.
#[inline(always)]
fn shift_rounding(bits: u32, count: u32) -> u32 {
    let is_odd = bits >> count & 1;
    (bits + (1 << (count - 1)) - 1 + is_odd) >> count
}

#[cfg(target_arch = "nvptx64")]
use super::ptx::float as conversions;

/// What the GPU's two instructions do.
#[cfg(not(target_arch = "nvptx64"))]
mod conversions {
    const INFINITY: u16 = 0x7c00;
    /// The fraction bits that an `f32` has more.
    const EXTRA_BITS: u32 = 13;
    /// The difference of the exponents' biases, in the place of an `f32`'s exponent.
    const REBIAS: u32 = (127 - 15) << 23;
    /// Subnormal values count in steps of 2^-24, up to here.
    const SUBNORMALS: u16 = 1 << 10;
    const STEPS_PER_UNIT: f32 = (1 << 24) as f32;

    pub fn narrow(value: f32) -> u16 {
        let steps = value.abs() * STEPS_PER_UNIT;
        let magnitude = if value.is_nan() {
            return super::NAN;
        } else if steps < f32::from(SUBNORMALS) {
            steps.round_ties_even() as u16
        } else {
            let rounded = super::shift_rounding(value.abs().to_bits() - REBIAS, EXTRA_BITS);
            rounded.min(INFINITY.into()) as u16
        };
        u16::from(value.is_sign_negative()) << 15 | magnitude
    }

    pub fn widen(bits: u16) -> f32 {
        let magnitude = match bits & 0x7fff {
            steps @ ..SUBNORMALS => f32::from(steps) / STEPS_PER_UNIT,
            normal @ SUBNORMALS..INFINITY => {
                f32::from_bits((u32::from(normal) << EXTRA_BITS) + REBIAS)
            }
            INFINITY => f32::INFINITY,
            _ => f32::NAN,
        };
        if bits >> 15 == 0 { magnitude } else { -magnitude }
    }
}
