//! The kernels in the simulator, and on a GPU if there is one.

mod common;
mod properties;

use common::devices;
use custom_kernel::ptx;
use firnace::ndarray::{Array2, Axis};
use firnace::{Edge, Fir, Method, Mode};
use my_kernels::{SMOOTH, THREADS, WINDOW};

fn wave(index: usize) -> f32 {
    (0.37 * index as f32).sin() * (index % 11) as f32
}

#[test]
fn the_baked_filter_equals_the_stock_one() {
    let rows = Array2::from_shape_fn((3, 6001), |(row, column)| wave(7000 * row + column));
    for device in devices() {
        for (mode, edge) in [(Mode::Full, Edge::Zero), (Mode::Same, Edge::Mirror)] {
            let plan = |fir: Fir| fir.mode(mode).edge(edge).plan::<f32>(&device).unwrap();
            let baked = plan(custom_kernel::smooth().unwrap());
            let stock = plan(Fir::new(SMOOTH.taps()).unwrap().method(Method::Direct));

            let explanation = baked.explain_axis(rows.shape(), Axis(1)).unwrap();
            assert!(explanation.to_string().contains("SMOOTH"), "{explanation}");
            let [found, expected] =
                [baked, stock].map(|plan| plan.apply_axis(rows.view(), Axis(1)));
            assert_eq!(found.unwrap(), expected.unwrap(), "{mode:?} on {device}");
        }
    }
}

#[test]
fn the_baked_series_is_the_exponential() {
    let points = Vec::from_iter((-1500..=1500).map(|step| f64::from(step) / 3000.0));
    for device in devices() {
        let values = custom_kernel::exp(&device).unwrap().apply(&points).unwrap();
        for (x, value) in points.iter().zip(values) {
            assert!((value - x.exp()).abs() < 1e-15, "exp({x}) is not {value} on {device}");
        }
    }
}

#[test]
fn peaks_at_lengths_around_a_block() {
    let block = THREADS as usize + WINDOW - 1;
    for device in devices() {
        for len in [0, WINDOW - 1, WINDOW, block - 1, block, block + 1, 5000] {
            let signal = Vec::from_iter((0..len).map(wave));
            let peak = |window: &[f32]| window.iter().map(|x| x.abs()).fold(0.0, f32::max);
            let expected = Vec::from_iter(signal.windows(WINDOW).map(peak));
            assert_eq!(custom_kernel::peaks(&signal, &device).unwrap(), expected, "on {device}");
        }
    }
}

#[test]
fn the_ptx_holds_this_crates_entries_only() {
    let names = ["SMOOTH", "EXP", "PEAKS", "CLEAR", "COUNT", "TILE_SUMS", "SCAN_TILES"];
    for name in names {
        let entries = Vec::from_iter(
            ptx::module(name).unwrap().lines().filter(|line| line.contains(".entry")),
        );
        assert_eq!(entries, [format!(".visible .entry {name}(")]);
    }
    let generated = include_str!(concat!(env!("OUT_DIR"), "/ptx.rs"));
    assert_eq!(generated.matches(".ptx\"").count(), names.len(), "{generated}");
}
