//! `resample --to`, and the quality that each kind of file gets.

use std::f64::consts::TAU;

use crate::workbench::{Workbench, cast};

#[test]
fn a_recording_gets_no_aliases_and_an_array_gets_scipys_filter() {
    let bench = Workbench::new();
    let tone: Vec<f32> =
        (0..800).map(|n| (TAU * 23.0 / 48.0 * f64::from(n)).sin() as f32).collect();
    bench.write_float_wav("x.wav", 48_000, &tone);
    bench.write("x.f32", bytemuck::cast_slice(&tone));
    bench.write("x.sigmf-data", bytemuck::cast_slice(&tone));
    bench.write("x.sigmf-meta", r#"{"global": {"core:datatype": "rf32_le"}}"#);
    bench.write_npy("x.npy", "<f4", "(800,)", false, &tone);
    bench.write("x.txt", format!("{tone:?}"));
    let (clean, scipy) = (f32::NEG_INFINITY..-120.0, -12.0..-10.0);
    for (input, level) in [
        ("x.wav", &clean),
        ("x.f32", &clean),
        ("x.sigmf-meta", &clean),
        ("x.npy", &scipy),
        ("x.txt", &scipy),
        ("x.wav --quality scipy", &scipy),
    ] {
        bench.run(&format!("resample {input} --rate 48000 --to 44100 -o y.f32 --device cpu"));
        let output = cast::<f32>(&bench.read("y.f32"));
        assert_eq!(output.len(), 735);
        let alias =
            20.0 * output[200..535].iter().fold(1e-30_f32, |peak, y| peak.max(y.abs())).log10();
        assert!(level.contains(&alias), "{input}: {alias} dB");
    }
}

#[test]
fn to_names_the_outputs_rate() {
    let bench = Workbench::new();
    bench.write_wav("x.wav", 100, 1, &[0; 50]);
    bench.write("x.f32", [0; 200]);
    for (flags, rate, len) in
        [("x.wav --to 1.5e2", 150, 75), ("x.f32 --rate 342857.14285714284 --to 48000", 48_000, 7)]
    {
        bench.run(&format!("resample {flags} -o y.wav"));
        assert_eq!(bench.read_wav("y.wav"), (rate, 1, vec![0.0; len]));
    }
    // Exact phases for this ratio would take billions of taps.
    let tone = |rate: f64, index: usize| (0.5 * (6000.0 * index as f64 / rate).sin()) as f32;
    bench.write(
        "tone.f32",
        (0..2000).flat_map(|index| tone(44_100.123_456, index).to_le_bytes()).collect::<Vec<u8>>(),
    );
    bench.run("resample tone.f32 --rate 44100.123456 --to 48000 -o y.wav");
    let (rate, _, outputs) = bench.read_wav("y.wav");
    assert_eq!((rate, outputs.len()), (48_000, 2177));
    assert!((200..1900).all(|index| (outputs[index] - tone(48_000.0, index)).abs() < 2e-6));
    for (flags, reason) in [
        ("x.f32 --to 8000", "--rate"),
        ("x.wav --to 0", "above 0"),
        ("x.wav --to 1e300", "whole numbers"),
        ("x.wav --to 1e-300", "whole numbers"),
        ("x.wav --to 50 --down 2", "cannot be used with"),
        ("x.wav --down 3", "cannot have a rate of 33.3"),
    ] {
        bench.refuse(&format!("resample {flags} -o out.wav"), reason);
    }
}
