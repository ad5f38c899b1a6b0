//! Files too long for one piece, which stream without being asked to.

use firnace::reference::{Reference, widen};
use firnace::{Edge, Mode};

use crate::workbench::{Workbench, cast, devices, integers};

/// More f32 samples than one piece holds.
const SAMPLES: usize = 2_200_003;
const TAPS: [f64; 5] = [1.0, -2.0, 3.0, 5.0, 7.0];

/// Compares both ends and a spread of samples exactly.
#[track_caller]
fn assert_matches(found: &[f32], reference: &Reference, signal: &[f32]) {
    let len = reference.output_len(signal.len()).unwrap();
    assert_eq!(found.len(), len);
    for index in (0..20).chain((0..len).step_by(997)).chain(len - 20..len) {
        let expected = reference.output(signal.len(), |index| signal[index], index).unwrap();
        assert_eq!(widen(found[index]), expected, "sample {index}");
    }
}

fn prepared() -> (Workbench, Vec<f32>) {
    let bench = Workbench::new();
    bench.write("h.txt", "1 -2 3 5 7");
    (bench, integers(SAMPLES))
}

#[test]
fn a_long_array_streams_in_every_mode_and_wraps() {
    let (bench, signal) = prepared();
    bench.write_npy("x.npy", "<f4", &format!("({SAMPLES},)"), false, &signal);
    let wrapping = || Reference::new(&TAPS).edge(Edge::Wrap);
    for (flags, reference) in [
        ("--edge reflect", Reference::new(&TAPS).edge(Edge::Reflect)),
        ("--mode valid --edge wrap", wrapping().mode(Mode::Valid)),
        ("--mode full --edge wrap --up 2 --down 3", wrapping().mode(Mode::Full).rate(2, 3)),
    ] {
        let said = bench
            .run(&format!(
                "convolve x.npy --taps h.txt -o y.npy --method direct --device cpu {flags}"
            ))
            .1;
        assert!(said.contains("streamed"), "{said}");
        assert_matches(
            bench.read_npy::<f32>("y.npy", "<f4").as_slice().unwrap(),
            &reference,
            &signal,
        );
    }
}

#[test]
fn a_long_wav_streams_each_channel() {
    let (bench, signal) = prepared();
    let samples: Vec<i16> = signal[1..].iter().map(|&sample| sample as i16).collect();
    bench.write_wav("x.wav", 48_000, 2, &samples);
    for device in devices().into_iter().filter(|&device| device != "sim") {
        let said = bench
            .run(&format!(
                "convolve x.wav --taps h.txt -o y.wav --mode same --method direct --device {device}"
            ))
            .1;
        assert!(said.contains("streamed"), "{said}");
        let output = bench.read_wav("y.wav").2;
        for channel in 0..2 {
            let found: Vec<f32> =
                output[channel..].iter().step_by(2).map(|sample| sample * 32_768.0).collect();
            let input: Vec<f32> = signal[1 + channel..].iter().step_by(2).copied().collect();
            assert_matches(&found, &Reference::new(&TAPS), &input);
        }
    }
}

#[test]
fn a_long_pipe_gets_its_length_into_the_header_afterwards() {
    let (bench, signal) = prepared();
    let command = "convolve - --format f32 --taps h.txt --method direct --device cpu";
    let output = bench.pipe(&format!("{command} -o y.npy"), bytemuck::cast_slice(&signal));
    assert!(String::from_utf8_lossy(&output.stderr).contains("streamed"));
    assert_matches(
        bench.read_npy::<f32>("y.npy", "<f4").as_slice().unwrap(),
        &Reference::new(&TAPS),
        &signal,
    );

    let output = bench.pipe(&format!("{command} -o - --edge wrap"), bytemuck::cast_slice(&signal));
    assert_matches(&cast(&output.stdout), &Reference::new(&TAPS).edge(Edge::Wrap), &signal);
}
