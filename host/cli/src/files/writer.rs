//! Writes samples in any format, in pieces or whole.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::destination::Destination;
use super::{Audio, Encoding, Format, Number, RawFormat, is_standard_stream, npy, wav};
use crate::note;
use crate::value::{Kind, Value};

/// Samples encoded at a time.
const BLOCK: usize = 1 << 16;

/// What will be written: frames of one shape, one after another.
#[derive(Clone, Debug)]
pub struct Contents {
    pub kind: Kind,
    /// What to store in place of the format's floats.
    pub number: Option<Number>,
    /// Unknown while the input is a pipe.
    pub frames: Option<usize>,
    /// Empty for a list of single samples.
    pub frame_shape: Vec<usize>,
    /// A .npy file gets its axes in reverse, so that the frames run along the last.
    pub fortran_order: bool,
    pub audio: Option<Audio>,
}

impl Contents {
    fn frame_samples(&self) -> usize {
        self.frame_shape.iter().product()
    }

    /// How `format` stores the samples, if it can hold them.
    fn encoding(&self, format: Format) -> Result<Encoding> {
        let axes = 1 + self.frame_shape.len();
        let raw = match format {
            Format::Wav => RawFormat::F32,
            Format::Raw(raw) => raw,
            Format::Npy | Format::Text { .. } => RawFormat::of(self.kind),
        };
        let floats = raw.encoding();
        ensure!(
            axes <= 2 || matches!(format, Format::Npy | Format::Raw(_)),
            "{format} cannot hold an array of {axes} axes; write .npy"
        );
        ensure!(
            floats.complex || !self.kind.complex,
            "the result is complex, which {format} cannot hold; write .npy, or --format cf32 or cf64"
        );
        ensure!(
            !(format == Format::Npy && self.kind.complex && self.number.is_some()),
            "the result is complex, which {format} holds only as floats; write raw samples, or leave out --output-type"
        );
        Ok(Encoding { number: self.number.unwrap_or(floats.number), ..floats })
    }

    fn header(&self, format: Format, encoding: Encoding) -> Result<Vec<u8>> {
        match format {
            Format::Npy => {
                let mut shape = [&[self.frames.unwrap_or(0)], self.frame_shape.as_slice()].concat();
                if self.fortran_order {
                    shape.reverse();
                }
                Ok(npy::header(encoding, &shape, self.fortran_order))
            }
            Format::Wav => {
                let audio = self
                    .audio
                    .context("a WAV needs a sample rate; give the input's with --rate")?;
                wav::header(encoding.number, self.frames, self.frame_samples(), audio)
            }
            Format::Raw(_) | Format::Text { .. } => Ok(Vec::new()),
        }
    }
}

/// An output file. Dropped before [`Writer::finish`], it leaves no trace.
pub struct Writer {
    name: String,
    format: Format,
    contents: Contents,
    encoding: Encoding,
    destination: Destination,
    written: usize,
    clipped: usize,
}

impl Writer {
    /// Refuses at once what `format` cannot hold.
    pub fn create(path: &Path, format: Format, contents: Contents) -> Result<Self> {
        let name = if is_standard_stream(path) {
            "standard output".into()
        } else {
            path.display().to_string()
        };
        let context = format!("cannot write {name}");
        Self::start(path, name, format, contents).context(context)
    }

    fn start(path: &Path, name: String, format: Format, contents: Contents) -> Result<Self> {
        let encoding = contents.encoding(format)?;
        let header = contents.header(format, encoding)?;
        let mut destination = Destination::create(path)?;
        ensure!(
            format != Format::Npy || contents.frames.is_some() || destination.can_rewind(),
            "a .npy file starts with its length, which IN does not tell, so it cannot go to a pipe; \
             write a file, a WAV or raw samples"
        );
        destination.write(&header)?;
        Ok(Self { name, format, contents, encoding, destination, written: 0, clipped: 0 })
    }

    pub fn write<T: Value>(&mut self, samples: &[T]) -> Result<()> {
        let mut bytes = Vec::new();
        for block in samples.chunks(BLOCK) {
            bytes.clear();
            match self.format {
                Format::Text { separator } => self.print(block, separator, &mut bytes)?,
                _ => self.clipped += self.encoding.encode(block, &mut bytes),
            }
            self.written += block.len();
            self.put(&bytes).with_context(|| format!("cannot write {}", self.name))?;
        }
        Ok(())
    }

    /// A frame to a line, each number with the fewest digits that read back as itself.
    fn print<T: Value>(&self, samples: &[T], separator: char, text: &mut Vec<u8>) -> Result<()> {
        let columns = self.contents.frame_samples();
        let digits = |part: f64| {
            if T::KIND.double { format!("{part:?}") } else { format!("{:?}", part as f32) }
        };
        for (count, sample) in (self.written + 1..).zip(samples) {
            let value = sample.to_wide();
            write!(text, "{}", digits(value.re))?;
            if T::KIND.complex {
                let sign = if value.im.is_sign_negative() { '-' } else { '+' };
                write!(text, "{sign}{}j", digits(value.im.abs()))?;
            }
            write!(text, "{}", if count % columns == 0 { '\n' } else { separator })?;
        }
        Ok(())
    }

    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        // On a pipe the header keeps its placeholder, which sets no limit.
        if self.format == Format::Wav && self.destination.can_rewind() {
            let channels = self.contents.frame_samples();
            wav::check_size(self.written.div_ceil(channels), channels, self.encoding.number)?;
        }
        Ok(self.destination.write(bytes)?)
    }

    /// Completes the file and puts it in place.
    pub fn finish(self) -> Result<()> {
        let context = format!("cannot write {}", self.name);
        self.complete().context(context)
    }

    fn complete(mut self) -> Result<()> {
        let frame = self.contents.frame_samples();
        if let Some(frames) = self.contents.frames {
            ensure!(
                self.written == frames * frame,
                "{} of {} samples were made",
                self.written,
                frames * frame
            );
        }
        let learns_length = self.contents.frames.is_none() && self.destination.can_rewind();
        let has_length = learns_length || self.contents.frames.is_some();
        let data_bytes = self.written * self.encoding.bytes();
        if self.format == Format::Wav && has_length && wav::is_padding(data_bytes, 1) {
            self.destination.write(&[0])?;
        }
        if learns_length {
            self.contents.frames = Some(self.written / frame);
            self.destination.rewind()?;
            self.destination.write(&self.contents.header(self.format, self.encoding)?)?;
        }
        self.destination.commit()?;
        if self.clipped > 0 {
            note!(
                "warning: {} of {} samples were clipped in {}; lower the gain, or leave out --output-type",
                self.clipped,
                self.written,
                self.name
            );
        }
        Ok(())
    }
}
