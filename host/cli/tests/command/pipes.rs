//! WAV and .npy through pipes, where nothing can seek.

use crate::workbench::{Workbench, cast, integers};

/// The length of the samples in a plain header, which ends with it.
const DATA_LENGTH: std::ops::Range<usize> = 40..44;

fn prepared(channels: usize, frames: usize) -> (Workbench, Vec<u8>) {
    let bench = Workbench::new();
    bench.write("h.txt", "1 10");
    let samples: Vec<i16> = integers(channels * frames).iter().map(|&x| x as i16).collect();
    bench.write_wav("x.wav", 8000, channels, &samples);
    let wav = bench.read("x.wav");
    (bench, wav)
}

fn claiming(wav: &[u8], bytes: u32) -> Vec<u8> {
    let mut wav = wav.to_vec();
    wav[4..8].copy_from_slice(&bytes.saturating_add(36).to_le_bytes());
    wav[DATA_LENGTH].copy_from_slice(&bytes.to_le_bytes());
    wav
}

#[test]
fn a_wav_reads_alike_from_a_pipe_with_any_length_and_any_format_flag() {
    let (bench, wav) = prepared(2, 100);
    bench.write("two.txt", "1 10\n2 20");
    for work in [
        "convolve --taps two.txt",
        "convolve --taps h.txt --chunk 7",
        "polyval --coefficients h.txt",
    ] {
        bench.run(&format!("{work} x.wav -o expected.wav --device cpu"));
        for length in [400, 0, 0x7fff_f000, u32::MAX] {
            let wav = claiming(&wav, length);
            bench.write("saved.bin", &wav);
            for input in ["-", "- --format s16", "saved.bin --format f32"] {
                bench.filter(&format!("{work} {input} -o y.wav --device cpu"), &wav);
                assert_eq!(
                    bench.read("y.wav"),
                    bench.read("expected.wav"),
                    "{work} {input} {length}"
                );
            }
        }
    }
}

#[test]
fn every_programs_placeholder_reads_to_the_end() {
    for channels in [1, 3] {
        let (bench, wav) = prepared(channels, 10);
        let command = "convolve - --taps h.txt -o - --device cpu";
        let (expected, frame) = (bench.filter(command, &wav), 2 * channels as u32);
        for length in [0x8000_0000, 0x7fff_ffff, 0xffff_fffc, 0xffff_fff8, 0x7fff_0000_u32] {
            for length in [length, length / frame * frame] {
                let mut piped = claiming(&wav, length);
                piped[4..8].copy_from_slice(&length.wrapping_add(36).to_le_bytes());
                assert_eq!(bench.filter(command, &piped), expected, "{length:#x}");
            }
        }
    }
}

#[test]
fn a_long_wav_of_unknown_length_streams() {
    let (bench, wav) = prepared(2, 1_100_000);
    let command = "convolve - --taps h.txt --method direct --mode causal --device cpu -o y.wav";
    let said = bench.pipe(command, &claiming(&wav, u32::MAX)).stderr;
    assert!(String::from_utf8_lossy(&said).contains("streamed"));
    let (input, output) = (cast::<i16>(&wav[44..]), bench.read_wav("y.wav").2);
    assert_eq!(output.len(), input.len());
    for index in (2..input.len()).rev().step_by(997) {
        assert_eq!(output[index] * 32_768.0, f32::from(input[index] + 10 * input[index - 2]));
    }
}

#[test]
fn the_byte_that_pads_a_wav_is_no_sample() {
    let (bench, mut wav) = prepared(1, 0);
    // Three channels of 8 bits.
    wav[22] = 3;
    wav[32..36].copy_from_slice(&[3, 0, 8, 0]);
    let wav = claiming(&[&wav[..], &[192, 64, 128, 0]].concat(), 0x7fff_efff);
    bench.write("saved.wav", &wav);
    for input in ["-", "saved.wav"] {
        bench.filter(&format!("convolve {input} --taps h.txt -o y.txt --mode causal"), &wav);
        assert_eq!(bench.text("y.txt"), "0.5 -0.5 0.0\n");
    }
}

#[test]
fn a_pipe_that_holds_less_or_more_than_it_claims_is_refused() {
    let (bench, wav) = prepared(2, 100);
    bench.write_npy("x.npy", "<f4", "(2,)", false, &[1.0_f32; 2]);
    let array = bench.read("x.npy");
    for (input, reason) in [
        (&wav[..440], "ends after 198 of 200 samples"),
        (&claiming(&wav, u32::MAX)[..442], "2 stray bytes"),
        (&array[..132], "ends after 1 of 2 samples"),
        (&array.repeat(2), "but more follow"),
    ] {
        for chunk in ["", "--chunk 1"] {
            let command = format!("convolve - --taps h.txt -o out.npy --device cpu {chunk}");
            bench.refuse_piped(&command, input, reason);
        }
    }
}

#[test]
fn standard_output_gets_the_inputs_format() {
    let (bench, wav) = prepared(2, 100);
    bench.write_npy("x.npy", "<f4", "(2, 3)", false, &integers(6));
    bench.write("x.csv", "0.5,1");
    let work = "convolve --taps h.txt --mode same --chunk 7 --device cpu";
    for (kind, input) in [("csv", "x.csv"), ("npy", "-"), ("wav", "-")] {
        bench.run(&format!("{work} x.{kind} -o y.{kind}"));
        let output =
            bench.filter(&format!("{work} {input} -o -"), &bench.read(&format!("x.{kind}")));
        assert_eq!(output, bench.read(&format!("y.{kind}")), "{kind}");
    }

    let (endless, whole) = (claiming(&wav, u32::MAX), bench.read("y.wav"));
    let (output, start) = (bench.filter(&format!("{work} - -o -"), &endless), whole.len() - 800);
    assert_eq!(output[start - 4..], [&[0xff; 4], &whole[start..]].concat());
    assert_eq!(bench.filter(&format!("{work} - -o - --format s16"), &wav), whole[start..]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_npy_of_unknown_length_is_refused_before_any_of_it_reaches_a_pipe() {
    let (bench, _) = prepared(1, 0);
    std::os::unix::fs::symlink("/proc/self/fd/1", bench.path("pipe.npy")).unwrap();
    let command = "convolve - --format f32 --taps h.txt --chunk 1 --device cpu -o pipe.npy";
    let output = bench.pipe(command, &[0; 8]);
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot go to a pipe"));
    assert_eq!((output.status.code(), output.stdout), (Some(1), vec![]));
}

#[test]
fn taps_come_from_a_pipe_but_not_from_the_signals() {
    let (bench, wav) = prepared(1, 3);
    let expected = bench.filter("convolve h.txt --taps x.wav -o -", &[]);
    assert_eq!(bench.filter("convolve h.txt --taps - -o -", &claiming(&wav, u32::MAX)), expected);

    for work in ["convolve --taps", "polyval --coefficients"] {
        let command = |name| format!("{work} {name} - --format f32 -o out.npy");
        bench.refuse_piped(&command("-"), b"1 2", "both name standard input");
        if cfg!(target_os = "linux") {
            bench.refuse_piped(&command("/proc/self/fd/0"), b"1 2", "both name standard input");
        }
    }
}
