//! The class `Stream`. Chunks have a row for each channel.

use std::sync::{Arc, Mutex, PoisonError};

use firnace::{Device, Sample, Streaming};
use pyo3::prelude::*;

use crate::card::Span;
use crate::design::{Design, Job, Taps, with_sample};
use crate::driver::raw;
use crate::error::{Result, invalid};
use crate::host::{HostArray, typed, typed_mut};
use crate::interrupt::OnInterrupt::Wait;
use crate::plan::Place;

/// A [`Streaming`] of any type. No chunk means the end of the signal.
trait Running: Send {
    fn output_len(&self, chunk_len: Option<usize>) -> Result<usize>;
    fn explain(&self, chunk_len: usize) -> Result<String>;
    fn push(&mut self, chunk: Option<&[u8]>, output: &mut [u8]) -> Result<usize>;
    /// Each span is one of `rows` rows.
    ///
    /// # Safety
    ///
    /// As for [`Span::view`] and [`Span::view_mut`].
    unsafe fn enqueue(
        &mut self,
        on: (&Device, usize),
        chunk: Option<Span>,
        output: Span,
    ) -> Result<usize>;
}

impl<T: Sample> Running for Streaming<T> {
    fn output_len(&self, chunk_len: Option<usize>) -> Result<usize> {
        Ok(chunk_len.map_or_else(|| self.flush_len(), |len| self.output_len(len))?)
    }

    fn explain(&self, chunk_len: usize) -> Result<String> {
        Ok(self.explain(chunk_len)?.to_string())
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
        chunk: Option<Span>,
        output: Span,
    ) -> Result<usize> {
        let all = |row: Span| Span { len: rows * row.len, ..row };
        // SAFETY: by the caller's promise.
        let output =
            unsafe { all(output).view_mut(device) }?.into_2d([rows, output.len], output.len)?;
        let Some(row) = chunk else { return Ok(self.enqueue_flush(output)?) };
        // SAFETY: by the caller's promise.
        let chunk = unsafe { all(row).view(device) }?.into_2d([rows, row.len], row.len)?;
        Ok(self.enqueue(chunk, output)?)
    }
}

#[pyclass(frozen, module = "firnace._native")]
pub struct Stream {
    running: Arc<Mutex<Box<dyn Running>>>,
    device: Device,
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
    /// `queue` is a CUDA stream on the card `place`, with the object that keeps it alive.
    #[new]
    fn new(
        py: Python<'_>,
        job: Job,
        taps: Taps,
        channels: usize,
        place: Place,
        queue: Option<(usize, Py<PyAny>)>,
    ) -> Result<Self> {
        let (stream, owner) = queue.unzip();
        let (running, device) = Wait.run(py, move || {
            let device = match (&place, stream) {
                // SAFETY: its owner is kept until the device and all that was made with it are gone.
                (&Place::Card(ordinal), Some(stream)) => unsafe {
                    Device::from_raw_stream(ordinal, raw(stream))?
                },
                _ => place.device()?,
            };
            let design = job.design(Some(&taps), &device)?;
            let running =
                with_sample!(job.sample_type, T => start::<T>(&design, &device, channels));
            Ok((running?, device))
        })?;
        Ok(Self { running: Arc::new(Mutex::new(running)), device, channels, _owner: owner })
    }

    fn output_len(&self, py: Python<'_>, chunk_len: Option<usize>) -> Result<usize> {
        self.with(py, |running| running.output_len(chunk_len))
    }

    fn explain(&self, py: Python<'_>, chunk_len: usize) -> Result<String> {
        self.with(py, |running| running.explain(chunk_len))
    }

    /// One that `is_long` can be interrupted, and then leaves the stream as it was.
    fn push(
        &self,
        py: Python<'_>,
        chunk: Option<HostArray>,
        mut output: HostArray,
        is_long: bool,
    ) -> Result<()> {
        let running = self.running.clone();
        // The arrays come back, so that they are released under the GIL.
        let arrays = Wait.if_long(is_long).run(py, move || {
            let mut running = running.lock().unwrap_or_else(PoisonError::into_inner);
            running.push(chunk.as_ref().map(HostArray::bytes), output.bytes_mut()?)?;
            Ok((chunk, output))
        });
        arrays.map(drop)
    }

    /// Each array is given by its address and the length of a row.
    fn enqueue(
        &self,
        py: Python<'_>,
        chunk: Option<(u64, usize)>,
        output: (u64, usize),
    ) -> Result<usize> {
        let on = (&self.device, self.channels);
        // SAFETY: the package orders the device's stream with the one that owns the arrays, both ways.
        self.with(py, |running| unsafe {
            running.enqueue(on, chunk.map(Span::from), output.into())
        })
    }
}

fn start<T: Sample>(design: &Design, device: &Device, channels: usize) -> Result<Box<dyn Running>> {
    Ok(Box::new(match design {
        Design::Lines(fir, _) => fir.plan::<T>(device)?.streaming(channels)?,
        Design::Bands(bands) => bands.plan::<T>(device)?.streaming()?,
        _ => return Err(invalid("a stream runs along one axis")),
    }))
}
