//! `resample`, `design`, `polyval` and `info`.

use firnace::design::{Band, Window, firwin};
use firnace::reference::{Reference, widen};
use ndarray::array;

use crate::workbench::{Workbench, assert_close, cast, devices, integers};

#[test]
fn resample_can_use_scipys_filter_and_sets_the_rate() {
    let (bench, signal) = (Workbench::new(), integers(300));
    bench.write_wav(
        "x.wav",
        44_100,
        1,
        &signal.iter().map(|&sample| sample as i16).collect::<Vec<_>>(),
    );
    let taps = firwin(3201, Band::Lowpass(1.0 / 160.0), Window::Kaiser { beta: 5.0 }, 2.0).unwrap();
    let taps: Vec<f64> = taps.iter().map(|tap| tap * 160.0 / 32_768.0).collect();
    let expected = Reference::new(&taps).rate(160, 147).apply(&signal).unwrap();
    for device in devices() {
        bench.run(&format!(
            "resample x.wav --up 48000 --down 44100 --quality scipy -o y.wav --device {device}"
        ));
        let (rate, channels, samples) = bench.read_wav("y.wav");
        assert_eq!((rate, channels), (48_000, 1));
        assert_close(samples, &expected, 1e-6, device);
    }
    assert!(bench.run("resample x.wav --up 1 --down 8 -o y.wav").1.contains("5512.5 Hz"));
    assert_eq!(bench.read_wav("y.wav").0, 5513);
}

#[test]
fn resample_takes_an_axis() {
    let bench = Workbench::new();
    bench.write_npy("x.npy", "<f4", "(4, 6)", false, &integers(24));
    for (flag, shape) in [("", [4, 9]), ("--axis 0", [6, 6])] {
        bench.run(&format!("resample x.npy --up 3 --down 2 -o y.npy {flag}"));
        assert_eq!(bench.read_npy::<f32>("y.npy", "<f4").shape(), shape);
    }
}

#[test]
fn designed_taps_are_firwins_in_every_format() {
    let bench = Workbench::new();
    for (flags, band, window) in [
        ("lowpass --cutoff 1000", Band::Lowpass(1000.0), Window::Hamming),
        ("highpass --cutoff 1000 --window hann", Band::Highpass(1000.0), Window::Hann),
        (
            "bandpass --cutoff 500,2e3 --window blackman",
            Band::Bandpass(500.0, 2000.0),
            Window::Blackman,
        ),
        (
            "bandstop --cutoff 500,2e3 --window kaiser=8.6",
            Band::Bandstop(500.0, 2000.0),
            Window::Kaiser { beta: 8.6 },
        ),
    ] {
        let expected: Vec<_> =
            firwin(31, band, window, 8000.0).unwrap().into_iter().map(widen).collect();
        bench.run(&format!("design {flags} --taps 31 --rate 8000 -o h.npy"));
        assert_close(bench.read_npy::<f64>("h.npy", "<f8"), &expected, 0.0, flags);
        let text = bench.run(&format!("design {flags} --taps 31 --rate 8000 -o -")).0;
        assert_close(
            text.lines().skip(1).map(|line| line.parse::<f64>().unwrap()),
            &expected,
            0.0,
            flags,
        );
    }
}

#[test]
fn polyval_takes_the_highest_power_first_and_keeps_the_shape() {
    let bench = Workbench::new();
    bench.write("c.txt", "2, 0, -1");
    bench.write_npy("single.npy", "<f4", "(2,)", false, &[0.5_f32, 3.0]);
    bench.write_npy("double.npy", "<f8", "(2, 3)", true, &[1.0_f64, 4.0, 2.0, 5.0, 3.0, 6.0]);
    for device in devices() {
        let run = |files: &str| {
            bench.run(&format!("polyval {files} --coefficients c.txt --device {device}"))
        };
        run("single.npy -o y.npy");
        assert_eq!(bench.read_npy::<f32>("y.npy", "<f4"), array![-0.5, 17.0].into_dyn());
        run("double.npy -o y.npy");
        assert_eq!(
            bench.read_npy::<f64>("y.npy", "<f8"),
            array![[1.0, 7.0, 17.0], [31.0, 49.0, 71.0]].into_dyn()
        );
        run("double.npy -o y.raw --format f64");
        assert_eq!(cast::<f64>(&bench.read("y.raw")), [1.0, 7.0, 17.0, 31.0, 49.0, 71.0]);
    }
}

#[test]
fn info_lists_the_cards_or_says_why_there_is_none() {
    let listing = Workbench::new().run("info").0;
    let card = if devices().contains(&"cuda") { "cuda:0" } else { "no CUDA device: " };
    assert!(listing.starts_with(card) && listing.contains("cpu: "), "{listing}");
}
