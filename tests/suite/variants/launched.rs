//! No kernel is shipped that no call can reach.

use firnace::ndarray::{Array2, Axis};
use firnace::unstable::DeviceProperties;
use firnace::{
    Channelizer, Complex, Detrend, Device, Error, Fir, FirNd, Iir, Method, Mode, Polynomial, Rank,
    RankFilter, Ranked, Scaling, Separable, Spectra, binding, unstable,
};

use super::transforms::transforms;
use super::{case, forced, image};
use crate::common::{Case, Value, noise, only};
use crate::recursive::per_call::with_coefficients;

/// Runs each kernel that can be forced, on each layout and rate that it takes.
fn launch_all<T: Value>(simulator: &Device) {
    // This denominator is not factored.
    let mut a = [T::default(); 42];
    (a[0], a[40], a[41]) =
        (T::rounded(1.0.into()), T::rounded(Complex::new(0.1, 0.1)), T::rounded(0.1.into()));
    for a in [&a[..], &[a[0], a[40]]] {
        let plan = Iir::new(&a[..1], a).unwrap().plan::<T>(simulator).unwrap();
        for shape in [[9, 1], [9, 2], [9, 8], [9, 32]] {
            plan.apply_axis(image::<T>(shape).view(), Axis(0)).unwrap();
        }
    }
    let resampler = Fir::variable_resampler(1.0).unwrap();
    resampler.plan::<T>(simulator).unwrap().apply(&noise::<T>(2, 1)).unwrap();
    // A long filter takes the large repair.
    let long = Fir::new(&noise::<f32>(2100, 2)).unwrap().mode(Mode::Valid).method(Method::Fft);
    long.plan::<T>(simulator).unwrap().apply(&noise::<T>(2200, 1)).unwrap();
    let settings = [0, 1]
        .into_iter()
        .flat_map(|seed| [(seed, 1, 1), (seed, 1, 2), (seed, 1, 7), (seed, 1, 200), (seed, 3, 1)]);
    for (seed, up, down) in settings {
        let case = Case { up, down, ..case::<T>(5, seed) };
        // The inner passes of longer transforms are the kernels of shorter ones.
        let long = transforms::<T>(simulator, "3-pass-")[0].0;
        let is_tried = |name: &&str| match name.contains("pass") {
            true => *name == long && (up, down) == (1, 1),
            false if down == 2 => *name == "strided",
            false => !name.contains("fft") || down < 200,
        };
        for kernel in unstable::kernels().into_iter().filter(is_tried) {
            let fir = forced(&case, kernel);
            let forced_bank = |kernel| {
                Fir::bank(Array2::<f32>::ones([2, 3]).view()).unwrap().tuning(only(kernel))
            };
            let outcomes = [
                fir.plan::<T>(simulator).unwrap().apply(&noise::<T>(9, 1)).map(drop),
                fir.plan::<T>(simulator)
                    .unwrap()
                    .apply_axis(image::<T>([9, 2]).view(), Axis(0))
                    .map(drop),
                forced_bank(kernel)
                    .plan::<T>(simulator)
                    .unwrap()
                    .apply(&noise::<T>(9, 1))
                    .map(drop),
                Separable::<T>::new(&fir, &fir, simulator)
                    .and_then(|plan| plan.apply(image([2, 2]).view()))
                    .map(drop),
                FirNd::new(Array2::from_elem([2, 2], T::rounded(case.taps[0])).view())
                    .and_then(|kernel_nd| {
                        kernel_nd.tuning(only(kernel)).plan::<T>(&[Axis(0), Axis(1)], simulator)
                    })
                    .and_then(|plan| plan.apply(image([2, 2]).view()))
                    .map(drop),
                FirNd::new(
                    Array2::<f32>::ones([if kernel == "image-fft" { 9 } else { 2 }, 2]).view(),
                )
                .and_then(|kernel_nd| {
                    kernel_nd.tuning(only(kernel)).plan::<T>(&[Axis(0), Axis(1)], simulator)
                })
                .and_then(|plan| plan.apply(image([2, 2]).view()))
                .map(drop),
                fir.plan::<T>(simulator)
                    .and_then(|plan| plan.reading::<T>(Scaling { scale: 2.0, offset: 0.0 }))
                    .and_then(|plan| plan.apply(&noise::<T>(9, 1)))
                    .map(drop),
            ];
            for outcome in outcomes {
                assert!(
                    matches!(
                        outcome,
                        Ok(()) | Err(Error::KernelRefused { .. } | Error::Unsupported { .. })
                    ),
                    "{outcome:?}"
                );
            }
        }
    }
}

/// Those in single precision, and those whose coefficients a call brings.
fn launch_recursions(simulator: &Device) {
    let slow =
        unstable::simulator_with(DeviceProperties { f64_lanes: 2, ..DeviceProperties::H100 });
    let plan = Iir::new(&[1.0], &[1.0, 0.5]).unwrap().plan::<f32>(&slow).unwrap();
    for shape in [[9, 1], [9, 2], [9, 8], [9, 32]] {
        plan.apply_axis(image::<f32>(shape).view(), Axis(0)).unwrap();
    }
    with_coefficients(simulator, &[1.0_f64; 3], [1, 2], (&[1.0_f64], [1, 1]));
    with_coefficients(
        simulator,
        &[Complex::<f64>::ONE; 3],
        [1, 2],
        (&[Complex::<f64>::ONE], [1, 1]),
    );
}

/// Those that only the Python package's `ndimage` asks for.
fn launch_for_ndimage(simulator: &Device) {
    let (mean, samples) = (binding::by_parts(Fir::new(&[0.5, 0.5]).unwrap(), 1.0), image([9, 8]));
    let forced = |kernel| mean.clone().tuning(only(kernel));
    for (kernel, axis) in [("column", 0), ("direct", 1)] {
        let plan = forced(kernel).plan::<f32>(simulator).unwrap();
        plan.apply_axis(samples.view(), Axis(axis)).unwrap();
    }
    for fir in ["separable", "separable-planes"].map(forced) {
        Separable::<f32>::new(&fir, &fir, simulator).unwrap().apply(samples.view()).unwrap();
    }
    let (term, mut output) = ([(Axis(0), &mean), (Axis(1), &mean)], [0.0_f32; 4]);
    binding::two_terms([&term; 2], binding::Join::Sum, binding::Element::of::<f32>(), simulator)
        .and_then(|plan| {
            let (input, output) =
                (bytemuck::cast_slice(&[0.0_f32; 4]), bytemuck::cast_slice_mut(&mut output));
            plan.apply_bytes((&[2, 2], None, None), input, output)
        })
        .unwrap();
    let long = binding::box_mean(Fir::new(&[1.0 / 64.0; 64]).unwrap());
    long.plan::<f32>(simulator).unwrap().apply(&[1.0]).unwrap();
    long.plan::<f64>(simulator).unwrap().apply(&[1.0]).unwrap();
    let diagonal = binding::kernel_without_zeros(FirNd::new(Array2::<f32>::eye(2).view()).unwrap());
    let (diagonal, axes) = (diagonal.tuning(only("stencil")), [Axis(0), Axis(1)]);
    diagonal.plan::<f32>(&axes, simulator).unwrap().apply(samples.view()).unwrap();
    diagonal.plan::<f64>(&axes, simulator).unwrap().apply(image([9, 8]).view()).unwrap();
}

fn launch_rank_filters<E: Ranked + Default>(simulator: &Device) {
    for (rank, len) in [
        (Rank::Median, 3),
        (Rank::Median, 10),
        (Rank::Median, 5),
        (Rank::Median, 7),
        (Rank::Maximum, 2),
    ] {
        let plan =
            RankFilter::<E>::new(rank, &[len, len]).unwrap().plan(&[Axis(0), Axis(1)], simulator);
        plan.unwrap().apply(Array2::default([2, 2]).view()).unwrap();
    }
}

fn launch_spectra<T: Value>() {
    let (cramped, roomy) = (crate::spectra::cramped(), Device::simulator());
    for (len, device) in [(4, &cramped), (2048, &cramped), (256, &roomy)] {
        let device = device.clone();
        let spectra = Spectra::new(&vec![1.0; len]).unwrap().detrend(Detrend::Constant);
        let scaled =
            spectra.stft::<T>(&device).unwrap().reading(Scaling { scale: 2.0, offset: 0.0 });
        scaled.unwrap().apply(&vec![T::default(); len]).unwrap();
        let frames = spectra.stft::<T>(&device).unwrap().apply(&vec![T::default(); len]).unwrap();
        spectra.inverse::<T>(&device).unwrap().apply_axis(frames.view(), Axis(0)).unwrap();
        let banded = spectra.bands(Array2::<f64>::ones([1, len / 2 + 1]).view()).unwrap();
        banded.welch::<T>(&device).unwrap().apply(&vec![T::default(); len]).unwrap();
    }
}

#[test]
fn every_shipped_kernel_gets_launched() {
    let simulator = Device::simulator();
    launch_all::<f32>(&simulator);
    launch_all::<f64>(&simulator);
    launch_all::<Complex<f32>>(&simulator);
    launch_all::<Complex<f64>>(&simulator);
    Polynomial::new(&[1.0f32], &simulator).unwrap().apply(&[1.0]).unwrap();
    Polynomial::new(&[1.0f64], &simulator).unwrap().apply(&[1.0]).unwrap();
    for bands in [3, 2048] {
        let channelizer = Channelizer::new(&[1.0], bands).unwrap();
        channelizer.plan(&simulator).unwrap().apply(&[Complex::<f32>::ONE]).unwrap();
        channelizer.plan(&simulator).unwrap().apply(&[Complex::<f64>::ONE]).unwrap();
    }
    launch_spectra::<f32>();
    launch_spectra::<f64>();
    Spectra::analytic::<f32>(256, &simulator).unwrap().apply(&[0.0; 256]).unwrap();
    Spectra::analytic::<f64>(256, &simulator).unwrap().apply(&[0.0; 256]).unwrap();
    launch_recursions(&simulator);
    launch_for_ndimage(&simulator);
    launch_rank_filters::<f32>(&simulator);
    launch_rank_filters::<f64>(&simulator);
    let long = RankFilter::<u8>::new(Rank::Maximum, &[200]).unwrap();
    let one_multiprocessor =
        unstable::simulator_with(DeviceProperties { multiprocessors: 1, ..DeviceProperties::H100 });
    long.plan(&[Axis(1)], &one_multiprocessor)
        .unwrap()
        .apply(Array2::default([1, 30_000]).view())
        .unwrap();
    unstable::launch_empty(&simulator).unwrap();

    let launched = unstable::simulated_entries();
    let idle: Vec<_> =
        env!("FIRNACE_ENTRIES").split(' ').filter(|name| !launched.contains(name)).collect();
    assert!(idle.is_empty(), "no call launches {idle:?}");
}
