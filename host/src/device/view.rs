//! Borrowed runs of device memory.

use std::fmt;
use std::ops::{Bound, RangeBounds};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::copy::{Source, Target};
use super::handle::Device;
use crate::error::{Error, Result};
use crate::exec::Operands;
use crate::size;

/// Consecutive elements on a device, to read: what `&[T]` is to a vector.
#[derive(Clone, Copy)]
pub struct DeviceView<'a, T> {
    pub(crate) device: &'a Device,
    pub(crate) source: Source<'a, T>,
    pub(crate) len: usize,
}

/// Consecutive elements on a device, to write: what `&mut [T]` is to a vector.
pub struct DeviceViewMut<'a, T> {
    pub(crate) device: &'a Device,
    pub(crate) target: Target<'a, T>,
    pub(crate) len: usize,
}

impl<'a, T: Pod> DeviceView<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds them.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// The device address of the first element, for a kernel or another library. `None` on the CPU.
    pub fn address(&self) -> Option<u64> {
        match self.source {
            Source::Host(_) => None,
            Source::Device(address) => Some(address),
        }
    }

    /// A range of the elements.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (start, len) = resolve(range.start_bound(), range.end_bound(), self.len)?;
        Ok(Self { device: self.device, source: self.source.skip(start).take(len), len })
    }

    /// Waits for queued work, and copies the elements to a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = size::zeros(self.len)?;
        self.copy_to_host(&mut values)?;
        Ok(values)
    }

    /// Waits for queued work, and copies the elements to a slice of the same length.
    pub fn copy_to_host(&self, target: &mut [T]) -> Result<()> {
        size::expect_shape("the target", &[self.len], &[target.len()])?;
        self.device.copy_rows([1, self.len], (self.source, 0), (Target::Host(target), 0))
    }
}

impl<'a, T: Pod> DeviceViewMut<'a, T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds them.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// The device address of the first element, for a kernel or another library. `None` on the CPU.
    pub fn address(&self) -> Option<u64> {
        self.view().address()
    }

    /// Its elements, to read.
    pub fn view(&self) -> DeviceView<'_, T> {
        DeviceView { device: self.device, source: self.target.as_source(), len: self.len }
    }

    /// Its elements for a shorter time, to pass on without giving this view up.
    pub fn reborrow(&mut self) -> DeviceViewMut<'_, T> {
        DeviceViewMut { device: self.device, target: self.target.reborrow(), len: self.len }
    }

    /// A range of the elements.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let (start, len) = resolve(range.start_bound(), range.end_bound(), self.len)?;
        Ok(Self { device: self.device, target: self.target.skip(start).take(len), len })
    }

    /// Waits for queued work, and overwrites the elements from a slice of the same length.
    pub fn copy_from_host(&mut self, source: &[T]) -> Result<()> {
        self.overwrite(Source::Host(source), source.len())
    }

    /// Queues a copy from a view of the same length on the same device.
    pub fn copy_from<'s>(&mut self, source: impl Into<DeviceView<'s, T>>) -> Result<()> {
        let source = source.into();
        self.device.owns(source.device)?;
        self.overwrite(source.source, source.len)
    }

    fn overwrite(&mut self, source: Source<'_, T>, len: usize) -> Result<()> {
        size::expect_shape("the source", &[self.len], &[len])?;
        self.device.copy_rows([1, len], (source, 0), (self.target.reborrow(), 0))
    }
}

/// Checks that both views are `device`'s.
#[inline]
pub(crate) fn operands<'a, I: Pod, O: Pod>(
    device: &'a Device,
    input: DeviceView<'a, I>,
    output: DeviceViewMut<'a, O>,
) -> Result<Operands<'a>> {
    device.owns(input.device)?;
    device.owns(output.device)?;
    Ok(match (input.source, output.target) {
        (Source::Host(input), Target::Host(output)) => {
            Operands::Host { input: cast_slice(input), output: cast_slice_mut(output) }
        }
        (Source::Device(input), Target::Device(output)) => {
            Operands::Device { queue: device.gpu_queue(), input, output }
        }
        _ => unreachable!("one device keeps all its buffers in one kind of memory"),
    })
}

/// The start and length of a range within `0..len`.
fn resolve(start: Bound<&usize>, end: Bound<&usize>, len: usize) -> Result<(usize, usize)> {
    let [start, end] = size::ends(start, end, len);
    if start > end || end > len {
        return Err(Error::OutOfBounds { start, end, len });
    }
    Ok((start, end - start))
}

impl<T> fmt::Debug for DeviceView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceView").field("len", &self.len).field("device", self.device).finish()
    }
}

impl<T> fmt::Debug for DeviceViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceViewMut")
            .field("len", &self.len)
            .field("device", self.device)
            .finish()
    }
}
