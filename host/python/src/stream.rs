//! The class `Stream`. Chunks have a row for each channel.

use std::sync::{Arc, Mutex, PoisonError};

use firnace::{Device, DeviceView, DeviceViewMut, Sample, Streaming, binding};
use pyo3::prelude::*;

use crate::design::{Design, Taps, with_sample};
use crate::driver::raw;
use crate::error::Result;
use crate::host::{HostArray, typed, typed_mut};
use crate::interrupt::OnInterrupt::Wait;
use crate::plan::Place;

/// The address of rows on a GPU, and the length of one.
type Rows = (u64, usize);

/// A [`Streaming`] of any type. No chunk means the end of the signal.
trait Running: Send {
    fn output_len(&self, chunk_len: Option<usize>) -> Result<usize>;
    fn explain(&self, chunk_len: usize) -> Result<String>;
    fn delay(&self) -> f64;
    fn set_ratio(&mut self, ratio: f64, glide_len: usize) -> Result<()>;
    fn snapshot(&self) -> Result<(u64, Vec<f64>)>;
    fn restore(&mut self, pushed: u64, state: &[f64]) -> Result<()>;
    fn push(&mut self, chunk: Option<&[u8]>, output: &mut [u8]) -> Result<usize>;
    /// # Safety
    ///
    /// As for [`DeviceView::from_raw`] and [`DeviceViewMut::from_raw`].
    unsafe fn enqueue(
        &mut self,
        on: (&Device, usize),
        chunk: Option<Rows>,
        output: Rows,
    ) -> Result<usize>;
}

impl<T: Sample> Running for Streaming<T> {
    fn output_len(&self, chunk_len: Option<usize>) -> Result<usize> {
        Ok(chunk_len.map_or_else(|| self.flush_len(), |len| self.output_len(len))?)
    }

    fn explain(&self, chunk_len: usize) -> Result<String> {
        Ok(self.explain(chunk_len)?.to_string())
    }

    fn delay(&self) -> f64 {
        self.delay()
    }

    fn set_ratio(&mut self, ratio: f64, glide_len: usize) -> Result<()> {
        Ok(self.set_ratio(ratio, glide_len)?)
    }

    fn snapshot(&self) -> Result<(u64, Vec<f64>)> {
        Ok(self.snapshot()?)
    }

    fn restore(&mut self, pushed: u64, state: &[f64]) -> Result<()> {
        Ok(self.restore(pushed, state)?)
    }

    fn push(&mut self, chunk: Option<&[u8]>, output: &mut [u8]) -> Result<usize> {
        Ok(match chunk {
            Some(chunk) => self.push_into(typed(chunk)?, typed_mut(output)?),
            None => self.flush_into(typed_mut(output)?),
        }?)
    }

    unsafe fn enqueue(
        &mut self,
        (device, rows): (&Device, usize),
        chunk: Option<Rows>,
        output: Rows,
    ) -> Result<usize> {
        let (address, len) = output;
        // SAFETY: by the caller's promise.
        let output = unsafe { DeviceViewMut::from_raw(device, address, rows * len) }?
            .into_2d([rows, len], len)?;
        let Some((address, len)) = chunk else { return Ok(self.enqueue_flush(output)?) };
        // SAFETY: by the caller's promise.
        let chunk = unsafe { DeviceView::from_raw(device, address, rows * len) }?
            .into_2d([rows, len], len)?;
        Ok(self.enqueue(chunk, output)?)
    }
}

#[pyclass(frozen, module = "firnace._native")]
pub struct Stream {
    running: Arc<Mutex<Box<dyn Running>>>,
    device: Device,
    design: Design,
    channels: usize,
    /// Owns the CUDA stream, and so is dropped last.
    _owner: Option<Py<PyAny>>,
}

impl Stream {
    fn with<V: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut dyn Running) -> Result<V> + Send,
    ) -> Result<V> {
        py.detach(|| work(&mut **self.running.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[pymethods]
impl Stream {
    /// `queue` is a CUDA stream on the GPU `place`, with the object that keeps it alive.
    #[new]
    fn new(
        py: Python<'_>,
        design: Design,
        taps: Taps,
        channels: usize,
        place: Place,
        queue: Option<(usize, Py<PyAny>)>,
    ) -> Result<Self> {
        let (stream, owner) = queue.unzip();
        let (running, device, design) = Wait.run(py, move || {
            let device = match (&place, stream) {
                // SAFETY: its owner is kept until the device and all that was made with it are gone.
                (&Place::Card(ordinal), Some(stream)) => unsafe {
                    Device::from_raw_stream(ordinal, raw(stream))?
                },
                _ => place.device()?,
            };
            let plan = design.plan(Some(&taps), &device)?;
            let running: Box<dyn Running> =
                with_sample!(design.1.samples, T => Ok(Box::new(binding::streaming::<T>(&plan, channels)?) as _))?;
            Ok((running, device, design))
        })?;
        Ok(Self { running: Arc::new(Mutex::new(running)), device, design, channels, _owner: owner })
    }

    fn output_len(&self, py: Python<'_>, chunk_len: Option<usize>) -> Result<usize> {
        self.with(py, |running| running.output_len(chunk_len))
    }

    fn explain(&self, py: Python<'_>, chunk_len: usize) -> Result<String> {
        self.with(py, |running| running.explain(chunk_len))
    }

    fn delay(&self, py: Python<'_>) -> Result<f64> {
        self.with(py, |running| Ok(running.delay()))
    }

    fn set_ratio(&self, py: Python<'_>, ratio: f64, glide_len: usize) -> Result<()> {
        self.with(py, |running| running.set_ratio(ratio, glide_len))
    }

    fn snapshot(&self, py: Python<'_>) -> Result<(u64, Vec<f64>)> {
        self.with(py, |running| running.snapshot())
    }

    fn restore(&self, py: Python<'_>, pushed: u64, state: Vec<f64>) -> Result<()> {
        self.with(py, |running| running.restore(pushed, &state))
    }

    /// A long one can be interrupted, and then leaves the stream as it was.
    fn push(&self, py: Python<'_>, chunk: Option<HostArray>, mut output: HostArray) -> Result<()> {
        let bytes = chunk.as_ref().map_or(0, |chunk| chunk.bytes().len()).max(output.bytes().len());
        let (running, is_long) =
            (self.running.clone(), self.design.is_long(bytes / size_of::<f32>()));
        // The arrays come back, so that they are released under the GIL.
        let arrays = Wait.if_long(is_long).run(py, move || {
            let mut running = running.lock().unwrap_or_else(PoisonError::into_inner);
            running.push(chunk.as_ref().map(HostArray::bytes), output.bytes_mut()?)?;
            Ok((chunk, output))
        });
        arrays.map(drop)
    }

    fn enqueue(&self, py: Python<'_>, chunk: Option<Rows>, output: Rows) -> Result<usize> {
        let on = (&self.device, self.channels);
        // SAFETY: the package orders the device's stream with the one that owns the arrays, both ways.
        self.with(py, |running| unsafe { running.enqueue(on, chunk, output) })
    }
}
