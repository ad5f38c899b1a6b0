//! The values that kernels load and store.

use core::fmt::Debug;

pub(super) mod sealed {
    /// A value as one or two scalar parts.
    pub trait Parts: Sized {
        /// The value whose bits are all zero.
        const ZERO_BITS: Self;
        /// The size of one part: 1, 2, 4 or 8.
        const PART_BYTES: usize = size_of::<Self>();
        const PARTS: usize = size_of::<Self>() / Self::PART_BYTES;

        /// The bits of one part, with zeros above them.
        fn part(self, index: usize) -> u64;
        /// The inverse of [`Parts::part`]. It ignores the bits above a part.
        fn from_parts(part: impl Fn(usize) -> u64) -> Self;
    }
}

/// What a [`View`](crate::View) can load and store: integers of 8 to 64 bits, `f32`, `f64`,
/// [`F16`](crate::F16), [`Bf16`](crate::Bf16) and [`Complex`](crate::Complex) numbers.
///
/// ```
/// use firnace_kernels::{Span, Thread, View};
///
/// /// Each thread converts four bytes, with one load and one store.
/// fn widen(thread: impl Thread, bytes: Span<u8>, floats: Span<f32>) {
///     let first = 4 * thread.index();
///     let values = thread.global(bytes).load_array::<4>(first);
///     thread.global(floats).store_array(first, values.map(f32::from));
/// }
/// ```
pub trait Element: sealed::Parts + Copy + Debug + PartialEq + Send + Sync + 'static {}

/// Makes elements of types of one part, given the unsigned integer of their size.
macro_rules! elements {
    ($($type:ty as $bits:ty: $to_bits:expr, $from_bits:expr;)*) => {$(
        impl $crate::machine::element::Element for $type {}

        impl $crate::machine::element::sealed::Parts for $type {
            const ZERO_BITS: Self = $from_bits(0);

            #[inline(always)]
            fn part(self, _: usize) -> u64 {
                $to_bits(self) as _
            }

            #[inline(always)]
            fn from_parts(part: impl Fn(usize) -> u64) -> Self {
                $from_bits(part(0) as $bits)
            }
        }
    )*};
}

pub(super) use elements;

elements! {
    u8 as u8: core::convert::identity, core::convert::identity;
    u16 as u16: core::convert::identity, core::convert::identity;
    u32 as u32: core::convert::identity, core::convert::identity;
    u64 as u64: core::convert::identity, core::convert::identity;
    i8 as u8: i8::cast_unsigned, u8::cast_signed;
    i16 as u16: i16::cast_unsigned, u16::cast_signed;
    i32 as u32: i32::cast_unsigned, u32::cast_signed;
    i64 as u64: i64::cast_unsigned, u64::cast_signed;
    f32 as u32: f32::to_bits, f32::from_bits;
    f64 as u64: f64::to_bits, f64::from_bits;
}

/// The bytes of one access, as they lie in memory. Those past its end are zero.
pub(crate) type Words = [u32; 4];

/// The size of an access of `N` elements.
#[cfg_attr(not(feature = "simulator"), allow(dead_code))]
pub(crate) const fn access_bytes<T, const N: usize>() -> usize {
    let bytes = size_of::<[T; N]>();
    assert!(matches!(bytes, 1 | 2 | 4 | 8 | 16), "one access moves 1, 2, 4, 8 or 16 bytes");
    bytes
}

#[inline(always)]
pub(crate) fn to_words<T: Element, const N: usize>(values: [T; N]) -> Words {
    let mut words = const { [0; 4] };
    for at in 0..N * T::PARTS {
        let (bits, byte) = (values[at / T::PARTS].part(at % T::PARTS), at * T::PART_BYTES);
        words[byte / 4] |= (bits as u32) << (byte % 4 * 8);
        if T::PART_BYTES == 8 {
            words[byte / 4 + 1] = (bits >> 32) as u32;
        }
    }
    words
}

/// Element number `index` of an access.
#[inline(always)]
pub(crate) fn from_words<T: Element>(words: &Words, index: usize) -> T {
    T::from_parts(
        #[inline(always)]
        |at| {
            let byte = (index * T::PARTS + at) * T::PART_BYTES;
            let high = if T::PART_BYTES == 8 { words[byte / 4 + 1] } else { 0 };
            u64::from(words[byte / 4] >> (byte % 4 * 8)) | u64::from(high) << 32
        },
    )
}
