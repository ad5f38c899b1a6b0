//! Every way that blocks and threads share the lines, against the textbook recursion.

use std::collections::BTreeSet;

use firnace::design::{Band, butterworth};
use firnace::ndarray::{Array2, Array3, Axis};
use firnace::unstable::{DeviceProperties, Tuning, simulator_with};
use firnace::{Complex, Device, DeviceBuffer, Fir, Iir, Plan, Scaling, Stored};
use proptest::prelude::*;

use crate::common::recursion::{largest_error, lfilter, sosfilt};
use crate::common::{
    Value, assert_same_bits, devices, fast_devices, noise, on_each, property, widened,
};

type Wide = Complex<f64>;

/// With so few multiprocessors, short lines are shared as long ones are on a GPU.
fn small_gpu(multiprocessors: u32) -> Device {
    simulator_with(DeviceProperties { multiprocessors, ..DeviceProperties::H100 })
}

/// A call on the device's own memory, along the middle axis.
pub(super) fn enqueued<T: Value, I: Stored, O: Stored>(
    plan: &Plan<T, I, O>,
    samples: &[I],
    shape: [usize; 3],
) -> Vec<O> {
    let input = DeviceBuffer::from_slice(plan.device(), samples).unwrap();
    let len = plan.output_shape(&shape, Axis(1)).unwrap().iter().product();
    let mut output = DeviceBuffer::zeroed(plan.device(), len).unwrap();
    plan.enqueue_array(&input, &shape, Axis(1), &mut output).unwrap();
    output.to_vec().unwrap()
}

/// `filter` of each line and its number, with every `down`-th output kept.
fn of_each_line(
    samples: &[Wide],
    shape: [usize; 3],
    down: usize,
    filter: impl Fn(usize, &[Wide]) -> Vec<Wide>,
) -> Vec<Wide> {
    let array = Array3::from_shape_vec(shape, samples.to_vec()).unwrap();
    let mut exact = Array3::zeros([shape[0], shape[1].div_ceil(down), shape[2]]);
    for (number, (mut exact, line)) in
        exact.lanes_mut(Axis(1)).into_iter().zip(array.lanes(Axis(1))).enumerate()
    {
        exact
            .iter_mut()
            .zip(filter(number, &line.to_vec()).into_iter().step_by(down))
            .for_each(|(a, b)| *a = b);
    }
    exact.into_raw_vec_and_offset().0
}

for_each_type!(any_layout_agrees_with_a_recursion, any_polynomials_agree_with_a_recursion);

fn any_layout_agrees_with_a_recursion<T: Value>() {
    let shapes = prop_oneof![
        (1..40_usize, 1..70_usize, 1..4_usize),
        (1..3_usize, 4000..14_000_usize, 1..3_usize),
        (Just(1), 200..900_usize, 5..40_usize),
    ];
    let filters = (prop_oneof![Just(0.45), Just(0.002)], 1..4_usize, any::<bool>(), any::<bool>());
    let strategy =
        (shapes, filters, prop_oneof![Just(1_usize), 2..50_usize], prop_oneof![Just(1), Just(132)]);
    property(
        12,
        strategy,
        |((outer, len, inner), (cutoff, order, is_per_line, is_steady), down, multiprocessors)| {
            let (shape, count) = ([outer, len, inner], if is_per_line { inner } else { 1 });
            let design = |filter: usize| {
                butterworth(order, Band::Lowpass(cutoff * (1.0 + filter as f64 / 64.0)), 2.0)
                    .unwrap()
            };
            let all = Vec::from_iter((0..count).flat_map(design).flatten());
            let iir = Iir::sections_per_line(
                Array3::from_shape_vec([count, order.div_ceil(2), 6], all).unwrap().view(),
            )
            .unwrap();
            let (iir, samples) = (
                if is_steady { iir.steady_start() } else { iir }.down(down),
                noise::<T>(outer * len * inner, 1),
            );
            let exact = of_each_line(&widened(&samples), shape, down, |number, line| {
                sosfilt(&design(number % count), line, if is_steady { line[0] } else { Wide::ZERO })
            });
            for device in [fast_devices(), vec![small_gpu(multiprocessors)]].concat() {
                let found = enqueued(&iir.plan::<T>(&device).unwrap(), &samples, shape);
                // The reference's own rounding grows as the poles near 1.
                let (error, bound) = (
                    largest_error(&widened(&found), &exact),
                    T::EPSILON + 4.0 * f64::EPSILON / cutoff.powi(2),
                );
                assert!(error <= bound, "{error:e} on {device}");
            }
        },
    );
}

fn any_polynomials_agree_with_a_recursion<T: Value>() {
    let lags = prop_oneof![
        Just(vec![]),
        Just(vec![1]),
        Just(vec![1, 2, 3, 4, 5]),
        Just(vec![7, 14, 21]),
        Just(vec![40, 41]),
        Just(vec![300, 2101])
    ];
    let strategy = (
        lags,
        1..9_usize,
        (1..3_usize, 1..2600_usize, 1..3_usize),
        1..4_usize,
        prop_oneof![Just(1 << 16), Just(1 << 28)],
    );
    property(10, strategy, |(lags, taps, (outer, len, inner), down, scratch_bytes)| {
        let (b, mut a) =
            (noise::<T>(taps, 2), vec![T::default(); lags.last().map_or(1, |lag| lag + 1)]);
        let factors = widened(&noise::<T>(lags.len(), 3));
        a[0] = T::rounded(Wide::ONE);
        lags.iter()
            .zip(factors)
            .for_each(|(&lag, factor)| a[lag] = T::rounded(factor * 0.6 / lags.len() as f64));
        let (shape, samples) = ([outer, len, inner], noise::<T>(outer * len * inner, 1));
        let exact = of_each_line(&widened(&samples), shape, down, |_, line| {
            lfilter(&widened(&b), &widened(&a), line, &mut vec![Wide::ZERO; taps.max(a.len()) - 1])
        });
        let fir = Fir::recursive(&b, &a)
            .unwrap()
            .rate(1, down)
            .tuning(Tuning { scratch_bytes, ..Tuning::default() });
        on_each(&devices(), |device| {
            let found = enqueued(&fir.plan::<T>(device).unwrap(), &samples, shape);
            let error = largest_error(&widened(&found), &exact);
            assert!(error <= 8.0 * T::EPSILON + 1e-13, "{error:e} on {device}");
            found
        });
    });
}

/// The simulator starts blocks out of order, and finds any race between them.
#[test]
fn each_way_to_a_spans_state_is_right_and_marks_the_reach_of_a_nan() {
    let mut ways = BTreeSet::new();
    let cases = [
        (0.45, [1, 70_000, 1], 1),
        (0.002, [1, 30_000, 1], 132),
        (0.45, [3, 9000, 1], 1),
        (0.45, [1, 6000, 8], 1),
        (0.01, [1, 12_000, 8], 132),
        (0.05, [1, 2700, 33], 132),
    ];
    for (cutoff, shape, multiprocessors) in cases {
        let (sections, len) =
            (butterworth(3, Band::Lowpass(cutoff), 2.0).unwrap(), shape.iter().product());
        let mut samples = noise::<f64>(len, 1);
        let bad = [4095, 4096, len / 3, len / 2 + 1];
        bad.iter().for_each(|&index| samples[index] = 0.0);
        let exact = of_each_line(&widened(&samples), shape, 1, |_, line| {
            sosfilt(&sections, line, Wide::ZERO)
        });
        bad.iter()
            .zip([f64::NAN, f64::INFINITY].repeat(2))
            .for_each(|(&index, value)| samples[index] = value);

        for device in [fast_devices(), vec![small_gpu(multiprocessors)]].concat() {
            let plan = Iir::sections(&sections).unwrap().plan::<f64>(&device).unwrap();
            let (found, reach) = (enqueued(&plan, &samples, shape), plan.reach().unwrap());
            let [_, line_len, inner] = shape;
            let reaches = |from: usize, to: usize| {
                from / (line_len * inner) == to / (line_len * inner)
                    && to >= from
                    && (to - from).is_multiple_of(inner)
                    && (to - from) / inner < reach
            };
            for (index, (found, exact)) in found.iter().zip(&exact).enumerate() {
                let is_right = if bad.iter().any(|&bad| reaches(bad, index)) {
                    found.is_nan()
                } else {
                    (found - exact.re).abs() < 1e-12
                };
                assert!(is_right, "{found} at {index} on {device}, {shape:?}");
            }
            let explanation = plan.explain_enqueue(&shape, Axis(1)).unwrap().to_string();
            ways.extend(explanation.split_once(" that ").map(|(_, way)| way.to_owned()));
        }
    }
    assert_eq!(Vec::from_iter(ways), ["look back", "start early", "take whole lines"]);
}

#[test]
fn two_calls_give_the_same_bits_with_any_number_of_threads() {
    let samples = noise::<f32>(1 << 20, 1);
    for (cutoff, shape) in
        [(0.3, [1, 1 << 20, 1]), (1e-5, [1, 1 << 20, 1]), (1e-3, [1, 1 << 14, 64])]
    {
        for device in fast_devices() {
            let plan = Iir::sections(&butterworth(2, Band::Highpass(cutoff), 2.0).unwrap())
                .unwrap()
                .plan::<f32>(&device)
                .unwrap();
            let [first, second] = [1, 5].map(|threads| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| enqueued(&plan, &samples, shape))
            });
            assert_same_bits(&first, &second, &device);
        }
    }
}

#[test]
fn threads_that_share_a_line_agree_with_a_recursion() {
    let (sections, mut samples) =
        (butterworth(2, Band::Lowpass(0.3), 2.0).unwrap(), noise::<f64>(300_001, 1));
    // Its tail crosses the place where the line is cut.
    samples[151_400] = 1e37;
    let exact = sosfilt(&sections, &widened(&samples), Wide::ZERO);
    for device in fast_devices() {
        let found = Iir::sections(&sections)
            .unwrap()
            .down(7)
            .plan::<f64>(&device)
            .unwrap()
            .apply(&samples)
            .unwrap();
        for (index, (found, near)) in found.iter().zip(exact.chunks(7)).enumerate() {
            let size = near.iter().map(|exact| exact.norm()).fold(1.0, f64::max);
            assert!((found - near[0].re).abs() < 1e-11 * size, "{found} at {index} on {device}");
        }
    }
}

#[test]
fn formats_and_a_shift_give_what_converting_first_would() {
    let iir = Iir::sections(&butterworth(3, Band::Lowpass(0.3), 2.0).unwrap()).unwrap();
    let stored =
        Vec::from_iter(noise::<f32>(2 * 1100, 1).iter().map(|sample| (sample * 3e4) as i16));
    let pairs = Vec::from_iter(stored.chunks(2).map(|pair| Complex::new(pair[0], pair[1])));
    for device in devices() {
        let (shape, plan) = ([1, 1100, 2], iir.plan::<f64>(&device).unwrap());
        let wide = enqueued(&plan, &Vec::from_iter(stored.iter().copied().map(f64::from)), shape);
        let from_integers = plan.reading::<i16>(Scaling::NONE).unwrap();
        assert_eq!(enqueued(&from_integers, &stored, shape), wide);
        let narrow =
            enqueued(&from_integers.writing::<f32>(Scaling::NONE).unwrap(), &stored, shape);
        assert!(narrow.iter().copied().eq(wide.iter().map(|&output| output as f32)));

        let plan = |iir: &Iir| {
            iir.plan::<Complex<f32>>(&device)
                .unwrap()
                .reading::<Complex<i16>>(Scaling::NONE)
                .unwrap()
        };
        let complex = enqueued(&plan(&iir), &pairs, [1, 1100, 1]);
        assert_eq!(bytemuck::cast_slice::<_, f32>(&complex), narrow);
        let turned = plan(&Iir::new(&[1.0], &[1.0]).unwrap().shift(0.1)).apply(&pairs).unwrap();
        let expected = iir.plan(&device).unwrap().apply(&turned).unwrap();
        let tuned = enqueued(&plan(&iir.clone().shift(0.1)), &pairs, [1, 1100, 1]);
        assert!(largest_error(&widened(&tuned), &widened(&expected)) < 0.01, "{device}");
    }
    let scaled = iir
        .plan::<f64>(&Device::cpu())
        .unwrap()
        .reading::<i16>(Scaling { scale: 0.1, offset: 0.0 });
    assert!(scaled.unwrap_err().to_string().contains("needs a plan in f32"));
}

#[test]
fn each_line_can_have_its_own_polynomials() {
    let samples = noise::<f64>(2 * 200 * 3, 1);
    // The first are factored, and the second are not.
    for taps in [2, 6] {
        let b = Array2::from_shape_vec([3, taps], noise::<f64>(3 * taps, 2)).unwrap();
        let a =
            Array2::from_shape_fn([3, 4], |(line, lag)| (0.2 * (line + 1) as f64).powi(lag as i32));
        let exact = of_each_line(&widened(&samples), [2, 200, 3], 1, |number, line| {
            let [b, a] = [&b, &a].map(|rows| widened(&rows.row(number % 3).to_vec()));
            lfilter(&b, &a, line, &mut [Wide::ZERO; 5])
        });
        for device in devices() {
            let plan = Iir::per_line(b.view(), a.view()).unwrap().plan::<f64>(&device).unwrap();
            assert!(
                largest_error(&widened(&enqueued(&plan, &samples, [2, 200, 3])), &exact) < 1e-13
            );
            assert!(plan.apply_axis(Array2::zeros([1, 9]).view(), Axis(1)).is_err());
        }
    }
}

#[test]
fn a_short_run_up_loses_no_digit_of_the_smallest_integers_after_the_largest() {
    let (sections, shape) = (butterworth(2, Band::Lowpass(0.03), 2.0).unwrap(), [1, 12_000, 32]);
    let samples =
        Vec::from_iter((0..12_000 * 32).map(|at| if at / 32 % 1000 < 100 { i16::MAX } else { 1 }));
    let wide = Vec::from_iter(samples.iter().map(|&sample| Wide::from(f64::from(sample))));
    let exact = of_each_line(&wide, shape, 1, |_, line| sosfilt(&sections, line, Wide::ZERO));
    for device in [fast_devices(), vec![small_gpu(1)]].concat() {
        let plan = Iir::sections(&sections).unwrap().plan::<f64>(&device).unwrap();
        let plan = plan.reading::<i16>(Scaling::NONE).unwrap();
        let how = plan.explain_enqueue(&shape, Axis(1)).unwrap().to_string();
        assert!(!how.starts_with("simulator") || how.contains("start early"), "{how}");
        let found = enqueued(&plan, &samples, shape);
        for (at, (found, exact)) in found.iter().zip(&exact).enumerate() {
            let size = if at / 32 % 1000 < 700 { f64::from(i16::MAX) } else { 1.0 };
            assert!((found - exact.re).abs() < 1e-12 * size, "{found} at {at} on {device}");
        }
    }
}
