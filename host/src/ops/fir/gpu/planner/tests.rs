use firnace_kernels::variants::{
    C32_BY_F32, F32_BY_F32, F64_BY_F64, FOR_C32, FOR_C64, FOR_F32, FOR_F64,
};

use super::*;
use crate::array::{Edge, MAX_RATE, MAX_TAPS};
use crate::runtime::DeviceProperties;

const SCRATCH: usize = 256 << 20;
const LINE: [usize; 3] = [1, 1 << 26, 1];

fn filter(len: usize) -> Filter {
    Filter { len, method: Method::Auto, ..Filter::pointwise(4) }
}

fn recipe(properties: DeviceProperties, filter: Filter, shape: [usize; 3]) -> Recipe {
    let problem = Problem::dense(
        filter,
        shape,
        filter.len as i64 / 2,
        (shape[1] * filter.up).div_ceil(filter.down),
    );
    macro_rules! with {
        ($direct:ident, $samples:ident, $points:ident) => {{
            let (direct, samples, points) = (&$direct, &$samples, &$points);
            let kernels =
                Kernels { direct, samples, points, baked: None, properties, forced: None };
            Recipe::choose(&kernels, &problem, SCRATCH).unwrap()
        }};
    }
    match (filter.real_bytes, filter.parts) {
        (4, 2) => with!(C32_BY_F32, FOR_C32, FOR_C32),
        (4, _) => with!(F32_BY_F32, FOR_F32, FOR_C32),
        _ => with!(F64_BY_F64, FOR_F64, FOR_C64),
    }
}

#[track_caller]
fn assert_takes(properties: DeviceProperties, filter: Filter, shape: [usize; 3], kernel: &str) {
    let recipe = recipe(properties, filter, shape).to_string();
    assert!(recipe.contains(kernel), "{} taps on {shape:?}: {recipe}", filter.len);
}

#[test]
fn each_kind_of_call_gets_its_kernel() {
    for (taps, shape, kernel) in [
        (16, LINE, "direct"),
        (1024, LINE, "kernel fft-"),
        (16_384, LINE, "kernel fft-"),
        (131_072, LINE, "wide-3-pass-4096"),
        (1 << 20, LINE, "wide-3-pass-"),
        (3, [1 << 23, 8, 1], "banded"),
        (17, [1, 8192, 8192], "column"),
        (2049, [1, 8192, 8192], "batched-fft-2048"),
        (8001, [1, 8192, 8192], "through scratch"),
        (17, [1, 1 << 25, 2], "batched-fft-"),
        (255, [1 << 18, 256, 1], "batched-fft-256"),
        (17, [1, 174_308, 385], "column"),
        (46, [11, 67_702, 89], "batched-fft-"),
        (3001, [1, 174_308, 385], "4 lines wide"),
        (3, [26_000, 2574, 1], "direct"),
    ] {
        assert_takes(DeviceProperties::H100, filter(taps), shape, kernel);
    }
}

#[test]
fn each_kind_of_rate_change_gets_its_kernel() {
    for (taps, up, down, shape, kernel) in [
        (3201, 160, 147, LINE, "polyphase"),
        (8821, 160, 441, LINE, "banded"),
        (161, 8, 1, [1, 1 << 23, 1], "banded"),
        (4097, 4, 1, [1, 1 << 24, 1], "batched-fft-4096"),
        (241, 1, 12, [1, 174_308, 385], "sliding-decimate"),
        (40_001, 1, 2000, LINE, "sliding-decimate"),
        (6581, 19, 329, LINE, "banded"),
        (11_701, 1, 585, [58_970, 1138, 1], "sparse-decimate with 16 threads"),
        (1 << 20, 3, 2, LINE, "phase by phase"),
    ] {
        assert_takes(DeviceProperties::H100, Filter { up, down, ..filter(taps) }, shape, kernel);
    }
    // A stream's sums keep their order.
    let in_chunks = Filter { up: 19, down: 329, in_chunks: true, ..filter(6581) };
    assert_takes(DeviceProperties::H100, in_chunks, LINE, "sparse-decimate");
    let complex = Filter { parts: 2, down: 8, ..filter(128) };
    assert_takes(DeviceProperties::H100, complex, [1, 1 << 25, 1], "kernel decimate");
}

#[test]
fn each_card_gets_what_suits_its_arithmetic_and_its_shared_memory() {
    let double = |len| Filter { real_bytes: 8, ..filter(len) };
    for (properties, filter, kernel) in [
        // With little bandwidth for its arithmetic, direct sums stay free for longer.
        (DeviceProperties::H100, filter(64), "fft-"),
        (DeviceProperties::RTX_4090, filter(64), "direct"),
        (DeviceProperties::A100, filter(8), "direct"),
        (DeviceProperties::A100, filter(64), "fft-"),
        // Only a large GPU holds a transform of 16,384 points in a block.
        (DeviceProperties::A100, filter(8000), "kernel fft-16384"),
        (DeviceProperties::RTX_4090, filter(12_000), "kernel fft-8192"),
        (DeviceProperties::T4, filter(12_000), "3-pass-"),
        (DeviceProperties::T4, filter(300), "kernel fft-1024"),
        // Where `f64` is slow, the fewest multiply-adds win.
        (DeviceProperties::H100, double(16), "direct"),
        (DeviceProperties::T4, double(8), "direct"),
        (DeviceProperties::T4, double(64), "kernel fft-2048"),
        (DeviceProperties::RTX_4090, double(64), "kernel fft-2048"),
    ] {
        assert_takes(properties, filter, LINE, kernel);
    }
}

#[test]
fn every_length_of_filter_has_a_transform_on_every_card() {
    for properties in [
        DeviceProperties::T4,
        DeviceProperties::A100,
        DeviceProperties::RTX_4090,
        DeviceProperties::H100,
    ] {
        for taps in (9..=26).flat_map(|power| [(1 << power) - 1, 1 << power]) {
            assert_eq!(
                recipe(properties, filter(taps), [1, 1 << 30, 1]).requirements.method,
                Method::Fft,
                "{taps}"
            );
        }
    }
}

#[test]
fn scratch_memory_does_not_grow_with_the_signal() {
    for samples in [1 << 20, 1 << 28, 1 << 36] {
        let scratch = |taps, inner| {
            recipe(DeviceProperties::H100, filter(taps), [1, samples, inner])
                .requirements
                .scratch_bytes
        };
        // A transform in one block needs only its record.
        assert!(scratch(2049, 1) <= SCRATCH.min(samples / 200), "{samples}");
        for (taps, inner) in [(131_072, 1), (1 << 20, 1), (2049, 2), (131_072, 100)] {
            assert!(scratch(taps, inner) <= SCRATCH, "{taps} taps on {samples} by {inner}");
        }
    }
}

#[test]
fn many_short_filters_do_not_get_huge_spectra() {
    let many = Filter { count: 1 << 22, ..filter(48) };
    assert!(
        recipe(DeviceProperties::H100, many, [1 << 22, 2000, 1]).requirements.table_bytes
            <= 16 * (48 << 22) * 4
    );
}

#[test]
fn the_extremes_of_every_size_get_a_recipe() {
    let rates = [1, 2, 13, 4099, MAX_RATE];
    let shapes = [[1, 1, 1], [1, 1 << 33, 1], [1 << 33, 1, 1], [1, 1, 1 << 33], [3, 1000, 1 << 20]];
    for (up, down) in rates.into_iter().flat_map(|up| rates.map(|down| (up, down))) {
        for len in [1, 5000, MAX_TAPS] {
            for (edge, method) in [
                (Edge::Zero, Method::Direct),
                (Edge::Wrap, Method::Auto),
                (Edge::Zero, Method::Fft),
            ] {
                let filter = Filter { up, down, edge, method, parts: 2, ..filter(len) };
                for shape in shapes.into_iter().filter(|_| method != Method::Fft || len >= up) {
                    let microseconds =
                        recipe(DeviceProperties::H100, filter, shape).requirements.microseconds;
                    assert!(microseconds > 0.0, "{filter:?} on {shape:?}");
                }
            }
        }
    }
}
