//! What unrolling and baking leave in the PTX of `../probes`.
//!
//! These compile for the GPU, so they need rust-src: `cargo test -p firnace-kernels -- --ignored`.
//! Each claim of absence comes with a rolled kernel in which the same search finds something.

#[path = "../probes/src/coefficients.rs"]
mod coefficients;

use std::path::Path;
use std::sync::LazyLock;

use coefficients::{WRITTEN_OUT, reciprocals};
use firnace_build::{Builder, Ptx};
use firnace_kernels::layout;

static PROBES: LazyLock<Ptx> = LazyLock::new(|| {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/probes");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("device");
    Builder::new(source).target_dir(target).compile().unwrap()
});

struct Module(&'static str);

impl Module {
    fn of(kernel: &str) -> Self {
        Self(PROBES.module(kernel).unwrap())
    }

    /// The instructions whose opcode starts with `prefix`, without any predicate.
    fn find(&self, prefix: &str) -> impl Iterator<Item = &'static str> {
        let unpredicated = |line: &'static str| match line.strip_prefix('@') {
            Some(rest) => rest.split_once(' ').unwrap().1,
            None => line,
        };
        self.0.lines().map(unpredicated).filter(move |line| line.starts_with(prefix))
    }

    fn count(&self, prefix: &str) -> usize {
        self.find(prefix).count()
    }

    fn decisions(&self) -> usize {
        ["bra", "brx", "call", "setp", "selp"].iter().map(|opcode| self.count(opcode)).sum()
    }

    /// The last operand of each FMA.
    fn addends(&self) -> Vec<&'static str> {
        self.find("fma")
            .map(|line| line.trim_end_matches(';').rsplit(',').next().unwrap())
            .collect()
    }

    fn fmas_with(&self, operand: &str) -> usize {
        self.find("fma").filter(|line| line.contains(operand)).count()
    }

    /// Whether it declares an array outside shared memory and the arguments.
    fn holds_data(&self) -> bool {
        let is_space = |word| matches!(word, ".global" | ".const" | ".local");
        self.0.split_ascii_whitespace().any(is_space)
    }
}

fn single(value: f32) -> String {
    format!("0f{:08X}", value.to_bits())
}

fn double(value: f64) -> String {
    format!("0d{:016X}", value.to_bits())
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn a_full_unroll_leaves_no_loop_and_a_constant_index() {
    for (kernel, steps) in [("FULL", 4096), ("NESTED", 8 * 128)] {
        let module = Module::of(kernel);
        assert_eq!(module.decisions(), 0, "{kernel}");
        assert_eq!(module.addends(), Vec::from_iter((0..steps).map(|i| single(i as f32))));
    }
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn a_partial_unroll_keeps_a_loop_around_its_factor() {
    let module = Module::of("PARTIAL");
    let fmas_by_block = module.0.split(":\n").map(|block| Module(block).count("fma"));
    assert_eq!(fmas_by_block.max(), Some(100));
    assert!(module.count("bra") > 0 && module.count("fma") > 100);
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn branches_on_the_index_vanish() {
    let module = Module::of("BRANCHY");
    assert_eq!(module.decisions(), 0);
    assert_eq!(["fma", "sub.rn", "mul.rn"].map(|opcode| module.count(opcode)), [100, 50, 150]);
    assert!(Module::of("BRANCHY_ROLLED").decisions() > 3);
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn an_array_indexed_by_the_index_stays_in_registers() {
    let module = Module::of("ARRAY");
    assert!(!module.holds_data());
    assert_eq!((module.count("ld.global"), module.count("st.")), (64, 64));
    assert!(Module::of("ARRAY_ROLLED").holds_data());
}

/// The compiler copies these barriers into both arms of a branch. A warp that divides between two
/// copies hangs, unless they are of the forms that are not `aligned`.
#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn every_barrier_lets_a_warp_arrive_divided() {
    for (kernel, form) in [
        ("AROUND_BLOCK", "barrier.sync "),
        ("AROUND_VOTE", "barrier.red.or.pred "),
        ("AROUND_WARP", "bar.warp.sync "),
    ] {
        let module = Module::of(kernel);
        assert!(module.count(form) > 0, "{kernel}");
        assert_eq!(module.count("bar"), module.count(form), "{kernel}");
    }
}

/// Were all loads to come first, a long unroll would need a register for each.
#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn arithmetic_stays_beside_its_load() {
    let after_each_load = Module::of("DOT").0.split("ld.global").skip(1);
    assert_eq!(Vec::from_iter(after_each_load.map(|text| Module(text).count("fma"))), [1; 100]);
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn baked_taps_are_immediates() {
    let narrow = WRITTEN_OUT.map(single).to_vec();
    let wide = reciprocals::<131>().map(double).to_vec();
    for (kernel, taps, outputs) in [("FILTER_F32", narrow, 20), ("FILTER_F64", wide, 10)] {
        let module = Module::of(kernel);
        assert_eq!(module.count("fma"), taps.len() * outputs, "{kernel}");
        for tap in &taps {
            assert_eq!(module.fmas_with(tap), outputs, "{tap} in {kernel}");
        }
        assert!(!module.holds_data(), "{kernel}");
    }
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn baked_series_are_immediates() {
    let narrow = WRITTEN_OUT.map(single).to_vec();
    let wide = reciprocals::<16>().map(double).to_vec();
    for (kernel, coefficients) in
        [("SERIES_F32", &narrow), ("SERIES_F64", &wide), ("ESTRIN", &wide)]
    {
        let module = Module::of(kernel);
        let points = module.count("fma") / (coefficients.len() - 1);
        assert!(points > 0, "{kernel}");
        for coefficient in coefficients {
            assert_eq!(module.fmas_with(coefficient), points, "{coefficient} in {kernel}");
        }
        assert!(!module.holds_data(), "{kernel}");
    }
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn a_cfg_leaves_a_kernel_out() {
    assert!(PROBES.module("ESTRIN").is_some());
    assert_eq!([PROBES.module("LEFT_OUT"), PROBES.module("FILTER_LEFT_OUT")], [None; 2]);
}

#[test]
#[ignore = "compiles for the GPU, which needs rust-src; CI runs it"]
fn baked_kernels_carry_the_hosts_layout_stamp() {
    for kernel in ["FILTER_F32", "SERIES_F64"] {
        let ptx = Module::of(kernel).0;
        assert!(!layout::is_outdated(ptx), "{kernel}");
        let of_another_version = ptx.replace("firnace-layout ", "firnace-layout 9");
        assert!(layout::is_outdated(&of_another_version), "{kernel}");
    }
}
