//! A box of keys, as the CPU's methods get it.

use bytemuck::{Pod, cast_slice_mut};
use firnace_kernels::thread::keys::Key;

use crate::array::{Dimension, PerAxis, Volume};
use crate::error::Result;
use crate::exec::pool::Buffer;
use crate::ops::rank::selection::Selection;
use crate::ops::rank::window::offset_of;
use crate::size;

/// A key that slices can be cast to.
pub(super) trait HostKey: Key + Pod {}

impl<K: Key + Pod> HostKey for K {}

pub(super) fn take<T: Pod>(buffer: &mut Buffer<u8>, len: usize) -> Result<&mut [T]> {
    Ok(cast_slice_mut(buffer.take(size::bytes_of::<T>(len)?)?))
}

/// A box of outputs, as it lies among its keys.
pub(super) struct Padded<'a> {
    pub selection: &'a Selection,
    /// Their input strides are those of the keys.
    pub volume: &'a Volume,
    pub strides: PerAxis<usize>,
    /// The number of keys, and of the places up to the last output's.
    pub len: usize,
    pub places: usize,
}

impl Padded<'_> {
    /// The offset of the sample with this row-major index in the window.
    pub fn offset(&self, index: usize) -> usize {
        offset_of(index, &self.volume.axes, &self.strides)
    }

    /// The window's slowest axis.
    pub fn slowest(&self) -> &Dimension {
        &self.volume.axes[self.volume.filtered().next().unwrap_or(0)]
    }
}
