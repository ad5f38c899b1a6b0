//! Filters `cust`'s buffers on `cust`'s stream, with no copy and no wait in between. It needs a GPU.

#![allow(unsafe_code)]

use std::error::Error;

use cust::memory::{AsyncCopyDestination, CopyDestination, DeviceBuffer};
use cust::stream::{Stream, StreamFlags};
use firnace::{Device, DeviceView, DeviceViewMut, Fir, Mode};

fn main() -> Result<(), Box<dyn Error>> {
    // This says why there is no GPU, where `cust` would panic on printing its error.
    Device::list()?;
    // `cust` takes the GPU's primary context, as firnace does.
    let _context = cust::quick_init()?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    let squares: Vec<f32> = (0..1000u16).map(|n| f32::from(n).powi(2)).collect();
    let mut input = DeviceBuffer::<f32>::zeroed(squares.len())?;
    let output = DeviceBuffer::<f32>::zeroed(squares.len() - 1)?;
    // SAFETY: `squares` outlives the wait below.
    unsafe { input.async_copy_from(&squares, &stream) }?;

    // SAFETY: the stream is declared before the device and the plan, so it outlives them.
    let device = unsafe { Device::from_raw_stream(0, stream.as_inner().cast()) }?;
    let plan = Fir::new(&[1.0, -1.0])?.mode(Mode::Valid).plan::<f32>(&device)?;
    // SAFETY: the upload is on the same stream, and both buffers are left alone until the wait.
    let (from, to) = unsafe {
        (
            DeviceView::from_raw(&device, input.as_device_ptr().as_raw(), input.len())?,
            DeviceViewMut::from_raw(&device, output.as_device_ptr().as_raw(), output.len())?,
        )
    };
    plan.enqueue(from, to)?;
    stream.synchronize()?;

    let mut differences = vec![0.0; output.len()];
    output.copy_to(&mut differences)?;
    println!("{device}: the squares differ by {:?} and so on", &differences[..4]);
    let odd_numbers = (0..999u16).map(|n| f32::from(2 * n + 1));
    if odd_numbers.eq(differences) { Ok(()) } else { Err("those are not the odd numbers".into()) }
}
