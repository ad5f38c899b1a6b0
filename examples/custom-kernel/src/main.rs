//! Runs the kernels on the first GPU, or in the simulator if there is none.

use custom_kernel::{Histogram, PrefixSum, Sum};
use firnace::{Device, DeviceBuffer, Edge};

fn main() -> firnace::Result<()> {
    let device = Device::cuda(0).unwrap_or_else(|reason| {
        eprintln!("{reason}; using the simulator");
        Device::simulator()
    });
    let signal = [0.0, 0.0, 0.0, 35.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -7.0, 0.0];

    let smooth = custom_kernel::smooth()?.edge(Edge::Nearest).plan::<f32>(&device)?;
    println!("{}", smooth.explain(signal.len())?);
    println!("smoothed: {:.1?}", smooth.apply(&signal)?);
    println!("peaks:    {:?}", custom_kernel::peaks(&signal, &device)?);
    println!("exp:      {:.6?}", custom_kernel::exp(&device)?.apply(&[-1.0, 0.0, 1.0])?);

    let text = DeviceBuffer::from_slice(&device, b"abracadabra")?;
    let counts = Histogram::of(&text)?.run()?.to_vec()?;
    println!("a to d:   {:?}", &counts[b'a'.into()..=b'd'.into()]);
    let odd = DeviceBuffer::from_slice(&device, &[1, 3, 5, 7, 9])?;
    println!("sum:      {:?}", Sum::of(&odd)?.run()?.to_vec()?);
    println!("running:  {:?}", PrefixSum::of(&odd)?.run()?.to_vec()?);
    Ok(())
}
