//! Filters `cudarc`'s buffers on `cudarc`'s stream, with no copy and no wait in between. It needs a GPU.

#![allow(unsafe_code)]

use std::error::Error;

use cudarc::driver::{CudaContext, DevicePtr, DevicePtrMut};
use firnace::{Device, DeviceView, DeviceViewMut, Fir, Mode};

fn main() -> Result<(), Box<dyn Error>> {
    // This says why there is no GPU, where `cudarc` would panic.
    Device::list()?;
    // `cudarc` takes the GPU's primary context, as firnace does.
    let stream = CudaContext::new(0)?.new_stream()?;
    let squares: Vec<f32> = (0..1000u16).map(|n| f32::from(n).powi(2)).collect();
    let input = stream.clone_htod(&squares)?;
    let mut output = stream.alloc_zeros::<f32>(squares.len() - 1)?;

    // SAFETY: the stream is declared before the device and the plan, so it outlives them.
    let device = unsafe { Device::from_raw_stream(0, stream.cu_stream().cast()) }?;
    let plan = Fir::new(&[1.0, -1.0])?.mode(Mode::Valid).plan::<f32>(&device)?;
    {
        // When these guards drop, `cudarc` notes that work on its stream uses the buffers.
        let (from, _reading) = input.device_ptr(&stream);
        let (to, _writing) = output.device_ptr_mut(&stream);
        // SAFETY: all other work on the buffers, freeing included, is on the same stream.
        let (from, to) = unsafe {
            (
                DeviceView::from_raw(&device, from, squares.len())?,
                DeviceViewMut::from_raw(&device, to, squares.len() - 1)?,
            )
        };
        plan.enqueue(from, to)?;
    }
    let differences = stream.clone_dtoh(&output)?;
    stream.synchronize()?;

    println!("{device}: the squares differ by {:?} and so on", &differences[..4]);
    let odd_numbers = (0..999u16).map(|n| f32::from(2 * n + 1));
    if odd_numbers.eq(differences) { Ok(()) } else { Err("those are not the odd numbers".into()) }
}
