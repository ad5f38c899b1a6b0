//! Raw bytes, `--channels`, `--shift` and `channelize`.

use std::f64::consts::TAU;

use firnace::reference::Reference;
use firnace::{Edge, Mode};
use ndarray::s;
use num_complex::{Complex32, Complex64};

use crate::workbench::{Workbench, assert_close, cast, devices, integers};

const TAPS: [f64; 5] = [1.0, -2.0, 3.0, 0.5, 4.0];

fn with_taps() -> Workbench {
    let bench = Workbench::new();
    bench.write("h.txt", "1 -2 3 0.5 4");
    bench
}

/// Bytes, and the samples that they are as `cu8`.
fn pairs(len: usize) -> (Vec<u8>, Vec<Complex64>) {
    let bytes: Vec<_> = integers(2 * len).into_iter().map(|value| (value + 128.0) as u8).collect();
    let part = |byte: u8| (f64::from(byte) - 127.5) / 128.0;
    let samples = bytes.chunks(2).map(|pair| Complex64::new(part(pair[0]), part(pair[1])));
    (bytes.clone(), samples.collect())
}

#[test]
fn raw_bytes_are_centred_and_come_back_unchanged() {
    let (bench, bytes) = (Workbench::new(), [0, 127, 128, 255]);
    bench.write("h.txt", "1");
    for (format, steps, written) in [
        ("u8", [-128.0, -1.0, 0.0, 127.0], "u8"),
        ("cu8", [-127.5, -0.5, 0.5, 127.5], "u8"),
        ("s8", [0.0, 127.0, -128.0, -1.0], "i8"),
        ("cs8", [0.0, 127.0, -128.0, -1.0], "i8"),
    ] {
        let command = format!("convolve - --format {format} --taps h.txt -o -");
        assert_eq!(cast::<f32>(&bench.filter(&command, &bytes)), steps.map(|step| step / 128.0));
        assert_eq!(bench.filter(&format!("{command} --output-type {written}"), &bytes), bytes);
    }
}

#[test]
fn interleaved_channels_are_shifted_in_turns_or_in_hertz() {
    let (bench, (bytes, samples)) = (with_taps(), pairs(3 * 200));
    bench.write("x.cu8", &bytes);
    let reference = Reference::new(&TAPS).shift(-0.15).rate(1, 4);
    let line = |channel| Vec::from_iter(samples.iter().copied().skip(channel).step_by(3));
    let lines = [0, 1, 2].map(|channel| reference.apply(&line(channel)).unwrap());
    let expected = Vec::from_iter((0..3 * 50).map(|index| lines[index % 3][index / 3]));
    for device in devices() {
        let flags = format!("--format cu8 --channels 3 --taps h.txt --down 4 --device {device}");
        bench.run(&format!("convolve x.cu8 {flags} --shift -0.15 -o y.npy"));
        let found = bench.read_npy::<Complex32>("y.npy", "<c8");
        assert_eq!(found.shape(), [50, 3]);
        assert_close(found, &expected, 1e-6, "a file");
        let piped = format!("convolve - {flags} --shift -3e5 --rate 2000000 --chunk 33 -o -");
        assert_close(cast::<Complex32>(&bench.filter(&piped, &bytes)), &expected, 1e-6, "a pipe");
    }
}

#[test]
fn a_real_wav_is_shifted_in_hertz_to_a_complex_result() {
    let bench = Workbench::new();
    bench.write_wav("x.wav", 8000, 1, &[16384; 4]);
    bench.run("resample x.wav --shift 2000 -o y.npy");
    let expected = [0, 1, 2, 3].map(|n| 0.5 * Complex64::I.powi(n));
    assert_close(bench.read_npy::<Complex32>("y.npy", "<c8"), &expected, 1e-7, "resample");
}

#[test]
fn a_shift_in_hertz_needs_a_rate() {
    let bench = with_taps();
    bench.write("x.cu8", [0; 16]);
    for work in ["convolve --taps h.txt", "resample", "channelize --bands 2"] {
        for shift in ["-300e3", "1"] {
            bench.refuse(&format!("{work} x.cu8 --shift {shift} -o out.npy"), "--rate");
        }
    }
}

#[test]
fn a_stereo_wav_holds_complex_samples_with_iq() {
    let bench = Workbench::new();
    bench.write_wav("x.wav", 8000, 2, &[16_384, 8192, 16_384, 8192]);
    bench.run("resample x.wav --iq --shift 2000 -o y.wav");
    assert_eq!(bench.read_wav("y.wav"), (8000, 2, vec![0.5, 0.25, -0.25, 0.5]));

    // The same file as 8 bits, whose zero is 128 as in any WAV.
    let mut bytes = bench.read("x.wav");
    bytes[32..36].copy_from_slice(&[2, 0, 8, 0]);
    bytes[44..].copy_from_slice(&[128, 192].repeat(4));
    let found = bench.filter("resample - --iq --format cf32 -o -", &bytes);
    assert_eq!(cast::<f32>(&found), [0.0, 0.5].repeat(4));

    bench.write_wav("mono.wav", 8000, 1, &[0; 4]);
    bench.write("x.cu8", [0; 4]);
    bench.refuse("resample mono.wav --iq -o out.npy", "two channels");
    bench.refuse("resample x.cu8 --iq -o out.npy", "neither file");
    bench.refuse("channelize x.wav --iq --bands 2 -o out.wav", "one complex channel");
}

#[test]
fn a_long_file_that_wraps_counts_its_phase_from_its_own_start() {
    let (bench, (bytes, samples)) = (with_taps(), pairs((1 << 20) + 100));
    bench.write("x.cu8", &bytes);
    let flags = "--format cu8 --taps h.txt --edge wrap --shift 0.1 --down 1000 --device cpu";
    assert!(bench.run(&format!("convolve x.cu8 {flags} -o y.cf32")).1.contains("streamed"));
    let reference = Reference::new(&TAPS).edge(Edge::Wrap).shift(0.1).rate(1, 1000);
    let found = cast::<Complex32>(&bench.read("y.cf32"));
    assert_close(found, &reference.apply(&samples).unwrap(), 1e-6, "wrapped");
}

#[test]
fn a_file_or_a_pipe_is_split_into_bands() {
    let (bench, (bytes, samples)) = (with_taps(), pairs(100));
    bench.write("x.cu8", &bytes);
    let reference = Reference::new(&TAPS).mode(Mode::Full).shift(0.05).rate(1, 3);
    let bands = [0, 1, 2, 3].map(|band| reference.clone().band(band, 4).apply(&samples).unwrap());
    let expected = Vec::from_iter((0..4 * 35).map(|index| bands[index % 4][index / 4]));
    for device in devices() {
        let flags = "--format cu8 --bands 4 --down 3 --taps h.txt --mode full --shift 0.05";
        bench.run(&format!("channelize x.cu8 {flags} --device {device} -o y.npy"));
        let found = bench.read_npy::<Complex32>("y.npy", "<c8");
        assert_eq!(found.shape(), [35, 4]);
        assert_close(found, &expected, 1e-6, "a file");
        let piped =
            bench.filter(&format!("channelize - {flags} --device {device} --chunk 7 -o -"), &bytes);
        assert_close(cast::<Complex32>(&piped), &expected, 1e-6, "a pipe");
    }
}

#[test]
fn the_default_prototype_keeps_a_tone_in_its_band() {
    let bench = Workbench::new();
    let tone = (0..600).map(|n| Complex64::cis(TAU * 2.7 / 8.0 * f64::from(n)));
    let command = "channelize - --format cf64 --bands 8 --chunk 250 -o y.npy";
    bench.filter(command, bytemuck::cast_slice(&tone.collect::<Vec<_>>()));
    let frames = bench.read_npy::<Complex64>("y.npy", "<c16");
    assert_eq!(frames.shape(), [75, 8]);
    for ((_, band), output) in frames.slice(s![16.., ..]).indexed_iter() {
        assert!((output.norm() - f64::from(band == 3)).abs() < 4e-5, "{output} in band {band}");
    }
}

#[test]
fn bad_radio_input_is_refused() {
    let bench = with_taps();
    bench.write("x.cu8", [0; 10]);
    bench.write("complex.txt", "1+2j 3");
    let (filter, split) =
        ("--format cu8 --taps h.txt -o out", "channelize x.cu8 --format cu8 -o out");
    bench.refuse(&format!("convolve x.cu8 {filter} --channels 2"), "ends inside a frame");
    bench.refuse_piped(&format!("convolve - {filter} --channels 2"), &[0; 10], "inside a frame");
    bench.refuse(&format!("convolve x.cu8 {filter} --channels 0"), "--channels");
    bench.refuse(&format!("convolve h.txt {filter} --channels 5"), "describes raw samples");
    bench.refuse(&format!("convolve x.cu8 {filter} --shift nan"), "must be finite");
    bench.refuse(&format!("{split} --bands 4 --shift -inf"), "must be finite");
    bench.refuse(&format!("{split} --bands 0"), "--bands is 0");
    bench.refuse(&format!("{split} --bands 4 --down 0"), "--down is 0");
    bench.refuse(&format!("{split} --bands 4 --channels 5"), "takes one channel");
    bench.refuse(&format!("{split} --bands 4 --taps complex.txt"), "a prototype is real");
    bench.refuse_piped("channelize - --format cu8 --bands 4 -o out", &[0; 7], "inside a frame");
}
