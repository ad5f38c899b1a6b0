//! Tests that need a GPU and most of its memory. Run each alone, with `--include-ignored`.

mod endurance;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod guest;

use firnace::unstable::Tuning;
use firnace::{Device, DeviceBuffer, Method, Mode};

use crate::common::{Case, METHODS, card};

const PERIOD: usize = 251;

fn sample(index: usize) -> f32 {
    (index % PERIOD) as f32
}

/// The first `samples` of [`sample`].
fn ramps(device: &Device, samples: usize) -> DeviceBuffer<f32> {
    let pattern: Vec<f32> = (0..PERIOD << 16).map(sample).collect();
    let pattern = DeviceBuffer::from_slice(device, &pattern).unwrap();
    let mut buffer = DeviceBuffer::<f32>::zeroed(device, samples).unwrap();
    for start in (0..samples).step_by(pattern.len()) {
        let len = pattern.len().min(samples - start);
        let mut part = buffer.slice_mut(start..start + len).unwrap();
        part.copy_from(pattern.slice(0..len).unwrap()).unwrap();
    }
    buffer
}

#[test]
#[ignore = "needs a GPU with 17 GiB"]
fn a_decimation_spans_2_to_the_32_samples() {
    // Positions past 768 outputs do not fit in 32 bits.
    const DOWN: usize = u32::MAX as usize / 768;
    const SAMPLES: usize = 800 * DOWN;
    let device = card();
    let case = Case { down: DOWN, ..Case::new(&[1., 1000.]) };
    let tuning = Tuning { kernel: Some("sliding-decimate"), ..Tuning::default() };
    let plan = case.fir(Method::Direct).tuning(tuning).plan(&device).unwrap();
    let mut output = DeviceBuffer::<f32>::zeroed(&device, 800).unwrap();
    plan.enqueue(&ramps(&device, SAMPLES), &mut output).unwrap();
    for (index, found) in output.to_vec().unwrap().into_iter().enumerate() {
        assert_eq!(f64::from(found), case.reference().output(SAMPLES, sample, index).unwrap().re);
    }
}

#[test]
#[ignore = "needs a GPU with 33 GiB"]
fn more_than_2_to_the_32_elements() {
    const MIDDLE: usize = 1 << 32;
    const SAMPLES: usize = MIDDLE + 10_000;
    let device = card();
    let input = ramps(&device, SAMPLES);

    let case = Case { mode: Mode::Full, ..Case::new(&[1., 1000.]) };
    let exact = |index| case.reference().output(SAMPLES, sample, index).unwrap().re;
    assert_eq!([MIDDLE - 1, MIDDLE, MIDDLE + 1].map(exact), [121_122., 122_123., 123_124.]);
    // No transform is longer than this signal, so none holds more energy.
    let fft_bound = case.expect_some(&(0..1 << 15).map(sample).collect::<Vec<_>>(), 1).fft_bound;
    for (method, bound) in METHODS.into_iter().zip([0.0, fft_bound]) {
        let mut output = DeviceBuffer::<f32>::zeroed(&device, SAMPLES + 1).unwrap();
        case.fir(method).plan(&device).unwrap().enqueue(&input, &mut output).unwrap();
        for start in [0, MIDDLE / 4 - 5000, MIDDLE / 2 - 5000, MIDDLE - 5000, SAMPLES - 9999] {
            let found = output.slice(start..start + 10_000).unwrap().to_vec().unwrap();
            for (index, found) in (start..).zip(found) {
                let exact = exact(index);
                assert!(
                    (f64::from(found) - exact).abs() <= bound,
                    "{method:?}: output {index} is {found}, not {exact}"
                );
            }
        }
    }
}

/// Other calls on the GPU would borrow its pinned memory.
#[test]
#[ignore = "needs a GPU"]
fn a_warm_card_allocates_nothing() {
    crate::allocations::assert_warm_card_allocates_nothing(&crate::common::card());
}
