//! Safe wrappers around the kernels in `kernels/`.

mod histogram;
mod sums;

use firnace::{Device, DeviceBuffer, Fir, LoadedKernel, Polynomial, Result};
use firnace_kernels::Cover;
use my_kernels::{EXP, PEAKS, Peaks, SMOOTH, THREADS, WINDOW};

pub use histogram::Histogram;
pub use sums::{PrefixSum, Sum};

/// What `build.rs` compiled.
pub mod ptx {
    include!(concat!(env!("OUT_DIR"), "/ptx.rs"));
}

/// The smoothing filter. It takes modes, edges and batches like any other.
pub fn smooth() -> Result<Fir> {
    // SAFETY: build.rs compiled this PTX from the crate that declares the filter.
    unsafe { Fir::baked(&SMOOTH, ptx::module) }
}

/// The exponential series.
pub fn exp(device: &Device) -> Result<Polynomial<f64>> {
    // SAFETY: as above.
    unsafe { Polynomial::baked(&EXP, ptx::module, device) }
}

/// The largest magnitude in each whole window of `signal`.
pub fn peaks(signal: &[f32], device: &Device) -> Result<Vec<f32>> {
    let kernel = LoadedKernel::new(&PEAKS, ptx::module, device)?;
    let samples = DeviceBuffer::from_slice(device, signal)?;
    let mut peaks = DeviceBuffer::zeroed(device, signal.len().saturating_sub(WINDOW - 1))?;
    let (input, output) = (samples.view().span()?, peaks.view_mut().span()?);
    for part in Cover::Guard.parts::<THREADS>(output.len()) {
        let job = Peaks { input, output, part };
        // SAFETY: the PTX is this kernel's, both buffers are alive, and each window lies in the input.
        unsafe { kernel.launch(part.shape(), &job, &[part.footprint(output)])? };
    }
    peaks.to_vec()
}
