//! The chunks of a WAV besides its samples.

use std::io::Cursor;

use waveadapter::header::read_wav_header;
use waveadapter::{AdtlEntry, AdtlList, Bext, Chunk, Cue, CuePoint, SampleLoop, Smpl};

use crate::workbench::Workbench;

fn chunk(id: &[u8; 4], data: &[u8]) -> Chunk {
    Chunk { id: *id, data: data.into() }
}

/// A bench with x.wav, which has these chunks around 100 silent frames at 48 kHz.
fn with_chunks(channels: usize, before: &[Chunk], after: &[Chunk]) -> Workbench {
    let bench = Workbench::new();
    bench.write_wav("x.wav", 48_000, channels, &vec![0; 100 * channels]);
    let bytes = |chunks: &[Chunk]| -> Vec<u8> {
        let one = |Chunk { id, data }: &Chunk| {
            [id, &(data.len() as u32).to_le_bytes(), &data[..], &[0][..data.len() % 2]].concat()
        };
        chunks.iter().flat_map(one).collect()
    };
    let plain = bench.read("x.wav");
    let body = [b"WAVE", &bytes(before)[..], &plain[12..], &bytes(after)].concat();
    bench.write("x.wav", [b"RIFF", &(body.len() as u32).to_le_bytes(), &body[..]].concat());
    bench
}

fn chunks_of(wav: &[u8]) -> Vec<Chunk> {
    assert_eq!(wav[4..8], (wav.len() as u32 - 8).to_le_bytes());
    read_wav_header(Cursor::new(wav)).unwrap().chunks().cloned().collect()
}

/// Each chunk that counts samples, for a file whose rate is `scale` times 16 kHz.
fn timed(scale: u32, bits: u32, history: &str) -> Vec<Chunk> {
    let (rate, midnight) = (16_000 * scale, 2_000_000_000 * u64::from(scale));
    let (high, low) = (midnight >> 32, midnight as u32);
    let xml = format!(
        "<BWFXML><NOTE>é &lt;48000&gt;</NOTE><FILE_SAMPLE_RATE>{rate}</FILE_SAMPLE_RATE>\
         <AUDIO_BIT_DEPTH>{bits}</AUDIO_BIT_DEPTH><DIGITIZER_SAMPLE_RATE>48000</DIGITIZER_SAMPLE_RATE>\
         <TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO>{low}</TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO>\
         <TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI>{high}</TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI>\
         <TIMESTAMP_SAMPLE_RATE>{rate}</TIMESTAMP_SAMPLE_RATE><SYNC_POINT_LOW>{scale}</SYNC_POINT_LOW></BWFXML>"
    );
    let region = AdtlEntry::LabeledText {
        cue_id: 1,
        sample_length: 5 * scale,
        purpose: *b"rgn ",
        country: 0,
        language: 0,
        dialect: 0,
        code_page: 0,
        text: "verse".into(),
    };
    let loops = vec![SampleLoop::forward(1, 10 * scale, 20 * scale - 1)];
    vec![
        Bext { time_reference: midnight, coding_history: history.into(), ..Bext::new() }.to_chunk(),
        chunk(b"iXML", xml.as_bytes()),
        Cue { points: vec![CuePoint::at(1, 10 * scale)] }.to_chunk(),
        AdtlList { entries: vec![AdtlEntry::Label { cue_id: 1, text: "go".into() }, region] }
            .to_chunk(),
        Smpl { loops, sample_period: 1_000_000_000 / rate, ..Smpl::new() }.to_chunk(),
    ]
}

#[test]
fn tags_reach_the_output_and_other_chunks_are_named() {
    let list = chunk(b"LIST", b"INFOINAM\x04\0\0\0G\xf6\xdf\0");
    let id3 = chunk(b"id3 ", b"ID3\x03\0");
    let before = [list.clone(), chunk(b"JUNK", &[0; 4]), chunk(b"PEAK", &[1; 8])];
    let bench = with_chunks(1, &before, &[chunk(b"acid", &[1; 3]), id3.clone()]);
    for (flags, kept) in
        [("x.wav -o y.wav", 2), ("- -o y.wav", 2), ("x.wav -o -", 2), ("- -o -", 1)]
    {
        let output = bench.pipe(&format!("resample --down 2 {flags}"), &bench.read("x.wav"));
        let wav = if flags.ends_with('-') { output.stdout } else { bench.read("y.wav") };
        assert_eq!(chunks_of(&wav), [list.clone(), id3.clone()][..kept], "{flags}");
        let said = String::from_utf8(output.stderr).unwrap();
        let named = ["PEAK", "acid", "id3", "LIST", "JUNK"].map(|id| said.contains(id));
        assert_eq!(named, [true, true, kept == 1, false, false], "{flags}: {said}");
    }
    assert!(bench.run("resample x.wav -o y.npy").1.contains("\"LIST\""));
}

#[test]
fn times_and_markers_follow_the_rate() {
    let original = timed(3, 16, "A=PCM\r\n");
    let bench = with_chunks(1, &original[..2], &original[2..]);
    bench.run("resample x.wav --to 16000 -o y.wav");
    assert_eq!(
        chunks_of(&bench.read("y.wav")),
        timed(1, 32, "A=PCM\r\nA=PCM,F=16000,W=32,T=firnace\r\n")
    );
    bench.run("resample x.wav --output-type i16 -o y.wav");
    assert_eq!(chunks_of(&bench.read("y.wav")), original);

    bench.write("h.txt", "1 2 3 2 1");
    bench.run("convolve x.wav --taps h.txt --mode valid -o y.wav");
    let chunks = chunks_of(&bench.read("y.wav"));
    assert_eq!(Bext::from_chunk(&chunks[0]).unwrap().time_reference, 6_000_000_002);
    assert_eq!(Cue::from_chunk(&chunks[2]).unwrap().points[0].sample_offset, 28);
}

#[test]
fn damaged_chunks_lose_no_samples() {
    let whole = timed(3, 16, "");
    for len in [0, 5, 13, 30, 50] {
        let cut: Vec<_> = whole
            .iter()
            .map(|Chunk { id, data }| chunk(id, &data[..len.min(data.len())]))
            .collect();
        let bench = with_chunks(1, &cut, &[]);
        bench.write("x.wav", [&bench.read("x.wav")[..], b"TAGsome title"].concat());
        assert!(bench.run("resample x.wav --down 2 -o y.wav").1.contains("\"TAGs\""));
        assert_eq!(bench.read_wav("y.wav"), (24_000, 1, vec![0.0; 50]));
    }
}

#[test]
fn ambisonic_channels_stay_ambisonic() {
    let guid =
        |code: u8| [&[code, 0, 0, 0][..], b"\x21\x07\xd3\x11\x86\x44\xc8\xc1\xca\0\0\0"].concat();
    let plain = with_chunks(4, &[], &[]).read("x.wav");
    let format = [&[0xfe, 0xff], &plain[22..36], &[22, 0, 16, 0, 0, 0, 0, 0], &guid(1)].concat();
    // The first format chunk is the one that counts.
    let bench = with_chunks(4, &[chunk(b"fmt ", &format)], &[]);
    for (flags, code) in [("", 3), ("--output-type i24", 1)] {
        bench.run(&format!("resample x.wav --to 24000 {flags} -o y.wav"));
        let format = read_wav_header(Cursor::new(bench.read("y.wav"))).unwrap().fmt;
        assert_eq!((format.sub_format().unwrap().to_vec(), format.channels), (guid(code), 4));
    }
}
