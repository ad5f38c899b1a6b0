//! Calls to the driver, or to the mock, as another library in the process would make them.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use libloading::Library;

pub const PER_THREAD: usize = 2;

// SAFETY: the driver's initialisers make no demands.
static DRIVER: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new("libcuda.so.1") }.unwrap());

/// Calls a function whose arguments all travel in integer registers, and demands success.
#[track_caller]
pub fn call(name: &str, arguments: &[usize]) {
    let [a, b, c] = [0, 1, 2].map(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: the callers follow the driver's reference, and a function ignores spare registers.
    let code = unsafe {
        DRIVER.get::<unsafe extern "C" fn(usize, usize, usize) -> i32>(name).unwrap()(a, b, c)
    };
    assert_eq!(code, 0, "{name}");
}

/// Calls a function whose first argument receives a handle.
#[track_caller]
pub fn create(name: &str, arguments: &[usize]) -> usize {
    let mut handle = 0_usize;
    call(name, &[&[(&raw mut handle).expose_provenance()], arguments].concat());
    handle
}

/// Runs `work` with GPU 0's primary context current.
pub fn in_context<V>(work: impl FnOnce() -> V) -> V {
    call("cuInit", &[0]);
    call("cuCtxPushCurrent_v2", &[create("cuDevicePrimaryCtxRetain", &[0])]);
    let value = work();
    create("cuCtxPopCurrent_v2", &[]);
    value
}

/// A stream that does not wait for the null stream.
pub fn new_stream() -> usize {
    in_context(|| create("cuStreamCreate", &[1]))
}

pub fn raw(stream: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(stream)
}

/// The graph of what `work` queues on `stream`, captured in the strictest mode.
pub fn capture(stream: usize, work: impl FnOnce()) -> usize {
    let mut graph = 0_usize;
    in_context(|| call("cuStreamBeginCapture_v2", &[stream, 0]));
    work();
    in_context(|| call("cuStreamEndCapture", &[stream, (&raw mut graph).expose_provenance()]));
    graph
}
