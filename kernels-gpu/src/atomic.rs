//! Updates that any number of threads may make to one element at once, in device or shared memory.
//!
//! Each gives the element as it was before. They happen in no fixed order, and they order no other
//! access: a load or a store of the same element needs a barrier in between, or a launch of its own.
//! In device memory, list the elements as [`Footprint::any`](crate::Footprint::any).
//!
//! ```
//! use firnace_kernels::{Span, Thread, View, atomic};
//!
//! /// Appends the samples over 1 to `found`, and counts them in `count[0]`.
//! fn select(thread: impl Thread, samples: Span<f32>, found: Span<f32>, count: Span<u32>) {
//!     let sample = thread.global(samples).load(thread.index());
//!     if sample > 1.0 {
//!         let slot = atomic::add(thread.global(count), 0, 1);
//!         thread.global(found).store(slot, sample);
//!     }
//! }
//! ```

use crate::machine::primitives::Update;
use crate::{Addend, Plain, View};

/// The integers that have atomics: `u32`, `i32`, `u64` and `i64`.
pub trait Integer: Addend {}

impl Integer for u32 {}
impl Integer for i32 {}
impl Integer for u64 {}
impl Integer for i64 {}

/// Reads an element that other threads may be updating.
#[inline(always)]
#[track_caller]
pub fn load<T: Integer, V: View<T>>(view: V, index: u32) -> T {
    V::machine_atomic(view, index, Update::Keep, T::ZERO)
}

/// Adds `value` to an element.
///
/// The last bits of a sum of floats depend on the order, and so may differ from run to run. An `f32`
/// in device memory takes subnormal numbers as zeros, in the simulator as on a GPU.
#[inline(always)]
#[track_caller]
pub fn add<T: Addend, V: View<T>>(view: V, index: u32, value: T) -> T {
    V::machine_atomic(view, index, Update::Add, value)
}

/// Lowers an element to at most `value`.
#[inline(always)]
#[track_caller]
pub fn min<T: Integer, V: View<T>>(view: V, index: u32, value: T) -> T {
    V::machine_atomic(view, index, Update::Min, value)
}

/// Raises an element to at least `value`.
#[inline(always)]
#[track_caller]
pub fn max<T: Integer, V: View<T>>(view: V, index: u32, value: T) -> T {
    V::machine_atomic(view, index, Update::Max, value)
}

/// Replaces an element by `value`.
#[inline(always)]
#[track_caller]
pub fn exchange<T: Integer, V: View<T>>(view: V, index: u32, value: T) -> T {
    V::machine_atomic(view, index, Update::Exchange, value)
}

/// Replaces an element by `value` if it is `expected`. So it did if this gives `expected`.
///
/// ```
/// use firnace_kernels::{View, atomic};
///
/// /// An update that has no instruction.
/// fn set_bits(view: impl View<u32>, bits: u32) {
///     let mut expected = 0;
///     loop {
///         match atomic::compare_and_swap(view, 0, expected, expected | bits) {
///             found if found == expected => break,
///             found => expected = found,
///         }
///     }
/// }
/// ```
#[inline(always)]
#[track_caller]
pub fn compare_and_swap<T: Integer, V: View<T>>(view: V, index: u32, expected: T, value: T) -> T {
    V::machine_atomic(view, index, Update::ExchangeIf { expected }, value)
}
