//! All that a kernel may ask of the machine it runs on.

pub mod nowhere;
mod number;
#[cfg(target_arch = "nvptx64")]
pub mod ptx;
#[cfg(all(feature = "simulator", not(target_arch = "nvptx64")))]
pub mod simulator;

use core::marker::PhantomData;

pub use number::{Complex, Number, Plain, Real};

mod sealed {
    pub trait Sealed {}
}

/// One thread of a one-dimensional launch, on a GPU or in the simulator. Only this crate implements it.
pub trait Thread: sealed::Sealed + Copy {
    /// A place in device memory.
    type Global<T: Plain>: View<T>;
    /// A place in the block's shared memory.
    type Shared<T: Plain>: View<T>;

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
    fn global<T: Plain>(self, span: Span<T>) -> Self::Global<T>;
    /// Opens the block's shared memory, `byte_offset` bytes in. It starts 16-byte aligned and unwritten.
    fn shared<T: Plain>(self, byte_offset: u32) -> Self::Shared<T>;
}

/// A place in memory, through which a thread loads and stores by value.
///
/// A GPU checks nothing. The simulator checks every access, so test a kernel there first.
pub trait View<T: Plain>: sealed::Sealed + Copy {
    /// The place `elements` further on. It may lie out of bounds until it is accessed.
    #[must_use]
    fn offset(self, elements: i64) -> Self;

    /// How many elements this place lies past a 16-byte boundary.
    fn misalignment(self) -> u32;

    /// Loads `N` elements from `index` on in one access of 4, 8 or 16 bytes, aligned to its size.
    #[track_caller]
    fn load_array<const N: usize>(self, index: u32) -> [T; N];

    /// Stores `N` elements from `index` on in one access of 4, 8 or 16 bytes, aligned to its size.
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

    /// Atomically raises an element to at least `value`. It is for views of `u32` only.
    #[doc(hidden)]
    #[track_caller]
    fn raise(self, index: u32, value: u32);
}

/// A run of elements in device memory, as a host passes it to a kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span<T> {
    address: u64,
    len: u64,
    element: PhantomData<T>,
}

impl<T> Span<T> {
    /// The `len` elements that start at a device address.
    pub const fn new(address: u64, len: u64) -> Self {
        Self { address, len, element: PhantomData }
    }

    /// The same elements as another type of their size, such as a host's complex numbers as
    /// [`Complex`]. Another size does not compile.
    ///
    /// ```
    /// use firnace_kernels::{Complex, Span};
    ///
    /// let pairs = Span::<[f32; 2]>::new(256, 10);
    /// assert_eq!(pairs.cast::<Complex<f32>>().len(), 10);
    /// ```
    ///
    /// ```compile_fail
    /// firnace_kernels::Span::<f32>::new(256, 10).cast::<f64>();
    /// ```
    pub const fn cast<U>(self) -> Span<U> {
        const { assert!(size_of::<T>() == size_of::<U>(), "a cast keeps the size of an element") };
        Span::new(self.address, self.len)
    }

    /// The device address of the first element.
    pub const fn address(self) -> u64 {
        self.address
    }

    /// The number of elements.
    pub const fn len(self) -> u64 {
        self.len
    }

    /// Whether there are no elements.
    pub const fn is_empty(self) -> bool {
        self.len == 0
    }
}
