//! Each GPU kernel by name, around the boundaries of its tiles.

mod launched;
mod transforms;

use firnace::ndarray::{Array2, ArrayView2, Axis};
use firnace::unstable::{self, DeviceProperties, Tuning};
use firnace::{Device, DeviceBuffer, Fir, Method, Mode, Separable};

use crate::common::{
    Case, EDGES, Value, assert_same_bits, cuda, gpus, method_of, noise, on_each, only,
};

for_each_type!(
    direct_takes_every_tap_count,
    row_kernels_take_every_length_around_a_tile,
    row_kernels_take_every_alignment,
    rate_kernels_take_any_factors,
    summing_kernels_give_the_same_bits,
    column_takes_every_shape_around_a_tile,
    column_walks_down_many_tiles,
    separable_takes_every_shape_around_a_tile,
    small_scratch_memory_cuts_columns_into_pieces,
    smaller_cards_get_recipes_that_fit,
);

/// The samples in 16 bytes.
fn vector<T>() -> usize {
    16 / size_of::<T>()
}

/// Taps of the samples' type for an even seed, and real ones for an odd seed.
fn case<T: Value>(taps: usize, seed: usize) -> Case {
    let mut case =
        Case { edge: EDGES[seed % EDGES.len()], ..Case::new(&noise::<T>(taps, seed as u64)) };
    if seed % 2 == 1 {
        case.taps.iter_mut().for_each(|tap| tap.im = 0.0);
    }
    case
}

fn forced(case: &Case, kernel: &'static str) -> Fir {
    case.fir(Method::Auto).tuning(only(kernel))
}

#[track_caller]
fn check<T: Value>(kernel: &'static str, case: &Case, signal: &[T]) {
    let expected = case.expect_some(signal, 4_000_000 / case.taps.len());
    on_each(&gpus(), |device| {
        let found = forced(case, kernel).plan::<T>(device).unwrap().apply(signal).unwrap();
        expected.check_noise(&found, method_of(kernel), format_args!("{kernel} on {device}"));
        found
    });
}

fn image<T: Value>(shape: [usize; 2]) -> Array2<T> {
    Array2::from_shape_vec(shape, noise(shape[0] * shape[1], 5)).unwrap()
}

#[track_caller]
fn check_lines<T: Value>(
    devices: &[Device],
    fir: &Fir,
    case: &Case,
    input: ArrayView2<T>,
    axis: Axis,
) {
    let lanes = input.lanes(axis).into_iter();
    let expected: Vec<_> = lanes.map(|line| case.expect_some(&line.to_vec(), 400)).collect();
    on_each(devices, |device| {
        let plan = fir.plan::<T>(device).unwrap();
        let how = plan.explain_axis(input.shape(), axis).unwrap();
        let found = plan.apply_axis(input, axis).unwrap();
        for (line, expected) in found.lanes(axis).into_iter().zip(&expected) {
            expected.check_noise(&line.to_vec(), how.method(), &how);
        }
        found.into_iter().collect()
    });
}

fn direct_takes_every_tap_count<T: Value>() {
    let (turn, stage) = (6 * vector::<T>(), 264 * vector::<T>());
    let counts = (1..=2 * turn + 1).chain(stage - 2..=stage + 2).chain([2 * stage + 1]);
    for taps in counts {
        for seed in [2 * taps, 2 * taps + 1] {
            check("direct", &case::<T>(taps, seed), &noise::<T>(90, 1));
        }
    }
}

fn row_kernels_take_every_length_around_a_tile<T: Value>() {
    for (kernel, up, down, tile) in [
        ("simple", 1, 1, 256),
        ("direct", 1, 1, 640),
        ("decimate", 1, 7, 192),
        ("sliding-decimate", 1, 7, 32),
        ("sparse-decimate", 2, 25, 16),
        ("banded", 2, 3, 512),
        ("polyphase", 2, 3, 1024),
    ] {
        let tile = if kernel == "simple" { tile } else { tile * vector::<T>() };
        for boundary in [0, tile / 4, tile, 2 * tile] {
            for outputs in boundary.max(6) - 5..=boundary + 5 {
                let case = Case { up, down, ..case::<T>(11, outputs) };
                check(kernel, &case, &noise::<T>(outputs * down / up, 2));
            }
        }
    }
}

fn row_kernels_take_every_alignment<T: Value>() {
    let guard = T::real(77.0);
    for (kernel, up, down) in [
        ("direct", 1, 1),
        ("decimate", 1, 6),
        ("banded", 3, 2),
        ("fft-4096", 1, 1),
        ("batched-fft-256", 2, 1),
    ] {
        let case = Case { up, down, ..case::<T>(7, 3) };
        let signal = noise::<T>(640 * vector::<T>() - 1, 3);
        let (expected, length) =
            (case.expect(&signal), case.reference().output_len(signal.len()).unwrap());
        for (from, to) in
            (0..vector::<T>()).flat_map(|from| (0..vector::<T>()).map(move |to| (from, to)))
        {
            on_each(&gpus(), |device| {
                let nan = [T::real(f64::NAN); 4];
                let input =
                    DeviceBuffer::from_slice(device, &[&nan[..from], &signal, &nan].concat())
                        .unwrap();
                let mut output =
                    DeviceBuffer::from_slice(device, &vec![guard; to + length + 4]).unwrap();
                let plan = forced(&case, kernel).plan::<T>(device).unwrap();
                let samples = input.slice(from..from + signal.len()).unwrap();
                plan.enqueue(samples, output.slice_mut(to..to + length).unwrap()).unwrap();
                let found = output.to_vec().unwrap();
                expected.check(
                    &found[to..to + length],
                    method_of(kernel),
                    format_args!("{kernel} {from} {to}"),
                );
                assert!(
                    found[..to].iter().chain(&found[to + length..]).all(|&value| value == guard)
                );
                found
            });
        }
    }
}

/// Around its tiles, with the bits of the plain sum. No instance takes complex taps or the widest samples.
#[test]
fn strided_takes_every_small_factor() {
    fn check_factors<T: Value>() {
        let tile = 128 * 9 * vector::<T>();
        for (down, (taps, samples)) in (2..=5).flat_map(|down| {
            [(1, 3), (7, tile - 1), (41, tile + 9), (67, 2 * tile + 700)].map(|sizes| (down, sizes))
        }) {
            let (case, signal) =
                (Case { down, ..case::<T>(taps, 2 * (taps + down) + 1) }, noise::<T>(samples, 4));
            for device in gpus() {
                let [found, plain] = ["strided", "simple"].map(|kernel| {
                    forced(&case, kernel).plan::<T>(&device).unwrap().apply(&signal).unwrap()
                });
                assert_same_bits(&found, &plain, format!("{case} on {device}"));
            }
        }
    }
    check_factors::<f32>();
    check_factors::<f64>();
    check_factors::<firnace::Complex<f32>>();
}

fn rate_kernels_take_any_factors<T: Value>() {
    let long = 2 * 512 * vector::<T>();
    let decimations = [
        (2, 1),
        (2, 9),
        (3, 2),
        (5, 23),
        (8, 128),
        (9, 100),
        (20, 7),
        (80, 401),
        (2, long + 1),
        (7, long),
        (300, 700),
    ];
    for (seed, (down, taps)) in decimations.into_iter().enumerate() {
        for seed in [2 * seed, 2 * seed + 1] {
            check(
                if down < 6 {
                    "banded"
                } else if seed % 4 < 2 && down < 128 {
                    "decimate"
                } else {
                    "sliding-decimate"
                },
                &Case { down, mode: Mode::Full, ..case::<T>(taps, seed) },
                &noise::<T>(40 * down, 4),
            );
        }
    }
    let rates =
        [(2, 1, 1), (3, 1, 10), (4, 6, 13), (6, 4, 30), (7, 7, 9), (160, 147, 700), (441, 80, 300)];
    for (seed, (up, down, taps)) in rates.into_iter().enumerate() {
        for (seed, mode) in [(2 * seed, Mode::Full), (2 * seed + 1, Mode::Same)] {
            check(
                "banded",
                &Case { up, down, mode, ..case::<T>(taps, seed) },
                &noise::<T>(2500, 4),
            );
        }
    }
}

fn summing_kernels_give_the_same_bits<T: Value>() {
    let input = image::<T>([70, 3]);
    let long = 2 * 512 * vector::<T>() + 3;
    let kernels = [
        ("direct", 1, 1, 45),
        ("column", 1, 1, 45),
        ("decimate", 1, 11, 45),
        ("decimate", 1, 6, 3 * long),
        ("sliding-decimate", 1, 11, 45),
        ("sliding-decimate", 1, 131, 700),
        ("sparse-decimate", 1, 300, 700),
        ("sparse-decimate", 1, 11, 45),
        ("sparse-decimate", 2, 27, 100),
        ("banded", 1, 2, long),
        ("banded", 5, 3, 45),
        ("polyphase", 5, 3, 45),
    ];
    for (kernel, up, down, taps) in kernels {
        let case = Case { up, down, ..case::<T>(taps, 2) };
        for device in gpus() {
            let [found, plain] = [kernel, "simple"].map(|kernel| {
                let plan = forced(&case, kernel).plan::<T>(&device).unwrap();
                plan.apply_axis(input.view(), Axis(0)).unwrap().into_iter().collect::<Vec<_>>()
            });
            assert_same_bits(&found, &plain, kernel);
        }
    }
}

fn column_takes_every_shape_around_a_tile<T: Value>() {
    let (band, width) = (8, 32 * vector::<T>());
    let rows = (1..=band + 1).chain(4 * band - 2..=4 * band + 2).map(|rows| ([rows, 33], 6));
    let columns = [2, 33, width - 1, width, width + 1].map(|columns| ([band + 1, columns], 3));
    let taps = (1..=19).chain([200]).map(|taps| ([9, 2], taps));
    for (seed, (shape, taps)) in rows.chain(columns).chain(taps).enumerate() {
        let case = case::<T>(taps, seed);
        check_lines(&gpus(), &forced(&case, "column"), &case, image::<T>(shape).view(), Axis(0));
    }
}

fn column_walks_down_many_tiles<T: Value>() {
    // On so small a GPU one block takes many tiles.
    let tiny = [unstable::simulator_with(DeviceProperties {
        multiprocessors: 1,
        ..DeviceProperties::H100
    })];
    let sizes =
        [(1, 250), (2, 129), (9, 225), (32, 193), (33, 192), (34, 199), (65, 191), (140, 230)];
    for (seed, (taps, rows)) in sizes.into_iter().enumerate() {
        let case = case::<T>(taps, seed);
        check_lines(
            &tiny,
            &forced(&case, "column"),
            &case,
            image::<T>([rows, 32 * vector::<T>() + 1]).view(),
            Axis(0),
        );
    }
    // A real GPU walks only on an image too large for the simulator.
    if let Some(card) = cuda() {
        let (case, input) = (case::<T>(70, 3), image::<T>([5003, 300 * vector::<T>()]));
        let [found, plain] = ["column", "simple"].map(|kernel| {
            let plan = forced(&case, kernel).plan::<T>(&card).unwrap();
            plan.apply_axis(input.view(), Axis(0)).unwrap().into_iter().collect::<Vec<_>>()
        });
        assert_same_bits(&found, &plain, "a long walk");
    }
}

fn separable_takes_every_shape_around_a_tile<T: Value>() {
    let run = 7 * vector::<T>();
    let width = 4 * run;
    let rows = [1, 8, 63, 64, 65].map(|rows| ([rows, 9], [4, 3]));
    let columns =
        [1, width - 1, width, width + 1, 2 * width + 1].map(|columns| ([5, columns], [3, 5]));
    let taps = [[1, 1], [17, 17], [2, 18], [41, 26], [7, 32 * vector::<T>() + 1 - run]]
        .map(|taps| ([11, 131], taps));
    for (seed, (shape, taps)) in rows.into_iter().chain(columns).chain(taps).enumerate() {
        let input = image::<T>(shape);
        let cases =
            [case::<T>(taps[0], seed), Case { mode: Mode::Full, ..case::<T>(taps[1], seed + 2) }];
        on_each(&gpus(), |device| {
            let [down, along] = cases.each_ref().map(|case| forced(case, "separable"));
            let found =
                Separable::<T>::new(&down, &along, device).unwrap().apply(input.view()).unwrap();
            let [down, along] =
                cases.each_ref().map(|case| forced(case, "simple").plan::<T>(device).unwrap());
            let between = down.apply_axis(input.view(), Axis(0)).unwrap();
            let plain: Vec<_> =
                along.apply_axis(between.view(), Axis(1)).unwrap().into_iter().collect();
            let found: Vec<_> = found.into_iter().collect();
            assert_same_bits(&found, &plain, format_args!("{shape:?} under {taps:?}"));
            found
        });
    }
}

fn small_scratch_memory_cuts_columns_into_pieces<T: Value>() {
    let settings = [("direct", 1, 1), ("fft-4096", 3, 2), ("fft-4096", 1, 1), ("fft-4096", 1, 3)];
    for (seed, (kernel, up, down)) in settings.into_iter().enumerate() {
        let case = Case { up, down, ..case::<T>(20, seed) };
        let wide = if method_of(kernel) == Method::Fft { [40, 5] } else { [40, 70] };
        for (shape, samples) in [([900, 2], 1500), (wide, 1), (wide, 4000)] {
            let tuning = Tuning { kernel: Some(kernel), scratch_bytes: samples * size_of::<T>() };
            check_lines(
                &gpus(),
                &case.fir(Method::Auto).tuning(tuning),
                &case,
                image::<T>(shape).view(),
                Axis(0),
            );
        }
    }
}

fn smaller_cards_get_recipes_that_fit<T: Value>() {
    let input = image::<T>([1, 9000]);
    for card in [DeviceProperties::T4, DeviceProperties::RTX_4090].map(unstable::simulator_with) {
        for (taps, up, down) in
            [(1100, 1, 1), (2049, 1, 1), (9000, 1, 1), (4016, 1, 80), (3201, 147, 160)]
        {
            let case = Case { up, down, ..case::<T>(taps, 0) };
            let fir = case.fir(if (up, down) == (1, 1) { Method::Fft } else { Method::Direct });
            check_lines(std::slice::from_ref(&card), &fir, &case, input.view(), Axis(1));
        }
    }
}
