//! The state from call to call, from chunk to chunk, and from one piece of host data to the next.

use firnace::design::{Band, butterworth};
use firnace::ndarray::{Array2, Array3, Axis};
use firnace::unstable::peak_memory;
use firnace::{Complex, Device, DeviceBuffer, Fir, Iir, Method, Padding};
use proptest::prelude::*;

use crate::allocations::assert_warm_calls_allocate_nothing;
use crate::common::recursion::{largest_error, lfilter, sosfilt};
use crate::common::{Value, devices, fast_devices, gpus, noise, property, widened};

/// One of each form: first order, a section, polynomials that are factored, a long numerator, and a comb.
const POLYNOMIALS: [(&[f64], &[f64]); 5] = [
    (&[1.0, 2.0], &[1.0, -0.5]),
    (&[0.3, 0.1, 0.2], &[1.0, -0.5, 0.3]),
    (&[0.1, 0.3, 0.3, 0.1], &[1.0, -0.6, 0.4, -0.1]),
    (&[0.1, 0.3, 0.2, 0.1, 0.4], &[1.0, -0.5]),
    (&[0.5], &[1.0, 0.0, 0.0, 0.0, 0.0, 0.5]),
];

#[test]
fn a_state_is_scipys() {
    for device in devices() {
        let plan = Iir::sections(&[[0.5, 0.0, 0.0, 1.0, -0.5, 0.0]])
            .unwrap()
            .plan::<f32>(&device)
            .unwrap();
        let mut state = [4.0, 0.0];
        assert_eq!(
            (plan.apply_with_state(&[8.0; 4], &mut state), state),
            (Ok(vec![8.0; 4]), [4.0, 0.0])
        );
        assert_eq!((plan.apply_with_state(&[], &mut state), state), (Ok(vec![]), [4.0, 0.0]));
        assert!(
            plan.apply_with_state(&[1.0], &mut [0.0; 3])
                .unwrap_err()
                .to_string()
                .contains("the state")
        );

        let mut signal = vec![1.0; 9000];
        signal[5] = f32::NAN;
        for (b, a) in POLYNOMIALS {
            let plan = Iir::new(b, a).unwrap().plan::<f32>(&device).unwrap();
            let mut state = vec![0.0; plan.state_len().unwrap()];
            let found = plan.apply_with_state(&signal, &mut state).unwrap();
            assert!(
                found[4].is_finite()
                    && found[5..].iter().all(|output| output.is_nan())
                    && state[0].is_nan(),
                "{device}, {a:?}"
            );
        }
    }
    let halving = Fir::recursive(&[1.0], &[1.0, -0.5]).unwrap();
    for fir in [
        halving.clone().method(Method::Fft),
        halving.zero_phase(Padding::Odd, None),
        Fir::new(&[1.0]).unwrap(),
    ] {
        assert!(fir.plan::<f32>(&Device::cpu()).unwrap().state_len().is_err());
    }
}

#[test]
fn any_call_goes_on_from_its_state() {
    let shapes = (1..3_usize, prop_oneof![1..8_usize, 8..200_usize, 4000..9000_usize], 1..4_usize);
    property(
        24,
        (0..POLYNOMIALS.len(), shapes, any::<bool>()),
        |(filter, (outer, len, inner), is_turned)| {
            let turn =
                |coefficients: &[f64]| {
                    Vec::from_iter((0..).zip(coefficients).map(|(lag, value)| {
                        value * Complex::cis(f64::from(lag * u8::from(is_turned)))
                    }))
                };
            let (b, a) = (turn(POLYNOMIALS[filter].0), turn(POLYNOMIALS[filter].1));
            let order = b.len().max(a.len()) - 1;
            let samples = Array3::from_shape_vec(
                [outer, len, inner],
                noise::<Complex<f64>>(outer * len * inner, 1),
            )
            .unwrap();
            let initial = noise::<Complex<f64>>(outer * inner * order, 2);
            let mut last = initial.clone();
            let lines = samples.lanes(Axis(1)).into_iter().zip(last.chunks_mut(order));
            let exact = Vec::from_iter(
                lines.flat_map(|(line, state)| lfilter(&b, &a, &line.to_vec(), state)),
            );
            for device in devices() {
                let (plan, mut state) =
                    (Iir::new(&b, &a).unwrap().plan(&device).unwrap(), initial.clone());
                let found =
                    plan.apply_axis_with_state(samples.view(), Axis(1), &mut state).unwrap();
                let found = Vec::from_iter(found.lanes(Axis(1)).into_iter().flatten().copied());
                assert!(
                    largest_error(&found, &exact) < 1e-13 && largest_error(&state, &last) < 1e-13,
                    "{device}"
                );
            }
        },
    );
}

for_each_type!(any_chunks_give_one_calls_outputs);

fn any_chunks_give_one_calls_outputs<T: Value>() {
    let chunks = prop::collection::vec((prop_oneof![0..4_usize, 4..90_usize], any::<bool>()), 1..9);
    property(
        10,
        (0..POLYNOMIALS.len(), chunks, 1..6_usize, any::<bool>()),
        |(filter, chunks, down, is_steady)| {
            let (iir, len) = (
                Iir::new(POLYNOMIALS[filter].0, POLYNOMIALS[filter].1).unwrap().down(down),
                chunks.iter().map(|chunk| chunk.0).sum(),
            );
            let iir = if is_steady { iir.steady_start() } else { iir };
            let mut samples = Array2::from_shape_vec([2, len], noise::<T>(2 * len, 1)).unwrap();
            samples
                .get_mut([1, 7])
                .into_iter()
                .for_each(|sample| *sample = T::rounded(Complex::new(f64::NAN, f64::NAN)));
            let whole =
                iir.plan(&Device::cpu()).unwrap().apply_axis(samples.view(), Axis(1)).unwrap();
            for device in devices() {
                let (mut stream, mut rest, mut found) = (
                    iir.plan::<T>(&device).unwrap().streaming(2).unwrap(),
                    samples.view(),
                    Array2::default([2, 0]),
                );
                for &(len, is_on_device) in &chunks {
                    let chunk;
                    (chunk, rest) = rest.split_at(Axis(1), len);
                    let (flat, count) =
                        (Vec::from_iter(chunk.iter().copied()), stream.output_len(len).unwrap());
                    let outputs = if is_on_device {
                        let (input, mut output) = (
                            DeviceBuffer::from_slice(&device, &flat).unwrap(),
                            DeviceBuffer::zeroed(&device, 2 * count).unwrap(),
                        );
                        stream
                            .enqueue(
                                input.view_2d([2, len], len).unwrap(),
                                output.view_2d_mut([2, count], count).unwrap(),
                            )
                            .unwrap();
                        output.to_vec().unwrap()
                    } else {
                        stream.push(&flat).unwrap()
                    };
                    found
                        .append(
                            Axis(1),
                            Array2::from_shape_vec([2, count], outputs).unwrap().view(),
                        )
                        .unwrap();
                }
                assert_eq!((stream.flush(), found.dim()), (Ok(vec![]), whole.dim()));
                for (found, whole) in found.iter().zip(&whole) {
                    let [found, whole] = widened(&[*found, *whole])[..] else { unreachable!() };
                    assert!(
                        (found - whole).norm() < 8.0 * T::EPSILON + 1e-14
                            || (found.is_nan() && whole.is_nan()),
                        "{found} for {whole} on {device}"
                    );
                }
            }
        },
    );
}

#[test]
fn host_data_larger_than_the_card_passes_its_state_from_piece_to_piece() {
    const BUDGET: usize = 96 << 10;
    let sections =
        [butterworth(2, Band::Highpass(0.3), 2.0).unwrap()[0], [1.0, 0.0, 0.0, 1.0, -1.0, 0.0]];
    for (shape, down, first) in
        [([2, 9000, 1], 1, 0), ([1, 3001, 5], 7, 0), ([1, 90, 150], 1, 0), ([2, 5000, 2], 3, 1000)]
    {
        let samples =
            Array3::from_shape_vec(shape, noise::<f64>(shape.iter().product(), 1)).unwrap();
        for device in gpus() {
            let (device, iir) =
                (device.with_memory_budget(BUDGET), Iir::sections(&sections).unwrap().down(down));
            let plan = if first > 0 { iir.outputs(first..) } else { iir }.plan(&device).unwrap();
            let found = plan.apply_axis(samples.view(), Axis(1)).unwrap();
            for (found, line) in found.lanes(Axis(1)).into_iter().zip(samples.lanes(Axis(1))) {
                let exact = sosfilt(&sections, &widened(&line.to_vec()), Complex::ZERO);
                let exact = Vec::from_iter(exact.into_iter().step_by(down).skip(first));
                assert!(
                    largest_error(&widened(&found.to_vec()), &exact) < 1e-12,
                    "{shape:?} on {device}"
                );
            }
            assert!((1..=BUDGET).contains(&peak_memory(&device)));
        }
    }
}

#[test]
fn a_stream_of_a_slow_filter_keeps_only_its_state_and_allocates_nothing() {
    let iir = Iir::sections(&butterworth(2, Band::Highpass(0.1), 30_000.0).unwrap())
        .unwrap()
        .steady_start();
    for device in fast_devices().iter().map(|device| device.with_memory_budget(1 << 20)) {
        let (mut stream, mut output) =
            (iir.plan::<f32>(&device).unwrap().streaming(64).unwrap(), [1.0; 6400]);
        assert_warm_calls_allocate_nothing(&device, || {
            _ = stream.push_into(&[1000.0; 6400], &mut output).unwrap()
        });
        assert!(output.iter().all(|output| output.abs() < 1e-3), "{device}");
    }
}
