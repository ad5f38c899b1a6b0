//! Zero phase against a true recursion each way. SciPy's own answers are in `scipy`.

use approx::assert_abs_diff_eq;
use firnace::design::{Band, butterworth};
use firnace::ndarray::{Array3, Axis};
use firnace::unstable::{Tuning, peak_memory};
use firnace::{Device, DeviceBuffer, Error, Fir, Method, Padding, Plan, Separable};
use proptest::prelude::*;

use crate::allocations::assert_warm_calls_allocate_nothing;
use crate::common::recursion::{largest_error, sosfiltfilt};
use crate::common::{METHODS, Value, devices, gpus, noise, on_each, property, widened};

const PADDINGS: [Padding; 4] = [Padding::Odd, Padding::Even, Padding::Constant, Padding::None];

/// The outputs of a call on host memory, and then those of a call on the device's.
fn both_ways<T: Value>(plan: &Plan<T>, samples: &[T], shape: [usize; 3]) -> [Vec<T>; 2] {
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
        (shapes, passes, any::<bool>(), prop_oneof![Just(4000), Just(1 << 20)], 0..20_usize);
    property(
        14,
        strategy,
        |((outer, len, inner), (padding, share, down, method), is_low, scratch, first)| {
            let band = if is_low { Band::Lowpass(0.4) } else { Band::Highpass(0.4) };
            let sections = butterworth(2, band, 2.0).unwrap();
            let (padding, added) = (PADDINGS[padding], (share * share * len as f64) as usize);
            // Transforms need no scratch memory at these sizes, so the limit cuts the call into pieces.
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
    for device in crate::common::fast_devices() {
        let plan = fir.clone().zero_phase(Padding::Odd, None).plan::<f32>(&device).unwrap();
        let [input, mut output] = [(); 2].map(|()| DeviceBuffer::zeroed(&device, 500).unwrap());
        assert_warm_calls_allocate_nothing(&device, || plan.enqueue(&input, &mut output).unwrap());
    }
}
