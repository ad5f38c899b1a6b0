//! What the commands that turn one signal into another share: their files, device and progress bar.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use firnace::{Device, Fir};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ndarray::ArrayViewD;

use crate::device::DeviceName;
use crate::files::{
    self, Contents, Format, MAX_CHANNELS, Metadata, Number, Numbers, OutputType, Purpose,
    RawFormat, Reader, Selection, WriteOptions, Writer,
};
use crate::note;
use crate::value::{Kind, Value};

/// The size of the pieces in which a long signal passes through.
pub const PIECE_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// A .npy, .wav, .sigmf-meta, .txt or .csv file, or raw samples such as .cu8; - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A file of the same kinds; - for standard output, in IN's format unless --format is given
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// For a file whose name does not tell: text, or the type of raw little-endian samples.
    /// Integers are for IN only, and are scaled as PCM
    #[arg(long)]
    format: Option<Format>,
    /// The number of interleaved channels in a raw IN
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_CHANNELS.into()))]
    channels: Option<u32>,
    /// The columns of a table to filter, by name or by number from 1 [default: all numbers but times]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// A WAV, as IN or OUT, holds complex samples: I in the left channel and Q in the right
    #[arg(long)]
    iq: bool,
    /// Round OUT to this type. A WAV takes i16 or i24
    #[arg(long, value_name = "TYPE")]
    output_type: Option<OutputType>,
    /// Amplify OUT by this many decibels
    #[arg(long, value_name = "DB", allow_hyphen_values = true, value_parser = parse_gain)]
    gain: Option<f64>,
    /// The sample rate of IN, if it does not tell
    #[arg(long, value_name = "HZ", value_parser = parse_rate)]
    rate: Option<f64>,
    /// auto, cpu, sim, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    device: DeviceName,
}

pub fn parse_rate(text: &str) -> Result<f64> {
    let rate = text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0);
    rate.context("a rate is a number of hertz above 0")
}

fn parse_gain(text: &str) -> Result<f64> {
    let gain = text.parse().ok().filter(|gain: &f64| gain.abs() <= 600.0);
    gain.context("a gain is a number of decibels from -600 to 600")
}

/// An open input, and an output that has yet to be created.
pub struct Signal {
    pub reader: Reader,
    pub output: Output,
    pub device: Device,
}

impl Signal {
    /// The input's, in hertz.
    pub fn rate(&self) -> Option<f64> {
        self.output.options.rate
    }

    /// Stores outputs as the input's samples are, if nothing says otherwise. It is for a filter that picks among those.
    pub fn keep_number(&mut self) {
        let (Output { format, options, .. }, number) =
            (&mut self.output, self.reader.header.number());
        let fits = match format {
            Format::Npy => true,
            Format::Wav => [Number::pcm(2), Number::pcm(3)].contains(&number),
            _ => false,
        };
        if fits && *format == self.reader.format && options.gain_db == 0.0 {
            options.number.get_or_insert(number);
        }
    }
}

pub struct Output {
    path: PathBuf,
    pub format: Format,
    pub options: WriteOptions,
}

impl Arguments {
    /// Reads the taps or coefficients that go with the signal.
    pub fn numbers(
        &self,
        path: &Path,
        raw: Option<RawFormat>,
        purpose: Purpose,
    ) -> Result<Numbers> {
        ensure!(
            !files::is_one_stream(&self.input, path),
            "IN and the {} both name standard input, or one pipe; put one of them in a file",
            purpose.noun()
        );
        Numbers::read(path, raw, purpose, Fir::MAX_TAPS)
    }

    /// `complex` says that the result is complex whatever the input, and `is_matrix` that the filter runs
    /// along the rows of a table.
    pub fn open(self, complex: bool, is_matrix: bool) -> Result<Signal> {
        let mut reader = self.open_input(is_matrix)?;
        let format = self.output_format(&reader, complex)?;
        let narrow = match format {
            Format::Raw(raw) => self.output_type.or(raw.narrow()),
            _ => self.output_type,
        };
        format.check_name(&self.output, narrow)?;
        ensure!(
            !self.iq || [reader.format, format].contains(&Format::Wav),
            "--iq describes a WAV, but neither file is one"
        );
        ensure!(
            format != Format::Wav || reader.scale_as_pcm() || self.gain.is_some(),
            "{} holds integers of 64 bits, which as PCM would be silence; \
             save them as int16, int32 or floats, or scale them with --gain",
            reader.name
        );
        if let (Metadata::Table(layout), Format::Text { .. }) = (&reader.header.metadata, format)
            && !layout.unfiltered().is_empty()
        {
            note!("{}: not filtered: {}", reader.name, layout.unfiltered().join(", "));
        }
        let options = WriteOptions {
            number: narrow.map(|wanted| wanted.number(format, &reader.header)).transpose()?,
            gain_db: self.gain.unwrap_or(0.0),
            iq: self.iq,
            changes_separator: format != reader.format && format != Format::TEXT,
            rate: reader.header.rate.or(self.rate),
            metadata: reader.header.metadata.clone(),
            ..WriteOptions::default()
        };
        Ok(Signal {
            reader,
            output: Output { path: self.output, format, options },
            device: self.device.open()?,
        })
    }

    /// For an output that is no signal, but its powers: a picture, an array or a table.
    pub fn open_for_powers(self, is_matrix: bool) -> Result<Signal> {
        ensure!(
            self.gain.is_none() && self.output_type.is_none(),
            "--gain and --output-type are for signals, not for their spectra"
        );
        let reader = self.open_input(is_matrix)?;
        let options =
            WriteOptions { rate: reader.header.rate.or(self.rate), ..WriteOptions::default() };
        let mut output =
            Output { path: self.output, format: Format::Text { separator: ',' }, options };
        match Format::from_extension(&output.path) {
            Some(format @ (Format::Npy | Format::Text { .. })) => output.format = format,
            _ => ensure!(
                output.is_picture() || files::is_standard_stream(&output.path),
                "{} cannot hold spectra; write .png, .npy, .csv or .txt",
                output.path.display()
            ),
        }
        Ok(Signal { reader, output, device: self.device.open()? })
    }

    fn open_input(&self, is_matrix: bool) -> Result<Reader> {
        if let Some(format) = self.format {
            format.check_flag(&self.input, "--format")?;
        }
        let purpose = Purpose::Signal(Selection { columns: &self.columns, is_matrix });
        let mut reader = Reader::open(&self.input, self.format, purpose)?;
        let (name, format) = (reader.name.clone(), reader.format);
        if let (Format::Sigmf, Some(flag @ Format::Raw(raw))) = (format, self.format) {
            ensure!(
                raw.describes(&reader.header)
                    || Format::from_extension(&self.output).is_none() && raw.narrow().is_none(),
                "--format names {flag}, but the metadata of {name} names another type"
            );
        }
        if let Some(channels) = self.channels {
            reader.interleave(channels as usize)?;
        }
        if self.iq && format == Format::Wav {
            reader.pair_channels()?;
        }
        if let (Some(own), Some(rate)) = (reader.header.rate, self.rate) {
            ensure!(own == rate, "--rate is {rate}, but {name} has a rate of {own}");
        }
        let is_text = matches!(format, Format::Text { .. });
        ensure!(!is_text || reader.count() != Some(0), "{name} holds no numbers");
        ensure!(
            is_text || self.columns.is_empty(),
            "--columns picks from a table, but {name} is {format}"
        );
        Ok(reader)
    }

    fn output_format(&self, input: &Reader, complex: bool) -> Result<Format> {
        // Where IN's name leaves room for `--format`, a header in it overrules the flag without an error.
        let may_be_raw = matches!(
            Format::from_extension(&self.input),
            None | Some(Format::Raw(_) | Format::Sigmf)
        );
        let is_raw = matches!(input.format, Format::Raw(_) | Format::Sigmf);
        let is_piped = files::is_standard_stream(&self.output);
        let floats = Format::Raw(RawFormat::of(result_kind(input, complex)));
        let is_text = |format| matches!(format, Format::Text { .. });
        Ok(match (Format::from_extension(&self.output), self.format) {
            (Some(named @ Format::Raw(_)), Some(flag @ Format::Raw(_))) if !may_be_raw => {
                flag.check_flag(&self.output, "--format").map(|()| named)?
            }
            (Some(_), Some(Format::Raw(_))) if !may_be_raw => {
                bail!("--format describes raw samples, but neither file is raw")
            }
            (Some(named), Some(flag))
                if is_text(flag) && !is_text(named) && !is_text(input.format) =>
            {
                bail!("--format describes text, but neither file is text")
            }
            (Some(named), _) => named,
            (None, Some(flag)) if is_text(flag) => flag,
            (None, _) if self.output_type.is_some() && (self.format.is_some() || !is_piped) => {
                floats
            }
            (None, Some(Format::Raw(raw)))
                if raw.narrow().is_none() && !matches!(input.format, Format::Raw(_)) =>
            {
                Format::Raw(raw)
            }
            (None, Some(_)) if may_be_raw => floats,
            (None, Some(_)) => {
                bail!("--format names a float type for OUT; for integers, use --output-type")
            }
            (None, None) if is_raw => floats,
            (None, None) if is_piped => input.format,
            (None, None) if Format::is_dat(&self.output) => Format::TEXT,
            (None, None) => bail!(
                "cannot tell how to write {}: end it in .npy, .wav, .sigmf-meta, .txt or .csv, \
                 or name a raw type with --format",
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
    pub fn is_picture(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"))
    }

    pub fn write_file(&self, bytes: &[u8]) -> Result<()> {
        files::write_file(&self.path, bytes)
    }

    /// For frames of `frame_shape`, one after another.
    pub fn create(
        &self,
        kind: Kind,
        frames: Option<usize>,
        frame_shape: &[usize],
        fortran_order: bool,
    ) -> Result<Writer> {
        let contents = Contents { kind, frames, frame_shape: frame_shape.to_vec(), fortran_order };
        Writer::create(&self.path, self.format, contents, &self.options)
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
