//! Kernels of two dimensions by transforms of strips, and two separable terms in one pass.

use firnace::binding::{self, Element, Join};
use firnace::ndarray::{Array3, ArrayD, Axis, IxDyn};
use firnace::reference::{ReferenceNd, widen};
use firnace::{Device, Edge, Fir, FirNd, Mode, PlanNd, Scaling};

use super::data::{TapKind, taps, uneven};
use super::rules::Judge;
use crate::common::{EDGES, Value, gpus, integers, noise, on_each, only, relative_l2, widened};

fn by_strips<T: Value>(kernel: &ArrayD<T>) -> FirNd {
    FirNd::new(kernel.view()).unwrap().tuning(only("image-fft"))
}

/// Several strips and several transforms down each, with a last one that is nearly empty.
fn strips_keep_the_rules<T: Value>() {
    for (seed, kind, lens, shape) in [
        (1, TapKind::Noise, [21, 24], [140, 240]),
        (2, TapKind::Bell, [23, 22], [135, 130]),
        (3, TapKind::NegativeBox, [9, 40], [30, 300]),
    ] {
        let kernel = ArrayD::from_shape_vec(&lens[..], taps::<T>(kind, lens[0] * lens[1], seed));
        let (kernel, input) = (kernel.unwrap(), uneven::<T>(&shape, &lens, seed));
        let judge = Judge::of_kernel(&kernel, &input, false);
        on_each(&gpus(), |device| {
            let fir = by_strips(&kernel).mode(Mode::Valid).correlate();
            let plan = fir.plan::<T>(&[Axis(0), Axis(1)], device).unwrap();
            let found = Vec::from_iter(plan.apply(input.view()).unwrap());
            judge.assert(&found, format_args!("{device}, a kernel of {lens:?}"));
            found
        });
    }
}

/// A NaN in a corner has the repair read past both edges too.
fn strips_take_every_edge_and_layout<T: Value>() {
    let kernel = ArrayD::from_shape_vec(&[9, 4][..], noise::<T>(36, 1)).unwrap();
    let shapes = [[1, 131, 127, 1], [2, 20, 130, 3], [3, 5, 2, 1]];
    for (number, edge) in EDGES.into_iter().enumerate() {
        let (shape, axes) = (shapes[number % 3], [Axis(1), Axis(2)]);
        let mode = [Mode::Same, Mode::Full][number % 2];
        let mut input =
            ArrayD::from_shape_vec(&shape[..], noise::<T>(shape.iter().product(), 2)).unwrap();
        input[IxDyn(&shape.map(|len| len - 1))] = T::real(f64::NAN);
        let reference = ReferenceNd::new(kernel.view(), &axes).mode(mode).complex_edge(edge);
        let exact = reference.apply(input.view()).unwrap();
        on_each(&gpus(), |device| {
            let plan = by_strips(&kernel).mode(mode).complex_edge(edge).plan::<T>(&axes, device);
            let found = Vec::from_iter(plan.unwrap().apply(input.view()).unwrap());
            for (index, (&found, exact)) in found.iter().zip(&exact).enumerate() {
                let is_right = crate::common::agrees(widen(found), *exact, 200.0 * T::EPSILON);
                assert!(is_right, "{device}, {edge:?}: {found:?} at {index} is not {exact}");
            }
            found
        });
    }
}

#[test]
fn strips_of_singles_are_right() {
    strips_keep_the_rules::<f32>();
    strips_take_every_edge_and_layout::<f32>();
}

#[test]
fn strips_of_doubles_are_right() {
    strips_keep_the_rules::<f64>();
    strips_take_every_edge_and_layout::<f64>();
}

/// The flat half is left to the repair.
#[test]
fn strips_convert_as_they_load_and_store() {
    let kernel = ArrayD::from_shape_vec(&[10, 5][..], integers::<f32>(50, 1)).unwrap();
    let image =
        ArrayD::from_shape_fn(&[150, 140][..], |at| (at[0].min(70) * at[1].min(60) % 11) as u8);
    let axes = [Axis(0), Axis(1)];
    let exact = ReferenceNd::new(kernel.view(), &axes).apply(image.mapv(f32::from).view()).unwrap();
    for device in gpus() {
        let single = by_strips(&kernel).plan::<f32>(&axes, &device).unwrap();
        let single =
            single.reading::<u8>(Scaling::NONE).unwrap().writing::<i16>(Scaling::NONE).unwrap();
        assert_eq!(
            single.apply(image.view()).unwrap(),
            exact.mapv(|sum| sum.re as i16),
            "{device}"
        );
        let double = by_strips(&kernel).plan::<f64>(&axes, &device).unwrap();
        let found = double.reading::<u8>(Scaling::NONE).unwrap().apply(image.view()).unwrap();
        let error = relative_l2(&widened(found.as_slice().unwrap()), exact.as_slice().unwrap());
        assert!(error < f64::FFT_L2, "{error} on {device}");
    }
}

#[test]
fn two_terms_give_the_bits_of_two_passes() {
    let shape = [2, 70, 130];
    let images = Array3::from_shape_vec(shape, noise::<f32>(shape.iter().product(), 1)).unwrap();
    let fir = |len, seed| {
        let taps = noise::<f64>(len, seed);
        let fir = Fir::new(&taps).unwrap().edge(Edge::Constant(0.5)).tuning(only("separable"));
        binding::by_parts(fir, taps.iter().sum())
    };
    let firs = [[fir(17, 1), fir(20, 2)], [fir(17, 3), fir(20, 4)]];
    let terms = firs.each_ref().map(|[down, along]| [(Axis(1), down), (Axis(2), along)]);
    let joined = |join, device: &Device| {
        let plan = binding::two_terms([&terms[0], &terms[1]], join, Element::of::<f32>(), device)?;
        let (input, mut found) = (images.as_slice().unwrap(), vec![0.0_f32; images.len()]);
        let (from, to) = (bytemuck::cast_slice(input), bytemuck::cast_slice_mut(&mut found));
        plan.apply_bytes((&shape, None, None), from, to).map(|()| found)
    };
    on_each(&gpus(), |device| {
        let [a, b] = terms.map(|term| {
            PlanNd::<f32>::separable(&term, device).unwrap().apply(images.view()).unwrap()
        });
        assert_eq!(joined(Join::Sum, device).unwrap(), Vec::from_iter(&a + &b), "{device}");
        let found = joined(Join::Magnitude, device).unwrap();
        for (found, (a, b)) in found.iter().zip(a.iter().zip(&b)) {
            assert!((found / a.hypot(*b) - 1.0).abs() <= 2.0 * f32::EPSILON, "{device}");
        }
        found
    });
    assert!(joined(Join::Sum, &Device::cpu()).unwrap_err().to_string().contains("on the CPU"));
}
