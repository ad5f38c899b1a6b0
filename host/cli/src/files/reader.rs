//! Opens a file of any format and reads its samples, in pieces or whole.

use std::io::{Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use num_complex::Complex64;

use super::source::Source;
use super::{
    Encoding, Format, Header, Metadata, Number, Purpose, is_standard_stream, npy, sigmf, text, wav,
};
use crate::note;
use crate::value::{Kind, Value};

const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Samples decoded at a time: few enough to stay in cache.
const BLOCK: usize = 1 << 14;

/// An open file whose header has been checked against its size.
pub struct Reader {
    pub name: String,
    pub format: Format,
    pub header: Header,
    source: Source,
    /// The offset of the first sample, in bytes.
    start: u64,
    /// The samples in the file, where known, and the index of the next.
    count: Option<usize>,
    position: usize,
}

impl Reader {
    /// The format is what the first bytes show, else the extension's, else `fallback`.
    pub fn open(path: &Path, fallback: Option<Format>, purpose: Purpose) -> Result<Self> {
        let name = if is_standard_stream(path) {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        Self::open_named(path, fallback, purpose, &name)
            .with_context(|| format!("cannot read {name}"))
    }

    fn open_named(
        path: &Path,
        fallback: Option<Format>,
        purpose: Purpose,
        name: &str,
    ) -> Result<Self> {
        let named = match (Format::from_extension(path), fallback) {
            // Samples without their description are raw.
            (Some(Format::Sigmf), Some(Format::Raw(_)))
                if path != sigmf::meta_path(path) && !sigmf::meta_path(path).exists() =>
            {
                fallback
            }
            (named, _) => named.or(fallback).or(Format::is_dat(path).then_some(Format::TEXT)),
        };
        let is_archive = path.extension().is_some_and(|extension| extension == "sigmf");
        ensure!(
            !is_archive,
            "it is a SigMF archive; unpack it with tar, and name its .sigmf-meta file"
        );
        if named == Some(Format::Sigmf) {
            let (source, header, start) = sigmf::open(path)?;
            return Self::new(name, Format::Sigmf, header, source, start);
        }
        let (mut source, shown) = Source::open(path)?;
        let format = shown.or(named).context(
            "neither its name nor its first bytes show its format; give --format csv, or the type of raw samples",
        )?;
        let (header, start) = match format {
            Format::Npy => npy::read_header(&mut source)?,
            Format::Wav => wav::read_header(&mut source)?,
            Format::Raw(raw) => (Header::of_raw(raw.encoding(), source.size())?, 0),
            _ => (load_text(&mut source, purpose, name)?, 0),
        };
        Self::new(name, format, header, source, start)
    }

    fn new(name: &str, format: Format, header: Header, source: Source, start: u64) -> Result<Self> {
        let (count, size) = (count(&header)?, source.size());
        let reader = Self { name: name.into(), format, header, source, start, count, position: 0 };
        if let Some(size) = size {
            reader.check_length(size.saturating_sub(start))?;
        }
        Ok(reader)
    }

    /// Takes raw samples as frames of `channels`. One channel stays a list.
    pub fn interleave(&mut self, channels: usize) -> Result<()> {
        let Self { name, format, header, .. } = self;
        if matches!(format, Format::Wav | Format::Sigmf) && header.frame_samples() == channels {
            return Ok(());
        }
        ensure!(
            matches!(format, Format::Raw(_)),
            "--channels describes raw samples, but {name} is {format} of shape {}",
            header.shape_text()
        );
        header.interleave(channels).with_context(|| format!("cannot read {name}"))
    }

    /// Takes the channels of a stereo WAV as the parts of complex samples.
    pub fn pair_channels(&mut self) -> Result<()> {
        let Self { name, header, count, .. } = self;
        let channels = header.frame_samples();
        ensure!(channels == 2, "--iq takes a WAV of two channels, but {name} has {channels}");
        (header.encoding.complex, header.frame_shape, *count) = (true, Vec::new(), header.frames);
        Ok(())
    }

    /// Reads an array's integers as PCM. False for those of 64 bits, which no sound has.
    pub fn scale_as_pcm(&mut self) -> bool {
        let Number::Integer(integer) = &mut self.header.encoding.number else { return true };
        integer.scaled = integer.bytes < 8;
        integer.scaled
    }

    /// Bytes that may follow the samples. A WAV may end in other chunks, but a recorder that passed
    /// 4 GiB leaves the length modulo 2^32.
    fn slack(&self) -> u64 {
        if self.format == Format::Wav { u32::MAX.into() } else { 0 }
    }

    /// `held` bytes follow the header.
    fn check_length(&self, held: u64) -> Result<()> {
        let claimed = (self.count.unwrap_or(0) * self.header.encoding.bytes()) as u64;
        ensure!(
            claimed <= held,
            "the file is truncated: its header claims {claimed} bytes of samples, but it holds {held}"
        );
        ensure!(
            held - claimed <= self.slack(),
            "its header describes {claimed} bytes of samples, but more follow it"
        );
        Ok(())
    }

    /// The samples in the file, of all channels. A pipe may not tell.
    pub fn count(&self) -> Option<usize> {
        self.count
    }

    pub fn can_seek(&self) -> bool {
        self.source.size().is_some()
    }

    /// Makes sample `index` the next.
    pub fn seek(&mut self, index: usize) -> Result<()> {
        let offset = SeekFrom::Start(self.start + (index * self.header.encoding.bytes()) as u64);
        self.source.seek(offset).with_context(|| format!("cannot read {}", self.name))?;
        self.position = index;
        Ok(())
    }

    /// Appends the next `wanted` samples, or fewer at the end of the file.
    /// Where the file's length is unknown, it reads whole frames.
    pub fn read<T: Value>(&mut self, wanted: usize, samples: &mut Vec<T>) -> Result<()> {
        self.read_blocks(wanted, samples).with_context(|| format!("cannot read {}", self.name))
    }

    fn read_blocks<T: Value>(&mut self, wanted: usize, samples: &mut Vec<T>) -> Result<()> {
        const TOO_LARGE: &str = "its samples do not fit in memory";
        let (encoding, width) = (self.header.encoding, self.header.encoding.bytes());
        let frame = if self.count.is_some() { 1 } else { self.header.frame_samples() };
        let mut left = self.count.map_or(wanted, |count| wanted.min(count - self.position));
        if self.can_seek() {
            samples.try_reserve(left).context(TOO_LARGE)?;
        }
        let mut bytes = Vec::with_capacity(left.min(BLOCK) * width);
        while left > 0 {
            let block = left.min(BLOCK).next_multiple_of(frame);
            bytes.clear();
            (&mut self.source).take((block * width) as u64).read_to_end(&mut bytes)?;
            let spare = bytes.len() % (frame * width);
            let got = (bytes.len() - spare) / width;
            self.position += got;
            ensure!(
                spare == 0
                    || self.format == Format::Wav && wav::is_padding(self.position * width, spare),
                "it is truncated inside a frame: {spare} stray bytes follow its {} samples",
                self.position
            );
            samples.try_reserve(got).context(TOO_LARGE)?;
            encoding.decode(&mut bytes[..got * width], samples);
            if got < block {
                let Some(count) = self.count else { break };
                bail!("it is truncated: it ends after {} of {count} samples", self.position);
            }
            left = left.saturating_sub(got);
        }
        if !self.can_seek() && self.count == Some(self.position) {
            let chunks = match &self.header.metadata {
                Metadata::Wav(tags) => wav::read_late_chunks(&mut self.source, tags)?,
                _ => 0,
            };
            let rest = chunks + self.source.skip(self.slack() + 1)?;
            self.check_length((self.position * width) as u64 + rest)?;
        }
        Ok(())
    }

    /// The whole array, given the samples that have been read already.
    pub fn read_rest<T: Value>(mut self, mut samples: Vec<T>) -> Result<ArrayD<T>> {
        self.read(usize::MAX, &mut samples)?;
        let shape = IxDyn(&self.header.shape(samples.len())).set_f(self.header.fortran_order);
        Ok(ArrayD::from_shape_vec(shape, samples)?)
    }
}

/// Parses the text, and puts the numbers in its place.
fn load_text(source: &mut Source, purpose: Purpose, name: &str) -> Result<Header> {
    let too_long =
        || format!("text is limited to {} MiB; use .npy or raw samples", MAX_TEXT_BYTES >> 20);
    ensure!(source.size().is_none_or(|size| size <= MAX_TEXT_BYTES), too_long());
    let mut bytes = Vec::new();
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_TEXT_BYTES, too_long());
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);

    let is_binary = text.contains(|c: char| c.is_ascii_control() && !c.is_whitespace());
    let cure = match purpose {
        Purpose::Signal(_) => "raw samples need --format",
        _ => "raw taps need --taps-format",
    };
    let table = text::parse(&text, purpose, |remark| note!("{name}: {remark}"))
        .map_err(|error| if is_binary { anyhow::anyhow!("{error}; {cure}") } else { error })?;
    let text::Table { parts, shape, complex, metadata } = table;
    if is_damaged && matches!(metadata, Metadata::Table(_)) {
        note!("{name} is not UTF-8, so some letters of its header or labels become \u{fffd}");
    }
    drop(text);
    drop(bytes);
    *source = Source::Memory(Cursor::new(bytemuck::cast_slice(&parts).to_vec()));
    let header = Header::of_array(Encoding::native(Kind { double: true, complex }), &shape);
    Ok(Header { metadata, ..header })
}

/// The samples that `header` claims. Also when that is none, no extent may be too large to compute with.
fn count(header: &Header) -> Result<Option<usize>> {
    let Some(frames) = header.frames else { return Ok(None) };
    let mut extents = header.frame_shape.iter().chain([&frames]);
    let bytes =
        extents.try_fold(size_of::<Complex64>(), |bytes, &extent| bytes.checked_mul(extent.max(1)));
    ensure!(
        bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok()),
        "its header claims the shape {}, more than any file holds",
        header.shape_text()
    );
    Ok(Some(frames * header.frame_samples()))
}
