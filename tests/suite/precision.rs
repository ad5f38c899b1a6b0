//! The promised precision, at filter lengths from 1 to over a million.

use firnace::{Complex, Device, Method, Mode};

use crate::common::{
    Case, METHODS, Value, devices, fast_devices, integers, noise, on_each, relative_l2, values,
    widened,
};

for_each_type!(noise_is_within_bounds, small_integers_are_exact, awkward_signals_are_within_bounds);

fn noise_is_within_bounds<T: Value>() {
    for taps in [1, 2, 16, 63, 256, 1024, 2049, 4097, 20_000, 40_000] {
        let case = Case { mode: Mode::Valid, ..Case::new(&noise::<T>(taps, 1)) };
        let signal = noise::<T>(taps + 69, 2);
        let expected = case.expect(&signal);
        for method in METHODS {
            on_each(&devices(), |device| {
                let found = case.fir(method).plan(device).unwrap().apply(&signal).unwrap();
                expected.check_noise(&found, method, device);
                found
            });
        }
    }
}

#[test]
fn more_than_a_million_taps() {
    let (taps, signal) = (noise::<f32>((1 << 20) + 1, 1), noise::<f32>(3000, 2));
    let full = |taps: &[f32]| Case { mode: Mode::Full, ..Case::new(taps) };
    // A full convolution commutes, and the reference is far quicker with the short operand as its taps.
    let expected = full(&signal).expect_some(&taps, 200);
    for device in fast_devices() {
        let plan = full(&taps).fir(Method::Auto).plan(&device).unwrap();
        assert_eq!(plan.explain(signal.len()).unwrap().method(), Method::Fft, "{device}");
        expected.check_noise(&plan.apply(&signal).unwrap(), Method::Fft, &device);
    }
}

fn small_integers_are_exact<T: Value>() {
    for (taps, up, down) in [(7, 1, 1), (300, 1, 1), (45, 1, 4), (61, 3, 2)] {
        let (case, signal) =
            (Case { up, down, ..Case::new(&integers::<T>(taps, 1)) }, integers::<T>(700, 2));
        let exact = case.reference().apply(&signal).unwrap();
        for device in devices() {
            let found = case.fir(Method::Direct).plan(&device).unwrap().apply(&signal).unwrap();
            assert!(widened(&found) == exact, "{device}, {case}");
        }
    }
}

/// Inputs far from noise, whose outputs are small beside them or whose energy sits in one place.
fn awkward_signals_are_within_bounds<T: Value>() {
    let of = |sample: fn(f64) -> f64| {
        values::<T>(&(0..600).map(|index| sample(index.into())).collect::<Vec<_>>())
    };
    let signals = [
        ("an offset", of(|i| 1e4 + (0.3 * i).sin())),
        ("the Nyquist tone", of(|i| 1.0 - 2.0 * (i % 2.0))),
        ("one loud click", of(|i| if i == 311.0 { 1e12 } else { 1e-3 })),
        ("a decay", of(|i| (-i / 15.0).exp())),
        ("huge samples", of(|i| 1e30 * i.cos())),
        ("silence", of(|_| 0.0)),
    ];
    let second_difference = Case::new(&[1., -2., 1.]);
    for case in [second_difference, Case::new(&noise::<T>(100, 1))] {
        for (name, signal) in &signals {
            let expected = case.expect(signal);
            for method in METHODS {
                on_each(&devices(), |device| {
                    let found = case.fir(method).plan(device).unwrap().apply(signal).unwrap();
                    expected.check(&found, method, format_args!("{device}, {name}"));
                    found
                });
            }
        }
    }
}

/// The comparison itself must notice one wrong output.
#[test]
fn the_bounds_are_tight_enough_to_fail() {
    let (case, signal) = (Case::new(&noise::<f32>(16, 1)), noise::<f32>(500, 2));
    let expected = case.expect(&signal);
    for method in METHODS {
        let right = case.fir(method).plan(&Device::cpu()).unwrap().apply(&signal).unwrap();
        for damage in [1e-4, f32::NAN] {
            let mut found = right.clone();
            found[123] += damage;
            assert!(
                std::panic::catch_unwind(|| expected.check(&found, method, "damaged")).is_err()
            );
        }
    }
}

/// Prints the table of docs/accuracy.md.
#[test]
#[ignore = "a report; run it with --ignored --nocapture"]
fn report() {
    fn errors<T: Value>(device: &Device, taps: usize) -> [f64; 2] {
        let case = Case { mode: Mode::Valid, ..Case::new(&noise::<T>(taps, 1)) };
        let signal = noise::<T>(taps + 999, 2);
        let expected = case.expect(&signal);
        METHODS.map(|method| {
            let found = case.fir(method).plan(device).unwrap().apply(&signal).unwrap();
            expected.check_noise(&found, method, device);
            relative_l2(&widened(&found), &expected.exact)
        })
    }
    for device in devices() {
        println!("\n{device}: f32, Complex<f32>, f64, Complex<f64>; each direct, then FFT");
        for taps in [16, 256, 2049, 16_384] {
            let row =
                [errors::<f32>, errors::<Complex<f32>>, errors::<f64>, errors::<Complex<f64>>];
            let cells = row.map(|errors| errors(&device, taps)).concat();
            println!(
                "| {taps} |{}",
                cells.iter().map(|error| format!(" {error:.1e} |")).collect::<String>()
            );
        }
    }
}
