//! Host memory that a GPU reaches by itself.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::handle::Device;
use crate::error::Result;
use crate::runtime::{HostMemory, Pinned};
use crate::size::{self, Bytes};

/// A slice in page-locked host memory.
///
/// Pass it, or any part of it, wherever a slice is taken: the GPU then reads or writes it directly,
/// with no copy through staging memory. Pinning is slow and takes pages away from the system, so
/// allocate once and reuse. For the CPU it is ordinary memory.
///
/// ```
/// use firnace::{Device, Fir, PinnedBuffer};
///
/// let device = Device::auto();
/// let mut input = PinnedBuffer::<f32>::zeroed(&device, 3)?;
/// let mut output = PinnedBuffer::<f32>::zeroed(&device, 3)?;
/// input.copy_from_slice(&[1.0, 2.0, 3.0]);
/// Fir::new(&[2.0])?.plan(&device)?.apply_into(&input, &mut output)?;
/// assert_eq!(*output, [2.0, 4.0, 6.0]);
/// # Ok::<(), firnace::Error>(())
/// ```
pub struct PinnedBuffer<T> {
    memory: Box<dyn HostMemory>,
    element: PhantomData<T>,
}

impl<T: Pod> PinnedBuffer<T> {
    /// Allocates `len` zeros for use with `device`.
    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a buffer's elements must take space") };
        const { assert!(align_of::<T>() <= 16, "pinned memory is aligned to 16 bytes") };
        let bytes = size::bytes_of::<T>(len)?;
        let memory: Box<dyn HostMemory> = match device.queue() {
            Some(queue) => Box::new(Pinned::new(queue.gpu(), bytes)?),
            None => Box::new(Bytes::zeroed(bytes)?),
        };
        Ok(Self { memory, element: PhantomData })
    }
}

impl<T: Pod> Deref for PinnedBuffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.memory)
    }
}

impl<T: Pod> DerefMut for PinnedBuffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.memory)
    }
}

impl<T: Pod> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len()).finish()
    }
}
