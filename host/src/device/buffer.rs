//! Memory on a device.

use std::fmt;
use std::ops::RangeBounds;

use bytemuck::Pod;

use super::copy::{Source, Target};
use super::handle::Device;
use super::view::{DeviceView, DeviceViewMut};
use super::view_2d::{DeviceView2, DeviceViewMut2};
use crate::error::Result;
use crate::runtime::{Allocator, Launcher, Memory};
use crate::size;

/// Elements that live on a [`Device`]. On the CPU that is ordinary memory, so one program serves both.
///
/// Dropping a buffer on a GPU waits for its device's queue, which may still be using it.
///
/// ```
/// use firnace::{Device, DeviceBuffer, Fir, Mode};
///
/// let device = Device::auto();
/// let plan = Fir::new(&[1.0, 10.0])?.mode(Mode::Full).plan::<f32>(&device)?;
/// let input = DeviceBuffer::from_slice(&device, &[1.0, 2.0, 3.0])?;
/// let mut output = DeviceBuffer::zeroed(&device, plan.output_len(input.len())?)?;
/// plan.enqueue(&input, &mut output)?;
/// assert_eq!(output.to_vec()?, [1.0, 12.0, 23.0, 30.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub struct DeviceBuffer<T> {
    storage: Storage<T>,
    len: usize,
    device: Device,
}

enum Storage<T> {
    Host(Vec<T>),
    Device(Memory),
}

impl<T: Pod> DeviceBuffer<T> {
    /// Allocates `len` zeros.
    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        let buffer = Self::allocate(device, len, Allocator::allocate_for_user)?;
        if let (Storage::Device(memory), Some(queue)) = (&buffer.storage, device.queue()) {
            Launcher::on(queue.stream()).fill_zero(memory.address(), memory.bytes())?;
        }
        Ok(buffer)
    }

    /// Allocates a copy of `values`.
    pub fn from_slice(device: &Device, values: &[T]) -> Result<Self> {
        let mut buffer = Self::allocate(device, values.len(), Allocator::allocate_for_user)?;
        buffer.copy_from_host(values)?;
        Ok(buffer)
    }

    /// Memory for the library's own use, with any contents, charged to the device's budget.
    pub(crate) fn budgeted(device: &Device, len: usize) -> Result<Self> {
        Self::allocate(device, len, Allocator::allocate)
    }

    fn allocate(
        device: &Device,
        len: usize,
        allocate: fn(&Allocator, usize) -> Result<Memory>,
    ) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a buffer's elements must take space") };
        let storage = match device.queue() {
            None => Storage::Host(size::zeros(len)?),
            Some(queue) => Storage::Device(allocate(&queue.allocator, size::bytes_of::<T>(len)?)?),
        };
        Ok(Self { storage, len, device: device.clone() })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// All elements, to read.
    pub fn view(&self) -> DeviceView<'_, T> {
        let source = match &self.storage {
            Storage::Host(values) => Source::Host(values),
            Storage::Device(memory) => Source::Device(memory.address()),
        };
        DeviceView { device: &self.device, source, len: self.len }
    }

    /// All elements, to write.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_, T> {
        let target = match &mut self.storage {
            Storage::Host(values) => Target::Host(values),
            Storage::Device(memory) => Target::Device(memory.address()),
        };
        DeviceViewMut { device: &self.device, target, len: self.len }
    }

    /// A range of elements, to read. It may start anywhere.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceView<'_, T>> {
        self.view().slice(range)
    }

    /// A range of elements, to write. It may start anywhere.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<DeviceViewMut<'_, T>> {
        self.view_mut().slice(range)
    }

    /// `[rows, columns]` elements whose rows start `pitch` elements apart, to read.
    pub fn view_2d(&self, shape: [usize; 2], pitch: usize) -> Result<DeviceView2<'_, T>> {
        self.view().into_2d(shape, pitch)
    }

    /// `[rows, columns]` elements whose rows start `pitch` elements apart, to write.
    pub fn view_2d_mut(
        &mut self,
        shape: [usize; 2],
        pitch: usize,
    ) -> Result<DeviceViewMut2<'_, T>> {
        self.view_mut().into_2d(shape, pitch)
    }

    /// Waits for queued work, and copies the elements to a new vector.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view().to_vec()
    }

    /// Waits for queued work, and copies the elements to a slice of the same length.
    pub fn copy_to_host(&self, target: &mut [T]) -> Result<()> {
        self.view().copy_to_host(target)
    }

    /// Waits for queued work, and overwrites the elements from a slice of the same length.
    pub fn copy_from_host(&mut self, source: &[T]) -> Result<()> {
        self.view_mut().copy_from_host(source)
    }
}

impl<'a, T: Pod> From<&'a DeviceBuffer<T>> for DeviceView<'a, T> {
    fn from(buffer: &'a DeviceBuffer<T>) -> Self {
        buffer.view()
    }
}

impl<'a, T: Pod> From<&'a mut DeviceBuffer<T>> for DeviceViewMut<'a, T> {
    fn from(buffer: &'a mut DeviceBuffer<T>) -> Self {
        buffer.view_mut()
    }
}

/// One row.
impl<'a, T: Pod> From<&'a DeviceBuffer<T>> for DeviceView2<'a, T> {
    fn from(buffer: &'a DeviceBuffer<T>) -> Self {
        buffer.view().into()
    }
}

/// One row.
impl<'a, T: Pod> From<&'a mut DeviceBuffer<T>> for DeviceViewMut2<'a, T> {
    fn from(buffer: &'a mut DeviceBuffer<T>) -> Self {
        buffer.view_mut().into()
    }
}

impl<T> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceBuffer")
            .field("len", &self.len)
            .field("device", &self.device)
            .finish()
    }
}
