//! The types that have an order, and their keys.

use std::fmt::Debug;

use bytemuck::Pod;
use firnace_kernels::thread::keys::Keys;
use half::{bf16, f16};

mod sealed {
    use crate::ops::rank::order::Order;

    pub trait Sealed {
        #[doc(hidden)]
        const ORDER: Order;

        #[doc(hidden)]
        fn raw_bits(self) -> u64;
    }
}

/// A type that a [`RankFilter`](crate::RankFilter) takes: the integers of 8 to 64 bits, [`half::f16`], [`half::bf16`],
/// `f32` and `f64`. A mask is `u8`.
pub trait Ranked: sealed::Sealed + Pod + PartialOrd + Debug + Send + Sync {}

/// A [`Ranked`] type as a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order {
    bytes: usize,
    kind: NumberKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum NumberKind {
    Unsigned,
    Signed,
    /// With the bits of infinity.
    Float(u64),
}

macro_rules! ranked {
    ($($($type:ty as $bits:ty),+: $kind:expr;)*) => {$($(
        impl Ranked for $type {}

        impl sealed::Sealed for $type {
            const ORDER: Order = Order { bytes: size_of::<$type>(), kind: $kind };

            fn raw_bits(self) -> u64 {
                bytemuck::cast::<_, $bits>(self).into()
            }
        }
    )+)*};
}

ranked! {
    u8 as u8, u16 as u16, u32 as u32, u64 as u64: NumberKind::Unsigned;
    i8 as u8, i16 as u16, i32 as u32, i64 as u64: NumberKind::Signed;
    f16 as u16: NumberKind::Float(f16::INFINITY.to_bits() as u64);
    bf16 as u16: NumberKind::Float(bf16::INFINITY.to_bits() as u64);
    f32 as u32: NumberKind::Float(f32::INFINITY.to_bits() as u64);
    f64 as u64: NumberKind::Float(f64::INFINITY.to_bits());
}

impl Order {
    /// That of `E`.
    pub fn of<E: Ranked>() -> Self {
        E::ORDER
    }

    /// The size of a sample, in bytes.
    pub fn size(self) -> usize {
        self.bytes
    }

    pub(super) fn has_nan(self) -> bool {
        matches!(self.kind, NumberKind::Float(_))
    }

    /// Keys that rise with the samples, or fall if they are `reversed`. NaNs lie above all others, or below.
    pub(super) fn keys(self, fill: u64, reversed: bool, nans_lie_below: bool) -> Keys {
        let all = u64::MAX >> (64 - 8 * self.bytes);
        let (magnitude, factor) = (all >> 1, if reversed { u64::MAX } else { 1 });
        // After the flip, numbers lie in a range about 0 as signed integers, or else from 0 up.
        let (flip, least, greatest) = match self.kind {
            NumberKind::Unsigned => (0, 0, all),
            NumberKind::Signed => (0, !magnitude, magnitude),
            NumberKind::Float(infinity) => (magnitude, !infinity, infinity),
        };
        let (first, span) = (if reversed { greatest } else { least }, greatest.wrapping_sub(least));
        let lowest_key = if nans_lie_below { all - span } else { 0 };
        let offset = lowest_key.wrapping_sub(first.wrapping_mul(factor));
        let key = |bits: u64| {
            let flipped = if bits > magnitude { bits ^ flip } else { bits };
            flipped.wrapping_mul(factor).wrapping_add(offset) & all
        };
        Keys {
            flip,
            factor,
            offset,
            inverse_offset: offset.wrapping_mul(factor).wrapping_neg(),
            largest: lowest_key + span,
            nan: key(greatest | greatest >> 1),
            fill: key(fill),
            bytes: self.bytes as u32,
        }
    }
}
