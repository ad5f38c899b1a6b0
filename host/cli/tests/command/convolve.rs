//! The flags of `firnace convolve`, and what it makes of each kind of file.

use firnace::reference::Reference;
use firnace::{Edge, Mode};
use ndarray::{Axis, array};
use num_complex::{Complex32, Complex64};

use crate::workbench::{Workbench, assert_close, cast, devices, integers};

#[test]
fn every_device_and_method_filters_and_is_named() {
    let (bench, signal, taps) = (Workbench::new(), integers(5000), integers(1024));
    bench.write_npy("x.npy", "<f4", "(5000,)", false, &signal);
    bench.write_npy("h.npy", "<f4", "(1024,)", false, &taps);
    let expected = Reference::new(&taps).apply(&signal).unwrap();
    for device in devices() {
        for method in ["direct", "fft"] {
            let command =
                format!("convolve x.npy --taps h.npy -o y.npy --device {device} --method {method}");
            let said = bench.run(&command).1;
            assert!(said.contains(device) && said.contains(method), "{said}");
            assert_close(bench.read_npy::<f32>("y.npy", "<f4"), &expected, 2e-6, &command);
        }
    }
}

#[test]
fn each_setting_reaches_the_filter_in_one_call_and_in_chunks() {
    let (bench, signal) = (Workbench::new(), integers(23));
    bench.write_npy("x.npy", "<f4", "(23,)", false, &signal);
    bench.write("h.txt", "1 10 100 1000");
    let plain = || Reference::new(&[1.0, 10.0, 100.0, 1000.0]);
    for (flags, reference) in [
        ("", plain()),
        ("--mode full", plain().mode(Mode::Full)),
        ("--mode valid", plain().mode(Mode::Valid)),
        ("--mode causal", plain().mode(Mode::Causal)),
        ("--mode centered", plain().mode(Mode::Centered { origin: 0 })),
        (
            "--mode centered --origin -2 --correlate",
            plain().mode(Mode::Centered { origin: -2 }).correlate(),
        ),
        ("--edge constant=-1.5", plain().edge(Edge::Constant(-1.5))),
        ("--edge nearest", plain().edge(Edge::<f64>::Nearest)),
        ("--edge reflect", plain().edge(Edge::<f64>::Reflect)),
        ("--edge mirror", plain().edge(Edge::<f64>::Mirror)),
        ("--edge wrap", plain().edge(Edge::<f64>::Wrap)),
        ("--mode full --up 3 --down 2", plain().mode(Mode::Full).rate(3, 2)),
        ("--down 5", plain().rate(1, 5)),
    ] {
        for chunk in ["", "--chunk 1", "--chunk 7", "--chunk 18446744073709551615"] {
            if flags.contains("wrap") && !chunk.is_empty() {
                continue;
            }
            let command = format!(
                "convolve x.npy --taps h.txt -o y.npy --method direct --device cpu {flags} {chunk}"
            );
            bench.run(&command);
            assert_close(
                bench.read_npy::<f32>("y.npy", "<f4"),
                &reference.apply(&signal).unwrap(),
                0.0,
                &command,
            );
        }
    }
}

#[test]
fn any_axis_of_either_order_is_filtered() {
    let (bench, signal) = (Workbench::new(), integers(60));
    bench.write("h.txt", "1 10");
    let reference = Reference::new(&[1.0, 10.0]).mode(Mode::Full);
    for fortran in [false, true] {
        bench.write_npy("x.npy", "<f4", "(3, 4, 5)", fortran, &signal);
        let input = bench.read_npy::<f32>("x.npy", "<f4");
        for (flag, axis) in [("", 2), ("--axis 0", 0), ("--axis 1", 1), ("--axis -2", 1)] {
            for chunk in ["", "--chunk 2"] {
                let command = format!(
                    "convolve x.npy --taps h.txt -o y.npy --mode full --device cpu {flag} {chunk}"
                );
                bench.run(&command);
                let output = bench.read_npy::<f32>("y.npy", "<f4");
                assert_eq!(output.len() / output.len_of(Axis(axis)), 60 / input.len_of(Axis(axis)));
                for (found, line) in
                    output.lanes(Axis(axis)).into_iter().zip(input.lanes(Axis(axis)))
                {
                    assert_close(
                        found.to_vec(),
                        &reference.apply(&line.to_vec()).unwrap(),
                        0.0,
                        &command,
                    );
                }
            }
        }
    }
}

#[test]
fn rows_of_taps_are_a_bank_or_a_filter_for_each_line() {
    let bench = Workbench::new();
    bench.write("h.txt", "1 10\n2 20");
    bench.write("list.txt", "1 2 3");
    bench.write("rows.txt", "1 2 3\n4 5 6");
    bench.write_wav("mono.wav", 8000, 1, &[8192, 16384, -8192]);
    bench.write_wav("stereo.wav", 8000, 2, &[8192, 16384, -8192, 0]);
    for chunk in ["", "--chunk 2"] {
        let run = |files: &str| {
            bench.run(&format!("convolve {files} --taps h.txt --mode causal --device cpu {chunk}"))
        };
        run("list.txt -o y.npy");
        assert_eq!(
            bench.read_npy::<f64>("y.npy", "<f8"),
            array![[1.0, 12.0, 23.0], [2.0, 24.0, 46.0]].into_dyn()
        );
        run("list.txt -o y.csv");
        assert_eq!(bench.text("y.csv"), "1.0,12.0,23.0\n2.0,24.0,46.0\n");
        run("list.txt -o y.raw --format f32");
        assert_eq!(cast::<f32>(&bench.read("y.raw")), [1.0, 2.0, 12.0, 24.0, 23.0, 46.0]);
        run("rows.txt --axis 1 -o y.txt");
        assert_eq!(bench.text("y.txt"), "1.0 12.0 23.0\n8.0 90.0 112.0\n");
        run("rows.txt --axis 1 -o y.wav --rate 100");
        assert_eq!(bench.read_wav("y.wav"), (100, 2, vec![1.0, 8.0, 12.0, 90.0, 23.0, 112.0]));
        run("mono.wav -o y.wav");
        assert_eq!(bench.read_wav("y.wav"), (8000, 2, vec![0.25, 0.5, 3.0, 6.0, 4.75, 9.5]));
        run("stereo.wav -o y.wav");
        assert_eq!(bench.read_wav("y.wav"), (8000, 2, vec![0.25, 1.0, 2.25, 10.0]));
    }
}

#[test]
fn integers_become_floats_and_do_not_wrap() {
    let bench = Workbench::new();
    bench.write_npy("short.npy", "<i2", "(2,)", false, &[200_i16; 2]);
    bench.write_npy("long.npy", "<i4", "(2,)", false, &[16_777_217_i32; 2]);
    bench.run("convolve short.npy --taps short.npy -o y.npy --mode full");
    assert_eq!(
        bench.read_npy::<f32>("y.npy", "<f4"),
        array![40_000.0, 80_000.0, 40_000.0].into_dyn()
    );
    bench.run("convolve long.npy --taps short.npy -o y.npy --mode valid");
    assert_eq!(bench.read_npy::<f64>("y.npy", "<f8"), array![400.0 * 16_777_217.0].into_dyn());
}

#[test]
fn the_result_has_the_inputs_precision_and_is_complex_if_either_side_is() {
    let bench = Workbench::new();
    bench.write("complex.txt", "1j, 2");
    bench.write("real.txt", "1, 10");
    bench.write_npy("x.npy", "<f4", "(2,)", false, &[1.0_f32, 3.0]);
    bench.run("convolve x.npy --taps complex.txt -o y.npy --mode full");
    let expected = [(0.0, 1.0), (2.0, 3.0), (6.0, 0.0)].map(|(re, im)| Complex64::new(re, im));
    assert_close(bench.read_npy::<Complex32>("y.npy", "<c8"), &expected, 0.0, "complex taps");
    bench.run("convolve complex.txt --taps real.txt -o y.txt --mode full");
    assert_eq!(bench.text("y.txt"), "0.0+1.0j\n2.0+10.0j\n20.0+0.0j\n");
}

#[test]
fn a_wav_is_filtered_along_time_and_does_not_clip() {
    let bench = Workbench::new();
    bench.write_wav("x.wav", 44_100, 2, &[-32_768, 0, 0, 16_384, 0, 0]);
    bench.write("h.txt", "1 10");
    bench.run("convolve x.wav --taps h.txt -o y.wav --mode causal");
    assert_eq!(bench.read_wav("y.wav"), (44_100, 2, vec![-1.0, 0.0, -10.0, 0.5, 0.0, 5.0]));
    bench.run("convolve x.wav --taps h.txt -o y.npy --mode causal");
    assert_eq!(
        bench.read_npy::<f32>("y.npy", "<f4"),
        array![[-1.0, 0.0], [-10.0, 0.5], [0.0, 5.0]].into_dyn()
    );

    bench.write_wav("room.wav", 44_100, 1, &[0, 16_384]);
    bench.run("convolve x.wav --taps room.wav -o y.wav --mode causal");
    assert_eq!(bench.read_wav("y.wav").2, [0.0, 0.0, -0.5, 0.0, 0.0, 0.25]);
}

#[test]
fn raw_samples_pass_through_pipes() {
    let bench = Workbench::new();
    bench.write("h.txt", "1 10");
    let pipe = |format: &str, input: &[u8]| {
        bench
            .filter(&format!("convolve - --taps h.txt -o - --mode causal --format {format}"), input)
    };
    let (real, complex) = ([0.5, 4.75, -2.5, -1.0], [0.5, -0.25, 5.0, -3.5]);
    let singles = [0.5_f32, -0.25, 0.0, -1.0];
    let (doubles, shorts) =
        (singles.map(f64::from), singles.map(|sample| (sample * 32_768.0) as i16));
    for (prefix, expected) in [("", real), ("c", complex)] {
        assert_eq!(
            cast::<f32>(&pipe(&format!("{prefix}f32"), bytemuck::bytes_of(&singles))),
            expected
        );
        assert_eq!(
            cast::<f32>(&pipe(&format!("{prefix}s16"), bytemuck::bytes_of(&shorts))),
            expected
        );
        assert_eq!(
            cast::<f64>(&pipe(&format!("{prefix}f64"), bytemuck::bytes_of(&doubles))),
            expected.map(f64::from)
        );
    }
    assert!(pipe("f32", &[]).is_empty());
}

#[test]
fn no_samples_give_no_output() {
    let bench = Workbench::new();
    bench.write("h.txt", "1 10");
    bench.write_npy::<f32>("list.npy", "<f4", "(0,)", false, &[]);
    bench.write_npy::<f32>("rows.npy", "<f4", "(3, 0)", false, &[]);
    bench.write_wav("x.wav", 8000, 2, &[]);
    for (input, shape) in [("list.npy", &[0][..]), ("rows.npy", &[3, 0]), ("x.wav", &[0, 2])] {
        for chunk in ["", "--chunk 4"] {
            bench.run(&format!(
                "convolve {input} --taps h.txt -o y.npy --mode full --device cpu {chunk}"
            ));
            assert_eq!(bench.read_npy::<f32>("y.npy", "<f4").shape(), shape);
        }
    }
}
