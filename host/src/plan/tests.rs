use firnace_kernels::grid::overlap_save;
use firnace_kernels::variants::{F32_BY_F32, FOR_C32, FOR_F32};

use super::*;
use crate::problem::{FilterIndex, Strides};

const TURING: Facts =
    Facts { multiprocessors: 40, shared_bytes_per_block: 64 << 10, l2_bytes: 4 << 20 };
const ADA: Facts =
    Facts { multiprocessors: 128, shared_bytes_per_block: 99 << 10, l2_bytes: 72 << 20 };
const SCRATCH: usize = 256 << 20;

fn planner(facts: Facts, taps: u32) -> Planner<f32, f32> {
    let kernels = Kernels { direct: &F32_BY_F32, samples: &FOR_F32, points: &FOR_C32 };
    Planner { kernels, facts, taps, filters: 1, up: 1, down: 1, method: Method::Auto, forced: None }
}

fn problem([outer, samples, inner]: [usize; 3]) -> Problem {
    let strides = Strides { outer: samples * inner, along: inner };
    let filters = FilterIndex::default();
    Problem {
        samples,
        start: 0,
        length: samples,
        outer,
        inner,
        input: strides,
        output: strides,
        filters,
    }
}

fn transforms(recipe: Recipe) -> Transforms {
    match recipe.rows() {
        Some(Rows::Fft(transforms)) => *transforms,
        _ => panic!("{recipe} is no FFT"),
    }
}

#[test]
fn each_kind_of_call_gets_its_kernel() {
    for (taps, shape, kernel) in [
        (16, [1, 1 << 26, 1], "direct"),
        (1024, [1, 1 << 26, 1], "fft-"),
        (16_384, [1, 1 << 26, 1], "fft-"),
        (131_072, [1, 1 << 26, 1], "wide-3-pass-4096"),
        (1 << 20, [1, 1 << 26, 1], "wide-3-pass-"),
        (3, [1 << 23, 8, 1], "simple"),
        (17, [1, 8192, 8192], "column"),
        (2049, [1, 8192, 8192], "through scratch"),
        (17, [1, 1 << 25, 2], "through scratch"),
    ] {
        let recipe = planner(Facts::H100, taps).recipe(&problem(shape), SCRATCH).unwrap();
        assert!(recipe.to_string().contains(kernel), "{taps} taps on {shape:?}: {recipe}");
    }
}

#[test]
fn transforms_fit_the_card_at_every_length() {
    for facts in [TURING, ADA, Facts::H100] {
        for taps in (7..=26).flat_map(|power| [(1 << power) - 1, 1 << power]) {
            let recipe = planner(facts, taps).recipe(&problem([1, 1 << 30, 1]), SCRATCH).unwrap();
            let Transforms { radices, points, step, .. } = transforms(recipe);
            assert!(overlap_save::shared_bytes::<f32>(radices) <= facts.shared_bytes_per_block);
            assert!(step >= 1 && step + taps - 1 <= 2 * points, "{taps} taps: {recipe}");
        }
    }
}

#[test]
fn scratch_memory_does_not_grow_with_the_signal() {
    for samples in [1 << 20, 1 << 28, 1 << 36] {
        let scratch = |taps, inner| {
            let recipe = planner(Facts::H100, taps).recipe(&problem([1, samples, inner]), SCRATCH);
            recipe.unwrap().scratch_bytes()
        };
        assert_eq!(scratch(2049, 1), 0);
        for (taps, inner) in [(131_072, 1), (1 << 20, 1), (2049, 2), (131_072, 100)] {
            assert!(scratch(taps, inner) <= SCRATCH, "{taps} taps on {samples} by {inner}");
        }
    }
}

#[test]
fn many_short_filters_do_not_get_huge_spectra() {
    let planner = Planner { filters: 1 << 22, ..planner(Facts::H100, 48) };
    let recipe = planner.recipe(&problem([1 << 22, 2000, 1]), SCRATCH).unwrap();
    assert_eq!(recipe.method(), Method::Direct);
}
