//! What each machine provides for warps and atomics.
//!
//! These are functions without `self`, in traits that cannot be named from outside. A method of
//! `Thread` or `View` would hide one of the same name in a user's own extension trait.

use core::ops::Add;
use core::panic::Location;

use super::element::Element;

/// A place in a kernel's source, for the simulator's reports.
pub type SourceLine = &'static Location<'static>;

/// The threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// How a shuffle's operand names the lane to read from.
#[derive(Clone, Copy, PartialEq)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

/// Bit `i` of `lanes` says that lane `i` takes part.
pub trait WarpPrimitives: Sized {
    fn machine_shuffle(
        thread: Self,
        lanes: u32,
        shuffle: Shuffle,
        operand: u32,
        word: u32,
        line: SourceLine,
    ) -> u32;

    fn machine_ballot(thread: Self, lanes: u32, vote: bool, line: SourceLine) -> u32;
}

/// What an atomic does with its operand.
#[derive(Clone, Copy)]
pub enum Update<T> {
    Keep,
    Add,
    Min,
    Max,
    Exchange,
    ExchangeIf { expected: T },
}

pub trait AtomicPrimitive<T>: Sized {
    /// Gives the element as it was before.
    #[track_caller]
    fn machine_atomic(view: Self, index: u32, update: Update<T>, operand: T) -> T
    where
        T: Addend;
}

/// How the bits of an [`Addend`] are read.
#[derive(Clone, Copy, PartialEq)]
pub enum NumberKind {
    Unsigned,
    Signed,
    Float,
}

pub trait Arithmetic: PartialOrd {
    const KIND: NumberKind;

    /// The sum, which wraps around for integers.
    fn sum_of(a: Self, b: Self) -> Self;
}

/// What sums and atomics add up: `u32`, `i32`, `u64` and `i64`, which wrap around, and `f32` and `f64`.
pub trait Addend: Element + Arithmetic {}

macro_rules! addends {
    ($($($type:ty),+: $kind:ident, $add:ident;)*) => {$($(
        impl Addend for $type {}

        impl Arithmetic for $type {
            const KIND: NumberKind = NumberKind::$kind;

            #[inline(always)]
            fn sum_of(a: Self, b: Self) -> Self {
                a.$add(b)
            }
        }
    )+)*};
}

addends! {
    u32, u64: Unsigned, wrapping_add;
    i32, i64: Signed, wrapping_add;
    f32, f64: Float, add;
}
