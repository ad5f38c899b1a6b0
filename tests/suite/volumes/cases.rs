//! Particular arrays and kernels: large ones, known answers, and those that are refused.

use firnace::ndarray::{ArrayD, Axis, IxDyn, Slice, array};
use firnace::reference::{ReferenceNd, widen};
use firnace::unstable::{allocations, peak_memory};
use firnace::{Device, DeviceBuffer, Edge, Error, Fir, FirNd, Method, Mode, PlanNd};

use super::{Kernel, along, apply_both_ways, array_of, filled, flat};
use crate::common::{
    Case, EDGES, METHODS, assert_same_bits, devices, fast_devices, gpus, integers, noise,
    relative_l2, with_each_method,
};

#[test]
fn blocks_walk_through_a_volume() {
    let card = firnace::unstable::simulator_with(firnace::unstable::DeviceProperties {
        multiprocessors: 1,
        ..firnace::unstable::DeviceProperties::H100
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
    for (device, method) in with_each_method(devices()) {
        let device = device.with_memory_budget(usize::MAX);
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
    for (device, method) in with_each_method(devices()) {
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
    for (device, method) in with_each_method(devices()) {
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
