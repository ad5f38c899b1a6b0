//! Samples that are stored narrow: a result is that of converting first, filtering, and converting back.

use firnace::half::{bf16, f16};
use firnace::ndarray::{Array2, ArrayD, Axis};
use firnace::num_complex::Complex32;
use firnace::reference::{load, store, widen};
use firnace::unstable::Tuning;
use firnace::{
    Complex, Device, DeviceBuffer, Edge, Error, Fir, FirNd, Method, Mode, PlanNd, Scaling, Stored,
};
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::{
    Case, EDGES, METHODS, Value, devices, gpus, integers, noise, on_each, only, property,
};

/// Powers of two and halves, so that converting is exact.
const SCALINGS: [Scaling; 3] =
    [Scaling::NONE, Scaling { scale: 0.25, offset: 7.5 }, Scaling { scale: -8.0, offset: 0.0 }];

macro_rules! for_each_format {
    ($($name:ident: $T:ty, $I:ty, $O:ty;)*) => {$(
        mod $name {
            #[allow(unused_imports, reason = "only some formats need them")]
            use super::{Complex, Complex32, bf16, f16};

            #[test]
            fn lines() {
                super::lines::<$T, $I, $O>();
            }

            #[test]
            fn arrays() {
                super::arrays::<$T, $I, $O>();
            }
        }
    )*};
}

for_each_format! {
    u8_to_i16: f32, u8, i16;
    i8_to_bf16: f32, i8, bf16;
    u16_to_u8: f32, u16, u8;
    i16_to_f32: f32, i16, f32;
    f16_to_i8: f32, f16, i8;
    bf16_to_u16: f32, bf16, u16;
    f32_to_f16: f32, f32, f16;
    cu8_to_c32: Complex32, Complex<u8>, Complex32;
    ci8_to_cu8: Complex32, Complex<i8>, Complex<u8>;
    ci16_to_ci8: Complex32, Complex<i16>, Complex<i8>;
    i16_to_ci16: Complex32, i16, Complex<i16>;
    f64_to_c64: Complex<f64>, f64, Complex<f64>;
    f64_to_f64: f64, f64, f64;
}

/// Stored numbers over most of a byte's range, and the samples that they mean.
fn samples<T: Value, I: Stored>(shape: &[usize], scaling: Scaling) -> (ArrayD<I>, ArrayD<T>) {
    let numbers = noise::<Complex<f64>>(shape.iter().product(), 5).into_iter().map(|x| x * 140.0);
    let stored =
        numbers.map(|x| store::<I>(Complex::new(x.re.round(), x.im.round()), Scaling::NONE));
    let stored = ArrayD::from_shape_vec(shape, stored.collect()).unwrap();
    let wide = stored.mapv(|stored| T::rounded(load(stored, scaling)));
    (stored, wide)
}

/// `found` must be `wide` as it is stored, after an error of up to `slack`.
#[track_caller]
fn check<T: Value, O: Stored>(
    found: &[O],
    wide: &ArrayD<T>,
    scaling: Scaling,
    slack: f64,
) -> Vec<Complex<f64>> {
    assert_eq!(found.len(), wide.len());
    let number = |stored| load::<O>(stored, Scaling::NONE);
    for (index, (&found, &wide)) in found.iter().zip(wide).enumerate() {
        let [a, b] = [-slack, slack]
            .map(|slack| number(store(widen(wide) + Complex::new(slack, slack), scaling)));
        let is_between = |x: f64, a: f64, b: f64| a.min(b) <= x && x <= a.max(b);
        let x = number(found);
        assert!(
            is_between(x.re, a.re, b.re) && is_between(x.im, a.im, b.im),
            "{found:?} at {index} is not {wide:?}"
        );
    }
    found.iter().copied().map(number).collect()
}

fn slack<T: Value>(method: Method, taps: usize, scaling: Scaling) -> f64 {
    if method == Method::Fft {
        5e4 * T::EPSILON * (taps as f64).sqrt() * scaling.scale.abs()
    } else {
        0.0
    }
}

fn lines<T: Value, I: Stored, O: Stored>() {
    let shapes = select(&[[1, 2500, 1], [3, 301, 1], [1, 700, 3], [2, 9, 70]][..]);
    let rates = select(&[(1, 1), (1, 1), (1, 7), (3, 2)][..]);
    let settings = (
        shapes,
        3..40_usize,
        rates,
        select(&EDGES[..]),
        [select(&SCALINGS[..]), select(&SCALINGS[..])],
        any::<[bool; 3]>(),
    );
    property(
        8,
        settings,
        |(shape, len, (up, down), edge, [reads, writes], [by_fft, is_tight, real_taps])| {
            let taps = if real_taps {
                Case::new(&integers::<f32>(len, 1))
            } else {
                Case::new(&integers::<T>(len, 1))
            };
            let (case, method) =
                (Case { edge, up, down, mode: Mode::Full, ..taps }, METHODS[usize::from(by_fft)]);
            let ((stored, wide), slack) =
                (samples::<T, I>(&shape, reads), slack::<T>(method, len, reads));
            let wanted = case
                .fir(Method::Direct)
                .plan::<T>(&Device::cpu())
                .unwrap()
                .apply_axis(wide.view(), Axis(1))
                .unwrap();
            on_each(&devices(), |device| {
                let tuning = Tuning {
                    scratch_bytes: if is_tight { 4 << 10 } else { 1 << 28 },
                    ..Tuning::default()
                };
                let device = device.with_memory_budget(if is_tight && !by_fft {
                    60_000
                } else {
                    usize::MAX
                });
                let plan = case.fir(method).tuning(tuning).plan::<T>(&device).unwrap();
                let plan = plan.reading::<I>(reads).unwrap().writing::<O>(writes).unwrap();
                let found = plan.apply_axis(stored.view(), Axis(1)).unwrap();
                check(found.as_slice().unwrap(), &wanted, writes, slack);

                let mut output = DeviceBuffer::zeroed(&device, wanted.len()).unwrap();
                let input = DeviceBuffer::from_slice(&device, stored.as_slice().unwrap()).unwrap();
                plan.enqueue_array(&input, &shape, Axis(1), &mut output).unwrap();
                let found = check(&output.to_vec().unwrap(), &wanted, writes, slack);

                if edge != Edge::Wrap && shape[0] == 1 {
                    let frames: Array2<I> =
                        stored.clone().into_shape_with_order([shape[1], shape[2]]).unwrap();
                    let (mut stream, mut streamed) =
                        (plan.streaming(shape[2]).unwrap(), Vec::new());
                    let (first, rest) = frames.view().split_at(Axis(0), 10);
                    for chunk in first.axis_chunks_iter(Axis(0), 3).chain([rest]) {
                        streamed.extend(stream.push_axis(chunk, Axis(0)).unwrap());
                    }
                    streamed.extend(stream.flush_axis(Axis(0)).unwrap());
                    check(&streamed, &wanted, writes, slack);
                }
                found
            });
        },
    );
}

fn arrays<T: Value, I: Stored, O: Stored>() {
    let (shape, axes, [_, reads, writes]) = ([33, 41, 3], [Axis(0), Axis(1)], SCALINGS);
    let (stored, wide) = samples::<T, I>(&shape, reads);
    let kernel = FirNd::new(Array2::from_shape_vec([3, 4], integers::<T>(12, 1)).unwrap().view())
        .unwrap()
        .edge(Edge::Constant(2.0));
    let fir = Fir::new(&[1.0, 2.0, -1.0]).unwrap().edge(Edge::Reflect).method(Method::Direct);
    let plans = |device: &Device| {
        let [direct, by_fft] =
            METHODS.map(|method| kernel.clone().method(method).plan::<T>(&axes, device).unwrap());
        let [fused, apart] = [1, 2].map(|down| {
            PlanNd::separable(&[(axes[0], &fir), (axes[1], &fir.clone().rate(1, down))], device)
                .unwrap()
        });
        [direct, by_fft, fused, apart]
    };
    let wanted = plans(&Device::cpu()).map(|plan| plan.apply(wide.view()).unwrap());
    on_each(&devices(), |device| {
        let checked = plans(device).into_iter().zip(&wanted).flat_map(|(plan, wanted)| {
            let plan = plan.reading::<I>(reads).unwrap().writing::<O>(writes).unwrap();
            let slack = slack::<T>(plan.explain(&shape).unwrap().method(), 12, reads);
            check(plan.apply(stored.view()).unwrap().as_slice().unwrap(), wanted, writes, slack)
        });
        checked.collect()
    });
}

/// The kernels that convert as they load and store, from an address of any alignment.
#[test]
fn the_common_kernels_take_no_scratch_memory_to_convert() {
    fn run<T: Value, I: Stored, O: Stored>(kernel: &'static str, shape: [usize; 2], down: usize) {
        let [_, reads, writes] = SCALINGS;
        let (stored, wide) = samples::<T, I>(&shape, reads);
        let fir = Fir::new(&integers::<f32>(21, 1)).unwrap().edge(Edge::Mirror).rate(1, down);
        let wanted = fir
            .clone()
            .method(Method::Direct)
            .plan::<T>(&Device::cpu())
            .unwrap()
            .apply_axis(wide.view(), Axis(0))
            .unwrap();
        on_each(&gpus(), |device| {
            let plan = fir.clone().tuning(only(kernel)).plan::<T>(device).unwrap();
            let records = match crate::common::method_of(kernel) {
                Method::Fft => plan.workspace_bytes(&shape, Axis(0)).unwrap(),
                _ => 0,
            };
            let plan = plan.reading::<I>(reads).unwrap().writing::<O>(writes).unwrap();
            assert_eq!(plan.workspace_bytes(&shape, Axis(0)), Ok(records), "{kernel}");
            let shifted: Vec<_> =
                [I::default()].into_iter().chain(stored.iter().copied()).collect();
            let (input, mut output) = (
                DeviceBuffer::from_slice(device, &shifted).unwrap(),
                DeviceBuffer::zeroed(device, 1 + wanted.len()).unwrap(),
            );
            plan.enqueue_array(
                input.slice(1..).unwrap(),
                &shape,
                Axis(0),
                output.slice_mut(1..).unwrap(),
            )
            .unwrap();
            check(
                &output.to_vec().unwrap()[1..],
                &wanted,
                writes,
                slack::<T>(crate::common::method_of(kernel), 21, reads),
            )
        });
    }
    for (kernel, shape, down) in
        [("decimate", [3000, 1], 1), ("decimate", [9000, 1], 10), ("fft-4096", [20_000, 1], 1)]
    {
        run::<f32, i16, f32>(kernel, shape, down);
        run::<f32, u8, f16>(kernel, shape, down);
        run::<Complex32, Complex<u8>, Complex<i16>>(kernel, shape, down);
    }
    run::<f32, i16, i16>("batched-fft-1024", [4500, 16], 1);
    run::<f32, i8, f32>("batched-fft-4096", [17_000, 2], 1);
    run::<f32, u8, i16>("stencil", [70, 300], 1);
    run::<Complex32, Complex<i8>, Complex32>("stencil", [300, 3], 1);
}

/// SciPy's designs are in `f64`, so this is its usual call on `f32` and on integers.
#[test]
fn transforms_in_f64_widen_as_they_load() {
    fn run<T: Value, I: Stored>(kernel: &'static str, shape: [usize; 2]) {
        let (stored, wide) = samples::<T, I>(&shape, Scaling::NONE);
        let fir = Fir::new(&noise::<f64>(300, 1)).unwrap().edge(Edge::Mirror);
        on_each(&devices(), |device| {
            let is_forced = device.kind() != firnace::DeviceKind::Cpu;
            let tuning = if is_forced { only(kernel) } else { Tuning::default() };
            let plain = fir.clone().tuning(tuning).plan::<T>(device).unwrap();
            let exact = plain.apply_axis(wide.view(), Axis(0)).unwrap();
            let records = plain.workspace_bytes(&shape, Axis(0));
            let plan = plain.reading::<I>(Scaling::NONE).unwrap();
            assert_eq!(plan.workspace_bytes(&shape, Axis(0)), records, "{kernel}");
            let found = Vec::from_iter(plan.apply_axis(stored.view(), Axis(0)).unwrap());
            let [found_wide, exact] =
                [&found[..], exact.as_slice().unwrap()].map(crate::common::widened);
            assert!(
                crate::common::relative_l2(&found_wide, &exact) < T::FFT_L2,
                "{kernel} on {device}"
            );
            found
        });
    }
    run::<f64, f32>("fft-2048", [20_000, 1]);
    run::<f64, i16>("fft-4096", [20_000, 1]);
    run::<f64, u16>("fft-2048", [9000, 1]);
    run::<f64, i8>("fft-2048", [9000, 1]);
    run::<f64, u8>("batched-fft-2048", [9000, 4]);
    run::<f64, i16>("batched-fft-512", [2000, 9]);
    run::<Complex<f64>, Complex32>("fft-2048", [9000, 1]);
}

/// Through the nearest `f32`, one output in a few hundred would round the wrong way.
#[test]
fn sums_in_f64_round_once_to_integers() {
    let image = ndarray::Array2::from_shape_vec([60, 300], noise::<f64>(18_000, 1)).unwrap();
    let mut image = image.mapv(|sample| 20_000.0 * sample).into_dyn();
    image[[30, 150]] = f64::NAN;
    let (axes, kernel) = ([Axis(0), Axis(1)], noise::<f64>(13 * 13, 2));
    let kernel = ndarray::Array2::from_shape_vec([13, 13], kernel).unwrap() / 4.0;
    for (device, method) in crate::common::with_each_method(devices()) {
        let along = |axis: Axis, taps: usize| {
            let taps = Vec::from_iter(noise::<f64>(taps, 3).iter().map(|tap| tap / 3.0));
            let fir = Fir::new(&taps).unwrap().method(method);
            firnace::PlanNd::<f64>::separable(&[(axis, &fir)], &device).unwrap()
        };
        let whole = firnace::FirNd::new(kernel.view()).unwrap().method(method);
        // A forced transform would spread the NaN.
        let image = image.mapv(|x| if x.is_nan() && method == Method::Fft { 0.0 } else { x });
        for plan in [along(Axis(0), 9), along(Axis(1), 70), whole.plan(&axes, &device).unwrap()] {
            let exact = plan.apply(image.view()).unwrap();
            let found = plan.writing::<i16>(Scaling::NONE).unwrap().apply(image.view()).unwrap();
            for (&found, exact) in found.iter().zip(exact) {
                let exact = if exact.is_nan() { 0.0 } else { exact.clamp(-32_768.0, 32_767.0) };
                let error = (f64::from(found) - exact).abs();
                assert!(error < 0.5 + 1e-7, "{device}, {method}: {found}, not {exact}");
            }
        }
    }
}

#[test]
fn direct_sums_in_f64_widen_as_they_load() {
    let fir = Fir::new(&noise::<f64>(9, 1)).unwrap().edge(Edge::Reflect).method(Method::Direct);
    for (shape, axis) in [([3, 2999], Axis(1)), ([300, 70], Axis(0))] {
        let input = Array2::from_shape_vec(shape, noise::<f32>(shape[0] * shape[1], 2)).unwrap();
        for device in gpus() {
            let plain = fir.plan::<f64>(&device).unwrap();
            let expected = plain.apply_axis(input.mapv(f64::from).view(), axis).unwrap();
            let plan =
                plain.reading::<f32>(Scaling::NONE).unwrap().writing::<f32>(Scaling::NONE).unwrap();
            assert_eq!(plan.workspace_bytes(&shape, axis), Ok(0));
            assert_eq!(
                plan.apply_axis(input.view(), axis).unwrap(),
                expected.mapv(|sum| sum as f32)
            );
        }
    }
}

#[test]
fn stores_round_once_and_saturate() {
    fn same<S: Stored>(fir: &Fir, input: &[S], device: &Device) -> Vec<S> {
        let plan = fir.plan::<f32>(device).unwrap().reading::<S>(Scaling::NONE).unwrap();
        plan.writing::<S>(Scaling::NONE).unwrap().apply(input).unwrap()
    }
    let halves = |values: [f32; 3]| values.map(f16::from_f32);
    for device in &devices() {
        assert_eq!(
            same(&Fir::new(&[1.0 / 25.0; 25]).unwrap().mode(Mode::Valid), &[255_u8; 25], device),
            [255]
        );
        assert_eq!(
            same(&Fir::new(&[0.5]).unwrap(), &[1_i16, 3, 5, -1, -3, 7], device),
            [0, 2, 2, 0, -2, 4]
        );
        let overshot = same(&Fir::resample_poly(2, 1).unwrap(), &[0_i16, 32767, 32767, 0], device);
        assert_eq!(overshot, [0, 14140, 32767, 32767, 32767, 14140, 0, -2991]);
        let three = Fir::new(&[1.0; 3]).unwrap().mode(Mode::Valid);
        assert_eq!(
            same(&three, &halves([60000.0, 60000.0, -60000.0]), device),
            [f16::from_f32(60000.0)]
        );
        assert_eq!(same(&three, &halves([2048.0, 1.0, 1.0]), device), [f16::from_f32(2050.0)]);

        let copy = Fir::new(&[1.0]).unwrap().plan::<f32>(device).unwrap();
        let extremes = [f32::NAN, f32::INFINITY, -3e38, 254.5, -0.5];
        assert_eq!(
            copy.clone()
                .writing::<u8>(Scaling { scale: 1.0, offset: 1.0 })
                .unwrap()
                .apply(&extremes)
                .unwrap(),
            [0, 255, 0, 255, 0]
        );
        assert_eq!(
            copy.writing::<i8>(Scaling::NONE).unwrap().apply(&extremes).unwrap(),
            [0, 127, -128, 127, 0]
        );
    }
}

#[test]
fn banks_and_long_lines_convert_in_pieces() {
    let (stored, wide) = samples::<f32, i16>(&[100_000, 2], SCALINGS[1]);
    let taps = Array2::from_shape_vec([2, 5], integers::<f32>(10, 1)).unwrap();
    for fir in [Fir::bank(taps.view()), Fir::per_line(taps.view())]
        .map(|fir| fir.unwrap().edge(Edge::Wrap).method(Method::Direct))
    {
        for device in crate::common::fast_devices() {
            let plan = fir.plan::<f32>(&device).unwrap();
            let wanted = plan.apply_axis(wide.view(), Axis(0)).unwrap();
            let plan =
                plan.reading::<i16>(SCALINGS[1]).unwrap().writing::<i16>(Scaling::NONE).unwrap();
            let found: Vec<_> =
                plan.apply_axis(stored.view(), Axis(0)).unwrap().iter().copied().collect();
            check(&found, &wanted, Scaling::NONE, 0.0);
        }
    }
}

#[test]
fn formats_that_do_not_go_with_the_samples_are_refused() {
    let (fir, device) = (Fir::new(&[1.0]).unwrap(), Device::cpu());
    let real = || fir.plan::<f32>(&device).unwrap();
    let says = |error: Error, words: &str| assert!(error.to_string().contains(words), "{error}");
    says(real().reading::<Complex<u8>>(Scaling::NONE).unwrap_err(), "complex samples");
    says(real().reading::<f64>(Scaling::NONE).unwrap_err(), "plan in f64");
    says(
        fir.plan::<f64>(&device).unwrap().writing::<f16>(Scaling::NONE).unwrap_err(),
        "plan in f32",
    );
    says(
        fir.plan::<Complex32>(&device).unwrap().writing::<i16>(Scaling::NONE).unwrap_err(),
        "outputs are complex",
    );
    for (scale, offset) in [(0.0, 0.0), (f64::NAN, 0.0), (1e300, 0.0), (1.0, f64::INFINITY)] {
        says(real().reading::<u8>(Scaling { scale, offset }).unwrap_err(), "must be finite");
    }
}
