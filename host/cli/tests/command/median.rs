//! `firnace median`.

use ndarray::{Array3, array};

use crate::workbench::{Workbench, cast, devices, integers};

#[test]
fn a_table_is_despiked_and_keeps_its_header_and_times() {
    let bench = Workbench::new();
    bench.write("x.csv", "time,temp\n0,20.1\n1,20.2\n2,999\n3,20.3\n4,\n5,20.4\n6,20.4\n");
    for device in devices() {
        let run = |flags: &str| {
            bench.run(&format!("median x.csv --size 3 -o - --device {device} {flags}")).0
        };
        let temperatures = |table: String| -> Vec<f64> {
            assert!(table.starts_with("time,temp\n0,20.1\n1,20.2\n2,20.3\n"), "{table}");
            table.lines().skip(4).map(|line| line[2..].parse().unwrap_or(f64::NAN)).collect()
        };
        assert_eq!(temperatures(run("--omit-nan")), [999.0, 20.4, 20.4, 20.4]);
        assert_eq!(
            temperatures(run("")).iter().map(|value| value.is_nan()).collect::<Vec<_>>(),
            [true, true, true, false]
        );
    }
}

#[test]
fn an_image_keeps_its_colours_and_its_type() {
    let bench = Workbench::new();
    let clean = Array3::from_shape_fn((4, 5, 3), |(.., colour)| 10 * colour as u8);
    let mut specked = clean.clone();
    (specked[[0, 0, 1]], specked[[2, 3, 0]]) = (0, 255);
    bench.write_npy("x.npy", "|u1", "(4, 5, 3)", false, specked.as_slice().unwrap());
    bench.write_npy("wide.npy", "<i8", "(1, 4)", false, &[1_i64 << 40, -7, 3, 2]);
    bench.write_npy("mask.npy", "|b1", "(2, 3)", true, &[1_u8, 0, 0, 1, 1, 0]);
    for device in devices() {
        bench.run(&format!("median x.npy --size 3,3 -o y.npy --device {device}"));
        assert_eq!(bench.read_npy::<u8>("y.npy", "<u1"), clean.clone().into_dyn());
        bench.run(&format!("median wide.npy --size 3 -o y.npy --device {device}"));
        assert_eq!(bench.read_npy::<i64>("y.npy", "<i8"), array![[1 << 40, 3, 2, 2]].into_dyn());
        bench.run(&format!("median mask.npy --size 3 --axes 1 -o y.npy --device {device}"));
        assert_eq!(bench.read_npy::<u8>("y.npy", "<b1"), array![[1, 1, 1], [0, 0, 0]].into_dyn());
    }
}

#[test]
fn a_pipe_is_streamed_with_the_results_of_a_file() {
    let (bench, samples) = (Workbench::new(), integers(3000));
    bench.write("x.f32", bytemuck::cast_slice(&samples));
    assert!(!bench.run("median x.f32 --channels 2 --size 6 -o y.f32").1.contains("streamed"));
    let piped = bench
        .pipe("median - --format f32 --channels 2 --size 6 -o -", bytemuck::cast_slice(&samples));
    assert!(String::from_utf8_lossy(&piped.stderr).contains("streamed"));
    assert_eq!(piped.stdout, bench.read("y.f32"));
    let mut window: Vec<f32> = samples[194..206].iter().copied().step_by(2).collect();
    window.sort_by(f32::total_cmp);
    assert_eq!(cast::<f32>(&piped.stdout)[200], window[3]);
}

#[test]
fn what_has_no_clear_median_is_refused() {
    let bench = Workbench::new();
    bench.write_npy("x.npy", "<f4", "(2, 2)", false, &[1.0_f32; 4]);
    bench.write_npy("times.npy", "<i8", "(2,)", false, &[(1_i64 << 60) + 1, 0]);
    bench.write("x.cf32", [0; 16]);
    for (flags, reason) in [
        ("x.npy --size 3", "--size 3,3 for an image"),
        ("x.npy --size 3,3,3", "more axes than the input"),
        ("x.npy --size 3,3 --axes 0", "must name 2"),
        ("x.npy --size 300,300", "limit of 65025"),
        ("x.npy --size 3,3 --edge constant=2j", "must be real"),
        ("x.cf32 --size 3", "only real samples"),
        ("times.npy --size 3", "2^53"),
    ] {
        bench.refuse(&format!("median {flags} -o out.npy"), reason);
    }
}
