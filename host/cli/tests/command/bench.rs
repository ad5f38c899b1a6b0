//! The benchmark, scaled down on the simulator. It checks its own results; these check that it runs and reports.

use crate::workbench::Workbench;

/// The case of each JSON line, whose numbers must be sound.
fn reported(cases: &str) -> Vec<String> {
    let (lines, said) = Workbench::new().run(&format!("bench {cases} --device sim --json"));
    assert!(said.contains("scaled down"), "{said}");
    let case = |line: &str| {
        let fields = line.strip_prefix('{').unwrap().strip_suffix('}').unwrap().split(", ");
        let (keys, values): (Vec<_>, Vec<_>) =
            fields.map(|field| field.split_once(": ").unwrap()).unzip();
        assert_eq!(keys.concat(), r#""case""device""ms""copy_ms""error""#);
        let [ms, copy_ms, error] = [2, 3, 4].map(|field| values[field].parse::<f64>().unwrap());
        assert!(ms > 0.0 && copy_ms > 0.0 && error < 1e-5, "{line}");
        values[0].trim_matches('"').to_owned()
    };
    lines.lines().map(case).collect()
}

#[test]
fn each_kind_of_case_passes_its_check() {
    let cases = "first-call-16 f32-1024 f32-19-offset direct-40 c32-100 f64-100 c64-9 rows-129 columns-17 separable-5 \
        per-row-31 decimate-8 resample-3-2 polyval-f64-15 host-16 host-pinned-16 duplex cpu-1024 small-64 plan-64 \
        nan-1024 nan-16 scale-2 sosfilt sosfilt-notch sosfiltfilt-3 \
        tune-cu8-10 bands-64 bands-cu8-12-9-50";
    assert_eq!(reported(cases), cases.split_whitespace().collect::<Vec<_>>());
}

#[test]
fn the_sweep_sets_auto_beside_forced_kernels() {
    let cases = reported("sweep-2");
    for taps in 1..=3 {
        let prefix = format!("sweep-{taps}/");
        let kernels: Vec<_> = cases.iter().filter_map(|case| case.strip_prefix(&prefix)).collect();
        assert!(kernels.len() > 1 && kernels.contains(&"auto"), "{cases:?}");
    }
}

#[test]
fn a_case_that_fails_is_named_and_fails_the_run() {
    Workbench::new().refuse(
        "bench per-row-16777216 f32-3 --device sim",
        "these cases failed: per-row-16777216\n",
    );
}
