//! Samples of any type as unsigned *keys* in the same order, so that a rank filter exists once for each width.

use crate::Element;
use crate::network::Ordered;

/// How the bits of a sample become its key: `(bits ^ (flip if the top bit is set)) * factor + offset`, which wraps around.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Keys {
    /// For floats, the bits of the magnitude, which count the other way in a negative one.
    pub flip: u64,
    /// 1, or -1 to reverse the order.
    pub factor: u64,
    /// It puts the least number at 0, and for floats turns the NaNs of both signs round to one end.
    pub offset: u64,
    /// The offset on the way back.
    pub inverse_offset: u64,
    /// The keys above this are NaNs.
    pub largest: u64,
    /// The key of a quiet NaN.
    pub nan: u64,
    /// The key of the constant past an array's ends.
    pub fill: u64,
    /// The size of a sample, in bytes.
    pub bytes: u32,
}

/// The bits of a sample, or its key.
pub trait Key: Element + Ordered + Ord + Into<u64> {
    /// The low bits of `value`.
    fn low(value: u64) -> Self;
    /// The key of these bits.
    #[must_use]
    fn key(self, keys: &Keys) -> Self;
    /// The bits of this key.
    #[must_use]
    fn bits(self, keys: &Keys) -> Self;
}

macro_rules! keys {
    ($($type:ty),*) => {$(
        impl Key for $type {
            #[inline(always)]
            fn low(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn key(self, keys: &Keys) -> Self {
                // No float is as small as a byte, and for integers all of it comes to this.
                if const { Self::BITS == 8 } {
                    return self ^ keys.offset as Self;
                }
                let sign = (self.cast_signed() >> (Self::BITS - 1)).cast_unsigned();
                (self ^ (sign & keys.flip as Self)).wrapping_mul(keys.factor as Self).wrapping_add(keys.offset as Self)
            }

            #[inline(always)]
            fn bits(self, keys: &Keys) -> Self {
                if const { Self::BITS == 8 } {
                    return self ^ keys.offset as Self;
                }
                let flipped = self.wrapping_mul(keys.factor as Self).wrapping_add(keys.inverse_offset as Self);
                flipped ^ ((flipped.cast_signed() >> (Self::BITS - 1)).cast_unsigned() & keys.flip as Self)
            }
        }
    )*};
}

keys!(u8, u16, u32, u64);
