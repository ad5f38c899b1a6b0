//! The header of a WAV file.
//!
//! waveadapter's own reader must seek and knows one byte order, so it gets only the `fmt ` chunk.

use std::io::{Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use waveadapter::{FmtChunk, SampleFormat, WavSpec};

use super::source::Source;
use super::{Encoding, Header, Number};

/// A WAV counts its bytes in 32 bits. The rest is room for the header.
const MAX_DATA_BYTES: u64 = (1 << 32) - 128;

const MAX_METADATA_BYTES: u64 = 64 << 20;

/// The length that ffmpeg writes to a pipe, and that RF64 has in place of each long one.
const UNKNOWN: u32 = u32::MAX;
/// What sox writes, less any part of a frame.
const SOX_UNKNOWN: u64 = 0x7fff_f000;

// Format codes.
const PCM: u32 = 1;
const FLOAT: u32 = 3;

const CUT: &str = "the file is truncated inside its WAV header";

/// What a WAV holds besides its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Audio {
    pub rate: u32,
    /// The speaker of each channel.
    pub channel_mask: Option<u32>,
}

/// What the chunks of a file tell. Offsets count from its start.
struct Chunks {
    big_endian: bool,
    format: Vec<u8>,
    data_start: u64,
    data_bytes: u64,
    /// Where the last chunk ends, or 0 if that is unknown.
    end: u64,
}

/// Leaves `source` at the first sample, and returns that offset.
pub fn read_header(source: &mut Source) -> Result<(Header, u64)> {
    let chunks = walk(source)?;
    let format = parse_format(chunks.format.clone(), chunks.big_endian)?;
    let number = number(&format, chunks.big_endian)?;
    let encoding = Encoding { number, complex: false, big_endian: chunks.big_endian };
    let frames = frames(source, &chunks, format.block_align.into())?;
    let audio = Audio { rate: format.sample_rate, channel_mask: format.channel_mask() };
    let header = Header::new(encoding, frames, &[format.channels.into()]);
    Ok((Header { audio: Some(audio), ..header }, chunks.data_start))
}

fn walk(source: &mut Source) -> Result<Chunks> {
    let [form, riff_bytes, wave] = read_words(source)?;
    ensure!(
        matches!(&form, b"RIFF" | b"RIFX" | b"RF64" | b"BW64") && &wave == b"WAVE",
        "not a WAV file: it does not start with RIFF and WAVE"
    );
    let (big_endian, is_rf64) = (&form == b"RIFX", !form.starts_with(b"RIF"));
    let length = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let mut riff_bytes = Some(length(riff_bytes)).filter(|&bytes| bytes != UNKNOWN).map(u64::from);
    let (mut format, mut data, mut long_data_bytes) = (None, None, None);
    let (mut offset, mut metadata) = (12_u64, 0);
    loop {
        let [id, bytes] = read_words(source)?;
        let bytes = length(bytes);
        offset += 8;
        if &id == b"data" && data.is_none() {
            let bytes = long_data_bytes.filter(|_| bytes == UNKNOWN).unwrap_or(u64::from(bytes));
            data = Some((offset, bytes));
            if format.is_none() {
                let size = source.size().context(
                    "its samples come before their format, so it cannot be read from a pipe",
                )?;
                offset = offset.saturating_add(bytes).min(size).next_multiple_of(2);
                source.seek(SeekFrom::Start(offset))?;
            }
        } else {
            let padded = u64::from(bytes).next_multiple_of(2);
            (offset, metadata) = (offset + padded, metadata + 8 + padded);
            ensure!(
                metadata <= MAX_METADATA_BYTES,
                "the file is damaged, or its metadata passes the limit of {} MiB",
                MAX_METADATA_BYTES >> 20
            );
            let mut body = Vec::new();
            ensure!(source.take(padded).read_to_end(&mut body)? as u64 == padded, CUT);
            match (&id, body.as_chunks().0) {
                (b"ds64", &[riff, data, ..]) if is_rf64 && long_data_bytes.is_none() => {
                    riff_bytes = Some(u64::from_le_bytes(riff));
                    long_data_bytes = Some(u64::from_le_bytes(data));
                }
                (b"fmt ", _) if format.is_none() => format = Some(body),
                _ => {}
            }
        }
        if let Some((data_start, data_bytes)) = data
            && let Some(format) = format
        {
            if offset != data_start {
                source.seek(SeekFrom::Start(data_start))?;
            }
            let end = riff_bytes.map_or(0, |bytes| bytes.saturating_add(8));
            return Ok(Chunks { big_endian, format, data_start, data_bytes, end });
        }
    }
}

fn read_words<const COUNT: usize>(source: &mut Source) -> Result<[[u8; 4]; COUNT]> {
    let mut words = [[0; 4]; COUNT];
    source.read_exact(words.as_flattened_mut()).ok().context(CUT)?;
    Ok(words)
}

fn parse_format(mut body: Vec<u8>, big_endian: bool) -> Result<FmtChunk> {
    if big_endian {
        // The width of each field, up to the code that an extensible header's GUID starts with.
        let mut rest = body.as_mut_slice();
        for width in [2, 2, 4, 4, 2, 2, 2, 2, 4, 4] {
            rest.split_off_mut(..width).unwrap_or_default().reverse();
        }
    }
    let format = FmtChunk::from_bytes(&body).context("the WAV header's format is too short")?;
    ensure!(format.channels > 0, "the WAV header gives zero channels");
    ensure!(format.sample_rate > 0, "the WAV header gives a sample rate of 0");
    Ok(format)
}

fn number(format: &FmtChunk, big_endian: bool) -> Result<Number> {
    let code = match format.sub_format() {
        // sox swaps only the code's two bytes.
        Some([0, 0, low, high, ..]) if big_endian => u32::from_le_bytes([low, high, 0, 0]),
        Some([a, b, c, d, ..]) => u32::from_le_bytes([a, b, c, d]),
        None => format.format_code.into(),
    };
    let (bits, frame) = (format.bits_per_sample, format.block_align);
    // Samples are aligned to the top of their last byte, so fewer bits change nothing.
    // Where whole bytes are spare, writers disagree on the alignment.
    let bytes = usize::from(bits.div_ceil(8));
    let is_packed = bytes * usize::from(format.channels) == frame.into();
    let name = match (code, bits) {
        (PCM, 1..=32) if is_packed => return Ok(Number::pcm(bytes)),
        (FLOAT, 32) if is_packed => return Ok(Number::F32),
        (FLOAT, 64) if is_packed => return Ok(Number::F64),
        (PCM, _) => format!("PCM of {bits} bits in frames of {frame} bytes"),
        (FLOAT, _) => format!("float of {bits} bits in frames of {frame} bytes"),
        (0x02, _) => "Microsoft ADPCM".into(),
        (0x06, _) => "A-law".into(),
        (0x07, _) => "mu-law".into(),
        (0x11, _) => "IMA ADPCM".into(),
        (0x31, _) => "GSM 6.10".into(),
        (0x50, _) => "MPEG audio".into(),
        (0x55, _) => "MP3".into(),
        (0xff, _) => "AAC".into(),
        (0x2000, _) => "AC-3".into(),
        _ => format!("format {code:#x}"),
    };
    bail!("its encoding, {name}, is not read; convert it to 16, 24 or 32-bit PCM or to float")
}

/// A program that cannot go back to its header leaves a placeholder, and the samples run to the end.
fn frames(source: &mut Source, chunks: &Chunks, frame: u64) -> Result<Option<usize>> {
    let &Chunks { data_start, data_bytes: mut bytes, end, .. } = chunks;
    let is_last_chunk = end.saturating_sub(data_start) <= bytes.saturating_add(1);
    if is_last_chunk && [0, UNKNOWN.into(), SOX_UNKNOWN / frame * frame].contains(&bytes) {
        let Some(size) = source.size() else { return Ok(None) };
        bytes = size.saturating_sub(data_start);
        let spare = bytes % frame;
        bytes -= u64::from(is_padding((bytes - spare) as usize, spare as usize));
    } else if bytes == 0 {
        let mut id = Vec::new();
        source.take(4).read_to_end(&mut id)?;
        ensure!(
            id.iter().all(|byte| (b' '..=b'~').contains(byte)),
            "the header claims no samples, but some follow it: the recording was not finished"
        );
    }
    ensure!(
        bytes % frame == 0,
        "it is truncated or damaged: its {bytes} bytes of samples are no whole number of {frame}-byte frames"
    );
    Ok(Some(usize::try_from(bytes / frame)?))
}

/// Whether the `spare` bytes after `data_bytes` only make the chunk's length even.
pub fn is_padding(data_bytes: usize, spare: usize) -> bool {
    spare == 1 && data_bytes % 2 == 1
}

/// Refuses more samples than a WAV can count. Gives their bytes.
pub fn check_size(frames: usize, channels: usize, number: Number) -> Result<u32> {
    let bytes = frames as u128 * channels as u128 * number.bytes() as u128;
    ensure!(
        bytes <= MAX_DATA_BYTES.into(),
        "{frames} frames of {channels} channels take {bytes} bytes, past a WAV's limit of 4 GiB; \
         write .npy or raw samples"
    );
    Ok(bytes as u32)
}

/// Its length does not depend on `frames`, so it can be rewritten once a stream has ended.
pub fn header(
    number: Number,
    frames: Option<usize>,
    channels: usize,
    audio: Audio,
) -> Result<Vec<u8>> {
    let sample_format = match number.bytes() {
        2 => SampleFormat::I16,
        3 => SampleFormat::I24_3,
        _ => SampleFormat::F32,
    };
    let channel_mask = audio.channel_mask.filter(|mask| mask.count_ones() as usize == channels);
    let spec = WavSpec { channels, sample_rate: audio.rate as usize, sample_format, channel_mask };
    let format = FmtChunk::for_spec(&spec)?;
    let data_bytes = frames.map(|frames| check_size(frames, channels, number)).transpose()?;

    let word = |length: Option<u32>| length.unwrap_or(UNKNOWN).to_le_bytes();
    let chunk = |id: &[u8], body: &[u8]| [id, &word(Some(body.len() as u32)), body].concat();
    let mut chunks = chunk(b"fmt ", &format.to_bytes()?);
    if u32::from(format.format_code) != PCM {
        chunks.extend(chunk(b"fact", &word(frames.map(|frames| frames as u32))));
    }
    let riff_bytes = data_bytes.map(|bytes| 12 + chunks.len() as u32 + bytes.next_multiple_of(2));
    Ok([b"RIFF", &word(riff_bytes), b"WAVE", &chunks[..], b"data", &word(data_bytes)].concat())
}
