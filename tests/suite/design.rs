//! Filter design: what it refuses, and that a filter meets its specification. SciPy's taps are in `scipy`.

use std::f64::consts::TAU;

use approx::assert_abs_diff_eq;
use firnace::design::{
    Band, Window, butterworth, firwin, gaussian, gaussian_derivative, kaiserord, notch,
};
use firnace::{Complex, Device, Error, Fir, Result};

#[test]
fn a_kaiser_filter_meets_its_specification() {
    let (len, beta) = kaiserord(65.0, 24.0, 1000.0).unwrap();
    let taps = firwin(len, Band::Lowpass(175.0), Window::Kaiser { beta }, 1000.0).unwrap();
    let gain = |hertz: i32| {
        let turn = |lag: usize| Complex::cis(-TAU * f64::from(hertz) * lag as f64 / 1000.0);
        taps.iter().enumerate().map(|(lag, tap)| tap * turn(lag)).sum::<Complex<f64>>().norm()
    };
    // Kaiser's formula is a fit that is good to about a decibel.
    let ripple = 10_f64.powf(-64.0 / 20.0);
    (0..=163).for_each(|hertz| assert_abs_diff_eq!(gain(hertz), 1.0, epsilon = ripple));
    (187..=500).for_each(|hertz| assert_abs_diff_eq!(gain(hertz), 0.0, epsilon = ripple));
}

#[test]
fn a_filter_for_a_band_meets_its_specification_and_delays_nothing() {
    // Each with a tenth of its narrowest band.
    for (band, passes, guard) in [
        (Band::Lowpass(100.0), vec![[0.0, 100.0]], 10.0),
        (Band::Lowpass(450.0), vec![[0.0, 450.0]], 5.0),
        (Band::Highpass(30.0), vec![[30.0, 500.0]], 3.0),
        (Band::Bandpass(200.0, 240.0), vec![[200.0, 240.0]], 4.0),
        (Band::Bandstop(50.0, 400.0), vec![[0.0, 50.0], [400.0, 500.0]], 5.0),
    ] {
        let plan = Fir::band(band, 1000.0).unwrap().plan::<f64>(&Device::cpu()).unwrap();
        let middle = plan.reach().unwrap() / 2;
        let impulse = Vec::from_iter((0..=2 * middle).map(|index| f64::from(index == middle)));
        let response = plan.apply(&impulse).unwrap();
        let cutoffs = Vec::from_iter(passes.concat().into_iter().filter(|&end| end % 500.0 != 0.0));
        for hertz in (0..=2000).map(|step| f64::from(step) / 4.0) {
            let turn =
                |index: usize| Complex::cis(TAU * hertz * (index as f64 - middle as f64) / 1000.0);
            let gain: Complex<f64> =
                response.iter().enumerate().map(|(index, tap)| tap * turn(index)).sum();
            if cutoffs.contains(&hertz) {
                assert!((gain - 0.5).norm() < 1e-3, "{band:?} at {hertz}: {gain}");
            } else if cutoffs.iter().all(|cutoff| (hertz - cutoff).abs() >= guard) {
                let ideal =
                    f64::from(passes.iter().any(|&[low, high]| (low..=high).contains(&hertz)));
                assert!((gain - ideal).norm() < 1e-4, "{band:?} at {hertz}: {gain}");
            }
        }
    }
}

#[test]
fn the_gaussian_blur_has_scipys_defaults() {
    let plan = Fir::gaussian(1.0).unwrap().plan(&Device::cpu()).unwrap();
    let answer = [1.427_040_95, 2.067_822_03, 3.0, 3.932_177_97, 4.572_959_05];
    assert_abs_diff_eq!(
        plan.apply(&[1.0, 2.0, 3.0, 4.0, 5.0]).unwrap()[..],
        answer[..],
        epsilon = 1e-8
    );
}

#[test]
fn a_gaussian_of_no_width_changes_nothing_and_a_derivative_has_scipys_sign() {
    assert_eq!(gaussian(0.0, 4.0), Ok(vec![1.0]));
    assert_eq!(gaussian_derivative(0.0, 2, 4.0), Ok(vec![1.0]));
    let slope = Fir::new(&gaussian_derivative(1.0, 1, 2.0).unwrap()).unwrap();
    let found = slope.plan(&Device::cpu()).unwrap().apply(&[0.0, 0.0, 1.0, 0.0, 0.0]).unwrap();
    let answer = [0.108_977_4, 0.244_201_3, 0.0, -0.244_201_3, -0.108_977_4];
    assert_abs_diff_eq!(found[..], answer[..], epsilon = 1e-7);
}

/// A tone steps through the input's whole band. What is left of the output, once the tone itself is
/// taken out, is its aliases and images.
#[test]
fn the_default_resampler_is_flat_and_leaves_no_aliases() {
    const STEPS: usize = 150;
    let decibels = |gain: f64| 20.0 * gain.log10();
    let rates = [[44_100, 48_000], [48_000, 44_100], [48_000, 16_000], [22_050, 44_100]];
    let exact = rates.map(|[from, to]| (Fir::resampler(to, from), from, to));
    let others = [[44_100, 48_001], [1_000_003, 1_000_000], [192_001, 8000], [8001, 96_000]];
    let large = others.map(|[from, to]| (Fir::resampler(to, from), from, to));
    let variable = rates.map(|[from, to]| {
        let ratio = to as f64 / from as f64;
        (Fir::variable_resampler_within(ratio, ratio..=2.0 * ratio), from, to)
    });
    for (fir, from, to) in exact.into_iter().chain(large).chain(variable) {
        let plan = fir.unwrap().plan(&Device::cpu()).unwrap();
        let (nyquist, reach) = (from.min(to) as f64 / 2.0, plan.reach().unwrap());
        let steps = (0..=STEPS).map(|step| from as f64 / 2.0 * step as f64 / STEPS as f64);
        // The stop band is at its worst just past its edge.
        let edges = (0..20).map(|step| nyquist * (1.0 + (f64::from(step) - 10.0) / 2000.0));
        for hertz in
            steps.chain(edges).chain([0.91 * nyquist]).filter(|&hertz| 2.0 * hertz <= from as f64)
        {
            // A complex tone has the same size at every sample, so a few outputs measure it.
            let tone =
                |rate: usize, index: usize| Complex::cis(TAU * hertz * index as f64 / rate as f64);
            let input = (0..reach + 100 * from.div_ceil(to)).map(|index| tone(from, index));
            let input: Vec<_> =
                input.map(|value| Complex::new(value.re as f32, value.im as f32)).collect();
            let (output, first) = (plan.apply(&input).unwrap(), (reach / 2 + 2) * to / from + 1);
            let gains: Vec<Complex<f64>> = (first..first + 90 * from.div_ceil(to) * to / from)
                .map(|index| firnace::reference::widen(output[index]) / tone(to, index))
                .collect();
            let mean = gains.iter().sum::<Complex<f64>>() / gains.len() as f64;
            let wanted = if hertz < nyquist { mean } else { Complex::ZERO };
            let unwanted = gains.iter().map(|gain| (gain - wanted).norm_sqr()).sum::<f64>();
            let unwanted = decibels((unwanted / gains.len() as f64).sqrt());
            assert!(unwanted < -120.0, "{from} to {to}: {unwanted} dB at {hertz} Hz");
            if hertz <= 0.91 * nyquist {
                assert!(
                    decibels(mean.norm()).abs() < 0.01 && mean.arg().abs() < 1e-5,
                    "{mean} at {hertz} Hz"
                );
            }
        }
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Design { .. }) && error.to_string().contains(words), "{error}");
}

#[test]
fn bad_parameters_are_named() {
    let hamming = |len, band| firwin(len, band, Window::Hamming, 8000.0);
    assert_refused(hamming(0, Band::Lowpass(100.0)), "taps is 0");
    assert_refused(hamming(1 << 40, Band::Lowpass(100.0)), "taps is 1099511627776");
    assert_refused(hamming(11, Band::Lowpass(4000.0)), "Nyquist frequency, 4000");
    assert_refused(hamming(11, Band::Highpass(0.0)), "cutoff is 0");
    assert_refused(hamming(11, Band::Lowpass(f64::NAN)), "cutoff is NaN");
    assert_refused(
        hamming(11, Band::Bandpass(300.0, 200.0)),
        "300, but must be below the second, 200",
    );
    assert_refused(hamming(10, Band::Highpass(100.0)), "10, but must be odd");
    assert_refused(hamming(10, Band::Bandstop(100.0, 200.0)), "10, but must be odd");
    assert_refused(firwin(11, Band::Lowpass(0.5), Window::Hann, -2.0), "rate is -2");
    assert_refused(firwin(2, Band::Lowpass(0.5), Window::Blackman, 2.0), "leaves nothing");
    assert_refused(
        firwin(11, Band::Lowpass(0.5), Window::Kaiser { beta: 1e9 }, 2.0),
        "beta is 1000000000",
    );
    assert_refused(kaiserord(5.0, 0.1, 2.0), "ripple is 5");
    assert_refused(kaiserord(f64::NAN, 0.1, 2.0), "ripple is NaN");
    assert_refused(kaiserord(60.0, 0.0, 2.0), "width is 0");
    assert_refused(kaiserord(60.0, 1e-12, 2.0), "number of taps");
    assert_refused(gaussian(-1.0, 4.0), "sigma is -1");
    assert_refused(gaussian_derivative(1.0, 65, 4.0), "order is 65");
    assert_refused(gaussian_derivative(1e-200, 2, 4.0), "larger for a derivative of order 2");
    assert_refused(butterworth(0, Band::Lowpass(0.5), 2.0), "order is 0");
    assert_refused(butterworth(2, Band::Highpass(1.0), 2.0), "cutoff is 1");
    assert_refused(butterworth(2, Band::Bandstop(0.5, 0.4), 2.0), "below the second");
    assert_refused(notch(50.0, 0.0, 1000.0), "quality is 0");
    assert_refused(notch(400.0, 0.5, 1000.0), "narrower than the whole band");
    assert_refused(notch(f64::NAN, 30.0, 1000.0), "is NaN");
    assert_refused(Fir::resampler_with(3, 2, 1.0, 100.0), "pass band is 1");
    assert_refused(Fir::resampler_with(1, 1, 0.9, f64::NAN), "attenuation is NaN");
    assert_refused(Fir::resampler(1, 1 << 20), "number of taps");
    assert_refused(gaussian(1.0, f64::INFINITY), "truncate is inf");
    assert_refused(gaussian(1e12, 4.0), "number of taps");
}
