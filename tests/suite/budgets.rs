//! A memory budget that is too small names one that is enough.

use firnace::design::{Band, butterworth};
use firnace::ndarray::{Array2, Axis};
use firnace::{
    Channelizer, Complex, Device, DeviceBuffer, Error, Fir, FirNd, Method, Padding, PlanNd, Result,
};

use crate::common::{gpus, noise};

/// `job` fails in the smallest budgets, and wherever it fails, it runs in the one that it names.
#[track_caller]
fn names_enough(job: impl Fn(&Device) -> Result<()>) {
    for device in gpus() {
        for budget in [0, 1000, 30_000, 100_000] {
            match job(&device.with_memory_budget(budget)) {
                Err(Error::Budget { needed, budget: named, .. }) => {
                    assert_eq!(named, budget);
                    assert!(needed < 64 << 20, "{needed} bytes are no help");
                    let second = job(&device.with_memory_budget(needed));
                    assert!(second.is_ok(), "after {budget} bytes: {second:?}");
                }
                outcome => assert!(outcome.is_ok() && budget > 1000, "in {budget}: {outcome:?}"),
            }
        }
    }
}

fn filters() -> [Fir; 3] {
    let rows = Array2::from_shape_vec((5, 300), noise::<f32>(1500, 1)).unwrap();
    [
        Fir::new(&noise::<f32>(2000, 1)).unwrap().method(Method::Direct).rate(1, 50),
        Fir::new(&noise::<f32>(3000, 1)).unwrap().method(Method::Fft),
        Fir::bank(rows.view()).unwrap().method(Method::Fft),
    ]
}

#[test]
fn for_calls_on_the_host_and_on_the_device() {
    let signal = noise::<f32>(9000, 2);
    for fir in filters() {
        names_enough(|device| fir.plan(device)?.apply(&signal).map(drop));
        names_enough(|device| fir.plan::<f32>(device)?.prepare(&[1, 9000], Axis(1)).map(drop));
        names_enough(|device| {
            let (plan, input) = (fir.plan(device)?, DeviceBuffer::from_slice(device, &signal)?);
            let outputs = fir.plan(&Device::cpu())?.apply(&signal)?.len();
            plan.enqueue(&input, &mut DeviceBuffer::<f32>::zeroed(device, outputs)?)
        });
    }
}

#[test]
fn for_a_stream_and_all_its_chunks() {
    let signal = noise::<f32>(2 * 9000, 2);
    for fir in filters() {
        names_enough(|device| {
            let mut stream = fir.plan(device)?.streaming(2)?;
            for len in [1, 700, 9000] {
                stream.push(&signal[..2 * len])?;
            }
            stream.flush().map(drop)
        });
    }
}

#[test]
fn for_images_zero_phase_and_bands() {
    let image = Array2::from_shape_vec((60, 70), noise::<f32>(4200, 2)).unwrap();
    let kernel = Array2::from_shape_vec((9, 11), noise::<f32>(99, 1)).unwrap();
    let kernel = FirNd::new(kernel.view()).unwrap().method(Method::Fft);
    names_enough(|device| kernel.plan(&[Axis(0), Axis(1)], device)?.apply(image.view()).map(drop));

    let fir = Fir::new(&noise::<f32>(40, 1)).unwrap().method(Method::Fft);
    let passes = [(Axis(0), &fir), (Axis(1), &fir)];
    names_enough(|device| PlanNd::separable(&passes, device)?.apply(image.view()).map(drop));

    let fir = Fir::sections(&butterworth(2, Band::Lowpass(0.02), 2.0).unwrap()).unwrap();
    let (fir, signal) = (fir.zero_phase(Padding::Odd, None), noise::<f32>(3000, 2));
    names_enough(|device| fir.plan(device)?.apply(&signal).map(drop));

    let channelizer = Channelizer::new(&noise::<f32>(400, 1), 100).unwrap();
    let signal = noise::<Complex<f32>>(3000, 2);
    names_enough(|device| channelizer.plan::<Complex<f32>>(device)?.apply(&signal).map(drop));
    names_enough(|device| {
        channelizer.plan::<Complex<f32>>(device)?.streaming()?.push(&signal).map(drop)
    });
}
