//! `firnace spectrum` and `firnace spectrogram`.

use std::f64::consts::TAU;
use std::io::Cursor;

use ndarray::{Array2, Axis, Ix3};

use crate::workbench::{Workbench, devices};

/// A tone of amplitude 0.5 at an eighth of the rate, which falls silent after `until` samples.
fn tone(len: usize, until: usize) -> Vec<f32> {
    (0..len)
        .map(|n| if n < until { 0.5 * (TAU * (n % 8) as f64 / 8.0).sin() as f32 } else { 0.0 })
        .collect()
}

/// Its size, and its pixels.
fn decoded(file: Vec<u8>) -> ([usize; 2], Vec<u8>) {
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    ([frame.width as usize, frame.height as usize], pixels)
}

#[test]
fn a_spectrum_has_its_frequencies_and_the_power_of_the_signal() {
    let bench = Workbench::new();
    bench.write_float_wav("x.wav", 8000, &tone(5000, 5000));
    for device in devices() {
        let table = bench.run(&format!("spectrum x.wav --size 64 -o - --device {device}")).0;
        let (header, rows) = table.split_once('\n').unwrap();
        let cells = |row: &str| row.split(',').map(|cell| cell.parse().unwrap()).collect();
        let rows: Vec<Vec<f64>> = rows.lines().map(cells).collect();
        assert_eq!((header, rows.len(), rows[8][0]), ("frequency,density", 33, 1000.0));
        let powers = [7, 8, 9].map(|bin| 125.0 * rows[bin][1]);
        assert!(
            (powers.iter().sum::<f64>() - 0.125).abs() < 1e-6 && powers[1] > 3.9 * powers[0],
            "{powers:?}"
        );
    }
}

#[test]
fn complex_samples_have_their_negative_frequencies_first() {
    let bench = Workbench::new();
    let samples: Vec<[f32; 2]> = [[1.0, 0.0], [0.0, -1.0], [-1.0, 0.0], [0.0, 1.0]].repeat(50);
    bench.write("x.cf32", bytemuck::cast_slice(&samples));
    bench.run("spectrum x.cf32 --rate 800 --size 8 -o y.npy");
    let table = bench.read_npy::<f64>("y.npy", "<f8");
    let peak = table.outer_iter().max_by(|a, b| a[1].total_cmp(&b[1])).unwrap();
    assert_eq!((table[[0, 0]], peak[0]), (-400.0, -200.0));
}

#[test]
fn a_long_file_gives_the_frames_of_one_call_in_any_layout() {
    let (bench, len) = (Workbench::new(), 1_100_000);
    let rows = Array2::from_shape_fn([2, len], |(channel, n)| {
        ((n * (7 + channel)) % 23 + n / 100_000) as f32
    });
    let spectra =
        firnace::Spectra::new(&firnace::design::Window::Hann.periodic(100).unwrap()).unwrap();
    let spectra = spectra.hop(70).detrend(firnace::Detrend::Constant).density(1.0);
    let exact = spectra
        .power::<f32>(&firnace::Device::cpu())
        .unwrap()
        .apply_axis(rows.view(), Axis(1))
        .unwrap();
    let exact = exact.into_dimensionality::<Ix3>().unwrap().permuted_axes([1, 0, 2]).into_dyn();
    bench.write_npy("rows.npy", "<f4", &format!("(2, {len})"), false, rows.as_slice().unwrap());
    bench.write_npy(
        "columns.npy",
        "<f4",
        &format!("(2, {len})"),
        true,
        &Vec::from_iter(rows.t().iter().copied()),
    );
    for name in ["rows", "columns"] {
        bench.run(&format!("spectrogram {name}.npy --size 100 --hop 70 --device cpu -o y.npy"));
        assert!(bench.read_npy::<f32>("y.npy", "<f4") == exact, "{name}");
    }
}

#[test]
fn a_picture_shows_a_tone_where_and_when_it_sounds() {
    let bench = Workbench::new();
    let mut samples = tone(300_000, 150_000);
    samples[250_000..270_000].fill(f32::NAN);
    bench.write_float_wav("x.wav", 8000, &samples);
    bench.run("spectrogram x.wav --size 64 -o x.png");
    let ([width, height], pixels) = decoded(bench.read("x.png"));
    let colour = |x: usize, y: usize| &pixels[3 * (y * width + x)..][..3];
    // The colours run from dark violet through green to yellow, and gaps are grey.
    let is_loud = |x, y| colour(x, y)[1] > 190 && colour(x, y)[2] < 110;
    let loud_rows = |x| Vec::from_iter((0..height).filter(|&y| is_loud(x, y)));
    let plot = Vec::from_iter((0..height).filter(|&y| colour(600, y) == colour(600, 200)));
    let (rows, bottom) = (loud_rows(250), plot[plot.len() - 1]);
    let share = (bottom - rows[rows.len() / 2]) as f64 / plot.len() as f64;
    assert!((share - 0.25).abs() < 0.03, "the tone is {share} of the way up");
    assert_eq!((loud_rows(600), colour(740, 200)), (vec![], &[200; 3][..]));

    bench.write_wav("stereo.wav", 8000, 2, &[100, -7, -300, 9, 50, 0].repeat(40));
    bench.run("spectrum stereo.wav -o y.png");
    assert!(decoded(bench.read("y.png")).0[1] > height);
}

#[test]
fn silence_and_tables_have_pictures_too() {
    let bench = Workbench::new();
    bench.write("x.csv", "time,temp\n0,1\n1,1\n2,1\n3,1\n");
    bench.write("gap.csv", "time,temp\n0,1\n1,\n2,1\n3,1\n");
    for command in ["spectrum", "spectrogram"] {
        assert!(bench.run(&format!("{command} x.csv -o x.png")).1.contains("give --rate"));
        bench.run(&format!("{command} gap.csv -o x.png"));
    }
    assert_eq!(bench.run("spectrogram x.csv --rate 4 -o -").0, "0,1,2\n0.0,0.0,0.0\n");
    assert!(bench.run("spectrum gap.csv -o y.txt").1.contains("not finite"));
    assert!(bench.text("y.txt").starts_with("# frequency density\n"));
}

#[test]
fn what_has_no_spectrum_is_refused() {
    let bench = Workbench::new();
    bench.write_float_wav("x.wav", 8000, &tone(100, 100));
    bench.write_npy("volume.npy", "<f4", "(2, 2, 20)", false, &[0.0_f32; 80]);
    for (arguments, reason) in [
        ("spectrum x.wav -o y.wav", "write .png, .npy"),
        ("spectrum x.wav -o y.jpg", "write .png, .npy"),
        ("spectrum x.wav --gain 3 -o y.npy", "--gain"),
        ("spectrum x.wav --size 128 -o y.npy", "too few"),
        ("spectrum x.wav --size 1 -o y.npy", "--size"),
        ("spectrogram x.wav --size 99999999999 -o y.png", "--size"),
        ("spectrogram x.wav --hop 0 -o y.png", "--hop"),
        ("spectrogram volume.npy -o y.png", "a list or a table"),
    ] {
        bench.refuse(arguments, reason);
    }
}
