//! The types that flags and extensions name.

use std::io::Cursor;

use waveadapter::SampleFormat;

use crate::workbench::Workbench;

fn prepared() -> Workbench {
    let bench = Workbench::new();
    bench.write("one.txt", "1");
    bench
}

#[test]
fn pcm_is_rounded_and_counts_what_it_clips() {
    let bench = prepared();
    let samples = [0.5, -1.0, 0.3, -0.3, 1.0, -7.0, f32::NAN];
    for (name, format, expected) in [
        ("i16", SampleFormat::I16, [0x4000, -0x8000, 9830, -9830, 0x7fff, -0x8000, 0]),
        (
            "i24",
            SampleFormat::I24_3,
            [0x40_0000, -0x80_0000, 2_516_582, -2_516_582, 0x7f_ffff, -0x80_0000, 0],
        ),
    ] {
        let width = format.bytes_per_sample();
        let data = expected.map(|sample: i32| sample.to_le_bytes()[..width].to_vec()).concat();
        for chunk in ["", "--chunk 2"] {
            let files = "- --format f32 --rate 8000 --taps one.txt -o y.wav --device cpu";
            let command = format!("convolve {files} --output-type {name} {chunk}");
            let said = bench.pipe(&command, bytemuck::bytes_of(&samples)).stderr;
            assert!(String::from_utf8_lossy(&said).contains("3 of 7 samples were clipped"));

            let wav = bench.read("y.wav");
            let header = waveadapter::header::read_wav_header(Cursor::new(&wav)).unwrap();
            assert_eq!(header.sample_format(), Some(format));
            assert_eq!(wav[header.data_offset as usize..][..header.data_length as usize], data);
            assert_eq!((wav.len() % 2, &wav[4..8]), (0, &(wav.len() as u32 - 8).to_le_bytes()[..]));
        }
    }
}

#[test]
fn sixteen_bits_pass_through_unchanged() {
    let bench = prepared();
    bench.write_wav("x.wav", 8000, 3, &[i16::MIN, -1, 0, 1, 12_345, i16::MAX]);
    let said = bench.run("convolve x.wav --taps one.txt -o y.wav --output-type i16").1;
    assert_eq!(bench.read("y.wav"), bench.read("x.wav"));
    assert!(!said.contains("clipped"), "{said}");
    bench.refuse("convolve x.wav --taps one.txt -o out.npy --output-type i24", "cannot hold i24");
}

#[test]
fn an_extension_must_not_name_another_type() {
    let bench = prepared();
    bench.write("x.raw", [0; 8]);
    let convolve = |flags: &str| format!("convolve x.raw --taps one.txt --format {flags}");
    for name in ["out.f32", "out.u8"] {
        bench.refuse(&convolve(&format!("cs16 -o {name}")), "the result is complex");
    }
    for name in ["out.cu16", "out.flac", "out.mat"] {
        bench.refuse(&convolve(&format!("cs16 -o {name}")), "would hold raw cf32 samples");
    }
    bench.refuse("design lowpass --taps 3 --cutoff 1 --rate 8 -o out.f32", "would hold text");
    for name in ["y.cf32", "y.cfile", "y.iq", "y.raw", "y"] {
        bench.run(&convolve(&format!("cs16 -o {name}")));
        assert_eq!(bench.read(name), [0; 16]);
    }
}

#[test]
fn a_raw_files_extension_gives_its_format_and_no_flag_contradicts_it() {
    let (bench, shorts) = (prepared(), [16_384_i16, -8192]);
    for name in ["x.cs16", "x.SC16", "x.ci16"] {
        bench.write(name, bytemuck::bytes_of(&shorts));
        let convolve = |output: &str| {
            bench.filter(&format!("convolve {name} --taps one.txt -o {output}"), &[])
        };
        assert_eq!(convolve("-"), bytemuck::bytes_of(&[0.5_f32, -0.25]));
        convolve("y.CF64");
        assert_eq!(bench.read("y.CF64"), bytemuck::bytes_of(&[0.5_f64, -0.25]));
        convolve("y.sc16");
        assert_eq!(bench.read("y.sc16"), bench.read(name));
    }
    bench.write("h.f32", 0.5_f32.to_le_bytes());
    assert_eq!(bench.run("convolve one.txt --taps h.f32 -o -").0, "0.5\n");

    bench.write("r.cu8", [0; 8]);
    bench.write("r.s32", [0; 8]);
    for (flags, reason) in [
        (
            "r.cu8 --format cs16 --taps one.txt -o out.npy",
            "is cs16, but the name of r.cu8 says cu8",
        ),
        ("r.cu8 --format csv --taps one.txt -o out.npy", "says cu8"),
        ("r.s32 --format f32 --taps one.txt -o out.npy", "says s32"),
        ("one.txt --format f64 --taps one.txt -o out.f32", "says f32"),
        ("one.txt --taps h.f32 --taps-format s16 -o out.npy", "--taps-format is s16"),
    ] {
        bench.refuse(&format!("convolve {flags}"), reason);
    }
}

#[test]
fn an_integer_array_becomes_a_wav_as_pcm() {
    let bench = prepared();
    bench.write_npy("i2.npy", "<i2", "(2,)", false, &[9999_i16, -32_768]);
    bench.write_npy("i4.npy", "<i4", "(2,)", false, &[9999_i32 << 16, i32::MIN]);
    bench.write_npy("u1.npy", "|u1", "(2,)", false, &[128_u8, 0]);
    bench.write_npy("i8.npy", "<i8", "(2,)", false, &[5_i64, -10]);
    let convolve = |flags: &str| format!("convolve {flags} --taps one.txt --rate 8000 -o out.wav");
    let level = 9999.0 / 32_768.0;
    for (flags, first) in
        [("i2.npy", level), ("i4.npy", level), ("u1.npy", 0.0), ("i8.npy --gain -20", 0.5)]
    {
        bench.run(&convolve(flags));
        assert_eq!(bench.read_wav("out.wav").2, [first, -1.0], "{flags}");
    }
    bench.refuse(&convolve("i8.npy"), "64 bits");
    bench.run(&convolve("i2.npy --output-type i16"));
    assert!(bench.read("out.wav").ends_with(bytemuck::bytes_of(&[9999_i16, -32_768])));
}

#[test]
fn raw_taps_are_read_as_their_flag_says() {
    let bench = prepared();
    let convolve = |flags: &str| format!("convolve one.txt --mode full -o - --taps {flags}");
    bench.write("h.bin", bytemuck::bytes_of(&[0.5_f32, -0.25]));
    assert_eq!(bench.run(&convolve("h.bin --taps-format f32")).0, "0.5\n-0.25\n");
    assert_eq!(bench.run(&convolve("h.bin --taps-format cf32")).0, "0.5-0.25j\n");
    assert_eq!(bench.filter(&convolve("- --taps-format s16"), &[0, 0x40]), b"0.5\n");
    bench.refuse(&convolve("h.bin"), "raw taps need --taps-format");
    bench.refuse(&convolve("one.txt --taps-format f32"), "names text");
}
