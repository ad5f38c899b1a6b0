//! The digits of slow filters, and what silence and one sign must keep.

use firnace::Iir;
use firnace::design::{Band, butterworth, notch};

use crate::common::recursion::{exact_section, sosfilt};
use crate::common::{devices, fast_devices, noise, relative_l2, widened};

fn exact(sections: &[[f64; 6]], signal: &[f64]) -> Vec<f64> {
    sections.iter().fold(signal.to_vec(), |signal, &section| exact_section(section, &signal))
}

#[test]
fn single_precision_is_rounded_once_and_double_is_no_worse_than_the_textbook() {
    let filters = [
        butterworth(4, Band::Highpass(1.0), 30_000.0).unwrap(),
        butterworth(4, Band::Lowpass(1.0), 30_000.0).unwrap(),
        butterworth(2, Band::Lowpass(14_999.0), 30_000.0).unwrap(),
        notch(7000.0, 5000.0, 30_000.0).unwrap(),
        vec![[1e-4, 0.0, 0.0, 1.0, -0.9999, 0.0]],
        vec![[1.0, 0.0, 0.0, 1.0, -1.2, 1.0]],
    ];
    for (number, sections) in filters.iter().enumerate() {
        let (iir, len) = (Iir::sections(sections).unwrap(), 40_000);
        let singles = Vec::from_iter(
            noise::<f32>(len, 1).iter().map(|sample| sample + 100.0 * (number % 2) as f32),
        );
        let doubles = Vec::from_iter(singles.iter().copied().map(f64::from));
        let exact = widened(&exact(sections, &doubles));
        let textbook = relative_l2(&sosfilt(sections, &widened(&doubles), 0.0.into()), &exact);
        for device in devices() {
            let single =
                relative_l2(&widened(&iir.plan(&device).unwrap().apply(&singles).unwrap()), &exact);
            let double =
                relative_l2(&widened(&iir.plan(&device).unwrap().apply(&doubles).unwrap()), &exact);
            assert!(
                single < 6e-8 && double <= textbook,
                "filter {number} on {device}: {single:e}, {double:e} against {textbook:e}"
            );
        }
    }
}

#[test]
fn nothing_comes_before_its_cause_and_a_smoother_stays_positive() {
    let smoothers: [(&[f64], &[f64]); 3] =
        [(&[0.01], &[1.0, -0.99]), (&[1.0], &[1.0, -1.4, 0.45]), (&[0.25; 4], &[1.0, -0.9])];
    let mut bursts = vec![0.0_f32; 13_000];
    (bursts[4500], bursts[4501], bursts[9000]) = (1e10, 1.0, 1e-10);
    for (b, a) in smoothers {
        for device in devices() {
            let found = Iir::new(b, a).unwrap().plan(&device).unwrap().apply(&bursts).unwrap();
            assert!(found[..4500].iter().all(|&output| output == 0.0), "{device}, {a:?}");
            assert!(
                found[4500] > 0.0 && found.iter().all(|&output| output >= 0.0),
                "{device}, {a:?}"
            );
        }
    }
}

#[test]
fn polynomials_are_factored_only_where_that_loses_no_digits() {
    let product = |factors: &[[f64; 6]], first: usize| {
        factors.iter().fold(vec![1.0], |product, section| {
            firnace::convolve(&product, &section[first..][..3], firnace::Mode::Full).unwrap()
        })
    };
    // These products are exact, so their factors are the filter. Each root is repeated four times.
    let sections = [[1.0, 2.0, 1.0, 1.0, -2.0 * 0.984_375, 0.984_375 * 0.984_375]; 2];
    let signal = noise::<f64>(5000, 1);
    let exact = widened(&exact(&sections, &signal));
    for device in fast_devices() {
        let plan = Iir::new(&product(&sections, 0), &product(&sections, 3))
            .unwrap()
            .plan::<f64>(&device)
            .unwrap();
        let direct = plan.apply_with_state(&signal, &mut [0.0; 4]).unwrap();
        let [factored, direct] = [plan.apply(&signal).unwrap(), direct]
            .map(|found| relative_l2(&widened(&found), &exact));
        assert!(factored < 1e-13 && direct < 1e-9, "{factored:e} and {direct:e} on {device}");
    }
}

#[test]
fn zeros_that_cancel_growing_poles_leave_the_samples() {
    let signal = noise::<f64>(6000, 1);
    for a in [&[1.0, -1.05][..], &[1.0, 0.3, 1.7], &[1.0, -1.1, 0.2, 0.7, 1.3]] {
        let iir = Iir::new(&Vec::from_iter(a.iter().map(|a| 2.0 * a)), a).unwrap();
        for device in devices() {
            let plan = iir.plan(&device).unwrap();
            let found = plan.apply(&signal).unwrap();
            assert!(found.into_iter().eq(signal.iter().map(|x| 2.0 * x)), "{a:?} on {device}");
            // A state that is given still meets the poles.
            let mut state = vec![0.0; a.len() - 1];
            state[0] = 1.0;
            let second = plan.apply_with_state(&[0.0; 2], &mut state).unwrap()[1];
            assert!((second + a[1]).abs() < 1e-15, "{second} on {device}");
        }
    }
}

#[test]
fn a_short_comb_rounds_as_little_as_its_one_section() {
    let (section, delay, signal) = ([0.95, -0.95, 0.0, 1.0, -0.9, 0.0], 20, noise::<f64>(4000, 1));
    let [mut b, mut a] = [[0.0; 21]; 2];
    (b[0], b[delay], a[0], a[delay]) = (section[0], section[1], 1.0, section[4]);
    let first_phase = |all: &[f64]| Vec::from_iter(all.iter().step_by(delay).copied());
    let exact = widened(&exact_section(section, &first_phase(&signal)));
    for device in devices() {
        let found = Iir::new(&b, &a).unwrap().plan(&device).unwrap().apply(&signal).unwrap();
        let error = relative_l2(&widened(&first_phase(&found)), &exact);
        assert!(error < 2.0 * f64::EPSILON, "{error:e} on {device}");
    }
}
