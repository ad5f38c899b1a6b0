//! An output is not finite exactly when its own window holds a sample that is not, and a huge sample
//! disturbs no other window.

use firnace::ndarray::{Array2, Axis};
use firnace::unstable::{self, Tuning};
use firnace::{Complex, Device, DeviceKind, Edge, Error, Fir, Method, Mode};

use crate::common::{Case, EDGES, Value, agrees, devices, noise, on_each, only, widened};

const FLAWS: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

for_each_type!(
    flaws_at_the_ends_come_back_with_the_edge,
    at_every_rate,
    under_long_filters,
    in_odd_places,
    huge_samples_in_every_transform,
    huge_samples_under_few_outputs
);

/// Noise with a NaN or an infinity at each of `places`; for a complex type, in either part by turns.
fn flawed<T: Value>(len: usize, places: &[usize]) -> Vec<T> {
    let mut signal = noise::<T>(len, 7);
    for (index, &place) in places.iter().enumerate() {
        let flaw = FLAWS[index % 3];
        let imaginary = T::COMPLEX && index % 2 == 1;
        signal[place] =
            T::rounded(if imaginary { Complex::new(0.5, flaw) } else { Complex::new(flaw, 0.5) });
    }
    signal
}

#[track_caller]
fn check<T: Value>(devices: &[Device], case: &Case, signal: &[T]) {
    let expected = case.expect(signal);
    for &method in case.methods() {
        on_each(devices, |device| {
            let found = case.fir(method).plan(device).unwrap().apply(signal).unwrap();
            expected.check_noise(&found, method, device);
            found
        });
    }
}

fn flaws_at_the_ends_come_back_with_the_edge<T: Value>() {
    for edge in EDGES {
        for places in [&[0, 97][..], &[3, 50, 99]] {
            let case = Case { edge, mode: Mode::Full, ..Case::new(&noise::<T>(11, 1)) };
            check(&devices(), &case, &flawed::<T>(100, places));
        }
    }
}

fn at_every_rate<T: Value>() {
    // With 3 taps, some samples lie in no window, and some windows hold no sample.
    for (taps, up, down) in [(3, 1, 5), (30, 1, 4), (3, 5, 1), (31, 3, 2), (50, 7, 9)] {
        let case = Case { up, down, mode: Mode::Full, ..Case::new(&noise::<T>(taps, 1)) };
        check(&devices(), &case, &flawed::<T>(400, &[0, 101, 152, 203, 254, 305, 399]));
    }
}

/// The windows are counted here and not by the reference, so that every output of a long filter is checked.
fn under_long_filters<T: Value>() {
    for taps in [300, 2049, 5000] {
        // The windows of the first three leave a gap of one output, then of none.
        let places = [1000, 1001 + taps, 1001 + 2 * taps, 1003 + 2 * taps];
        let signal = flawed::<T>(3 * taps + 4000, &places);
        let case = Case { mode: Mode::Full, ..Case::new(&noise::<T>(taps, 1)) };
        let expected = case.expect_some(&signal, 100);
        on_each(&devices(), |device| {
            let found = case.fir(Method::Fft).plan(device).unwrap().apply(&signal).unwrap();
            expected.check(&found, Method::Fft, device);
            for (index, value) in widened(&found).into_iter().enumerate() {
                let spoiled = places.iter().any(|&place| (place..place + taps).contains(&index));
                assert_eq!(value.is_finite(), !spoiled, "{device}, {taps} taps, output {index}");
            }
            found
        });
    }
}

fn in_odd_places<T: Value>() {
    let devices = devices();
    let under_zero_taps = Case::new(&[0., 0., 1., 0., 2., 0.]);
    check(&devices, &under_zero_taps, &flawed::<T>(50, &[10, 30]));
    check(&devices, &under_zero_taps, &flawed::<T>(50, &Vec::from_iter(0..50)));
    for flaw in FLAWS {
        for mode in [Mode::Same, Mode::Valid] {
            let case =
                Case { mode, edge: Edge::Constant(flaw.into()), ..Case::new(&noise::<T>(6, 1)) };
            check(&devices, &case, &noise::<T>(50, 2));
        }
    }
}

/// Ones with the most negative float, a pair that cancels in a transform's first sum, and a NaN far from both.
fn with_no_data<T: Value>(len: usize) -> Vec<T> {
    let lowest = if T::EPSILON > 1e-10 { f32::MIN.into() } else { f64::MIN };
    let mut signal = vec![T::real(1.0); len];
    for (place, value) in
        [(0, lowest), (700, lowest / 1e9), (700 + 512, -lowest / 1e9), (len - 2, f64::NAN)]
    {
        signal[place] = T::real(value);
    }
    signal
}

/// Each output must be as good as a direct sum's, whose window is all that it depends on.
#[track_caller]
fn check_windows<T: Value>(case: &Case, signal: &[T], found: &[T], context: &str) {
    let expected = case.expect(signal);
    for (index, found) in widened(found).into_iter().enumerate() {
        let (exact, bound) =
            (expected.exact[index], expected.direct_bounds[index].max(100.0 * T::EPSILON));
        assert!(
            agrees(found, exact, bound),
            "{context}, {case}: output {index} is {found}, not {exact}"
        );
    }
}

fn huge_samples_in_every_transform<T: Value>() {
    let (signal, mut checked) = (with_no_data::<T>(2000), 0);
    let taps = |seed| {
        Case::new(
            &noise::<T>(40, seed)
                .into_iter()
                .map(|tap| tap * T::real(1.0 / 64.0))
                .collect::<Vec<_>>(),
        )
    };
    let kernels = ["fft-4096", "batched-fft-256", "bank", "3-pass-1024", "3-pass-2048"];
    assert!(kernels.iter().all(|kernel| unstable::kernels().contains(kernel)));
    for (kernel, up) in kernels
        .into_iter()
        .map(|kernel| (kernel, 1))
        .chain([("batched-fft-256", 3), ("fft-4096", 2)])
    {
        let cases = [1, 2].map(|seed| Case { up, edge: Edge::Nearest, ..taps(seed) });
        let rows = Array2::from_shape_fn([2, 40], |(row, tap)| T::rounded(cases[row].taps[tap]));
        let fir = cases[0].configure(Fir::bank(rows.view()).unwrap(), Method::Fft);
        on_each(&devices(), |device| {
            let tuning =
                if device.kind() == DeviceKind::Cpu { Tuning::default() } else { only(kernel) };
            let input = Array2::from_shape_vec([1, signal.len()], signal.clone()).unwrap();
            let found = match fir
                .clone()
                .tuning(tuning)
                .plan::<T>(device)
                .unwrap()
                .apply_axis(input.view(), Axis(1))
            {
                // Each precision has one of the two longest.
                Err(Error::KernelRefused { .. }) if kernel.contains("pass") => return Vec::new(),
                found => found.unwrap(),
            };
            for (case, row) in cases.iter().zip(found.rows()) {
                check_windows(case, &signal, &row.to_vec(), kernel);
            }
            checked += usize::from(device.kind() == DeviceKind::Simulator);
            found.into_iter().collect()
        });
    }
    assert_eq!(checked, 6);
}

fn huge_samples_under_few_outputs<T: Value>() {
    let mut signal = with_no_data::<T>(17_010);
    signal[1..].fill(T::real(1.0));
    signal.swap(0, 4);
    let case = Case { mode: Mode::Valid, ..Case::new(&[1.0 / 32768.0; 17_000]) };
    let plan = case.fir(Method::Fft).plan::<T>(&Device::cpu()).unwrap();
    assert!(plan.explain(signal.len()).unwrap().to_string().contains("blocks of taps"));
    check_windows(&case, &signal, &plan.apply(&signal).unwrap(), "few outputs");
}
