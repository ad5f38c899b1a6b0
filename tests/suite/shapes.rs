//! Interleaved lines, short ones, banks and rate changes, by every kernel that takes them.

use firnace::ndarray::{Array2, Array3, ArrayView3, Axis};
use firnace::unstable::{Tuning, kernels};
use firnace::{Complex, DeviceBuffer, Edge, Error, Fir, Method, Mode};
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::{
    Case, EDGES, Expected, Value, assert_same_bits, devices, gpus, method_of, noise, on_each, only,
    property,
};

for_each_type!(
    every_kernel_takes_any_batch_of_interleaved_lines,
    lines_of_one_sample_and_filters_of_one_tap_only_scale,
    a_line_that_fills_its_transform_wraps_onto_zeros,
    banks_share_their_forward_transforms,
    long_filters_upsample_by_transforms,
);

/// From 1 to `most`, as often short as long.
fn any_size(most: usize) -> impl Strategy<Value = usize> {
    (0.0..1.0).prop_map(move |share| ((most + 1) as f64).powf(share) as usize)
}

/// A case for each row of taps.
fn cases<T: Value>(settings: &Case, [rows, len]: [usize; 2], real: bool) -> Vec<Case> {
    let case = |row: usize| {
        let mut taps = Case::new(&noise::<T>(len, row as u64)).taps;
        taps.iter_mut().filter(|_| real).for_each(|tap| tap.im = 0.0);
        Case { taps, ..*settings }
    };
    (0..rows).map(case).collect()
}

fn fir_of(cases: &[Case], is_bank: bool) -> Fir {
    let shape = [cases.len(), cases[0].taps.len()];
    let taps = Array2::from_shape_fn(shape, |(row, tap)| cases[row].taps[tap]);
    let fir = match (taps.iter().all(|tap| tap.im == 0.0), is_bank) {
        (true, true) => Fir::bank(taps.map(|tap| tap.re).view()),
        (true, false) => Fir::per_line(taps.map(|tap| tap.re).view()),
        (false, true) => Fir::bank(taps.view()),
        (false, false) => Fir::per_line(taps.view()),
    };
    cases[0].configure(fir.unwrap(), Method::Auto)
}

fn lines<T: Value>(array: ArrayView3<T>) -> Vec<Vec<T>> {
    array.lanes(Axis(1)).into_iter().map(|line| line.to_vec()).collect()
}

/// The outputs on each GPU, or `None` if the kernel does not take the problem.
fn check<T: Value>(
    fir: &Fir,
    tuning: Tuning,
    input: &Array3<T>,
    expected: &[Expected],
) -> Option<Vec<T>> {
    let (fir, mut outputs) = (fir.clone().tuning(tuning), Vec::new());
    let how = match fir.plan::<T>(&gpus()[0]).unwrap().explain_enqueue(input.shape(), Axis(1)) {
        Err(Error::KernelRefused { .. }) => return None,
        how => how.unwrap(),
    };
    on_each(&gpus(), |device| {
        let plan = fir.plan::<T>(device).unwrap();
        let shape: [usize; 3] =
            plan.output_shape(input.shape(), Axis(1)).unwrap().try_into().unwrap();
        let from = DeviceBuffer::from_slice(device, input.as_slice().unwrap()).unwrap();
        let mut to = DeviceBuffer::zeroed(device, shape.iter().product()).unwrap();
        plan.enqueue_array(&from, input.shape(), Axis(1), &mut to).unwrap();
        let found = lines(Array3::from_shape_vec(shape, to.to_vec().unwrap()).unwrap().view());
        assert_eq!(found.len(), expected.len());
        for (line, expected) in found.iter().zip(expected) {
            expected.check(line, how.method(), format_args!("{how}, on {:?}", input.shape()));
        }
        outputs = found.concat();
        outputs.clone()
    });
    Some(outputs)
}

fn every_kernel_takes_any_batch_of_interleaved_lines<T: Value>() {
    let rates = prop_oneof![
        Just((1, 1)),
        (any_size(9), Just(1)),
        (Just(1), any_size(200)),
        (any_size(5), any_size(150))
    ];
    let edges = prop_oneof![Just(Edge::Zero), select(&EDGES[..])];
    let settings =
        (rates, edges, select(&[Mode::Full, Mode::Same, Mode::Causal][..]), any::<[bool; 3]>());
    let sizes = (any_size(40), any_size(1500), any_size(40), any_size(300));
    property(
        60,
        (sizes, settings),
        |((outer, samples, inner, len), ((up, down), edge, mode, [real, own, bad]))| {
            let inner = inner.min(1 + 3000 / ((samples * up + len) / down.min(4) + 8));
            let outer = outer.min(1 + 3000 / ((samples * up + len) / down.min(4) + 8) / inner);
            let mut input = Array3::from_shape_vec(
                [outer, samples, inner],
                noise::<T>(outer * samples * inner, 3),
            )
            .unwrap();
            if bad {
                input[[outer / 2, samples / 3, inner - 1]] = T::real(f64::NAN);
            }
            let settings = Case { up, down, edge, mode, ..Case::new(&[0.0]) };
            let cases = cases::<T>(&settings, [if own { outer * inner } else { 1 }, len], real);
            let expected: Vec<_> = lines(input.view())
                .iter()
                .zip(cases.iter().cycle())
                .map(|(line, case)| case.expect_some(line, 300))
                .collect();

            let fir = fir_of(&cases, false);
            let direct = fir.clone().method(Method::Direct);
            let plain = check(&direct, only("simple"), &input, &expected).unwrap();
            for kernel in
                ["banded", "decimate", "sliding-decimate", "sparse-decimate", "column", "polyphase"]
            {
                if let Some(found) = check(&direct, only(kernel), &input, &expected) {
                    assert_same_bits(&found, &plain, kernel);
                }
            }
            // With no method forced, these may sum in an order of their own.
            for kernel in ["banded", "sparse-decimate"].into_iter().filter(|_| down > 5 * up) {
                check(&fir, only(kernel), &input, &expected);
            }
            if outer * inner * up <= 40 {
                let batched =
                    kernels().into_iter().filter(|kernel| kernel.starts_with("batched-fft"));
                let kernel = batched.cycle().nth(samples).unwrap();
                check(
                    &fir,
                    only(if down == 1 { kernel } else { "batched-fft-256" }),
                    &input,
                    &expected,
                );
            }
        },
    );
}

/// Such lines are filtered as one row, with the one tap that meets their samples.
fn lines_of_one_sample_and_filters_of_one_tap_only_scale<T: Value>() {
    for (samples, len, down) in [(1, 1, 1), (1, 6, 1), (1, 41, 7), (5, 1, 1), (5, 1, 2)] {
        for (edge, mode) in
            [(Edge::Zero, Mode::Same), (Edge::Zero, Mode::Causal), (Edge::Nearest, Mode::Same)]
        {
            let mut input =
                Array3::from_shape_vec([7, samples, 3], noise::<T>(21 * samples, 3)).unwrap();
            input[[2, 0, 1]] = T::real(f64::NAN);
            let cases =
                cases::<T>(&Case { down, edge, mode, ..Case::new(&[0.0]) }, [1, len], false);
            let expected = Vec::from_iter(
                lines(input.view()).iter().map(|line| cases[0].expect_some(line, 9)),
            );
            check(&cases[0].fir(Method::Auto), Tuning::default(), &input, &expected).unwrap();
        }
    }
}

fn a_line_that_fills_its_transform_wraps_onto_zeros<T: Value>() {
    let (per_point, single) = (if T::COMPLEX { 1 } else { 2 }, size_of::<T::Real>() == 4);
    let (block, passes, points) = if single {
        ("fft-1024", "3-pass-1024", [1024, 32_768])
    } else {
        ("fft-2048", "3-pass-2048", [2048, 32_768])
    };
    for (kernel, points) in [("batched-fft-256", 256), (block, points[0]), (passes, points[1])] {
        let (segment, len) = (points * per_point, points * per_point / 2 + 1);
        let case = Case::new(&noise::<T>(len, 1));
        for (samples, bad) in [
            (segment - len / 2, 0),
            (segment - len / 2, segment - len / 2 - 1),
            (segment - len / 2 + 1, 5),
        ] {
            let mut input =
                Array3::from_shape_vec([1, samples, 1], noise::<T>(samples, 2)).unwrap();
            input[[0, bad, 0]] = T::real(f64::INFINITY);
            let expected = [case.expect_some(input.as_slice().unwrap(), 100)];
            check(&case.fir(Method::Auto), only(kernel), &input, &expected).unwrap();
        }
        let plan = case.fir(Method::Auto).tuning(only(kernel)).plan::<T>(&gpus()[0]).unwrap();
        let how = plan.explain(segment - len / 2).unwrap().to_string();
        assert!(how.contains(&format!("with {} outputs", segment - len / 2)), "{how}");
    }
}

fn banks_share_their_forward_transforms<T: Value>() {
    let passes = if size_of::<T::Real>() == 4 { "3-pass-1024" } else { "3-pass-2048" };
    let long = if T::COMPLEX { 40_000 } else { 80_000 };
    for (kernel, filters, channels, samples, scratch_bytes) in
        [("bank", 7, 2, 9000, 0), (passes, 3, 1, long, 1 << 30), (passes, 2, 1, long, 1)]
    {
        let mut input =
            Array3::from_shape_vec([channels, samples, 1], noise::<T>(channels * samples, 3))
                .unwrap();
        input[[0, samples - 900, 0]] = T::real(f64::NAN);
        let cases = cases::<T>(
            &Case { edge: Edge::Mirror, ..Case::new(&[0.0]) },
            [filters, 300],
            filters == 2,
        );
        let lines = lines(input.view());
        let expected: Vec<_> = cases
            .iter()
            .flat_map(|case| lines.iter().map(|line| case.expect_some(line, 500)))
            .collect();
        assert_eq!(method_of(kernel), Method::Fft);
        check(&fir_of(&cases, true), Tuning { scratch_bytes, ..only(kernel) }, &input, &expected)
            .unwrap();
    }
}

fn long_filters_upsample_by_transforms<T: Value>() {
    for (up, down, len) in [(4, 1, 4097), (2, 1, 20_001), (3, 2, 3000), (2, 2, 501), (2, 6, 900)] {
        let case = Case { up, down, mode: Mode::Full, ..Case::new(&noise::<T>(len, 1)) };
        let mut signal = noise::<T>(3000, 2);
        signal[2990] = T::real(f64::NAN);
        let expected = case.expect_some(&signal, 200);
        on_each(&devices(), |device| {
            let plan = case.fir(Method::Fft).plan::<T>(device).unwrap();
            let (how, found) = (plan.explain(signal.len()).unwrap(), plan.apply(&signal).unwrap());
            assert_eq!(how.method(), Method::Fft);
            expected.check(&found, Method::Fft, how);
            found
        });
    }
}

#[test]
fn complex_banks_take_real_samples() {
    let cases = cases::<Complex<f32>>(&Case::new(&[0.0]), [3, 200], false);
    let real = Array2::from_shape_vec([2, 1001], noise::<f32>(2002, 4)).unwrap();
    for device in devices() {
        let plan =
            fir_of(&cases, true).method(Method::Direct).plan::<Complex<f32>>(&device).unwrap();
        let wanted = plan.apply_axis(real.map(Complex::from).view(), Axis(1)).unwrap();
        assert_eq!(wanted.shape(), [6, 1001]);
        let plan = plan.reading::<f32>(firnace::Scaling::NONE).unwrap();
        assert_eq!(plan.apply_axis(real.view(), Axis(1)).unwrap(), wanted);

        let input = DeviceBuffer::from_slice(&device, real.as_slice().unwrap()).unwrap();
        let mut output = DeviceBuffer::zeroed(&device, wanted.len()).unwrap();
        plan.enqueue_array(&input, real.shape(), Axis(1), &mut output).unwrap();
        assert_eq!(output.to_vec().unwrap(), wanted.as_slice().unwrap());
        let wrong = plan.enqueue_array(&input, &[2, 1000], Axis(1), &mut output);
        assert!(matches!(wrong, Err(Error::Shape { .. })), "{wrong:?}");
    }
}
