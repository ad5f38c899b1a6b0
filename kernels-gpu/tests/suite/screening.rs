//! The probes that screen a transform of a volume, which lies in one line.

use std::ops::Range;

use firnace_kernels::block::probes::{Evidence, Probes, Verdict};
use firnace_kernels::block::tap_box::TapBox;

/// The samples along each side of the padded volume.
const SIDE: u32 = 32;

/// The outputs of each cell that the probes doubt, under a cube of `taps` a side.
fn doubted(taps: u32, sample: impl Fn([u32; 3]) -> f32) -> Vec<Range<u32>> {
    let cube = TapBox::line(taps).repeated(taps, SIDE).repeated(taps, SIDE * SIDE);
    let outputs = index([SIDE - taps; 3]) + 1;
    let probes = Probes::new(&cube, outputs, u32::MAX);
    let probe = |first: u32, count: u32, evidence: &Evidence<f32>| {
        (first..first + count).for_each(|index| evidence.see(sample(place(index))));
    };
    (0..probes.cells)
        .map(|cell| probes.examine((cell, outputs), (0.5, false), 0..0, probe))
        .filter_map(|(verdict, outputs)| (verdict != Verdict::Clear).then_some(outputs))
        .collect()
}

fn index([plane, row, column]: [u32; 3]) -> u32 {
    (plane * SIDE + row) * SIDE + column
}

fn place(index: u32) -> [u32; 3] {
    [index / (SIDE * SIDE), index / SIDE % SIDE, index % SIDE]
}

/// Loud, and different everywhere.
fn ramp(place: [u32; 3]) -> f32 {
    (index(place) + 1) as f32
}

#[test]
fn one_silent_window_is_doubted_wherever_it_lies() {
    for taps in [8, 15, 21] {
        let corners = (0..SIDE.pow(3)).step_by(7).map(place);
        for corner in corners.filter(|corner| corner.iter().all(|at| at + taps <= SIDE)) {
            let is_silent = |place: [u32; 3]| {
                place.iter().zip(corner).all(|(at, first)| (first..first + taps).contains(at))
            };
            let cells = doubted(taps, |place| if is_silent(place) { 0.0 } else { ramp(place) });
            let is_caught = cells.iter().any(|outputs| outputs.contains(&index(corner)));
            assert!(is_caught, "{taps} taps at {corner:?}");
        }
    }
}

#[test]
fn corners_that_repeat_the_edge_are_cleared() {
    for taps in (7..=25).step_by(2) {
        let padded =
            |place: [u32; 3]| ramp(place.map(|at| at.clamp(taps / 2, SIDE - 1 - taps / 2)));
        assert_eq!(doubted(taps, padded), [], "{taps} taps");
    }
}
