//! The readers on files that other programs wrote, whole and damaged, and the writers through the readers.

use std::fs;

use ndarray::{ArrayD, array};
use num_complex::Complex64;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::value::Value;

macro_rules! fixture {
    ($name:literal) => {
        ($name, include_bytes!(concat!("../../tests/fixtures/", $name)).as_slice())
    };
}

type Fixture = (&'static str, &'static [u8]);

/// Each with the factor on its values, and whether it needs f64.
const ARRAYS: [(Fixture, (f64, f64), bool); 13] = [
    (fixture!("i1.npy"), (-1.0, 0.0), false),
    (fixture!("u1.npy"), (2.0, 0.0), false),
    (fixture!("i2-big.npy"), (-256.0, 0.0), false),
    (fixture!("u2.npy"), (512.0, 0.0), false),
    (fixture!("i4.npy"), (-16_777_216.0, 0.0), true),
    (fixture!("u4-big.npy"), (33_554_432.0, 0.0), true),
    (fixture!("i8.npy"), (-(1_i64 << 56) as f64, 0.0), true),
    (fixture!("u8.npy"), ((1_i64 << 57) as f64, 0.0), true),
    (fixture!("f2.npy"), (-1.0 / 65_536.0, 0.0), false),
    (fixture!("f4-big-v2.npy"), (0.25, 0.0), false),
    (fixture!("f8-fortran-v3.npy"), (0.25, 0.0), true),
    (fixture!("c8.npy"), (1.0, -2.0), false),
    (fixture!("c16-big.npy"), (1.0, -2.0), true),
];

const RECORDINGS: [(Fixture, bool); 9] = [
    (fixture!("scipy-u8.wav"), false),
    (fixture!("scipy-s16.wav"), false),
    (fixture!("scipy-f32.wav"), false),
    (fixture!("scipy-f64.wav"), true),
    (fixture!("sox-s24.wav"), false),
    (fixture!("sox-s32.wav"), true),
    (fixture!("sox-f64.wav"), true),
    (fixture!("sox-s24-big.wav"), false),
    (fixture!("sox-f32-big.wav"), false),
];

fn read(name: &str, bytes: &[u8]) -> Result<(Header, ArrayD<Complex64>), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, bytes).unwrap();
    let whole = |reader: Reader| Ok((reader.header.clone(), reader.read_rest(Vec::new())?));
    Reader::open(&path, None, Purpose::Signal(Selection::default()))
        .and_then(whole)
        .map_err(|error| format!("{error:#}"))
}

#[track_caller]
fn assert_refused(name: &str, bytes: &[u8], reason: &str) {
    let error = read(name, bytes).unwrap_err();
    assert!(error.contains(name) && error.contains(reason), "{error}");
}

fn recording() -> ArrayD<Complex64> {
    let steps = array![[0, 64, -128], [127, -1, 1], [2, 3, 4], [-5, -6, -7]];
    steps.mapv(|step| (f64::from(step) / 128.0).into()).into_dyn()
}

fn npy_with(dictionary: &str) -> Vec<u8> {
    [npy::MAGIC, &[1, 0], &(dictionary.len() as u16).to_le_bytes(), dictionary.as_bytes()].concat()
}

/// The 16-bit recording with other bytes at `offset`.
fn patched_wav(offset: usize, bytes: &[u8]) -> Vec<u8> {
    let mut wav = RECORDINGS[1].0.1.to_vec();
    wav[offset..][..bytes.len()].copy_from_slice(bytes);
    wav
}

#[test]
fn numpy_files_keep_their_values() {
    for ((name, bytes), (re, im), double) in ARRAYS {
        let (header, values) = read(name, bytes).unwrap();
        let expected = array![[0.0, 1.0, 2.0], [3.0, 100.0, 127.0]]
            .mapv(|value| value * Complex64::new(re, im));
        assert_eq!(values, expected.into_dyn(), "{name}");
        assert_eq!(header.kind(), Kind { double, complex: im != 0.0 }, "{name}");
    }
}

#[test]
fn wav_files_are_scaled_alike() {
    for ((name, bytes), double) in RECORDINGS {
        let (header, values) = read(name, bytes).unwrap();
        assert_eq!(values, recording(), "{name}");
        assert_eq!((header.kind().double, header.rate), (double, Some(8000.0)), "{name}");
    }
}

#[test]
fn pcm_of_any_width_is_read() {
    for bits in 1..=32_u8 {
        let width = bits.div_ceil(8);
        // The lowest value, then 0. One byte is unsigned.
        let top_bytes = if width == 1 { [0, 0x80] } else { [0x80, 0] };
        let samples = top_bytes.map(|top| [vec![0; usize::from(width) - 1], vec![top]].concat());
        let mut wav = patched_wav(32, &[3 * width, 0, bits, 0]);
        wav.splice(40.., [vec![6 * width, 0, 0, 0], samples.concat().repeat(3)].concat());
        let expected = array![[-1.0, 0.0, -1.0], [0.0, -1.0, 0.0]].mapv(Complex64::from);
        assert_eq!(read("a.wav", &wav).unwrap().1, expected.into_dyn(), "{bits} bits");
    }
    assert_refused("a.wav", &patched_wav(32, &[12, 0, 24]), "24 bits in frames of 12 bytes");
}

#[test]
fn compressed_wavs_are_refused_by_name() {
    for (code, name) in [(6, "A-law"), (7, "mu-law"), (0x11, "IMA ADPCM"), (0x99, "format 0x99")] {
        assert_refused("a.wav", &patched_wav(20, &[code]), name);
    }
}

#[test]
fn rf64_and_a_format_after_the_samples_are_read() {
    let wav = RECORDINGS[1].0.1;
    let lengths = [96_u64, 24, 4].map(u64::to_le_bytes).concat();
    let start = b"RF64\xff\xff\xff\xffWAVEds64\x1c\0\0\0";
    let rf64 = [start, &lengths[..], &[0; 4], &wav[12..40], &[0xff; 4], &wav[44..]].concat();
    for bytes in [rf64, [&wav[..12], &wav[36..], &wav[12..36]].concat()] {
        assert_eq!(read("a.wav", &bytes).unwrap().1, recording());
    }
}

#[test]
fn old_and_foreign_npy_headers_are_read() {
    for dictionary in [
        "{'descr': '=f8', 'fortran_order': False, 'shape': (1L, 2L), }\n",
        "{u'descr': u'f8', u'fortran_order': False, u'shape': (1, 2)}",
        "{\"shape\":(1,2),\"fortran_order\":False,\"descr\":\"|f8\"} \r\n",
    ] {
        let samples = [0.5, -2.0].map(f64::to_ne_bytes).concat();
        let values = read("a.npy", &[npy_with(dictionary), samples].concat()).unwrap().1;
        assert_eq!(values, array![[0.5, -2.0]].mapv(Complex64::from).into_dyn(), "{dictionary}");
    }
}

#[test]
fn any_true_byte_is_one() {
    let header = npy_with("{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}");
    let values = read("mask.npy", &[header, vec![255, 0, 1]].concat()).unwrap().1;
    assert_eq!(values, array![1.0, 0.0, 1.0].mapv(Complex64::from).into_dyn());
}

#[test]
fn extra_wav_chunks_of_odd_length_are_skipped() {
    let (wav, extra) = (RECORDINGS[1].0.1, b"LIST\x03\0\0\0abc\0");
    let mut bytes = [&wav[..12], extra, &wav[12..36], extra, &wav[36..], extra].concat();
    let riff_length = bytes.len() as u32 - 8;
    bytes[4..8].copy_from_slice(&riff_length.to_le_bytes());
    assert_eq!(read("chunks.wav", &bytes).unwrap().1, recording());
}

#[test]
fn the_first_bytes_tell_the_format_whatever_the_name() {
    for name in ["a", "a.bin", "a.txt", "a.npy", "a.wav"] {
        assert_eq!(read(name, RECORDINGS[0].0.1).unwrap().1, recording());
        assert_eq!(read(name, ARRAYS[0].0.1).unwrap().1.shape(), [2, 3]);
    }
    assert_refused("samples.bin", &[0; 16], "--format");
}

#[test]
fn every_truncation_is_refused() {
    for (name, bytes) in [ARRAYS[0].0, ARRAYS[9].0, RECORDINGS[1].0, RECORDINGS[4].0] {
        for len in 0..bytes.len() {
            assert_refused(name, &bytes[..len], "truncated");
        }
    }
}

#[test]
fn lying_npy_headers_are_refused() {
    let claiming = |shape: &str| {
        npy_with(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"))
    };
    assert_refused("a.npy", &claiming("(1000000000000,)"), "claims 4000000000000 bytes");
    assert_refused("a.npy", &claiming("(4294967296, 4294967296)"), "more than any file holds");
    assert_refused("a.npy", &claiming("(0, 4294967296, 4294967296)"), "more than any file holds");
    assert_refused("a.npy", &claiming("(-1,)"), "damaged");
    assert_refused("a.npy", &claiming(&"(".repeat(5000)), "damaged");
    assert_refused(
        "a.npy",
        &[claiming("(1,)"), vec![0; 8]].concat(),
        "4 bytes of samples, but more",
    );
    assert_refused("a.npy", b"\x93NUMPY\x02\0\xff\xff\xff\xff{}", "claims 4294967307 bytes");
    assert_refused(
        "a.npy",
        &npy_with("{'descr': '|O', 'fortran_order': False, 'shape': ()}"),
        "dtype '|O'",
    );
}

#[test]
fn lying_wav_headers_are_refused() {
    assert_refused("a.wav", &patched_wav(40, &[0, 0, 0, 0x60]), "claims 1610612736 bytes");
    assert_refused("a.wav", &patched_wav(40, &[0; 4]), "not finished");
    assert_refused("a.wav", &patched_wav(40, &[23]), "no whole number");
    assert_refused("a.wav", &patched_wav(22, &[0]), "zero channels");
    assert_refused("a.wav", &patched_wav(24, &[0; 4]), "rate of 0");
    assert_refused("a.wav", &patched_wav(16, &[0, 0, 0, 0x60]), "limit of 64 MiB");
}

#[test]
fn what_is_written_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let samples: Vec<f32> = recording().iter().map(|value| value.re as f32).collect();
    for (name, frames) in
        [("a.npy", Some(4)), ("b.npy", None), ("a.wav", None), ("a.txt", None), ("a.csv", None)]
    {
        let path = folder.path().join(name);
        let mut tags = wav::Tags::default();
        tags.channel_mask = Some(7);
        let metadata = Metadata::Wav(tags.into());
        let options = WriteOptions { rate: Some(8000.0), metadata, ..WriteOptions::default() };
        let contents =
            Contents { kind: f32::KIND, frames, frame_shape: vec![3], fortran_order: false };
        let mut writer =
            Writer::create(&path, Format::from_extension(&path).unwrap(), contents, &options)
                .unwrap();
        samples.chunks(5).for_each(|piece| writer.write(piece).unwrap());
        assert!(!path.exists());
        writer.finish().unwrap();
        let (header, values) = read(name, &fs::read(path).unwrap()).unwrap();
        assert_eq!(values, recording(), "{name}");
        let mask = if let Metadata::Wav(tags) = header.metadata { tags.channel_mask } else { None };
        assert_eq!(header.rate.zip(mask), name.ends_with("wav").then_some((8000.0, 7)));
    }
}

#[test]
fn a_wav_in_a_pipe_warns_once_as_it_passes_4_gib() {
    let options = WriteOptions { rate: Some(8000.0), ..WriteOptions::default() };
    let envelope = wav::Envelope::new(Number::F32, 2, &options).unwrap();
    let warning = |gib: u128| envelope.warning_for_pipe(gib << 30..(gib + 1) << 30);
    assert_eq!([0, 1, 2, 4, 5].map(warning), [None; 5]);
    assert!(warning(3).unwrap().contains("sox"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_read_within_its_size_or_refused_by_name(
        which in 0..ARRAYS.len() + RECORDINGS.len(),
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), prop_oneof![any::<u8>(), Just(0), Just(255), b'0'..=b'9'], 0..3),
            1..5,
        ),
    ) {
        let (name, bytes) = ARRAYS.get(which).map_or_else(|| RECORDINGS[which - ARRAYS.len()].0, |array| array.0);
        let mut bytes = bytes.to_vec();
        for (place, byte, edit) in edits {
            let place = place.index(bytes.len().min(90));
            match edit {
                0 => bytes.insert(place, byte),
                1 => bytes[place] = byte,
                _ => bytes[place..].iter_mut().take(4).for_each(|old| *old = byte),
            }
        }
        match read(name, &bytes) {
            Ok((_, values)) => prop_assert!(values.len() <= bytes.len()),
            Err(error) => prop_assert!(error.contains(name), "{error}"),
        }
    }
}

#[test]
fn utf_16_and_byte_order_marks_are_read() {
    let text = "\u{feff}Größe\r\n0.25\r\n-0.5\r\n";
    let wide = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for bytes in [
        text.into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
        b"Gr\xf6\xdfe\n0.25\n-0.5".into(),
    ] {
        assert_eq!(
            read("taps.txt", &bytes).unwrap().1,
            array![0.25, -0.5].mapv(Complex64::from).into_dyn()
        );
    }
}
