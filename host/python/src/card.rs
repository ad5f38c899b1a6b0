//! Calls on another library's memory and stream.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use firnace::binding::{self, HeldBytes};
use firnace::{Device, DeviceView, DeviceViewMut, Prepared, Sample, Stored};
use pyo3::prelude::*;

use crate::design::{Job, with_sample};
use crate::driver::raw;
use crate::error::Result;

/// A handle borrows the device of its workspace for as long as it lives, so these are never dropped.
pub fn card(ordinal: usize) -> Result<&'static Device> {
    static CARDS: Mutex<BTreeMap<usize, &Device>> = Mutex::new(BTreeMap::new());
    let device = Device::cuda(ordinal)?;
    let mut cards = CARDS.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(cards.entry(ordinal).or_insert_with(|| Box::leak(Box::new(device))))
}

/// Elements in device memory.
#[derive(Clone, Copy)]
pub struct Span {
    pub address: u64,
    pub len: usize,
}

impl From<(u64, usize)> for Span {
    fn from((address, len): (u64, usize)) -> Self {
        Self { address, len }
    }
}

impl Span {
    /// # Safety
    ///
    /// As for [`DeviceView::from_raw`].
    pub unsafe fn view<E: Pod>(self, device: &Device) -> Result<DeviceView<'_, E>> {
        // SAFETY: by the caller's promise.
        Ok(unsafe { DeviceView::from_raw(device, self.address, self.len) }?)
    }

    /// # Safety
    ///
    /// As for [`DeviceViewMut::from_raw`].
    pub unsafe fn view_mut<E: Pod>(self, device: &Device) -> Result<DeviceViewMut<'_, E>> {
        // SAFETY: by the caller's promise.
        Ok(unsafe { DeviceViewMut::from_raw(device, self.address, self.len) }?)
    }
}

pub struct Call<'a> {
    device: &'static Device,
    stream: usize,
    input: Span,
    output: Span,
    workspace: Span,
    /// Their type, their rows and their address.
    taps: Option<(&'a str, [usize; 2], u64)>,
}

/// A [`Prepared`] of any types.
pub trait Ready: HeldBytes + Send {
    fn workspace_len(&self) -> usize;

    /// # Safety
    ///
    /// As for [`Prepared::enqueue_on`].
    unsafe fn enqueue(&mut self, call: Call<'_>) -> Result<()>;
}

impl<T: Sample, I: Stored, O: Stored> Ready for Prepared<'static, T, I, O> {
    fn workspace_len(&self) -> usize {
        binding::workspace_len(self)
    }

    unsafe fn enqueue(&mut self, call: Call<'_>) -> Result<()> {
        let Call { device, input, output, workspace, .. } = call;
        // SAFETY: by the caller's promise.
        unsafe {
            self.set_workspace(workspace.view_mut(device)?)?;
            if let Some((name, shape @ [rows, len], address)) = call.taps {
                let taps = Span { address, len: rows * len };
                with_sample!(name, H => {
                    let taps = taps.view::<H>(device)?.into_2d(shape, len)?;
                    Ok(self.set_taps_on(raw(call.stream), taps)?)
                })?;
            }
            Ok(self.enqueue_on(raw(call.stream), input.view(device)?, output.view_mut(device)?)?)
        }
    }
}

#[pyclass(frozen, module = "firnace._native")]
pub struct Handle {
    ready: Mutex<Box<dyn Ready>>,
    device: &'static Device,
    /// Of the input and the output.
    lengths: [usize; 2],
    #[pyo3(get)]
    workspace_bytes: usize,
    /// The memory of the tables that it keeps alive.
    #[pyo3(get)]
    held_bytes: usize,
    taps_type: String,
    taps_rows: [usize; 2],
}

impl Handle {
    pub fn new(
        ready: Box<dyn Ready>,
        device: &'static Device,
        lengths: [usize; 2],
        job: &Job,
    ) -> Self {
        let (taps_type, taps_rows) = (job.taps_type.clone(), job.rows());
        let (workspace_bytes, held_bytes) = (ready.workspace_len(), ready.held_bytes());
        let ready = Mutex::new(ready);
        Self { ready, device, lengths, workspace_bytes, held_bytes, taps_type, taps_rows }
    }
}

#[pymethods]
impl Handle {
    /// Queues a call, after new taps if there are any.
    fn enqueue(
        &self,
        py: Python<'_>,
        stream: usize,
        input: u64,
        output: u64,
        workspace: u64,
        taps: Option<u64>,
    ) -> Result<()> {
        let call = Call {
            device: self.device,
            stream,
            input: (input, self.lengths[0]).into(),
            output: (output, self.lengths[1]).into(),
            workspace: (workspace, self.workspace_bytes).into(),
            taps: taps.map(|address| (&*self.taps_type, self.taps_rows, address)),
        };
        // SAFETY: the stream is the current one of the library that owns the memory, which reuses
        // memory in that stream's order. A graph that captures the call keeps the handle alive.
        py.detach(|| unsafe {
            self.ready.lock().unwrap_or_else(PoisonError::into_inner).enqueue(call)
        })
    }
}
