//! Bad input gets a message with the offending values, and an existing output stays as it was.

use std::fs::File;

use crate::workbench::Workbench;

fn prepared() -> Workbench {
    let bench = Workbench::new();
    bench.write("x.txt", "1 2 3 4 5");
    bench.write("rows.txt", "1 2 3\n4 5 6\n0 8 9");
    bench.write("h.txt", "1 2 3");
    bench.write("out.npy", "precious");
    bench.write("out.wav", "precious");
    bench
}

#[test]
fn bad_taps() {
    let bench = prepared();
    for (text, reason) in [
        ("", "bad.txt holds no taps"),
        ("1\nnan", "tap 1 is NaN"),
        ("0,25\n0,5", "line 1: \"0,25\" is ambiguous"),
        ("1 2\n3 4", "shape [2, 2]"),
    ] {
        bench.write("bad.txt", text);
        bench.refuse("convolve rows.txt --taps bad.txt -o out.npy", reason);
    }
    bench.write_npy("deep.npy", "<f4", "(1, 1, 2)", false, &[1.0_f32; 2]);
    bench.refuse("convolve x.txt --taps deep.npy -o out.npy", "shape [1, 1, 2]");
    bench.refuse("convolve deep.npy --taps rows.txt -o out.npy", "not [1, 1, 2]");
}

#[test]
fn bad_settings() {
    let bench = prepared();
    for (flags, reason) in [
        ("--mode centered --origin 2", "origin 2 is outside -1..=1"),
        ("--origin 1", "needs --mode centered"),
        ("--axis 1", "no axis 1 in x.txt, which has shape [5]"),
        ("--axis -2", "no axis -2"),
        ("--edge clamp", "clamp"),
        ("--edge constant=x", "\"x\" is not a number"),
        ("--up 0", "up is 0"),
        ("--down 0", "down is 0"),
        ("--up 99999999999", "99999999999"),
        ("--chunk 0", "--chunk"),
        ("--chunk 2 --edge wrap", "Wrap"),
        ("--format f32", "neither file is raw"),
        ("--axes 0", "cannot be used with"),
        ("--mode same --padlen 3", "cannot be used with"),
        ("--padtype even", "--zero-phase"),
        ("--device gpu", "cuda:N"),
        ("--device cuda:4096", "no CUDA device"),
    ] {
        bench.refuse(&format!("convolve x.txt --taps h.txt -o out.npy {flags}"), reason);
    }
    bench.refuse("convolve x.txt --taps h.txt --format s16 -o out.raw", "use --output-type");
    bench.refuse("resample x.txt --up 0 --down 3 -o out.npy", "up is 0");
    bench.refuse("resample x.txt --up 4000000000 --down 3 -o out.npy", "4000000000");
    bench.refuse("design lowpass --taps 11 --cutoff 5000 --rate 8000 -o out.npy", "Nyquist");
    bench.refuse("design bandpass --taps 11 --cutoff 100 --rate 8000 -o out.npy", "two cutoffs");
    bench.refuse(
        "design lowpass --taps 99999999999 --cutoff 100 --rate 8000 -o out.npy",
        "99999999999",
    );
    bench.refuse("polyval x.txt --coefficients rows.txt -o out.npy", "shape [3, 3]");
    bench.refuse("bench f32-many", "no such case");
}

#[test]
fn cuda_without_a_gpu_does_not_fall_back() {
    let bench = prepared();
    let mut command = bench.command("convolve x.txt --taps h.txt -o out.npy --device cuda");
    let output = command.env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no CUDA device"));
    assert_eq!(bench.text("out.npy"), "precious");
}

#[test]
fn bad_files() {
    let bench = prepared();
    bench.write("empty.csv", "");
    bench.refuse("convolve empty.csv --taps h.txt -o out.npy", "empty.csv holds no numbers");
    bench.write("odd.raw", [0; 7]);
    bench.write("complex.txt", "1j 2j");
    bench.write_npy("cut.npy", "<f4", "(1000000000000,)", false, &[0.0_f32]);
    bench.refuse("convolve absent.npy --taps h.txt -o out.npy", "cannot read absent.npy");
    bench.refuse("convolve x.txt --taps absent.txt -o out.npy", "cannot read absent.txt");
    bench.refuse("convolve cut.npy --taps h.txt -o out.npy", "cut.npy: the file is truncated");
    bench.refuse("convolve odd.raw --format f32 --taps h.txt -o out.npy", "odd.raw: its 7 bytes");
    bench.refuse("convolve - --taps h.txt -o out.npy", "--format");
    bench.refuse("convolve x.txt --taps h.txt -o out.flac", "cannot tell how to write out.flac");
    bench.refuse("convolve x.txt --taps h.txt -o absent/y.npy", "no folder");
    bench.refuse("convolve x.txt --taps h.txt -o out.wav", "--rate");
    bench.refuse("convolve complex.txt --taps h.txt -o out.wav --rate 8000", "complex");
    bench.refuse("convolve complex.txt --taps h.txt -o - --format f32", "cf32");
    bench.refuse("polyval complex.txt --coefficients h.txt -o out.npy", "real samples");

    let streamed = "convolve - --format f32 --taps h.txt -o out.npy --chunk 1 --device cpu";
    bench.refuse_piped(streamed, &[0; 7], "3 stray bytes");
}

/// The files are sparse, and a command that read them would take minutes.
#[test]
fn limits_are_applied_before_reading() {
    let bench = prepared();
    File::create(bench.path("long.raw")).unwrap().set_len(1 << 32).unwrap();
    bench.refuse(
        "convolve long.raw --format s16 --rate 8000 --taps h.txt -o out.wav --device cpu",
        "limit of 4 GiB",
    );
    bench.refuse("convolve x.txt --taps long.raw -o out.npy", "text is limited to 256 MiB");
    bench.write_npy::<u8>("many.npy", "|u1", "(100000000,)", false, &[]);
    File::options().write(true).open(bench.path("many.npy")).unwrap().set_len(100_000_128).unwrap();
    bench.refuse("convolve x.txt --taps many.npy -o out.npy", "100000000 taps; the limit is");
}
