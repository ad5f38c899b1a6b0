//! By default an output depends on its own window alone: on silence, bursts, plateaus, masks and fill values.

mod boxes;
mod data;
mod images;
mod rules;
mod whole;

use firnace::binding;
use firnace::ndarray::{Array2, Array3, ArrayD, Axis, IxDyn, s};
use firnace::unstable::{self, DeviceProperties, Tuning};
use firnace::{
    Complex, Device, DeviceKind, Edge, Error, Fir, FirNd, Method, Mode, Scaling, Separable,
};
use proptest::prelude::*;

use self::data::{TapKind, taps, uneven};
use self::rules::{Judge, judge_line};
use crate::common::{
    Case, EDGES, MODES, Value, devices, gpus, noise, on_each, only, property, widened,
};

for_each_type!(
    lines_keep_the_rules,
    every_transform_keeps_the_rules,
    kernels_keep_the_rules,
    streams_keep_the_rules
);

fn takes_the_transform(explanation: firnace::Result<firnace::Explanation>) {
    let explanation = explanation.unwrap();
    assert_eq!(explanation.method(), Method::Fft, "{explanation}");
}

/// A GPU would sum so few outputs directly.
fn forcing(kernel: &'static str, device: &Device) -> Tuning {
    if device.kind() == DeviceKind::Cpu { Tuning::default() } else { only(kernel) }
}

fn lines_keep_the_rules<T: Value>() {
    let rates = prop_oneof![3 => Just((1, 1)), 1 => (1..4_usize, 1..4_usize)];
    let settings =
        (150..500_usize, TapKind::any(), 0..MODES.len(), 0..EDGES.len(), rates, any::<u64>());
    property(10, settings, |(len, kind, mode, edge, (up, down), seed)| {
        let mode = if (up, down) == (1, 1) { MODES[mode] } else { Mode::Full };
        let case = Case {
            mode,
            edge: EDGES[edge],
            up,
            down,
            ..Case::new(&taps::<T>(kind, len * up * down, seed))
        };
        let signal = uneven::<T>(&[5000], &[len * down], seed).into_raw_vec_and_offset().0;
        let judge = judge_line(&case, &signal);
        on_each(&devices(), |device| {
            let kernel = if T::EPSILON > 1e-10 { "fft-4096" } else { "fft-2048" };
            let plan =
                case.fir(Method::Auto).tuning(forcing(kernel, device)).plan::<T>(device).unwrap();
            let found = plan.apply(&signal).unwrap();
            judge.assert(&found, format_args!("{device}, {case}"));
            found
        });
    });
}

/// Two lines, each with a filter of its own or as a bank, in rows and in columns.
fn every_transform_keeps_the_rules<T: Value>() {
    let is_single = T::EPSILON > 1e-10;
    let (passes, mut checked) = (if is_single { "3-pass-1024" } else { "3-pass-2048" }, 0);
    let kernels = unstable::kernels()
        .into_iter()
        .filter(|name| name.contains("fft") || ["bank", passes].contains(name));
    for (number, kernel) in kernels.enumerate() {
        let (len, seed) = (if kernel.ends_with("256") { 70 } else { 420 }, number as u64);
        let cases = [TapKind::Bell, TapKind::Noise]
            .map(|kind| Case { edge: Edge::Reflect, ..Case::new(&taps::<T>(kind, len, seed)) });
        let rows = Array2::from_shape_fn([2, len], |(row, tap)| T::rounded(cases[row].taps[tap]));
        let is_bank = kernel == "bank" || (kernel == passes && T::COMPLEX == is_single);
        let (fir, lines) =
            if is_bank { (Fir::bank(rows.view()), 1) } else { (Fir::per_line(rows.view()), 2) };
        let fir = cases[0].configure(fir.unwrap(), Method::Auto).tuning(only(kernel));
        let input = uneven::<T>(&[lines, 12 * len], &[1, len], seed).into_dimensionality().unwrap();
        let judges = [0, 1].map(|line| judge_line(&cases[line], &input.row(line % lines).to_vec()));
        let (axis, input): (_, Array2<T>) = match kernel.contains("batched") {
            true => (Axis(0), input.t().as_standard_layout().into_owned()),
            false => (Axis(1), input),
        };
        on_each(&gpus(), |device| {
            let found = match fir.plan::<T>(device).unwrap().apply_axis(input.view(), axis) {
                // Each precision has only some of the sizes.
                Err(Error::KernelRefused { .. }) => return Vec::new(),
                found => found.unwrap(),
            };
            for (judge, line) in judges.iter().zip(found.lanes(axis)) {
                judge.assert(&line.to_vec(), format_args!("{device}, {kernel}"));
            }
            checked += usize::from(device.kind() == DeviceKind::Simulator);
            found.into_iter().collect()
        });
    }
    assert_eq!(checked, if is_single { 11 } else { 8 });
}

/// Applies `kernel` in mode Valid by transforms, on each device.
fn check_kernel<T: Value>(kernel: &ArrayD<T>, input: &ArrayD<T>, skips_zeros: bool) {
    let judge = Judge::of_kernel(kernel, input, skips_zeros);
    let fir = FirNd::new(kernel.view()).unwrap().mode(Mode::Valid).correlate();
    let fir = if skips_zeros { binding::kernel_without_zeros(fir) } else { fir };
    let axes: Vec<_> = (0..kernel.ndim()).map(Axis).collect();
    on_each(&devices(), |device| {
        let plan =
            fir.clone().tuning(forcing("fft-4096", device)).plan::<T>(&axes, device).unwrap();
        takes_the_transform(plan.explain(input.shape()));
        let found: Vec<T> = plan.apply(input.view()).unwrap().into_iter().collect();
        judge.assert(&found, format_args!("{device}, a kernel of {:?}", kernel.shape()));
        found
    });
}

fn kernels_keep_the_rules<T: Value>() {
    for (seed, kind, lens, shape) in [
        (1, TapKind::Noise, &[21, 24][..], &[110, 100][..]),
        (2, TapKind::Bell, &[23, 22], &[100, 120]),
        (3, TapKind::Noise, &[9, 10, 11], &[30, 32, 34]),
    ] {
        let kernel =
            ArrayD::from_shape_vec(lens, taps::<T>(kind, lens.iter().product(), seed)).unwrap();
        check_kernel(&kernel, &uneven(shape, lens, seed), false);
    }
}

/// Short chunks are summed directly, and long ones transformed.
fn streams_keep_the_rules<T: Value>() {
    for (seed, kind, down) in
        [(4, TapKind::Noise, 1), (5, TapKind::Bell, 1), (6, TapKind::Noise, 6)]
    {
        let len = if down == 1 { 900 } else { 3000 };
        let case = Case { mode: Mode::Causal, down, ..Case::new(&taps::<T>(kind, len, seed)) };
        let mut signal = uneven::<T>(&[16_000], &[len], seed).into_raw_vec_and_offset().0;
        signal[5000..11_000].fill(T::rounded(Complex::new(0.3, 0.7)));
        let judge = judge_line(&case, &signal);
        on_each(&devices(), |device| {
            let mut stream =
                case.fir(Method::Auto).plan::<T>(device).unwrap().streaming(1).unwrap();
            let chunks = [&signal[..9000], &signal[9000..9006], &signal[9006..]];
            let found: Vec<T> =
                chunks.into_iter().flat_map(|chunk| stream.push(chunk).unwrap()).collect();
            judge.assert(&found, format_args!("{device}, {case}"));
            found
        });
    }
}

/// Each rule is broken without the screen, so the judge and the data can tell.
#[test]
fn the_plain_transform_breaks_each_rule() {
    let case = Case::new(&taps::<f32>(TapKind::Bell, 301, 1));
    let levels = [(1e4, 1500), (0.0, 700), (1e4, 1500), (1e-3, 700), (1e4, 600)];
    let signal: Vec<f32> = levels.into_iter().flat_map(|(level, len)| vec![level; len]).collect();
    let judge = judge_line(&case, &signal);
    for device in devices() {
        let apply = |method| {
            case.fir(method).tuning(forcing("fft-1024", &device)).plan::<f32>(&device).unwrap()
        };
        takes_the_transform(apply(Method::Auto).explain(signal.len()));
        assert_eq!(
            judge.broken_rules(&apply(Method::Fft).apply(&signal).unwrap()),
            [1, 2, 3],
            "{device}"
        );
        judge.assert(&apply(Method::Auto).apply(&signal).unwrap(), &device);
    }
}

/// A repair takes them in parts. A small GPU has only the small transform for that.
#[test]
fn long_filters_keep_the_rules() {
    let small = unstable::simulator_with(DeviceProperties {
        shared_bytes_per_block: 64 << 10,
        ..DeviceProperties::H100
    });
    for (seed, kind) in [(7, TapKind::Noise), (8, TapKind::Bell)] {
        let case = Case { mode: Mode::Valid, ..Case::new(&taps::<f32>(kind, 4500, seed)) };
        let signal = uneven::<f32>(&[24_000], &[3000], seed).into_raw_vec_and_offset().0;
        let judge = judge_line(&case, &signal);
        for device in devices().iter().chain([&small]) {
            let plan = case
                .fir(Method::Auto)
                .tuning(forcing("3-pass-1024", device))
                .plan::<f32>(device)
                .unwrap();
            judge.assert(&plan.apply(&signal).unwrap(), format_args!("{device}, {case}"));
        }
    }
}

#[test]
fn few_outputs_of_a_long_filter_keep_the_rules() {
    for (kind, quiet) in [(TapKind::Noise, 1e-9), (TapKind::Bell, 0.0), (TapKind::Bell, 3.0)] {
        let case = Case { mode: Mode::Valid, ..Case::new(&taps::<f32>(kind, 17_000, 1)) };
        let mut signal = vec![quiet; 17_999];
        (signal[40], signal[17_950]) = (1e9, 1e-3);
        let plan = case.fir(Method::Auto).plan::<f32>(&Device::cpu()).unwrap();
        assert!(plan.explain(signal.len()).unwrap().to_string().contains("blocks of taps"));
        judge_line(&case, &signal).assert(&plan.apply(&signal).unwrap(), &case);
    }
}

/// More levels than a tile may take transforms for.
#[test]
fn a_decay_through_every_exponent_keeps_the_rules() {
    let case = Case::new(&taps::<f32>(TapKind::Noise, 600, 1));
    let decay = |(index, sample): (usize, f32)| sample * 2_f32.powi(120 - index as i32 / 12);
    let signal: Vec<f32> = noise::<f32>(2600, 1).into_iter().enumerate().map(decay).collect();
    let judge = judge_line(&case, &signal);
    on_each(&devices(), |device| {
        let plan =
            case.fir(Method::Auto).tuning(forcing("fft-4096", device)).plan::<f32>(device).unwrap();
        let found = plan.apply(&signal).unwrap();
        judge.assert(&found, device);
        found
    });
}

#[test]
fn narrow_samples_keep_the_rules() {
    let case = Case::new(&taps::<f32>(TapKind::Bell, 300, 1));
    let stored: Vec<i16> =
        (0..6000).map(|at| [30_000, 0, 1, (at % 3) as i16][at / 750 % 4]).collect();
    let judge =
        judge_line(&case, &stored.iter().map(|&sample| f32::from(sample)).collect::<Vec<_>>());
    for kernel in ["fft-4096", "batched-fft-1024", "fft-1024"] {
        on_each(&devices(), |device| {
            let plan =
                case.fir(Method::Auto).tuning(forcing(kernel, device)).plan::<f32>(device).unwrap();
            let found = plan.reading::<i16>(Scaling::NONE).unwrap().apply(&stored).unwrap();
            judge.assert(&found, format_args!("{device}, {kernel}"));
            found
        });
    }
}

/// The first pass spreads a fill value over every magnitude below it.
#[test]
fn a_fill_value_stays_within_reach_of_a_separable_filter() {
    let bell = Fir::new(&taps::<f32>(TapKind::Bell, 161, 1)).unwrap().edge(Edge::Reflect);
    let mut image = Array2::from_elem([250, 300], 15_f32);
    image[[0, 0]] = 1e20;
    for device in devices() {
        let bell = bell.clone().tuning(forcing("batched-fft-256", &device));
        let mut found =
            Separable::<f32>::new(&bell, &bell, &device).unwrap().apply(image.view()).unwrap();
        let far = found[[249, 299]];
        found.slice_mut(s![..=80, ..=80]).fill(far);
        assert!((far - 15.0).abs() < 1e-5 && found.iter().all(|&pixel| pixel == far), "{device}");
    }
}

#[test]
fn records_of_transforms_keep_to_a_small_scratch_limit() {
    let case = Case::new(&taps::<f32>(TapKind::Bell, 70, 1));
    let input = uneven::<f32>(&[2, 1500, 3], &[1, 70, 1], 9);
    let tuning = Tuning { scratch_bytes: 50, ..only("batched-fft-256") };
    for device in gpus() {
        let plan = case.fir(Method::Auto).tuning(tuning.clone()).plan::<f32>(&device).unwrap();
        let found = plan.apply_axis(input.view(), Axis(1)).unwrap();
        for (line, found) in input.lanes(Axis(1)).into_iter().zip(found.lanes(Axis(1))) {
            judge_line(&case, &line.to_vec()).assert(&found.to_vec(), &device);
        }
    }
}

/// A disk has taps all through its middle, and a ring has none there.
#[test]
fn taps_of_zero_can_be_left_out_of_the_window() {
    fn check<T: Value>() {
        for inner in [0.0, 5.0] {
            let weight = |at: IxDyn| {
                (inner..=11.0).contains(&(at[0] as f64 - 11.0).hypot(at[1] as f64 - 11.0))
            };
            let kernel =
                ArrayD::from_shape_fn(&[23, 23][..], |at| T::real(f64::from(weight(at)) / 512.0));
            let mut input = ArrayD::from_shape_vec(&[90, 100][..], noise::<T>(9000, 1)).unwrap();
            (input[[30, 30]], input[[60, 70]]) = (T::real(f64::NAN), T::real(-1e20));
            check_kernel(&kernel, &input, true);
            check_kernel(&kernel, &uneven(&[90, 100], &[23, 23], 3), true);

            let fir =
                binding::kernel_without_zeros(FirNd::new(kernel.view()).unwrap().mode(Mode::Valid));
            let judge = Judge::of_kernel(&kernel, &input, true);
            for device in
                devices().iter().filter(|device| !T::COMPLEX || device.kind() == DeviceKind::Cpu)
            {
                let plan = fir
                    .clone()
                    .method(Method::Direct)
                    .plan::<T>(&[Axis(0), Axis(1)], device)
                    .unwrap();
                judge.assert(plan.apply(input.view()).unwrap().as_slice().unwrap(), device);
            }
        }
        let (comb, line) = (
            Fir::new(&[1.0, 0.0, 2.0]).unwrap().mode(Mode::Valid),
            [1.0, f64::NAN, 3.0].map(T::real),
        );
        for (device, method) in crate::common::with_each_method(devices()) {
            let found = binding::without_zeros(comb.clone())
                .method(method)
                .plan::<T>(&device)
                .unwrap()
                .apply(&line);
            assert_eq!(widened(&found.unwrap()), [5.0.into()], "{device}, {method}");
        }
    }

    check::<f32>();
    check::<f64>();
    check::<Complex<f32>>();
}

/// What `ndimage` asks of a GPU, in each kernel that can take it.
#[test]
fn sums_by_parts_give_what_sums_in_double_would() {
    let fir =
        |taps: &[f64], gain| binding::by_parts(Fir::new(taps).unwrap().edge(Edge::Nearest), gain);
    let pressure = Array3::from_shape_fn([70, 200, 1], |(row, column, _)| {
        101_325.0 + (row + column) as f32 / 128.0
    });
    let mask = Array3::from_shape_fn([70, 200, 1], |(row, column, _)| {
        if row / 30 + column / 90 == 1 { 255.3 } else { 15.1_f32 }
    });
    let along = [
        ("direct", 1),
        ("column", 0),
        ("simple", 0),
        ("simple", 1),
        ("fft-1024", 1),
        ("batched-fft-256", 0),
    ];
    let fused = [("separable", 2), ("separable-planes", 2)];
    for ((kernel, axes), len) in
        along.into_iter().chain(fused).flat_map(|way| [1, 10, 17, 19, 24].map(|len| (way, len)))
    {
        let bell: Vec<f64> = taps(TapKind::Bell, len, 1);
        let slope: Vec<f64> = bell
            .iter()
            .zip(0..)
            .map(|(tap, at)| tap * (len as f64 - 1.0 - 2.0 * f64::from(at)))
            .collect();
        let run = |taps: &[f64], gain, image: &Array3<f32>, device: &Device| {
            let (image, own) = (image.index_axis(Axis(2), 0), fir(taps, gain).tuning(only(kernel)));
            let (plain, wide, cpu) =
                (Fir::new(taps).unwrap().edge(Edge::Nearest), image.mapv(f64::from), Device::cpu());
            let (found, exact) = match axes {
                2 => (
                    Separable::new(&fir(&bell, 1.0).tuning(only(kernel)), &own, device)
                        .unwrap()
                        .apply(image),
                    Separable::new(&fir(&bell, 1.0), &plain, &cpu).unwrap().apply(wide.view()),
                ),
                axis => (
                    own.plan(device).unwrap().apply_axis(image, Axis(axis)),
                    plain.plan(&cpu).unwrap().apply_axis(wide.view(), Axis(axis)),
                ),
            };
            found.unwrap().into_iter().zip(exact.unwrap()).collect::<Vec<(f32, f64)>>()
        };
        on_each(&gpus(), |device| {
            let smoothed = run(&bell, 1.0, &mask, device);
            for &(found, exact) in &smoothed {
                let is_flat =
                    [15.1_f32, 255.3].iter().any(|&level| (exact - f64::from(level)).abs() < 1e-11);
                let bound = if is_flat { 1e-11 } else { 3e-4 };
                assert!(
                    (15.1..=255.3).contains(&found) && (f64::from(found) - exact).abs() < bound,
                    "{kernel}, {len}: {found}, not {exact}"
                );
            }
            // A fused pass rounds the offset between its two filters.
            for (found, exact) in if axes < 2 && !kernel.contains("fft") {
                run(&slope, 0.0, &pressure, device)
            } else {
                Vec::new()
            } {
                assert!(
                    (f64::from(found) - exact).abs() < 1e-7,
                    "{kernel}, {len}: {found}, not {exact}"
                );
            }
            smoothed.into_iter().map(|(found, _)| found).collect()
        });
    }
}

#[test]
fn a_plan_in_double_reads_and_writes_singles() {
    let filled = uneven::<f32>(&[40, 300], &[5, 70], 2)
        .mapv(|pixel| if pixel.is_finite() { pixel } else { 0.0 });
    let even = Array2::from_shape_vec([40, 300], noise::<f32>(12_000, 2)).unwrap().into_dyn();
    let (fir, kernel) = (
        Fir::new(&noise::<f64>(70, 1)).unwrap(),
        Array2::from_shape_vec([3, 5], noise::<f64>(15, 1)).unwrap(),
    );
    for (device, method) in crate::common::with_each_method(devices()) {
        // A forced transform spreads a fill value's error by its size, which conversions may change.
        let image = if method == Method::Fft { &even } else { &filled };
        let (fir, axes) = (fir.clone().method(method), [Axis(0), Axis(1)]);
        let plans = [
            FirNd::new(kernel.view()).unwrap().method(method).plan::<f64>(&axes, &device).unwrap(),
            firnace::PlanNd::separable(&[(Axis(0), &fir), (Axis(1), &fir)], &device).unwrap(),
        ];
        for plan in plans {
            let exact = plan.apply(image.mapv(f64::from).view()).unwrap();
            let plan =
                plan.reading::<f32>(Scaling::NONE).unwrap().writing::<f32>(Scaling::NONE).unwrap();
            for (&found, exact) in plan.apply(image.view()).unwrap().iter().zip(exact) {
                assert!(
                    (f64::from(found) - exact).abs() <= 2e-7 * exact.abs(),
                    "{device}, {method}: {found}, not {exact}"
                );
            }
        }
    }
}

/// The window of a live filter reaches back by two of its largest parts more.
#[test]
fn a_live_filter_keeps_its_outputs_to_their_windows() {
    let case = Case { mode: Mode::Causal, ..Case::new(&taps::<f32>(TapKind::Noise, 700, 1)) };
    let mut signal: Vec<f32> = noise(4000, 1);
    (signal[1000], signal[2500]) = (f32::MAX / 4.0, 1e30);
    signal[2501..].fill(0.0);
    let plan = case.fir(Method::Auto).plan::<f32>(&Device::cpu()).unwrap();
    let mut found = vec![0.0; signal.len()];
    plan.live(1, signal.len()).unwrap().push(&signal, &mut found).unwrap();
    for (index, (found, exact)) in found.into_iter().zip(case.expect(&signal).exact).enumerate() {
        let level = signal[index.saturating_sub(700 + 2 * 64)..=index]
            .iter()
            .fold(0.0, |level, sample| sample.abs().max(level));
        assert!(
            (f64::from(found) - exact.re).abs() <= 1024.0 * f32::EPSILON as f64 * f64::from(level),
            "output {index} is {found}"
        );
    }
}
