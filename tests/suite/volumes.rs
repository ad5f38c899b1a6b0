//! Kernels of several dimensions, and separable filters over any axes.

use firnace::ndarray::{ArrayD, ArrayViewD, Axis, IxDyn, Slice, array};
use firnace::reference::{ReferenceNd, widen};
use firnace::unstable::{Tuning, allocations, peak_memory};
use firnace::{Complex, Device, DeviceBuffer, Edge, Error, Fir, FirNd, Method, Mode, PlanNd};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::common::{
    Case, EDGES, METHODS, MODES, Value, agrees, assert_same_bits, devices, fast_devices, gpus,
    integers, noise, on_each, only, property, relative_l2, widened,
};

for_each_type!(
    kernels,
    separable_filters,
    bad_samples_stay_in_their_windows,
    tiles_take_every_shape
);

fn filled<T>(shape: &[usize], values: impl FnOnce(usize) -> Vec<T>) -> ArrayD<T> {
    ArrayD::from_shape_vec(shape, values(shape.iter().product())).unwrap()
}

fn flat<T: Copy>(array: &ArrayD<T>) -> Vec<T> {
    array.iter().copied().collect()
}

/// One description of a kernel for both the library and the reference.
#[derive(Clone, Debug)]
struct Kernel {
    taps: ArrayD<Complex<f64>>,
    axes: Vec<Axis>,
    mode: Mode,
    /// They take the mode's place.
    origins: Option<Vec<isize>>,
    edge: Edge<Complex<f64>>,
    correlate: bool,
}

impl Kernel {
    /// Whole numbers of the type `H`, in mode Same.
    fn new<H: Value>(shape: &[usize], axes: &[usize]) -> Self {
        let taps = filled(shape, |len| widened(&integers::<H>(len, 7)));
        let axes = axes.iter().copied().map(Axis).collect();
        Self { taps, axes, mode: Mode::Same, origins: None, edge: Edge::Zero, correlate: false }
    }

    fn fir(&self, method: Method) -> FirNd {
        let fir = match self.taps.iter().all(|tap| tap.im == 0.0) {
            true => FirNd::new(self.taps.map(|tap| tap.re).view()),
            false => FirNd::new(self.taps.view()),
        };
        let fir = fir.unwrap().mode(self.mode).complex_edge(self.edge).method(method);
        let fir = self.origins.iter().fold(fir, |fir, origins| fir.centered(origins));
        if self.correlate { fir.correlate() } else { fir }
    }

    fn exact<T: Value>(&self, input: ArrayViewD<T>) -> firnace::Result<ArrayD<Complex<f64>>> {
        let reference =
            ReferenceNd::new(self.taps.view(), &self.axes).mode(self.mode).complex_edge(self.edge);
        let reference =
            self.origins.iter().fold(reference, |reference, origins| reference.centered(origins));
        if self.correlate { reference.correlate() } else { reference }.apply(input)
    }

    /// For whole numbers, which a direct sum gets exactly right.
    #[track_caller]
    fn check<T: Value>(
        &self,
        input: ArrayViewD<T>,
        found: &ArrayD<T>,
        exact: &ArrayD<Complex<f64>>,
        method: Method,
    ) {
        assert_eq!(found.shape(), exact.shape());
        let energy = |values: &mut dyn Iterator<Item = Complex<f64>>| {
            values.map(|value| value.norm_sqr()).filter(|&energy| energy < 1e6).sum::<f64>()
        };
        // The padding may hold any sample, or the constant.
        let padding = 128.0 * (exact.len() * self.taps.len()) as f64;
        let norms = energy(&mut self.taps.iter().copied())
            * (energy(&mut input.iter().map(|&x| widen(x))) + padding.min(1e6));
        let bound = if method == Method::Fft { 2.0 * T::EPSILON * 5.0 * norms.sqrt() } else { 0.0 };
        for ((index, &found), &exact) in found.indexed_iter().zip(exact) {
            let bound = bound
                + if exact.norm() > 1e15 {
                    self.taps.len() as f64 * T::EPSILON * exact.norm()
                } else {
                    0.0
                };
            assert!(
                agrees(widen(found), exact, bound),
                "{method}, {:?}: {found:?} at {index:?} is not {exact}",
                input.shape()
            );
        }
    }
}

/// On host memory, in any order of axes, and on the device's own.
fn apply_both_ways<T: Value>(plan: &PlanNd<T>, input: &ArrayD<T>) -> [ArrayD<T>; 2] {
    let (device, on_host) = (plan.device(), plan.apply(input.view()).unwrap());
    let mut output = DeviceBuffer::zeroed(device, on_host.len()).unwrap();
    plan.enqueue(
        &DeviceBuffer::from_slice(device, &flat(input)).unwrap(),
        input.shape(),
        &mut output,
    )
    .unwrap();
    [filled(on_host.shape(), |_| output.to_vec().unwrap()), on_host]
}

/// Whole numbers, row-major or column-major.
fn array_of<T: Value>(shape: &[usize], is_transposed: bool) -> ArrayD<T> {
    let stored: Vec<_> =
        if is_transposed { shape.iter().rev().copied().collect() } else { shape.to_vec() };
    let array = filled(&stored, |len| integers(len, 3));
    if is_transposed { array.reversed_axes() } else { array }
}

/// A shape, and some of its axes in any order.
fn layouts() -> impl Strategy<Value = (Vec<usize>, Vec<usize>)> {
    (1..=5_usize).prop_flat_map(|rank| {
        let longest = [0, 90, 45, 13, 7, 5_usize][rank];
        (
            prop::collection::vec(1..=longest, rank),
            subsequence((0..rank).collect::<Vec<_>>(), rank.min(2)..=rank).prop_shuffle(),
        )
    })
}

/// A device as it is, and with so little memory that a call goes in pieces.
fn with_room(device: &Device, is_tight: bool) -> (Device, Tuning) {
    (
        device.clone(),
        Tuning { scratch_bytes: if is_tight { 8 << 10 } else { 1 << 28 }, ..Tuning::default() },
    )
}

fn kernels<T: Value>() {
    let settings = (select(&MODES[..]), select(&EDGES[..]), any::<[bool; 4]>(), any::<[u8; 5]>());
    property(40, (layouts(), settings), |((shape, axes), (mode, edge, flags, numbers))| {
        let ([correlate, real_taps, is_transposed, is_tight], longest) =
            (flags, [0, 40, 9, 5, 3, 3][axes.len()]);
        let lens: Vec<_> =
            numbers[..axes.len()].iter().map(|&number| 1 + usize::from(number) % longest).collect();
        let origins = lens
            .iter()
            .zip(numbers)
            .map(|(&len, number)| (usize::from(number) / 16 % len) as isize - len as isize / 2);
        let origins = matches!(mode, Mode::Centered { .. }).then(|| origins.collect());
        let taps = if real_taps {
            Kernel::new::<f64>(&lens, &axes)
        } else {
            Kernel::new::<T>(&lens, &axes)
        };
        let (kernel, input) = (
            Kernel { mode, origins, edge, correlate, ..taps },
            array_of::<T>(&shape, is_transposed),
        );
        let exact = kernel.exact(input.view());
        for method in METHODS {
            on_each(&devices(), |device| {
                let (device, tuning) = with_room(device, is_tight);
                let plan =
                    kernel.fir(method).tuning(tuning).plan::<T>(&kernel.axes, &device).unwrap();
                let Ok(exact) = &exact else {
                    assert!(matches!(plan.apply(input.view()), Err(Error::Unsupported { .. })));
                    return Vec::new();
                };
                assert_eq!(plan.explain_enqueue(&shape).unwrap().method(), method);
                let found = apply_both_ways(&plan, &input);
                found.iter().for_each(|found| kernel.check(input.view(), found, exact, method));
                found.iter().flat_map(flat).collect()
            });
        }
    });
}

fn separable_filters<T: Value>() {
    let pass = (
        1..=9_usize,
        select(&MODES[..]),
        select(&EDGES[..]),
        select(&[(1, 1), (1, 1), (1, 1), (1, 2), (2, 3)][..]),
    );
    property(
        30,
        (layouts(), prop::collection::vec(pass, 5), any::<[bool; 3]>()),
        |((shape, axes), passes, flags)| {
            let [is_transposed, is_tight, by_fft] = flags;
            let case = |(seed, &(len, mode, edge, (up, down))): (usize, &(usize, Mode, _, _))| {
                let up = if matches!(mode, Mode::Valid | Mode::Centered { .. }) { 1 } else { up };
                Case { mode, edge, up, down, ..Case::new(&noise::<T>(len + 1, seed as u64)) }
            };
            let mut cases: Vec<_> =
                axes.iter().copied().zip(passes.iter().enumerate().map(case)).collect();
            let (input, method) =
                (array_of::<T>(&shape, is_transposed), METHODS[usize::from(by_fft)]);
            let given = cases.clone();
            cases.sort_by_key(|(axis, _)| *axis);
            let exact = cases
                .iter()
                .fold(input.mapv(widen), |array, (axis, case)| along(case, &array, Axis(*axis)));
            on_each(&devices(), |device| {
                let (device, tuning) = with_room(device, is_tight);
                let firs: Vec<_> =
                    given.iter().map(|(_, case)| case.fir(method).tuning(tuning.clone())).collect();
                let filters: Vec<_> = axes.iter().copied().map(Axis).zip(&firs).collect();
                let found =
                    apply_both_ways(&PlanNd::<T>::separable(&filters, &device).unwrap(), &input);
                for found in &found {
                    assert_eq!(found.shape(), exact.shape());
                    let size = 12.0
                        * cases
                            .iter()
                            .map(|(_, case)| case.taps.iter().map(|tap| tap.norm()).sum::<f64>())
                            .product::<f64>();
                    assert!(
                        found.iter().zip(&exact).all(|(&found, &exact)| agrees(
                            widen(found),
                            exact,
                            10.0 * T::EPSILON * size.max(12.0)
                        )),
                        "{device}"
                    );
                }
                found.iter().flat_map(flat).collect()
            });
        },
    );
}

fn along(case: &Case, array: &ArrayD<Complex<f64>>, axis: Axis) -> ArrayD<Complex<f64>> {
    let mut shape = array.raw_dim();
    shape[axis.0] = case.reference().output_len(shape[axis.0]).unwrap();
    let mut output = ArrayD::zeros(shape);
    for (line, mut outputs) in array.lanes(axis).into_iter().zip(output.lanes_mut(axis)) {
        outputs
            .iter_mut()
            .zip(case.reference().apply(&line.to_vec()).unwrap())
            .for_each(|(output, exact)| *output = exact);
    }
    output
}

fn bad_samples_stay_in_their_windows<T: Value>() {
    let huge = -1e30_f64.powi(size_of::<T::Real>() as i32 / 8 * 9 + 1);
    for (shape, lens, axes) in
        [(&[40, 70][..], &[5, 18][..], &[0, 1][..]), (&[9, 10, 11, 2], &[2, 3, 4], &[2, 0, 1])]
    {
        for (edge, values) in EDGES
            .into_iter()
            .zip([[f64::NAN, huge], [huge, huge], [f64::INFINITY, f64::NAN]].into_iter().cycle())
        {
            let mut kernel = Kernel { edge, ..Kernel::new::<T>(lens, axes) };
            // Taps of one sign, so that huge terms do not cancel. A zero still belongs to the window.
            kernel.taps.mapv_inplace(|tap| Complex::new(tap.re.abs(), tap.im.abs()));
            let mut input = array_of::<T>(shape, false);
            let len = input.len();
            for (index, value) in
                [1, len / 2 + 9, len / 2 + 15, len - 1].into_iter().zip(values.into_iter().cycle())
            {
                input.as_slice_mut().unwrap()[index] = T::real(value);
            }
            let exact = kernel.exact(input.view()).unwrap();
            for method in METHODS {
                on_each(&devices(), |device| {
                    let found = kernel
                        .fir(method)
                        .plan::<T>(&kernel.axes, device)
                        .unwrap()
                        .apply(input.view())
                        .unwrap();
                    kernel.check(input.view(), &found, &exact, method);
                    flat(&found)
                });
            }
        }
    }
}

/// Several tiles each way, several stages each way, many small planes, and channels that no halo spans.
fn tiles_take_every_shape<T: Value>() {
    for (index, (shape, lens)) in [
        ([1, 131, 300, 1], [3, 3]),
        ([1, 60, 130, 1], [7, 2]),
        ([1, 59, 100, 3], [5, 5]),
        ([37, 5, 6, 1], [4, 3]),
        ([1, 40, 9, 1], [35, 2]),
        ([1, 3, 150, 1], [2, 140]),
        ([2, 4, 5, 150], [2, 3]),
    ]
    .into_iter()
    .enumerate()
    {
        let (edge, input) = (EDGES[index % EDGES.len()], array_of::<T>(&shape, false));
        let kernel = Kernel { edge, ..Kernel::new::<T>(&lens, &[1, 2]) };
        let exact = kernel.exact(input.view()).unwrap();
        let cases =
            lens.map(|len| Case { edge, ..Case::new(&noise::<T>(len.min(35), len as u64)) });
        on_each(&gpus(), |device| {
            let found = kernel
                .fir(Method::Direct)
                .plan::<T>(&kernel.axes, device)
                .unwrap()
                .apply(input.view())
                .unwrap();
            kernel.check(input.view(), &found, &exact, Method::Direct);

            let fusing = if size_of::<T>() == 4 { "separable-planes" } else { "separable" };
            let [fused, apart] = [fusing, "simple"].map(|name| {
                let [down, across] =
                    cases.each_ref().map(|case| case.fir(Method::Direct).tuning(only(name)));
                PlanNd::<T>::separable(&[(Axis(1), &down), (Axis(2), &across)], device)
                    .unwrap()
                    .apply(input.view())
            });
            match fused {
                Ok(fused) => assert_same_bits(
                    &flat(&fused),
                    &flat(&apart.unwrap()),
                    format_args!("{shape:?}"),
                ),
                Err(error) => {
                    let is_too_wide = size_of::<T>() == 16 && lens[1] > 32;
                    let most_channels = if size_of::<T>() == 4 { 8 } else { 1 };
                    assert!(shape[3] > most_channels || is_too_wide, "{error}")
                }
            }
            flat(&found)
        });
    }
}

#[test]
fn blocks_walk_through_a_volume() {
    let card = firnace::unstable::simulator_with(firnace::unstable::Facts {
        multiprocessors: 1,
        ..firnace::unstable::Facts::H100
    });
    for (edge, shape, lens) in [
        (Edge::Constant(2.0.into()), [2, 19, 30, 70], [3, 3, 3]),
        (Edge::Wrap, [1, 21, 9, 100], [4, 2, 3]),
    ] {
        let (kernel, input) = (
            Kernel { edge, ..Kernel::new::<f32>(&lens, &[1, 2, 3]) },
            array_of::<f32>(&shape, false),
        );
        let plan = kernel.fir(Method::Direct).plan::<f32>(&kernel.axes, &card).unwrap();
        let explanation = plan.explain(&shape).unwrap().to_string();
        assert!(
            explanation.ends_with("deep") && !explanation.ends_with(" 1 deep"),
            "{explanation}"
        );
        kernel.check(
            input.view(),
            &plan.apply(input.view()).unwrap(),
            &kernel.exact(input.view()).unwrap(),
            Method::Direct,
        );
    }
}

#[test]
fn an_output_has_the_same_bits_in_any_array() {
    let kernel = FirNd::new(filled(&[3, 4, 9], |len| noise::<f32>(len, 1)).view()).unwrap();
    let (kernel, input) = (
        kernel.mode(Mode::Valid).method(Method::Direct),
        filled(&[5, 40, 140, 2], |len| noise::<f32>(len, 2)),
    );
    for device in devices() {
        let plan = kernel.plan::<f32>(&[0, 1, 2].map(Axis), &device).unwrap();
        let corner = |array: &ArrayD<f32>| {
            array.slice_each_axis(|axis| Slice::from([1, 30, 125, 1][axis.axis.0]..)).to_owned()
        };
        let (whole, part) =
            (plan.apply(input.view()).unwrap(), plan.apply(corner(&input).view()).unwrap());
        assert_same_bits(&flat(&corner(&whole)), &flat(&part), &device);
    }
}

#[test]
fn large_arrays_meet_the_bound_on_noise() {
    for (shape, lens) in
        [(&[700, 1500][..], &[31, 29][..]), (&[70, 80, 90], &[9, 11, 13]), (&[300, 1100], &[3, 5])]
    {
        let (input, taps) =
            (filled(shape, |len| noise::<f32>(len, 1)), filled(lens, |len| noise::<f32>(len, 2)));
        let axes: Vec<_> = (0..shape.len()).map(Axis).collect();
        let reference = ReferenceNd::new(taps.view(), &axes).edge(Edge::Mirror);
        let spots: Vec<_> =
            firnace::ndarray::indices(shape).into_iter().step_by(input.len() / 211).collect();
        let exact: Vec<_> = spots
            .iter()
            .map(|spot| {
                reference
                    .output(shape, |at| input[at], firnace::ndarray::Dimension::slice(spot))
                    .unwrap()
            })
            .collect();
        for device in fast_devices() {
            let plan = FirNd::new(taps.view())
                .unwrap()
                .edge(Edge::Mirror)
                .plan::<f32>(&axes, &device)
                .unwrap();
            assert_eq!(plan.explain(shape).unwrap().method() == Method::Fft, taps.len() > 100);
            let found = plan.apply(input.view()).unwrap();
            let found: Vec<_> = spots.iter().map(|spot| widen(found[spot])).collect();
            assert!(relative_l2(&found, &exact) < 1e-6, "{device}, {shape:?}");
        }
    }
}

#[test]
fn arrays_larger_than_the_budget_go_in_pieces() {
    const BUDGET: usize = 150_000;
    let input = array_of::<f32>(&[20, 40, 60], false);
    for (edge, method) in EDGES.into_iter().zip(METHODS.into_iter().cycle()) {
        let kernel =
            Kernel { edge, mode: Mode::Full, ..Kernel::new::<f32>(&[3, 2, 4], &[0, 1, 2]) };
        let exact = kernel.exact(input.view()).unwrap();
        let cases = [3, 2, 4].map(|len| Case {
            edge,
            down: len / 2,
            ..Case::new(&integers::<f32>(len, 1))
        });
        let separated =
            (0..3).fold(input.mapv(widen), |array, axis| along(&cases[axis], &array, Axis(axis)));
        for device in gpus().iter().map(|device| device.with_memory_budget(BUDGET)) {
            let found = kernel
                .fir(method)
                .plan::<f32>(&kernel.axes, &device)
                .unwrap()
                .apply(input.view())
                .unwrap();
            kernel.check(input.view(), &found, &exact, method);
            let firs = cases.each_ref().map(|case| case.fir(Method::Direct));
            let plan =
                PlanNd::<f32>::separable(&[0, 1, 2].map(|axis| (Axis(axis), &firs[axis])), &device)
                    .unwrap();
            assert_eq!(plan.apply(input.view()).unwrap().mapv(widen), separated);
            assert!(peak_memory(&device) <= BUDGET && 4 * input.len() > BUDGET);
        }
    }
}

#[test]
fn taps_on_the_device_are_replaced_in_place() {
    let (input, axes) = (filled(&[20, 30], |len| noise::<f32>(len, 1)), [Axis(1), Axis(0)]);
    let kernels = [2, 3].map(|seed| filled(&[4, 3], |len| noise::<f32>(len, seed)));
    for (device, method) in devices()
        .into_iter()
        .flat_map(|device| METHODS.map(|method| (device.with_memory_budget(usize::MAX), method)))
    {
        let taps =
            kernels.each_ref().map(|taps| DeviceBuffer::from_slice(&device, &flat(taps)).unwrap());
        let plan_of =
            |fir: FirNd| fir.correlate().method(method).plan::<f32>(&axes, &device).unwrap();
        let wanted = kernels
            .each_ref()
            .map(|taps| plan_of(FirNd::new(taps.view()).unwrap()).apply(input.view()).unwrap());
        let mut plan = plan_of(FirNd::on_device(&taps[0], &[4, 3]).unwrap());
        assert_eq!(plan.apply(input.view()).unwrap(), wanted[0]);
        let before = allocations(&device);
        plan.set_taps(&taps[1]).unwrap();
        assert_eq!(
            (plan.apply(input.view()).unwrap(), allocations(&device)),
            (wanted[1].clone(), before)
        );

        let mut handle = plan.prepare(input.shape()).unwrap();
        drop(plan);
        handle.set_taps(&taps[0]).unwrap();
        let mut output = DeviceBuffer::zeroed(&device, input.len()).unwrap();
        handle
            .enqueue(&DeviceBuffer::from_slice(&device, &flat(&input)).unwrap(), &mut output)
            .unwrap();
        assert_eq!(output.to_vec().unwrap(), flat(&wanted[0]));
    }
}

#[test]
fn even_kernels_origins_and_axes_of_one_sample() {
    let (x, k, axes) =
        (array![[1.0, 2.0], [3.0, 4.0]], array![[1.0, 2.0], [3.0, 5.0]], [Axis(0), Axis(1)]);
    let impulse = array![[0.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 0.0]];
    let counting = |shape: &[usize], from: f64| {
        filled(shape, |len| (0..len).map(|index| from + index as f64).collect())
    };
    for (device, method) in
        devices().into_iter().flat_map(|device| METHODS.map(|method| (device.clone(), method)))
    {
        let fir = FirNd::new(k.view()).unwrap().method(method);
        for (fir, input, wanted) in [
            (fir.clone(), &x, array![[1.0, 4.0], [6.0, 21.0]]),
            (fir.clone().centered(&[0, 0]), &x, array![[21.0, 18.0], [27.0, 20.0]]),
            (fir.clone().correlate(), &x, array![[5.0, 13.0], [17.0, 34.0]]),
            (
                fir.centered(&[-1, 0]),
                &impulse,
                array![[0.0, 0.0, 0.0], [1.0, 2.0, 0.0], [3.0, 5.0, 0.0]],
            ),
        ] {
            let found = fir.plan::<f64>(&axes, &device).unwrap().apply(input.view()).unwrap();
            assert_eq!(found.mapv(f64::round), wanted, "{fir:?}");
        }
        let cube = FirNd::new(counting(&[3; 3], 0.0).view()).unwrap().method(method);
        let found = cube
            .plan::<f64>(&[0, 1, 2].map(Axis), &device)
            .unwrap()
            .apply(counting(&[9, 1, 1], 1.0).view())
            .unwrap();
        assert_eq!(
            flat(&found.mapv(f64::round)),
            [21.0, 60.0, 99.0, 138.0, 177.0, 216.0, 255.0, 294.0, 293.0]
        );
    }
}

#[test]
fn high_ranks_and_empty_arrays() {
    let kernel = Kernel { edge: Edge::Wrap, ..Kernel::new::<f64>(&[2; 5], &[0, 2, 4, 6, 8]) };
    let input = array_of::<f64>(&[2; 10], false);
    let exact = kernel.exact(input.view()).unwrap();
    for (device, method) in
        devices().into_iter().flat_map(|device| METHODS.map(|method| (device.clone(), method)))
    {
        let plan = kernel.fir(method).plan::<f64>(&kernel.axes, &device).unwrap();
        kernel.check(input.view(), &plan.apply(input.view()).unwrap(), &exact, method);
        for axis in [0, 1] {
            let mut shape = [2; 10];
            shape[axis] = 0;
            assert_eq!(apply_both_ways(&plan, &ArrayD::zeros(IxDyn(&shape)))[1].shape(), shape);
        }
    }
}

#[test]
fn shapes_that_do_not_go_together_are_named() {
    let (device, kernel) =
        (Device::cpu(), FirNd::new(ArrayD::<f32>::ones(&[2, 5][..]).view()).unwrap());
    let says = |error: Error, words: &[&str]| {
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}")
    };
    let refusal = |kernel: &FirNd, axes: &[usize]| {
        kernel
            .plan::<f32>(&axes.iter().copied().map(Axis).collect::<Vec<_>>(), &device)
            .unwrap_err()
    };
    says(refusal(&kernel, &[0, 1, 2]), &["[2, 5]", "3 axes"]);
    says(refusal(&kernel, &[1, 1]), &["[1, 1]", "once"]);
    says(refusal(&kernel.clone().centered(&[0]), &[0, 1]), &["[2, 5]", "1 origins"]);
    says(refusal(&kernel.clone().centered(&[0, 3]), &[0, 1]), &["origin 3", "5 taps"]);
    let plan = kernel.mode(Mode::Valid).plan::<f32>(&[Axis(0), Axis(2)], &device).unwrap();
    says(plan.output_shape(&[3, 9, 4]).unwrap_err(), &["[2, 5]", "[3, 9, 4]"]);
    says(plan.output_shape(&[3, 9]).unwrap_err(), &["no axis 2"]);
    says(plan.output_shape(&[usize::MAX / 4, 9, 9]).unwrap_err(), &["past the limit"]);
    says(FirNd::new(ArrayD::<f32>::ones(&[2, 0][..]).view()).unwrap_err(), &["at least one tap"]);
    says(FirNd::new(ArrayD::<f32>::ones(&[][..]).view()).unwrap_err(), &["0 dimensions"]);

    let fir = Fir::new(&[1.0, 2.0]).unwrap();
    says(
        PlanNd::<f32>::separable(&[(Axis(3), &fir); 2], &device).unwrap_err(),
        &["[3, 3]", "once"],
    );
    says(PlanNd::<f32>::separable(&[], &device).unwrap_err(), &["no axis"]);
    let every_other: Vec<_> = (0..9).map(|axis| (Axis(2 * axis), &fir)).collect();
    says(
        PlanNd::<f32>::separable(&every_other, &device).unwrap().explain(&[2; 17]).unwrap_err(),
        &["17", "16"],
    );
}
