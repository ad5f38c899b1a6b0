//! Work in proportion to the job: ranges of outputs, and filters far longer than the signal.

use firnace::{Device, Edge, Error, Fir, Method, Mode};
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::{
    Case, EDGES, METHODS, MODES, Value, agrees, devices, noise, on_each, property, widened,
};

for_each_type!(
    a_range_of_outputs_is_a_slice_of_them_all,
    taps_that_meet_no_sample_cost_nothing,
    few_lags_of_a_long_correlation_take_short_transforms,
);

/// Checks the outputs from `first` on against the same ones of the whole case.
#[track_caller]
fn check_from<T: Value>(first: usize, found: &[T], case: &Case, signal: &[T], method: Method) {
    let (reference, bound) = (case.reference(), case.expect_some(signal, 1).fft_bound);
    for (index, found) in (first..).zip(widened(found)) {
        let exact = reference.output(signal.len(), |at| signal[at], index).unwrap();
        assert!(
            agrees(found, exact, bound),
            "{case}, {method}: output {index} is {found}, not {exact}"
        );
    }
}

fn a_range_of_outputs_is_a_slice_of_them_all<T: Value>() {
    let settings = (
        select(&MODES[..]),
        prop_oneof![Just(Edge::Zero), select(&EDGES[..])],
        1..3_usize,
        1..9_usize,
    );
    property(
        20,
        (1..200_usize, 2..300_usize, 0..150_usize, 0..40_usize, settings),
        |(samples, len, first, count, (mode, edge, up, down))| {
            let up = if matches!(mode, Mode::Valid | Mode::Centered { .. }) { 1 } else { up };
            let (case, signal) = (
                Case { mode, edge, up, down, ..Case::new(&noise::<T>(len, 1)) },
                noise::<T>(samples, 2),
            );
            let kept =
                case.reference().output_len(samples).unwrap().saturating_sub(first).min(count);
            for method in METHODS {
                on_each(&devices(), |device| {
                    let plan =
                        case.fir(method).outputs(first..first + count).plan::<T>(device).unwrap();
                    let found = plan.apply(&signal).unwrap();
                    assert_eq!([found.len(), plan.output_len(samples).unwrap()], [kept; 2]);
                    check_from(first, &found, &case, &signal, method);
                    found
                });
            }
        },
    );
}

fn taps_that_meet_no_sample_cost_nothing<T: Value>() {
    let (case, signal) = (Case::new(&noise::<T>(100_001, 1)), noise::<T>(100, 2));
    let expected = case.expect_some(&signal, 20);
    for method in METHODS {
        on_each(&devices(), |device| {
            let plan = case.fir(method).plan::<T>(device).unwrap();
            let (how, found) =
                (plan.explain(100).unwrap().to_string(), plan.apply(&signal).unwrap());
            expected.check(&found, method, &how);
            let points = how
                .split_once(" points")
                .map(|(words, _)| words.rsplit(' ').next().unwrap().parse::<usize>().unwrap());
            assert!(method == Method::Direct || points.unwrap() <= 4096, "{how}");
            found
        });
    }
}

fn few_lags_of_a_long_correlation_take_short_transforms<T: Value>() {
    let (len, lags) = (70_000, 60);
    for (down, edge, bad) in [
        (1, Edge::Zero, None),
        (3, Edge::Wrap, None),
        (1, Edge::Zero, Some(20)),
        (1, Edge::Zero, Some(len - 9)),
    ] {
        let case = Case {
            mode: Mode::Full,
            correlate: true,
            down,
            edge,
            ..Case::new(&noise::<T>(len, 1))
        };
        let mut signal = noise::<T>(len, 2);
        bad.into_iter().for_each(|at| signal[at] = T::real(f64::INFINITY));
        let first = (len - 1 - lags) / down;
        let plan = case
            .fir(Method::Fft)
            .outputs(first..=first + 2 * lags)
            .plan::<T>(&Device::cpu())
            .unwrap();
        let how = plan.explain(len).unwrap().to_string();
        assert!(how.contains("blocks of taps"), "{how}");
        check_from(first, &plan.apply(&signal).unwrap(), &case, &signal, Method::Fft);
    }
}

#[test]
fn ranges_that_cannot_be_are_refused_and_far_ones_are_empty() {
    let (fir, cpu) = (Fir::new(&[1.0]).unwrap(), Device::cpu());
    let (start, end) = (3, 2);
    assert!(matches!(
        fir.clone().outputs(start..end).plan::<f32>(&cpu),
        Err(Error::Unsupported { .. })
    ));
    let far = fir.rate(1, 1000).outputs(usize::MAX - 1..).plan::<f32>(&cpu).unwrap();
    assert_eq!(far.apply(&[1.0; 5]).unwrap(), [0.0; 0]);
    assert!(matches!(far.streaming(1), Err(Error::Unsupported { .. })));
}
