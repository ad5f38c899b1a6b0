//! Each transform by name, around the boundaries of its segments.

use firnace::ndarray::Axis;
use firnace::unstable::{self, Tuning};
use firnace::{Device, Edge, Error, Method, Mode};

use super::{case, check, check_lines, forced, image};
use crate::common::{Case, Value, gpus, noise};

for_each_type!(
    transforms_take_every_length_around_a_segment,
    transforms_take_the_shortest_and_longest_filter,
    batched_transforms_take_interleaved_lines,
    outer_passes_take_batches_edges_and_nan,
    wide_outer_passes_take_edges_and_nan,
);

/// The samples in one point of a transform.
fn per_point<T: Value>() -> usize {
    if T::COMPLEX { 1 } else { 2 }
}

/// The kernels that start with `prefix` and exist for `T` on `device`, with the samples of their blocks.
pub(super) fn transforms<T: Value>(device: &Device, prefix: &str) -> Vec<(&'static str, usize)> {
    let exists =
        |kernel| match forced(&case::<T>(3, 0), kernel).plan::<T>(device).unwrap().explain(100) {
            Ok(_) => true,
            Err(Error::KernelRefused { .. }) => false,
            Err(error) => panic!("{error}"),
        };
    let named =
        unstable::kernels().into_iter().filter_map(|name| Some((name, name.strip_prefix(prefix)?)));
    let found: Vec<_> = named
        .filter(|(name, _)| exists(*name))
        .map(|(name, points)| (name, points.parse::<usize>().unwrap() * per_point::<T>()))
        .collect();
    assert!(!found.is_empty(), "no kernel is named {prefix}*");
    found
}

fn transforms_take_every_length_around_a_segment<T: Value>() {
    for (kernel, segment) in transforms::<T>(&gpus()[0], "fft-") {
        let (taps, step) = (33, segment - 32);
        let lengths = [segment / 2, step, 2 * step]
            .into_iter()
            .flat_map(|boundary| boundary - 1..=boundary + 1);
        for (seed, samples) in lengths.chain([1, 3 * step + 7]).enumerate() {
            let mut signal = noise::<T>(samples, 6);
            if seed % 2 == 1 {
                signal[samples / 2] = T::real(f64::INFINITY);
                signal[samples - 1] = T::real(f64::NAN);
            }
            check(kernel, &case::<T>(taps, seed), &signal);
        }
    }
}

fn transforms_take_the_shortest_and_longest_filter<T: Value>() {
    for (kernel, segment) in transforms::<T>(&gpus()[0], "fft-") {
        let mut signal = noise::<T>(segment + 2, 7);
        check(kernel, &Case { mode: Mode::Valid, ..case::<T>(segment, 0) }, &signal);
        signal[segment / 2 + 9] = T::real(f64::NAN);
        for taps in [1, 2] {
            check(kernel, &case::<T>(taps, 0), &signal);
        }
        check(kernel, &Case { mode: Mode::Full, ..case::<T>(segment / 2 + 33, 0) }, &signal);
        let too_long = forced(&case::<T>(segment + 1, 2), kernel).plan::<T>(&gpus()[0]).unwrap();
        assert!(matches!(too_long.apply(&signal), Err(Error::KernelRefused { .. })));
    }
}

fn batched_transforms_take_interleaved_lines<T: Value>() {
    for (kernel, segment) in transforms::<T>(&gpus()[0], "batched-fft-") {
        for (seed, lines) in [3, 9].into_iter().enumerate() {
            let (case, mut input) =
                (case::<T>(segment / 3, seed), image::<T>([segment + 7, lines]));
            input[[segment / 2, 1]] = T::real(f64::NAN);
            check_lines(&gpus(), &forced(&case, kernel), &case, input.view(), Axis(0));
        }
    }
}

fn outer_passes_take_batches_edges_and_nan<T: Value>() {
    let simulator = &gpus()[0];
    let three_pass = transforms::<T>(simulator, "3-pass-");
    // The inner passes are the kernels above, so the smallest shows the rest.
    let (kernel, segment) = three_pass[0];
    let segment = segment * if size_of::<T::Real>() == 4 { 32 } else { 16 };
    let mut input = image::<T>([2, 3 * segment / 2]);
    input[[1, segment]] = T::real(f64::NAN);
    for (transforms, taps) in [(2, segment / 2 + 33), (100, segment / 4)] {
        let case = case::<T>(taps, 3);
        let scratch_bytes = transforms * (segment + 128) * size_of::<T>();
        let fir = case.fir(Method::Auto).tuning(Tuning { kernel: Some(kernel), scratch_bytes });
        check_lines(&gpus(), &fir, &case, input.view(), Axis(1));
    }

    let mut signal = noise::<T>(3000, 8);
    signal[1000] = T::real(f64::NEG_INFINITY);
    for (kernel, _) in [three_pass[1], transforms::<T>(simulator, "5-pass-")[0]] {
        check(kernel, &Case { edge: Edge::Wrap, ..Case::new(&noise::<T>(300, 9)) }, &signal);
    }
}

fn wide_outer_passes_take_edges_and_nan<T: Value>() {
    let (kernel, segment) = transforms::<T>(&gpus()[0], "wide-3-pass-")[0];
    let segment = segment * if size_of::<T::Real>() == 4 { 128 } else { 64 };
    let mut signal = noise::<T>(2 * segment - 9000, 8);
    signal[segment] = T::real(f64::NAN);
    check(kernel, &case::<T>(4000, 3), &signal);
}
