//! Zero phase against a true recursion each way. SciPy's own answers are in `scipy`.

use approx::assert_abs_diff_eq;
use firnace::design::{Band, butterworth};
use firnace::ndarray::{Array2, Array3, Axis, s};
use firnace::unstable::{Tuning, peak_memory};
use firnace::{
    Device, DeviceBuffer, Error, Fir, Iir, Method, Padding, Plan, Scaling, Separable, Stored,
};
use proptest::prelude::*;

use crate::allocations::assert_warm_calls_allocate_nothing;
use crate::common::recursion::{largest_error, lfilter, sosfiltfilt};
use crate::common::{
    METHODS, Value, devices, fast_devices, gpus, noise, on_each, property, widened,
};

const PADDINGS: [Padding; 4] = [Padding::Odd, Padding::Even, Padding::Constant, Padding::None];

/// The outputs of a call on host memory, and then those of a call on the device's.
fn both_ways<T: Value, I: Stored, O: Stored>(
    plan: &Plan<T, I, O>,
    samples: &[I],
    shape: [usize; 3],
) -> [Vec<O>; 2] {
    let array = Array3::from_shape_vec(shape, samples.to_vec()).unwrap();
    let on_host = plan.apply_axis(array.view(), Axis(1)).unwrap();
    let input = DeviceBuffer::from_slice(plan.device(), samples).unwrap();
    let mut output = DeviceBuffer::zeroed(plan.device(), on_host.len()).unwrap();
    plan.prepare(&shape, Axis(1)).unwrap().enqueue(&input, &mut output).unwrap();
    [on_host.iter().copied().collect(), output.to_vec().unwrap()]
}

for_each_type!(any_call_agrees_with_a_recursion);

fn any_call_agrees_with_a_recursion<T: Value>() {
    let shapes = (1..3_usize, prop_oneof![1..30_usize, 30..500_usize], 1..4_usize);
    let passes = (0..4_usize, 0.0..1.0, 1..4_usize, 0..2_usize);
    let strategy =
        (shapes, passes, any::<bool>(), prop_oneof![Just(8000), Just(1 << 20)], 0..20_usize);
    property(
        14,
        strategy,
        |((outer, len, inner), (padding, share, down, method), is_low, scratch, first)| {
            let band = if is_low { Band::Lowpass(0.4) } else { Band::Highpass(0.4) };
            let sections = butterworth(2, band, 2.0).unwrap();
            let (padding, added) = (PADDINGS[padding], (share * share * len as f64) as usize);
            let fir =
                Fir::sections(&sections).unwrap().zero_phase(padding, Some(added)).rate(1, down);
            let tuning = Tuning { scratch_bytes: scratch, ..Tuning::default() };
            let first = first.saturating_sub(15);
            let fir =
                fir.method([Method::Direct, Method::Auto][method]).outputs(first..).tuning(tuning);
            let (shape, samples) = ([outer, len, inner], noise::<T>(outer * len * inner, 1));
            let array = Array3::from_shape_vec(shape, widened(&samples)).unwrap();
            let mut exact = Array3::zeros([outer, len.div_ceil(down).saturating_sub(first), inner]);
            for (mut exact, line) in exact.lanes_mut(Axis(1)).into_iter().zip(array.lanes(Axis(1)))
            {
                let all = sosfiltfilt(&sections, &line.to_vec(), padding, added);
                exact
                    .iter_mut()
                    .zip(all.into_iter().step_by(down).skip(first))
                    .for_each(|(a, b)| *a = b);
            }
            on_each(&devices(), |device| {
                let found = both_ways(&fir.plan(device).unwrap(), &samples, shape);
                for found in &found {
                    let error = largest_error(&widened(found), exact.as_slice().unwrap());
                    assert!(error <= 16.0 * T::EPSILON, "{error:e} on {device}");
                }
                found.concat()
            });
        },
    );
}

#[test]
fn narrow_formats_give_what_converting_first_would() {
    let stored =
        Vec::from_iter(noise::<f32>(2 * 150 * 3, 1).iter().map(|sample| (sample * 3e4) as i16));
    let samples = Vec::from_iter(stored.iter().map(|&sample| (f32::from(sample) - 100.0) * 0.25));
    for (band, scratch_bytes) in
        [(Band::Lowpass(0.5), 1 << 20), (Band::Lowpass(0.5), 4000), (Band::Highpass(0.5), 1 << 20)]
    {
        let fir =
            Fir::sections(&butterworth(2, band, 2.0).unwrap()).unwrap().method(Method::Direct);
        let fir = fir
            .zero_phase(Padding::Odd, None)
            .tuning(Tuning { scratch_bytes, ..Tuning::default() });
        for device in devices() {
            let plan = fir.plan::<f32>(&device).unwrap();
            let rounded = |outputs: Vec<f32>| {
                Vec::from_iter(outputs.iter().map(|y| (y / 32.0).round_ties_even() as i8))
            };
            let expected = both_ways(&plan, &samples, [2, 150, 3]).map(rounded);
            let plan = plan.reading::<i16>(Scaling { scale: 0.25, offset: 100.0 }).unwrap();
            let plan = plan.writing::<i8>(Scaling { scale: 32.0, offset: 0.0 }).unwrap();
            assert_eq!(both_ways(&plan, &stored, [2, 150, 3]), expected, "{device}, {band:?}");

            let complex = fir.plan::<firnace::Complex<f32>>(&device).unwrap();
            let expected = both_ways(
                &complex,
                &Vec::from_iter(samples.iter().map(|&real| real.into())),
                [2, 150, 3],
            );
            let from_reals = complex.reading::<f32>(Scaling::NONE).unwrap();
            assert_eq!(
                both_ways(&from_reals, &samples, [2, 150, 3]),
                expected,
                "{device}, {band:?}"
            );
        }
    }
}

#[test]
fn a_pitched_view_keeps_its_gaps() {
    let sections = butterworth(2, Band::Lowpass(0.5), 2.0).unwrap();
    let image = Array2::from_shape_vec([60, 64], noise::<f32>(60 * 64, 1)).unwrap();
    for (device, axis) in
        devices().into_iter().flat_map(|device| [(device.clone(), Axis(0)), (device, Axis(1))])
    {
        let plan =
            Fir::sections(&sections).unwrap().zero_phase(Padding::Odd, None).plan(&device).unwrap();
        let mut expected = Array2::zeros([60, 55]);
        plan.apply_axis_into(image.slice(s![.., ..50]), axis, expected.slice_mut(s![.., ..50]))
            .unwrap();
        let input = DeviceBuffer::from_slice(&device, image.as_slice().unwrap()).unwrap();
        let mut output = DeviceBuffer::zeroed(&device, 60 * 55).unwrap();
        plan.enqueue_axis(
            input.view_2d([60, 50], 64).unwrap(),
            axis,
            output.view_2d_mut([60, 50], 55).unwrap(),
        )
        .unwrap();
        assert_abs_diff_eq!(
            output.to_vec().unwrap()[..],
            expected.as_slice().unwrap()[..],
            epsilon = 1e-6
        );
    }
}

#[test]
fn a_signal_must_be_longer_than_its_padding() {
    let fir =
        Fir::sections(&[[0.5, 0.0, 0.0, 1.0, -0.5, 0.0]]).unwrap().zero_phase(Padding::Odd, None);
    let squares: Vec<f64> = (0..7).map(|n| f64::from(n * n)).collect();
    let answer = [
        0.094_001_7,
        2.953_628_3,
        6.790_069_1,
        12.021_544_5,
        18.763_792_1,
        26.887_935_8,
        35.956_047_4,
    ];
    for device in devices() {
        let plan = fir.plan(&device).unwrap();
        assert!(matches!(
            plan.apply(&squares[..6]),
            Err(Error::SignalTooShort { samples: 6, padding: 6, .. })
        ));
        assert_eq!(plan.apply(&[]), Ok(vec![]));
        for found in both_ways(&plan, &squares, [1, 7, 1]) {
            assert_abs_diff_eq!(found[..], answer[..], epsilon = 1e-7);
        }
        assert!(plan.streaming(1).is_err() && plan.live(1, 1).is_err());
        assert!(Separable::<f32>::new(&fir, &fir, &device).is_err());
    }
    let endless = fir.zero_phase(Padding::Even, Some(usize::MAX)).plan(&Device::cpu()).unwrap();
    assert!(matches!(endless.apply(&squares), Err(Error::SignalTooShort { .. })));
}

#[test]
fn a_large_offset_under_a_response_longer_than_the_signal_costs_no_digits() {
    let sections = butterworth(2, Band::Highpass(0.1), 1000.0).unwrap();
    let signal: Vec<f32> = noise::<f32>(1000, 1).iter().map(|sample| sample + 1e4).collect();
    let exact = sosfiltfilt(&sections, &widened(&signal), Padding::Odd, 9);
    let fir = Fir::sections(&sections).unwrap().zero_phase(Padding::Odd, None);
    for device in devices() {
        for found in both_ways(&fir.plan(&device).unwrap(), &signal, [1, 1000, 1]) {
            let error = largest_error(&widened(&found), &exact);
            assert!(error < 1e-5, "{error:e} on {device}");
        }
    }
}

#[test]
fn a_nan_spoils_the_filters_reach_on_both_sides_and_no_more() {
    for (method, at) in METHODS.into_iter().flat_map(|method| [0, 40, 99].map(|at| (method, at))) {
        let fir = Fir::new(&[0.25; 5]).unwrap().zero_phase(Padding::Odd, None).method(method);
        let mut signal = noise::<f32>(100, 1);
        signal[at] = f32::NAN;
        for device in devices() {
            for found in both_ways(&fir.plan(&device).unwrap(), &signal, [1, 100, 1]) {
                let spoilt = (0..100).filter(|&index| !found[index].is_finite());
                let near = (0..100_usize).filter(|index| index.abs_diff(at) < 5);
                assert!(spoilt.eq(near), "{device}, {method}, at {at}: {found:?}");
            }
        }
    }
}

#[test]
fn a_host_array_larger_than_the_card_passes_through_it() {
    const BUDGET: usize = 128 << 10;
    let (sections, signal) =
        (butterworth(1, Band::Highpass(0.4), 2.0).unwrap(), noise::<f64>(20_000, 1));
    let exact = sosfiltfilt(&sections, &widened(&signal), Padding::Odd, 6);
    for device in gpus() {
        let device = device.with_memory_budget(BUDGET);
        let fir = Fir::sections(&sections).unwrap().zero_phase(Padding::Odd, None);
        let found = fir.method(Method::Direct).plan(&device).unwrap().apply(&signal).unwrap();
        assert!(largest_error(&widened(&found), &exact) < 1e-14);
        assert!((1..=BUDGET).contains(&peak_memory(&device)));
    }
}

#[test]
fn a_warm_call_allocates_nothing() {
    let fir = Fir::sections(&butterworth(2, Band::Lowpass(0.4), 2.0).unwrap()).unwrap();
    // A budget of its own keeps other tests' allocations out of the count.
    for device in fast_devices().iter().map(|device| device.with_memory_budget(usize::MAX)) {
        let plan = fir.clone().zero_phase(Padding::Odd, None).plan::<f32>(&device).unwrap();
        let [input, mut output] = [(); 2].map(|()| DeviceBuffer::zeroed(&device, 500).unwrap());
        assert_warm_calls_allocate_nothing(&device, || plan.enqueue(&input, &mut output).unwrap());
    }
}

#[test]
fn a_spike_that_the_padding_repeats_stays_within_the_filters_reach() {
    let fir = Fir::sections(&[[1.0, 0.0, 0.0, 1.0, -0.5, 0.0]]).unwrap().method(Method::Direct);
    for device in devices() {
        for (padding, at) in [(Padding::Odd, 6), (Padding::Even, 6), (Padding::Odd, 0)] {
            let plan = fir.clone().zero_phase(padding, None).plan::<f32>(&device).unwrap();
            let mut signal = vec![1.0; 1000];
            signal[at] = 1e10;
            for output in both_ways(&plan, &signal, [1, 1000, 1]) {
                assert_abs_diff_eq!(output[60..], [4.0; 940][..], epsilon = 1e-5);
            }
        }
    }
}

#[test]
fn a_fill_value_or_a_huge_level_changes_only_what_it_reaches() {
    let sections = butterworth(2, Band::Lowpass(0.1), 2.0).unwrap();
    let recursive = Fir::sections(&sections).unwrap();
    let plain = Fir::new(&[0.25, 0.5, 0.25]).unwrap().method(Method::Direct);
    let mut filled = Vec::from_iter(noise::<f32>(3000, 1).iter().map(|sample| 1.0 + 0.01 * sample));
    for (fir, device) in [recursive, plain]
        .iter()
        .flat_map(|fir| devices().into_iter().map(move |device| (fir, device)))
    {
        let plan = fir.clone().zero_phase(Padding::Odd, None).plan::<f32>(&device).unwrap();
        filled[..1600].fill(1.0);
        let clean = plan.apply(&filled).unwrap();
        for fill in [-9999.0, 9.97e36] {
            filled[..1600].fill(fill);
            assert_abs_diff_eq!(
                plan.apply(&filled).unwrap()[2200..],
                clean[2200..],
                epsilon = 2e-7
            );
        }
        assert_eq!(plan.apply(&[1e20; 1000]).unwrap(), [1e20; 1000], "{device}");
    }
}

#[test]
fn polynomials_run_both_ways_too() {
    // The first is factored. The others are not, for their long numerators and for their comb.
    let filters: [(&[f64], &[f64]); 3] = [
        (&[0.1, 0.3, 0.3, 0.1], &[1.0, -0.6, 0.4, -0.1]),
        (&[0.1, 0.3, 0.2, 0.1, 0.4], &[1.0, -0.5]),
        (&[0.5, 0.0, 0.0, 0.0, 0.2], &[1.0, 0.0, 0.0, 0.5]),
    ];
    let signal = Vec::from_iter(noise::<f64>(2 * 300, 1).iter().map(|sample| sample + 3.0));
    for (b, a) in filters {
        let one_way = |line: Vec<_>| {
            // So many copies of the first sample leave the filter in its steady state.
            let settled = [vec![line[0]; 300], line].concat();
            let outputs = lfilter(&widened(b), &widened(a), &settled, &mut [0.0.into(); 4]);
            Vec::from_iter(outputs[300..].iter().rev().copied())
        };
        let line = widened(&Vec::from_iter(signal.iter().copied().step_by(2)));
        let exact = Vec::from_iter(one_way(one_way(line)).into_iter().step_by(3));
        for device in devices() {
            let plan = Iir::new(b, a)
                .unwrap()
                .zero_phase(Padding::None, None)
                .down(3)
                .plan::<f64>(&device)
                .unwrap();
            for found in both_ways(&plan, &signal, [1, 300, 2]) {
                let first = widened(&Vec::from_iter(found.into_iter().step_by(2)));
                assert!(largest_error(&first, &exact) < 1e-13, "{device}, {b:?}");
            }
        }
    }
}

#[test]
fn no_samples_and_too_many_are_answered_at_once() {
    let fir = Fir::new(&[1.0, 2.0]).unwrap().zero_phase(Padding::Odd, None);
    for device in devices() {
        let plan = fir.plan::<f32>(&device).unwrap();
        assert!(plan.explain(0).is_ok() && plan.apply(&[]).unwrap().is_empty());
        assert!(plan.explain(1 << 55).unwrap_err().to_string().contains("the number of samples"));
    }
}
