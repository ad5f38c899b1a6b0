//! Streams and memory that other CUDA code owns.

#![allow(unsafe_code)]

use std::ffi::c_void;

use bytemuck::Pod;

use super::copy::{Source, Target};
use super::handle::Device;
use super::view::{DeviceView, DeviceViewMut};
use crate::error::{Error, Result};
use crate::{exec, size};

impl Device {
    /// A device on GPU `ordinal` whose queue is the caller's `CUstream` or `cudaStream_t`.
    ///
    /// Every kernel and every copy to or from a view goes on that stream, in order with the
    /// caller's own work there. Null is the default stream. The result is a queue of its own, so
    /// it takes only buffers and views made with it or its clones.
    ///
    /// # Errors
    ///
    /// A stream from outside the GPU's primary context is refused, and so is the per-thread stream,
    /// which [`Prepared::enqueue_on`](crate::Prepared::enqueue_on) takes.
    ///
    /// # Safety
    ///
    /// `stream` must be a live stream, and stay so until the device, its clones, and all plans and
    /// buffers made with it have been dropped. firnace never destroys it.
    pub unsafe fn from_raw_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: by the caller's promise.
        Ok(Self::fixed(Some(unsafe { exec::adopt(ordinal, stream) }?)))
    }

    /// The `CUstream` that is this device's queue, for ordering other CUDA work with it.
    ///
    /// It is valid for as long as the device is. `None` unless the device is a GPU.
    pub fn raw_stream(&self) -> Option<*mut c_void> {
        self.queue()?.stream().raw()
    }

    fn check_raw<T>(&self, address: u64, len: usize) -> Result<()> {
        const { assert!(size_of::<T>() > 0, "a view's elements must take space") };
        if self.queue().is_none() {
            return Err(Error::unsupported("a device address on the CPU", "use a CUDA device"));
        }
        let end = u128::from(address) + size::bytes_of::<T>(len)? as u128;
        size::at_most("the end address of the view", end, usize::MAX)?;
        let alignment = 1 << size_of::<T>().trailing_zeros().min(4);
        if len > 0 && (address == 0 || !address.is_multiple_of(alignment)) {
            let what = format!("address {address:#x} for elements of {} bytes", size_of::<T>());
            return Err(Error::unsupported(what, "it must be aligned to their size, and not null"));
        }
        Ok(())
    }
}

impl<'a, T: Pod> DeviceView<'a, T> {
    /// Views `len` elements at a `CUdeviceptr` that other code allocated.
    ///
    /// # Errors
    ///
    /// The CPU is refused, and so is an address that is null or not aligned to the element's size.
    ///
    /// # Safety
    ///
    /// The memory must be readable in the primary context of `device`'s GPU. Whatever wrote it must
    /// have finished, or be queued on the device's stream. It must be neither freed nor written
    /// elsewhere until the work queued with this view has *finished*, which is later than `'a` ends.
    pub unsafe fn from_raw(device: &'a Device, address: u64, len: usize) -> Result<Self> {
        device.check_raw::<T>(address, len)?;
        Ok(Self { device, source: Source::Device(address), len })
    }
}

impl<'a, T: Pod> DeviceViewMut<'a, T> {
    /// Views `len` elements at a `CUdeviceptr` that other code allocated, to write.
    ///
    /// # Errors
    ///
    /// As for [`DeviceView::from_raw`].
    ///
    /// # Safety
    ///
    /// As for [`DeviceView::from_raw`]. The memory must also be writable, overlap no other view of
    /// the same call, and not be read elsewhere until the work queued with this view has finished.
    pub unsafe fn from_raw(device: &'a Device, address: u64, len: usize) -> Result<Self> {
        device.check_raw::<T>(address, len)?;
        Ok(Self { device, target: Target::Device(address), len })
    }
}
