//! `convolve --sos` and `--zero-phase`, `design butterworth`, and the choices of `resample`.

use firnace::design::{Band, butterworth};
use firnace::reference::widen;
use firnace::{Device, Edge, Fir, Padding};
use ndarray::{ArrayView2, Axis};

use crate::workbench::{Workbench, assert_close, cast, devices, integers};

/// What the library makes of interleaved samples in one call.
fn at_once(fir: Fir, samples: &[f32], channels: usize) -> Vec<num_complex::Complex64> {
    let frames = ArrayView2::from_shape((samples.len() / channels, channels), samples).unwrap();
    let result = fir.plan(&Device::cpu()).unwrap().apply_axis(frames, Axis(0)).unwrap();
    result.into_iter().map(widen).collect()
}

#[test]
fn designed_sections_filter_a_file_one_way_or_both() {
    let (bench, samples) = (Workbench::new(), integers(600));
    bench.write_npy("x.npy", "<f4", "(300, 2)", false, &samples);
    let design = "design butterworth --band bandpass --order 2 --cutoff 1000,2000 --rate 8000";
    ["h.txt", "h.npy"].iter().for_each(|name| _ = bench.run(&format!("{design} -o {name}")));
    let sections = butterworth(2, Band::Bandpass(1000.0, 2000.0), 8000.0).unwrap();
    assert_eq!(bench.read_npy::<f64>("h.npy", "<f8"), ndarray::arr2(&sections).into_dyn());

    let fir = Fir::sections(&sections).unwrap();
    let both_ways = |padding, len| fir.clone().zero_phase(padding, len);
    for (flags, fir) in [
        ("--sos h.txt", fir.clone()),
        ("--sos h.npy --chunk 70 --down 3", fir.clone().rate(1, 3)),
        ("--sos h.txt --zero-phase", both_ways(Padding::Odd, None)),
        ("--sos h.txt --zero-phase --padtype none --chunk 100", both_ways(Padding::None, None)),
        (
            "--sos h.txt --zero-phase --padtype even --padlen 120 --chunk 50 --down 7",
            both_ways(Padding::Even, Some(120)).rate(1, 7),
        ),
    ] {
        let expected = at_once(fir, &samples, 2);
        for device in devices() {
            bench.run(&format!("convolve x.npy --axis 0 {flags} -o y.npy --device {device}"));
            assert_close(bench.read_npy::<f32>("y.npy", "<f4"), &expected, 2e-6, flags);
        }
    }
}

#[test]
fn a_long_pipe_gets_zero_phase_in_pieces() {
    let (bench, samples) = (Workbench::new(), integers((1 << 21) + 1000));
    bench.write("h.txt", "0.25 0.5");
    let command = "convolve - --format f32 --taps h.txt --zero-phase -o - --device cpu";
    let output = bench.pipe(command, bytemuck::cast_slice(&samples));
    assert!(String::from_utf8_lossy(&output.stderr).contains("in pieces"));
    // Both passes together, which are exact on these numbers.
    let inner = samples.windows(3).map(|x| (2.0 * x[0] + 5.0 * x[1] + 2.0 * x[2]) / 16.0);
    let found = cast::<f32>(&output.stdout);
    assert!(found[1..samples.len() - 1].iter().copied().eq(inner) && found.len() == samples.len());
}

#[test]
fn a_fill_value_rings_across_the_pieces_of_zero_phase() {
    let (bench, mut samples) = (Workbench::new(), vec![1.0; 4000]);
    samples[1400] = 1e37;
    bench.write_npy("x.npy", "<f4", "(4000,)", false, &samples);
    bench.run("design butterworth --order 4 --cutoff 0.1 --rate 2 -o h.txt");
    bench.run("convolve x.npy --sos h.txt --zero-phase --chunk 1000 -o y.npy");
    let fir = Fir::sections(&butterworth(4, Band::Lowpass(0.1), 2.0).unwrap()).unwrap();
    let whole = at_once(fir.zero_phase(Padding::Odd, None), &samples, 1);
    for (found, whole) in bench.read_npy::<f32>("y.npy", "<f4").into_iter().zip(whole) {
        assert!((widen(found) - whole).norm() < 1e-6 * whole.norm().max(1.0), "{found}, {whole}");
    }
}

#[test]
fn an_integrator_takes_a_pipe_of_any_length() {
    let bench = Workbench::new();
    bench.write("h.txt", "1 0 0 1 -1 0\n");
    for flags in ["", "--chunk 777"] {
        let command = format!("convolve - --format f32 --sos h.txt -o - --device cpu {flags}");
        let sums = cast::<f32>(&bench.filter(&command, bytemuck::cast_slice(&[1.0_f32; 20_000])));
        assert!(sums.into_iter().eq((1..=20_000_i16).map(f32::from)));
    }
    bench.write("x.f32", [0; 80_000]);
    bench.refuse(
        "convolve x.f32 --format f32 --sos h.txt --up 2 -o out.npy",
        "within 16384 samples",
    );
}

#[test]
fn bad_sections_and_flags_are_refused() {
    let bench = Workbench::new();
    bench.write("x.txt", "0 1 4 9 16 25\n");
    for (text, flags, reason) in [
        ("1 0 0 1 0.5\n1 0 0 1 0.5\n", "", "six numbers"),
        ("1 0 0 1 0.5 0\n1 0 0 1 0.5\n", "", "line 2"),
        ("1 0 0 0 0.5 0\n", "", "a[0] of section 0 is 0"),
        ("1 nan 0 1 0.5 0\n", "", "b[1] of section 0 is NaN"),
        ("0.5 0 0 1 -0.5 0\n", "--zero-phase", "padding of 6, but got 6"),
        ("0.5 0 0 1 -0.5 0\n", "--mode full", "mode Full"),
        ("0.5 0 0 1 -0.5 0\n", "--padlen 2", "--zero-phase"),
        ("0.5 0 0 1 -0.5 0\n", "--zero-phase --edge wrap", "cannot be used with"),
        ("0.5 0 0 1 -0.5 0\n", "--taps h.txt", "cannot be used with"),
    ] {
        bench.write("h.txt", text);
        bench.refuse(&format!("convolve x.txt --sos h.txt {flags} -o out.npy"), reason);
    }
    for (flags, reason) in [
        ("butterworth --taps 3 -o out.txt", "takes --order"),
        ("lowpass --order 3 -o out.txt", "take --taps"),
        ("butterworth --order 0 -o out.txt", "order is 0"),
        ("butterworth --order 2 --band bandstop -o out.txt", "two cutoffs"),
        ("butterworth --order 2 -o out.wav", "would round"),
    ] {
        bench.refuse(&format!("design {flags} --cutoff 100 --rate 8000"), reason);
    }
}

#[test]
fn resample_takes_a_quality_and_an_edge() {
    let (bench, samples) = (Workbench::new(), integers(300));
    bench.write_npy("x.npy", "<f4", "(300,)", false, &samples);
    for (flags, fir) in [
        ("--quality high", Fir::resampler(3, 2).unwrap()),
        ("--edge wrap", Fir::resample_poly(3, 2).unwrap().edge(Edge::Wrap)),
    ] {
        bench.run(&format!("resample x.npy --up 3 --down 2 {flags} -o y.npy --device cpu"));
        assert_close(
            bench.read_npy::<f32>("y.npy", "<f4"),
            &at_once(fir, &samples, 1),
            1e-6,
            flags,
        );
    }
}
