//! Small inputs of the kinds that convolution libraries get wrong. The answers come from NumPy and SciPy.

use firnace::ndarray::{Array2, Axis, arr1, s};
use firnace::{Complex, Edge, Method, Mode};

use crate::common::{
    Case, METHODS, Value, assert_same_bits, devices, noise, on_each, values, widened,
};

const NAN: f64 = f64::NAN;

/// The reference must give `answer` exactly. Then so must the direct method, and the FFT within its bound.
#[track_caller]
fn assert_gives<T: Value>(case: &Case, signal: &[T], answer: &[T]) {
    let expected = case.expect(signal);
    let marked = |values: &[Complex<f64>]| {
        values.iter().map(|v| v.is_finite().then_some(*v)).collect::<Vec<_>>()
    };
    assert_eq!(marked(&expected.exact), marked(&widened(answer)), "the reference");
    for &method in case.methods() {
        on_each(&devices(), |device| {
            let found = case.fir(method).plan(device).unwrap().apply(signal).unwrap();
            expected.check(&found, method, device);
            if method == Method::Direct {
                assert_eq!(marked(&widened(&found)), marked(&expected.exact), "{device}");
            }
            found
        });
    }
}

#[track_caller]
fn assert_reals_give<T: Value>(mode: Mode, signal: &[f64], taps: &[f64], answer: &[f64]) {
    assert_gives::<T>(&Case { mode, ..Case::new(taps) }, &values(signal), &values(answer));
}

for_each_type!(
    taps_are_reversed,
    operands_never_swap,
    an_even_filter_is_placed_as_scipy_does,
    nan_does_not_spread,
    precision_is_not_reduced,
    a_reversed_view_is_read_backwards,
    a_loud_row_does_not_leak_into_a_quiet_one,
);

fn taps_are_reversed<T: Value>() {
    assert_reals_give::<T>(Mode::Full, &[1., 0., 0.], &[1., 2., 3.], &[1., 2., 3., 0., 0.]);
}

fn operands_never_swap<T: Value>() {
    assert_reals_give::<T>(Mode::Same, &[1., 2.], &[1., 10., 100.], &[12., 120.]);
}

fn an_even_filter_is_placed_as_scipy_does<T: Value>() {
    let (signal, taps) = ([0., 0., 1., 0., 0.], [1., 2., 3., 4.]);
    assert_reals_give::<T>(Mode::Same, &signal, &taps, &[0., 1., 2., 3., 4.]);
    assert_reals_give::<T>(Mode::Centered { origin: 0 }, &signal, &taps, &[1., 2., 3., 4., 0.]);
}

fn nan_does_not_spread<T: Value>() {
    assert_reals_give::<T>(
        Mode::Full,
        &[1., 2., NAN, 4., 5., 6.],
        &[1., 1.],
        &[1., 3., NAN, NAN, 9., 11., 6.],
    );

    let mut signal = noise::<T>(1500, 1);
    signal[700] = T::real(NAN);
    let case = Case { mode: Mode::Full, ..Case::new(&noise::<T>(1023, 2)) };
    for method in METHODS {
        on_each(&devices(), |device| {
            let found = case.fir(method).plan(device).unwrap().apply(&signal).unwrap();
            let spoiled =
                widened(&found).into_iter().enumerate().filter(|(_, value)| !value.is_finite());
            assert!(spoiled.map(|(index, _)| index).eq(700..700 + 1023), "{device}, {method:?}");
            found
        });
    }
}

fn precision_is_not_reduced<T: Value>() {
    assert_reals_give::<T>(Mode::Valid, &[2049., 2048.], &[1., -1.], &[-1.]);
}

#[test]
fn an_edge_folds_as_often_as_needed() {
    let taps: Vec<f64> = (0..9).map(|power| f64::from(10_i32.pow(power))).collect();
    let case = Case { mode: Mode::Centered { origin: 0 }, edge: Edge::Reflect, ..Case::new(&taps) };
    assert_gives(&case, &[1., 2., 3.], &[332_112_332., 321_123_321., 211_233_211_f64]);
}

#[test]
fn only_correlation_conjugates() {
    fn check<T: Value>() {
        let complex = |parts: &[(f64, f64)]| -> Vec<T> {
            parts.iter().map(|&(re, im)| T::rounded(Complex::new(re, im))).collect()
        };
        let signal = complex(&[(1., 0.), (0., 2.), (3., 0.)]);
        let case = Case { mode: Mode::Full, ..Case::new(&complex(&[(0., 1.), (2., 0.)])) };
        assert_gives(&case, &signal, &complex(&[(0., 1.), (0., 0.), (0., 7.), (6., 0.)]));
        let case = Case { correlate: true, ..case };
        assert_gives(&case, &signal, &complex(&[(2., 0.), (0., 3.), (8., 0.), (0., -3.)]));
    }
    check::<Complex<f32>>();
    check::<Complex<f64>>();
}

fn a_reversed_view_is_read_backwards<T: Value>() {
    let signal = arr1(&values::<T>(&[1., 2., 3.]));
    let case = Case { mode: Mode::Full, ..Case::new(&[1., 10.]) };
    let expected = case.expect(&values::<T>(&[3., 2., 1.]));
    assert_eq!(expected.exact, widened(&[3., 32., 21., 10.]));
    for method in METHODS {
        on_each(&devices(), |device| {
            let plan = case.fir(method).plan(device).unwrap();
            let found = plan.apply_axis(signal.slice(s![..;-1]), Axis(0)).unwrap().to_vec();
            expected.check(&found, method, device);
            found
        });
    }
}

#[test]
fn rows_do_not_end_at_65535() {
    let rows = Array2::from_shape_fn((65_537, 2), |(row, _)| row as f32);
    let case = Case { mode: Mode::Full, ..Case::new(&[1., 10.]) };
    assert_eq!(case.expect(&[65_536_f32; 2]).exact, widened(&[65_536., 720_896., 655_360.]));
    // A transform for each row would take the simulator minutes.
    for (method, devices) in
        [(Method::Direct, devices()), (Method::Fft, crate::common::fast_devices())]
    {
        on_each(&devices, |device| {
            let found =
                case.fir(method).plan(device).unwrap().apply_axis(rows.view(), Axis(1)).unwrap();
            if method == Method::Direct {
                assert!(
                    found
                        == Array2::from_shape_fn((65_537, 3), |(row, i)| (row * [1, 11, 10][i])
                            as f32),
                    "{device}"
                );
            }
            for row in [0, 1, 32_768, 65_534, 65_535, 65_536] {
                case.expect(&[row as f32; 2]).check(&found.row(row).to_vec(), method, device);
            }
            found.iter().copied().collect()
        });
    }
}

#[test]
fn the_phase_does_not_overflow_32_bits() {
    let signal: Vec<f32> = (0..70_000).map(|i| i as f32).collect();
    let case =
        Case { mode: Mode::Full, up: 65_536, down: 65_537, ..Case::new(&vec![1_f32; 65_536]) };
    let expected = case.expect(&signal);
    on_each(&devices(), |device| {
        let found = case.fir(Method::Direct).plan(device).unwrap().apply(&signal).unwrap();
        assert_eq!(found.len(), 69_999, "{device}");
        assert_eq!(found[65_535..=65_537], [65_535., 65_537., 65_538.], "{device}");
        assert!(widened(&found) == expected.exact, "{device}");
        found
    });
}

fn a_loud_row_does_not_leak_into_a_quiet_one<T: Value>() {
    let quiet = noise::<T>(300, 3);
    let loud: Vec<T> = noise::<T>(300, 4).into_iter().map(|sample| sample * T::real(1e5)).collect();
    let case = Case::new(&noise::<T>(65, 5));
    let expected = [case.expect(&loud), case.expect(&quiet)];
    let rows = Array2::from_shape_vec((2, 300), [loud, quiet].concat()).unwrap();
    let columns = rows.t().as_standard_layout().into_owned();
    for (lines, axis) in [(rows, Axis(1)), (columns, Axis(0))] {
        for method in METHODS {
            on_each(&devices(), |device| {
                let plan = case.fir(method).plan(device).unwrap();
                let found = plan.apply_axis(lines.view(), axis).unwrap();
                for (line, expected) in found.lanes(axis).into_iter().zip(&expected) {
                    expected.check_noise(&line.to_vec(), method, format!("{device}, {axis:?}"));
                }
                if method == Method::Direct {
                    let other = Axis(1 - axis.0);
                    let alone = plan.apply(&lines.index_axis(other, 1).to_vec()).unwrap();
                    assert_same_bits(&found.index_axis(other, 1).to_vec(), &alone, device);
                }
                found.iter().copied().collect()
            });
        }
    }
}

#[test]
fn whole_numbers_past_16_bits_stay_exact() {
    assert_reals_give::<f32>(
        Mode::Full,
        &[200., 200.],
        &[200., 200.],
        &[40_000., 80_000., 40_000.],
    );
}

/// A dependency that compares `f64` with a type of its own would stop these from compiling.
#[test]
fn no_dependency_breaks_type_inference_on_floats() {
    assert_eq!(firnace::convolve::<f64, f64>(&[], &[1.0], firnace::Mode::Full).unwrap(), []);
    assert_eq!(firnace::convolve::<f32, f32>(&[], &[1.0], firnace::Mode::Full).unwrap(), []);
}
