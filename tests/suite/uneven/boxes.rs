//! Long boxes, which `ndimage` has summed from prefixes and suffixes.

use firnace::ndarray::{Array3, Axis};
use firnace::{Edge, Fir, Method, Mode, Scaling, binding};

use super::data::uneven;
use super::rules::judge_line;
use crate::common::{Case, EDGES, Value, devices, on_each};

fn mean(len: usize) -> Vec<f64> {
    vec![1.0 / len as f64; len]
}

/// Long and short rows, and interleaved lines. The lengths are a whole number of a thread's runs, and around one.
fn boxes_keep_the_rules<T: Value>() {
    let layouts = [[1, 9500, 1], [37, 50, 1], [2, 1300, 11], [1, 90, 40]];
    for (number, len) in [33, 34, 35, 50, 51, 101, 300, 1000].into_iter().enumerate() {
        let (shape, edge) = (layouts[number % 4], EDGES[number % EDGES.len()]);
        let case =
            Case { edge, mode: [Mode::Same, Mode::Full][number / 4], ..Case::new(&mean(len)) };
        let input: Array3<T> =
            uneven(&shape, &[1, len, 1], number as u64).into_dimensionality().unwrap();
        let judges = Vec::from_iter(
            input.lanes(Axis(1)).into_iter().map(|line| judge_line(&case, &line.to_vec())),
        );
        on_each(&devices(), |device| {
            let plan = binding::box_mean(case.fir(Method::Auto)).plan::<T>(device).unwrap();
            let how = plan.explain_axis(&shape, Axis(1)).unwrap().to_string();
            assert!(how.contains("kernel box") || how.contains("prefixes"), "{how}");
            let found = plan.apply_axis(input.view(), Axis(1)).unwrap();
            for (judge, line) in judges.iter().zip(found.lanes(Axis(1))) {
                judge.assert(&line.to_vec(), format_args!("{how}, {len} on {shape:?}"));
            }
            Vec::from_iter(found)
        });
    }
}

#[test]
fn boxes_keep_the_rules_in_both_precisions() {
    boxes_keep_the_rules::<f32>();
    boxes_keep_the_rules::<f64>();
}

#[test]
fn the_mean_of_a_plateau_is_its_sample() {
    let fir = binding::box_mean(Fir::new(&mean(77)).unwrap().edge(Edge::Reflect));
    for device in devices() {
        assert_eq!(fir.plan::<f64>(&device).unwrap().apply(&[0.1; 5000]).unwrap(), [0.1; 5000]);
        assert_eq!(fir.plan::<f32>(&device).unwrap().apply(&[0.1; 5000]).unwrap(), [0.1; 5000]);
    }
}

#[test]
fn a_box_converts_as_it_loads_and_stores() {
    let samples = Vec::from_iter((0..3000_u32).map(|n| (n * n % 251) as u8));
    let rounded =
        |window: &[u8]| (window.iter().map(|&sample| u32::from(sample)).sum::<u32>() + 20) / 41;
    let exact = Vec::from_iter(samples.windows(41).map(|window| rounded(window) as u8));
    let fir = binding::box_mean(Fir::new(&mean(41)).unwrap().mode(Mode::Valid));
    for device in devices() {
        let plan = fir.plan::<f32>(&device).unwrap().reading::<u8>(Scaling::NONE).unwrap();
        assert_eq!(
            plan.writing::<u8>(Scaling::NONE).unwrap().apply(&samples).unwrap(),
            exact,
            "{device}"
        );
    }
}
