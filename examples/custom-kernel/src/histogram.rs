//! Launches the histogram.

use firnace::{DeviceBuffer, LoadedKernel, Result};
use firnace_kernels::{Footprint, Shape, Span};
use my_kernels::histogram::{BINS, CLEAR, COUNT, Count};

use crate::ptx;

/// How often each value of a byte occurs in a buffer, modulo 2^32.
pub struct Histogram<'a> {
    bytes: &'a DeviceBuffer<u8>,
    counts: DeviceBuffer<u32>,
    clear: LoadedKernel<Span<u32>>,
    count: LoadedKernel<Count>,
}

impl<'a> Histogram<'a> {
    /// Loads the kernels and allocates the counts, on the buffer's device.
    pub fn of(bytes: &'a DeviceBuffer<u8>) -> Result<Self> {
        let device = bytes.device();
        Ok(Self {
            bytes,
            counts: DeviceBuffer::zeroed(device, BINS as usize)?,
            clear: LoadedKernel::new(&CLEAR, ptx::module, device)?,
            count: LoadedKernel::new(&COUNT, ptx::module, device)?,
        })
    }

    /// Queues the work, and gives the buffer that its 256 counts go to.
    pub fn run(&mut self) -> Result<&DeviceBuffer<u32>> {
        let counts = self.counts.view_mut().span()?;
        let job = Count { bytes: self.bytes.view().span()?, counts };
        // SAFETY: the PTX is these kernels', and both buffers are alive and, being whole, aligned.
        unsafe {
            self.clear.launch(Shape::new(1, BINS), &counts, &[Footprint::of(counts)])?;
            self.count.launch(job.shape(), &job, &[Footprint::any(counts)])?;
        }
        Ok(&self.counts)
    }
}
