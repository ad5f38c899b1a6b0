//! The CPU's one transform of a whole array, under a kernel that is not much smaller.

use firnace::ndarray::{ArrayD, Axis, IxDyn, Slice};
use firnace::reference::widen;
use firnace::{Device, Edge, FirNd, Method, Mode, binding};

use super::data::{TapKind, taps, uneven};
use super::rules::{Judge, judge_line};
use crate::common::{Case, Value, noise};

for_each_type!(
    kernels_keep_the_rules,
    lines_keep_the_rules,
    masks_are_convolved_exactly,
    a_batch_and_an_edge_are_kept
);

/// Noise of both signs and of one, which need few repairs; noise that fades, which needs more; and data that it leaves.
fn inputs<T: Value>(shape: &[usize], window: &[usize]) -> [ArrayD<T>; 5] {
    let even = ArrayD::from_shape_vec(shape, noise::<T>(shape.iter().product(), 5)).unwrap();
    let positive = even.mapv(|sample| T::rounded(widen(sample).re.abs().into()));
    let (mut fading, mut flat) = (even.clone(), even.clone());
    for (sample, index) in fading.iter_mut().zip(0..60) {
        *sample = T::rounded(widen(*sample) * 2_f64.powi(index - 60));
    }
    flat.slice_each_axis_mut(|axis| Slice::from(1..axis.len - 1)).fill(T::rounded(0.7.into()));
    [even, positive, fading, flat, uneven(shape, window, 6)]
}

fn kernels_keep_the_rules<T: Value>() {
    for (kind, lens, shape) in [
        (TapKind::Noise, &[25, 30][..], &[31, 37][..]),
        (TapKind::NegativeBox, &[33, 22], &[20, 41]),
        (TapKind::Bell, &[7, 9, 8], &[12, 11, 13]),
    ] {
        let kernel =
            ArrayD::from_shape_vec(lens, taps::<T>(kind, lens.iter().product(), 1)).unwrap();
        let fir =
            binding::kernel_once(FirNd::new(kernel.view()).unwrap().mode(Mode::Full).correlate());
        let plan =
            fir.plan::<T>(&Vec::from_iter((0..lens.len()).map(Axis)), &Device::cpu()).unwrap();
        assert!(plan.explain(shape).unwrap().to_string().contains("circular"));
        for (number, input) in inputs::<T>(shape, lens).iter().enumerate() {
            let wide =
                Vec::from_iter(shape.iter().zip(lens).map(|(len, taps)| len + 2 * (taps - 1)));
            let mut padded = ArrayD::default(IxDyn(&wide));
            let margin = |axis: Axis| lens[axis.0] as isize - 1;
            padded
                .slice_each_axis_mut(|of| Slice::from(margin(of.axis)..-margin(of.axis)))
                .assign(input);
            let found = Vec::from_iter(plan.apply(input.view()).unwrap());
            Judge::of_kernel(&kernel, &padded, false)
                .assert(&found, format_args!("{lens:?}, input {number}"));
        }
    }
}

fn lines_keep_the_rules<T: Value>() {
    for (kind, mode) in [
        (TapKind::Noise, Mode::Full),
        (TapKind::NegativeBox, Mode::Same),
        (TapKind::Bell, Mode::Causal),
    ] {
        let case = Case { mode, ..Case::new(&taps::<T>(kind, 2100, 2)) };
        let plan = binding::once(case.fir(Method::Auto)).plan::<T>(&Device::cpu()).unwrap();
        assert!(plan.explain(2300).unwrap().to_string().contains("circular"));
        for (number, input) in inputs::<T>(&[2300], &[700]).iter().enumerate() {
            let signal = input.as_slice().unwrap();
            judge_line(&case, signal)
                .assert(&plan.apply(signal).unwrap(), format_args!("{case}, input {number}"));
        }
    }
}

fn masks_are_convolved_exactly<T: Value>() {
    let disk = |radius: usize| {
        ArrayD::from_shape_fn(&[2 * radius; 2][..], |at| {
            T::real(f64::from(
                at[0].abs_diff(radius).pow(2) + at[1].abs_diff(radius).pow(2) < radius.pow(2),
            ))
        })
    };
    let (fir, input) =
        (binding::kernel_once(FirNd::new(disk(15).view()).unwrap().mode(Mode::Full)), disk(30));
    let [whole, direct] = [Method::Auto, Method::Direct].map(|method| {
        fir.clone().method(method).plan::<T>(&[Axis(0), Axis(1)], &Device::cpu()).unwrap()
    });
    assert!(whole.explain(input.shape()).unwrap().to_string().contains("circular"));
    assert_eq!(whole.apply(input.view()).unwrap(), direct.apply(input.view()).unwrap());
}

fn a_batch_and_an_edge_are_kept<T: Value>() {
    let kernel = ArrayD::from_shape_vec(&[40, 35][..], noise::<T>(1400, 1)).unwrap();
    let input = ArrayD::from_shape_vec(&[45, 2, 50][..], noise::<T>(4500, 2)).unwrap();
    for edge in [Edge::Zero, Edge::Mirror, Edge::Constant(2.0)] {
        let fir =
            binding::kernel_once(FirNd::new(kernel.view()).unwrap().centered(&[3, -2]).edge(edge));
        let [whole, direct] = [Method::Auto, Method::Direct].map(|method| {
            fir.clone().method(method).plan::<T>(&[Axis(2), Axis(0)], &Device::cpu()).unwrap()
        });
        assert!(whole.explain(input.shape()).unwrap().to_string().contains("circular"));
        let [found, expected] = [whole, direct].map(|plan| plan.apply(input.view()).unwrap());
        let error = |(&found, &expected): (&T, &T)| (widen(found) - widen(expected)).norm();
        assert!(found.iter().zip(&expected).map(error).all(|error| error < 2000.0 * T::EPSILON));
    }
}
