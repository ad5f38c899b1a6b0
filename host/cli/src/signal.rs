//! What the commands that turn one signal into another share: their files, device and progress bar.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use firnace::{Device, Fir};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ndarray::ArrayViewD;

use crate::device::DeviceName;
use crate::files::{
    self, Audio, Contents, Format, Number, Numbers, OutputType, RawFormat, Reader, Writer,
};
use crate::value::{Kind, Value};

/// The size of the pieces in which a long signal passes through.
pub const PIECE_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A .npy, .wav, .txt or .csv file, or raw samples with --format; - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A file of the same kinds; - for standard output, in IN's format unless --format is given
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The type of raw little-endian samples. Integers are for IN only, and are scaled as PCM
    #[arg(long)]
    format: Option<RawFormat>,
    /// The number of interleaved channels in a raw IN
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    channels: Option<u32>,
    /// Round OUT to this type. A WAV takes i16 or i24
    #[arg(long, value_name = "TYPE")]
    output_type: Option<OutputType>,
    /// The sample rate of IN, if it is not a WAV: to write one, or to shift in hertz
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// auto, cpu, sim, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: DeviceName,
}

/// An open input, and an output that has yet to be created.
pub struct Signal {
    pub reader: Reader,
    pub output: Output,
    pub device: Device,
}

pub struct Output {
    path: PathBuf,
    pub format: Format,
    number: Option<Number>,
    pub audio: Option<Audio>,
}

impl Arguments {
    /// Reads the taps or coefficients that go with the signal.
    pub fn numbers(&self, path: &Path, raw: Option<RawFormat>, what: &str) -> Result<Numbers> {
        ensure!(
            !files::is_one_stream(&self.input, path),
            "IN and the {what} both name standard input, or one pipe; put one of them in a file"
        );
        Numbers::read(path, raw, what, Fir::MAX_TAPS)
    }

    /// `complex` says that the result is complex whatever the input.
    pub fn open(self, complex: bool) -> Result<Signal> {
        let mut reader = Reader::open(&self.input, self.format.map(Format::Raw))?;
        if let Some(channels) = self.channels {
            reader.interleave(channels as usize)?;
        }
        let is_empty_text =
            matches!(reader.format, Format::Text { .. }) && reader.count() == Some(0);
        ensure!(!is_empty_text, "{} holds no numbers", reader.name);
        let format = self.output_format(&reader, complex)?;
        format.check_name(&self.output, self.output_type)?;
        let number =
            self.output_type.map(|wanted| wanted.number(format, &reader.header)).transpose()?;
        if let (Some(audio), Some(rate)) = (reader.header.audio, self.rate) {
            ensure!(
                audio.rate == rate,
                "--rate is {rate}, but {} has a rate of {}",
                reader.name,
                audio.rate
            );
        }
        let audio =
            reader.header.audio.or(self.rate.map(|rate| Audio { rate, channel_mask: None }));
        Ok(Signal {
            reader,
            output: Output { path: self.output, format, number, audio },
            device: self.device.open()?,
        })
    }

    fn output_format(&self, input: &Reader, complex: bool) -> Result<Format> {
        // Where IN's name leaves room for `--format`, a header in it overrules the flag without an error.
        let may_be_raw = Format::from_extension(&self.input).is_none();
        let is_raw = matches!(input.format, Format::Raw(_));
        let is_piped = files::is_standard_stream(&self.output);
        Ok(match (Format::from_extension(&self.output), self.format) {
            (Some(_), Some(_)) if !may_be_raw => {
                bail!("--format describes raw samples, but neither file is raw")
            }
            (Some(format), _) => format,
            (None, _) if self.output_type.is_some() && (self.format.is_some() || !is_piped) => {
                Format::Raw(RawFormat::of(result_kind(input, complex)))
            }
            (None, Some(raw)) if raw.is_float() && !is_raw => Format::Raw(raw),
            (None, Some(_)) if may_be_raw => {
                Format::Raw(RawFormat::of(result_kind(input, complex)))
            }
            (None, Some(_)) => {
                bail!("--format names a float type for OUT; for integers, use --output-type")
            }
            (None, None) if is_piped => input.format,
            (None, None) => bail!(
                "cannot tell how to write {}: end it in .npy, .wav, .txt or .csv, or name a raw type with --format",
                self.output.display()
            ),
        })
    }
}

/// The input's precision, complex if either side is.
pub fn result_kind(reader: &Reader, complex: bool) -> Kind {
    let kind = reader.header.kind();
    Kind { complex: kind.complex || complex, ..kind }
}

impl Output {
    /// For frames of `frame_shape`, one after another.
    pub fn create(
        &self,
        kind: Kind,
        frames: Option<usize>,
        frame_shape: &[usize],
        fortran_order: bool,
    ) -> Result<Writer> {
        let contents = Contents {
            kind,
            number: self.number,
            frames,
            frame_shape: frame_shape.to_vec(),
            fortran_order,
            audio: self.audio,
        };
        Writer::create(&self.path, self.format, contents)
    }

    /// For an array in C order.
    pub fn create_array(&self, kind: Kind, shape: &[usize]) -> Result<Writer> {
        let (&frames, frame_shape) = shape.split_first().context("an array needs an axis")?;
        self.create(kind, Some(frames), frame_shape, false)
    }
}

/// Writes `array` in C order, and finishes the file.
pub fn write_array<T: Value>(mut writer: Writer, array: ArrayViewD<T>) -> Result<()> {
    match array.as_slice() {
        Some(samples) => writer.write(samples)?,
        None => {
            let mut samples = array.iter().copied().peekable();
            while samples.peek().is_some() {
                writer.write(&samples.by_ref().take(1 << 16).collect::<Vec<T>>())?;
            }
        }
    }
    writer.finish()
}

/// Counts samples on standard error, if that is a terminal.
pub fn progress_bar(samples: Option<usize>) -> Result<ProgressBar> {
    let (bar, template) = match samples {
        Some(samples) => (ProgressBar::new(samples as u64), "{wide_bar} {percent:>3}%, {eta} left"),
        None => (ProgressBar::no_length(), "{human_pos} samples"),
    };
    Ok(bar
        .with_style(ProgressStyle::with_template(template)?)
        .with_finish(ProgressFinish::AndClear))
}
