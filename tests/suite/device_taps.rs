//! Taps that live on a device, and their replacement.

use firnace::ndarray::{Array2, Axis, s};
use firnace::unstable::allocations;
use firnace::{Complex, Device, DeviceBuffer, Error, Fir, Method, Plan, PlanNd};

use crate::common::{
    METHODS, Value, assert_same_bits, devices, gpus, noise, only, with_each_method,
};

for_each_type!(they_give_the_bits_of_host_taps, replacing_them_remakes_every_table_in_place);

fn array<T: Value>(shape: [usize; 2], seed: u64) -> Array2<T> {
    Array2::from_shape_vec(shape, noise(shape[0] * shape[1], seed)).unwrap()
}

fn upload<T: Value>(device: &Device, values: &Array2<T>) -> DeviceBuffer<T> {
    DeviceBuffer::from_slice(device, values.as_slice().unwrap()).unwrap()
}

fn outputs<T: Value>(plan: &Plan<T>, input: &Array2<T>) -> Vec<T> {
    plan.apply_axis(input.view(), Axis(1)).unwrap().into_iter().collect()
}

fn they_give_the_bits_of_host_taps<T: Value>() {
    let (padded, input) = (array::<T>([3, 50], 1), array::<T>([3, 120], 2));
    let taps = padded.slice(s![.., ..45]);
    for device in devices() {
        let buffer = upload(&device, &padded);
        let rows = buffer.view_2d([3, 45], 50).unwrap();
        let pairs = [
            [Fir::on_device(buffer.slice(..45).unwrap()), Fir::new(&taps.row(0).to_vec())],
            [Fir::per_line_on_device(rows), Fir::per_line(taps)],
            [Fir::bank_on_device(rows), Fir::bank(taps)],
        ];
        drop(buffer);
        for (up, pair) in (1..).zip(pairs) {
            let pair = pair
                .map(|fir| fir.unwrap().rate(up, 1))
                .map(|fir| if up == 2 { fir } else { fir.correlate() });
            for method in METHODS {
                let [found, wanted] = pair
                    .clone()
                    .map(|fir| outputs(&fir.method(method).plan(&device).unwrap(), &input));
                assert_same_bits(&found, &wanted, format_args!("{method} on {device}, up {up}"));
            }
        }
    }
}

fn replacing_them_remakes_every_table_in_place<T: Value>() {
    let [old, new] = [1, 2].map(|seed| array::<T>([2, 400], seed));
    // Of the short lines, only some of the taps meet any sample.
    let inputs = [array::<T>([2, 900], 3), array::<T>([2, 30], 4)];
    let passes = if size_of::<T::Real>() == 4 { "3-pass-1024" } else { "3-pass-2048" };
    for device in devices() {
        // Its own count of allocations.
        let device = device.with_memory_budget(1 << 30);
        for kernel in ["direct", "fft-4096", passes] {
            let plan = |taps: &Array2<T>| {
                Fir::per_line(taps.view())
                    .unwrap()
                    .correlate()
                    .tuning(only(kernel))
                    .plan::<T>(&device)
                    .unwrap()
            };
            let (mut replaced, fresh, taps) = (plan(&old), plan(&new), upload(&device, &new));
            let wanted = inputs.each_ref().map(|input| outputs(&fresh, input));
            assert_ne!(inputs.each_ref().map(|input| outputs(&replaced, input)), wanted);

            let before = allocations(&device);
            replaced.set_taps(taps.view_2d([2, 400], 400).unwrap()).unwrap();
            for (input, wanted) in inputs.iter().zip(&wanted) {
                assert_same_bits(
                    &outputs(&replaced, input),
                    wanted,
                    format_args!("{kernel} on {device}"),
                );
            }
            assert_eq!(allocations(&device), before);
        }
    }
}

#[test]
fn a_prepared_handle_takes_new_taps_between_its_calls() {
    for device in devices() {
        let buffer = |values: &[f32]| DeviceBuffer::from_slice(&device, values).unwrap();
        let plan = Fir::on_device(&buffer(&[2.0])).unwrap().plan::<f32>(&device).unwrap();
        let (mut prepared, taps) = (plan.prepare(&[2], Axis(0)).unwrap(), buffer(&[3.0]));
        let shared = prepared.set_taps(taps.view()).unwrap_err().to_string();
        assert!(shared.contains("drop the plan's other"), "{shared}");
        drop(plan);

        let (input, mut output) = (buffer(&[1.0, 10.0]), buffer(&[0.0; 4]));
        prepared.enqueue(&input, output.slice_mut(..2).unwrap()).unwrap();
        prepared.set_taps(taps.view()).unwrap();
        prepared.enqueue(&input, output.slice_mut(2..).unwrap()).unwrap();
        assert_eq!(output.to_vec().unwrap(), [2.0, 20.0, 3.0, 30.0]);
    }
}

#[test]
fn a_tap_that_is_not_finite_spoils_no_other_filter() {
    let (mut taps, input) = (array::<f32>([3, 20], 1), array::<f32>([3, 100], 2));
    taps[[1, 10]] = f32::NAN;
    for (device, method) in with_each_method(gpus()) {
        let fir =
            Fir::per_line_on_device(upload(&device, &taps).view_2d([3, 20], 20).unwrap()).unwrap();
        let found = outputs(&fir.method(method).plan(&device).unwrap(), &input);
        let finite: Vec<_> =
            found.chunks(100).map(|line| line.iter().filter(|x| x.is_finite()).count()).collect();
        assert_eq!([finite[0], finite[2]], [100, 100]);
        assert!(finite[1] <= 1, "{method}: {finite:?}");
    }
}

#[test]
fn taps_that_do_not_fit_are_refused_and_change_nothing() {
    for device in devices() {
        let mut plan =
            Fir::new(&[2.0, 0.0]).unwrap().method(Method::Direct).plan::<f32>(&device).unwrap();
        let [one, two] = [1, 2].map(|len| DeviceBuffer::<f32>::zeroed(&device, len).unwrap());
        let double = DeviceBuffer::<f64>::zeroed(&device, 2).unwrap();
        let complex = DeviceBuffer::<Complex<f32>>::zeroed(&device, 2).unwrap();
        let elsewhere = DeviceBuffer::<f32>::zeroed(&Device::simulator(), 2).unwrap();
        assert!(matches!(plan.set_taps(one.view()), Err(Error::Shape { .. })));
        assert!(matches!(plan.set_taps(double.view()), Err(Error::Unsupported { .. })));
        assert!(matches!(plan.set_taps(complex.view()), Err(Error::Unsupported { .. })));
        assert!(matches!(plan.set_taps(elsewhere.view()), Err(Error::WrongDevice { .. })));
        assert!(matches!(plan.clone().set_taps(two.view()), Err(Error::Unsupported { .. })));
        assert_eq!(plan.apply(&[1.0]).unwrap(), [2.0]);

        assert!(matches!(Fir::on_device(one.slice(..0).unwrap()), Err(Error::NoTaps)));
        let fir = Fir::on_device(&elsewhere).unwrap();
        assert!(matches!(fir.plan::<f32>(&device), Err(Error::WrongDevice { .. })));
        let fir = Fir::on_device(&two).unwrap();
        assert!(matches!(fir.plan::<f64>(&device), Err(Error::Unsupported { .. })));
        let mut image = PlanNd::<f32>::separable(&[(Axis(0), &fir), (Axis(1), &fir)], &device)
            .unwrap()
            .prepare(&[2, 2])
            .unwrap();
        assert!(matches!(image.set_taps(two.view()), Err(Error::Unsupported { .. })));
    }
}

#[test]
fn a_handle_refuses_new_taps_where_its_plan_did() {
    let (recursive, plain) =
        (Fir::recursive(&[1.0], &[1.0, -0.5]).unwrap(), Fir::new(&[1.0]).unwrap());
    for device in devices() {
        let plan = recursive.plan::<f32>(&device).unwrap();
        let passes = firnace::PlanNd::<f32>::separable(&[(Axis(0), &plain)], &device).unwrap();
        let handles = [
            (plan.prepare(&[100], Axis(0)).unwrap(), plan.reach().unwrap()),
            (passes.prepare(&[100]).unwrap(), 1),
        ];
        drop((plan, passes));
        for (mut handle, len) in handles {
            let taps = DeviceBuffer::<f32>::zeroed(&device, len).unwrap();
            assert!(matches!(handle.set_taps(taps.view()), Err(Error::Unsupported { .. })));
        }
    }
}
