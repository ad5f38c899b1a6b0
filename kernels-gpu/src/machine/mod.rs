//! All that a kernel may ask of the machine it runs on.

pub mod element;
mod half;
mod interface;
mod narrow;
pub mod nowhere;
mod number;
pub mod primitives;
#[cfg(target_arch = "nvptx64")]
pub mod ptx;
#[cfg(all(feature = "simulator", not(target_arch = "nvptx64")))]
pub mod simulator;
mod span;

pub use element::Element;
pub use half::{Bf16, F16};
pub use interface::{Thread, View};
pub use narrow::Narrow;
pub use number::{Complex, Number, Plain, Real};
pub use primitives::Addend;
pub use span::Span;

/// `value`, which the compiler must take as new. What depends on it is then computed where it is
/// used, and not held in registers from the start.
#[inline(always)]
pub(crate) fn opaque(value: u32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    let value = ptx::moved(value);
    value
}

/// A 0 that not even the assembler can see through, as it can through [`opaque`]. It takes a few dozen cycles.
#[inline(always)]
pub(crate) fn unknown_zero() -> u32 {
    #[cfg(target_arch = "nvptx64")]
    return ptx::multiprocessor() >> 31;
    #[cfg(not(target_arch = "nvptx64"))]
    0
}

/// The high word of a product, as one instruction. LLVM would merge its shift with those that follow, and take several.
#[inline(always)]
pub(crate) fn high_product(a: u32, b: u32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    return ptx::high_product(a, b);
    #[cfg(not(target_arch = "nvptx64"))]
    return ((u64::from(a) * u64::from(b)) >> 32) as u32;
}
