//! The driver's codes as errors that say what to do.
//!
//! `cust` folds many codes into one and can panic when it prints them, so only its success or
//! failure is used. The code comes from the forwarders.

use cust::error::CudaResult;
use cust::sys::CUresult;

use super::driver;
use crate::error::{Error, Result};

pub(super) const INVALID_VALUE: i32 = 1;
pub(super) const OUT_OF_MEMORY: i32 = 2;

/// The outcome of a call to the driver, raw or through `cust`.
pub(super) trait Outcome {
    type Value;

    /// Must follow the call directly, before another can fail on this thread.
    fn during(self, operation: &'static str) -> Result<Self::Value>;
}

impl Outcome for CUresult {
    type Value = ();

    #[inline]
    fn during(self, operation: &'static str) -> Result<()> {
        if self == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(operation)) }
    }
}

impl<T> Outcome for CudaResult<T> {
    type Value = T;

    fn during(self, operation: &'static str) -> Result<T> {
        self.map_err(|_| failure(operation))
    }
}

/// Whether the GPU is full or cannot compile a kernel, so that a call did it no harm.
pub(crate) fn is_unfit(code: i32) -> bool {
    matches!(code, OUT_OF_MEMORY | 209 | 218 | 221..=223)
}

#[cold]
fn failure(operation: &'static str) -> Error {
    let code = driver::last_failure();
    Error::Cuda { code, operation, advice: advice(code).to_owned() }
}

fn advice(code: i32) -> &'static str {
    match code {
        INVALID_VALUE => "the driver refused an argument",
        OUT_OF_MEMORY => "the GPU is out of memory; free some and try again",
        3 => "the driver is not initialised; CUDA does not work in the child of a fork",
        4 => "the driver is shutting down",
        34 => "libcuda is the toolkit's stub; take its stubs folder off the library path",
        46 => "the GPU is busy or unavailable; another process may hold it in exclusive mode",
        100 => "the driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
        101 => "there is no GPU of that number",
        201 | 709 => "the GPU's primary context was reset or destroyed by other code",
        209 => "the kernel was not built for this GPU",
        214 | 220 => "the hardware reported an uncorrectable error; restart the process",
        218 => "the driver cannot compile the PTX",
        221 => "the driver's PTX compiler is missing; install libnvidia-ptxjitcompiler",
        222 => "the PTX is newer than the driver; update the driver",
        223 => "compiling PTX is turned off; unset CUDA_DISABLE_PTX_JIT",
        400 => "a stream or other handle is not valid in the GPU's primary context",
        500 => "the PTX has no such entry, or the driver is too old to have a function",
        701 => "the kernel needs more registers or shared memory than the GPU has",
        226 => {
            "the GPU contained a hardware error or a bad access to another GPU's memory, and is \
             unusable until the process exits"
        }
        702 => {
            "a display's watchdog ended a long kernel, and the GPU is unusable until the process \
             exits; use a GPU with no display, or turn the watchdog off"
        }
        700 | 710 | 714..=719 => {
            "a kernel faulted, which leaves the GPU's context unusable until the \
             process exits; run the kernel in the simulator to find the cause"
        }
        802 => "the system is not ready; check that the fabric manager is running",
        803 => "the kernel module and libcuda are of different versions; reboot or reinstall",
        804 => {
            "libcuda is a forward-compatibility build, which this GPU does not support; take its \
             compat folder off the library path"
        }
        900..=908 => {
            "the stream is being captured into a graph, which allows no allocation or wait"
        }
        _ => "look this code up under CUresult in the CUDA driver's reference",
    }
}
