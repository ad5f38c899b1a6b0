//! What is written around the samples of a WAV.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use waveadapter::{FmtChunk, SampleFormat, WavSpec};

use super::tags::{Change, Tags};
use super::{AMBISONIC, PCM, UNKNOWN, chunk, is_padding};
use crate::files::{Metadata, Number, WriteOptions};
use crate::note;

/// A WAV counts its bytes in 32 bits. The rest is room for the format and the chunks' headers.
const MAX_DATA_BYTES: u64 = (1 << 32) - 128;

/// How far a rate may be rounded: about as far as a sound card's clock may be off.
const RATE_TOLERANCE: f64 = 1e-4;

const EXTENSIBLE: u16 = 0xfffe;

pub struct Envelope {
    format: FmtChunk,
    tags: Arc<Tags>,
    change: Change,
    /// The chunks before the samples, and the length of those after.
    metadata: Vec<u8>,
    trailer_bytes: usize,
}

impl Envelope {
    pub fn new(number: Number, channels: usize, options: &WriteOptions) -> Result<Self> {
        let rate = whole_rate(options.output_rate())?;
        let tags = match &options.metadata {
            Metadata::Wav(tags) => tags.clone(),
            Metadata::Design(design) => Tags::of_design(design).into(),
            _ => Arc::default(),
        };
        let sample_format = match number.bytes() {
            2 => SampleFormat::I16,
            3 => SampleFormat::I24_3,
            _ => SampleFormat::F32,
        };
        let channel_mask = tags.channel_mask.filter(|mask| mask.count_ones() as usize == channels);
        let spec = WavSpec { channels, sample_rate: rate as usize, sample_format, channel_mask };
        let mut format = FmtChunk::for_spec(&spec)?;
        if tags.ambisonic_channels == Some(channels) {
            // The valid bits, a mask of no speakers, and the subformat.
            let code = u32::from(sample_format.format_code()).to_le_bytes();
            let bits = format.bits_per_sample.to_le_bytes();
            format.extension = Some([&bits[..], &[0; 4], &code, &AMBISONIC].concat());
            format.format_code = EXTENSIBLE;
        }
        let change = Change { timeline: options.timeline, rate, bits: 8 * number.bytes() };
        let metadata = tags.corrected(&tags.chunks, change);
        Ok(Self { format, tags, change, metadata, trailer_bytes: 0 })
    }

    /// Whether a WAV can count this many bytes of samples.
    fn can_count(&self, data_bytes: u128) -> bool {
        data_bytes + (self.metadata.len() + self.trailer_bytes) as u128 <= MAX_DATA_BYTES.into()
    }

    pub fn check_size(&self, data_bytes: u128) -> Result<()> {
        ensure!(
            self.can_count(data_bytes),
            "its samples take {data_bytes} bytes, past a WAV's limit of 4 GiB; write .npy or raw samples"
        );
        Ok(())
    }

    /// A pipe's header has a placeholder, so the samples may go on past the limit. This is what to say
    /// if they do so within `data_bytes`.
    pub fn warning_for_pipe(&self, data_bytes: Range<u128>) -> Option<&'static str> {
        (self.can_count(data_bytes.start) && !self.can_count(data_bytes.end)).then_some(
            "warning: this WAV passes 4 GiB, more than its header can count. firnace reads it to the end, \
             but sox and others stop here without a message; for those, write raw samples with --format",
        )
    }

    /// Its length does not depend on `frames`, so it can be rewritten once a stream has ended.
    pub fn header(&self, frames: Option<usize>) -> Result<Vec<u8>> {
        let data_bytes = frames.map(|frames| frames as u128 * u128::from(self.format.block_align));
        self.check_size(data_bytes.unwrap_or(0))?;
        let data_bytes = data_bytes.map(|bytes| bytes as u32);

        let word = |length: Option<u32>| length.unwrap_or(UNKNOWN).to_le_bytes();
        let mut chunks = chunk(b"fmt ", &self.format.to_bytes()?);
        if u32::from(self.format.format_code) != PCM {
            chunks.extend(chunk(b"fact", &word(frames.map(|frames| frames as u32))));
        }
        chunks.extend(&self.metadata);
        let others = (12 + chunks.len() + self.trailer_bytes) as u32;
        let riff_bytes = data_bytes.map(|bytes| others + bytes.next_multiple_of(2));
        Ok([b"RIFF", &word(riff_bytes), b"WAVE", &chunks[..], b"data", &word(data_bytes)].concat())
    }

    /// What follows samples whose length is known. The chunks that came late from a pipe are among it
    /// only if the header can be rewritten to count them.
    pub fn trailer(&mut self, data_bytes: usize, can_rewind: bool) -> Vec<u8> {
        let late = self.tags.late.get().filter(|_| can_rewind);
        let chunks = late.map_or(Vec::new(), |late| self.tags.corrected(late, self.change));
        self.trailer_bytes = chunks.len();
        [vec![0; usize::from(is_padding(data_bytes, 1))], chunks].concat()
    }
}

fn whole_rate(exact: Option<f64>) -> Result<u32> {
    let exact = exact.context("a WAV needs a sample rate; give the input's with --rate")?;
    let (rate, error) = (exact.round() as u32, (exact.round() / exact - 1.0).abs());
    ensure!(
        exact < f64::from(u32::MAX) && error <= RATE_TOLERANCE,
        "a WAV cannot have a rate of {exact} Hz; resample --to a whole number, or write .npy"
    );
    if error > 4.0 * f64::EPSILON {
        note!("the rate is {exact} Hz, which a WAV gives as {rate}");
    }
    Ok(rate)
}
