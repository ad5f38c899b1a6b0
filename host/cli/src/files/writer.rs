//! Writes samples in any format, in pieces or whole.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::destination::Destination;
use super::text::Printer;
use super::{
    Encoding, Format, Metadata, Number, RawFormat, Timeline, is_standard_stream, npy, sigmf, wav,
};
use crate::note;
use crate::value::{Kind, Value};

/// Samples encoded at a time.
const BLOCK: usize = 1 << 16;

/// What will be written: frames of one shape, one after another.
#[derive(Clone, Debug)]
pub struct Contents {
    pub kind: Kind,
    /// Unknown while the input is a pipe.
    pub frames: Option<usize>,
    /// Empty for a list of single samples.
    pub frame_shape: Vec<usize>,
    /// A .npy file gets its axes in reverse, so that the frames run along the last.
    pub fortran_order: bool,
}

/// How samples are stored, and what is carried over from the input.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// What to store in place of the format's floats.
    pub number: Option<Number>,
    pub gain_db: f64,
    /// A WAV holds complex samples as two channels.
    pub iq: bool,
    /// Text takes its format's separator, not the input's.
    pub changes_separator: bool,
    /// The input's.
    pub rate: Option<f64>,
    pub metadata: Metadata,
    pub timeline: Timeline,
    /// How far every frequency was moved up: in hertz, if there is a rate.
    pub shift: f64,
}

impl WriteOptions {
    pub(super) fn output_rate(&self) -> Option<f64> {
        self.rate.map(|rate| self.timeline.rate(rate))
    }
}

impl Contents {
    fn frame_samples(&self) -> usize {
        self.frame_shape.iter().product()
    }

    /// How `format` stores the samples, if it can hold them.
    fn encoding(&self, format: Format, options: &WriteOptions) -> Result<Encoding> {
        let axes = 1 + self.frame_shape.len();
        let raw = match format {
            Format::Wav if options.iq && self.kind.complex => RawFormat::Cf32,
            Format::Wav => RawFormat::F32,
            Format::Raw(raw) => raw,
            Format::Npy | Format::Sigmf | Format::Text { .. } => RawFormat::of(self.kind),
        };
        let floats = raw.encoding();
        ensure!(
            axes <= 2 || matches!(format, Format::Npy | Format::Raw(_)),
            "{format} cannot hold an array of {axes} axes; write .npy"
        );
        ensure!(
            floats.complex || !self.kind.complex,
            "the result is complex, which {format} cannot hold; write .npy, .cf32 or .cf64, or a WAV with --iq"
        );
        ensure!(
            !(format == Format::Wav && floats.complex && self.frame_samples() != 1),
            "a WAV with --iq holds one complex channel, not {}; write .npy or SigMF",
            self.frame_samples()
        );
        ensure!(
            !(format == Format::Npy && self.kind.complex && options.number.is_some()),
            "the result is complex, which {format} holds only as floats; write raw samples, or leave out --output-type"
        );
        Ok(Encoding { number: options.number.unwrap_or(floats.number), ..floats })
    }
}

/// What a format needs besides the samples.
enum Container {
    Raw,
    Npy,
    Wav(wav::Envelope),
    /// The .sigmf-meta file, which is complete.
    Sigmf(Destination),
    Text(Printer),
}

impl Container {
    fn new(
        path: &Path,
        format: Format,
        contents: &Contents,
        encoding: Encoding,
        options: &WriteOptions,
    ) -> Result<Self> {
        let channels = contents.frame_samples();
        Ok(match format {
            Format::Raw(_) => Self::Raw,
            Format::Npy => Self::Npy,
            Format::Wav => {
                let channels = channels << usize::from(encoding.complex);
                Self::Wav(wav::Envelope::new(encoding.number, channels, options)?)
            }
            Format::Sigmf => {
                let description = sigmf::Description::of_output(encoding, channels, options)?;
                let mut meta = Destination::create(&sigmf::meta_path(path))?;
                meta.write(description.to_json().as_bytes())?;
                Self::Sigmf(meta)
            }
            Format::Text { separator } => {
                let shape = [contents.frames.unwrap_or(0), channels];
                Self::Text(Printer::new(shape, separator, options)?)
            }
        })
    }

    fn header(&self, contents: &Contents, encoding: Encoding) -> Result<Vec<u8>> {
        match self {
            Self::Npy => {
                let mut shape =
                    [&[contents.frames.unwrap_or(0)], &contents.frame_shape[..]].concat();
                if contents.fortran_order {
                    shape.reverse();
                }
                Ok(npy::header(encoding, &shape, contents.fortran_order))
            }
            Self::Wav(envelope) => envelope.header(contents.frames),
            Self::Text(printer) => Ok(printer.heading().into()),
            Self::Raw | Self::Sigmf(_) => Ok(Vec::new()),
        }
    }
}

/// An output file. Dropped before [`Writer::finish`], it leaves no trace.
pub struct Writer {
    name: String,
    contents: Contents,
    encoding: Encoding,
    container: Container,
    destination: Destination,
    metadata: Metadata,
    gain: f64,
    written: usize,
    clipped: usize,
    /// The largest magnitude in a WAV.
    peak: f64,
}

impl Writer {
    /// Refuses at once what `format` cannot hold.
    pub fn create(
        path: &Path,
        format: Format,
        contents: Contents,
        options: &WriteOptions,
    ) -> Result<Self> {
        let name = if is_standard_stream(path) {
            "standard output".into()
        } else {
            path.display().to_string()
        };
        let context = format!("cannot write {name}");
        Self::start(path, name, format, contents, options).context(context)
    }

    fn start(
        path: &Path,
        name: String,
        format: Format,
        contents: Contents,
        options: &WriteOptions,
    ) -> Result<Self> {
        let encoding = contents.encoding(format, options)?;
        let container = Container::new(path, format, &contents, encoding, options)?;
        let header = container.header(&contents, encoding)?;
        let path = if format == Format::Sigmf { &sigmf::data_path(path) } else { path };
        let mut destination = Destination::create(path)?;
        ensure!(
            format != Format::Npy || contents.frames.is_some() || destination.can_rewind(),
            "a .npy file starts with its length, which IN does not tell, so it cannot go to a pipe; \
             write a file, a WAV or raw samples"
        );
        destination.write(&header)?;
        note_lost(&name, options.metadata.lost_in(format));
        let (metadata, gain) = (options.metadata.clone(), 10_f64.powf(options.gain_db / 20.0));
        Ok(Self {
            name,
            contents,
            encoding,
            container,
            destination,
            metadata,
            gain,
            written: 0,
            clipped: 0,
            peak: 0.0,
        })
    }

    pub fn write<T: Value>(&mut self, samples: &[T]) -> Result<()> {
        let (mut bytes, mut scaled) = (Vec::new(), Vec::new());
        for mut block in samples.chunks(BLOCK) {
            if self.gain != 1.0 {
                scaled.clear();
                scaled
                    .extend(block.iter().map(|sample| T::from_wide(sample.to_wide() * self.gain)));
                block = &scaled;
            }
            bytes.clear();
            match &mut self.container {
                Container::Text(printer) => printer.print(block, &mut bytes)?,
                _ => self.clipped += self.encoding.encode(block, &mut bytes),
            }
            self.put(block, &bytes).with_context(|| format!("cannot write {}", self.name))?;
        }
        Ok(())
    }

    /// `bytes` are the encoded `samples`.
    fn put<T: Value>(&mut self, samples: &[T], bytes: &[u8]) -> Result<()> {
        let before = self.written as u128 * self.encoding.bytes() as u128;
        self.written += samples.len();
        if let Container::Wav(envelope) = &self.container {
            let parts = samples.iter().map(|sample| sample.to_wide());
            self.peak =
                parts.fold(self.peak, |peak, part| peak.max(part.re.abs().max(part.im.abs())));
            let after = before + bytes.len() as u128;
            if self.destination.can_rewind() {
                envelope.check_size(after)?;
            } else if let Some(warning) = envelope.warning_for_pipe(before..after) {
                note!("{warning}");
            }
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
        let can_rewind = self.destination.can_rewind();
        if can_rewind {
            self.contents.frames.get_or_insert_with(|| self.written / frame);
        }
        let is_wav = matches!(self.container, Container::Wav(_));
        if let (Container::Wav(envelope), Some(_)) = (&mut self.container, self.contents.frames) {
            self.destination
                .write(&envelope.trailer(self.written * self.encoding.bytes(), can_rewind))?;
        }
        if let Metadata::Wav(tags) = &self.metadata {
            note_lost(&self.name, tags.lost_late(is_wav && can_rewind));
        }
        if can_rewind && (is_wav || matches!(self.container, Container::Npy)) {
            self.destination.rewind()?;
            self.destination.write(&self.container.header(&self.contents, self.encoding)?)?;
        }
        let Self { name, container, destination, written, clipped, peak, .. } = self;
        let mut files = vec![destination];
        if let Container::Sigmf(meta) = container {
            files.push(meta);
        }
        Destination::commit(files)?;

        if clipped > 0 {
            note!(
                "warning: {clipped} of {written} samples were clipped in {name}; lower --gain, or write floats"
            );
        }
        if peak > 1.0 {
            // Rounded up, so that the advice is enough.
            let excess = (2000.0 * peak.log10()).ceil() / 100.0;
            note!(
                "the peak of {name} is {peak:.4}, which is past full scale; {excess} dB less --gain would fit it"
            );
        }
        Ok(())
    }
}

/// Writes a file that is all in memory. It appears whole or not at all.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let mut destination = Destination::create(path)?;
        destination.write(bytes)?;
        Ok(Destination::commit(vec![destination])?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn note_lost(name: &str, lost: Vec<String>) {
    if !lost.is_empty() {
        note!("left out of {name}: {}", lost.join(", "));
    }
}
