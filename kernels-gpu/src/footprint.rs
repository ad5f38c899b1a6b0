//! What a launch says that it writes.

use crate::{Element, Span};

/// Device memory that a launch writes. A GPU ignores it. The simulator holds the launch to it, and
/// reports any write outside the launch's footprints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub(crate) address: u64,
    pub(crate) run_bytes: u64,
    pub(crate) repeats: [(u64, u64); 2],
    pub(crate) required: bool,
}

impl Footprint {
    /// A span whose every element must be written exactly once.
    pub const fn of<T: Element>(span: Span<T>) -> Self {
        Self::exact(span.address(), span.len().saturating_mul(size_of::<T>() as u64), [(1, 0); 2])
    }

    /// Runs of `run_bytes` whose every byte must be written exactly once. The run at `address` is
    /// repeated along two axes, each given as `(count, pitch in bytes)`.
    pub const fn exact(address: u64, run_bytes: u64, repeats: [(u64, u64); 2]) -> Self {
        Self { address, run_bytes, repeats, required: true }
    }

    /// A span whose elements may be written any number of times, or not at all.
    pub const fn any<T: Element>(span: Span<T>) -> Self {
        Self { required: false, ..Self::of(span) }
    }
}
