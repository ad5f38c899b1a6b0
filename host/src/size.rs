//! Size arithmetic and allocation that give errors where the standard ones abort.

use std::ops::{Bound, Deref, DerefMut, Range};

use bytemuck::Zeroable;

use crate::error::{Error, Result};

/// The largest size or index anywhere in the library.
pub(crate) const LIMIT: usize = isize::MAX as usize;

/// `size`, if it is at most `limit`.
#[inline]
pub(crate) fn at_most(what: &'static str, size: u128, limit: usize) -> Result<usize> {
    if size > limit as u128 {
        return Err(Error::TooLarge { what, size, limit: limit as u128 });
    }
    Ok(size as usize)
}

/// The product of `factors`, if it is at most [`LIMIT`].
#[inline]
pub(crate) fn product(what: &'static str, factors: &[usize]) -> Result<usize> {
    let size = factors.iter().fold(1u128, |size, &factor| size.saturating_mul(factor as u128));
    at_most(what, size, LIMIT)
}

/// The bytes that `len` elements take.
#[inline]
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    product("the number of bytes", &[len, size_of::<T>()])
}

/// `len` zeros. A large vector's pages stay untouched until they are used.
pub(crate) fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = bytes_of::<T>(len)?;
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| Error::OutOfHostMemory { bytes })
}

/// Makes room for `more` values.
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = values.len().saturating_add(more).saturating_mul(size_of::<T>());
    values.try_reserve(more).map_err(|_| Error::OutOfHostMemory { bytes })
}

/// Makes `values` at least `len` long. It need not keep them.
pub(crate) fn grow<T: Zeroable>(values: &mut Vec<T>, len: usize) -> Result<()> {
    if values.len() < len {
        *values = zeros(len)?;
    }
    Ok(())
}

/// Each channel's share of a chunk.
pub(crate) fn per_channel(samples: usize, channels: usize) -> Result<usize> {
    if !samples.is_multiple_of(channels) {
        let what = format!("a chunk of {samples} samples for {channels} channels");
        return Err(Error::unsupported(what, "every channel must get as many samples"));
    }
    Ok(samples / channels)
}

/// Refuses `what` unless it has the shape that a call needs.
#[inline]
pub(crate) fn expect_shape(what: &'static str, expected: &[usize], found: &[usize]) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::shape(what, expected, found)) }
}

/// Ordinary memory, aligned to 16 so that it can hold any samples.
pub(crate) struct Bytes {
    blocks: Vec<AlignedChunk>,
    bytes: usize,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
struct AlignedChunk([u8; 16]);

impl Bytes {
    pub fn zeroed(bytes: usize) -> Result<Self> {
        Ok(Self { blocks: zeros(bytes.div_ceil(size_of::<AlignedChunk>()))?, bytes })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.blocks)[..self.bytes]
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.blocks)[..self.bytes]
    }
}

/// The size of the fewest equal parts of `total` that are `most` at most.
pub(crate) fn even_part(total: usize, most: usize) -> usize {
    total.div_ceil(total.div_ceil(most.max(1)))
}

/// The start and the end of a range. One without an end has it at `len`.
pub(crate) fn ends(start: Bound<&usize>, end: Bound<&usize>, len: usize) -> [usize; 2] {
    let start = match start {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match end {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    [start, end]
}

/// `0..total` in ranges that are `most` long at most.
pub(crate) fn parts(total: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..total).step_by(most).map(move |start| start..start + most.min(total - start))
}
