//! Calls on another library's memory and stream.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::{LazyLock, Mutex, PoisonError};

use bytemuck::Pod;
use firnace::{Device, DeviceView, DeviceViewMut, Prepared, Sample, Stored};
use libloading::Library;
use pyo3::prelude::*;

use crate::design::{Job, with_sample};
use crate::error::Result;

/// A handle borrows the device of its workspace for as long as it lives, so these are never dropped.
pub fn card(ordinal: usize) -> Result<&'static Device> {
    static CARDS: Mutex<BTreeMap<usize, &Device>> = Mutex::new(BTreeMap::new());
    let device = Device::cuda(ordinal)?;
    let mut cards = CARDS.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(cards.entry(ordinal).or_insert_with(|| Box::leak(Box::new(device))))
}

pub fn raw(stream: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(stream)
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
pub trait Ready: Send {
    /// # Safety
    ///
    /// As for [`Prepared::enqueue_on`].
    unsafe fn enqueue(&mut self, call: Call<'_>) -> Result<()>;
}

impl<T: Sample, I: Stored, O: Stored> Ready for Prepared<'static, T, I, O> {
    unsafe fn enqueue(&mut self, call: Call<'_>) -> Result<()> {
        let Call { device, input, output, workspace, .. } = call;
        // SAFETY: by the caller's promise.
        unsafe {
            if let Some((name, shape @ [rows, len], address)) = call.taps {
                let taps = Span { address, len: rows * len };
                with_sample!(name, H => {
                    let taps = taps.view::<H>(device)?.into_2d(shape, len)?;
                    Ok(self.set_taps_on(raw(call.stream), taps)?)
                })?;
            }
            self.set_workspace(workspace.view_mut(device)?)?;
            Ok(self.enqueue_on(raw(call.stream), input.view(device)?, output.view_mut(device)?)?)
        }
    }
}

#[pyclass(frozen, module = "firnace._native")]
pub struct Handle {
    ready: Mutex<Box<dyn Ready>>,
    device: &'static Device,
    /// Of the input, the output and the workspace.
    lengths: [usize; 3],
    taps_type: String,
    taps_rows: [usize; 2],
}

impl Handle {
    pub fn new(
        ready: Box<dyn Ready>,
        device: &'static Device,
        lengths: [usize; 3],
        job: &Job,
    ) -> Self {
        let (taps_type, taps_rows) = (job.taps_type.clone(), job.rows());
        Self { ready: Mutex::new(ready), device, lengths, taps_type, taps_rows }
    }
}

#[pymethods]
impl Handle {
    #[getter]
    fn workspace_bytes(&self) -> usize {
        self.lengths[2]
    }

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
            workspace: (workspace, self.lengths[2]).into(),
            taps: taps.map(|address| (&*self.taps_type, self.taps_rows, address)),
        };
        // SAFETY: the stream is the current one of the library that owns the memory, which reuses
        // memory in that stream's order. The package keeps a captured handle for good.
        py.detach(|| unsafe {
            self.ready.lock().unwrap_or_else(PoisonError::into_inner).enqueue(call)
        })
    }
}

/// The number of the graph capture that a live `stream` is in, if any. Neither CuPy nor PyTorch tells it.
#[pyfunction]
pub fn capture_of(stream: usize) -> Option<u64> {
    type Query = unsafe extern "C" fn(*mut c_void, *mut u32, *mut u64) -> i32;
    const ACTIVE: u32 = 1;
    static DRIVER: LazyLock<Option<(Query, Library)>> = LazyLock::new(|| {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        // SAFETY: the driver's initialisers make no demands, and that is the function's signature.
        unsafe {
            let library = Library::new(name).ok()?;
            Some((*library.get("cuStreamGetCaptureInfo").ok()?, library))
        }
    });
    let ((query, _), mut status, mut number) = (DRIVER.as_ref()?, 0, 0);
    // SAFETY: the stream is alive, and the driver writes one value to each.
    let code = unsafe { query(raw(stream), &mut status, &mut number) };
    (code == 0 && status == ACTIVE).then_some(number)
}
