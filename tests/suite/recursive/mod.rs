//! Recursive filters against the textbook recursion. SciPy's own answers are in `scipy`.

mod accuracy;
mod equalizer;
pub mod per_call;
mod scan;
mod single;
mod state;

use firnace::design::{Band, butterworth, notch};
use firnace::ndarray::{Array2, Axis};
use firnace::{Complex, Device, Edge, Error, Fir, Iir, Method, Mode, Padding, Separable};

use crate::common::recursion::{largest_error, sosfilt};
use crate::common::{
    METHODS, Value, assert_same_bits, devices, fast_devices, noise, on_each, widened,
};

const REST: Complex<f64> = Complex::ZERO;
const INTEGRATOR: [[f64; 6]; 1] = [[1.0, 0.0, 0.0, 1.0, -1.0, 0.0]];

for_each_type!(sections_take_any_axis_and_down);

fn sections_take_any_axis_and_down<T: Value>() {
    let sections = butterworth(2, Band::Bandpass(0.2, 0.5), 2.0).unwrap();
    let image = Array2::from_shape_vec((150, 3), noise::<T>(450, 1)).unwrap();
    for (method, (axis, down)) in METHODS
        .into_iter()
        .chain([Method::Auto])
        .flat_map(|method| [(method, (0, 4)), (method, (1, 1))])
    {
        let fir = Fir::sections(&sections).unwrap().rate(1, down).method(method);
        on_each(&devices(), |device| {
            let found = fir.plan(device).unwrap().apply_axis(image.view(), Axis(axis)).unwrap();
            for (found, line) in found.lanes(Axis(axis)).into_iter().zip(image.lanes(Axis(axis))) {
                let exact = sosfilt(&sections, &widened(&line.to_vec()), REST);
                let exact: Vec<_> = exact.into_iter().step_by(down).collect();
                let error = largest_error(&widened(&found.to_vec()), &exact);
                assert!(error <= 8.0 * T::EPSILON, "{error:e} on {device}, {method}, axis {axis}");
            }
            found.iter().copied().collect()
        });
    }
}

#[test]
fn a_stream_has_the_bits_of_one_call_and_nearest_is_the_steady_state() {
    let (sections, signal) =
        (butterworth(3, Band::Lowpass(0.2), 2.0).unwrap(), noise::<f32>(400, 1));
    for (edge, level) in [(Edge::Zero, REST), (Edge::Nearest, f64::from(signal[0]).into())] {
        let fir = Fir::sections(&sections).unwrap().edge(edge).method(Method::Direct);
        for device in devices() {
            let plan = fir.plan(&device).unwrap();
            let (mut stream, whole) = (plan.streaming(1).unwrap(), plan.apply(&signal).unwrap());
            let pushed: Vec<_> =
                signal.chunks(150).flat_map(|chunk| stream.push(chunk).unwrap()).collect();
            assert_same_bits(&pushed, &whole, &device);
            assert!(
                largest_error(&widened(&whole), &sosfilt(&sections, &widened(&signal), level))
                    < 1e-6
            );
        }
    }
}

#[test]
fn the_response_is_cut_at_the_samples_rounding_error() {
    // What follows tap `k` of this response is `2^-k` of its sum, and a little is kept in hand.
    let halving = Fir::recursive(&[1.0], &[1.0, -0.5]).unwrap();
    assert!((24..=25).contains(&halving.plan::<f32>(&Device::cpu()).unwrap().reach().unwrap()));
    assert!((53..=54).contains(&halving.plan::<f64>(&Device::cpu()).unwrap().reach().unwrap()));

    let mut signal = vec![1.0_f32; 100];
    signal[10] = f32::NAN;
    for device in devices() {
        let plan = halving.plan(&device).unwrap();
        let spoilt = plan.apply(&signal).unwrap().iter().filter(|output| output.is_nan()).count();
        assert_eq!(Ok(spoilt), plan.reach());
    }
}

#[test]
fn a_response_that_rests_between_echoes_is_followed_to_its_end() {
    let mut comb = vec![0.0; 3001];
    (comb[0], comb[3000]) = (1.0, -0.01);
    let plan = Fir::recursive(&[1.0], &comb).unwrap().plan::<f32>(&Device::cpu()).unwrap();
    assert_eq!(plan.reach(), Ok(9001));

    let mut late = vec![0.0; 500];
    late.push(1.0);
    let plan = Fir::recursive(&late, &[1.0, -0.5]).unwrap().plan::<f32>(&Device::cpu()).unwrap();
    assert!((524..=525).contains(&plan.reach().unwrap()));
}

#[test]
fn poles_near_1_keep_their_gain() {
    let fir = Fir::sections(&butterworth(4, Band::Lowpass(1.0), 30_000.0).unwrap()).unwrap();
    for device in fast_devices() {
        let output = fir.plan(&device).unwrap().apply(&vec![1.0_f32; 200_000]).unwrap();
        assert!((output[199_999] - 1.0).abs() < 1e-5, "{} on {device}", output[199_999]);
    }
}

#[test]
fn a_response_too_long_for_any_table_still_filters_what_it_is_given() {
    let (leaky, signal) = ([[1e-2, 0.0, 0.0, 1.0, -(1.0 - 1e-8), 0.0]], noise::<f32>(20_000, 1));
    let plan = Fir::sections(&leaky).unwrap().method(Method::Fft).plan(&Device::cpu()).unwrap();
    for len in [20_000, 100] {
        let found = widened(&plan.apply(&signal[..len]).unwrap());
        assert!(largest_error(&found, &sosfilt(&leaky, &widened(&signal[..len]), REST)) < 2e-6);
    }
    assert!(matches!(plan.streaming(1), Err(Error::DoesNotDecay { limit: Fir::MAX_TAPS, .. })));

    let hum = notch(50.0, 30.0, 8000.0).unwrap();
    let found = Fir::sections(&hum).unwrap().plan(&Device::cpu()).unwrap().apply(&signal).unwrap();
    assert!(largest_error(&widened(&found), &sosfilt(&hum, &widened(&signal), REST)) < 2e-6);
}

#[test]
fn a_filter_that_does_not_decay_takes_any_length() {
    let (ones, integrator) = (vec![1.0_f32; 20_000], Iir::sections(&INTEGRATOR).unwrap());
    for device in devices() {
        let plan = |iir: &Iir| iir.plan::<f32>(&device).unwrap();
        assert!(
            plan(&integrator).apply(&ones).unwrap().into_iter().eq((1..=20_000_i16).map(f32::from))
        );
        // Its zeros cancel its pole.
        let moving_sum = plan(&Iir::new(&[1.0, 0.0, 0.0, 0.0, -1.0], &[1.0, -1.0]).unwrap());
        assert!(
            moving_sum
                .apply(&ones[..5000])
                .unwrap()
                .into_iter()
                .eq((1..=5000_i16).map(|n| f32::from(n.min(4))))
        );
        let four_integrators = plan(&Iir::new(&[1.0], &[1.0, -4.0, 6.0, -4.0, 1.0]).unwrap());
        assert_eq!(
            four_integrators.apply(&ones[..100]).unwrap()[99],
            (100.0 * 101.0 * 102.0 * 103.0) / 24.0
        );
        assert!(matches!(four_integrators.reach(), Err(Error::DoesNotDecay { radius: 1.0, .. })));

        // Its powers overflow long before its first sample.
        let mut late = vec![0.0; 9000];
        late.extend([1.0, 0.0, 0.0, 1.0]);
        let doubled = plan(&Iir::new(&[1.0], &[1.0, -2.0]).unwrap()).apply(&late).unwrap();
        assert!(
            doubled[..9000] == late[..9000] && doubled[9000..] == [1.0, 2.0, 4.0, 9.0],
            "{device}"
        );
    }
}

#[test]
fn as_taps_a_filter_that_does_not_decay_is_summed_directly_or_refused() {
    let (integrator, cpu) = (Fir::sections(&INTEGRATOR).unwrap(), Device::cpu());
    let doubled = integrator.clone().rate(2, 1).plan::<f32>(&cpu).unwrap();
    assert_eq!(doubled.apply(&[1.0, 1.0]), Ok(vec![1.0, 1.0, 2.0, 2.0]));
    assert_eq!(doubled.explain(8000).unwrap().method(), Method::Direct);
    let wrapped = integrator.clone().edge(Edge::Wrap).plan::<f32>(&cpu);
    for error in [doubled.apply(&[0.0; 9000]).err(), doubled.streaming(1).err(), wrapped.err()] {
        assert!(
            matches!(error, Some(Error::DoesNotDecay { radius: 1.0, limit: 16_384, .. })),
            "{error:?}"
        );
    }
    assert!(matches!(
        integrator.clone().method(Method::Fft).plan::<f32>(&cpu),
        Err(Error::Unsupported { .. })
    ));
    assert!(Separable::<f32>::new(&integrator, &integrator, &cpu).is_err());
    let growing =
        Fir::recursive(&[1.0], &[1.0, -2.0]).unwrap().rate(2, 1).plan::<f32>(&cpu).unwrap();
    assert!(matches!(growing.apply(&[0.0; 65]), Err(Error::DoesNotDecay { limit: 128, .. })));
}

#[test]
fn a_denominator_that_rounding_made_unstable_is_named() {
    // `scipy.signal.butter(8, 1, fs=1000)`. Its largest root, found with 60 digits, is 1.011676689.
    let a = [
        1.0,
        -7.967793460294721,
        27.77507262942439,
        -55.32676769860304,
        68.88052020189133,
        -54.883085299494525,
        27.33138489799012,
        -7.77763776653007,
        0.9683064956165146,
    ];
    let plan = Fir::recursive(&[1e-20], &a).unwrap().plan::<f64>(&Device::cpu()).unwrap();
    let message = plan.reach().unwrap_err().to_string();
    assert!(message.contains("radius 1.011676689") && message.contains("sections"), "{message}");
}

#[test]
fn bad_coefficients_and_settings_are_named() {
    let message = |fir: firnace::Result<Fir>| {
        fir.and_then(|fir| fir.plan::<f32>(&Device::cpu())).unwrap_err().to_string()
    };
    let good = [1.0, 0.0, 0.0, 1.0, -0.5, 0.0];
    let halving = || Fir::sections(&[good]).unwrap();
    let rows = Array2::<f32>::ones((2, 3));
    for (fir, words) in [
        (Fir::sections(&[good, [1.0, f64::NAN, 0.0, 1.0, 0.0, 0.0]]), "b[1] of section 1 is NaN"),
        (Fir::sections(&[[1.0, 0.0, 0.0, 0.0, 1.0, 0.0]]), "a[0] of section 0 is 0"),
        (Fir::sections::<f64>(&[]), "no sections"),
        (Fir::sections(&vec![good; 100_000]), "sections is 100000, past the limit of 1024"),
        (Fir::recursive(&[1.0], &[f64::INFINITY, 1.0]), "a[0] is inf"),
        (Fir::recursive(&[1e300], &[1e-300]), "divided by a[0]"),
        (Fir::recursive(&[1.0], &[]), "empty"),
        (Fir::sections(&INTEGRATOR).map(|fir| fir.edge(Edge::Nearest)), "steady state"),
        (Fir::recursive(&[Complex::new(0.0, 1.0)], &[Complex::ONE]), "complex filter on real"),
        (Ok(halving().mode(Mode::Same)), "mode Same"),
        (Ok(halving().correlate()), "correlation"),
        (Ok(halving().zero_phase(Padding::Odd, None).edge(Edge::Wrap)), "an edge rule"),
        (Ok(halving().zero_phase(Padding::Odd, None).rate(2, 1)), "up = 2"),
        (Fir::bank(rows.view()).map(|bank| bank.zero_phase(Padding::Odd, None)), "rows of taps"),
        (Fir::sections(&INTEGRATOR).map(|fir| fir.zero_phase(Padding::Odd, None)), "steady state"),
    ] {
        let message = message(fir);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn up_sampling_by_fft_counts_the_taps_of_the_response() {
    let fir = Fir::recursive(&[1.0], &[1.0, -0.5]).unwrap().method(Method::Fft);
    let output =
        fir.clone().rate(2, 1).plan::<f32>(&Device::cpu()).unwrap().apply(&[1.0, 0.0]).unwrap();
    approx::assert_abs_diff_eq!(output[..], [1.0, 0.5, 0.25, 0.125], epsilon = 1e-6);
    assert!(fir.rate(100, 1).plan::<f32>(&Device::cpu()).is_err());
}
