//! The header of a WAV file.
//!
//! waveadapter's own reader must seek and knows one byte order, so it gets only the `fmt ` chunk.

mod tags;
mod write;

use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use waveadapter::{Chunk, FmtChunk};

use super::source::Source;
use super::{Encoding, Header, Metadata, Number};
use crate::note;
pub use tags::Tags;
pub use write::Envelope;

const MAX_METADATA_BYTES: u64 = 64 << 20;

/// The length that ffmpeg writes to a pipe, and that RF64 has in place of each long one.
const UNKNOWN: u32 = u32::MAX;
/// What programs write to a pipe, whole or less any part of a frame. After ffmpeg's come three of sox's,
/// and those of arecord, LAME and GStreamer.
const PLACEHOLDERS: [u32; 8] =
    [0, UNKNOWN, 0x7fff_f000, 0xffff_fffc, 0xffff_fff8, 0x8000_0000, 0x7fff_ffff, 0x7fff_0000];

// Format codes.
const PCM: u32 = 1;
const FLOAT: u32 = 3;

/// What follows the format code in the GUID of Ambisonic B-format.
const AMBISONIC: [u8; 12] = *b"\x21\x07\xd3\x11\x86\x44\xc8\xc1\xca\0\0\0";

const CUT: &str = "the file is truncated inside its WAV header";

/// What the chunks of a file tell. Offsets count from its start.
struct Chunks {
    big_endian: bool,
    format: Vec<u8>,
    /// The others that were passed on the way.
    others: Vec<Chunk>,
    /// Where that way ended.
    walked: u64,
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
    let (channels, frame) = (usize::from(format.channels), u64::from(format.block_align));
    let frames = frames(source, &chunks, frame)?;
    let Chunks { big_endian, mut others, walked, data_start, .. } = chunks;
    if let (Some(size), Some(frames)) = (source.size(), frames) {
        let data_end = data_start.saturating_add(frames as u64 * frame);
        if data_end < size {
            source.seek(SeekFrom::Start(data_end.max(walked)))?;
            others.extend(read_trailer(source, big_endian)?.0);
            source.seek(SeekFrom::Start(data_start))?;
        }
    }
    let is_ambisonic = format.sub_format().is_some_and(|guid| guid.ends_with(&AMBISONIC));
    let tags = Tags {
        channel_mask: format.channel_mask(),
        ambisonic_channels: is_ambisonic.then_some(channels),
        big_endian,
        chunks: others,
        ..Tags::default()
    };
    let header = Header::new(Encoding::new(number, false, big_endian), frames, &[channels]);
    let (rate, metadata) = (Some(format.sample_rate.into()), Metadata::Wav(Arc::new(tags)));
    Ok((Header { rate, metadata, ..header }, data_start))
}

/// Reads the chunks that follow the samples of a pipe into `tags`, and tells how many bytes that took.
pub fn read_late_chunks(source: &mut Source, tags: &Tags) -> Result<u64> {
    let (chunks, bytes) = read_trailer(source, tags.big_endian)?;
    tags.late.get_or_init(|| chunks);
    Ok(bytes)
}

/// The chunks after the samples, and the bytes that were read. Damage there loses no samples, so it is
/// only noted.
fn read_trailer(source: &mut Source, big_endian: bool) -> Result<(Vec<Chunk>, u64)> {
    let length = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let (mut bytes, mut chunks) = (Vec::new(), Vec::new());
    source.take(MAX_METADATA_BYTES).read_to_end(&mut bytes)?;
    let mut rest = bytes.as_slice();
    loop {
        // Not every program pads a chunk of odd length.
        rest = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
        let Some((&[id, size], _)) = rest.as_chunks().0.split_first_chunk() else { break };
        let Some((body, after)) = rest[8..].split_at_checked(length(size) as usize) else { break };
        chunks.push(Chunk { id, data: body.into() });
        rest = after;
    }
    if rest.len() > 1 {
        let start = rest[..rest.len().min(4)].escape_ascii();
        note!(
            "what follows the WAV's samples from \"{start}\" on is no whole chunk, and is dropped"
        );
    }
    Ok((chunks, bytes.len() as u64))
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
    let (mut offset, mut metadata, mut others) = (12_u64, 0, Vec::new());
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
                _ => {
                    body.truncate(bytes as usize);
                    others.push(Chunk { id, data: body });
                }
            }
        }
        if let Some((data_start, data_bytes)) = data
            && let Some(format) = format
        {
            if offset != data_start {
                source.seek(SeekFrom::Start(data_start))?;
            }
            let end = riff_bytes.map_or(0, |bytes| bytes.saturating_add(8));
            return Ok(Chunks {
                big_endian,
                format,
                others,
                walked: offset,
                data_start,
                data_bytes,
                end,
            });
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
    let is_packed = bytes * usize::from(format.channels) == usize::from(frame);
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
    let is_placeholder = |&whole: &u64| bytes == whole || bytes == whole / frame * frame;
    if is_last_chunk && PLACEHOLDERS.map(u64::from).iter().any(is_placeholder) {
        let Some(size) = source.size() else { return Ok(None) };
        bytes = size.saturating_sub(data_start);
        let spare = bytes % frame;
        bytes -= u64::from(is_padding((bytes - spare) as usize, spare as usize));
    } else if bytes == 0 {
        let id = source.peek(4)?;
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

fn chunk(id: &[u8; 4], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}
