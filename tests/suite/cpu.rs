//! The CPU engine across its tile and thread boundaries, which the small random cases do not reach.

use firnace::ndarray::{Array2, Array3, Axis};
use firnace::reference::widen;
use firnace::{Device, Edge, Fir, Method, Mode, Separable};

use crate::allocations::usage_of;
use crate::common::{
    Case, EDGES, METHODS, Value, assert_same_bits, integers, noise, separable_reference, widened,
};

for_each_type!(every_short_length, long_signals, neighbouring_phases, wide_and_tall_arrays);

/// Crosses each register tile, and each transform size for a short filter.
fn every_short_length<T: Value>() {
    let signal = noise::<T>(420, 1);
    for taps in [3, 18] {
        let case = Case { mode: Mode::Causal, ..Case::new(&noise::<T>(taps, 2)) };
        let [direct, fft] = METHODS.map(|method| case.fir(method).plan(&Device::cpu()).unwrap());
        let (expected, whole) = (case.expect(&signal), direct.apply(&signal).unwrap());
        expected.check(&whole, Method::Direct, "cpu");
        for len in 1..signal.len() {
            assert_same_bits(
                &direct.apply(&signal[..len]).unwrap(),
                &whole[..len],
                format_args!("{len} samples"),
            );
            let found = [&fft.apply(&signal[..len]).unwrap(), &whole[len..]].concat();
            expected.check(&found, Method::Fft, format_args!("{len} samples"));
        }
    }
}

fn long_signals<T: Value>() {
    let signal = noise::<T>(40_000, 1);
    let rates = [
        (9, 1, 1),
        (20, 1, 8),
        (3, 1, 1000),
        (5, 1, 1 << 24),
        (700, 160, 147),
        (2, 3, 7),
        (9, 1 << 24, (1 << 24) - 1),
    ];
    for ((taps, up, down), edge) in rates.into_iter().zip(EDGES.into_iter().cycle()) {
        let case = Case { up, down, edge, mode: Mode::Full, ..Case::new(&noise::<T>(taps, 2)) };
        let expected = case.expect_some(&signal, 10_000);
        for &method in case.methods() {
            let found = case.fir(method).plan(&Device::cpu()).unwrap().apply(&signal).unwrap();
            expected.check_noise(&found, method, "cpu");
        }
    }
}

/// A long call sums several phases together, and a short one each alone.
fn neighbouring_phases<T: Value>() {
    let mut signal = noise::<T>(700, 1);
    signal[333] = T::real(f64::NAN);
    for (taps, up, down) in [(100, 9, 7), (41, 4, 1), (150, 5, 11)] {
        let fir = Fir::new(&noise::<T>(taps, 2)).unwrap().mode(Mode::Causal).rate(up, down);
        let plan = fir.method(Method::Direct).plan(&Device::cpu()).unwrap();
        let mut stream = plan.streaming(1).unwrap();
        let pushed: Vec<_> =
            signal.chunks(10).flat_map(|chunk| stream.push(chunk).unwrap()).collect();
        assert_same_bits(&plan.apply(&signal).unwrap(), &pushed, format_args!("{up}/{down}"));
    }
}

/// Stereo, strips of columns, and many tiny rows; with one filter, and with one for each line.
fn wide_and_tall_arrays<T: Value>() {
    for (shape, down) in [
        ([1, 9000, 2], 1),
        ([2, 60, 700], 1),
        ([1, 300, 40], 3),
        ([1500, 8, 1], 1),
        ([400, 9, 3], 2),
    ] {
        let input = Array3::from_shape_vec(shape, noise::<T>(shape.iter().product(), 1)).unwrap();
        let lines = shape[0] * shape[2];
        let taps = Array2::from_shape_vec((lines, 5), noise::<T>(lines * 5, 2)).unwrap();
        let case = |line| Case { down, edge: Edge::Mirror, ..Case::new(&taps.row(line).to_vec()) };
        for per_line in [false, true] {
            let found = METHODS.map(|method| {
                let fir = if per_line {
                    case(0).configure(Fir::per_line(taps.view()).unwrap(), method)
                } else {
                    case(0).fir(method)
                };
                fir.plan(&Device::cpu()).unwrap().apply_axis(input.view(), Axis(1)).unwrap()
            });
            for line in 0..lines {
                let of = |array: &Array3<T>| {
                    array.index_axis(Axis(0), line / shape[2]).column(line % shape[2]).to_vec()
                };
                let expected = case(if per_line { line } else { 0 }).expect(&of(&input));
                for (method, found) in METHODS.into_iter().zip(&found) {
                    expected.check(&of(found), method, format_args!("{shape:?}, line {line}"));
                }
            }
        }
    }
}

/// Several bands of rows and several pieces of each, so that a piece sees only part of the edge.
#[test]
fn large_separable_images() {
    for (index, edge) in EDGES.into_iter().enumerate() {
        for shape in [[3, 2050], [140, 30]] {
            let image =
                Array2::from_shape_vec(shape, integers::<f32>(shape[0] * shape[1], 1)).unwrap();
            let modes = [Mode::Full, Mode::Same, Mode::Causal];
            let cases = [0, 1].map(|axis| Case {
                edge,
                mode: modes[(index + axis) % 3],
                ..Case::new(&integers::<f32>(4 + 7 * axis, 2))
            });
            let [first, second] = cases.each_ref().map(|case| case.fir(Method::Direct));
            let found = Separable::new(&first, &second, &Device::cpu())
                .unwrap()
                .apply(image.view())
                .unwrap();
            assert!(
                found.mapv(widen) == separable_reference(&cases, &image),
                "{edge:?}, {shape:?}"
            );
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let (case, signal) = (Case::new(&noise::<f32>(40, 1)), noise::<f32>(300_000, 2));
    let strips = Array2::from_shape_vec((100, 3000), signal.clone()).unwrap();
    let expected = case.expect_some(&signal, 1000);
    for method in METHODS {
        let plan = case.fir(method).plan(&Device::cpu()).unwrap();
        let [alone, shared] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| {
                (plan.apply(&signal).unwrap(), plan.apply_axis(strips.view(), Axis(0)).unwrap())
            })
        });
        expected.check_noise(&shared.0, method, "cpu");
        assert!(widened(&alone.0) == widened(&shared.0) && alone.1 == shared.1, "{method:?}");
        case.expect(&strips.column(2999).to_vec()).check(
            &shared.1.column(2999).to_vec(),
            method,
            "cpu",
        );
    }
}

#[test]
fn auto_takes_the_fft_for_long_filters_only() {
    for (taps, samples, method) in
        [(8, 1 << 20, Method::Direct), (1024, 1 << 20, Method::Fft), (100, 100, Method::Direct)]
    {
        let plan = Fir::new(&noise::<f32>(taps, 1)).unwrap().plan::<f32>(&Device::cpu()).unwrap();
        assert_eq!(
            plan.explain(samples).unwrap().method(),
            method,
            "{taps} taps on {samples} samples"
        );
    }
}

#[test]
fn a_warm_plan_allocates_nothing_for_a_longer_signal() {
    let (signal, mut output) = (noise::<f32>(600_000, 1), vec![0.0; 600_000]);
    // The count is for one thread, so that thread must do all the work.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for method in METHODS {
        let plan = Case::new(&noise::<f32>(9, 2)).fir(method).plan(&Device::cpu()).unwrap();
        let mut calls =
            |len| usage_of(|| plan.apply_into(&signal[..len], &mut output[..len]).unwrap()).calls;
        let [cold, warm] = pool.install(|| [calls(100_000), calls(600_000)]);
        assert!(cold > 0 && warm == 0, "{method:?} allocated {cold} times, then {warm}");
    }
}

#[test]
fn a_process_that_cannot_start_threads_filters_on_the_callers() {
    if !crate::child::is_child() {
        // No stack of this size can be mapped. The harness then runs the test on its main thread.
        let huge = (1_u64 << 60).to_string();
        return crate::child::run_in_child(|command| {
            command.arg("--test-threads=1").env("RUST_MIN_STACK", huge)
        });
    }
    assert!(std::thread::Builder::new().spawn(|| ()).is_err());
    let (fir, ones) =
        (firnace::Fir::new(&[1.0; 30]).unwrap(), Array2::from_elem((500, 500), 1.0f32));
    let device = Device::cpu();
    assert_eq!(fir.plan(&device).unwrap().apply(ones.as_slice().unwrap()).unwrap()[99], 30.0);
    assert_eq!(
        Separable::new(&fir, &fir, &device).unwrap().apply(ones.view()).unwrap()[[99, 99]],
        900.0
    );
    assert_eq!(
        firnace::Polynomial::new(&[2.0, 1.0], &device)
            .unwrap()
            .apply(ones.as_slice().unwrap())
            .unwrap()[0],
        3.0
    );
}
