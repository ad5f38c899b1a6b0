//! Numbers as kernels take them.

use firnace_kernels::block::fft::Radices;
use firnace_kernels::variants::BySize;
use firnace_kernels::{Kernel, Plain, Shape};
use num_complex::Complex64;

use crate::error::Result;
use crate::size;

/// A launch of as many blocks as the product of `counts`.
pub(crate) fn shape(counts: &[usize], threads: u32, shared_bytes: u32) -> Result<Shape> {
    Ok(Shape::new(count(counts)?, threads).with_shared_bytes(shared_bytes))
}

/// The product of `counts`, if one launch can number that many things.
pub(crate) fn count(counts: &[usize]) -> Result<u32> {
    let what = "the number of blocks in a launch";
    Ok(size::at_most(what, size::product(what, counts)? as u128, Shape::MAX_BLOCKS as usize)?
        as u32)
}

/// The samples in 16 bytes.
pub(crate) const fn vector<T>() -> usize {
    16 / size_of::<T>()
}

/// The nearest `T`, without the imaginary part if it is real.
pub(crate) fn rounded<T: Plain>(value: Complex64) -> T {
    T::from_parts(|index| {
        let part = if index == 0 { value.re } else { value.im };
        if T::PART_BYTES == 4 { (part as f32).to_bits().into() } else { part.to_bits() }
    })
}

/// The instance of a kernel for transforms of these `radices`.
pub(crate) fn of_size<A>(kernels: BySize<A>, radices: Radices) -> &'static Kernel<A> {
    let kernel = kernels.iter().find(|(other, _)| *other == radices);
    kernel.expect("a recipe takes its radices from such a list").1
}
