//! Kernels of several dimensions, and separable filters over any axes, in every sample type.

mod cases;

use firnace::ndarray::{ArrayD, ArrayViewD, Axis};
use firnace::reference::{ReferenceNd, widen};
use firnace::unstable::Tuning;
use firnace::{Complex, DeviceBuffer, Edge, Error, FirNd, Method, Mode, PlanNd};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::common::{
    Case, EDGES, METHODS, MODES, Value, agrees, assert_same_bits, devices, gpus, integers, noise,
    on_each, only, property, widened,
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

/// Ample scratch memory, or so little that a call goes in pieces.
fn room(is_tight: bool) -> Tuning {
    Tuning { scratch_bytes: if is_tight { 8 << 10 } else { 1 << 28 }, ..Tuning::default() }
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
                let plan = kernel
                    .fir(method)
                    .tuning(room(is_tight))
                    .plan::<T>(&kernel.axes, device)
                    .unwrap();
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
                let firs: Vec<_> =
                    given.iter().map(|(_, case)| case.fir(method).tuning(room(is_tight))).collect();
                let filters: Vec<_> = axes.iter().copied().map(Axis).zip(&firs).collect();
                let found =
                    apply_both_ways(&PlanNd::<T>::separable(&filters, device).unwrap(), &input);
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
