//! Sections in a live stream, and the designs of an equalizer.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use approx::assert_abs_diff_eq;
use firnace::design::{Band, all_pass, bell, butterworth, high_shelf, low_shelf};
use firnace::ndarray::{Array2, Axis};
use firnace::{Complex, Device, Fir, Iir, Live, Mode};

use crate::allocations::{Usage, usage_of};
use crate::common::recursion::largest_error;
use crate::common::{Value, noise, widened};

const RATE: f64 = 48_000.0;

fn response([b0, b1, b2, a0, a1, a2]: [f64; 6], frequency: f64) -> Complex<f64> {
    let delay = Complex::cis(-TAU * frequency / RATE);
    ((b2 * delay + b1) * delay + b0) / ((a2 * delay + a1) * delay + a0)
}

fn live(sections: &[[f64; 6]]) -> Live<f64> {
    Iir::sections(sections).unwrap().plan(&Device::cpu()).unwrap().live(1, 64).unwrap()
}

fn pushed(live: &mut Live<f64>, block: &[f64]) -> Vec<f64> {
    let mut output = vec![0.0; block.len()];
    live.push(block, &mut output).unwrap();
    output
}

#[test]
fn each_design_has_its_gains() {
    let decibels = |section| {
        [0.0, 1000.0, RATE / 2.0]
            .map(|frequency| 20.0 * response(section, frequency).norm().log10())
    };
    for (section, expected) in [
        (bell(1000.0, 2.0, 6.0, RATE), [0.0, 6.0, 0.0]),
        (low_shelf(1000.0, FRAC_1_SQRT_2, -9.0, RATE), [-9.0, -4.5, 0.0]),
        (high_shelf(1000.0, FRAC_1_SQRT_2, 9.0, RATE), [0.0, 4.5, 9.0]),
        (all_pass(1000.0, 2.0, RATE), [0.0; 3]),
    ] {
        assert_abs_diff_eq!(decibels(section.unwrap())[..], expected[..], epsilon = 1e-9);
    }
    assert_abs_diff_eq!(
        response(all_pass(1000.0, 2.0, RATE).unwrap(), 1000.0).re,
        -1.0,
        epsilon = 1e-9
    );
    // A narrow bell has half its decibels half its width from its centre.
    let edge = response(bell(100.0, 50.0, 6.0, RATE).unwrap(), 101.0);
    assert_abs_diff_eq!(20.0 * edge.norm().log10(), 3.0, epsilon = 0.03);
    for bad in [
        bell(0.0, 1.0, 0.0, RATE),
        bell(3e4, 1.0, 0.0, RATE),
        bell(1e3, 0.0, 0.0, RATE),
        bell(1e3, 1.0, f64::NAN, RATE),
        all_pass(1e3, 1e-320, RATE),
    ] {
        assert!(bad.is_err());
    }
}

for_each_type!(blocks_give_one_calls_outputs);

fn blocks_give_one_calls_outputs<T: Value>() {
    let sections =
        [bell(3000.0, 1.0, 3.0, RATE).unwrap(), low_shelf(5000.0, 0.7, -6.0, RATE).unwrap()];
    let mut frames = Array2::from_shape_vec([900, 2], noise::<T>(1800, 1)).unwrap();
    frames[[250, 1]] = T::rounded(Complex::new(f64::NAN, f64::NAN));
    for down in [1, 3] {
        let plan = Iir::sections(&sections).unwrap().down(down).plan::<T>(&Device::cpu()).unwrap();
        let (mut live, mut found) = (plan.live(2, 64).unwrap(), Vec::new());
        for block in frames.as_slice().unwrap().chunks(2 * 301) {
            let mut output = [T::default(); 602];
            let count = live.push_interleaved(block, &mut output).unwrap();
            found.extend(widened(&output[..2 * count]));
        }
        let whole = widened(plan.apply_axis(frames.view(), Axis(0)).unwrap().as_slice().unwrap());
        let [found, whole] = [found, whole].map(|all| {
            Vec::from_iter(
                all.into_iter().map(|output| if output.is_nan() { 9.0.into() } else { output }),
            )
        });
        assert!(largest_error(&found, &whole) < 2.0 * T::EPSILON + 1e-14);
    }
}

#[test]
fn a_knob_turns_at_every_block_without_a_click_or_an_allocation() {
    let tone =
        Vec::from_iter((0..9600).map(|index| (TAU * 1000.0 * f64::from(index) / RATE).sin()));
    let (mut live, mut heard) = (live(&[bell(1000.0, 1.0, 0.0, RATE).unwrap()]), Vec::new());
    for (turn, block) in tone.chunks(64).enumerate() {
        // Each glide is cut short by the next. Sections also come and go.
        let sections = [
            bell(1000.0, 1.0, 12.0_f64.min(turn as f64 / 5.0), RATE).unwrap(),
            bell(9000.0, 4.0, 0.1, RATE).unwrap(),
        ];
        live.set_sections(&sections[..1 + turn % 2], 100).unwrap();
        heard.extend(pushed(&mut live, block));
    }
    // Three samples of a steady tone cancel, so what is left of them is the change of level.
    let click = heard
        .windows(3)
        .map(|three| (three[0] + three[2] - 2.0 * (TAU * 1000.0 / RATE).cos() * three[1]).abs());
    assert!(click.fold(0.0, f64::max) < 1e-3);
    assert_abs_diff_eq!(
        heard[9000..].iter().copied().fold(0.0, f64::max),
        10_f64.powf(0.6),
        epsilon = 0.02
    );

    let (cpu, mut output) = (Device::cpu(), [0.0; 64]);
    let mut taps = Iir::sections(&[bell(1000.0, 1.0, 4.0, RATE).unwrap(); 9])
        .unwrap()
        .plan(&cpu)
        .unwrap()
        .live_taps()
        .unwrap();
    let usage = usage_of(|| {
        live.set_sections(&[high_shelf(5000.0, 0.7, 3.0, RATE).unwrap(); 20], 1000).unwrap();
        live.push(&tone[..64], &mut output).unwrap();
        assert_eq!(live.replace(&mut taps, 1000), Ok(0));
    });
    assert_eq!(usage, Usage::default());
}

#[test]
fn a_design_with_all_its_gain_in_one_section_keeps_its_level_on_the_way() {
    let lumped = |cutoff| {
        let mut sections = butterworth(4, Band::Lowpass(cutoff), RATE).unwrap();
        let gain = sections[1][0];
        (0..3).for_each(|lag| {
            (sections[0][lag], sections[1][lag]) =
                (sections[0][lag] * gain, sections[1][lag] / gain)
        });
        sections
    };
    let mut live = live(&lumped(200.0));
    pushed(&mut live, &[1.0; 5000]);
    for cutoff in [10_000.0, 200.0] {
        live.set_sections(&lumped(cutoff), 500).unwrap();
        assert_abs_diff_eq!(pushed(&mut live, &[1.0; 600])[..], [1.0; 600][..], epsilon = 1e-6);
    }
}

#[test]
fn bad_sections_change_nothing_and_taps_take_sections_as_their_response() {
    let (mut integrator, cpu) = (live(&[[1.0, 0.0, 0.0, 1.0, -1.0, 0.0]]), Device::cpu());
    let room = Fir::new(&[0.0; 100]).unwrap().mode(Mode::Causal).plan::<f64>(&cpu).unwrap();
    assert!(
        integrator.set_sections(&[[1.0; 6], [f64::NAN; 6]], 0).is_err()
            && integrator.set_sections::<f64>(&[], 0).is_err()
    );
    assert!(integrator.set_sections(&[[Complex::new(1.0, 0.0); 6]], 0).is_err());
    assert!(integrator.replace(&mut room.live_taps().unwrap(), 0).is_err());
    assert_eq!(pushed(&mut integrator, &[1.0; 3]), [1.0, 2.0, 3.0]);
    integrator.reset();
    assert_eq!(pushed(&mut integrator, &[1.0; 2]), [1.0, 2.0]);

    let (mut live, halving) = (room.live(1, 64).unwrap(), Iir::new(&[1.0], &[1.0, -0.5]).unwrap());
    assert!(live.set_sections(&[[1.0; 6]], 0).is_err());
    live.replace(&mut halving.plan(&cpu).unwrap().live_taps().unwrap(), 0).unwrap();
    assert_abs_diff_eq!(
        pushed(&mut live, &[1.0, 0.0, 0.0])[..],
        [1.0, 0.5, 0.25][..],
        epsilon = 1e-15
    );
}
