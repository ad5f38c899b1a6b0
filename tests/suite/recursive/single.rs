//! The filters that a GPU runs in single precision.

use firnace::design::{Band, bell, butterworth, low_shelf, notch};
use firnace::ndarray::Axis;
use firnace::unstable::{DeviceProperties, simulator_with};
use firnace::{Complex, Device, DeviceKind, Iir, Padding, Plan};

use super::scan::enqueued;
use crate::common::recursion::{sosfilt, sosfiltfilt};
use crate::common::{gpus, noise, relative_l2, widened};

const RATE: f64 = 30_000.0;

/// As on a GeForce GPU, `f64` is so slow that short calls avoid it too.
fn slow_in_double() -> Device {
    simulator_with(DeviceProperties { multiprocessors: 1, f64_lanes: 2, ..DeviceProperties::H100 })
}

fn is_single(plan: &Plan<f32>, shape: [usize; 3]) -> bool {
    plan.explain_enqueue(&shape, Axis(1)).unwrap().to_string().contains("in f32")
}

/// Each device with a number of samples that is worth single precision on it.
fn devices_and_lengths() -> Vec<(Device, usize)> {
    let cards = gpus().into_iter().filter(|device| device.kind() == DeviceKind::Cuda);
    cards.map(|card| (card, 1 << 25)).chain([(slow_in_double(), 20_000)]).collect()
}

fn band() -> Vec<[f64; 6]> {
    butterworth(3, Band::Bandpass(300.0, 6000.0), RATE).unwrap()
}

#[test]
fn a_filter_takes_single_precision_only_if_it_stays_within_a_millionth() {
    let mut filters = vec![band()];
    for frequency in [30.0, 150.0, 300.0, 700.0, 1500.0, 3000.0, 7500.0, 14_000.0] {
        for order in [1, 2, 3, 4, 6, 10] {
            let narrow = Band::Bandpass(frequency, 1.05 * frequency);
            for band in [
                Band::Lowpass(frequency),
                Band::Highpass(frequency),
                narrow,
                Band::Bandpass(frequency, 14_500.0),
                Band::Bandstop(frequency / 2.0, frequency),
                Band::Bandpass(frequency / 4.0, frequency),
            ] {
                filters.push(butterworth(order, band, RATE).unwrap());
            }
        }
        filters.push(notch(frequency, 10.0, RATE).unwrap());
        filters.push(vec![
            bell(frequency, 4.0, 12.0, RATE).unwrap(),
            low_shelf(frequency, 0.7, -12.0, RATE).unwrap(),
        ]);
    }
    let (device, shape, mut taken) = (slow_in_double(), [1, 5000, 1], Vec::new());
    let samples = noise::<f32>(shape[1], 1);
    for sections in &filters {
        let plan = Iir::sections(sections).unwrap().plan::<f32>(&device).unwrap();
        taken.push(is_single(&plan, shape));
        if is_single(&plan, shape) {
            let exact = sosfilt(sections, &widened(&samples), Complex::ZERO);
            let error = relative_l2(&widened(&enqueued(&plan, &samples, shape)), &exact);
            assert!(error < 1e-6, "{error:e} for {sections:?}");
        }
    }
    assert!(taken[0] && !taken[1..39].contains(&true), "the band pass does, and none at 30 Hz");
}

#[test]
fn silence_fill_values_and_nans_spoil_only_what_they_reach() {
    for (device, len) in devices_and_lengths() {
        for inner in [1, 2, 8, 32] {
            let plan = Iir::sections(&band()).unwrap().plan::<f32>(&device).unwrap();
            let (steps, reach) = ((20_000 / inner).max(7000), plan.reach().unwrap());
            let shape = [(len / steps / inner).max(1), steps, inner];
            assert!(is_single(&plan, shape), "{device}, {shape:?}");
            let mut samples = noise::<f32>(shape.iter().product(), 1);
            samples[..500 * inner].fill(0.0);
            samples[1000 * inner..1100 * inner].fill(f32::MIN / 2.0);
            samples[5500 * inner..5501 * inner].fill(0.0);
            let last_line = |all: &[f32]| {
                widened(&Vec::from_iter(
                    all[inner - 1..steps * inner].iter().step_by(inner).copied(),
                ))
            };
            let exact = sosfilt(&band(), &last_line(&samples), Complex::ZERO);
            samples[5500 * inner..5501 * inner].fill(f32::NAN);

            let found = last_line(&enqueued(&plan, &samples, shape));
            assert!(found[..500].iter().all(|output| output.re == 0.0));
            assert!(found[5500..5500 + reach].iter().all(|output| output.is_nan()));
            for range in [500..1000, 1000..1300, 5000..5500, 5500 + reach..steps] {
                let error = relative_l2(&found[range.clone()], &exact[range.clone()]);
                assert!(error < 1e-6, "{error:e} in {range:?} on {device}, {shape:?}");
            }
        }
    }
}

#[test]
fn zero_phase_stays_within_a_millionth() {
    for (device, len) in devices_and_lengths() {
        let iir = Iir::sections(&band()).unwrap().zero_phase(Padding::Odd, Some(21));
        let (plan, samples) = (iir.plan::<f32>(&device).unwrap(), noise::<f32>(len, 1));
        assert!(is_single(&plan, [1, len, 1]), "{device}");
        let exact = sosfiltfilt(&band(), &widened(&samples), Padding::Odd, 21);
        let error = relative_l2(&widened(&enqueued(&plan, &samples, [1, len, 1])), &exact);
        assert!(error < 1e-6, "{error:e} on {device}");
    }
}
