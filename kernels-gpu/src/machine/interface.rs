//! The two traits that a kernel is written against.

use super::element::Element;
use super::number::Real;
use super::primitives::{AtomicPrimitive, WarpPrimitives};
use super::span::Span;

/// One thread of a one-dimensional launch, on a GPU or in the simulator. Only this crate implements it.
pub trait Thread: WarpPrimitives + Copy {
    /// A place in device memory.
    type Global<T: Element>: View<T>;
    /// A place in the block's shared memory.
    type Shared<T: Element>: View<T>;

    /// This thread's index in its block.
    fn index(self) -> u32;
    /// The number of threads in a block.
    fn block_size(self) -> u32;
    /// The index of this thread's block.
    fn block(self) -> u32;
    /// The number of blocks in the launch.
    fn blocks(self) -> u32;

    /// Waits for every thread of the block, and makes their stores visible.
    #[track_caller]
    fn sync_block(self);
    /// Like [`Thread::sync_block`], and tells whether any thread passed `true`.
    #[track_caller]
    fn sync_block_any(self, vote: bool) -> bool;
    /// Waits for the 32 threads of this warp, and makes their stores visible to each other.
    #[track_caller]
    fn sync_warp(self);

    /// `a * b + c`, rounded once. Nothing else is ever fused, so every machine gives the same bits.
    #[inline(always)]
    fn fma<R: Real>(self, a: R, b: R, c: R) -> R {
        a.fma(b, c)
    }

    /// Opens device memory that the host passed in, at its first element.
    fn global<T: Element>(self, span: Span<T>) -> Self::Global<T>;
    /// Opens the block's shared memory, `byte_offset` bytes in. It starts 16-byte aligned and unwritten.
    fn shared<T: Element>(self, byte_offset: u32) -> Self::Shared<T>;
}

/// A place in memory, through which a thread loads and stores by value.
///
/// A GPU checks nothing. The simulator checks every access, so test a kernel there first.
pub trait View<T: Element>: AtomicPrimitive<T> + Copy {
    /// The place `elements` further on. It may lie out of bounds until it is accessed.
    #[must_use]
    fn offset(self, elements: i64) -> Self;

    /// How many elements this place lies past a 16-byte boundary.
    fn misalignment(self) -> u32;

    /// Loads `N` elements from `index` on in one access of 1 to 16 bytes, aligned to its size.
    #[track_caller]
    fn load_array<const N: usize>(self, index: u32) -> [T; N];

    /// Stores `N` elements from `index` on in one access of 1 to 16 bytes, aligned to its size.
    #[track_caller]
    fn store_array<const N: usize>(self, index: u32, values: [T; N]);

    /// Loads one element.
    #[inline(always)]
    #[track_caller]
    fn load(self, index: u32) -> T {
        self.load_array::<1>(index)[0]
    }

    /// Stores one element.
    #[inline(always)]
    #[track_caller]
    fn store(self, index: u32, value: T) {
        self.store_array(index, [value]);
    }

    /// [`View::load_array`] from a table that this launch never writes, so that the load may move
    /// ahead of stores and barriers.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn look_up<const N: usize>(self, index: u32) -> [T; N] {
        self.load_array(index)
    }

    /// Hints that some block will soon load this element. It must be in bounds.
    #[track_caller]
    fn prefetch(self, index: u32);
}
