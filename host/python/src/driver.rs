//! What other libraries in this process have done with CUDA. Nothing here starts it.

use std::ffi::c_void;
use std::ptr;
use std::sync::mpsc::{self, Sender};
use std::sync::{LazyLock, OnceLock};
use std::thread;

use libloading::Library;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

type Pointer = *mut c_void;

pub fn raw(stream: usize) -> Pointer {
    ptr::with_exposed_provenance_mut(stream)
}

/// The driver, if something has loaded it.
fn driver() -> Option<&'static Library> {
    static DRIVER: OnceLock<Library> = OnceLock::new();
    DRIVER.get().or_else(|| {
        #[cfg(unix)]
        // SAFETY: a library that is already loaded runs no initialiser.
        let loaded = unsafe {
            libloading::os::unix::Library::open(
                Some("libcuda.so.1"),
                libc::RTLD_LAZY | libc::RTLD_NOLOAD,
            )
        };
        #[cfg(windows)]
        let loaded = libloading::os::windows::Library::open_already_loaded("nvcuda.dll");
        loaded.ok().map(|library| DRIVER.get_or_init(|| library.into()))
    })
}

/// Calls a function of the driver. It gives `None` if that fails, or if there is no driver.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> i32;
        static FUNCTION: OnceLock<Option<Function>> = OnceLock::new();
        let find = |driver: &Library| driver.get(stringify!($name)).ok().map(|symbol| *symbol);
        let function = driver().and_then(|driver| *FUNCTION.get_or_init(|| find(driver)));
        function.and_then(|function| (function($($argument),*) == 0).then_some(()))
    }};
}

/// The first GPU whose primary context is active.
pub fn card_in_use() -> Option<usize> {
    let mut count = 0;
    // SAFETY: the signature is that of `cuda.h`, and the driver writes one integer.
    unsafe { call!(cuDeviceGetCount(&mut count => *mut i32)) }?;
    let is_active = |&card: &i32| {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: as above, with one integer for each pointer.
        let outcome = unsafe {
            call!(cuDevicePrimaryCtxGetState(
                card => i32, &mut flags => *mut u32, &mut active => *mut i32
            ))
        };
        outcome.is_some() && active != 0
    };
    (0..count).find(is_active).map(|card| card as usize)
}

/// This thread's current GPU, as CuPy and PyTorch set it. Before they do, it is GPU 0.
#[pyfunction]
pub fn current_card() -> usize {
    let mut card = 0;
    // SAFETY: the signature is that of `cuda.h`, and the driver writes one integer.
    unsafe { call!(cuCtxGetDevice(&mut card => *mut i32)) }.map_or(0, |()| card as usize)
}

/// The graph that a live `stream` is being captured into. Neither CuPy nor PyTorch tells it.
fn graph_of(stream: usize) -> Option<Pointer> {
    const ACTIVE: u32 = 1;
    let (mut status, mut graph, unwanted) = (0, ptr::null_mut(), ptr::null_mut());
    // SAFETY: the stream is alive, and the driver writes one value to each pointer that is not null.
    unsafe {
        call!(cuStreamGetCaptureInfo_v2(
            raw(stream) => Pointer, &mut status => *mut u32, unwanted => Pointer,
            &mut graph => *mut Pointer, unwanted => Pointer, unwanted => Pointer
        ))
    }?;
    (status == ACTIVE).then_some(graph)
}

#[pyfunction]
pub fn is_captured(stream: usize) -> bool {
    graph_of(stream).is_some()
}

/// Drops what destroyed graphs held. The driver's own thread must call neither CUDA nor Python.
static RELEASED: LazyLock<Sender<Py<PyAny>>> = LazyLock::new(|| {
    let (sender, released) = mpsc::channel();
    thread::spawn(|| released.into_iter().for_each(|kept| _ = Python::try_attach(|_| drop(kept))));
    sender
});

/// # Safety
///
/// `kept` must come from `Box::into_raw`, and not be used again.
unsafe extern "C" fn release(kept: *mut Py<PyAny>) {
    // SAFETY: by the caller's promise.
    _ = RELEASED.send(*unsafe { Box::from_raw(kept) });
}

/// If `stream` is being captured, keeps `object` until the graph and all its replays are gone.
#[pyfunction]
pub fn keep_with_graph(stream: usize, object: Py<PyAny>) -> PyResult<()> {
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    const MOVE_REFERENCE: u32 = 1;
    let Some(graph) = graph_of(stream) else { return Ok(()) };
    LazyLock::force(&RELEASED);
    let (mut owner, kept) = (ptr::null_mut(), Box::into_raw(Box::new(object)));
    // SAFETY: the graph lives while it is captured. The driver calls `release` once, with the box.
    // After a failure the box leaks, which no replay can notice.
    let outcome = unsafe {
        call!(cuUserObjectCreate(
            &mut owner => *mut Pointer, kept => *mut Py<PyAny>,
            release => unsafe extern "C" fn(*mut Py<PyAny>), 1 => u32, NO_DESTRUCTOR_SYNC => u32
        ))
        .and_then(|()| {
            call!(cuGraphRetainUserObject(
                graph => Pointer, owner => Pointer, 1 => u32, MOVE_REFERENCE => u32
            ))
        })
    };
    outcome.ok_or_else(|| PyRuntimeError::new_err("the CUDA graph cannot own the filter's tables"))
}
