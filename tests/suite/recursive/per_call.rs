//! Coefficients that lie on a GPU, which makes their tables in each call.

use firnace::binding::{Element, recursion_per_call};
use firnace::design::{Band, butterworth};
use firnace::ndarray::Axis;
use firnace::{Complex, Device, DeviceBuffer, Iir, Padding, Sample};

use crate::common::recursion::{largest_error, lfilter, sosfilt};
use crate::common::{gpus, noise, widened};

type Wide = Complex<f64>;

/// Filters each row of `samples` by a row of `coefficients`, whose sections have these `lengths`.
pub fn with_coefficients<H: Sample, T: Sample>(
    device: &Device,
    coefficients: &[H],
    lengths: [usize; 2],
    (samples, shape): (&[T], [usize; 2]),
) -> Vec<T> {
    let each = coefficients.len() / shape[0];
    let sections = each / (lengths[0] + lengths[1]);
    let filter = recursion_per_call([shape[0], sections], lengths, Element::of::<H>()).unwrap();
    let mut prepared = filter.plan::<T>(device).unwrap().prepare(&shape, Axis(1)).unwrap();
    let coefficients = DeviceBuffer::from_slice(device, coefficients).unwrap();
    prepared.set_taps(coefficients.view_2d([shape[0], each], each).unwrap()).unwrap();
    let mut output = DeviceBuffer::zeroed(device, samples.len()).unwrap();
    prepared.enqueue(&DeviceBuffer::from_slice(device, samples).unwrap(), &mut output).unwrap();
    output.to_vec().unwrap()
}

#[test]
fn each_line_runs_its_own_sections_and_only_one_that_decays_recovers() {
    let mut filters =
        [0.3, 0.02].map(|cutoff| butterworth(4, Band::Lowpass(cutoff), 2.0).unwrap()).to_vec();
    filters.push(vec![[1.0, 0.0, 0.0, 1.0, -1.0, 0.0], [0.5, 0.0, 0.0, 1.0, 0.0, 0.0]]);
    // Any `a0` is divided by.
    let doubled = Vec::from_iter(filters.iter().flatten().flatten().map(|value| 2.0 * value));
    let (len, bad) = (12_000, 4000);
    let mut clean = noise::<f64>(3 * len, 1);
    (0..3).for_each(|line| clean[line * len + bad] = 0.0);
    let mut samples = clean.clone();
    (0..3).for_each(|line| samples[line * len + bad] = f64::NAN);

    for device in gpus() {
        let found = with_coefficients(&device, &doubled, [3, 3], (&samples, [3, len]));
        for ((sections, found), clean) in
            filters.iter().zip(found.chunks(len)).zip(clean.chunks(len))
        {
            let plan = Iir::sections(sections).unwrap().plan::<f64>(&Device::cpu()).unwrap();
            let (least, nans) = (
                plan.reach().unwrap_or(len - bad),
                found[bad..].iter().take_while(|output| output.is_nan()).count(),
            );
            assert!((least..2 * least).contains(&nans), "{nans} NaNs for {least} on {device}");
            let exact = sosfilt(sections, &widened(clean), Wide::ZERO);
            for range in [0..bad, bad + nans..len] {
                assert!(largest_error(&widened(&found[range.clone()]), &exact[range]) < 1e-12);
            }
        }
    }
}

#[test]
fn short_polynomials_may_be_complex() {
    let (b, a) = ([Wide::new(0.5, 1.0)], [Wide::ONE, Wide::new(0.3, -0.9)]);
    let samples = noise::<Complex<f32>>(5000, 1);
    let exact = lfilter(&b, &a, &widened(&samples), &mut [Wide::ZERO]);
    for device in gpus() {
        let found = with_coefficients(&device, &[b[0], a[0], a[1]], [1, 2], (&samples, [1, 5000]));
        assert!(largest_error(&widened(&found), &exact) < 1e-6, "{device}");
    }
}

#[test]
fn what_needs_their_values_on_the_host_is_refused() {
    let filter = |lengths| recursion_per_call([1, 1], lengths, Element::of::<f64>());
    assert!(filter([4, 1]).is_err() && filter([0, 1]).is_err());
    let both_ways = filter([3, 3]).unwrap().zero_phase(Padding::Odd, None);
    assert!(both_ways.plan::<f64>(&Device::simulator()).is_err());
}
