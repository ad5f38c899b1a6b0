//! Opens a file of any format and reads its samples, in pieces or whole.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ndarray::{ArrayD, IxDyn, ShapeBuilder};
use num_complex::Complex64;

use super::{Encoding, Format, Header, is_standard_stream, npy, text, wav};
use crate::value::{Kind, Value};

const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Samples decoded at a time: few enough to stay in cache.
const BLOCK: usize = 1 << 14;

enum Source {
    File(BufReader<File>),
    Pipe(Box<dyn Read>),
    Memory(Cursor<Vec<u8>>),
}

impl Source {
    fn bytes(&mut self) -> &mut dyn Read {
        match self {
            Self::File(file) => file,
            Self::Pipe(pipe) => pipe,
            Self::Memory(memory) => memory,
        }
    }
}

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
    /// The format is the extension's, else `fallback`, else what the first bytes show.
    pub fn open(path: &Path, fallback: Option<Format>) -> Result<Self> {
        let name = if is_standard_stream(path) {
            "standard input".into()
        } else {
            path.display().to_string()
        };
        Self::open_named(path, fallback, &name).with_context(|| format!("cannot read {name}"))
    }

    fn open_named(path: &Path, fallback: Option<Format>, name: &str) -> Result<Self> {
        let (mut source, size) = open_source(path)?;
        let format = match (Format::from_extension(path), fallback) {
            (Some(format), _) | (None, Some(format @ Format::Raw(_))) => format,
            (None, _) => sniff(&mut source)?
                .or(fallback)
                .context("it is not .npy, .wav, .txt or .csv; for raw samples, name their type with --format")?,
        };
        let (header, start) = match (format, &mut source, size) {
            (Format::Npy, source, _) => npy::read_header(source.bytes())?,
            (Format::Wav, Source::File(file), Some(size)) => wav::read_header(file, size)?,
            (Format::Wav, ..) => {
                bail!("a WAV cannot come from a pipe; send raw samples, with --format")
            }
            (Format::Raw(raw), _, size) => (raw_header(raw.encoding(), size)?, 0),
            (Format::Text { .. }, source, size) => (load_text(source, size, name)?, 0),
        };
        let count =
            header.shape.as_deref().map(|shape| count(shape, header.encoding)).transpose()?;
        if let (Format::Npy, Some(count), Some(size)) = (format, count, size) {
            let (claimed, held) =
                ((count * header.encoding.bytes()) as u64, size.saturating_sub(start));
            ensure!(
                claimed <= held,
                "the file is truncated: its header claims {claimed} bytes of samples, but it holds {held}"
            );
            ensure!(
                claimed == held,
                "its header describes {claimed} bytes of samples, but {held} follow it"
            );
        }
        Ok(Self { name: name.into(), format, header, source, start, count, position: 0 })
    }

    /// The samples in the file, of all channels. Unknown for raw samples in a pipe.
    pub fn count(&self) -> Option<usize> {
        self.count
    }

    pub fn can_seek(&self) -> bool {
        !matches!(self.source, Source::Pipe(_))
    }

    /// Makes sample `index` the next.
    pub fn seek(&mut self, index: usize) -> Result<()> {
        let offset = SeekFrom::Start(self.start + (index * self.header.encoding.bytes()) as u64);
        match &mut self.source {
            Source::File(file) => file.seek(offset),
            Source::Memory(memory) => memory.seek(offset),
            Source::Pipe(_) => Err(io::ErrorKind::NotSeekable.into()),
        }
        .with_context(|| format!("cannot read {}", self.name))?;
        self.position = index;
        Ok(())
    }

    /// Appends the next `wanted` samples, or fewer at the end of the file.
    pub fn read<T: Value>(&mut self, wanted: usize, samples: &mut Vec<T>) -> Result<()> {
        self.read_blocks(wanted, samples).with_context(|| format!("cannot read {}", self.name))
    }

    fn read_blocks<T: Value>(&mut self, wanted: usize, samples: &mut Vec<T>) -> Result<()> {
        const TOO_LARGE: &str = "its samples do not fit in memory";
        let encoding = self.header.encoding;
        let mut left = self.count.map_or(wanted, |count| wanted.min(count - self.position));
        if self.can_seek() {
            samples.try_reserve(left).context(TOO_LARGE)?;
        }
        let mut bytes = Vec::with_capacity(left.min(BLOCK) * encoding.bytes());
        while left > 0 {
            let block = left.min(BLOCK);
            bytes.clear();
            self.source.bytes().take((block * encoding.bytes()) as u64).read_to_end(&mut bytes)?;
            let (got, spare) = (bytes.len() / encoding.bytes(), bytes.len() % encoding.bytes());
            self.position += got;
            ensure!(
                spare == 0,
                "it is truncated: {spare} stray bytes follow its {} samples",
                self.position
            );
            samples.try_reserve(got).context(TOO_LARGE)?;
            encoding.decode(&mut bytes, samples);
            if got < block {
                let Some(count) = self.count else { break };
                bail!("it is truncated: it ends after {} of {count} samples", self.position);
            }
            left -= got;
        }
        Ok(())
    }

    /// The whole array, given the samples that have been read already.
    pub fn read_rest<T: Value>(&mut self, mut samples: Vec<T>) -> Result<ArrayD<T>> {
        self.read(usize::MAX, &mut samples)?;
        let shape = self.header.shape.clone().unwrap_or(vec![samples.len()]);
        Ok(ArrayD::from_shape_vec(IxDyn(&shape).set_f(self.header.fortran_order), samples)?)
    }
}

/// A small file read whole: taps or coefficients.
pub struct Numbers {
    pub name: String,
    pub values: ArrayD<Complex64>,
    pub complex: bool,
    /// A WAV's sample rate.
    pub rate: Option<u32>,
}

impl Numbers {
    /// A WAV gives a row for each channel, or a list if it has only one.
    pub fn read(path: &Path, what: &str, limit: usize) -> Result<Self> {
        let mut reader = Reader::open(path, Some(Format::TEXT))?;
        let count = reader.count.unwrap_or_default();
        ensure!(count > 0, "{} holds no {what}: it is empty", reader.name);
        ensure!(count <= limit, "{} holds {count} {what}; the limit is {limit}", reader.name);
        let mut values = reader.read_rest(Vec::new())?;
        if reader.header.audio.is_some() && values.shape()[1] == 1 {
            values = values.into_shape_with_order(IxDyn(&[count]))?;
        } else if reader.header.audio.is_some() {
            values = values.reversed_axes();
        }
        let Reader { name, header, .. } = reader;
        Ok(Self {
            name,
            values,
            complex: header.kind().complex,
            rate: header.audio.map(|audio| audio.rate),
        })
    }
}

/// Also gives the size, unless it is a pipe.
fn open_source(path: &Path) -> Result<(Source, Option<u64>)> {
    if is_standard_stream(path) {
        return Ok((Source::Pipe(Box::new(io::stdin().lock())), None));
    }
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder");
    let file = BufReader::new(file);
    Ok(if metadata.is_file() {
        (Source::File(file), Some(metadata.len()))
    } else {
        (Source::Pipe(Box::new(file)), None)
    })
}

fn sniff(source: &mut Source) -> Result<Option<Format>> {
    let Source::File(file) = source else { return Ok(None) };
    let start = io::BufRead::fill_buf(file)?;
    let is_wav = start.get(8..12) == Some(b"WAVE");
    Ok(start.starts_with(npy::MAGIC).then_some(Format::Npy).or(is_wav.then_some(Format::Wav)))
}

fn raw_header(encoding: Encoding, size: Option<u64>) -> Result<Header> {
    let Some(size) = size else { return Ok(Header::new(encoding, None)) };
    let sample = encoding.bytes() as u64;
    ensure!(
        size % sample == 0,
        "its {size} bytes are no whole number of {sample}-byte samples: it is truncated, or --format is wrong"
    );
    Ok(Header::new(encoding, Some(vec![usize::try_from(size / sample)?])))
}

/// Parses the text, and puts the numbers in its place.
fn load_text(source: &mut Source, size: Option<u64>, name: &str) -> Result<Header> {
    let too_long =
        || format!("text is limited to {} MiB; use .npy or raw samples", MAX_TEXT_BYTES >> 20);
    ensure!(size.is_none_or(|size| size <= MAX_TEXT_BYTES), too_long());
    let mut bytes = Vec::new();
    source.bytes().take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_TEXT_BYTES, too_long());

    let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    drop(bytes);
    let table = text::parse(text, |remark| crate::note!("{name}: {remark}"))?;
    *source = Source::Memory(Cursor::new(bytemuck::cast_slice(&table.parts).to_vec()));
    let kind = Kind { double: true, complex: table.complex };
    Ok(Header::new(Encoding::native(kind), Some(table.shape)))
}

/// The samples in `shape`. Also when that is none, no extent may be too large to compute with.
fn count(shape: &[usize], encoding: Encoding) -> Result<usize> {
    let widest = encoding.bytes().max(size_of::<Complex64>());
    let bytes = shape.iter().try_fold(widest, |bytes, &extent| bytes.checked_mul(extent.max(1)));
    ensure!(
        bytes.is_some_and(|bytes| isize::try_from(bytes).is_ok()),
        "its header claims the shape {shape:?}, more than any file holds"
    );
    Ok(shape.iter().product())
}
