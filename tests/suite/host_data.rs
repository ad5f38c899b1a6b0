//! Host data on its way through a GPU: cut into pieces, within a budget, pinned or not.

use firnace::ndarray::{Array2, Array3, ArrayD, Axis};
use firnace::unstable::{peak_memory, round_trip_copy};
use firnace::{Complex, Device, Edge, Fir, Method, Mode, PinnedBuffer, Separable};
use proptest::sample::select;
use rayon::prelude::*;

use crate::common::{
    Case, EDGES, MODES, Value, assert_same_bits, cuda, gpus, integers, noise, property,
};

/// Runs `test` under a budget, and checks that it was used and kept.
#[track_caller]
fn within<R>(device: &Device, budget: usize, test: impl FnOnce(&Device) -> R) -> R {
    let limited = device.with_memory_budget(budget);
    let result = test(&limited);
    let peak = peak_memory(&limited);
    assert!((1..=budget).contains(&peak), "{device} took {peak} of {budget} bytes");
    result
}

/// Small integers by the direct method are exact, so the CPU's outputs are the only right ones.
#[track_caller]
fn assert_cut_array_is_exact(fir: &Fir, input: ArrayD<f32>, axis: usize, budget: usize) {
    let apply =
        |device: &Device| fir.plan(device).unwrap().apply_axis(input.view(), Axis(axis)).unwrap();
    let whole = apply(&Device::cpu());
    assert!(size_of::<f32>() * (input.len() + whole.len()) > budget, "this would fit whole");
    for device in gpus() {
        assert!(within(&device, budget, apply) == whole, "{device}, {fir:?}, {:?}", input.shape());
    }
}

fn array(shape: &[usize]) -> ArrayD<f32> {
    ArrayD::from_shape_vec(shape, integers(shape.iter().product(), 1)).unwrap()
}

#[test]
fn a_signal_larger_than_the_budget_keeps_its_bits_at_every_edge() {
    fn check<T: Value>(case: &Case) {
        let signal = noise::<T>(3000, 1);
        let expected = case.expect(&signal);
        for device in gpus() {
            let apply = |device: &Device| {
                case.fir(Method::Direct).plan(device).unwrap().apply(&signal).unwrap()
            };
            let cut = within(&device, 4000 * size_of::<T>(), apply);
            expected.check(&cut, Method::Direct, &device);
            assert_same_bits(&cut, &apply(&device), format_args!("{device}, {case}"));
        }
    }
    for (index, edge) in EDGES.into_iter().enumerate() {
        let case = Case { edge, mode: MODES[index % 5], ..Case::new(&noise::<f32>(20, 2)) };
        check::<f32>(&case);
        for (up, down) in [(1, 1), (1, 70), (3, 2), (27, 26)] {
            check::<Complex<f64>>(&Case { mode: Mode::Full, up, down, ..case.clone() });
        }
    }
}

#[test]
fn an_edge_folds_many_times_within_a_piece() {
    for edge in EDGES {
        let case = Case { edge, mode: Mode::Full, ..Case::new(&integers::<f32>(50, 2)) };
        for samples in [1, 3] {
            assert_cut_array_is_exact(&case.fir(Method::Direct), array(&[samples, 40]), 0, 6000);
        }
        let upsampler = case.fir(Method::Direct).rate(900, 1);
        assert_cut_array_is_exact(&upsampler, array(&[3]), 0, 7000);
    }
}

#[test]
fn one_output_takes_only_the_samples_that_it_reads() {
    for (index, edge) in EDGES.into_iter().enumerate() {
        let case = Case { edge, down: 5000, ..Case::new(&integers::<f32>(3, 2)) };
        let fir = Case { mode: MODES[index % 5], ..case.clone() }.fir(Method::Direct);
        for (shape, axis) in [(&[4000][..], 0), (&[3, 4000], 1), (&[4000, 3], 0)] {
            assert_cut_array_is_exact(&fir, array(shape), axis, 8000);
        }
        let resampler = Case { mode: Mode::Full, up: 2, down: 9001, ..case }.fir(Method::Direct);
        assert_cut_array_is_exact(&resampler, array(&[4000]), 0, 8000);
    }
}

#[test]
fn transforms_and_their_tables_fit_the_budget() {
    let mut signal = noise::<f32>(100_000, 1);
    signal[50_000] = f32::NAN;
    let case = Case { edge: Edge::Wrap, ..Case::new(&noise::<f32>(300, 2)) };
    let expected = case.expect_some(&signal, 2000);
    for device in gpus() {
        let found = within(&device, 512 << 10, |device| {
            case.fir(Method::Fft).plan(device).unwrap().apply(&signal).unwrap()
        });
        expected.check_noise(&found, Method::Fft, &device);
    }
}

#[test]
fn arrays_are_cut_by_planes_by_rows_and_by_columns() {
    let shapes: [(&[usize], usize); 5] =
        [(&[700, 8], 1), (&[2, 2500], 1), (&[900, 6], 0), (&[30, 300], 0), (&[3, 40, 70], 1)];
    for ((shape, axis), edge) in shapes.into_iter().zip(EDGES.into_iter().rev()) {
        let case = Case { edge, mode: Mode::Full, ..Case::new(&integers::<f32>(5, 2)) };
        assert_cut_array_is_exact(&case.fir(Method::Direct), array(shape), axis, 32 << 10);

        let lines = shape.iter().product::<usize>() / shape[axis];
        let taps = Array2::from_shape_vec((lines, 2), integers::<f32>(lines * 2, 3)).unwrap();
        let per_line = case.configure(Fir::per_line(taps.view()).unwrap(), Method::Direct);
        assert_cut_array_is_exact(&per_line, array(shape), axis, 40_000);
    }
}

#[test]
fn a_bank_is_cut_by_filters_and_by_outputs() {
    for (filters, samples) in [(60, 200), (3, 4000)] {
        let taps = Array2::from_shape_vec((filters, 4), integers::<f32>(filters * 4, 2)).unwrap();
        let bank = Fir::bank(taps.view()).unwrap().edge(Edge::Wrap).method(Method::Direct);
        assert_cut_array_is_exact(&bank, array(&[1, samples]), 1, 32 << 10);
        assert_cut_array_is_exact(&bank, array(&[samples, 1]), 0, 32 << 10);
    }
}

#[test]
fn images_are_cut_into_bands_or_failing_that_into_passes() {
    for (index, edge) in EDGES.into_iter().enumerate() {
        let fir = |taps, mode| {
            Case { edge, mode, ..Case::new(&integers::<f32>(taps, 2)) }.fir(Method::Direct)
        };
        let firs = [fir(5, Mode::Full), fir(4, MODES[index % 5])];
        for shape in [[200, 30], [6, 1500]] {
            let image =
                Array2::from_shape_vec(shape, integers::<f32>(shape[0] * shape[1], 1)).unwrap();
            let apply = |device: &Device| {
                Separable::new(&firs[0], &firs[1], device).unwrap().apply(image.view()).unwrap()
            };
            let whole = apply(&Device::cpu());
            for device in gpus() {
                assert!(within(&device, 32 << 10, apply) == whole, "{device}, {edge:?}, {shape:?}");
            }
        }
    }
}

#[test]
fn pinned_memory_gives_the_same_outputs() {
    let (signal, fir) = (integers::<f32>(5000, 1), Fir::new(&integers::<f32>(9, 2)).unwrap());
    let fir = fir.edge(Edge::Wrap).method(Method::Direct);
    let whole = fir.plan(&Device::cpu()).unwrap().apply(&signal).unwrap();
    for device in gpus() {
        let [mut input, mut output] =
            [(); 2].map(|()| PinnedBuffer::zeroed(&device, 5002).unwrap());
        input[1..5001].copy_from_slice(&signal);
        for budget in [32 << 10, 1 << 20] {
            let plan = fir.plan(&device.with_memory_budget(budget)).unwrap();
            assert_eq!(plan.apply(&input[1..5001]).unwrap(), whole);
            for input in [&input[1..5001], &signal] {
                output.fill(7.0);
                plan.apply_into(input, &mut output[1..5001]).unwrap();
                assert_eq!(*output, [&[7.0], &whole[..], &[7.0]].concat());
            }
        }
    }
}

#[test]
fn plans_give_their_part_of_the_budget_back() {
    let signal = integers::<f32>(100, 1);
    for device in gpus() {
        within(&device, 64 << 10, |device| {
            for seed in 0..20 {
                let case = Case::new(&integers::<f32>(1000, seed));
                let found = case.fir(Method::Direct).plan(device).unwrap().apply(&signal).unwrap();
                case.expect(&signal).check(&found, Method::Direct, device);
            }
        });
    }
}

#[test]
fn rayon_tasks_share_one_budget() {
    let signal = noise::<f32>(20_000, 1);
    for device in gpus() {
        within(&device, 64 << 10, |device| {
            (0..16).into_par_iter().for_each(|task| {
                let (input, mut output) =
                    (&signal[task * 1000..], vec![0.0; signal.len() - task * 1000]);
                round_trip_copy(device, input, &mut output).unwrap();
                assert_eq!(output, input);
            });
        });
    }
}

#[test]
fn an_array_keeps_the_order_of_its_axes_in_memory() {
    let rows = Array3::from_shape_vec((2, 3, 4), integers::<f32>(24, 1)).unwrap();
    let plan = Fir::new(&[1.0, 10.0]).unwrap().plan(&Device::cpu()).unwrap();
    for order in [[2, 1, 0], [1, 2, 0], [0, 2, 1]] {
        let permuted = rows.view().permuted_axes(order);
        let found = plan.apply_axis(permuted, Axis(1)).unwrap();
        assert_eq!(found.strides(), permuted.strides());
        let expected = plan.apply_axis(rows.view(), Axis(order[1])).unwrap().permuted_axes(order);
        assert_eq!(found, expected, "{order:?}");
    }
}

#[test]
fn an_automatic_device_keeps_small_jobs_on_the_cpu() {
    let device = Device::auto();
    let plan = Fir::new(&[1.0; 64]).unwrap().plan::<f32>(&device).unwrap();
    assert_eq!(plan.explain(4096).unwrap().device(), "cpu");
    assert_eq!(plan.apply(&[1.0; 4096]).unwrap().len(), 4096);
    assert_eq!(format!("{device:?}"), "Device(auto)", "it has looked for a GPU");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    assert_eq!(
        pool.install(|| plan.explain(1 << 30)).unwrap().device(),
        cuda().unwrap_or(Device::cpu()).to_string()
    );
}

/// The planner may find the direct method faster for a whole array, and the FFT for a piece of it.
#[test]
fn every_piece_is_direct_if_the_call_is_explained_so() {
    for device in gpus() {
        let limited = device.with_memory_budget(1 << 20);
        let plan =
            |taps| Fir::new(&integers::<f32>(taps, 2)).unwrap().rate(1, 8).plan(&limited).unwrap();
        for (shape, axis) in [([1, 1 << 18], Axis(1)), ([4096, 64], Axis(0))] {
            let method = |taps| plan(taps).explain_axis(&shape, axis).unwrap().method();
            let longest =
                (1..2000).step_by(8).take_while(|&taps| method(taps) == Method::Direct).last();
            let found = plan(longest.unwrap()).apply_axis(array(&shape).view(), axis).unwrap();
            let exact = found.iter().all(|value| value.fract() == 0.0);
            assert!(exact, "{device}, {shape:?}, {longest:?} taps: a piece went by FFT");
        }
    }
}

#[test]
fn any_array_under_any_budget() {
    let shape = select(
        &[[1usize, 2000, 1], [1, 1, 1], [300, 5, 1], [1, 200, 9], [2, 7, 150], [4, 90, 3]][..],
    );
    let rate = select(&[(1usize, 1usize), (1, 1), (1, 3), (1, 40), (2, 1), (5, 3), (23, 24)][..]);
    let settings = (1..30usize, select(&MODES[..]), select(&EDGES[..]), rate);
    let gpus = gpus();
    property(60, (shape, settings, 4000..30_000usize), |(shape, settings, budget)| {
        let (taps, mode, edge, (up, down)) = settings;
        let mode =
            if up > 1 && ![Mode::Same, Mode::Causal].contains(&mode) { Mode::Full } else { mode };
        let fir = Case { mode, edge, up, down, ..Case::new(&integers::<f32>(taps, 2)) }
            .fir(Method::Direct);
        let apply = |device: &Device| {
            fir.plan(device).unwrap().apply_axis(array(&shape).view(), Axis(1)).unwrap()
        };
        let whole = apply(&Device::cpu());
        for device in &gpus {
            assert!(within(device, budget, apply) == whole, "{device}");
        }
    });
}
