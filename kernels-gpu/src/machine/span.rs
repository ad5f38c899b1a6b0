//! Device memory as an argument.

use core::marker::PhantomData;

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

    /// The span's elements as another type of their size, such as a host's complex numbers as
    /// [`Complex`](crate::Complex). Another size does not compile.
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
