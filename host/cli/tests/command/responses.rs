//! Impulse responses on sound: the default mode, a response's rate, and the gain.

use crate::workbench::{Workbench, cast};

fn click(len: usize, at: usize, level: f32) -> Vec<f32> {
    (0..len).map(|index| if index == at { level } else { 0.0 }).collect()
}

#[test]
fn a_room_keeps_its_direct_sound_and_its_tail() {
    let bench = Workbench::new();
    let room: Vec<f32> = (0..40).map(|n| 0.9 * 0.8_f32.powi(n)).collect();
    bench.write_float_wav("x.wav", 8000, &click(10, 0, 0.5));
    bench.write_float_wav("room.wav", 8000, &room);
    bench.write_npy("room.npy", "<f4", "(40,)", false, &room);
    bench.write("room.txt", format!("{room:?}"));
    let expected: Vec<f32> = room.iter().map(|tap| tap / 2.0).chain([0.0; 9]).collect();
    assert_eq!(expected[0], 0.45);
    for name in ["room.wav", "room.npy", "room.txt"] {
        bench.run(&format!("convolve x.wav --taps {name} --method direct -o y.wav"));
        assert_eq!(bench.read_wav("y.wav").2, expected, "{name}");
    }
}

#[test]
fn only_a_wav_under_taps_without_symmetry_takes_mode_full() {
    let bench = Workbench::new();
    bench.write_float_wav("x.wav", 8000, &[0.0; 10]);
    bench.write("x.f32", [0; 40]);
    bench.write_float_wav("h.wav", 8000, &[0.25, 0.5, 0.25]);
    for (taps, flags, len) in [
        ("1 2 1", "x.wav --taps h.txt", 10),
        ("1 0 -1", "x.wav --taps h.txt", 10),
        ("0.1 0.3 0.10000001", "x.wav --taps h.txt", 10),
        ("", "x.wav --taps h.wav", 10),
        ("1 2 1\n1 0 -1", "x.wav --taps h.txt", 2 * 10),
        ("1 2 1\n1 0 0", "x.wav --taps h.txt", 2 * 12),
        ("1 2 -1", "x.wav --taps h.txt", 12),
        ("1 2 3", "x.wav --taps h.txt --mode same", 10),
        ("1 2 3", "x.wav --taps h.txt --zero-phase", 10),
        ("1 2 3", "x.f32 --taps h.txt", 10),
    ] {
        bench.write("h.txt", taps);
        bench.run(&format!("convolve {flags} -o y.f32"));
        assert_eq!(bench.read("y.f32").len(), 4 * len, "{taps} {flags}");
    }
}

/// A plateau shows the response's gain, and its steps show when the direct sound and the echo come.
#[test]
fn a_response_at_another_rate_keeps_its_length_its_level_and_its_time() {
    let bench = Workbench::new();
    for [own, rate] in [[96_000, 22_050], [8000, 24_000]] {
        // The direct sound is the first tap, and the echo comes 40 ms later.
        let mut room = click(own / 20, own / 25, 0.25);
        room[0] = 0.5;
        bench.write_float_wav("room.wav", own, &room);
        let (len, echo, tail) = (rate / 10, rate / 25, rate.div_ceil(20) - 1);
        bench.write_float_wav("x.wav", rate, &vec![1.0; len]);
        bench.write("x.f32", bytemuck::cast_slice(&vec![1.0_f32; len]));
        let piped = format!("- --format f32 --rate {rate} --mode full --chunk 999");
        for (flags, len) in [
            ("x.wav", len + tail),
            ("x.wav --chunk 999", len + tail),
            (&piped, len + tail),
            ("x.wav --mode causal", len),
        ] {
            bench.filter(
                &format!("convolve {flags} --taps room.wav -o y.f32"),
                &bench.read("x.f32"),
            );
            let output = cast::<f32>(&bench.read("y.f32"));
            assert_eq!(output.len(), len, "{own} {flags}");
            assert!(
                (output[echo / 2] - 0.5).abs() < 1e-4 && (output[2 * echo] - 0.75).abs() < 1e-4
            );
            assert!(
                output[0] > 0.25 && output[echo - 1] < 0.625 && output[echo] > 0.625,
                "{own} {flags}"
            );
        }
    }
}

#[test]
fn the_gain_scales_the_output_and_a_peak_past_1_is_told() {
    let bench = Workbench::new();
    bench.write_float_wav("x.wav", 8000, &[0.125, -0.25]);
    bench.write("one.txt", "1");
    let convolve = |gain: &str| format!("convolve x.wav --taps one.txt --gain {gain} -o out.wav");
    let said = bench.run(&convolve("20")).1;
    assert_eq!(bench.read_wav("out.wav").2, [1.25, -2.5]);
    assert!(said.contains("peak of out.wav is 2.5") && said.contains("7.96 dB"), "{said}");
    assert!(!bench.run(&convolve("12.04")).1.contains("peak"));
    bench.refuse(&convolve("nan"), "decibels");
}
