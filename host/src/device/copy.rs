//! Elements in host or device memory, and copies between them.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::handle::Device;
use crate::error::Result;
use crate::runtime::Rectangle;

/// Where elements are read from. An address belongs to the device at hand.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a, T> {
    Host(&'a [T]),
    Device(u64),
}

/// Where elements are written to.
pub(crate) enum Target<'a, T> {
    Host(&'a mut [T]),
    Device(u64),
}

/// Rows, and the distance between them.
pub(crate) type Pitched<Place> = (Place, usize);

fn advance<T>(address: u64, elements: usize) -> u64 {
    address + (elements * size_of::<T>()) as u64
}

impl<T> Source<'_, T> {
    pub fn skip(self, elements: usize) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&slice[elements..]),
            Self::Device(address) => Self::Device(advance::<T>(address, elements)),
        }
    }

    pub(crate) fn take(self, elements: usize) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&slice[..elements]),
            device => device,
        }
    }
}

impl<T> Target<'_, T> {
    pub fn skip(self, elements: usize) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&mut slice[elements..]),
            Self::Device(address) => Self::Device(advance::<T>(address, elements)),
        }
    }

    pub(crate) fn take(self, elements: usize) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&mut slice[..elements]),
            device => device,
        }
    }

    pub fn reborrow(&mut self) -> Target<'_, T> {
        match self {
            Self::Host(slice) => Target::Host(slice),
            Self::Device(address) => Target::Device(*address),
        }
    }

    pub(crate) fn as_source(&self) -> Source<'_, T> {
        match self {
            Self::Host(slice) => Source::Host(slice),
            Self::Device(address) => Source::Device(*address),
        }
    }
}

impl Device {
    /// Copies `count` rows of `len` elements, in queue order. With host memory on either side, it waits.
    pub(crate) fn copy_rows<T: Pod>(
        &self,
        [count, len]: [usize; 2],
        (source, source_pitch): (Source<'_, T>, usize),
        (target, target_pitch): (Target<'_, T>, usize),
    ) -> Result<()> {
        if count == 0 || len == 0 {
            return Ok(());
        }
        let rows = Rectangle::of::<T>(count, len, source_pitch, target_pitch);
        let stream = || self.gpu_queue().stream();
        match (source, target) {
            (Source::Host(source), Target::Host(target)) => {
                copy_on_host(cast_slice(source), cast_slice_mut(target), rows);
                Ok(())
            }
            (Source::Host(source), Target::Device(target)) => {
                stream().upload(cast_slice(source), target, rows)
            }
            (Source::Device(source), Target::Host(target)) => {
                stream().download(source, cast_slice_mut(target), rows)
            }
            (Source::Device(source), Target::Device(target)) => stream().copy(source, target, rows),
        }
    }
}

fn copy_on_host(source: &[u8], target: &mut [u8], rows: Rectangle) {
    for (from, to) in rows.offsets() {
        target[to..][..rows.bytes].copy_from_slice(&source[from..][..rows.bytes]);
    }
}
